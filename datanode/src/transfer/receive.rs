//! The write pipeline: one thread forwards each batch of packets, then verifies and stores it, and relays the acks.
//!
//! Forwarding comes first so that all nodes write, and sync, at the same time.

use std::collections::VecDeque;
use std::io::{BufRead, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use dfs_protocol::checksum::Checksum;
use dfs_protocol::proto::{BlockOpResponse, OpWriteBlock, PipelineAck, Stage, Status};
use dfs_protocol::transfer::{HEARTBEAT_SEQNO, Packet, UNKNOWN_SEQNO};
use dfs_protocol::{Block, BlockAccess, Error, ErrorKind, Generation, Result, delimited};
use rustix::event::PollFlags;

use super::downstream::{Broken, Downstream, link_name};
use super::inbox::Inbox;
use super::{CLIENT_TIMEOUT, Server, socket};
use crate::store::{Caching, Intent, Piece, Writer};

const MAX_BATCH: usize = 64;
/// With this many packets unacknowledged, no more are read. Their acks then always fit the sockets' buffers.
const MAX_PENDING: usize = 1024;

/// A packet that has not been acknowledged upstream.
struct Pending {
    seqno: i64,
    /// Where its data ends in the block.
    end: u64,
}

struct Pipeline<'a> {
    upstream: &'a TcpStream,
    downstream: Option<Downstream>,
    /// `None` until the replica is open, and once it is sealed.
    writer: Option<Writer<'a>>,
    /// What the packets are checksummed with.
    checksum: Checksum,
    /// A copy between nodes, in which only the last packet is acknowledged.
    is_copy: bool,
    pending: VecDeque<Pending>,
    /// How many of the pending packets this node has stored, and how many the nodes below have.
    stored: usize,
    confirmed: usize,
    /// When the nodes below must next have acknowledged something.
    deadline: Instant,
    ack: PipelineAck,
    out: Vec<u8>,
    written: &'a AtomicU64,
}

impl Server {
    /// True if the block ended well, which leaves the connection free for another op.
    pub(super) fn receive(&self, upstream: &Arc<TcpStream>, inbox: &mut Inbox, op: OpWriteBlock) -> Result<bool> {
        let (block, started) = (Block::from(&op.header.base_header.block), Instant::now());
        let mut pipeline = Pipeline {
            upstream,
            downstream: None,
            writer: None,
            checksum: Checksum::default(),
            is_copy: matches!(op.stage(), Stage::TransferRbw | Stage::TransferFinalized),
            pending: VecDeque::new(),
            stored: 0,
            confirmed: 0,
            deadline: Instant::now(),
            ack: PipelineAck::default(),
            out: Vec::new(),
            written: &self.meters.written,
        };
        let reply = self.set_up(&mut pipeline, upstream, &op).unwrap_or_else(|Broken { node, error }| {
            let next = op.targets.first().filter(|_| node > 0).and_then(|next| next.id.transfer_address().ok());
            BlockOpResponse {
                first_bad_link: Some(next.map(link_name).unwrap_or_default()),
                ..BlockOpResponse::failure(&error)
            }
        });
        if let Err(error) = reply.check() {
            tracing::warn!("cannot start writing {block}: {error}");
            pipeline.writer = None;
        }
        socket::reply(upstream, &reply)?;
        let outcome = pipeline.run(inbox);
        let ended_well = reply.check().is_ok() && outcome.is_ok();
        self.meters.ops.record("write", ended_well, started);
        if let Err(broken) = outcome {
            tracing::warn!("the pipeline of {block} broke: {}", broken.error);
            pipeline.report(&broken);
            drop(pipeline);
            socket::linger(upstream);
        } else if let Some(downstream) = pipeline.downstream.filter(|_| ended_well) {
            self.spare.keep(downstream.address, downstream.socket);
        }
        Ok(ended_well)
    }

