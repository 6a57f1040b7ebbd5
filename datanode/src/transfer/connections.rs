//! The open connections and their threads, within a limit that silent peers cannot use up.

use std::collections::{BTreeSet, HashMap};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use dfs_protocol::{Error, Result};
use parking_lot::{Condvar, Mutex};
use tokio::runtime::{Builder, Runtime};

pub struct Connections {
    limit: usize,
    state: Mutex<State>,
    closed: Condvar,
}

#[derive(Default)]
struct State {
    open: HashMap<u64, Arc<TcpStream>>,
    /// Those that are not in the middle of an op, oldest first.
    idle: BTreeSet<u64>,
    next: u64,
    /// Only its pool of threads is used. `None` once stopped.
    threads: Option<Runtime>,
}

/// A socket that counts against the limit, and is shut when the server stops.
pub struct Admitted {
    connections: Arc<Connections>,
    number: u64,
}

impl Connections {
    pub fn new(limit: usize) -> Result<Arc<Self>> {
        let threads = Builder::new_current_thread().max_blocking_threads(limit).thread_name("transfer").build()?;
        let state = Mutex::new(State { threads: Some(threads), ..Default::default() });
        Ok(Arc::new(Self { limit, state, closed: Condvar::new() }))
    }

    /// How many are in the middle of an op.
    pub fn busy(&self) -> usize {
        let state = self.state.lock();
        state.open.len() - state.idle.len()
    }

    /// Runs blocking work on a thread of the pool, unless stopped.
    pub fn spawn(&self, work: impl FnOnce() + Send + 'static) {
        let threads = self.state.lock().threads.as_ref().map(|threads| threads.handle().clone());
        if let Some(threads) = threads {
            threads.spawn_blocking(work);
        }
    }

    /// At the limit, the oldest idle connection makes room.
    pub fn admit(self: &Arc<Self>, socket: &Arc<TcpStream>, idle: bool) -> Result<Admitted> {
        let (mut state, limit) = (self.state.lock(), self.limit);
        if state.threads.is_none() {
            return Err(Error::io("this datanode is stopping"));
        }
        if state.open.len() >= limit {
            let Some(oldest) = state.idle.pop_first().and_then(|number| state.open.remove(&number)) else {
                return Err(Error::io(format!(
                    "this datanode has its limit of {limit} transfers (dfs.datanode.max.transfer.threads)"
                )));
            };
            let _ = oldest.shutdown(Shutdown::Both);
        }
        state.next += 1;
        let number = state.next;
        state.open.insert(number, socket.clone());
        state.idle.extend(idle.then_some(number));
        Ok(Admitted { connections: self.clone(), number })
    }

    /// Cuts every connection, and gives their threads up to `patience` to put their work away.
    pub fn stop(&self, patience: Duration) {
        let mut state = self.state.lock();
        let threads = state.threads.take();
        state.open.values().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        self.closed.wait_while_for(&mut state, |it| !it.open.is_empty(), patience);
        drop(state);
        threads.into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Drop for Connections {
    fn drop(&mut self) {
        // Dropping a runtime would wait for its threads, and this may be one of them.
        self.state.get_mut().threads.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Admitted {
    pub fn set_idle(&self, idle: bool) {
        let mut state = self.connections.state.lock();
        match idle && state.open.contains_key(&self.number) {
            true => state.idle.insert(self.number),
            false => state.idle.remove(&self.number),
        };
    }
}

impl Drop for Admitted {
    fn drop(&mut self) {
        let mut state = self.connections.state.lock();
        state.idle.remove(&self.number);
        let _closed_outside_the_lock = state.open.remove(&self.number);
        drop(state);
        self.connections.closed.notify_all();
    }
}
