//! Connections to datanodes, and what the client has learnt about each node.

use std::collections::{HashMap, VecDeque};
use std::net::UdpSocket;
use std::time::{Duration, Instant};

use bytes::{Buf, BufMut, BytesMut};
use dfs_protocol::proto::{BlockOpResponse, DatanodeInfo};
use dfs_protocol::transfer::{self, Op};
use dfs_protocol::{Error, ErrorKind, Result, Tls, delimited, socket};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// How long a node may stay silent before the client looks for a way around it.
pub(crate) const SUSPICIOUS_SILENCE: Duration = Duration::from_secs(5);
/// How long a node that failed is avoided.
const SUSPICION: Duration = Duration::from_secs(30);
/// HDFS closes an idle connection after 4 s.
const IDLE_LIFETIME: Duration = Duration::from_secs(3);
const MAX_IDLE: usize = 32;
/// Enough for the reply to a small read to come in one piece.
const MIN_READ: usize = 16 << 10;

#[derive(Debug, Default)]
pub(crate) struct Datanodes {
    use_hostname: bool,
    tls: Option<Tls>,
    /// Oldest first. Standard sockets belong to no runtime, so any thread may take one.
    idle: Mutex<VecDeque<(String, Instant, std::net::TcpStream)>>,
    suspects: Mutex<HashMap<String, (Instant, DatanodeInfo)>>,
    local_ips: Mutex<HashMap<String, bool>>,
}

impl Datanodes {
    pub(crate) fn new(use_hostname: bool, tls: Option<Tls>) -> Self {
        Self { use_hostname, tls, ..Self::default() }
    }

    /// What to dial to reach `port` of `node`.
    pub(crate) fn address(&self, node: &DatanodeInfo, port: u32) -> String {
        let host = if self.use_hostname { &node.id.host_name } else { &node.id.ip_addr };
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }

    /// Where `node` takes data-transfer connections, and its name in messages.
    pub(crate) fn name(&self, node: &DatanodeInfo) -> String {
        self.address(node, node.id.xfer_port)
    }

    /// Opens a data-transfer connection to `node`.
    pub(crate) async fn connect(&self, node: &DatanodeInfo) -> Result<TcpStream> {
        transfer::connect(&self.name(node), self.tls.as_ref()).await
    }

    /// Sends `op` and waits for the reply, which may be a refusal.
    pub(crate) async fn request(
        &self,
        node: &DatanodeInfo,
        op: &Op,
        patience: Duration,
    ) -> Result<(Connection, BlockOpResponse)> {
        let (address, op) = (self.name(node), op.encode());
        if let Some(stream) = self.take_idle(&address) {
            let started = Instant::now();
            match Connection::start(stream, &address, &op, patience).await {
                // The node may have closed it while it lay idle, which says nothing about the node.
                Err(_) if started.elapsed() < patience => {}
                outcome => return outcome,
            }
        }
        Connection::start(self.connect(node).await?, &address, &op, patience).await
    }

    /// Keeps a connection whose exchange is over for the next request.
    pub(crate) fn keep(&self, connection: Connection) {
        if connection.input.is_empty() {
            self.keep_stream(connection.address, connection.stream);
        }
    }

    /// The same for a connection that has written a block.
    pub(crate) fn keep_stream(&self, address: String, stream: TcpStream) {
        if let Ok(stream) = stream.into_std() {
            let mut idle = self.idle.lock();
            if idle.len() == MAX_IDLE {
                idle.pop_front();
            }
            idle.push_back((address, Instant::now(), stream));
        }
    }

    /// A connection that was kept. The node may have closed it meanwhile.
    pub(crate) fn take_idle(&self, address: &str) -> Option<TcpStream> {
        let mut idle = self.idle.lock();
        idle.retain(|(_, since, _)| since.elapsed() < IDLE_LIFETIME);
        let newest = idle.iter().rposition(|(to, ..)| to == address)?;
        TcpStream::from_std(idle.remove(newest)?.2).ok()
    }

    /// Has reads and new pipelines avoid `node` for a while.
    pub(crate) fn suspect(&self, node: &DatanodeInfo) {
        self.suspects.lock().insert(self.name(node), (Instant::now(), node.clone()));
    }

    /// The nodes that failed lately.
    pub(crate) fn suspects(&self) -> Vec<DatanodeInfo> {
        let mut suspects = self.suspects.lock();
        suspects.retain(|_, (since, _)| since.elapsed() < SUSPICION);
        suspects.values().map(|(_, node)| node.clone()).collect()
    }

    /// The best of `nodes` to read from: one that has not failed, then one on this machine, then the first.
    pub(crate) fn best<'a>(&self, nodes: impl Iterator<Item = &'a DatanodeInfo>) -> Option<&'a DatanodeInfo> {
        let suspects = self.suspects();
        nodes.min_by_key(|node| (suspects.iter().any(|suspect| suspect.id == node.id), !self.is_local(node)))
    }

    /// Only this machine's own addresses can be bound.
    fn is_local(&self, node: &DatanodeInfo) -> bool {
        let can_bind = || node.id.transfer_address().is_ok_and(|address| UdpSocket::bind((address.ip(), 0)).is_ok());
        *self.local_ips.lock().entry(node.id.ip_addr.clone()).or_insert_with(can_bind)
    }
}

/// A data-transfer connection, with the bytes that have come and not been used.
#[derive(Debug)]
pub(crate) struct Connection {
    pub input: BytesMut,
    stream: TcpStream,
    address: String,
    patience: Duration,
}

impl Connection {
    async fn start(stream: TcpStream, address: &str, op: &[u8], patience: Duration) -> Result<(Self, BlockOpResponse)> {
        let mut connection = Self { input: BytesMut::new(), stream, address: address.to_owned(), patience };
        connection.stream.write_all(op).await?;
        loop {
            if let Some((reply, len)) = delimited::parse(&connection.input)? {
                connection.input.advance(len);
                return Ok((connection, reply));
            }
            connection.receive(MIN_READ).await?;
        }
    }

    /// Sends a short message that needs no answer. It leaves with the next op, so that the node wakes once for both.
    pub(crate) fn send_with_next(&self, message: &[u8]) -> Result<()> {
        socket::send_more(&self.stream, message)
    }

    /// Adds between 1 and `limit` bytes to `input`.
    pub(crate) async fn receive(&mut self, limit: usize) -> Result<()> {
        self.input.reserve(limit);
        let mut room = (&mut self.input).limit(limit);
        match tokio::time::timeout(self.patience, self.stream.read_buf(&mut room)).await {
            Ok(Ok(0)) => Err(Error::new(ErrorKind::UnexpectedEof, "the datanode hung up")),
            Ok(outcome) => Ok(outcome.map(drop)?),
            Err(_) => Err(Error::new(ErrorKind::Disconnected, format!("no answer within {:?}", self.patience))),
        }
    }
}
