//! File checksums, built from the CRCs that datanodes store, bit for bit as HDFS builds them.

use dfs_protocol::checksum::ChecksumKind;
use dfs_protocol::proto::{BlockChecksumOptions, BlockChecksumType, OpBlockChecksum, OpBlockChecksumResponse};
use dfs_protocol::transfer::Op;
use dfs_protocol::{Error, Result};
use md5::{Digest, Md5};

use crate::FileSystem;
use crate::read::{Attempts, FileBlocks, Replica};

/// How the CRCs of a file's chunks are combined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChecksumMode {
    /// An MD5 of each block's MD5 of its CRCs. Equal data gives equal sums only with equal block and chunk sizes.
    #[default]
    Md5,
    /// The CRC of the whole file, however it is laid out.
    CompositeCrc,
}

/// A file's checksum, in the two parts that `hdfs dfs -checksum` prints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChecksum {
    /// Such as `MD5-of-0MD5-of-512CRC32C` or `COMPOSITE-CRC32C`.
    pub algorithm: String,
    /// The value, in Hadoop's serialised form.
    pub bytes: Vec<u8>,
}

impl FileSystem {
    /// A file's checksum, in the mode that `dfs.checksum.combine.mode` sets. No data is read.
    pub async fn checksum(&self, path: &str) -> Result<FileChecksum> {
        self.checksum_with(path, self.settings().checksum_mode).await
    }

    /// A file's checksum in the given mode.
    pub async fn checksum_with(&self, path: &str, mode: ChecksumMode) -> Result<FileChecksum> {
        let file = FileBlocks::open(self, path).await?;
        if file.is_being_written() {
            return Err(Error::io(format!("Fail to get checksum, since file {} is under construction.", file.path)));
        }
        let (mut blocks, mut offset, mut attempts) = (Vec::new(), 0, Attempts::default());
        while offset < file.len {
            let replica = file.choose(offset, &mut attempts).await?;
            match self.block_checksum(&replica, mode).await {
                Ok(sum) => {
                    blocks.push((replica.block.b.num_bytes(), sum));
                    (offset, attempts) = (replica.end(), Attempts::default());
                }
                Err(error) => file.reject(&replica, error, &mut attempts).await,
            }
        }
        combine(&blocks, mode).map_err(|error| error.context(&file.path))
    }

    async fn block_checksum(&self, replica: &Replica, mode: ChecksumMode) -> Result<OpBlockChecksumResponse> {
        let (kind, len) = match mode {
            ChecksumMode::Md5 => (BlockChecksumType::Md5crc, 16),
            ChecksumMode::CompositeCrc => (BlockChecksumType::CompositeCrc, 4),
        };
        let options = BlockChecksumOptions { block_checksum_type: Some(kind.into()), stripe_length: None };
        let op = OpBlockChecksum { header: replica.header().base_header, block_checksum_options: Some(options) };
        let (_, reply) = self.datanodes().request(&replica.node, &Op::Checksum(op), replica.patience).await?;
        reply.check()?;
        let sum = reply.checksum_response.filter(|sum| sum.block_checksum.len() == len);
        sum.ok_or_else(|| Error::io("the reply lacks the checksum that was asked for"))
    }
}

/// Joins the checksums of blocks, each given with its length.
fn combine(blocks: &[(u64, OpBlockChecksumResponse)], mode: ChecksumMode) -> Result<FileChecksum> {
    let Some((_, first)) = blocks.first() else { return Ok(md5_of(Vec::new(), 0, 0, ChecksumKind::Crc32)) };
    let kind = ChecksumKind::try_from(first.crc_type())?;
    let same_chunks = |sum: &OpBlockChecksumResponse| sum.bytes_per_crc == first.bytes_per_crc;
    if blocks.iter().any(|(_, sum)| sum.crc_type != first.crc_type || (mode == ChecksumMode::Md5 && !same_chunks(sum)))
    {
        return Err(Error::io("its blocks were written with different kinds of checksum"));
    }
    Ok(match mode {
        ChecksumMode::Md5 => {
            let md5s = blocks.iter().flat_map(|(_, sum)| sum.block_checksum.iter().copied()).collect();
            md5_of(md5s, first.bytes_per_crc, if blocks.len() > 1 { first.crc_per_block } else { 0 }, kind)
        }
        ChecksumMode::CompositeCrc => {
            let crc = blocks
                .iter()
                .fold(0, |crc, (len, sum)| kind.combine(crc, bytes::Buf::get_u32(&mut &sum.block_checksum[..]), *len));
            FileChecksum { algorithm: format!("COMPOSITE-{}", name(kind)), bytes: crc.to_be_bytes().into() }
        }
    })
}

fn md5_of(mut md5s: Vec<u8>, chunk: u32, chunks_per_block: u64, kind: ChecksumKind) -> FileChecksum {
    // Hadoop digests its whole buffer, which starts at 32 bytes and doubles.
    md5s.resize(md5s.len().next_power_of_two().max(32), 0);
    FileChecksum {
        algorithm: format!("MD5-of-{chunks_per_block}MD5-of-{chunk}{}", name(kind)),
        bytes: [&chunk.to_be_bytes()[..], &chunks_per_block.to_be_bytes(), &Md5::digest(md5s)].concat(),
    }
}

fn name(kind: ChecksumKind) -> &'static str {
    match kind {
        ChecksumKind::Crc32 => "CRC32",
        ChecksumKind::Crc32c => "CRC32C",
    }
}
