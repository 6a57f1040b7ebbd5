//! The server of Hadoop's data-transfer protocol. Each connection has a thread, which does all of its work.

mod copy;
mod downstream;
mod inbox;
mod receive;
mod send;
mod socket;
mod summary;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io::BufRead;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use dfs_protocol::proto::{BaseHeader, BlockOpResponse};
use dfs_protocol::transfer::Op;
use dfs_protocol::{Block, BlockAccess, BlockKey, Config, Error, ErrorKind, Result, TransferService};
use parking_lot::{Condvar, Mutex};
use tokio::runtime::{Builder, Runtime};

use self::inbox::Inbox;
use crate::store::Store;
use crate::throttle::Throttle;

/// How long a connection may be silent between ops, or in the middle of a request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a writer may send nothing, not even a heartbeat, and how long a reader may take nothing.
const CLIENT_TIMEOUT: Duration = Duration::from_mins(8);
/// A namenode may hand out this node a moment before its welcome arrives here.
const KEY_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Server {
    pub store: Store,
    address: SocketAddr,
    key: Mutex<Option<BlockKey>>,
    keyed: Condvar,
    /// How long the next node of a pipeline may take to answer, if it is the last.
    pipeline_timeout: Duration,
    copy_throttle: Throttle,
    max_connections: usize,
    connections: Mutex<Connections>,
    closed: Condvar,
}

struct Connections {
    open: HashMap<u64, Arc<TcpStream>>,
    next: u64,
    /// Only its pool of threads is used. `None` once the server has stopped.
    threads: Option<Runtime>,
}

/// A socket that counts against the limit, and is shut when the server stops.
struct Tracked<'a> {
    server: &'a Server,
    number: u64,
}

impl Drop for Tracked<'_> {
    fn drop(&mut self) {
        let _closed_outside_the_lock = self.server.connections.lock().open.remove(&self.number);
        self.server.closed.notify_all();
    }
}

impl Server {
    pub fn new(store: Store, address: SocketAddr, config: &Config) -> Result<Self> {
        let max_connections = config.parse_or("dfs.datanode.max.transfer.threads", 4096)?;
        let pipeline_timeout =
            config.duration("dfs.datanode.pipeline-timeout", Duration::from_secs(16), Duration::from_secs(1))?;
        if max_connections == 0 || pipeline_timeout.is_zero() {
            return Err(Error::illegal(
                "dfs.datanode.max.transfer.threads and dfs.datanode.pipeline-timeout cannot be 0",
            ));
        }
        let copy_throttle = Throttle::new(config.size("dfs.datanode.data.transfer.bandwidthPerSec", 0)?);
        let threads =
            Builder::new_current_thread().max_blocking_threads(max_connections).thread_name("transfer").build()?;
        Ok(Self {
            store,
            address,
            key: Mutex::new(None),
            keyed: Condvar::new(),
            pipeline_timeout,
            copy_throttle,
            max_connections,
            connections: Mutex::new(Connections { open: HashMap::new(), next: 0, threads: Some(threads) }),
            closed: Condvar::new(),
        })
    }

    /// Starts serving the holders of tokens that this key signs.
    pub fn set_key(&self, key: BlockKey) {
        *self.key.lock() = Some(key);
        self.keyed.notify_all();
    }

    pub fn key(&self) -> Result<BlockKey> {
        let key = self.key.lock().clone();
        key.ok_or_else(|| Error::new(ErrorKind::Retriable, "this datanode has not reached a namenode yet"))
    }

    /// The block that an op names, if its token allows `access`.
    fn authorize(&self, header: &BaseHeader, access: BlockAccess) -> Result<Block> {
        self.keyed.wait_while_for(&mut self.key.lock(), |key| key.is_none(), KEY_TIMEOUT);
        let block = Block::from(&header.block);
        self.key()?.check(header.token.as_ref(), block.id, access)?;
        Ok(block)
    }

    pub fn connections(&self) -> usize {
        self.connections.lock().open.len()
    }

    /// Runs blocking work on a thread of the pool, unless the server has stopped.
    pub fn spawn(self: &Arc<Self>, work: impl FnOnce(&Self) + Send + 'static) {
        let server = self.clone();
        let threads = self.connections.lock().threads.as_ref().map(|threads| threads.handle().clone());
        if let Some(threads) = threads {
            threads.spawn_blocking(move || work(&server));
        }
    }

    /// Gives the socket's number, for a [`Tracked`].
    fn admit(&self, socket: &Arc<TcpStream>) -> Result<u64> {
        let mut connections = self.connections.lock();
        if connections.threads.is_none() {
            return Err(Error::io("this datanode is stopping"));
        }
        if connections.open.len() >= self.max_connections {
            let limit = self.max_connections;
            return Err(Error::io(format!(
                "this datanode has its limit of {limit} transfers (dfs.datanode.max.transfer.threads)"
            )));
        }
        connections.next += 1;
        let number = connections.next;
        connections.open.insert(number, socket.clone());
        Ok(number)
    }

    /// Cuts every connection, and waits until the replicas that they were writing are sealed.
    pub fn stop(&self) {
        self.copy_throttle.stop();
        let mut connections = self.connections.lock();
        let threads = connections.threads.take();
        connections.open.values().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        self.closed.wait_while_for(&mut connections, |it| !it.open.is_empty(), self.pipeline_timeout);
        drop(connections);
        threads.into_iter().for_each(Runtime::shutdown_background);
    }

    fn serve(&self, socket: &Arc<TcpStream>) -> Result<()> {
        socket.set_read_timeout(Some(IDLE_TIMEOUT))?;
        socket.set_write_timeout(Some(CLIENT_TIMEOUT))?;
        let mut inbox = Inbox::new(socket);
        while !inbox.fill_buf()?.is_empty() {
            match Op::read(&mut inbox).or_else(|error| refuse(socket, error))? {
                Op::Write(op) => return self.receive(socket, inbox, *op),
                Op::Read(op) => self.send(socket, &mut inbox, &op)?,
                Op::Checksum(op) => {
                    socket::reply(socket, &self.summarize(&op).or_else(|error| refuse(socket, error))?)?
                }
                Op::Transfer(op) => {
                    self.transfer(op).or_else(|error| refuse(socket, error))?;
                    socket::reply(socket, &BlockOpResponse::success())?;
                }
            }
        }
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Dropping a runtime would wait for its threads, and this may be one of them.
        self.connections.get_mut().threads.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl TransferService for Server {
    fn accept(self: Arc<Self>, stream: TcpStream) {
        let socket = Arc::new(stream);
        match self.admit(&socket) {
            Ok(number) => self.spawn(move |server| {
                let _tracked = Tracked { server, number };
                if let Err(error) = server.serve(&socket) {
                    tracing::debug!("closed a data-transfer connection: {error}");
                }
            }),
            // The socket is new and so has room for the reply: this does not block.
            Err(error) => tracing::warn!("refused a connection: {}", refuse::<()>(&socket, error).unwrap_err()),
        }
    }
}

/// Tells the peer why its op fails, and fails.
fn refuse<T>(socket: &TcpStream, error: Error) -> Result<T> {
    let _ = socket::reply(socket, &BlockOpResponse::failure(&error));
    Err(error)
}
