//! What many inodes have in common, stored once for all of them.

use std::sync::Arc;

use dfs_protocol::acl::AclEntry;
use hashbrown::HashSet;

pub const STICKY: u16 = 0o1000;
/// HDFS has no set-user-id or set-group-id bits.
pub const MODE_BITS: u16 = 0o1777;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    pub owner: String,
    pub group: String,
    /// With an access ACL, the group's bits are its mask.
    pub mode: u16,
    /// The entries that `mode` cannot express, in order: named users and all groups, then the whole default ACL.
    pub acl: Vec<AclEntry>,
    /// Zero for a directory.
    pub replication: u16,
    /// Zero for a directory.
    pub block_size: u64,
}

impl Attributes {
    pub fn is_sticky(&self) -> bool {
        self.mode & STICKY != 0
    }
}

/// One copy of each combination in use.
#[derive(Debug, Default)]
pub struct Interner {
    known: HashSet<Arc<Attributes>>,
    sweep_at: usize,
}

impl Interner {
    pub fn intern(&mut self, attributes: Attributes) -> Arc<Attributes> {
        if let Some(shared) = self.known.get(&attributes) {
            return shared.clone();
        }
        // Sweeping only when the set has doubled keeps the cost per insertion constant.
        if self.known.len() >= self.sweep_at {
            self.known.retain(|shared| Arc::strong_count(shared) > 1);
            self.sweep_at = self.known.len() * 2 + 64;
        }
        let shared = Arc::new(attributes);
        self.known.insert(shared.clone());
        shared
    }
}
