//! The stored forms of the values that both commands and rows hold.

use dfs_protocol::acl::{Access, AclEntry, AclKind, AclScope};
use dfs_protocol::xattr::{XAttrName, XAttrNamespace};
use dfs_protocol::{Block, BlockId, Error, Generation, NodeId, Result};
use prost::Message;
use uuid::Uuid;

/// A value is stored as its position in one of these lists, which may only grow at the end.
const ACL_KINDS: [AclKind; 4] = [AclKind::User, AclKind::Group, AclKind::Mask, AclKind::Other];
const XATTR_NAMESPACES: [XAttrNamespace; 5] = {
    use XAttrNamespace::*;
    [User, Trusted, Security, System, Raw]
};

fn number_of<T: PartialEq>(list: &[T], value: T) -> u32 {
    list.iter().position(|listed| *listed == value).expect("the list is complete") as u32
}

fn numbered<T: Copy>(list: &[T], number: u32) -> Result<T> {
    list.get(number as usize).copied().ok_or_else(|| Error::io(format!("{number} is no kind of ACL entry or xattr")))
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct StoredBlock {
    #[prost(uint64, tag = "1")]
    pub id: u64,
    #[prost(uint64, tag = "2")]
    pub stamp: u64,
    #[prost(uint64, tag = "3")]
    pub len: u64,
}

impl From<Block> for StoredBlock {
    fn from(block: Block) -> Self {
        Self { id: block.id.0, stamp: block.stamp.0, len: block.len }
    }
}

impl From<StoredBlock> for Block {
    fn from(block: StoredBlock) -> Self {
        Self { id: BlockId(block.id), stamp: Generation(block.stamp), len: block.len }
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct StoredAclEntry {
    #[prost(bool, tag = "1")]
    default: bool,
    #[prost(uint32, tag = "2")]
    kind: u32,
    #[prost(string, optional, tag = "3")]
    name: Option<String>,
    #[prost(uint32, tag = "4")]
    access: u32,
}

impl From<&AclEntry> for StoredAclEntry {
    fn from(entry: &AclEntry) -> Self {
        Self {
            default: entry.scope == AclScope::Default,
            kind: number_of(&ACL_KINDS, entry.kind),
            name: entry.name.clone(),
            access: entry.access.bits().into(),
        }
    }
}

impl TryFrom<&StoredAclEntry> for AclEntry {
    type Error = Error;

    fn try_from(entry: &StoredAclEntry) -> Result<Self> {
        Ok(Self {
            scope: if entry.default { AclScope::Default } else { AclScope::Access },
            kind: numbered(&ACL_KINDS, entry.kind)?,
            name: entry.name.clone(),
            access: Access::from_bits(entry.access),
        })
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct StoredToken {
    #[prost(uint32, tag = "1")]
    pub id: u32,
    #[prost(string, tag = "2")]
    pub user: String,
    #[prost(uint64, tag = "3")]
    pub issued: u64,
    #[prost(uint64, tag = "4")]
    pub expires: u64,
    #[prost(bool, tag = "5")]
    pub jobs: bool,
}

/// An extended attribute.
#[derive(Clone, PartialEq, Message)]
pub struct XAttr {
    #[prost(uint32, tag = "1")]
    namespace: u32,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(bytes, tag = "3")]
    pub value: Vec<u8>,
}

impl XAttr {
    pub fn new(XAttrName { namespace, name }: XAttrName, value: Vec<u8>) -> Self {
        Self { namespace: number_of(&XATTR_NAMESPACES, namespace), name, value }
    }

    pub fn name(&self) -> Result<XAttrName> {
        Ok(XAttrName { namespace: numbered(&XATTR_NAMESPACES, self.namespace)?, name: self.name.clone() })
    }

    pub(super) fn has_name_of(&self, other: &Self) -> bool {
        (self.namespace, &self.name) == (other.namespace, &other.name)
    }
}

/// A list of nodes is stored as their 16-byte ids, one after another.
pub fn pack_nodes(nodes: &[NodeId]) -> Vec<u8> {
    nodes.iter().flat_map(|node| node.0.into_bytes()).collect()
}

pub fn unpack_nodes(packed: &[u8]) -> Vec<NodeId> {
    packed.as_chunks().0.iter().map(|&bytes| NodeId(Uuid::from_bytes(bytes))).collect()
}
