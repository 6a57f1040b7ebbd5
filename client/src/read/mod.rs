//! Reading files.

mod blocks;
mod cursor;
mod stream;

use std::io::{self, SeekFrom};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

pub(crate) use blocks::{Attempts, FileBlocks, Replica};
use bytes::{Buf, Bytes, BytesMut};
use cursor::Cursor;
use dfs_protocol::{Error, ErrorKind, Result};
use tokio::io::{AsyncBufRead, AsyncRead, AsyncSeek, ReadBuf};
use tokio_util::sync::ReusableBoxFuture;

use crate::FileSystem;

/// Up to this far ahead, reading on is cheaper than a new request.
const MAX_SKIP: u64 = 256 << 10;

impl FileSystem {
    /// Opens a file for reading. Of a file that is being written, the reader sees what had been flushed by now.
    pub async fn open(&self, path: &str) -> Result<FileReader> {
        FileBlocks::open(self, path).await.map(FileReader::new)
    }

    /// As [`open`](Self::open), but checksums are ignored, to salvage what is left of a damaged file.
    pub async fn open_unverified(&self, path: &str) -> Result<FileReader> {
        let mut file = FileBlocks::open(self, path).await?;
        file.verify = false;
        Ok(FileReader::new(file))
    }

    /// The whole of a file.
    pub async fn read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(self.open(path).await?.read_at(0, usize::MAX).await?.into())
    }
}

/// An open file. It returns bytes that match their checksums, from whichever replica has them, or an error.
///
/// It is buffered already. It implements [`AsyncRead`], [`AsyncBufRead`] and [`AsyncSeek`].
///
/// ```
#[doc = include_str!("../../doc/reader.rs")]
/// ```
#[derive(Debug)]
pub struct FileReader {
    file: Arc<FileBlocks>,
    position: u64,
    /// The bytes from `position` on.
    buffered: Bytes,
    expected_end: u64,
    /// The cursor rests here between packets, and belongs to `fetch` while one is awaited.
    idle: Option<Cursor>,
    fetch: ReusableBoxFuture<'static, Result<(Cursor, Bytes)>>,
    is_fetching: bool,
}

impl FileReader {
    fn new(file: FileBlocks) -> Self {
        Self {
            file: Arc::new(file),
            position: 0,
            buffered: Bytes::new(),
            expected_end: u64::MAX,
            idle: None,
            fetch: ReusableBoxFuture::new(std::future::pending()),
            is_fetching: false,
        }
    }

    /// The file's length when it was opened.
    pub fn len(&self) -> u64 {
        self.file.len
    }

    /// Whether the file has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Where the next read starts.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Moves to `position`, which must not be past the end.
    pub fn seek_to(&mut self, position: u64) -> Result<()> {
        if position > self.len() {
            let message = format!("Cannot seek after EOF: {} has {} bytes", self.file.path, self.len());
            return Err(Error::new(ErrorKind::UnexpectedEof, message));
        }
        match position.checked_sub(self.position) {
            Some(ahead @ ..=MAX_SKIP) => self.buffered.advance(self.buffered.len().min(ahead as usize)),
            Some(ahead) if ahead <= self.buffered.len() as u64 => self.buffered.advance(ahead as usize),
            _ => {
                (self.buffered, self.idle, self.is_fetching) = (Bytes::new(), None, false);
                self.fetch.set(std::future::pending());
                // A reader that jumps about should not set whole blocks flowing.
                if self.expected_end == u64::MAX {
                    self.expected_end = 0;
                }
            }
        }
        self.position = position;
        Ok(())
    }

    /// Says that reading will probably stop near `end`, so that no more is fetched. Reading past it still works.
    pub fn read_ahead_to(&mut self, end: u64) {
        self.expected_end = end.min(self.len());
        if let Some(cursor) = &mut self.idle {
            cursor.expected_end = self.expected_end;
        }
    }

    /// The next bytes, without a copy; `None` at the end. Drop each chunk before the next call, and its memory is
    /// used again. Safe to cancel.
    pub async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        std::future::poll_fn(|cx| self.poll_fill(cx)).await?;
        self.position += self.buffered.len() as u64;
        Ok(Some(std::mem::take(&mut self.buffered)).filter(|chunk| !chunk.is_empty()))
    }

    /// `len` bytes from `offset`, or fewer at the end of the file. The position stays, and calls may run at once.
    pub async fn read_at(&self, offset: u64, len: usize) -> Result<Bytes> {
        let end = offset.saturating_add(len as u64).min(self.len());
        let (mut cursor, mut joined) = (Cursor::new(self.file.clone(), offset, end), BytesMut::new());
        while cursor.position < end {
            let chunk = cursor.next().await?;
            if joined.is_empty() && cursor.position == end {
                return Ok(chunk);
            }
            joined.reserve(chunk.len() + (end - cursor.position) as usize);
            joined.extend_from_slice(&chunk);
        }
        Ok(joined.freeze())
    }

    pub(crate) fn seek_from(&mut self, from: SeekFrom) -> Result<u64> {
        let position = match from {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
            SeekFrom::End(distance) => self.len().checked_add_signed(distance),
        };
        self.seek_to(position.ok_or_else(|| Error::illegal("Cannot seek to a negative offset"))?)?;
        Ok(self.position)
    }

    pub(crate) fn buffered(&self) -> &[u8] {
        &self.buffered
    }

    pub(crate) fn advance(&mut self, len: usize) {
        self.buffered.advance(len);
        self.position += len as u64;
    }

    /// Fills `buffered` if it is empty, unless the file has ended.
    pub(crate) fn poll_fill(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        while self.buffered.is_empty() && self.position < self.len() {
            if !self.is_fetching {
                // Letting go of the last packet lets the next one take its place.
                self.buffered = Bytes::new();
                let near = self.idle.take().filter(|cursor| self.position - cursor.position <= MAX_SKIP);
                let mut cursor =
                    near.unwrap_or_else(|| Cursor::new(self.file.clone(), self.position, self.expected_end));
                self.fetch.set(async move { cursor.next().await.map(|bytes| (cursor, bytes)) });
                self.is_fetching = true;
            }
            let fetched = ready!(self.fetch.poll(cx));
            self.is_fetching = false;
            let (cursor, bytes) = fetched?;
            let wanted = cursor.position.saturating_sub(self.position) as usize;
            (self.buffered, self.idle) = (bytes.slice(bytes.len() - wanted..), Some(cursor));
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for FileReader {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_fill(cx))?;
        let len = self.buffered.len().min(out.remaining());
        out.put_slice(&self.buffered[..len]);
        self.advance(len);
        Poll::Ready(Ok(()))
    }
}

impl AsyncBufRead for FileReader {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let reader = self.get_mut();
        ready!(reader.poll_fill(cx))?;
        Poll::Ready(Ok(&reader.buffered))
    }

    fn consume(mut self: Pin<&mut Self>, len: usize) {
        self.advance(len);
    }
}

impl AsyncSeek for FileReader {
    fn start_seek(mut self: Pin<&mut Self>, from: SeekFrom) -> io::Result<()> {
        Ok(self.seek_from(from).map(drop)?)
    }

    fn poll_complete(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<u64>> {
        Poll::Ready(Ok(self.position))
    }
}
