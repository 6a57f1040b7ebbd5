//! Where a replica's data, checksums and state lie in its one file. See `docs/formats/datanode.md`.

use bytes::{Buf, BufMut};
use dfs_protocol::checksum::{Checksum, ChecksumKind, SUM_LEN};
use dfs_protocol::{Block, BlockId, Generation, Result};

use crate::disk::DiskFile;

/// A stripe is one page, whose first `HEAD` bytes are left for records and the rest for checksums, then the data.
pub const PAGE: u64 = 4096;
const HEAD: u64 = 512;
const SUMS_PER_STRIPE: u64 = (PAGE - HEAD) / SUM_LEN as u64;

/// One place holds the last synced record, one the latest, and the third takes the next.
pub const PLACES: usize = 3;
const PLACE_LEN: usize = 128;
const RECORD_LEN: usize = 72;
const MAGIC: [u8; 4] = *b"dfsR";
pub const EXTENT_LEN: usize = 36;

/// All that it takes to read one version of a replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub block: Block,
    pub checksum: Checksum,
    /// The CRC of a partial last chunk. It is kept out of the stripes, so that an append overwrites nothing.
    pub tail_crc: u32,
}

impl Extent {
    pub fn encode(&self) -> [u8; EXTENT_LEN] {
        let Self { block, checksum, tail_crc } = *self;
        let kind = match checksum.kind() {
            ChecksumKind::Crc32 => 1,
            ChecksumKind::Crc32c => 2,
        };
        let mut bytes = [0; EXTENT_LEN];
        let mut rest = &mut bytes[..];
        [block.id.0, block.stamp.0, block.len].into_iter().for_each(|long| rest.put_u64(long));
        [kind, checksum.chunk() as u32, tail_crc].into_iter().for_each(|word| rest.put_u32(word));
        bytes
    }

    pub fn decode(bytes: &[u8; EXTENT_LEN]) -> Option<Self> {
        let mut rest = &bytes[..];
        let block = Block { id: BlockId(rest.get_u64()), stamp: Generation(rest.get_u64()), len: rest.get_u64() };
        let kind = match rest.get_u32() {
            1 => ChecksumKind::Crc32,
            2 => ChecksumKind::Crc32c,
            _ => return None,
        };
        Some(Self { block, checksum: Checksum::new(kind, rest.get_u32()).ok()?, tail_crc: rest.get_u32() })
    }
}

/// The bytes of data in a full stripe.
pub fn stripe_len(checksum: Checksum) -> u64 {
    SUMS_PER_STRIPE * checksum.chunk() as u64
}

/// Where in the file the block's byte at `offset` lies.
pub fn data_at(checksum: Checksum, offset: u64) -> u64 {
    offset + (offset / stripe_len(checksum) + 1) * PAGE
}

/// Where in the file the CRC of the chunk around `offset` lies.
pub fn sum_at(checksum: Checksum, offset: u64) -> u64 {
    let (stripe, within) = (offset / stripe_len(checksum), offset % stripe_len(checksum));
    stripe * (PAGE + stripe_len(checksum)) + HEAD + within / checksum.chunk() as u64 * SUM_LEN as u64
}

/// The bytes from `offset` to the end of its stripe.
pub fn left_in_stripe(checksum: Checksum, offset: u64) -> u64 {
    stripe_len(checksum) - offset % stripe_len(checksum)
}

/// The start of the chunk around `offset`.
pub fn chunk_start(checksum: Checksum, offset: u64) -> u64 {
    offset - offset % checksum.chunk() as u64
}

/// A replica's state at one moment, with enough to tell after a power cut whether its data reached the disk too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub extent: Extent,
    /// Rises with each record of a file, from 1.
    pub sequence: u64,
    /// The last record that had been synced when this one was written, or 0.
    pub synced_sequence: u64,
    /// The bytes below this were on disk by then.
    pub synced_len: u64,
    /// The CRC32C of the checksums of the chunks that have been filled since.
    pub digest: u32,
}

