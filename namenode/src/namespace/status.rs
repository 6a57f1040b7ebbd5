//! Reading the namespace: one inode, or a page of a directory.

use std::sync::Arc;

use dfs_protocol::acl::Access;
use dfs_protocol::{Block, Caller, ErrorKind, InodeId, NodeId, Result};

use super::inode::Inode;
use super::limits::PAGE;
use super::path::{Intent, is_reserved};
use super::sorted::Place;
use super::tree::Slot;
use super::{Attributes, Lease, Namespace};

/// A view of one inode.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    ns: &'a Namespace,
    slot: Slot,
    inode: &'a Inode,
}

/// What `stat` tells, with no hold on the namespace.
#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub id: InodeId,
    /// The number of entries in a directory. `None` for a file.
    pub children: Option<usize>,
    pub length: u64,
    pub modified: u64,
    pub accessed: u64,
    pub attributes: Arc<Attributes>,
}

/// One page of a listing.
pub enum Listing<'a> {
    File(Entry<'a>),
    Directory { page: Vec<Entry<'a>>, remaining: usize },
}

impl<'a> Entry<'a> {
    pub fn id(self) -> InodeId {
        self.inode.id
    }

    pub fn name(self) -> &'a str {
        self.inode.name.as_str()
    }

    pub fn path(self) -> String {
        self.ns.tree.path(self.slot)
    }

    pub fn is_directory(self) -> bool {
        self.inode.is_directory()
    }

    pub fn attributes(self) -> &'a Attributes {
        &self.inode.attributes
    }

    pub fn replication(self) -> u16 {
        self.attributes().replication
    }

    pub fn accessed(self) -> u64 {
        self.inode.accessed
    }

    pub fn blocks(self) -> &'a [Block] {
        self.inode.blocks()
    }

    /// Counts as much of an open block as its writer has reported.
    pub fn length(self) -> u64 {
        self.inode.length()
    }

    /// Leaves out an open block.
    pub fn closed_length(self) -> u64 {
        self.length() - self.pipeline().and(self.blocks().last()).map_or(0, |open| open.len)
    }

    pub fn lease(self) -> Option<&'a Lease> {
        self.ns.lease(self.id())
    }

    pub fn is_open(self) -> bool {
        self.lease().is_some()
    }

    pub fn pipeline(self) -> Option<&'a [NodeId]> {
        self.lease()?.pipeline()
    }

    /// How many blocks hold the first `length` bytes. If the last holds more, also that block and its share of them.
    pub fn cut_at(self, length: u64) -> (usize, Option<(Block, u64)>) {
        let mut left = length;
        for (position, &block) in self.blocks().iter().enumerate() {
            if left == 0 {
                return (position, None);
            } else if left < block.len {
                return (position + 1, Some((block, left)));
            }
            left -= block.len;
        }
        (self.blocks().len(), None)
    }

    pub fn status(self) -> Status {
        let Inode { id, modified, accessed, attributes, .. } = self.inode;
        Status {
            id: *id,
            children: self.inode.children().map(|children| children.len()),
            length: self.length(),
            modified: *modified,
            accessed: *accessed,
            attributes: attributes.clone(),
        }
    }
}

impl Namespace {
    pub(super) fn entry_at(&self, slot: Slot) -> Entry<'_> {
        Entry { ns: self, slot, inode: &self.tree[slot] }
    }

    /// What `path` names, if the caller has `access` to it. `None` if it names nothing.
    pub fn entry(&self, caller: &Caller, path: &str, access: Access) -> Result<Option<Entry<'_>>> {
        let Some(slot) = self.resolve(caller.into(), path, Intent::Read)?.target() else { return Ok(None) };
        self.check(caller.into(), slot, access)?;
        Ok(Some(self.entry_at(slot)))
    }

    /// [`Self::entry`] as `getFileInfo` has it: the superuser finds nothing below a file, where others are refused.
    pub fn stat(&self, caller: &Caller, path: &str) -> Result<Option<Entry<'_>>> {
        match self.entry(caller, path, Access::NONE) {
            Err(error) if caller.superuser && error.kind() == ErrorKind::AccessControl => Ok(None),
            found => found,
        }
    }

    /// The file that `path` must name, if the caller has `access` to it.
    pub fn existing_file(&self, caller: &Caller, path: &str, access: Access) -> Result<Entry<'_>> {
        let slot = self.file(&self.resolve(caller.into(), path, Intent::Read)?)?;
        self.check(caller.into(), slot, access)?;
        Ok(self.entry_at(slot))
    }

    /// The entries that follow the name `after`. With `locations`, a page ends early if it has many replicas.
    pub fn list(&self, caller: &Caller, path: &str, after: &[u8], locations: bool) -> Result<Option<Listing<'_>>> {
        let Some(slot) = self.resolve(caller.into(), path, Intent::Read)?.target() else { return Ok(None) };
        let Some(children) = self.tree[slot].children() else { return Ok(Some(Listing::File(self.entry_at(slot)))) };
        self.check(caller.into(), slot, Access::READ_EXECUTE)?;

        let start = match str::from_utf8(after) {
            Ok("") => Place::default(),
            Ok(by_id) if is_reserved(by_id) => {
                self.tree.after(children, self.resolve(caller.into(), by_id, Intent::Read)?.name().as_bytes())
            }
            _ => self.tree.after(children, after),
        };
        let mut replicas = 0;
        let has_room = |entry: &Entry| {
            let before = replicas;
            replicas += entry.blocks().len() * usize::from(entry.replication());
            !locations || before < PAGE
        };
        let entries = children.iter_from(start).map(|&child| self.entry_at(child));
        let page: Vec<_> = entries.take(PAGE).take_while(has_room).collect();
        Ok(Some(Listing::Directory { remaining: children.len_from(start) - page.len(), page }))
    }
}
