//! Lines of text, right across the boundaries of pieces.

use std::io::{BufReader, Cursor, Read, Seek, SeekFrom};

use anyhow::{Result, bail, ensure};
use dfs_client::codec::Codec;
use dfs_client::sequence_file::is_sequence_file;

use super::Format;
use super::line_ends::LineEnds;
use crate::{InputFile, Piece, Task, TextRef};

const MAX_LINE: &str = "mapreduce.input.linerecordreader.line.maxlength";
const SEPARATOR: &str = "mapreduce.input.keyvaluelinerecordreader.key.value.separator";
const BOM: &[u8] = b"\xef\xbb\xbf";
/// How much of a file's start is looked at to tell what it holds.
const HEAD_BYTES: usize = 32;
const BUFFER_BYTES: u64 = 256 << 10;
/// How much is read beyond a piece at first, for the end of its last line.
const OVERRUN_BYTES: u64 = 4 << 10;

/// Hadoop's `TextInputFormat`: each line, without its LF, CRLF or CR.
///
/// A compressed file is expanded, and a UTF-8 BOM at the start of the content is dropped. No other byte is altered.
pub struct Lines {
    input: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    /// The part of the buffer that is read from the input and not yet returned.
    from: usize,
    to: usize,
    ends: LineEnds,
    /// The offset in the content of `buffer[0]`.
    base: u64,
    /// A line that starts here or later belongs to another piece.
    end: u64,
    max_line: usize,
    exhausted: bool,
}

impl Format for Lines {
    type Record<'a> = &'a TextRef;

    fn open(task: &Task, piece: &Piece) -> Result<Self> {
        let mut lines = Self {
            input: Box::new(std::io::empty()),
            buffer: vec![0; (piece.len + OVERRUN_BYTES).min(BUFFER_BYTES) as usize],
            from: 0,
            to: 0,
            ends: LineEnds::new(),
            base: 0,
            end: piece.end(),
            max_line: task.config().size(MAX_LINE)? as usize,
            exhausted: false,
        };
        let mut file = InputFile::open(task, &piece.path)?;
        file.stop_near(piece.end() + OVERRUN_BYTES);
        let head = if piece.start == 0 { read_head(&mut file)? } else { file.head(HEAD_BYTES)? };
        // Compressed data without its suffix may have been cut into pieces. The first then reads all of it.
        match (Codec::from_path(&piece.path).or_else(|| Codec::sniff(&head)), piece.start) {
            (Some(codec), 0) => {
                file.stop_near(u64::MAX);
                let mut plain = codec.decoder(BufReader::with_capacity(64 << 10, Cursor::new(head).chain(file)))?;
                let head = read_head(&mut plain)?;
                lines.end = u64::MAX;
                lines.begin(&head, Box::new(plain))?;
            }
            (Some(_), _) => lines.end = 0,
            (None, 0) => lines.begin(&head, Box::new(file))?,
            (None, start) => {
                lines.base = file.seek(SeekFrom::Start(start - 1))?;
                lines.input = Box::new(file);
                lines.skip_partial_line()?;
            }
        }
        Ok(lines)
    }

    #[inline(always)]
    fn next(&mut self) -> Result<Option<(u64, &TextRef)>> {
        let offset = self.base + self.from as u64;
        if offset >= self.end {
            return Ok(None);
        }
        let filled = &self.buffer[..self.to];
        let (len, skip) = match self.ends.next(filled, self.from).map(|at| (at - self.from, &filled[at..])) {
            Some((len, [b'\n', ..])) if len <= self.max_line => (len, 1),
            Some((len, [b'\r', b'\n', ..])) if len <= self.max_line => (len, 2),
            _ => self.measure_line()?,
        };
        let start = self.from;
        self.from += len + skip;
        let line = &self.buffer[start..start + len];
        if offset == 0 {
            return Ok(first_line(line, skip));
        }
        Ok((len + skip > 0).then(|| (offset, TextRef::new(line))))
    }
}

#[cold]
fn first_line(line: &[u8], terminator: usize) -> Option<(u64, &TextRef)> {
    let line = line.strip_prefix(BOM).unwrap_or(line);
    (line.len() + terminator > 0).then(|| (0, TextRef::new(line)))
}

fn read_head(input: &mut impl Read) -> Result<Vec<u8>> {
    let mut head = Vec::with_capacity(HEAD_BYTES);
    input.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    Ok(head)
}

