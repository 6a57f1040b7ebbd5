//! The index at the start of a pack. See `docs/formats/datanode.md`.

use std::io::IoSlice;
use std::ops::Range;

use dfs_protocol::checksum::{ChecksumKind, SUM_LEN};
use dfs_protocol::{Error, ErrorKind, Result};

use crate::disk::DiskFile;
use crate::store::layout::{EXTENT_LEN, Extent};

/// A place never spans two sectors. The first holds the header, and each other one an entry or zeros.
const PLACE_LEN: usize = 64;
pub const ENTRIES: u16 = 511;
pub const INDEX_LEN: u64 = (ENTRIES as u64 + 1) * PLACE_LEN as u64;
const MAGIC: [u8; 4] = *b"dfsP";

type Place = [u8; PLACE_LEN];

/// One replica in a pack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub extent: Extent,
    /// Where its data starts. The CRCs of its full chunks follow the data.
    pub at: u32,
    /// The CRC32C of those CRCs.
    pub digest: u32,
    pub damaged: bool,
}

impl Entry {
    /// The bytes of the pack that it takes.
    pub fn range(&self) -> Range<u64> {
        let (at, len) = (u64::from(self.at), self.extent.block.len);
        at..at + len + len / self.extent.checksum.chunk() as u64 * SUM_LEN as u64
    }

    fn encode(&self) -> Place {
        let words = [self.at, self.digest, self.damaged.into()].map(u32::to_be_bytes);
        sealed(&[&self.extent.encode(), words.as_flattened()].concat())
    }

    fn decode(place: &Place) -> Option<Self> {
        let (extent, rest) = unsealed(place)?.split_first_chunk::<EXTENT_LEN>()?;
        let [at, digest, damaged] = rest.as_chunks().0.first_chunk()?.map(u32::from_be_bytes);
        Some(Self { extent: Extent::decode(extent)?, at, digest, damaged: damaged != 0 })
    }

    pub fn read(file: &dyn DiskFile, number: u16) -> Result<Self> {
        let mut place = [0; PLACE_LEN];
        file.read_at(&mut place, offset_of(number))?;
        Self::decode(&place).ok_or_else(|| Error::new(ErrorKind::Checksum, "the replica's entry is damaged"))
    }

    pub fn write(&self, file: &dyn DiskFile, number: u16) -> Result<()> {
        file.write_at(&mut [IoSlice::new(&self.encode())], offset_of(number))
    }

    pub fn erase(file: &dyn DiskFile, number: u16) -> Result<()> {
        file.write_at(&mut [IoSlice::new(&[0; PLACE_LEN])], offset_of(number))
    }
}

fn offset_of(entry: u16) -> u64 {
    (u64::from(entry) + 1) * PLACE_LEN as u64
}

/// `fields`, zeros, and a CRC in the last four bytes.
fn sealed(fields: &[u8]) -> Place {
    let mut place = [0; PLACE_LEN];
    let (body, crc) = place.split_at_mut(PLACE_LEN - SUM_LEN);
    body[..fields.len()].copy_from_slice(fields);
    crc.copy_from_slice(&ChecksumKind::Crc32c.crc(body).to_be_bytes());
    place
}

fn unsealed(place: &Place) -> Option<&[u8]> {
    let (body, crc) = place.split_last_chunk()?;
    (ChecksumKind::Crc32c.crc(body) == u32::from_be_bytes(*crc)).then_some(body)
}

/// A pack's whole index.
pub struct Index(Vec<Place>);

impl Index {
    pub fn write_empty(file: &dyn DiskFile) -> Result<()> {
        file.write_at(&mut [IoSlice::new(&[0; INDEX_LEN as usize])], 0)
    }

    /// Notes that the first `count` entries and their replicas are on disk.
    pub fn write_synced(file: &dyn DiskFile, count: u16) -> Result<()> {
        file.write_at(&mut [IoSlice::new(&sealed(&[&MAGIC[..], &count.to_be_bytes()].concat()))], 0)
    }

    pub fn read(file: &dyn DiskFile) -> Result<Self> {
        let mut places = vec![[0; PLACE_LEN]; usize::from(ENTRIES) + 1];
        file.read_at(places.as_flattened_mut(), 0)?;
        Ok(Self(places))
    }

    /// How many entries are known to have been synced.
    pub fn synced(&self) -> u16 {
        let count = unsealed(&self.0[0]).and_then(|header| header.strip_prefix(&MAGIC)?.first_chunk().copied());
        count.map_or(0, u16::from_be_bytes)
    }

    /// The places that are in use, in the order of their replicas in the file. One that fails its CRC has no entry.
    pub fn used(&self) -> impl Iterator<Item = (u16, Option<Entry>)> {
        let used = (0..).zip(&self.0[1..]).filter(|(_, place)| **place != [0; PLACE_LEN]);
        used.map(|(number, place)| (number, Entry::decode(place)))
    }
}

#[cfg(test)]
mod tests {
    use dfs_protocol::checksum::Checksum;
    use dfs_protocol::{Block, BlockId, Generation};

    use super::*;

    #[test]
    fn an_entry_is_as_documented_and_any_flipped_bit_voids_it() {
        let block = Block { id: BlockId(1), stamp: Generation(2), len: 700 };
        let extent = Extent { block, checksum: Checksum::default(), tail_crc: 0xaabb_ccdd };
        let entry = Entry { extent, at: 0x8000, digest: 0x1122_3344, damaged: true };
        let place = entry.encode();
        assert_eq!(place[EXTENT_LEN..][..12], [0, 0, 0x80, 0, 0x11, 0x22, 0x33, 0x44, 0, 0, 0, 1]);
        assert_eq!((Entry::decode(&place), entry.range()), (Some(entry), 0x8000..0x8000 + 704));
        for bit in 0..PLACE_LEN * 8 {
            let mut damaged = place;
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(Entry::decode(&damaged), None);
        }
    }
}
