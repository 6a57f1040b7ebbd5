//! Grows one replica's file without ever writing over what its last synced record depends on.

use std::io::IoSlice;
use std::sync::Arc;

use crc_fast::{CrcAlgorithm, Digest};
use dfs_protocol::checksum::{Checksum, SUM_LEN};
use dfs_protocol::{Block, Error, Result};

use super::layout::{self, Extent, PLACES, Record, Records};
use super::reader::{Reader, find_record};
use crate::disk::DiskFile;

/// Write-back starts each time this much has gathered, so that the last sync has little left to do.
const WRITE_BACK: u64 = 2 << 20;
/// The pieces of data that go into one system call.
const GATHER: usize = 32;

/// Data for a replica, which may start inside what it holds already.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub offset: u64,
    pub data: &'a [u8],
    /// Verified, and in the replica's own kind of checksum. Without them they are computed.
    pub sums: Option<&'a [u8]>,
}

/// Whether a replica stays in the page cache as it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caching {
    Keep,
    /// For one that nobody is about to read. Its pages serve again at once, which costs far less than new ones.
    Evict,
}

/// A record that has been written, and its place.
#[derive(Clone, Copy)]
struct Mark {
    place: usize,
    sequence: u64,
    extent: Extent,
}

pub struct Appender {
    file: Arc<dyn DiskFile>,
    extent: Extent,
    caching: Caching,
    latest: Mark,
    synced: Option<Mark>,
    next_sequence: u64,
    /// Over the checksums of the chunks filled since the last sync.
    digest: Digest,
    written_back: u64,
    /// The file may run on past the replica's end.
    ragged: bool,
    /// After a failed sync the kernel may have dropped the data, and a second sync would not say so.
    sync_failed: bool,
    sums: Vec<u8>,
}

impl Appender {
    /// Starts an empty replica in a new file.
    pub fn create(file: Arc<dyn DiskFile>, block: Block, checksum: Checksum, caching: Caching) -> Result<Self> {
        let extent = Extent { block: Block { len: 0, ..block }, checksum, tail_crc: 0 };
        layout::write_first(&*file, &Record { extent, sequence: 1, synced_sequence: 0, synced_len: 0, digest: 0 })?;
        Ok(Self { caching, ..Self::new(file, Mark { place: 0, sequence: 1, extent }, 2) })
    }

    /// Takes up a replica that is on disk as `block`.
    pub fn reopen(file: Arc<dyn DiskFile>, block: Block) -> Result<Self> {
        let records = Records::read(&*file)?;
        let (place, Record { sequence, extent, .. }) = find_record(&records, block)?;
        let newest = records.newest_first().next().map_or(sequence, |(_, record)| record.sequence);
        let mark = Mark { place, sequence, extent };
        Ok(Self { synced: Some(mark), ..Self::new(file, mark, newest + 1) })
    }

    fn new(file: Arc<dyn DiskFile>, latest: Mark, next_sequence: u64) -> Self {
        Self {
            file,
            extent: latest.extent,
            caching: Caching::Keep,
            latest,
            synced: None,
            next_sequence,
            digest: Digest::new(CrcAlgorithm::Crc32Iscsi),
            written_back: latest.extent.block.len,
            ragged: false,
            sync_failed: false,
            sums: Vec::new(),
        }
    }

    /// The replica as it has been written.
    pub fn reader(&self) -> Reader {
        Reader::new(self.file.clone(), self.extent)
    }

    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// The version that would survive a power cut.
    pub fn synced(&self) -> Option<Block> {
        self.synced.map(|mark| mark.extent.block)
    }

    /// Restamps a replica that was just reopened, and may cut it. The bytes stay until [`finish`](Self::finish).
    pub fn become_version(&mut self, version: Block) -> Result<()> {
        self.ragged = version.len < self.extent.block.len;
        self.extent = Extent { block: version, ..self.reader().prefix(version.len)?.extent };
        Ok(())
    }

