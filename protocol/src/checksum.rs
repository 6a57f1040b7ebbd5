//! The CRC that guards each chunk of a block, on the wire and on disk.

use crc_fast::CrcAlgorithm;

use crate::{Error, ErrorKind, Result, proto};

/// The bytes that one stored checksum takes: a big-endian `u32`.
pub const SUM_LEN: usize = 4;
/// The longest chunk that a writer may choose.
const MAX_CHUNK: u32 = 1 << 20;

/// Which CRC. Data is never stored without one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChecksumKind {
    /// zlib's.
    Crc32,
    /// Castagnoli's.
    #[default]
    Crc32c,
}

impl ChecksumKind {
    /// The CRC of `data`.
    #[inline]
    pub fn crc(self, data: &[u8]) -> u32 {
        match self {
            Self::Crc32 => crc_fast::crc32_iso_hdlc(data),
            Self::Crc32c => crc_fast::crc32_iscsi(data),
        }
    }

    /// The CRC of two pieces joined, from the CRC of each and the length of the second.
    pub fn combine(self, first: u32, second: u32, second_len: u64) -> u32 {
        let algorithm = match self {
            Self::Crc32 => CrcAlgorithm::Crc32IsoHdlc,
            Self::Crc32c => CrcAlgorithm::Crc32Iscsi,
        };
        crc_fast::checksum_combine(algorithm, first.into(), second.into(), second_len) as u32
    }
}

impl From<ChecksumKind> for proto::ChecksumType {
    fn from(kind: ChecksumKind) -> Self {
        match kind {
            ChecksumKind::Crc32 => Self::Crc32,
            ChecksumKind::Crc32c => Self::Crc32c,
        }
    }
}

impl TryFrom<proto::ChecksumType> for ChecksumKind {
    type Error = Error;

    fn try_from(kind: proto::ChecksumType) -> Result<Self> {
        match kind {
            proto::ChecksumType::Crc32 => Ok(Self::Crc32),
            proto::ChecksumType::Crc32c => Ok(Self::Crc32c),
            proto::ChecksumType::Null => {
                Err(Error::new(ErrorKind::Unsupported, "blocks need checksums: set dfs.checksum.type to CRC32C"))
            }
        }
    }
}

/// A CRC and the length of the chunks that it covers. The writer of a block chooses both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checksum {
    kind: ChecksumKind,
    chunk: u32,
}

impl Default for Checksum {
    fn default() -> Self {
        Self { kind: ChecksumKind::Crc32c, chunk: 512 }
    }
}

impl Checksum {
    /// One CRC of the given kind for every `chunk` bytes.
    pub fn new(kind: ChecksumKind, chunk: u32) -> Result<Self> {
        match chunk {
            1..=MAX_CHUNK => Ok(Self { kind, chunk }),
            _ => Err(Error::illegal(format!("bytes per checksum must be from 1 to {MAX_CHUNK}, not {chunk}"))),
        }
    }

    /// Which CRC.
    pub fn kind(self) -> ChecksumKind {
        self.kind
    }

    /// The bytes that one CRC covers.
    pub fn chunk(self) -> usize {
        self.chunk as usize
    }

    /// The bytes that the CRCs of `data_len` bytes take.
    pub fn sums_len(self, data_len: usize) -> usize {
        data_len.div_ceil(self.chunk()) * SUM_LEN
    }

    /// Fills `sums`, which must be [`sums_len`](Self::sums_len) long, with the CRC of each chunk of `data`.
    pub fn compute(self, data: &[u8], sums: &mut [u8]) {
        assert_eq!(sums.len(), self.sums_len(data.len()));
        for (chunk, sum) in data.chunks(self.chunk()).zip(sums.as_chunks_mut().0) {
            *sum = self.kind.crc(chunk).to_be_bytes();
        }
    }

    /// Checks `data` against `sums`. `offset`, where `data` lies in its block, is for the error message.
    pub fn verify(self, data: &[u8], sums: &[u8], offset: u64) -> Result<()> {
        if sums.len() != self.sums_len(data.len()) {
            return Err(Error::io(format!("{} bytes came with {} bytes of checksums", data.len(), sums.len())));
        }
        let mut pairs = data.chunks(self.chunk()).zip(sums.as_chunks().0);
        match pairs.position(|(chunk, sum)| self.kind.crc(chunk) != u32::from_be_bytes(*sum)) {
            None => Ok(()),
            Some(bad) => {
                let at = offset.saturating_add((bad * self.chunk()) as u64);
                Err(Error::new(ErrorKind::Checksum, format!("checksum mismatch at byte {at} of the block")))
            }
        }
    }
}

impl From<Checksum> for proto::Checksum {
    fn from(checksum: Checksum) -> Self {
        Self { r#type: proto::ChecksumType::from(checksum.kind).into(), bytes_per_checksum: checksum.chunk }
    }
}

impl TryFrom<&proto::Checksum> for Checksum {
    type Error = Error;

    fn try_from(checksum: &proto::Checksum) -> Result<Self> {
        Self::new(checksum.r#type().try_into()?, checksum.bytes_per_checksum)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crcs_have_their_published_check_values() {
        for (kind, check) in [(ChecksumKind::Crc32, 0xcbf4_3926), (ChecksumKind::Crc32c, 0xe306_9283)] {
            assert_eq!(kind.crc(b"123456789"), check);
            assert_eq!(kind.combine(kind.crc(b"1234"), kind.crc(b"56789"), 5), check);
        }
    }

    #[test]
    fn a_flipped_bit_is_found_in_its_chunk() {
        let (checksum, mut data) = (Checksum::default(), vec![7; 1300]);
        let mut sums = vec![0; checksum.sums_len(data.len())];
        checksum.compute(&data, &mut sums);
        assert_eq!(checksum.verify(&data, &sums, 512), Ok(()));
        data[1299] ^= 1;
        assert!(checksum.verify(&data, &sums, 512).unwrap_err().message().contains("byte 1536"));
    }
}
