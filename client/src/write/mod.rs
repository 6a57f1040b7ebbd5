//! Writing files: the caller fills and checksums packets here, while a task sends the earlier ones.

mod lease;
mod open;
mod pipeline;
mod streamer;

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use dfs_protocol::checksum::Checksum;
use dfs_protocol::transfer::{OutPacket, PacketHeader, WINDOW};
use dfs_protocol::{Error, InodeId, Result};
use lease::Lease;
pub(crate) use lease::lease_holder;
pub use open::CreateOptions;
use streamer::{Event, Order, Start};
use tokio::io::AsyncWrite;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::located::require_plain;

/// A file's first buffer starts this small, since most files are.
const FIRST_BUFFER: usize = 16 << 10;

/// A file that is open for writing. It is buffered already, and goes on when datanodes fail while any is left.
///
/// Only [`close`](Self::close) makes a whole file. A writer that is dropped stops at once and leaves the file open,
/// until the namenode closes it with at least what was flushed.
///
/// As an [`AsyncWrite`], `shutdown` closes the file and `flush` does nothing; see [`hflush`](Self::hflush).
///
/// ```
#[doc = include_str!("../../doc/writer.rs")]
/// ```
pub struct FileWriter {
    path: String,
    stored_path: String,
    id: InodeId,
    checksum: Checksum,
    packet_size: usize,
    block_size: u64,
    position: u64,
    /// The packet that is being filled, and how long it may grow.
    filling: Option<(OutPacket, usize)>,
    /// Where the next packet starts in its block, and the part of a chunk that it repeats after a flush.
    next_offset: u64,
    repeated: Vec<u8>,
    spare: Vec<OutPacket>,
    in_flight: usize,
    /// How many flushes or closes await their outcome.
    awaited: usize,
    is_closing: bool,
    failure: Option<Error>,
    orders: UnboundedSender<Order>,
    events: UnboundedReceiver<Event>,
    on_drop: DropGuard,
}

impl FileWriter {
    async fn start(lease: Lease, start: Start) -> Result<Self> {
        let plain = require_plain(lease.name(), lease.status.file_encryption_info, lease.status.ec_policy);
        let sized = (lease.block_size() > 0).then_some(()).ok_or_else(|| Error::io("the namenode gave no block size"));
        if let Err(error) = plain.and(sized) {
            lease.give_up().await;
            lease.fs.recover_lease(&lease.path).await.ok();
            return Err(error);
        }
        let ((orders, order_queue), (event_queue, events)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let dropped = CancellationToken::new();
        let writer = Self {
            path: lease.name().to_owned(),
            stored_path: lease.path.clone(),
            id: InodeId(lease.status.file_id()),
            checksum: lease.fs.settings().checksum,
            packet_size: lease.fs.settings().packet_size,
            block_size: lease.block_size(),
            position: lease.status.length,
            filling: None,
            next_offset: if let Start::Within(block) = &start { block.b.num_bytes() } else { 0 },
            repeated: Vec::new(),
            spare: Vec::new(),
            in_flight: 0,
            awaited: 0,
            is_closing: false,
            failure: None,
            orders,
            events,
            on_drop: dropped.clone().drop_guard(),
        };
        tokio::spawn(streamer::run(lease, start, order_queue, event_queue, dropped));
        Ok(writer)
    }

    /// The length of the file with all that has been written.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Where the file was created: for an atomic write, under its temporary name.
    pub fn stored_path(&self) -> &str {
        &self.stored_path
    }

    /// The file's id, which stays the same if it is renamed.
    pub fn id(&self) -> InodeId {
        self.id
    }

    /// Writes all of `data`. It may be buffered until the next flush or the close.
    pub async fn write_all(&mut self, mut data: &[u8]) -> Result<()> {
        while !data.is_empty() {
            data = &data[poll_fn(|cx| self.poll_copy(cx, data)).await?..];
        }
        Ok(())
    }

    /// Waits until every node of the pipeline has all that was written. New readers then see it, and it outlives this
    /// process, but not a power cut.
    pub async fn hflush(&mut self) -> Result<()> {
        self.flush_with(false).await
    }

    /// As [`hflush`](Self::hflush), and also waits until every node has it on disk.
    pub async fn hsync(&mut self) -> Result<()> {
        self.flush_with(true).await
    }

    /// Finishes the file. Once this succeeds, all of it is on disk on every node of its pipelines.
    pub async fn close(mut self) -> Result<()> {
        poll_fn(|cx| self.poll_close(cx)).await
    }

    /// Stops as dropping does, and waits until the temporary file of an atomic write has been deleted.
    pub async fn abort(mut self) {
        drop(self.on_drop);
        while self.events.recv().await.is_some() {}
    }

    async fn flush_with(&mut self, sync: bool) -> Result<()> {
        poll_fn(|cx| self.poll_outcomes(cx)).await?;
        self.require_open()?;
        self.dispatch(sync);
        self.ask(Order::Flush { sync });
        poll_fn(|cx| self.poll_outcomes(cx)).await
    }

    fn poll_close(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        if !std::mem::replace(&mut self.is_closing, true) {
            self.dispatch(false);
            self.ask(Order::Close);
        }
        self.poll_outcomes(cx)
    }

    fn ask(&mut self, order: Order) {
        self.awaited += 1;
        self.orders.send(order).ok();
    }

    fn require_open(&self) -> Result<()> {
        match &self.failure {
            Some(failure) => Err(failure.clone()),
            None if self.is_closing => Err(Error::io(format!("{} has been closed", self.path))),
            None => Ok(()),
        }
    }

    fn poll_outcomes(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        while self.awaited > 0 && self.failure.is_none() {
            ready!(self.poll_event(cx));
        }
        Poll::Ready(self.failure.clone().map_or(Ok(()), Err))
    }

    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match ready!(self.events.poll_recv(cx)) {
            Some(Event::Acked(packet)) => {
                self.in_flight -= 1;
                self.spare.push(packet);
            }
            Some(Event::Done(Ok(()))) => self.awaited -= 1,
            Some(Event::Done(Err(error))) => self.failure = Some(error),
            None => self.failure = Some(Error::io(format!("cannot write {}: the runtime has shut down", self.path))),
        }
        Poll::Ready(())
    }

