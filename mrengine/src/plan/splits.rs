//! Cuts large files into splits and packs small ones, keeping each split on the nodes that hold it.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use dfs_client::codec::Codec;
use dfs_client::{Datanode, FileStatus};
use dfs_protocol::Config;
use serde::{Deserialize, Serialize};

use crate::Job;

const MAX_SIZE: &str = "mapreduce.input.fileinputformat.split.maxsize";
const MIN_SIZE: &str = "mapreduce.input.fileinputformat.split.minsize";
const MAX_SPLITS: usize = 1_000_000;
/// Less than this is not worth a task of its own only to keep a slot busy.
const SMALLEST_SHARE: u64 = 4 << 20;
/// How much of small files is packed into a split, for each block that its map may be given.
const LARGEST_PACK: u64 = 128 << 20;
/// Blocks smaller than this were chosen by someone who expects a map for each.
const LARGE_BLOCK: u64 = 64 << 20;
/// A map that folds sorts each distinct key once however much it reads, so it is given up to this many blocks.
const FOLDED_BLOCKS: u64 = 4;
/// Opening a file takes about as long as mapping this many bytes.
const OPEN_COST: u64 = 64 << 10;

/// A range of one file. A record belongs to the piece in which it starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    /// The file's absolute path.
    pub path: String,
    /// The offset of the first byte.
    pub start: u64,
    /// In bytes.
    pub len: u64,
}

impl Piece {
    /// The offset after the last byte.
    pub fn end(&self) -> u64 {
        self.start + self.len
    }
}

/// The input of one map.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// Which of the job's inputs it is from, and so which mapper reads it.
    pub input: u32,
    /// What to read, in order.
    pub pieces: Vec<Piece>,
    /// The addresses of the datanodes that hold all of the pieces.
    pub hosts: Vec<String>,
    /// Their racks.
    pub racks: Vec<String>,
    /// For a job that makes its own splits.
    #[serde(default, skip_serializing_if = "serde_json::Value::is_null")]
    pub data: serde_json::Value,
}

struct Draft<'a> {
    pieces: Vec<Piece>,
    nodes: Vec<&'a Datanode>,
    cost: u64,
}

pub(super) struct Rules {
    min: u64,
    max: u64,
    /// One slot's share of the input.
    share: u64,
    packs: bool,
    folds: bool,
}

impl Rules {
    pub fn new(config: &Config, files: &[FileStatus], slots: usize, job: &Job, reducers: u32) -> Result<Self> {
        let total: u64 = files.iter().map(|file| file.len + OPEN_COST).sum();
        let (min, max) = (config.size(MIN_SIZE)?.max(1), config.given_size(MAX_SIZE)?.unwrap_or(u64::MAX));
        ensure!(max > 0, "{MAX_SIZE} must be at least 1");
        let share = total.div_ceil(slots.max(1) as u64).max(SMALLEST_SHARE);
        Ok(Self { min, max, share, packs: job.packs && reducers > 0, folds: job.folds && reducers > 0 })
    }

    pub fn split(&self, files: &[FileStatus], splittable: bool) -> Result<Vec<Split>> {
        let pack_size = self.share.min(LARGEST_PACK * self.blocks_per_map()).min(self.max).max(self.min);
        let mut drafts: Vec<Draft> = Vec::new();
        // The pack that is being filled on each node.
        let mut open = HashMap::new();
        for file in files {
            let whole = !splittable || Codec::from_path(&file.path).is_some();
            let size = if whole { u64::MAX } else { self.piece_size(file) };
            let count = file.len.div_ceil(size).max(1);
            let room = MAX_SPLITS.saturating_sub(drafts.len()) as u64;
            ensure!(count <= room, "the input makes more than {MAX_SPLITS} splits; raise {MAX_SIZE} or {MIN_SIZE}");
            for start in (0..count).map(|number| number * size) {
                let piece = Piece { path: file.path.clone(), start, len: size.min(file.len - start) };
                let (nodes, cost) = (holders(file, &piece), piece.len + OPEN_COST);
                if !self.packs || count > 1 {
                    drafts.push(Draft { pieces: vec![piece], nodes, cost });
                    continue;
                }
                let keys: Vec<_> =
                    if nodes.is_empty() { vec![None] } else { nodes.iter().map(|node| Some(node.id)).collect() };
                let fits = |draft: &Draft| {
                    draft.cost + cost / 2 <= pack_size && (nodes.is_empty() || shares_node(draft, &nodes))
                };
                match keys.iter().filter_map(|key| open.get(key).copied()).find(|&at: &usize| fits(&drafts[at])) {
                    Some(at) => {
                        let draft = &mut drafts[at];
                        draft.nodes.retain(|node| nodes.contains(node));
                        draft.pieces.push(piece);
                        draft.cost += cost;
                    }
                    None => {
                        open.extend(keys.into_iter().map(|key| (key, drafts.len())));
                        drafts.push(Draft { pieces: vec![piece], nodes, cost });
                    }
                }
            }
        }
        Ok(drafts.into_iter().map(Draft::finish).collect())
    }

