//! Ids and stamps. None is issued twice, even by a namenode that was restored from an old backup.

use std::collections::BTreeMap;

use dfs_protocol::{BlockId, Error, Generation, InodeId, Result};

use super::command::Lead;
use super::edit::Edit;
use super::limits::check_principal;
use super::rows::Key;
use super::tree::{ROOT_ID, Slot};
use super::{Namespace, Reply};

/// A range begins at the clock's milliseconds times this, which is more than a namenode issues in one. So the clock
/// stays ahead of whatever a lost history issued, and ids stay exact as JSON numbers until the year 2248.
const IDS_PER_MS: u64 = 1024;

#[derive(Debug, PartialEq)]
pub struct Ids {
    pub next_inode: u64,
    pub next_block: u64,
    pub next_stamp: u64,
    /// Where this leader's block ids began.
    pub first_block: u64,
    /// The block ids of earlier leaders: the start and the exclusive end of each range.
    pub ranges: BTreeMap<u64, u64>,
}

impl Default for Ids {
    fn default() -> Self {
        Self { next_inode: ROOT_ID.0 + 1, next_block: 1, next_stamp: 1, first_block: 1, ranges: BTreeMap::new() }
    }
}

impl Namespace {
    /// Whether this namespace's own history issued the id. If not, a replica with it belongs to a lost history.
    pub fn issued(&self, BlockId(id): BlockId) -> bool {
        (self.ids.first_block..self.ids.next_block).contains(&id)
            || self.ids.ranges.range(..=id).next_back().is_some_and(|(_, &end)| id < end)
    }
}

impl Edit<'_> {
    pub(super) fn lead(&mut self, op: &Lead) -> Result<Reply> {
        check_principal("owner", &op.owner)?;
        check_principal("group", &op.group)?;
        let Some(floor) = self.time.checked_mul(IDS_PER_MS).filter(|&floor| floor < 1 << 62) else {
            return Err(Error::io("the namenode's clock is too far in the future"));
        };
        let Ids { first_block, next_block, .. } = self.ns.ids;
        if first_block < next_block {
            self.ns.ids.ranges.insert(first_block, next_block);
            self.touch(Key::Range(first_block));
        }
        let ids = self.ids_mut();
        ids.next_block = ids.next_block.max(floor);
        ids.next_stamp = ids.next_stamp.max(floor);
        ids.first_block = ids.next_block;

        if self.ns.tree[Slot::ROOT].attributes.owner.is_empty() {
            self.change_attributes(Slot::ROOT, |root| (root.owner, root.group) = (op.owner.clone(), op.group.clone()));
            self.mark_modified(Slot::ROOT);
        }
        Ok(Reply::Done)
    }

    pub(super) fn draw_inode_id(&mut self) -> InodeId {
        InodeId(draw(&mut self.ids_mut().next_inode))
    }

    pub(super) fn draw_block_id(&mut self) -> BlockId {
        BlockId(draw(&mut self.ids_mut().next_block))
    }

    pub(super) fn draw_stamp(&mut self) -> Generation {
        Generation(draw(&mut self.ids_mut().next_stamp))
    }

    fn ids_mut(&mut self) -> &mut Ids {
        self.touch(Key::Counters);
        &mut self.ns.ids
    }
}

fn draw(next: &mut u64) -> u64 {
    *next += 1;
    *next - 1
}
