//! Deletion. A subtree is unlinked at once, and reclaimed a bounded step at a time.

use dfs_protocol::{Error, ErrorKind, InodeId, Result};

use super::command::{Delete, Tidy};
use super::edit::Edit;
use super::limits::{PAGE, RECLAIM_STEP};
use super::path::{Intent, Resolved, check_changeable};
use super::rows::Key;
use super::tree::Slot;
use super::{Namespace, Reply};

impl Namespace {
    /// Whether a [`Tidy`] has anything to reclaim.
    pub fn has_deleted(&self) -> bool {
        !self.deleted.is_empty()
    }
}

impl Edit<'_> {
    pub(super) fn delete(&mut self, op: &Delete) -> Result<Reply> {
        check_changeable(&op.path)?;
        let found = self.ns.resolve(self.who, &op.path, Intent::Write)?;
        let checked = self.check_removal(&found, op.surveyed)?;
        let Some(slot) = found.target() else { return Ok(Reply::Flag(false)) };
        if !op.recursive && self.ns.tree[slot].has_children() {
            let message = format!("`{} is non empty': Directory is not empty", found.path);
            return Err(Error::new(ErrorKind::DirectoryNotEmpty, message));
        } else if slot == Slot::ROOT {
            return Ok(Reply::Flag(false));
        } else if !checked {
            return Ok(Reply::NeedsSurvey);
        }
        self.remove(slot);
        Ok(Reply::Flag(true))
    }

    /// Checks the right to delete what `found` names. Returns false if that is more work than one command may do.
    pub(super) fn check_removal(&self, found: &Resolved, surveyed: Option<u64>) -> Result<bool> {
        self.ns.check_unlink(self.who, found)?;
        match found.target() {
            Some(slot) if !self.who.superuser => {
                Ok(self.ns.check_emptying(self.who, slot)? || surveyed == Some(self.id(slot).0))
            }
            _ => Ok(true),
        }
    }

    /// Deletes an inode and all below it.
    pub(super) fn remove(&mut self, slot: Slot) {
        self.unlink(slot);
        self.ns.deleted.insert(self.id(slot));
        self.reclaim(slot, RECLAIM_STEP);
    }

    pub(super) fn unlink(&mut self, slot: Slot) {
        self.touch(Key::Inode(self.id(slot)));
        if let Some(parent) = self.ns.tree.unlink(slot) {
            self.mark_modified(parent);
        }
    }

    pub(super) fn tidy(&mut self, op: &Tidy) -> Reply {
        for read in op.accessed.iter().take(PAGE) {
            let slot = self.ns.tree.find(InodeId(read.file));
            if let Some(slot) = slot.filter(|&slot| self.ns.tree[slot].accessed == read.previously) {
                self.inode_mut(slot).accessed = read.time;
            }
        }
        let mut budget = RECLAIM_STEP;
        while let Some(top) = self.ns.deleted.first().and_then(|&id| self.ns.tree.find(id)).filter(|_| budget > 0) {
            budget = self.reclaim(top, budget);
        }
        Reply::Done
    }

    /// Frees up to `budget` blocks and inodes under `top`, leaves first, and returns what is left of the budget.
    fn reclaim(&mut self, top: Slot, mut budget: usize) -> usize {
        let mut next = Some(top);
        while let Some(slot) = next.filter(|_| budget > 0) {
            if let Some(&child) = self.ns.tree[slot].children().and_then(|children| children.last()) {
                next = Some(child);
                continue;
            }
            budget -= 1;
            if !self.remove_last_block(slot) {
                next = self.ns.tree.unlink(slot);
                self.free(slot);
            }
        }
        budget
    }

    /// Forgets an unlinked inode whose children and blocks are gone, or belong to another.
    pub(super) fn free(&mut self, slot: Slot) {
        let id = self.id(slot);
        self.touch(Key::Inode(id));
        self.touch_extras(slot);
        self.release(slot);
        self.ns.xattrs.remove(&id);
        self.ns.deleted.remove(&id);
        self.ns.tree.free(slot);
    }
}
