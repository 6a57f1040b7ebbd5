//! The rest of a pipeline, as one node sees it: where packets go on to, and where acks come from.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dfs_protocol::proto::{BlockOpResponse, OpWriteBlock, PipelineAck, Status};
use dfs_protocol::transfer::{self, Op};
use dfs_protocol::{Error, ErrorKind, Result, delimited};
use prost::Message;

use super::{Server, socket};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Hadoop's limit on replication.
const MAX_NODES: usize = 512;

/// Why a pipeline ended early.
#[derive(Debug)]
pub struct Broken {
    /// The bad node, counted from the one that holds this value.
    pub node: usize,
    pub error: Error,
}

impl From<Error> for Broken {
    fn from(error: Error) -> Self {
        Self { node: 0, error }
    }
}

pub struct Downstream {
    pub socket: Arc<TcpStream>,
    pub address: SocketAddr,
    pub nodes: usize,
    /// Longer for each node, so that the one just before a hung node is the first to give up and names it.
    pub timeout: Duration,
    received: Vec<u8>,
    ack: PipelineAck,
}

impl Server {
    fn connect(&self, address: SocketAddr) -> Result<TcpStream> {
        if let Some((tls, runtime)) = &self.tls {
            let socket = runtime.block_on(transfer::connect(&address.to_string(), Some(tls)))?.into_std()?;
            return Ok(socket.set_nonblocking(false).map(|()| socket)?);
        }
        let socket = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT)?;
        socket::tune(&socket).map(|()| socket)
    }

    /// Sends `op` to the first of its targets, with the others as that node's.
    pub(super) fn dial(&self, mut op: OpWriteBlock) -> Result<Downstream> {
        let nodes = op.targets.len();
        if !(1..=MAX_NODES).contains(&nodes) {
            return Err(Error::illegal(format!("a pipeline has from 1 to {MAX_NODES} nodes, not {nodes}")));
        }
        let address = op.targets.remove(0).id.transfer_address()?;
        if self.address.ip().is_loopback() && !address.ip().is_loopback() {
            return Err(Error::illegal(format!("a datanode on loopback does not forward to {address}")));
        }
        op.target_storage_types.truncate(nodes - 1);
        op.target_storage_ids.clear();
        let timeout = self.pipeline_timeout + self.pipeline_timeout / 4 * (nodes as u32 - 1);
        let connect = || {
            let socket = self.spare.take(address).map_or_else(|| self.connect(address).map(Arc::new), Ok)?;
            socket.set_read_timeout(Some(timeout))?;
            socket.set_write_timeout(Some(timeout))?;
            (&*socket).write_all(&Op::Write(Box::new(op)).encode())?;
            Ok(socket)
        };
        let socket = connect().map_err(|error: Error| error.context(format_args!("datanode {address}")))?;
        Ok(Downstream { socket, address, nodes, timeout, received: Vec::new(), ack: PipelineAck::default() })
    }
}

impl Downstream {
    /// Lays an error at the next node's door.
    pub fn blame(&self, error: Error) -> Broken {
        Broken { node: 1, error: error.context(format_args!("datanode {}", self.address)) }
    }

    pub fn silence(&self) -> Broken {
        self.blame(Error::new(ErrorKind::Disconnected, format!("no answer in {:?}", self.timeout)))
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    /// Reads once.
    pub fn read(&mut self) -> Result<(), Broken> {
        let mut bytes = [0; 4096];
        match (&*self.socket).read(&mut bytes) {
            Ok(0) => Err(self.blame(Error::new(ErrorKind::Disconnected, "it closed the connection"))),
            Ok(len) => {
                self.received.extend(&bytes[..len]);
                Ok(())
            }
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => Ok(()),
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => Err(self.silence()),
            Err(error) => Err(self.blame(error.into())),
        }
    }

    /// The reply to the op, if it has been read. A refusal in it names the bad node.
    pub fn take_reply(&mut self) -> Result<Option<BlockOpResponse>, Broken> {
        let parsed = delimited::parse::<BlockOpResponse>(&self.received).map_err(|error| self.blame(error))?;
        Ok(parsed.map(|(mut reply, len)| {
            self.received.drain(..len);
            if reply.check().is_err() && reply.first_bad_link().is_empty() {
                reply.first_bad_link = Some(link_name(self.address));
            }
            reply
        }))
    }

    /// The sequence number of the next ack that has been read, if every node succeeded.
    pub fn take_ack(&mut self) -> Result<Option<i64>, Broken> {
        let mut bytes = &self.received[..];
        // An ack is a few bytes for each node, so a longer one is garbage, and reading on would not mend it.
        if self.received.len() > 16 * MAX_NODES + 4096 {
            return Err(self.blame(Error::io("it sent something that is not an ack")));
        }
        let Ok(len) = prost::decode_length_delimiter(&mut bytes) else { return Ok(None) };
        let Some(body) = bytes.get(..len) else { return Ok(None) };
        self.ack.clear();
        self.ack.merge(body).map_err(|error| self.blame(error.into()))?;
        self.received.drain(..self.received.len() - bytes.len() + len);
        match self.ack.reply.iter().position(|status| *status != i32::from(Status::Success)) {
            None if self.ack.reply.len() == self.nodes => Ok(Some(self.ack.seqno)),
            Some(bad) if bad < self.nodes => {
                let damaged = self.ack.reply[bad] == i32::from(Status::ErrorChecksum);
                let kind = if damaged { ErrorKind::Checksum } else { ErrorKind::Io };
                Err(Broken {
                    node: 1 + bad,
                    error: Error::new(kind, format!("the node {} further down failed", 1 + bad)),
                })
            }
            _ => Err(self.blame(Error::io("its ack does not match the pipeline"))),
        }
    }
}

/// An address as Hadoop's client spells it when it looks for the bad node.
pub fn link_name(address: SocketAddr) -> String {
    format!("{}:{}", address.ip(), address.port())
}
