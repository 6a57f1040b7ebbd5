//! Sends one block's packets down a pipeline, and holds each until every node has acknowledged it.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::time::Duration;

use tokio::io::{AsyncWriteExt, Interest};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{HEARTBEAT_SEQNO, Op, PacketHeader};
use crate::checksum::Checksum;
use crate::proto::{BlockOpResponse, OpWriteBlock, PipelineAck, Status};
use crate::{Error, ErrorKind, Result, Tls, delimited, socket, tls};

/// The most packets that may be in flight at once.
pub const WINDOW: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// Opens a data-transfer connection.
pub async fn connect(address: &str, tls: Option<&Tls>) -> Result<TcpStream> {
    let connecting = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await;
    let stream = connecting.map_err(|_| Error::new(ErrorKind::Unreachable, "Connection timed out"))??;
    socket::tune(&stream)?;
    tls::secure(stream, address, tls).await
}

/// A packet to send. It comes back once acknowledged, so that its buffers can be filled again.
#[derive(Debug, Default)]
pub struct OutPacket {
    /// The sender numbers the packets; the rest is the caller's to set.
    pub header: PacketHeader,
    pub sums: Vec<u8>,
    /// Starts with the `header.len` bytes of data.
    pub buffer: Vec<u8>,
}

impl OutPacket {
    /// The empty packet that ends a block of `len` bytes, and has every node sync it.
    pub fn last(len: u64) -> Self {
        Self { header: PacketHeader { offset: len, last: true, sync: true, ..Default::default() }, ..Self::default() }
    }

    /// The packet that keeps an idle pipeline open.
    pub fn heartbeat() -> Self {
        Self { header: PacketHeader { seqno: HEARTBEAT_SEQNO, ..Default::default() }, ..Self::default() }
    }

    /// Where the data ends in the block.
    pub fn end(&self) -> u64 {
        self.header.offset + self.header.len as u64
    }

    /// Computes `sums` from the data.
    pub fn seal(&mut self, checksum: Checksum) {
        self.sums.resize(checksum.sums_len(self.header.len), 0);
        checksum.compute(&self.buffer[..self.header.len], &mut self.sums);
    }
}

/// Why a pipeline stopped working.
#[derive(Debug)]
pub struct PipelineError {
    /// The position of the node that the pipeline reported as bad. `None` if it broke or fell silent without saying.
    pub node: Option<usize>,
    pub error: Error,
}

impl<E: Into<Error>> From<E> for PipelineError {
    fn from(error: E) -> Self {
        Self { node: None, error: error.into() }
    }
}

/// The writing end of a pipeline. After an error, only [`into_unacked`](Self::into_unacked) is of use.
#[derive(Debug)]
pub struct Sender {
    stream: TcpStream,
    nodes: usize,
    patience: Duration,
    next_seqno: i64,
    /// Oldest first. The first `written` are on the wire, and so are `partial` bytes of the next.
    unacked: VecDeque<OutPacket>,
    written: usize,
    partial: usize,
    acks: Vec<u8>,
}

impl Sender {
    /// Sets up a pipeline of the node at the end of `stream` and then `op.targets`.
    ///
    /// The set-up, and later each packet, must be acknowledged within `patience`.
    pub async fn open(mut stream: TcpStream, op: OpWriteBlock, patience: Duration) -> Result<Self, PipelineError> {
        let links: Vec<_> = op.targets.iter().map(|node| (node.id.ip_addr.clone(), node.id.xfer_port)).collect();
        let setup = async {
            stream.write_all(&Op::Write(Box::new(op)).encode()).await?;
            delimited::read_async::<BlockOpResponse>(&mut stream).await
        };
        let reply = timeout(patience, setup).await.map_err(|_| silence(patience))??;
        reply.check().map_err(|error| {
            let bad = reply.first_bad_link().replace(['[', ']'], "");
            let target = links.iter().position(|(ip, port)| bad == format!("{ip}:{port}"));
            PipelineError { node: Some(target.map_or(0, |target| target + 1)), error }
        })?;
        let (unacked, acks) = (VecDeque::new(), Vec::new());
        Ok(Self { stream, nodes: links.len() + 1, patience, next_seqno: 0, unacked, written: 0, partial: 0, acks })
    }

    /// How many packets await their acknowledgement.
    pub fn in_flight(&self) -> usize {
        self.unacked.len()
    }

    /// Queues `packet`, for [`acked`](Self::acked) to send. Fewer than [`WINDOW`] must be in flight.
    pub fn push(&mut self, mut packet: OutPacket) {
        assert!(self.in_flight() < WINDOW);
        if packet.header.seqno != HEARTBEAT_SEQNO {
            packet.header.seqno = self.next_seqno;
            self.next_seqno += 1;
        }
        self.unacked.push_back(packet);
    }

    /// Sends what is queued until the oldest packet is acknowledged, and returns that packet. Safe to cancel.
    ///
    /// With nothing in flight, it waits for the pipeline to break.
    pub async fn acked(&mut self) -> Result<OutPacket, PipelineError> {
        let patience = if self.unacked.is_empty() { Duration::MAX } else { self.patience };
        timeout(patience, self.exchange()).await.map_err(|_| silence(patience))?
    }

    /// The connection, which is free for another op once the end of the block has been acknowledged.
    pub fn into_stream(self) -> TcpStream {
        self.stream
    }

    /// Closes the connection, and returns the packets that a new pipeline must send again, oldest first.
    pub fn into_unacked(self) -> VecDeque<OutPacket> {
        self.unacked
    }

