//! Reads the records of a SequenceFile, or of one split of it.

use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;

use super::header::{Compression, Header};
use super::wire::{
    MAX_PIECE, SYNC_ESCAPE, SyncMark, checked_len, damaged, name_truncation, read_array, read_piece, read_vint_len,
};
use crate::codec::Codec;

/// Lends the records of a file one at a time. It holds one record, or one block, in memory.
pub struct Reader<R> {
    input: Counted<R>,
    header: Header,
    sync: SyncMark,
    /// A sync mark at or past this offset opens the next split.
    end: u64,
    done: bool,
    /// The current record as stored, or a part of a block on its way to being expanded.
    stored: Vec<u8>,
    key_len: usize,
    keys: Column,
    values: Column,
    left_in_block: usize,
}

impl<R: BufRead> Reader<R> {
    /// Reads the header, and then all records.
    pub fn new(input: R) -> io::Result<Self> {
        let mut input = Counted { inner: input, position: 0 };
        let (header, sync) = Header::read(&mut input).map_err(name_truncation)?;
        let (keys, values) = Default::default();
        let stored = Vec::new();
        Ok(Self { input, header, sync, end: u64::MAX, done: false, stored, key_len: 0, keys, values, left_in_block: 0 })
    }

    /// The file's header.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// How far into the file the reader has come.
    pub fn position(&self) -> u64 {
        self.input.position
    }

    /// The next serialized key and value, or `None` at the end.
    pub fn next_record(&mut self) -> io::Result<Option<(&[u8], &[u8])>> {
        if !self.advance().map_err(name_truncation)? {
            return Ok(None);
        }
        Ok(Some(match self.header.compression {
            Compression::None => self.stored.split_at(self.key_len),
            Compression::Record(_) => (&self.stored[..self.key_len], &self.values.bytes),
            Compression::Block(_) => (self.keys.next()?, self.values.next()?),
        }))
    }

    fn advance(&mut self) -> io::Result<bool> {
        while self.left_in_block == 0 {
            if !self.keys.is_spent() || !self.values.is_spent() {
                return Err(damaged("a block holds more than its records"));
            }
            if self.done || self.input.inner.fill_buf()?.is_empty() {
                return Ok(false);
            }
            let at = self.input.position;
            let len = read_array(&mut self.input)?;
            if len != SYNC_ESCAPE {
                return self.read_record(i32::from_be_bytes(len)).map(|()| true);
            }
            if read_array(&mut self.input)? != self.sync {
                return Err(damaged(format_args!("wrong sync mark at byte {at}")));
            }
            self.done = at >= self.end;
            if let (false, Compression::Block(codec)) = (self.done, self.header.compression) {
                self.read_block(codec)?;
            }
        }
        self.left_in_block -= 1;
        Ok(true)
    }

    fn read_record(&mut self, len: i32) -> io::Result<()> {
        if let Compression::Block(_) = self.header.compression {
            return Err(damaged("a block does not start with a sync mark"));
        }
        let len = checked_len(len.into(), MAX_PIECE)?;
        self.key_len = checked_len(i32::from_be_bytes(read_array(&mut self.input)?).into(), len)?;
        read_piece(&mut self.input, len, &mut self.stored)?;
        match self.header.compression {
            Compression::Record(codec) => expand(codec, &self.stored[self.key_len..], &mut self.values.bytes),
            _ => Ok(()),
        }
    }

    fn read_block(&mut self, codec: Codec) -> io::Result<()> {
        self.left_in_block = read_vint_len(&mut self.input, MAX_PIECE)?;
        for column in [&mut self.keys, &mut self.values] {
            for part in [&mut column.lengths, &mut column.bytes] {
                let len = read_vint_len(&mut self.input, MAX_PIECE)?;
                read_piece(&mut self.input, len, &mut self.stored)?;
                expand(codec, &self.stored, part)?;
            }
            (column.lengths_read, column.unread) = (0, 0..column.bytes.len());
        }
        Ok(())
    }
}

impl<R: BufRead + Seek> Reader<R> {
    /// Reads the records whose preceding sync mark starts within `range`; the header counts as a mark at 0.
    /// So ranges that tile a file yield each record once.
    pub fn split(mut input: R, range: Range<u64>) -> io::Result<Self> {
        input.rewind()?;
        let mut reader = Self::new(input)?;
        reader.end = range.end;
        if range.is_empty() {
            reader.done = true;
        } else if range.start > 0 {
            let from = range.start.max(reader.input.position);
            match reader.find_sync(from)? {
                Some(at) => reader.input.position = reader.input.inner.seek(SeekFrom::Start(at))?,
                None => reader.done = true,
            }
        }
        Ok(reader)
    }

    /// The offset of the first sync mark that starts in `from..self.end`.
    fn find_sync(&mut self, from: u64) -> io::Result<Option<u64>> {
        let mark = [&SYNC_ESCAPE[..], &self.sync].concat();
        let finder = memchr::memmem::Finder::new(&mark);
        let input = &mut self.input.inner;
        let mut offset = input.seek(SeekFrom::Start(from))?;
        let mut window = Vec::new();
        while offset < self.end && input.take(64 << 10).read_to_end(&mut window)? > 0 {
            if let Some(at) = finder.find(&window) {
                return Ok(Some(offset + at as u64).filter(|&at| at < self.end));
            }
            offset += window.drain(..window.len().saturating_sub(mark.len() - 1)).len() as u64;
        }
        Ok(None)
    }
}

fn expand(codec: Codec, packed: &[u8], plain: &mut Vec<u8>) -> io::Result<()> {
    plain.clear();
    let len = codec.decoder(packed)?.take(MAX_PIECE as u64 + 1).read_to_end(plain)?;
    checked_len(len as i64, MAX_PIECE).map(drop)
}

/// The keys, or the values, of one block.
#[derive(Default)]
struct Column {
    lengths: Vec<u8>,
    lengths_read: usize,
    bytes: Vec<u8>,
    unread: Range<usize>,
}

impl Column {
    fn next(&mut self) -> io::Result<&[u8]> {
        let mut lengths = &self.lengths[self.lengths_read..];
        let len = read_vint_len(&mut lengths, self.unread.len()).map_err(|_| damaged("a block lacks a record"))?;
        self.lengths_read = self.lengths.len() - lengths.len();
        self.unread.start += len;
        Ok(&self.bytes[self.unread.start - len..self.unread.start])
    }

    fn is_spent(&self) -> bool {
        self.lengths_read == self.lengths.len() && self.unread.is_empty()
    }
}

struct Counted<R> {
    inner: R,
    position: u64,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buf)?;
        self.position += read as u64;
        Ok(read)
    }
}
