//! The server of Hadoop's data-transfer protocol. Each connection has a thread, which does all of its work.

mod connections;
mod copy;
mod downstream;
mod inbox;
mod receive;
mod send;
mod socket;
mod spare;
mod summary;
#[cfg(test)]
mod tests;

use std::io::BufRead;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dfs_protocol::proto::{BaseHeader, BlockOpResponse, ClientReadStatus};
use dfs_protocol::transfer::Op;
use dfs_protocol::{Block, BlockAccess, BlockKey, Config, Error, ErrorKind, Result, Tls, TransferService, delimited};
use parking_lot::{Condvar, Mutex};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use self::connections::{Admitted, Connections};
use self::inbox::{Inbox, LARGE_PACKETS};
use self::spare::Spare;
use crate::metrics::Meters;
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
    /// How it secures connections to other datanodes, and the runtime that carries them.
    tls: Option<(Tls, Handle)>,
    key: Mutex<Option<BlockKey>>,
    keyed: Condvar,
    /// How long the next node of a pipeline may take to answer, if it is the last.
    pipeline_timeout: Duration,
    copy_throttle: Throttle,
    pub connections: Arc<Connections>,
    spare: Spare,
    /// One permit for each byte of [`LARGE_PACKETS`].
    large_packets: Semaphore,
    pub meters: Meters,
}

impl Server {
    pub fn new(store: Store, address: SocketAddr, config: &Config) -> Result<Self> {
        let max_connections: usize = config.value("dfs.datanode.max.transfer.threads")?;
        let pipeline_timeout = config.duration("dfs.datanode.pipeline-timeout", Duration::from_secs(1))?;
        if max_connections == 0 || pipeline_timeout.is_zero() {
            return Err(Error::illegal(
                "dfs.datanode.max.transfer.threads and dfs.datanode.pipeline-timeout cannot be 0",
            ));
        }
        let copy_throttle = Throttle::new(config.size("dfs.datanode.data.transfer.bandwidthPerSec")?);
        Ok(Self {
            store,
            address,
            tls: None,
            key: Mutex::new(None),
            keyed: Condvar::new(),
            pipeline_timeout,
            copy_throttle,
            connections: Connections::new(max_connections)?,
            spare: Spare::default(),
            large_packets: Semaphore::new(LARGE_PACKETS),
            meters: Meters::default(),
        })
    }

    pub fn with_tls(self, tls: Option<Tls>) -> Self {
        Self { tls: tls.map(|tls| (tls, Handle::current())), ..self }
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

    /// Runs blocking work on a thread of the pool, unless the server has stopped.
    pub fn spawn(self: &Arc<Self>, work: impl FnOnce(&Self) + Send + 'static) {
        let server = self.clone();
        self.connections.spawn(move || work(&server));
    }

    /// Cuts every connection, and waits until the replicas that they were writing are sealed.
    pub fn stop(&self) {
        self.copy_throttle.stop();
        self.connections.stop(self.pipeline_timeout);
    }

    fn serve(&self, socket: &Arc<TcpStream>, admitted: &Admitted) -> Result<()> {
        socket.set_read_timeout(Some(IDLE_TIMEOUT))?;
        socket.set_write_timeout(Some(CLIENT_TIMEOUT))?;
        let mut inbox = Inbox::new(socket, &self.large_packets);
        while !inbox.fill_buf()?.is_empty() {
            let op = inbox.read_bounded(|input| Op::read(input)).or_else(|error| refuse(socket, error))?;
            let is_read = matches!(op, Op::Read(_));
            admitted.set_idle(false);
            match op {
                Op::Write(op) => {
                    if !self.receive(socket, &mut inbox, *op)? {
                        return Ok(());
                    }
                    inbox.shrink();
                }
                Op::Read(op) => {
                    let (started, sent) = (Instant::now(), self.send(socket, &op));
                    self.meters.ops.record("read", sent.is_ok(), started);
                    sent?;
                }
                Op::Checksum(op) => {
                    socket::reply(socket, &self.summarize(&op).or_else(|error| refuse(socket, error))?)?
                }
                Op::Transfer(op) => {
                    self.transfer(op).or_else(|error| refuse(socket, error))?;
                    socket::reply(socket, &BlockOpResponse::success())?;
                }
            }
            admitted.set_idle(true);
            // A client that has read it all says so, or else just closes.
            if is_read && !inbox.fill_buf()?.is_empty() {
                inbox.read_bounded(|input| delimited::read::<ClientReadStatus>(input))?;
            }
        }
        Ok(())
    }
}

impl TransferService for Server {
    fn accept(self: Arc<Self>, stream: TcpStream) {
        let socket = Arc::new(stream);
        match self.connections.admit(&socket, true) {
            Ok(admitted) => self.spawn(move |server| {
                if let Err(error) = server.serve(&socket, &admitted) {
                    tracing::debug!("closed a data-transfer connection: {error}");
                }
            }),
            // The socket is new and so has room for the reply: this does not block.
            Err(error) => {
                tracing::warn!("refused a connection: {error}");
                let _ = refuse::<()>(&socket, error);
            }
        }
    }
}

/// Tells the peer why its op fails, and fails.
fn refuse<T>(socket: &TcpStream, error: Error) -> Result<T> {
    let _ = socket::reply(socket, &BlockOpResponse::failure(&error));
    Err(error)
}
