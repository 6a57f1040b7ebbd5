//! An image: all rows at one position, in a checksummed file. It is the Raft snapshot and the backup.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::{Buf, BufMut};
use futures_util::{Stream, stream};
use prost::Message;

use super::disk::{self, Dir, File, damaged};
use super::position::Position;
use super::row;

const NAME: &str = "image";
const MAGIC: &[u8; 8] = b"dfsimage";
const VERSION: u32 = 1;
/// A chunk ends with the first row that takes it past this.
const CHUNK: usize = 256 << 10;
const PIECE: u64 = 1 << 20;
/// Length and CRC.
const CHUNK_HEADER: usize = 8;

/// Takes a row's key and value.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> io::Result<()>;

#[derive(Clone, PartialEq, Message)]
pub struct Header {
    #[prost(bytes = "vec", tag = "1")]
    pub cluster: Vec<u8>,
    #[prost(message, required, tag = "2")]
    pub position: Position,
    #[prost(uint64, tag = "3")]
    pub written_ms: u64,
}

/// An open image, which stays readable after a newer one has taken its name.
#[derive(Clone)]
pub struct Image {
    pub header: Header,
    pub size: u64,
    file: Arc<dyn File>,
}

impl Image {
    /// The image in `dir`, if there is one. Only its header is checked.
    pub fn find(dir: &dyn Dir) -> io::Result<Option<Self>> {
        match dir.open(NAME).and_then(Self::open) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(e) => Err(io::Error::new(e.kind(), format!("cannot use {}: {e}", dir.path(NAME).display()))),
            Ok(image) => Ok(Some(image)),
        }
    }

    pub fn open(file: Arc<dyn File>) -> io::Result<Self> {
        let header = Chunks::open(disk::Reader::new(file.clone())?)?.1;
        Ok(Self { header, size: file.size()?, file })
    }

    /// Durably replaces the image in `dir` with the rows that `rows` yields, in key order.
    pub fn write(dir: &dyn Dir, header: Header, rows: impl FnOnce(Sink) -> io::Result<()>) -> io::Result<Self> {
        let file = disk::replace(dir, NAME, |file| {
            let preamble = [MAGIC.as_slice(), &VERSION.to_le_bytes()].concat();
            file.write(0, &preamble)?;
            let mut out = Output { file, offset: preamble.len() as u64, count: 0, chunk: vec![0; CHUNK_HEADER] };
            header.encode(&mut out.chunk)?;
            out.end_chunk()?;
            rows(&mut |key, value| out.row(key, value))?;
            if out.chunk.len() > CHUNK_HEADER {
                out.end_chunk()?;
            }
            out.end_chunk()
        })?;
        dir.sync()?;
        Ok(Self { header, size: file.size()?, file })
    }

    /// Hands over every row, in key order, and fails if any is damaged or missing.
    pub fn rows(&self, sink: Sink) -> io::Result<()> {
        let mut chunks = Chunks::open(self.bytes()?)?.0;
        loop {
            let mut rows = chunks.next()?;
            if rows.is_empty() {
                return Ok(());
            }
            while let Some((key, value)) = row::take(&mut rows)? {
                sink(key, value)?;
            }
        }
    }

    pub fn verify(&self) -> io::Result<()> {
        self.rows(&mut |_, _| Ok(()))
    }

    /// The file as it is, to send elsewhere.
    pub fn bytes(&self) -> io::Result<disk::Reader> {
        disk::Reader::new(self.file.clone())
    }

    /// The same bytes, read as the receiver takes them.
    pub fn pieces(&self) -> io::Result<impl Stream<Item = io::Result<Vec<u8>>> + Send + use<>> {
        Ok(stream::try_unfold(self.bytes()?, async |mut reader| {
            let read = tokio::task::spawn_blocking(move || {
                let mut piece = Vec::new();
                let len = reader.by_ref().take(PIECE).read_to_end(&mut piece)?;
                io::Result::Ok((len > 0).then_some((piece, reader)))
            });
            read.await?
        }))
    }
}

/// Depends on the chunk's number, so that none can be lost, repeated or moved, and zeros are no empty chunk.
fn crc(number: u32, body: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(body) ^ !number
}