    fn poll_copy(&mut self, cx: &mut Context<'_>, data: &[u8]) -> Poll<Result<usize>> {
        ready!(self.poll_room(cx))?;
        Poll::Ready(Ok(self.copy(data)))
    }

    /// Takes as much of `data` as fits without waiting.
    pub(crate) fn copy(&mut self, data: &[u8]) -> usize {
        let room = self.room();
        let len = room.len().min(data.len());
        room[..len].copy_from_slice(&data[..len]);
        self.commit(len);
        len
    }

    /// Waits until [`room`](Self::room) is not empty.
    pub(crate) fn poll_room(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        while self.filling.is_none() {
            self.require_open()?;
            // Waiting events come first: a failure should surface, and a buffer be reused while it is in the cache.
            if self.poll_event(cx).is_pending() {
                if self.in_flight == WINDOW {
                    return Poll::Pending;
                }
                self.begin_packet();
            }
        }
        Poll::Ready(Ok(()))
    }

    fn begin_packet(&mut self) {
        let mut packet = self.spare.pop().unwrap_or_default();
        packet.header = PacketHeader { offset: self.next_offset, len: self.repeated.len(), ..Default::default() };
        packet.buffer.splice(..self.repeated.len().min(packet.buffer.len()), self.repeated.iter().copied());
        // A packet that starts within a chunk, as an append's first does, may only fill that chunk.
        let limit = match (self.next_offset % self.checksum.chunk() as u64) as usize {
            0 => self.packet_size,
            used => self.checksum.chunk() - used,
        };
        self.filling = Some((packet, (self.block_size - self.next_offset).min(limit as u64) as usize));
    }

    /// The free part of the packet that is being filled. [`commit`](Self::commit) says how much of it was used.
    pub(crate) fn room(&mut self) -> &mut [u8] {
        let Some((OutPacket { header, buffer, .. }, limit)) = &mut self.filling else { return &mut [] };
        if buffer.len() == header.len {
            let size = if self.in_flight > 0 { *limit } else { FIRST_BUFFER.max(buffer.len() * 8).min(*limit) };
            let mut larger = vec![0; size];
            larger[..buffer.len()].copy_from_slice(buffer);
            *buffer = larger;
        }
        let end = buffer.len().min(*limit);
        &mut buffer[header.len..end]
    }

    pub(crate) fn commit(&mut self, len: usize) {
        let Some((packet, limit)) = &mut self.filling else { return };
        packet.header.len += len;
        self.position += len as u64;
        if packet.header.len == *limit {
            self.dispatch(false);
        }
    }

    /// Hands over the packet that is being filled, if it holds anything new.
    fn dispatch(&mut self, sync: bool) {
        let Some((mut packet, _)) = self.filling.take() else { return };
        let PacketHeader { offset, len, .. } = packet.header;
        if len == self.repeated.len() {
            return self.spare.push(packet);
        }
        // A chunk that was sent in part is sent again from its start, with the checksum of all of it.
        let chunk = self.checksum.chunk();
        let partial =
            if offset.is_multiple_of(chunk as u64) && packet.end() < self.block_size { len % chunk } else { 0 };
        packet.buffer[len - partial..len].clone_into(&mut self.repeated);
        self.next_offset = (packet.end() - partial as u64) % self.block_size;
        packet.header.sync = sync;
        packet.seal(self.checksum);
        self.in_flight += 1;
        self.orders.send(Order::Send(packet)).ok();
    }
}

impl AsyncWrite for FileWriter {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_copy(cx, data).map_err(Into::into)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_close(cx).map_err(Into::into)
    }
}

impl fmt::Debug for FileWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileWriter").field("path", &self.path).field("position", &self.position).finish_non_exhaustive()
    }
}
