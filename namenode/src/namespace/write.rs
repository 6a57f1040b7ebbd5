//! A writer's calls between opening a file and closing it.

use dfs_protocol::{Block, BlockId, Caller, Error, ErrorKind, NodeId, Result};

use super::command::{AddBlock, Fsync, UpdatePipeline, Writer, Writing};
use super::edit::Edit;
use super::limits::{self, BLOCK_BYTES, PIPELINE};
use super::open_files::OpenBlock;
use super::permission::Who;
use super::stored::unpack_nodes;
use super::tree::Slot;
use super::{Namespace, Reply};

/// What the leader needs to know to place a writer's block.
#[derive(Clone, Copy, Debug)]
pub struct NextBlock {
    pub replication: u16,
    pub block_size: u64,
}

impl Namespace {
    /// Checks that `writer` holds its lease.
    pub fn next_block(&self, caller: &Caller, writer: &Writer) -> Result<NextBlock> {
        let attributes = &self.tree[self.writing(caller.into(), writer)?].attributes;
        Ok(NextBlock { replication: attributes.replication, block_size: attributes.block_size })
    }

    /// Checks that `client` is writing the block `id`.
    pub fn check_writing_block(&self, caller: &Caller, client: &str, id: BlockId) -> Result<()> {
        self.writing_block(caller.into(), client, id).map(drop)
    }

    fn writing_block(&self, who: Who, client: &str, id: BlockId) -> Result<(Slot, Block)> {
        let found = self.block(id).and_then(|info| Some((self.tree.find_attached(info.file)?, info)));
        let Some((file, info)) = found else { return Err(Error::io(format!("{id} does not exist."))) };
        if info.pipeline.is_none() {
            return Err(Error::io(format!("Unexpected BlockUCState: {id} is not UNDER_CONSTRUCTION")));
        }
        if !self.lease_at(file).is_some_and(|lease| lease.admits(who, client)) {
            let message = format!("Lease mismatch: {id} is accessed by a non lease holder {client}");
            return Err(Error::new(ErrorKind::LeaseExpired, message));
        }
        Ok((file, info.block))
    }
}

