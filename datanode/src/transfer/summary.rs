//! A block's part of a file checksum, worked out from the stored CRCs without reading the data.

use dfs_protocol::checksum::Checksum;
use dfs_protocol::proto::{BlockChecksumType, BlockOpResponse, ChecksumType, OpBlockChecksum, OpBlockChecksumResponse};
use dfs_protocol::{BlockAccess, Error, ErrorKind, Result};
use md5::{Digest, Md5};

use super::Server;

impl Server {
    pub(super) fn summarize(&self, op: &OpBlockChecksum) -> Result<BlockOpResponse> {
        let wanted = self.authorize(&op.header, BlockAccess::Read)?;
        let (whole, _) = self.store.read(wanted)?;
        let (held, checksum) = (whole.extent.block, whole.extent.checksum);
        let options = op.block_checksum_options.unwrap_or_default();
        if wanted.len > held.len {
            return Err(Error::io(format!("{held} has {} bytes here, not {}", held.len, wanted.len)));
        }
        if options.stripe_length() != 0 {
            return Err(Error::new(ErrorKind::Unsupported, "dfs has no erasure coding, so no striped checksums"));
        }
        let reader = whole.prefix(wanted.len)?;
        let mut composite =
            (options.block_checksum_type() == BlockChecksumType::CompositeCrc).then(|| Composite::new(checksum));
        let (mut md5, mut sums) = (Md5::new(), Vec::new());
        for span in reader.spans(0..wanted.len) {
            sums.clear();
            reader.read_sums(span, &mut sums)?;
            match &mut composite {
                Some(composite) => composite.extend(&sums, span.len),
                None => md5.update(&sums),
            }
        }
        let response = OpBlockChecksumResponse {
            bytes_per_crc: checksum.chunk() as u32,
            crc_per_block: held.len.div_ceil(checksum.chunk() as u64),
            block_checksum: composite.map_or_else(|| md5.finalize().to_vec(), |it| it.crc.to_be_bytes().to_vec()),
            crc_type: Some(ChecksumType::from(checksum.kind()).into()),
            block_checksum_options: op.block_checksum_options,
        };
        Ok(BlockOpResponse { checksum_response: Some(response), ..BlockOpResponse::success() })
    }
}

/// The CRC of many chunks, from the CRC of each.
struct Composite {
    checksum: Checksum,
    /// Moving a CRC past one chunk is linear, so it is worked out once for each bit rather than once for each chunk.
    shifted_bits: [u32; 32],
    crc: u32,
}

impl Composite {
    fn new(checksum: Checksum) -> Self {
        let shifted_bits = std::array::from_fn(|bit| checksum.kind().combine(1 << bit, 0, checksum.chunk() as u64));
        Self { checksum, shifted_bits, crc: 0 }
    }

    fn extend(&mut self, sums: &[u8], data_len: usize) {
        let chunk = self.checksum.chunk();
        for (index, sum) in sums.as_chunks().0.iter().enumerate() {
            let (sum, len) = (u32::from_be_bytes(*sum), chunk.min(data_len - index * chunk));
            self.crc = match len == chunk {
                true => (0..32).fold(sum, |crc, bit| crc ^ (self.shifted_bits[bit] * (self.crc >> bit & 1))),
                false => self.checksum.kind().combine(self.crc, sum, len as u64),
            };
        }
    }
}