    fn blocks_per_map(&self) -> u64 {
        if self.folds { FOLDED_BLOCKS } else { 1 }
    }

    /// A block, or an even part of one if whole blocks would leave slots idle. Where no node has less than all of the
    /// file, its blocks do not matter to locality, and it is cut so that all slots finish together.
    fn piece_size(&self, file: &FileStatus) -> u64 {
        let size = if file.block_size >= LARGE_BLOCK && is_whole_on_its_nodes(file) {
            let largest = file.block_size.saturating_mul(self.blocks_per_map());
            even_part(file.len, even_part(self.share, largest))
        } else {
            even_part(if file.block_size == 0 { file.len } else { file.block_size.min(file.len) }, self.share)
        };
        size.min(self.max).max(self.min)
    }
}

/// The size that cuts `whole` into the fewest equal parts of at most `largest`.
fn even_part(whole: u64, largest: u64) -> u64 {
    whole.div_ceil(whole.div_ceil(largest).max(1)).max(1)
}

fn is_whole_on_its_nodes(file: &FileStatus) -> bool {
    file.blocks
        .array_windows()
        .all(|[a, b]| a.nodes.len() == b.nodes.len() && a.nodes.iter().all(|node| b.nodes.contains(node)))
}

fn shares_node(draft: &Draft, nodes: &[&Datanode]) -> bool {
    draft.nodes.iter().any(|node| nodes.contains(node))
}

/// The nodes that hold the middle of a piece.
fn holders<'a>(file: &'a FileStatus, piece: &Piece) -> Vec<&'a Datanode> {
    let middle = piece.start + piece.len / 2;
    let block = file.blocks.get(file.blocks.partition_point(|block| block.offset + block.len <= middle));
    block.map(|block| block.nodes.iter().collect()).unwrap_or_default()
}

impl Draft<'_> {
    fn finish(self) -> Split {
        let hosts = self.nodes.iter().map(|node| node.address().to_string()).collect();
        let mut racks: Vec<String> = self.nodes.iter().map(|node| node.rack.clone()).collect();
        racks.sort();
        racks.dedup();
        Split { pieces: self.pieces, hosts, racks, ..Split::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// The sizes of the splits of one local file, in MiB.
    fn cut(len: u64, block_size: u64, slots: usize, folds: bool) -> Vec<u64> {
        let files = [FileStatus { len: len * MIB, block_size: block_size * MIB, ..FileStatus::default() }];
        let rules = Rules::new(&Config::default(), &files, slots, &Job { folds, ..Job::default() }, 1).unwrap();
        rules.split(&files, true).unwrap().iter().map(|split| split.pieces[0].len / MIB).collect()
    }

    #[test]
    fn large_blocks_are_shared_evenly_and_small_ones_get_a_map_each() {
        assert_eq!(cut(200, 128, 2, false), [100, 100]);
        assert_eq!(cut(300, 128, 2, false), [75; 4]);
        assert_eq!(cut(300, 128, 2, true), [150; 2]);
        assert_eq!(cut(1200, 128, 2, true), [300; 4]);
        assert_eq!(cut(10, 4, 2, true), [4, 4, 2]);
        assert_eq!(cut(0, 128, 2, true), [0]);
    }
}