    /// Opens the replica here and on the nodes below, and gives the reply for upstream.
    fn set_up<'a>(
        &'a self,
        pipeline: &mut Pipeline<'a>,
        upstream: &Arc<TcpStream>,
        op: &OpWriteBlock,
    ) -> Result<BlockOpResponse, Broken> {
        let block = self.authorize(&op.header.base_header, BlockAccess::Write)?;
        let checksum = Checksum::try_from(&op.requested_checksum)?;
        pipeline.checksum = checksum;
        let lens = match Stage::try_from(op.stage) {
            Ok(Stage::Create | Stage::TransferRbw | Stage::TransferFinalized) => 0..=0,
            Ok(Stage::Append | Stage::AppendRecovery | Stage::CloseRecovery) => op.min_bytes_rcvd..=op.min_bytes_rcvd,
            Ok(Stage::StreamingRecovery) => op.min_bytes_rcvd..=u64::MAX,
            _ => return Err(Error::illegal(format!("a pipeline cannot start in stage {}", op.stage)).into()),
        };
        if !op.targets.is_empty() {
            pipeline.downstream = Some(self.dial(op.clone()).map_err(|error| Broken { node: 1, error })?);
        }
        let writer = if pipeline.is_copy {
            self.store.receive_copy(block, checksum)?
        } else {
            // Some clients append under the stamp that the block has, and some send no new stamp when they create.
            let stamps = block.stamp..=block.stamp.max(Generation(op.latest_generation_stamp));
            // Of a machine's replicas, readers are sent to the first in the pipeline, so the others need no cache.
            let follows_a_node = op.pipeline_size as usize > op.targets.len() + 1;
            // Behind TLS, the socket does not tell where the peer is.
            let shares_machine = self.tls.is_none() && socket::stays_on_this_machine(upstream);
            let caching = if follows_a_node && shares_machine { Caching::Evict } else { Caching::Keep };
            let upstream = upstream.clone();
            let interrupt = Box::new(move || drop(upstream.shutdown(Shutdown::Both)));
            self.store.write(&Intent { block: block.id, stamps, lens, checksum, caching }, interrupt)?
        };
        match op.stage() {
            // The client sends no packet after this stage.
            Stage::CloseRecovery => writer.seal()?,
            _ => pipeline.writer = Some(writer),
        }
        let Some(downstream) = &mut pipeline.downstream else { return Ok(BlockOpResponse::success()) };
        let deadline = downstream.deadline();
        loop {
            match socket::wait([(upstream, PollFlags::empty()), (&downstream.socket, PollFlags::IN)], deadline)? {
                [gone, _] if !gone.is_empty() => return Err(interrupted().into()),
                [_, answer] if answer.is_empty() => return Err(downstream.silence()),
                _ => downstream.read()?,
            }
            if let Some(reply) = downstream.take_reply()? {
                return Ok(reply);
            }
        }
    }
}

fn interrupted() -> Error {
    Error::new(ErrorKind::Disconnected, "the writer left or was replaced")
}

