//! Readers and writers with the standard library's traits.

use std::future::poll_fn;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};

use bytes::Bytes;
use dfs_protocol::Result;

use super::block_on;

/// The blocking form of [`crate::FileReader`]: [`Read`], [`BufRead`] and [`Seek`].
///
/// `fill_buf` lends the packet as it was received, so a `BufReader` around this would only add a copy.
#[derive(Debug)]
pub struct FileReader(pub(super) crate::FileReader);

impl FileReader {
    /// See [`crate::FileReader::len`].
    pub fn len(&self) -> u64 {
        self.0.len()
    }

    /// See [`crate::FileReader::is_empty`].
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// See [`crate::FileReader::position`].
    pub fn position(&self) -> u64 {
        self.0.position()
    }

    /// See [`crate::FileReader::seek_to`].
    pub fn seek_to(&mut self, position: u64) -> Result<()> {
        self.0.seek_to(position)
    }

    /// See [`crate::FileReader::read_ahead_to`].
    pub fn read_ahead_to(&mut self, end: u64) {
        self.0.read_ahead_to(end);
    }

    /// See [`crate::FileReader::next_chunk`].
    pub fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        block_on(self.0.next_chunk())
    }

    /// See [`crate::FileReader::read_at`].
    pub fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        block_on(self.0.read_at(offset, len))
    }
}

impl Read for FileReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(out)?;
        self.consume(len);
        Ok(len)
    }
}

impl BufRead for FileReader {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.0.buffered().is_empty() {
            block_on(poll_fn(|cx| self.0.poll_fill(cx)))?;
        }
        Ok(self.0.buffered())
    }

    #[inline]
    fn consume(&mut self, len: usize) {
        self.0.advance(len);
    }
}

impl Seek for FileReader {
    fn seek(&mut self, from: SeekFrom) -> io::Result<u64> {
        Ok(self.0.seek_from(from)?)
    }
}

/// The blocking form of [`crate::FileWriter`]. It is buffered already, and [`Write::flush`] does nothing.
///
/// Only [`close`](Self::close) makes a whole file.
#[derive(Debug)]
pub struct FileWriter(pub(super) crate::FileWriter);

impl FileWriter {
    /// See [`crate::FileWriter::position`].
    pub fn position(&self) -> u64 {
        self.0.position()
    }

    /// See [`crate::FileWriter::stored_path`].
    pub fn stored_path(&self) -> &str {
        self.0.stored_path()
    }

    /// Writes all that `input` holds, reading it straight into packets. Returns the number of bytes.
    pub fn copy_from(&mut self, input: &mut (impl Read + ?Sized)) -> Result<u64> {
        let start = self.position();
        loop {
            block_on(poll_fn(|cx| self.0.poll_room(cx)))?;
            match input.read(self.0.room()) {
                Ok(0) => return Ok(self.position() - start),
                Ok(len) => self.0.commit(len),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// See [`crate::FileWriter::hflush`].
    pub fn hflush(&mut self) -> Result<()> {
        block_on(self.0.hflush())
    }

    /// See [`crate::FileWriter::hsync`].
    pub fn hsync(&mut self) -> Result<()> {
        block_on(self.0.hsync())
    }

    /// See [`crate::FileWriter::close`].
    pub fn close(self) -> Result<()> {
        block_on(self.0.close())
    }

    /// See [`crate::FileWriter::abort`].
    pub fn abort(self) {
        block_on(self.0.abort());
    }
}

impl Write for FileWriter {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if let len @ 1.. = self.0.copy(data) {
            return Ok(len);
        }
        block_on(poll_fn(|cx| self.0.poll_room(cx)))?;
        Ok(self.0.copy(data))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
