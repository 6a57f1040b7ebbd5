//! The namespace: a synchronous, deterministic state machine with no sockets, disks or clocks.
//!
//! [`Namespace::apply`] is the only way to change it. A command that is refused changes nothing, and a command
//! that is accepted does a bounded amount of work. Results and messages are those of HDFS.

mod acl;
mod attributes;
mod blocks;
mod changes;
pub mod command;
mod create;
mod datanodes;
mod delete;
mod edit;
mod ids;
mod inode;
pub mod limits;
mod loader;
mod open_files;
mod path;
mod permission;
mod recovery;
mod rename;
mod reopen;
mod retries;
mod rows;
mod set_attributes;
mod sorted;
mod status;
mod stored;
#[cfg(test)]
mod tests;
mod tokens;
mod tree;
mod walk;
mod write;
mod xattr;

use std::collections::{BTreeMap, BTreeSet};

use dfs_protocol::{Block, Generation, InodeId, NodeId, Result};

pub use self::attributes::Attributes;
pub use self::blocks::BlockEvent;
pub use self::changes::{Changes, RowChange, RowChanges};
pub use self::command::Command;
pub use self::datanodes::AdminState;
use self::edit::Edit;
pub use self::loader::Loader;
pub use self::open_files::{Lease, OpenFile};
pub use self::path::RESERVED;
pub use self::recovery::Recovery;
pub use self::status::{Entry, Listing, Status};
pub use self::walk::{Summary, Walk};

/// Directories, files, blocks and leases: all the metadata that is logged.
#[derive(Debug)]
pub struct Namespace {
    tree: tree::Tree,
    attributes: attributes::Interner,
    blocks: blocks::BlockIndex,
    xattrs: BTreeMap<InodeId, Vec<command::XAttr>>,
    leases: BTreeMap<InodeId, Lease>,
    /// The tops of deleted subtrees that have yet to be reclaimed.
    deleted: BTreeSet<InodeId>,
    ids: ids::Ids,
    retries: retries::Retries,
    admin_states: BTreeMap<NodeId, AdminState>,
    tokens: BTreeMap<u32, command::StoredToken>,
}

/// The result of a command that was not refused.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Done,
    /// The result of a call that reports some failures as `false`.
    Flag(bool),
    /// A file is now open for writing.
    Opened(Box<Opened>),
    Block(WriterBlock),
    Stamp(Generation),
    /// The file's last block must be recovered before the file can close.
    Recover(Recovery),
    /// Nothing was done: the subtree is too large for one command to check. See [`command::Delete::surveyed`].
    NeedsSurvey,
    /// Nothing was done: the command must say where this block lies. See [`command::Replicas`].
    NeedsReplicas(Block),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Opened {
    pub status: Status,
    /// The block that an append continues or follows.
    pub last: Option<WriterBlock>,
}

/// A block as its writer needs to know it.
#[derive(Clone, Debug, PartialEq)]
pub struct WriterBlock {
    pub block: Block,
    /// Where the block begins in its file.
    pub offset: u64,
    /// Empty if the block is closed.
    pub pipeline: Vec<NodeId>,
}

impl Namespace {
    /// Runs one logged command. An error is an answer for the client, not a fault of the namenode.
    pub fn apply(&mut self, command: &Command, changes: &mut Changes) -> Result<Reply> {
        Edit::new(self, command, changes).run()
    }

    pub fn loader() -> Loader {
        Loader::default()
    }

    /// Counts deleted inodes too, until they are reclaimed.
    pub fn inode_count(&self) -> usize {
        self.tree.len()
    }

    /// The memory of the inodes and of their indexes by name, id and block. Names of over 22 bytes, and the lists of
    /// files with several blocks, come on top.
    pub fn tree_bytes(&self) -> usize {
        let inode = size_of::<Option<inode::Inode>>() + 2 * size_of::<tree::Slot>();
        self.tree.len() * inode + self.blocks.bytes()
    }

    /// `None` once the inode is deleted.
    pub fn path_of(&self, id: InodeId) -> Option<String> {
        self.tree.find_attached(id).map(|slot| self.tree.path(slot))
    }
}

impl Default for Namespace {
    /// An empty root, which has no owner and no row until the first [`command::Lead`].
    fn default() -> Self {
        let mut namespace = Self {
            tree: Default::default(),
            attributes: Default::default(),
            blocks: Default::default(),
            xattrs: Default::default(),
            leases: Default::default(),
            deleted: Default::default(),
            ids: Default::default(),
            retries: Default::default(),
            admin_states: Default::default(),
            tokens: Default::default(),
        };
        namespace.tree.add(inode::Inode {
            id: tree::ROOT_ID,
            parent: None,
            name: "".into(),
            modified: 0,
            accessed: 0,
            attributes: namespace.attributes.intern(Attributes { mode: 0o755, ..Default::default() }),
            body: inode::Body::empty(true),
        });
        namespace
    }
}