    /// Writes the bytes that the replica does not hold yet. On an error it stays as it was.
    pub fn append<'a>(&mut self, pieces: impl Iterator<Item = Piece<'a>>) -> Result<()> {
        let was_ragged = std::mem::replace(&mut self.ragged, true);
        let (file, mut extent) = (&*self.file, self.extent);
        let (checksum, start) = (extent.checksum, extent.block.len);
        let (mut gathered, mut count, mut from) = ([IoSlice::new(&[]); GATHER], 0, start);
        self.sums.clear();
        for piece in pieces {
            let mut offset = extent.block.len;
            let mut data = absorb(&mut extent, piece, &mut self.sums)?;
            while !data.is_empty() {
                let room = layout::left_in_stripe(checksum, offset);
                let now;
                (now, data) = data.split_at(room.min(data.len() as u64) as usize);
                (gathered[count], count, offset) = (IoSlice::new(now), count + 1, offset + now.len() as u64);
                if count == GATHER || now.len() as u64 == room {
                    file.write_at(&mut gathered[..count], layout::data_at(checksum, from))?;
                    (count, from) = (0, offset);
                }
            }
        }
        file.write_at(&mut gathered[..count], layout::data_at(checksum, from))?;

        let (mut sums, mut offset) = (&self.sums[..], layout::chunk_start(checksum, start));
        while !sums.is_empty() {
            let (room, now) = (layout::left_in_stripe(checksum, offset), sums);
            sums = &now[checksum.sums_len(room as usize).min(now.len())..];
            file.write_at(&mut [IoSlice::new(&now[..now.len() - sums.len()])], layout::sum_at(checksum, offset))?;
            offset += room;
        }
        self.digest.update(&self.sums);
        (self.extent, self.ragged) = (extent, was_ragged);
        self.start_write_back();
        Ok(())
    }

    /// Only whole stripes, which will not be written again.
    fn start_write_back(&mut self) {
        let Extent { block, checksum, .. } = self.extent;
        let whole = block.len - block.len % layout::stripe_len(checksum);
        if whole >= self.written_back + WRITE_BACK {
            let from = layout::sum_at(checksum, self.written_back);
            self.file.start_write_back(from, layout::data_at(checksum, whole - 1) + 1 - from);
            if self.caching == Caching::Evict {
                // Not the first stripe, whose records are still being written.
                let second = layout::sum_at(checksum, layout::stripe_len(checksum));
                self.file.evict(second, from.saturating_sub(second));
            }
            self.written_back = whole;
        }
    }

    /// Records the present state, so that it survives the death of this process.
    pub fn flush(&mut self) -> Result<()> {
        if self.latest.extent == self.extent { Ok(()) } else { self.write_record() }
    }

    /// Writes a record even if nothing has changed. After a sync, that is the proof that the sync ended.
    pub fn write_record(&mut self) -> Result<()> {
        let (extent, sequence, synced) = (self.extent, self.next_sequence, self.synced);
        let taken = [Some(self.latest.place), synced.map(|mark| mark.place)];
        let place = (0..PLACES).find(|place| !taken.contains(&Some(*place))).expect("two marks leave a place free");
        let synced_len = synced.map_or(0, |mark| mark.extent.block.len).min(extent.block.len);
        let (synced_sequence, digest) = (synced.map_or(0, |mark| mark.sequence), self.digest.finalize() as u32);
        self.next_sequence += 1;
        Record { extent, sequence, synced_sequence, synced_len, digest }.write(&*self.file, place)?;
        self.latest = Mark { place, sequence, extent };
        Ok(())
    }

    /// Makes the present state survive a power cut, given that the file's name does.
    pub fn sync(&mut self) -> Result<()> {
        if self.sync_failed {
            return Err(Error::io("an earlier sync of the replica failed"));
        }
        if self.synced.is_some_and(|mark| mark.extent == self.extent) {
            return Ok(());
        }
        self.flush()?;
        self.file.sync().inspect_err(|_| self.sync_failed = true)?;
        self.synced = Some(self.latest);
        self.digest.reset();
        Ok(())
    }

    /// Frees what lies past the end. Call it only once nothing on disk claims the longer version.
    pub fn finish(&mut self) -> Result<()> {
        let Extent { block, checksum, .. } = self.extent;
        if self.caching == Caching::Evict {
            self.file.evict(0, layout::data_at(checksum, block.len).next_multiple_of(layout::PAGE));
        }
        match std::mem::take(&mut self.ragged) {
            true => self.file.set_len(layout::data_at(checksum, block.len)),
            false => Ok(()),
        }
    }
}

/// Extends `extent` by the new part of `piece`, which it returns, and adds the CRCs of the chunks that this fills.
pub fn absorb<'a>(extent: &mut Extent, piece: Piece<'a>, filled: &mut Vec<u8>) -> Result<&'a [u8]> {
    let (held, kind, chunk) = (extent.block.len, extent.checksum.kind(), extent.checksum.chunk());
    let Some(skip) = held.checked_sub(piece.offset) else {
        return Err(Error::io(format!("a packet starts at byte {}, but the replica ends at {held}", piece.offset)));
    };
    let Some(new @ [_, ..]) = piece.data.get(skip as usize..) else { return Ok(&[]) };
    match piece.sums.filter(|_| piece.offset.is_multiple_of(chunk as u64)) {
        Some(sums) => {
            let (whole, tail) = sums.split_at(piece.data.len() / chunk * SUM_LEN);
            filled.extend_from_slice(&whole[skip as usize / chunk * SUM_LEN..]);
            extent.tail_crc = tail.first_chunk().map_or(0, |sum| u32::from_be_bytes(*sum));
        }
        None => {
            let (mut rest, mut within) = (new, (held % chunk as u64) as usize);
            while !rest.is_empty() {
                let now;
                (now, rest) = rest.split_at(rest.len().min(chunk - within));
                let crc = kind.crc(now);
                extent.tail_crc = if within == 0 { crc } else { kind.combine(extent.tail_crc, crc, now.len() as u64) };
                within = (within + now.len()) % chunk;
                if within == 0 {
                    filled.extend(std::mem::take(&mut extent.tail_crc).to_be_bytes());
                }
            }
        }
    }
    extent.block.len += new.len() as u64;
    Ok(new)
}