/// By its BOM, by the zero byte that each character of ASCII has there, or by white space of two bytes amid what is not
/// UTF-8.
fn is_utf16(head: &[u8]) -> bool {
    let units = head.as_chunks::<2>().0;
    let ascii_with_zero_at = |at: usize| units.iter().all(|unit| unit[at] == 0 && matches!(unit[1 - at], 9..=126));
    let has_wide_space =
        units.iter().any(|unit| matches!(*unit, [b'\t' | b'\n' | b' ', 0] | [0, b'\t' | b'\n' | b' ']));
    matches!(units, [[0xff, 0xfe] | [0xfe, 0xff], ..])
        || units.len() >= 4 && (0..2).any(ascii_with_zero_at)
        || has_wide_space && std::str::from_utf8(head).is_err_and(|error| error.error_len().is_some())
}

impl Lines {
    fn begin(&mut self, head: &[u8], rest: Box<dyn Read + Send>) -> Result<()> {
        ensure!(!is_utf16(head), "the file is UTF-16; convert it first, as with `iconv -f UTF-16 -t UTF-8`");
        ensure!(!is_sequence_file(head), "the file is a SequenceFile, and this job reads lines of text");
        self.buffer[..head.len()].copy_from_slice(head);
        (self.to, self.input) = (head.len(), rest);
        Ok(())
    }

    /// Passes the line that holds the byte before the piece, without ever holding it whole.
    fn skip_partial_line(&mut self) -> Result<()> {
        while self.base + (self.from as u64) < self.end && self.refill()? {
            if let Some(len) = memchr::memchr2(b'\n', b'\r', &self.buffer[..self.to]) {
                self.from = len;
                self.from += self.measure_line()?.1;
                return Ok(());
            }
            self.from = self.to;
        }
        Ok(())
    }

    /// The length of the next line and of its terminator, both of which are in the buffer afterwards.
    #[inline(never)]
    fn measure_line(&mut self) -> Result<(usize, usize)> {
        let mut searched = 0;
        loop {
            let unread = &self.buffer[self.from..self.to];
            let len = memchr::memchr2(b'\n', b'\r', &unread[searched..]).map_or(unread.len(), |at| searched + at);
            if len > self.max_line {
                let offset = self.base + self.from as u64;
                bail!("the line at byte {offset} is longer than {} bytes ({MAX_LINE})", self.max_line);
            }
            match unread[len..] {
                [b'\r', b'\n', ..] => return Ok((len, 2)),
                [b'\n', ..] | [b'\r', _, ..] => return Ok((len, 1)),
                _ if self.exhausted => return Ok((len, unread.len() - len)),
                _ => searched = len,
            }
            self.refill()?;
        }
    }

    /// Moves what is unread to the front of the buffer, and reads more after it. Returns false at the end.
    fn refill(&mut self) -> Result<bool> {
        self.ends.forget();
        if self.from > 0 {
            self.buffer.copy_within(self.from..self.to, 0);
            (self.base, self.to, self.from) = (self.base + self.from as u64, self.to - self.from, 0);
        }
        if self.to == self.buffer.len() {
            self.buffer.resize(self.to + BUFFER_BYTES as usize, 0);
        }
        let wanted = self.end.saturating_sub(self.base + self.to as u64).max(OVERRUN_BYTES.max(self.to as u64));
        let room = wanted.min((self.buffer.len() - self.to) as u64) as usize;
        let len = self.input.read(&mut self.buffer[self.to..self.to + room])?;
        self.to += len;
        self.exhausted = len == 0;
        Ok(len > 0)
    }
}

/// Hadoop's `KeyValueTextInputFormat`: each line, cut at its first tab. A line without one is all key.
///
/// `mapreduce.input.keyvaluelinerecordreader.key.value.separator` names another byte.
pub struct KeyValueLines {
    lines: Lines,
    separator: u8,
}

impl Format for KeyValueLines {
    type Record<'a> = (&'a TextRef, &'a TextRef);

    fn open(task: &Task, piece: &Piece) -> Result<Self> {
        let given = task.config().get(SEPARATOR).unwrap_or("\t");
        let &[separator] = given.as_bytes() else { bail!("{SEPARATOR} is {given:?}; it must be one byte") };
        Ok(Self { lines: Lines::open(task, piece)?, separator })
    }

    #[inline]
    fn next(&mut self) -> Result<Option<(u64, Self::Record<'_>)>> {
        let line = self.lines.next()?;
        Ok(line.map(|(offset, line)| (offset, line.cut(self.separator).unwrap_or((line, TextRef::new(""))))))
    }
}
