//! A replica that is small enough for a pack, whole in memory.

use dfs_protocol::Result;
use dfs_protocol::checksum::{Checksum, ChecksumKind};

use super::appender::{Piece, absorb};
use super::layout::Extent;

/// Less than a full packet of Hadoop's, so that no block of a large file starts out in a pack.
const MAX_LEN: usize = 60 << 10;
const MAX_CHUNKS: usize = 120;

pub struct Small {
    pub extent: Extent,
    /// The data, and then the CRCs of its full chunks.
    pub bytes: Vec<u8>,
}

impl Small {
    /// Whether a replica of this length is small.
    pub fn allows(checksum: Checksum, len: u64) -> bool {
        len <= MAX_LEN.min(MAX_CHUNKS * checksum.chunk()) as u64
    }

    /// The replica that `pieces` make of one that is `empty`.
    pub fn of<'a>(empty: Extent, pieces: impl Iterator<Item = Piece<'a>>) -> Result<Self> {
        let (mut extent, mut bytes, mut sums) = (empty, Vec::new(), Vec::new());
        for piece in pieces {
            bytes.extend_from_slice(absorb(&mut extent, piece, &mut sums)?);
        }
        bytes.append(&mut sums);
        Ok(Self { extent, bytes })
    }

    pub fn data(&self) -> &[u8] {
        &self.bytes[..self.extent.block.len as usize]
    }

    /// Those of the full chunks.
    pub fn sums(&self) -> &[u8] {
        &self.bytes[self.extent.block.len as usize..]
    }

    pub fn all_sums(&self) -> Vec<u8> {
        let mut sums = [self.sums(), &self.extent.tail_crc.to_be_bytes()].concat();
        sums.truncate(self.extent.checksum.sums_len(self.data().len()));
        sums
    }

    pub fn digest(&self) -> u32 {
        ChecksumKind::Crc32c.crc(self.sums())
    }

    pub fn verify(&self) -> Result<()> {
        self.extent.checksum.verify(self.data(), &self.all_sums(), 0)
    }
}