impl Edit<'_> {
    pub(super) fn add_block(&mut self, op: &AddBlock) -> Result<Reply> {
        let file = self.ns.writing(self.who, &op.writing.writer)?;
        let previous = op.writing.last.map(Block::from);
        if !self.is_repeated_add(file, previous) {
            let pipeline = checked_pipeline(&op.pipeline)?;
            limits::check_block_count(self.ns.tree[file].blocks().len() + 1)?;
            self.finish_block(file, &op.writing)?;
            let block = Block { id: self.draw_block_id(), stamp: self.draw_stamp(), len: 0 };
            self.push_block(file, block);
            self.open_last_block(file, block, OpenBlock::new(pipeline, 0));
        }
        Ok(Reply::Block(self.ns.last_block(file).expect("the file has just been given a block")))
    }

    /// Whether the block after `previous` exists already, because the writer never heard of it.
    fn is_repeated_add(&self, file: Slot, previous: Option<Block>) -> bool {
        let Some((last, earlier)) = self.ns.tree[file].blocks().split_last() else { return false };
        last.len == 0 && (previous.is_none() || same_version(previous.as_ref(), earlier.last()))
    }

    pub(super) fn complete(&mut self, op: &Writing) -> Result<Reply> {
        let id = self.ns.writer_file(self.who, &op.writer)?;
        let file = match self.ns.leased(self.who, id, &op.writer.path, &op.writer.client) {
            Ok(file) => file,
            Err(error) => {
                // A writer repeats the call if it missed the answer.
                let last = op.last.map(Block::from).filter(|last| last.len > 0);
                let repeated = self.ns.tree.find_attached(id).is_some_and(|file| {
                    let inode = &self.ns.tree[file];
                    !inode.is_directory() && self.ns.lease(id).is_none() && inode.blocks().last() == last.as_ref()
                });
                return if repeated { Ok(Reply::Flag(true)) } else { Err(error) };
            }
        };
        // Trust the logged pipeline instead of waiting for reports: told "not yet", Hadoop's client sleeps 400 ms.
        self.finish_block(file, op)?;
        self.close_file(file);
        Ok(Reply::Flag(true))
    }

    /// Closes the open block, if there is one, at the length that its writer gives.
    fn finish_block(&mut self, file: Slot, writing: &Writing) -> Result<()> {
        let (claimed, logged) = (writing.last.map(Block::from), self.ns.tree[file].blocks().last().copied());
        let is_open = self.ns.open_block(file).is_some();
        // An append that finds the last block full is not told of it.
        if !same_version(claimed.as_ref(), logged.as_ref()) && (is_open || claimed.is_some()) {
            let (path, claimed, logged) = (&writing.writer.path, describe(claimed), describe(logged));
            let message = format!("passed 'previous' block {claimed} does not match actual last block {logged}");
            return Err(Error::io(format!("Cannot allocate block in {path}: {message}")));
        }
        if let (Some(claimed), Some(logged), true) = (claimed, logged, is_open) {
            check_growth(logged, claimed.len)?;
            self.close_last_block(file, claimed, None);
        }
        Ok(())
    }

    pub(super) fn abandon_block(&mut self, op: &Writing) -> Result<Reply> {
        let file = self.ns.writing(self.who, &op.writer)?;
        let last = self.ns.tree[file].blocks().last().copied();
        if let Some(last) = last.filter(|last| op.last.is_some_and(|named| named.id == last.id.0)) {
            if last.len > 0 {
                return Err(Error::io(format!("Cannot abandon {last}: it holds data.")));
            }
            self.remove_last_block(file);
        }
        Ok(Reply::Done)
    }

    pub(super) fn fsync(&mut self, op: &Fsync) -> Result<Reply> {
        let file = self.ns.writing(self.who, &op.writer)?;
        let open = self.ns.tree[file].blocks().last().filter(|_| self.ns.open_block(file).is_some());
        if let Some(&block) = open.filter(|block| op.length > block.len) {
            check_growth(block, op.length)?;
            self.set_last_block(file, Block { len: op.length, ..block });
        }
        Ok(Reply::Done)
    }

    pub(super) fn new_stamp(&mut self, op: &UpdatePipeline) -> Result<Reply> {
        self.ns.writing_block(self.who, &op.client, BlockId(op.block.id))?;
        Ok(Reply::Stamp(self.draw_stamp()))
    }

    pub(super) fn update_pipeline(&mut self, op: &UpdatePipeline) -> Result<Reply> {
        let block = Block::from(op.block);
        let (file, logged) = self.ns.writing_block(self.who, &op.client, block.id)?;
        if block.stamp <= logged.stamp || block.stamp.0 >= self.ns.ids.next_stamp {
            return Err(Error::io(format!("Cannot update {logged} to {block}: that is not a newly issued stamp.")));
        }
        check_growth(logged, block.len)?;
        let floor = self.ns.open_block(file).map_or(0, |open| open.floor);
        self.open_last_block(file, block, OpenBlock::new(checked_pipeline(&op.pipeline)?, floor));
        Ok(Reply::Done)
    }
}

pub(super) fn checked_pipeline(packed: &[u8]) -> Result<Vec<NodeId>> {
    let nodes = unpack_nodes(packed);
    if nodes.is_empty() || nodes.len() > PIPELINE {
        return Err(Error::io(format!("A pipeline has 1 to {PIPELINE} datanodes, not {}.", nodes.len())));
    }
    Ok(nodes)
}

fn check_growth(logged: Block, len: u64) -> Result<()> {
    if !(logged.len..=BLOCK_BYTES).contains(&len) {
        return Err(Error::io(format!("Cannot change the length of {logged} from {} to {len}.", logged.len)));
    }
    Ok(())
}

fn same_version(a: Option<&Block>, b: Option<&Block>) -> bool {
    a.map(|block| (block.id, block.stamp)) == b.map(|block| (block.id, block.stamp))
}

fn describe(block: Option<Block>) -> String {
    block.map_or_else(|| "null".to_owned(), |block| block.to_string())
}