impl Pipeline<'_> {
    fn run(&mut self, inbox: &mut Inbox) -> Result<(), Broken> {
        while self.writer.is_some() || !self.pending.is_empty() {
            if self.writer.is_none() || self.pending.len() >= MAX_PENDING {
                self.wait(PollFlags::empty(), PollFlags::empty())?;
            } else if let used @ 1.. = self.take_batch(inbox.unread())? {
                inbox.consume(used);
            } else if self.wait(PollFlags::IN, PollFlags::empty())? {
                inbox.read_packets()?;
            }
        }
        Ok(())
    }

    /// Deals with the whole packets that `bytes` starts with, up to one that needs a sync. Gives their length.
    fn take_batch(&mut self, bytes: &[u8]) -> Result<usize, Broken> {
        let (mut packets, mut used) = ([None; MAX_BATCH], 0);
        if self.confirmed == self.pending.len() {
            self.deadline = self.downstream.as_ref().map_or(self.deadline, Downstream::deadline);
        }
        for place in &mut packets {
            let Some(packet) = Packet::parse(&bytes[used..])? else { break };
            let header = packet.header;
            if header.last || !self.is_copy {
                let end = if header.seqno == HEARTBEAT_SEQNO { 0 } else { header.offset + header.len as u64 };
                self.pending.push_back(Pending { seqno: header.seqno, end });
            }
            (*place, used) = (Some(packet), used + packet.raw.len());
            if header.last || header.sync {
                break;
            }
        }
        if used > 0 {
            self.forward(&bytes[..used])?;
            self.store(packets.iter().map_while(Option::as_ref))?;
            self.stored = self.pending.len();
            self.acknowledge()?;
        }
        Ok(used)
    }

    fn forward(&mut self, mut bytes: &[u8]) -> Result<(), Broken> {
        while let Some(downstream) = &self.downstream {
            match socket::send_now(&downstream.socket, bytes) {
                Ok(sent) if sent == bytes.len() => break,
                Ok(sent) => bytes = &bytes[sent..],
                Err(error) => {
                    // An ack that names the real culprit may still be there to read.
                    let broken = downstream.blame(error);
                    let named = std::iter::repeat_with(|| self.take_acks()).find_map(Result::err);
                    return Err(named.unwrap_or(broken));
                }
            }
            self.wait(PollFlags::empty(), PollFlags::OUT)?;
        }
        Ok(())
    }

    fn store<'p>(&mut self, packets: impl Iterator<Item = &'p Packet<'p>> + Clone) -> Result<()> {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        let packets = packets.filter(|packet| packet.header.seqno != HEARTBEAT_SEQNO);
        for packet in packets.clone() {
            self.checksum.verify(packet.data, packet.sums, packet.header.offset)?;
        }
        let same = writer.checksum() == self.checksum;
        let piece = |it: &Packet<'p>| Piece { offset: it.header.offset, data: it.data, sums: same.then_some(it.sums) };
        writer.append(packets.clone().map(piece))?;
        self.written.fetch_add(packets.clone().map(|packet| packet.data.len() as u64).sum(), Relaxed);
        match packets.last().map(|packet| packet.header) {
            Some(header) if header.last => self.writer.take().map_or(Ok(()), Writer::seal),
            Some(header) if header.sync => writer.sync(),
            _ => Ok(()),
        }
    }

    /// Waits for an event on either side, and relays any acks. True if upstream has something to read.
    fn wait(&mut self, above: PollFlags, below: PollFlags) -> Result<bool, Broken> {
        let owed = self.downstream.is_some() && (self.confirmed < self.pending.len() || !below.is_empty());
        let deadline = if owed { self.deadline } else { Instant::now() + CLIENT_TIMEOUT };
        let [up, down] = match &self.downstream {
            Some(next) => socket::wait([(self.upstream, above), (&next.socket, below | PollFlags::IN)], deadline)?,
            None => [socket::wait([(self.upstream, above)], deadline)?[0], PollFlags::empty()],
        };
        if !(down - PollFlags::OUT).is_empty() {
            self.take_acks()?;
            self.acknowledge()?;
        } else if let Some(downstream) =
            self.downstream.as_ref().filter(|_| owed && down.is_empty() && Instant::now() >= deadline)
        {
            return Err(downstream.silence());
        } else if up.is_empty() && down.is_empty() {
            return Err(
                Error::new(ErrorKind::Disconnected, format!("the writer sent nothing for {CLIENT_TIMEOUT:?}")).into()
            );
        }
        if up.intersects(PollFlags::HUP | PollFlags::ERR) {
            return Err(interrupted().into());
        }
        Ok(up.contains(PollFlags::IN))
    }

    fn take_acks(&mut self) -> Result<(), Broken> {
        let Some(downstream) = &mut self.downstream else { return Ok(()) };
        downstream.read()?;
        while let Some(seqno) = downstream.take_ack()? {
            if self.pending.get(self.confirmed).is_none_or(|next| next.seqno != seqno) {
                return Err(downstream.blame(Error::io(format!("it acknowledged packet {seqno} out of turn"))));
            }
            self.confirmed += 1;
            self.deadline = downstream.deadline();
        }
        Ok(())
    }

    /// Acknowledges, in one write, the packets that every node from here down has stored.
    fn acknowledge(&mut self) -> Result<()> {
        let nodes = 1 + self.downstream.as_ref().map_or(0, |downstream| downstream.nodes);
        if nodes == 1 {
            self.confirmed = self.stored;
        }
        let done @ 1.. = self.stored.min(self.confirmed) else { return Ok(()) };
        (self.stored, self.confirmed) = (self.stored - done, self.confirmed - done);
        self.ack.reply.resize(nodes, Status::Success.into());
        self.out.clear();
        let mut visible = 0;
        for Pending { seqno, end } in self.pending.drain(..done) {
            (self.ack.seqno, visible) = (seqno, visible.max(end));
            delimited::write(&mut self.out, &self.ack);
        }
        self.writer.iter().for_each(|writer| writer.show(visible));
        Ok(self.upstream.write_all(&self.out)?)
    }

    /// Tells upstream which node failed. It may be gone itself.
    fn report(&mut self, broken: &Broken) {
        let status = if broken.error.kind() == ErrorKind::Checksum { Status::ErrorChecksum } else { Status::Error };
        self.ack.seqno = UNKNOWN_SEQNO;
        self.ack.reply = vec![Status::Success.into(); broken.node];
        self.ack.reply.push(status.into());
        let _ = socket::send_now(self.upstream, &prost::Message::encode_length_delimited_to_vec(&self.ack));
    }
}
