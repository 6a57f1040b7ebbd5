//! The numbers that name blocks, their versions and files.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{ClusterId, proto};

macro_rules! number {
    ($(#[$doc:meta])* $name:ident, $format:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, $format, self.0)
            }
        }
    };
}

number!(
    /// Names a block. An id is never used twice.
    BlockId,
    "blk_{}"
);
number!(
    /// A block's generation stamp. It rises when a pipeline is rebuilt, which exposes the replicas left behind.
    Generation,
    "{}"
);
number!(
    /// Names a file or directory, whatever it is renamed to.
    InodeId,
    "{}"
);

/// One version of a block. A replica is good only if both its stamp and its length match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Block {
    pub id: BlockId,
    pub stamp: Generation,
    pub len: u64,
}

impl Block {
    /// The wire form, in which the cluster's id serves as Hadoop's block pool id.
    pub fn to_proto(self, cluster: ClusterId) -> proto::ExtendedBlock {
        proto::ExtendedBlock {
            pool_id: cluster.to_string(),
            block_id: self.id.0,
            generation_stamp: self.stamp.0,
            num_bytes: Some(self.len),
        }
    }
}

impl From<&proto::ExtendedBlock> for Block {
    fn from(block: &proto::ExtendedBlock) -> Self {
        Self { id: BlockId(block.block_id), stamp: Generation(block.generation_stamp), len: block.num_bytes() }
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.id, self.stamp)
    }
}
