//! Visiting a subtree in bounded steps, between which the namespace is free to change.

use dfs_protocol::acl::Access;
use dfs_protocol::{Caller, InodeId, Result};

use super::command::Actor;
use super::inode::Name;
use super::limits::WALK_STEP;
use super::path::Intent;
use super::permission::Who;
use super::tree::Slot;
use super::{Entry, Namespace};

/// A place in a depth-first walk. What stays put is visited exactly once; what moves may be missed or repeated.
#[derive(Debug)]
pub struct Walk {
    actor: Actor,
    cursor: Cursor,
}

#[derive(Debug)]
struct Cursor {
    purpose: Purpose,
    top: InodeId,
    begun: bool,
    /// The directories being listed, outermost first, each with the last name visited in it.
    open: Vec<(InodeId, Name)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Purpose {
    /// Takes the right to list each directory.
    Read,
    /// Takes the right to empty each directory.
    Remove,
}

impl Walk {
    pub fn top(&self) -> InodeId {
        self.cursor.top
    }
}

impl Cursor {
    fn new(purpose: Purpose, top: InodeId) -> Self {
        Self { purpose, top, begun: false, open: Vec::new() }
    }
}

/// The totals of a subtree.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Summary {
    pub directories: u64,
    pub files: u64,
    pub length: u64,
    /// Counts every replica, and an open block as full.
    pub space: u64,
}

impl Summary {
    pub fn add(&mut self, entry: Entry) {
        if entry.is_directory() {
            self.directories += 1;
            return;
        }
        let reserved = if entry.pipeline().is_some() { entry.attributes().block_size } else { 0 };
        let space = (entry.closed_length() + reserved).saturating_mul(entry.replication().into());
        self.files += 1;
        self.length = self.length.saturating_add(entry.length());
        self.space = self.space.saturating_add(space);
    }
}

impl Namespace {
    /// Begins a walk of `path` and everything below it. [`Self::resume`] takes the steps.
    pub fn walk(&self, caller: &Caller, path: &str) -> Result<Walk> {
        self.begin_walk(caller, path, Purpose::Read)
    }

    /// Begins a walk that fails if the caller may not delete everything below `path`.
    pub fn survey(&self, caller: &Caller, path: &str) -> Result<Walk> {
        self.begin_walk(caller, path, Purpose::Remove)
    }

    /// Visits the next inodes, and returns whether the walk is over.
    pub fn resume(&self, walk: &mut Walk, visit: impl FnMut(Entry)) -> Result<bool> {
        self.step((&walk.actor).into(), &mut walk.cursor, visit)
    }

    /// The first step of a survey. Returns whether that covered everything.
    pub(super) fn check_emptying(&self, who: Who, top: Slot) -> Result<bool> {
        self.step(who, &mut Cursor::new(Purpose::Remove, self.tree[top].id), |_| {})
    }

    fn begin_walk(&self, caller: &Caller, path: &str, purpose: Purpose) -> Result<Walk> {
        let found = self.resolve(caller.into(), path, Intent::Read)?;
        let top = found.target().ok_or_else(|| found.not_found("File does not exist:"))?;
        Ok(Walk { actor: caller.into(), cursor: Cursor::new(purpose, self.tree[top].id) })
    }

    fn step(&self, who: Who, cursor: &mut Cursor, mut visit: impl FnMut(Entry)) -> Result<bool> {
        if !std::mem::replace(&mut cursor.begun, true)
            && let Some(top) = self.tree.find(cursor.top)
        {
            visit(self.entry_at(top));
            if self.may_enter(who, top, cursor.purpose)? {
                cursor.open.push((cursor.top, "".into()));
            }
        }
        let mut budget = WALK_STEP;
        'directories: while let Some((id, last)) = cursor.open.last_mut() {
            let Some(children) = self.tree.find(*id).and_then(|slot| self.tree[slot].children()) else {
                cursor.open.pop();
                continue;
            };
            for &child in children.iter_from(self.tree.after(children, last.bytes())) {
                if cursor.purpose == Purpose::Remove {
                    self.check_sticky(who, child)?;
                }
                visit(self.entry_at(child));
                let inode = &self.tree[child];
                budget = budget.saturating_sub(1 + inode.blocks().len() / 16);
                let enter = self.may_enter(who, child, cursor.purpose)?;
                if enter || budget == 0 {
                    *last = inode.name.clone();
                    cursor.open.extend(enter.then(|| (inode.id, "".into())));
                    if budget == 0 {
                        return Ok(false);
                    }
                    continue 'directories;
                }
            }
            cursor.open.pop();
        }
        Ok(true)
    }

    /// Whether there is anything below `slot`. Fails if the caller may not go there.
    fn may_enter(&self, who: Who, slot: Slot, purpose: Purpose) -> Result<bool> {
        let inode = &self.tree[slot];
        match purpose {
            Purpose::Read if inode.is_directory() => self.check(who, slot, Access::READ_EXECUTE)?,
            Purpose::Remove if inode.has_children() => self.check(who, slot, Access::ALL)?,
            _ => {}
        }
        Ok(inode.has_children())
    }
}
