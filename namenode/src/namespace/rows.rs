//! The namespace as rows of a key-value store. `docs/formats/rows.md` describes the format.

use dfs_protocol::{BlockId, InodeId, NodeId};
use prost::Message;
use uuid::Uuid;

use super::retries::Outcome;
use super::stored::{StoredAclEntry, XAttr, pack_nodes};
use super::tree::Slot;
use super::{AdminState, Namespace};

pub const FORMAT: u32 = 1;

/// The store wants no value above 4 KiB, so an inode's extras are cut into parts of this size.
const PART_BYTES: usize = 4000;

/// Keys sort as their encodings do, and a row comes after the rows that it refers to, except for an inode's parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Counters,
    Range(u64),
    Inode(InodeId),
    Extras(InodeId, u8),
    Block(BlockId),
    Lease(InodeId),
    Retry(u64),
    Datanode(NodeId),
    Token(u32),
}

impl Key {
    pub fn encode(self) -> Vec<u8> {
        let numbered = |table: u8, number: u64, rest: &[u8]| [&[table][..], &number.to_be_bytes(), rest].concat();
        match self {
            Self::Counters => vec![1],
            Self::Range(start) => numbered(2, start, &[]),
            Self::Inode(id) => numbered(3, id.0, &[]),
            Self::Extras(id, part) => numbered(4, id.0, &[part]),
            Self::Block(id) => numbered(5, id.0, &[]),
            Self::Lease(id) => numbered(6, id.0, &[]),
            Self::Retry(number) => numbered(7, number, &[]),
            Self::Datanode(node) => [&[8][..], node.0.as_bytes()].concat(),
            Self::Token(id) => numbered(12, id.into(), &[]),
        }
    }

    pub fn decode(key: &[u8]) -> Option<Self> {
        let number = |bytes: &[u8]| bytes.try_into().ok().map(u64::from_be_bytes);
        Some(match key {
            [1] => Self::Counters,
            [2, start @ ..] => Self::Range(number(start)?),
            [3, id @ ..] => Self::Inode(InodeId(number(id)?)),
            [4, id @ .., part] => Self::Extras(InodeId(number(id)?), *part),
            [5, id @ ..] => Self::Block(BlockId(number(id)?)),
            [6, id @ ..] => Self::Lease(InodeId(number(id)?)),
            [7, retry @ ..] => Self::Retry(number(retry)?),
            [8, node @ ..] => Self::Datanode(NodeId(Uuid::from_slice(node).ok()?)),
            [12, id @ ..] => Self::Token(number(id)?.try_into().ok()?),
            _ => return None,
        })
    }
}

#[derive(Message)]
pub struct CountersRow {
    #[prost(uint32, tag = "1")]
    pub format: u32,
    #[prost(uint64, tag = "2")]
    pub next_inode: u64,
    #[prost(uint64, tag = "3")]
    pub next_block: u64,
    #[prost(uint64, tag = "4")]
    pub next_stamp: u64,
    #[prost(uint64, tag = "5")]
    pub first_block: u64,
}

#[derive(Message)]
pub struct RangeRow {
    #[prost(uint64, tag = "1")]
    pub end: u64,
}

#[derive(Message)]
pub struct InodeRow {
    /// Zero for the root, and for the top of a deleted subtree.
    #[prost(uint64, tag = "1")]
    pub parent: u64,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(bool, tag = "3")]
    pub directory: bool,
    #[prost(string, tag = "4")]
    pub owner: String,
    #[prost(string, tag = "5")]
    pub group: String,
    #[prost(uint32, tag = "6")]
    pub mode: u32,
    #[prost(uint64, tag = "7")]
    pub modified: u64,
    #[prost(uint64, tag = "8")]
    pub accessed: u64,
    #[prost(uint32, tag = "9")]
    pub replication: u32,
    #[prost(uint64, tag = "10")]
    pub block_size: u64,
}

#[derive(Message)]
pub struct Extras {
    #[prost(message, repeated, tag = "1")]
    pub acl: Vec<StoredAclEntry>,
    #[prost(message, repeated, tag = "2")]
    pub xattrs: Vec<XAttr>,
}

#[derive(Message)]
pub struct BlockRow {
    #[prost(uint64, tag = "1")]
    pub file: u64,
    #[prost(uint32, tag = "2")]
    pub position: u32,
    #[prost(uint64, tag = "3")]
    pub stamp: u64,
    #[prost(uint64, tag = "4")]
    pub len: u64,
}