struct Output<'a> {
    file: &'a dyn File,
    offset: u64,
    count: u32,
    chunk: Vec<u8>,
}

impl Output<'_> {
    fn row(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        row::put((key, value), &mut self.chunk);
        if self.chunk.len() < CHUNK { Ok(()) } else { self.end_chunk() }
    }

    fn end_chunk(&mut self) -> io::Result<()> {
        let (mut header, body) = self.chunk.split_at_mut(CHUNK_HEADER);
        header.put_u32_le(body.len() as u32);
        header.put_u32_le(crc(self.count, body));
        self.file.write(self.offset, &self.chunk)?;
        self.offset += self.chunk.len() as u64;
        self.count += 1;
        self.chunk.truncate(CHUNK_HEADER);
        Ok(())
    }
}

struct Chunks {
    reader: disk::Reader,
    count: u32,
    body: Vec<u8>,
}

impl Chunks {
    fn open(mut reader: disk::Reader) -> io::Result<(Self, Header)> {
        let mut preamble = [0; 12];
        fill(&mut reader, &mut preamble)?;
        let version = preamble.strip_prefix(MAGIC).ok_or_else(|| damaged("it is not a dfs image"))?.get_u32_le();
        if version != VERSION {
            return Err(io::Error::other(format!("the image has format {version}, which needs a newer dfs")));
        }
        let mut chunks = Self { reader, count: 0, body: Vec::new() };
        let header = Header::decode(chunks.next()?)?;
        Ok((chunks, header))
    }

    fn next(&mut self) -> io::Result<&[u8]> {
        let mut header = [0; CHUNK_HEADER];
        fill(&mut self.reader, &mut header)?;
        let mut header = header.as_slice();
        let (len, expected) = (header.get_u32_le() as usize, header.get_u32_le());
        let bad = |count| damaged(format!("the image is damaged in chunk {count}"));
        if len > 2 * CHUNK {
            return Err(bad(self.count));
        }
        self.body.resize(len, 0);
        fill(&mut self.reader, &mut self.body)?;
        if crc(self.count, &self.body) != expected {
            return Err(bad(self.count));
        }
        self.count += 1;
        Ok(&self.body)
    }
}

fn fill(reader: &mut disk::Reader, into: &mut [u8]) -> io::Result<()> {
    reader.read_exact(into).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => damaged("the image is cut short"),
        _ => error,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::disk::simulated::SimulatedDir;

    fn write(dir: &SimulatedDir, rows: &[(Vec<u8>, Vec<u8>)]) -> Image {
        let header = Header { cluster: vec![7; 16], ..Header::default() };
        Image::write(dir, header, |sink| rows.iter().try_for_each(|(key, value)| sink(key, value))).unwrap()
    }

    fn read(dir: &SimulatedDir) -> io::Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let mut rows = Vec::new();
        Image::find(dir)?.expect("an image").rows(&mut |key, value| {
            rows.push((key.to_vec(), value.to_vec()));
            Ok(())
        })?;
        Ok(rows)
    }

    #[test]
    fn rows_of_many_chunks_read_back() {
        let dir = SimulatedDir::default();
        let rows: Vec<_> = (0..400u32).map(|n| (n.to_be_bytes().to_vec(), vec![n as u8; n as usize * 10])).collect();
        assert!(write(&dir, &rows).size > 2 * CHUNK as u64);
        assert_eq!(read(&dir).unwrap(), rows);
    }

    #[test]
    fn every_flipped_bit_and_every_cut_is_noticed() {
        let dir = SimulatedDir::default();
        let image = write(&dir, &[(vec![1, 2], vec![3; 40]), (vec![1, 3], vec![])]);
        let mut whole = Vec::new();
        image.bytes().unwrap().read_to_end(&mut whole).unwrap();
        for offset in 0..whole.len() {
            dir.create(NAME).unwrap().write(0, &whole).unwrap();
            dir.flip_bit(NAME, offset);
            assert!(read(&dir).is_err(), "flip at {offset}");
            dir.create(NAME).unwrap().write(0, &whole[..offset]).unwrap();
            assert!(read(&dir).is_err(), "cut at {offset}");
        }
    }
}
