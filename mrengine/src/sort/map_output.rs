//! The file that a map leaves: a segment for each reducer, then an index. See `docs/formats/map-output.md`.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Ends the file. Its last byte is the version of the format.
const MAGIC: [u8; 4] = *b"dmo\x01";
/// The index's checksum, the number of partitions, and `MAGIC`.
const TRAILER_BYTES: u64 = 12;

pub(super) fn write_index(file: &mut impl Write, offsets: &[u64]) -> io::Result<()> {
    let mut index: Vec<u8> = offsets.iter().flat_map(|offset| offset.to_le_bytes()).collect();
    index.extend(crc_fast::crc32_iscsi(&index).to_le_bytes());
    index.extend((offsets.len() as u32 - 1).to_le_bytes());
    index.extend(MAGIC);
    file.write_all(&index)
}

/// Where the segment for reducer `partition` lies in the map output at `path`. Those bytes stand on their own.
pub fn segment(path: &Path, partition: u32) -> Result<Range<u64>> {
    open_segment(path, partition).map(|(_, bytes)| bytes)
}

pub(super) fn open_segment(path: &Path, partition: u32) -> Result<(File, Range<u64>)> {
    let open = || -> Result<_> {
        let file = File::open(path)?;
        let bytes = read_index(&file, partition)?;
        Ok((file, bytes))
    };
    open().with_context(|| format!("cannot read the map output {}", path.display()))
}

pub(crate) fn read_index(file: &File, partition: u32) -> Result<Range<u64>> {
    let index_end = file.metadata()?.len().checked_sub(TRAILER_BYTES).context("it is cut short")?;
    let mut trailer = [[0; 4]; 3];
    file.read_exact_at(trailer.as_flattened_mut(), index_end)?;
    let [crc, partitions, magic] = trailer;
    ensure!(magic == MAGIC, "it is cut short, or from another version of dfs");
    let partitions = u32::from_le_bytes(partitions);
    ensure!(partitions <= super::MAX_REDUCERS, "its index is damaged");
    let mut index = vec![[0; 8]; partitions as usize + 1];
    let index_start = index_end.checked_sub(8 * index.len() as u64).context("its index is damaged")?;
    file.read_exact_at(index.as_flattened_mut(), index_start)?;
    ensure!(crc_fast::crc32_iscsi(index.as_flattened()).to_le_bytes() == crc, "its index is damaged");
    ensure!(partition < partitions, "it has no partition {partition}");
    let at = partition as usize;
    Ok(u64::from_le_bytes(index[at])..u64::from_le_bytes(index[at + 1]))
}