#[derive(Message)]
pub struct LeaseRow {
    #[prost(string, tag = "1")]
    pub holder: String,
    #[prost(string, tag = "2")]
    pub machine: String,
    #[prost(string, tag = "3")]
    pub user: String,
    #[prost(message, optional, tag = "4")]
    pub block: Option<OpenBlockRow>,
}

#[derive(Message)]
pub struct OpenBlockRow {
    #[prost(bytes, tag = "1")]
    pub pipeline: Vec<u8>,
    #[prost(uint64, tag = "2")]
    pub floor: u64,
    #[prost(uint64, optional, tag = "3")]
    pub recovery: Option<u64>,
    #[prost(bool, tag = "4")]
    pub truncating: bool,
}

#[derive(Message)]
pub struct RetryRow {
    #[prost(bytes, tag = "1")]
    pub call: Vec<u8>,
    #[prost(uint64, tag = "2")]
    pub time: u64,
    #[prost(message, required, tag = "3")]
    pub outcome: Outcome,
}

#[derive(Message)]
pub struct DatanodeRow {
    #[prost(enumeration = "AdminState", tag = "1")]
    pub state: i32,
}

impl Namespace {
    /// The value that the row `key` should have now, or `None` if there should be no such row.
    pub(super) fn row(&self, key: Key) -> Option<Vec<u8>> {
        Some(match key {
            Key::Counters => {
                let super::ids::Ids { next_inode, next_block, next_stamp, first_block, .. } = self.ids;
                CountersRow { format: FORMAT, next_inode, next_block, next_stamp, first_block }.encode_to_vec()
            }
            Key::Range(start) => RangeRow { end: *self.ids.ranges.get(&start)? }.encode_to_vec(),
            Key::Inode(id) => self.inode_row(self.tree.find(id)?).encode_to_vec(),
            Key::Extras(id, part) => {
                self.extras(self.tree.find(id)?).encode_to_vec().chunks(PART_BYTES).nth(part.into())?.to_vec()
            }
            Key::Block(id) => {
                let indexed = self.indexed(id)?;
                let (file, position) = (&self.tree[indexed.file], indexed.position);
                let block = file.blocks()[position as usize];
                BlockRow { file: file.id.0, position, stamp: block.stamp.0, len: block.len }.encode_to_vec()
            }
            Key::Lease(id) => self.lease_row(id)?.encode_to_vec(),
            Key::Retry(number) => {
                let retry = self.retries.get(number)?;
                RetryRow { call: retry.call.to_vec(), time: retry.time, outcome: retry.outcome }.encode_to_vec()
            }
            Key::Datanode(node) => DatanodeRow { state: (*self.admin_states.get(&node)?).into() }.encode_to_vec(),
            Key::Token(id) => self.tokens.get(&id)?.encode_to_vec(),
        })
    }

    /// How many rows an inode's ACL and extended attributes take.
    pub(super) fn extras_rows(&self, slot: Slot) -> u8 {
        let rows = self.extras(slot).encoded_len().div_ceil(PART_BYTES);
        rows.try_into().expect("the limits keep extras under a megabyte")
    }

    fn extras(&self, slot: Slot) -> Extras {
        let inode = &self.tree[slot];
        let acl = inode.attributes.acl.iter().map(Into::into).collect();
        Extras { acl, xattrs: self.xattrs.get(&inode.id).cloned().unwrap_or_default() }
    }

    fn inode_row(&self, slot: Slot) -> InodeRow {
        let inode = &self.tree[slot];
        InodeRow {
            parent: inode.parent.map_or(0, |parent| self.tree[parent].id.0),
            name: inode.name.as_str().to_owned(),
            directory: inode.is_directory(),
            owner: inode.attributes.owner.clone(),
            group: inode.attributes.group.clone(),
            mode: inode.attributes.mode.into(),
            modified: inode.modified,
            accessed: inode.accessed,
            replication: inode.attributes.replication.into(),
            block_size: inode.attributes.block_size,
        }
    }

    fn lease_row(&self, id: InodeId) -> Option<LeaseRow> {
        let lease = self.leases.get(&id)?.clone();
        let block = lease.block.map(|open| OpenBlockRow {
            pipeline: pack_nodes(&open.pipeline),
            floor: open.floor,
            recovery: open.recovery.map(|stamp| stamp.0),
            truncating: open.truncating,
        });
        Some(LeaseRow { holder: lease.holder, machine: lease.machine, user: lease.user, block })
    }
}