impl Record {
    fn encode(&self) -> [u8; RECORD_LEN] {
        let longs = [self.sequence, self.synced_sequence, self.synced_len].map(u64::to_be_bytes);
        let mut bytes = [0; RECORD_LEN];
        let mut body = &mut bytes[..];
        for field in [&MAGIC[..], &self.extent.encode(), longs.as_flattened(), &self.digest.to_be_bytes()] {
            body.put_slice(field);
        }
        let sum = ChecksumKind::Crc32c.crc(&bytes[..RECORD_LEN - SUM_LEN]);
        bytes[RECORD_LEN - SUM_LEN..].copy_from_slice(&sum.to_be_bytes());
        bytes
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (extent, mut rest) = bytes.strip_prefix(&MAGIC)?.split_first_chunk()?;
        let extent = Extent::decode(extent)?;
        let (sequence, synced_sequence, synced_len) = (rest.get_u64(), rest.get_u64(), rest.get_u64());
        let (digest, crc) = (rest.get_u32(), rest.get_u32());
        let whole = crc == ChecksumKind::Crc32c.crc(&bytes[..RECORD_LEN - SUM_LEN]) && synced_len <= extent.block.len;
        whole.then_some(Self { extent, sequence, synced_sequence, synced_len, digest })
    }

    pub fn write(&self, file: &dyn DiskFile, place: usize) -> Result<()> {
        file.write_at(&mut [std::io::IoSlice::new(&self.encode())], (place * PLACE_LEN) as u64)
    }
}

/// The whole records of a file, by place.
#[derive(Clone, Copy, Debug)]
pub struct Records([Option<Record>; PLACES]);

impl Records {
    pub fn read(file: &dyn DiskFile) -> Result<Self> {
        let mut bytes = [[0; PLACE_LEN]; PLACES];
        file.read_at(bytes.as_flattened_mut(), 0)?;
        Ok(Self(bytes.map(|place| Record::decode(&place))))
    }

    /// Each record with its place, newest first.
    pub fn newest_first(&self) -> impl Iterator<Item = (usize, Record)> + use<> {
        let mut places: [_; PLACES] = std::array::from_fn(|place| Some((place, self.0[place]?)));
        places.sort_by_key(|it| std::cmp::Reverse(it.map(|(_, record)| record.sequence)));
        places.into_iter().flatten()
    }
}

/// Gives a new file its places, so that they can be read before anything else is written.
pub fn write_first(file: &dyn DiskFile, record: &Record) -> Result<()> {
    let mut bytes = [0; PLACES * PLACE_LEN];
    bytes[..RECORD_LEN].copy_from_slice(&record.encode());
    file.write_at(&mut [std::io::IoSlice::new(&bytes)], 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record() -> Record {
        let block = Block { id: BlockId(1), stamp: Generation(2), len: 700 };
        let extent = Extent { block, checksum: Checksum::default(), tail_crc: 0xaabb_ccdd };
        Record { extent, sequence: 4, synced_sequence: 3, synced_len: 512, digest: 0x1122_3344 }
    }

    #[test]
    fn the_format_stays_as_documented() {
        let hex: String = record().encode()[..68].iter().map(|byte| format!("{byte:02x}")).collect();
        let [block, marks] = [[1, 2, 700], [4, 3, 512]].map(|it| it.map(|long: u64| format!("{long:016x}")).concat());
        assert_eq!(hex, format!("64667352{block}0000000200000200aabbccdd{marks}11223344"));
        let checksum = Checksum::default();
        assert_eq!((sum_at(checksum, 0), data_at(checksum, 0)), (512, 4096));
        assert_eq!((sum_at(checksum, 458_751), data_at(checksum, 458_751)), (4092, 462_847));
        assert_eq!((sum_at(checksum, 458_752), data_at(checksum, 458_752)), (463_360, 466_944));
    }

    #[test]
    fn a_record_with_any_bit_flipped_is_no_record() {
        let bytes = record().encode();
        assert_eq!(Record::decode(&bytes), Some(record()));
        for bit in 0..RECORD_LEN * 8 {
            let mut damaged = bytes;
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(Record::decode(&damaged), None);
        }
    }
}
