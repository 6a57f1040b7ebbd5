//! A file's blocks, the index from a block's id to its file, and the events that keep the block map in step.

use dfs_protocol::{Block, BlockId, InodeId, NodeId};

use super::Namespace;
use super::edit::Edit;
use super::open_files::{Lease, OpenBlock};
use super::rows::Key;
use super::tree::Slot;
use crate::block_map::BlockMap;

/// A change that the keeper of replica locations must know of.
#[derive(Clone, Debug, PartialEq)]
pub enum BlockEvent {
    /// The stamp and length are final, and `nodes` are trusted to hold the block.
    Closed {
        block: Block,
        replication: u16,
        nodes: Vec<NodeId>,
    },
    /// The block is new, was reopened, or has a new stamp and pipeline.
    Opened {
        block: Block,
        pipeline: Vec<NodeId>,
    },
    Replication {
        block: Block,
        replication: u16,
    },
    /// `pipeline` is empty if the block was closed.
    Removed {
        block: Block,
        pipeline: Vec<NodeId>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct BlockInfo<'a> {
    pub block: Block,
    pub file: InodeId,
    pub replication: u16,
    /// Present while the block is open.
    pub pipeline: Option<&'a [NodeId]>,
}

pub(super) type BlockIndex = BlockMap<Indexed>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Indexed {
    pub file: Slot,
    pub position: u32,
}

impl Namespace {
    /// The blocks of a deleted file are found until they are reclaimed.
    pub fn block(&self, id: BlockId) -> Option<BlockInfo<'_>> {
        self.indexed(id).map(|indexed| self.block_info(indexed))
    }

    /// Blocks in the order of their ids. Take a bounded number, and go on from the last under a new lock.
    pub fn blocks_after(&self, after: Option<BlockId>) -> impl Iterator<Item = BlockInfo<'_>> {
        self.blocks.iter_after(after).map(|(_, indexed)| self.block_info(indexed))
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub(super) fn indexed(&self, id: BlockId) -> Option<Indexed> {
        self.blocks.get(id)
    }

    fn block_info(&self, Indexed { file, position }: Indexed) -> BlockInfo<'_> {
        let inode = &self.tree[file];
        let is_last = position as usize + 1 == inode.blocks().len();
        BlockInfo {
            block: inode.blocks()[position as usize],
            file: inode.id,
            replication: inode.attributes.replication,
            pipeline: self.lease_at(file).filter(|_| is_last).and_then(Lease::pipeline),
        }
    }
}

impl Edit<'_> {
    /// Puts a block at the end of a file. It is either new, or comes from a file that is about to be freed.
    pub(super) fn push_block(&mut self, file: Slot, block: Block) {
        self.ns.blocks.insert(block.id, Indexed { file, position: self.ns.tree[file].blocks().len() as u32 });
        self.ns.tree[file].push_block(block);
        self.touch(Key::Block(block.id));
    }

    /// Removes a file's last block for good. Returns false if it had none.
    pub(super) fn remove_last_block(&mut self, file: Slot) -> bool {
        let Some(block) = self.ns.tree[file].pop_block() else { return false };
        self.ns.blocks.remove(block.id).expect("every block is indexed");
        self.touch(Key::Block(block.id));
        let pipeline = self.take_pipeline(file);
        self.changes.blocks.push(BlockEvent::Removed { block, pipeline });
        true
    }

    /// Gives the last block of a leased file a new stamp or length, and a pipeline.
    pub(super) fn open_last_block(&mut self, file: Slot, block: Block, open: OpenBlock) {
        self.set_last_block(file, block);
        self.changes.blocks.push(BlockEvent::Opened { block, pipeline: open.pipeline.clone() });
        self.lease_mut(file).block = Some(open);
    }

    /// Makes the open block final, on its pipeline or else on `nodes`. A block with nothing in it is dropped.
    pub(super) fn close_last_block(&mut self, file: Slot, block: Block, nodes: Option<Vec<NodeId>>) {
        self.set_last_block(file, block);
        if block.len == 0 {
            self.remove_last_block(file);
            return;
        }
        let pipeline = self.take_pipeline(file);
        let nodes = nodes.unwrap_or(pipeline);
        let replication = self.ns.tree[file].attributes.replication;
        self.changes.blocks.push(BlockEvent::Closed { block, replication, nodes });
    }

    pub(super) fn set_last_block(&mut self, file: Slot, block: Block) {
        let last = self.ns.tree[file].blocks_mut().last_mut().expect("the file has a last block");
        assert_eq!(last.id, block.id);
        *last = block;
        self.touch(Key::Block(block.id));
    }

    fn take_pipeline(&mut self, file: Slot) -> Vec<NodeId> {
        if self.ns.open_block(file).is_none() {
            return Vec::new();
        }
        self.lease_mut(file).block.take().map(|open| open.pipeline).unwrap_or_default()
    }
}
