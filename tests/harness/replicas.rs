//! Finds a datanode's replicas on its disk, by what `docs/formats/datanode.md` says and none of the datanode's code.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::files_under;

/// A sealed replica, sound or damaged.
#[derive(Clone, Debug, PartialEq)]
pub struct Replica {
    pub block: u64,
    pub damaged: bool,
    file: PathBuf,
    /// Where in the file its data starts.
    start: u64,
}

impl Replica {
    /// The byte at `offset`, which is within the first stripe, unless the file has gone.
    pub fn byte(&self, offset: u64) -> Option<u8> {
        let mut byte = [0];
        File::open(&self.file).and_then(|file| file.read_exact_at(&mut byte, self.start + offset)).ok()?;
        Some(byte[0])
    }

    /// Flips the bits of `mask` in that byte, and gives the result.
    pub fn flip(&self, offset: u64, mask: u8) -> Option<u8> {
        let (flipped, file) = (self.byte(offset)? ^ mask, File::options().write(true).open(&self.file).ok()?);
        file.write_all_at(&[flipped], self.start + offset).ok().map(|()| flipped)
    }
}

pub fn replicas(dir: &Path) -> Vec<Replica> {
    let found = |file: PathBuf| if file.parent()?.ends_with("packs") { in_pack(file) } else { Some(vec![own(file)?]) };
    files_under(&dir.join("blocks")).into_iter().filter_map(found).flatten().collect()
}

fn own(file: PathBuf) -> Option<Replica> {
    let damaged = file.extension().is_some_and(|it| it == "damaged");
    let block = file.file_name()?.to_str()?.strip_prefix("blk_")?.split('_').next()?.parse().ok()?;
    (damaged || file.extension().is_none()).then_some(Replica { block, damaged, file, start: 4096 })
}

fn in_pack(file: PathBuf) -> Option<Vec<Replica>> {
    let mut index = vec![[0; 64]; 512];
    File::open(&file).ok()?.read_exact_at(index.as_flattened_mut(), 0).ok()?;
    let number = |bytes: &[u8]| bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte));
    let replica = |entry: &[u8; 64]| Replica {
        block: number(&entry[..8]),
        damaged: number(&entry[44..48]) != 0,
        file: file.clone(),
        start: number(&entry[36..40]),
    };
    Some(index[1..].iter().filter(|entry| **entry != [0; 64]).map(replica).collect())
}
