//! Reads one version of a replica. Appends that come later do not disturb it.

use std::ops::Range;
use std::sync::Arc;

use crc_fast::{CrcAlgorithm, Digest};
use dfs_protocol::checksum::SUM_LEN;
use dfs_protocol::{Block, Error, ErrorKind, Result};

use super::layout::{self, Extent, Record, Records};
use super::small::Small;
use crate::disk::DiskFile;

/// The most data in a span, unless one chunk is longer.
const MAX_SPAN: usize = 448 << 10;

#[derive(Clone)]
pub struct Reader {
    source: Source,
    pub extent: Extent,
}

#[derive(Clone)]
enum Source {
    File(Arc<dyn DiskFile>),
    Memory(Arc<Small>),
}

impl From<Arc<Small>> for Reader {
    fn from(replica: Arc<Small>) -> Self {
        Self { extent: replica.extent, source: Source::Memory(replica) }
    }
}

/// A run of chunks that lie together in the file.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// Where it starts in the block.
    pub offset: u64,
    pub len: usize,
}

/// The newest record of exactly this version, and its place.
pub fn find_record(records: &Records, block: Block) -> Result<(usize, Record)> {
    let found = records.newest_first().find(|(_, record)| record.extent.block == block);
    found.ok_or_else(|| Error::new(ErrorKind::Checksum, "the replica's header is damaged"))
}

impl Reader {
    pub fn open(file: Arc<dyn DiskFile>, block: Block) -> Result<Self> {
        let (_, record) = find_record(&Records::read(&*file)?, block)?;
        Ok(Self::new(file, record.extent))
    }

    pub fn new(file: Arc<dyn DiskFile>, extent: Extent) -> Self {
        Self { source: Source::File(file), extent }
    }

    /// The whole chunks that cover `range`, which lies within the replica.
    pub fn spans(&self, range: Range<u64>) -> impl Iterator<Item = Span> + use<> {
        let checksum = self.extent.checksum;
        let (chunk, mut offset) = (checksum.chunk(), layout::chunk_start(checksum, range.start));
        let end = range.end.next_multiple_of(chunk as u64).min(self.extent.block.len);
        let longest = ((MAX_SPAN / chunk).max(1) * chunk) as u64;
        std::iter::from_fn(move || {
            let len = end.checked_sub(offset)?.min(layout::left_in_stripe(checksum, offset)).min(longest);
            let span = Span { offset, len: len as usize };
            offset += len;
            (len > 0).then_some(span)
        })
    }

    /// Appends the span's checksums to `out`.
    pub fn read_sums(&self, span: Span, out: &mut Vec<u8>) -> Result<()> {
        let (checksum, start) = (self.extent.checksum, out.len());
        let len = span.len / checksum.chunk() * SUM_LEN;
        match &self.source {
            Source::Memory(it) => out.extend(&it.sums()[checksum.sums_len(span.offset as usize)..][..len]),
            Source::File(file) => {
                out.resize(start + len, 0);
                file.read_at(&mut out[start..], layout::sum_at(checksum, span.offset))?;
            }
        }
        if !span.len.is_multiple_of(checksum.chunk()) {
            out.extend(self.extent.tail_crc.to_be_bytes());
        }
        Ok(())
    }

    /// Appends the span's data to `out`.
    pub fn read_data(&self, span: Span, out: &mut Vec<u8>) -> Result<()> {
        match &self.source {
            Source::Memory(it) => out.extend(&it.data()[span.offset as usize..][..span.len]),
            Source::File(file) => {
                let start = out.len();
                out.resize(start + span.len, 0);
                file.read_at(&mut out[start..], layout::data_at(self.extent.checksum, span.offset))?;
            }
        }
        Ok(())
    }

    /// The file that holds the span's data and where, unless it is in memory.
    pub fn locate(&self, span: Span) -> Option<(&dyn DiskFile, u64)> {
        match &self.source {
            Source::File(file) => Some((&**file, layout::data_at(self.extent.checksum, span.offset))),
            Source::Memory(_) => None,
        }
    }

    /// Checks the chunks that cover `range`, and shows `each` the data and checksums of every span.
    pub fn verify(&self, range: Range<u64>, mut each: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        let (mut data, mut sums) = (Vec::new(), Vec::new());
        for span in self.spans(range) {
            sums.clear();
            data.clear();
            self.read_sums(span, &mut sums)?;
            self.read_data(span, &mut data)?;
            self.extent.checksum.verify(&data, &sums, span.offset)?;
            each(&data, &sums)?;
        }
        Ok(())
    }

    /// The same replica, cut to its first `len` bytes.
    pub fn prefix(&self, len: u64) -> Result<Self> {
        let Extent { block, checksum, mut tail_crc } = self.extent;
        let start = layout::chunk_start(checksum, len);
        if len != block.len {
            tail_crc = 0;
            self.verify(start..len, |chunk, _| {
                tail_crc = checksum.kind().crc(&chunk[..(len - start) as usize]);
                Ok(())
            })?;
        }
        Ok(Self { source: self.source.clone(), extent: Extent { block: Block { len, ..block }, checksum, tail_crc } })
    }
}

/// Whether a read failed as one of a half-written file does.
pub fn is_torn(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Checksum | ErrorKind::UnexpectedEof)
}

/// The newest version whose data is all there, in a file whose writer was cut off.
pub fn salvage(file: &Arc<dyn DiskFile>) -> Result<Option<Block>> {
    let records = match Records::read(&**file) {
        Err(error) if is_torn(&error) => return Ok(None),
        records => records?,
    };
    for (_, record) in records.newest_first() {
        let Extent { block, checksum, .. } = record.extent;
        // Damage to what is known to have been synced is rot, for readers to report. It must not shorten the replica.
        if records.newest_first().any(|(_, later)| later.synced_sequence == record.sequence) {
            return Ok(Some(block));
        }
        let mut digest = Digest::new(CrcAlgorithm::Crc32Iscsi);
        let unsynced = if record.synced_len < block.len { record.synced_len..block.len } else { 0..0 };
        let checked = Reader::new(file.clone(), record.extent).verify(unsynced, |data, sums| {
            digest.update(&sums[..data.len() / checksum.chunk() * SUM_LEN]);
            Ok(())
        });
        match checked {
            Ok(()) if digest.finalize() as u32 == record.digest => return Ok(Some(block)),
            Err(error) if !is_torn(&error) => return Err(error),
            _ => {}
        }
    }
    Ok(None)
}
