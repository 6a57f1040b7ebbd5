//! A connection's input buffer. It starts small and grows only as the peer fills it, so packets are parsed in place.

use std::io::{self, BufRead, Read, Take};
use std::net::TcpStream;

use dfs_protocol::transfer::Packet;
use dfs_protocol::{Error, ErrorKind, Result};
use tokio::sync::{Semaphore, SemaphorePermit};

const FIRST_LEN: usize = 8 << 10;
/// A batch of packets this long still fits a core's cache while it is forwarded, verified and written.
const USUAL_LEN: usize = 512 << 10;
/// A buffer longer than this is drawn from [`LARGE_PACKETS`].
const FREE_LEN: usize = 1 << 20;
/// The bytes that all of a node's connections together may hold for large packets.
pub const LARGE_PACKETS: usize = 256 << 20;
/// The most that a peer may send before its token has been checked. An op takes about 100 bytes for each target.
pub const MAX_OP_LEN: u64 = 64 << 10;

pub struct Inbox<'a> {
    socket: &'a TcpStream,
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    budget: &'a Semaphore,
    drawn: Option<SemaphorePermit<'a>>,
}

impl<'a> Inbox<'a> {
    pub fn new(socket: &'a TcpStream, budget: &'a Semaphore) -> Self {
        Self { socket, bytes: vec![0; FIRST_LEN], start: 0, end: 0, budget, drawn: None }
    }

    /// Reads a message of at most [`MAX_OP_LEN`] bytes.
    pub fn read_bounded<T>(&mut self, read: impl FnOnce(&mut Take<&mut Self>) -> Result<T>) -> Result<T> {
        let mut input = self.take(MAX_OP_LEN);
        read(&mut input).map_err(|error| match input.limit() {
            0 => Error::io(format!("a request is longer than the limit of {MAX_OP_LEN} bytes")),
            _ => error,
        })
    }

    /// What has come and has not been consumed.
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    /// Reads once, towards the end of the packet that the unread bytes begin.
    pub fn read_packets(&mut self) -> Result<()> {
        let (packet_len, held) = (Packet::size(self.unread())?.unwrap_or(0), self.end - self.start);
        let was_filled = self.end == self.bytes.len();
        if held == 0 || was_filled || self.start + packet_len > self.bytes.len() {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, held);
        }
        if was_filled && self.bytes.len() < packet_len.max(USUAL_LEN) {
            self.grow((self.bytes.len() * 8).min(packet_len.max(USUAL_LEN)))?;
        }
        match self.read_more()? {
            0 => Err(Error::new(ErrorKind::Disconnected, "the writer left before the end of the block")),
            _ => Ok(()),
        }
    }

    /// Gives up the room that packets took, unless more has come already.
    pub fn shrink(&mut self) {
        if self.unread().is_empty() && self.bytes.len() > FIRST_LEN {
            *self = Self::new(self.socket, self.budget);
        }
    }

    fn grow(&mut self, len: usize) -> Result<()> {
        if len > FREE_LEN {
            self.drawn = None;
            self.drawn = Some(self.budget.try_acquire_many(len as u32).map_err(|_| {
                Error::io("this datanode holds too many packets over 1 MiB; lower dfs.client-write-packet-size")
            })?);
        }
        self.bytes.reserve_exact(len - self.bytes.len());
        self.bytes.resize(len, 0);
        Ok(())
    }

    fn read_more(&mut self) -> io::Result<usize> {
        let read = rustix::io::retry_on_intr(|| rustix::io::read(self.socket, &mut self.bytes[self.end..]))?;
        self.end += read;
        Ok(read)
    }
}

impl BufRead for Inbox<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.start == self.end {
            (self.start, self.end) = (0, 0);
            self.read_more()?;
        }
        Ok(self.unread())
    }

    fn consume(&mut self, len: usize) {
        self.start += len;
    }
}

impl Read for Inbox<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(out)?;
        self.consume(len);
        Ok(len)
    }
}
