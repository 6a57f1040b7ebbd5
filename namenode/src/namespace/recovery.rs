//! Lease recovery: closing a file whose writer is gone, in two logged steps with the datanodes asked in between.

use dfs_protocol::{Block, Error, Generation, InodeId, NodeId, Result};

use super::Reply;
use super::command::{BeginRecovery, FinishRecovery};
use super::edit::Edit;
use super::limits::BLOCK_BYTES;
use super::stored::unpack_nodes;
use super::tree::Slot;

/// What the datanodes of an open block must agree on.
#[derive(Clone, Debug, PartialEq)]
pub struct Recovery {
    pub file: InodeId,
    /// With the stamp that is logged. Replicas may have a later one.
    pub block: Block,
    pub new_stamp: Generation,
    pub pipeline: Vec<NodeId>,
    /// A replica that is shorter has lost acknowledged bytes.
    pub min_len: u64,
    pub truncate_to: Option<u64>,
}

impl Edit<'_> {
    /// Answers `Recover`, or else `Flag` with whether the file is closed now.
    pub(super) fn begin_recovery(&mut self, op: &BeginRecovery) -> Reply {
        let id = InodeId(op.file);
        let Some((file, lease)) = self.ns.tree.find(id).zip(self.ns.lease(id)) else { return Reply::Flag(true) };
        if lease.holder != op.holder {
            Reply::Flag(false)
        } else if lease.block.is_some() {
            self.fence(file)
        } else {
            self.close_file(file);
            Reply::Flag(true)
        }
    }

    /// Shuts out the writer of an open block, and any earlier recovery.
    pub(super) fn fence(&mut self, file: Slot) -> Reply {
        let (id, new_stamp) = (self.id(file), self.draw_stamp());
        let block = *self.ns.tree[file].blocks().last().expect("the file has an open block");
        let open = self.lease_mut(file).block.as_mut().expect("the file has an open block");
        open.recovery = Some(new_stamp);
        let (pipeline, truncate_to) = (open.pipeline.clone(), open.truncating.then_some(open.floor));
        Reply::Recover(Recovery { file: id, block, new_stamp, pipeline, min_len: open.floor, truncate_to })
    }

    /// Answers whether the file is closed now.
    pub(super) fn finish_recovery(&mut self, op: &FinishRecovery) -> Result<Reply> {
        let (id, block) = (InodeId(op.file), Block::from(op.recovered.block));
        let Some((file, lease)) = self.ns.tree.find(id).zip(self.ns.lease(id)) else { return Ok(Reply::Flag(true)) };
        let Some(open) = lease.block.as_ref().filter(|open| open.recovery == Some(block.stamp)) else {
            return Ok(Reply::Flag(false));
        };
        let longest = if open.truncating { open.floor } else { BLOCK_BYTES };
        let is_last = self.ns.tree[file].blocks().last().is_some_and(|last| last.id == block.id);
        if !is_last || !(open.floor..=longest).contains(&block.len) {
            let message = format!("{block} had {} bytes and cannot recover to {}", open.floor, block.len);
            return Err(Error::io(message));
        }
        self.close_last_block(file, block, Some(unpack_nodes(&op.recovered.nodes)));
        self.close_file(file);
        Ok(Reply::Flag(true))
    }
}
