//! A piece of network that a test can cut.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::thread;

/// Passes connections on to a server. While it is cut nothing passes and nothing is refused, as in a real partition.
pub struct Relay {
    /// The `HOST:PORT` that leads to the server.
    pub address: String,
    wire: Arc<Wire>,
}

#[derive(Default)]
struct Wire {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    target: String,
    passing: bool,
    dropped: bool,
    /// The namenodes whose connections are held up in one direction.
    held: Vec<(String, Flow)>,
}

/// A direction within a connection.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Requests,
    Answers,
}

/// The namenode that a request comes from, as its head says.
fn sender(request: &[u8]) -> Option<String> {
    let head = String::from_utf8_lossy(&request[..request.len().min(1024)]);
    head.lines().find_map(|line| line.strip_prefix("dfs-from: ")).map(str::to_owned)
}

impl Relay {
    /// A relay that is cut until it is told where to [`lead`](Self::lead_to).
    pub fn unconnected() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap().to_string(), wire: Arc::default() };
        let wire = relay.wire.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten().take_while(|_| !wire.state.lock().unwrap().dropped) {
                let wire = wire.clone();
                thread::spawn(move || wire.carry(&near));
            }
        });
        relay
    }

    /// Passes connections to `target` from now on.
    pub fn lead_to(&self, target: &str) {
        self.change(|state| (state.target, state.passing) = (target.to_owned(), true));
    }

    /// Cuts it, or mends it. What was sent meanwhile then arrives late.
    pub fn set_cut(&self, cut: bool) {
        self.change(|state| state.passing = !cut);
    }

    /// Cuts it for the namenode that listens at `caller`, in one direction.
    pub fn hold(&self, caller: &str, flow: Flow) {
        self.change(|state| state.held.push((caller.to_owned(), flow)));
    }

    /// Mends all of those cuts.
    pub fn release(&self) {
        self.change(|state| state.held.clear());
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.wire.state.lock().unwrap());
        self.wire.changed.notify_all();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.release();
        self.change(|state| (state.dropped, state.passing) = (true, true));
        // Wakes the thread that accepts, so that it ends.
        TcpStream::connect(&self.address).ok();
    }
}

impl Wire {
    /// Waits until the relay is whole, and gives its target.
    fn pass(&self) -> String {
        self.changed.wait_while(self.state.lock().unwrap(), |state| !state.passing).unwrap().target.clone()
    }

    fn carry(&self, near: &TcpStream) -> io::Result<()> {
        let far = TcpStream::connect(self.pass())?;
        let caller = &OnceLock::new();
        thread::scope(|scope| {
            for (from, to, flow) in [(near, &far, Flow::Requests), (&far, near, Flow::Answers)] {
                scope.spawn(move || match self.pump(from, to, flow, caller) {
                    Ok(()) => to.shutdown(Shutdown::Write),
                    Err(_) => to.shutdown(Shutdown::Both).and(from.shutdown(Shutdown::Both)),
                });
            }
        });
        Ok(())
    }

    fn pump(&self, mut from: &TcpStream, mut to: &TcpStream, flow: Flow, caller: &OnceLock<String>) -> io::Result<()> {
        to.set_nodelay(true)?;
        let mut buffer = vec![0; 64 << 10];
        loop {
            let read = from.read(&mut buffer);
            if let (None, Flow::Requests, Ok(len)) = (caller.get(), flow, &read)
                && let Some(sender) = sender(&buffer[..*len])
            {
                caller.get_or_init(|| sender);
            }
            let is_held = |state: &State| state.held.iter().any(|cut| cut.1 == flow && Some(&cut.0) == caller.get());
            drop(self.changed.wait_while(self.state.lock().unwrap(), |state| !state.passing || is_held(state)));
            match read? {
                0 => return Ok(()),
                len => to.write_all(&buffer[..len])?,
            }
        }
    }
}
