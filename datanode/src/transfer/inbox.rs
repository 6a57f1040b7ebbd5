//! A connection's input buffer. It starts small and grows only as the peer fills it, so packets are parsed in place.

use std::io::{self, BufRead, Read};
use std::net::TcpStream;

use dfs_protocol::transfer::Packet;
use dfs_protocol::{Error, ErrorKind, Result};

const FIRST_LEN: usize = 8 << 10;
/// A batch of packets this long still fits a core's cache while it is forwarded, verified and written.
const USUAL_LEN: usize = 512 << 10;

pub struct Inbox<'a> {
    socket: &'a TcpStream,
    bytes: Vec<u8>,
    start: usize,
    end: usize,
}

impl<'a> Inbox<'a> {
    pub fn new(socket: &'a TcpStream) -> Self {
        Self { socket, bytes: vec![0; FIRST_LEN], start: 0, end: 0 }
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
            self.bytes.resize((self.bytes.len() * 8).min(packet_len.max(USUAL_LEN)), 0);
        }
        match self.read_more()? {
            0 => Err(Error::new(ErrorKind::Disconnected, "the writer left before the end of the block")),
            _ => Ok(()),
        }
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