    async fn exchange(&mut self) -> Result<OutPacket, PipelineError> {
        loop {
            // A node names the culprit and then hangs up, so what it said counts for more than a failed write.
            let writing = self.write_queued();
            if let Some(packet) = self.read_ack()? {
                return Ok(packet);
            }
            writing?;
            let unsent = self.written < self.unacked.len();
            self.stream
                .ready(if unsent { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE })
                .await?;
        }
    }

    fn write_queued(&mut self) -> io::Result<()> {
        while let Some(packet) = self.unacked.get(self.written) {
            let prefix = packet.header.encode(packet.sums.len());
            let mut parts = [&prefix, &packet.sums[..], &packet.buffer[..packet.header.len]].map(IoSlice::new);
            let size: usize = parts.iter().map(|part| part.len()).sum();
            let mut rest = &mut parts[..];
            IoSlice::advance_slices(&mut rest, self.partial);
            match self.stream.try_write_vectored(rest) {
                Ok(sent) if self.partial + sent == size => (self.written, self.partial) = (self.written + 1, 0),
                Ok(sent) => self.partial += sent,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn read_ack(&mut self) -> Result<Option<OutPacket>, PipelineError> {
        let ack = loop {
            if let Some((ack, len)) = delimited::parse::<PipelineAck>(&self.acks)? {
                self.acks.drain(..len);
                break ack;
            }
            self.acks.reserve(512);
            match self.stream.try_read_buf(&mut self.acks) {
                Ok(0) => return Err(Error::new(ErrorKind::Disconnected, "the datanode hung up").into()),
                Ok(_) => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                Err(error) => return Err(error.into()),
            }
        };
        if let Some(node) = (0..self.nodes).find(|&node| ack.reply.get(node) != Some(&Status::Success.into())) {
            let status = ack.reply().nth(node).unwrap_or(Status::Error).as_str_name();
            let error = Error::io(format!("a packet was not stored ({})", status.trim_start_matches("STATUS_")));
            return Err(PipelineError { node: Some(node), error });
        }
        if self.written == 0 || self.unacked[0].header.seqno != ack.seqno {
            let error = Error::io(format!("packet {} was acknowledged out of turn", ack.seqno));
            return Err(PipelineError { node: Some(0), error });
        }
        self.written -= 1;
        Ok(self.unacked.pop_front())
    }
}

fn silence(patience: Duration) -> Error {
    Error::new(ErrorKind::Disconnected, format!("no answer within {patience:?}"))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;
    use crate::proto::DatanodeInfo;
    use crate::transfer::Packet;

    /// A pipeline of two, which answers each packet as `verdict` says and returns the data that it got.
    async fn pipeline(verdict: fn(i64) -> Vec<Status>) -> (Sender, std::thread::JoinHandle<Vec<u8>>) {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let stream = connect(&listener.local_addr().unwrap().to_string(), None).await.unwrap();
        let node = std::thread::spawn(move || {
            let (mut socket, _) = listener.accept().unwrap();
            Op::read(&mut socket).unwrap();
            let (mut input, mut out, mut data) = (Vec::new(), Vec::new(), Vec::new());
            delimited::write(&mut out, &BlockOpResponse::success());
            let mut piece = [0; 4096];
            while let Ok(len @ 1..) = socket.write_all(&std::mem::take(&mut out)).and_then(|()| socket.read(&mut piece))
            {
                input.extend(&piece[..len]);
                while let Some(Packet { header, sums, data: bytes, raw }) = Packet::parse(&input).unwrap() {
                    Checksum::default().verify(bytes, sums, header.offset).unwrap();
                    data.extend(bytes);
                    let reply = verdict(header.seqno).into_iter().map(Into::into).collect();
                    delimited::write(&mut out, &PipelineAck { seqno: header.seqno, reply, ..Default::default() });
                    input.drain(..raw.len());
                }
            }
            data
        });
        let op = OpWriteBlock { targets: vec![DatanodeInfo::default()], ..Default::default() };
        (Sender::open(stream, op, Duration::from_secs(60)).await.unwrap(), node)
    }

    fn fill(mut packet: OutPacket, offset: usize, data: &[u8]) -> OutPacket {
        packet.header = PacketHeader { offset: offset as u64, len: data.len(), ..Default::default() };
        data.clone_into(&mut packet.buffer);
        packet.seal(Checksum::default());
        packet
    }

    #[tokio::test]
    async fn more_than_a_window_arrives_whole_and_in_order() {
        let (mut sender, node) = pipeline(|_| vec![Status::Success; 2]).await;
        let (mut data, mut packet) = (vec![0; 5_000_001], OutPacket::default());
        fastrand::Rng::with_seed(1).fill(&mut data);
        for (index, piece) in data.chunks(1 << 17).enumerate() {
            sender.push(fill(packet, index << 17, piece));
            packet = if sender.in_flight() == WINDOW { sender.acked().await.unwrap() } else { OutPacket::default() };
        }
        while sender.in_flight() > 0 {
            sender.acked().await.unwrap();
        }
        drop(sender);
        assert!(node.join().unwrap() == data);
    }

    #[tokio::test]
    async fn a_packet_that_one_node_did_not_acknowledge_is_kept_and_the_node_named() {
        let (mut sender, _node) = pipeline(|seqno| vec![Status::Success; if seqno == 0 { 2 } else { 1 }]).await;
        (0..3).for_each(|index| sender.push(fill(OutPacket::default(), index * 512, &[7; 512])));
        assert_eq!(sender.acked().await.unwrap().end(), 512);
        assert_eq!(sender.acked().await.unwrap_err().node, Some(1));
        assert_eq!(sender.into_unacked().iter().map(OutPacket::end).collect::<Vec<_>>(), [1024, 1536]);
    }
}
