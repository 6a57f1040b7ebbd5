//! What operators' commands and the namenode say to each other, as JSON over HTTP.
//!
//! Each route acts as the user in `?user.name=`, or else as the caller's OS user. All are the superuser's, but
//! for [`FSCK`] and the list of [`DATANODES`].

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::NodeId;
use crate::reports::Usage;

/// GET with a [`FsckQuery`] gives one [`Finding`] on each line.
pub const FSCK: &str = "/api/v1/fsck";
/// GET gives a [`Report`].
pub const REPORT: &str = "/api/v1/admin/report";
/// GET with a [`NodeFilter`] gives pages of [`NodeReport`]s. POST takes a [`Decision`].
pub const DATANODES: &str = "/api/v1/admin/datanodes";
/// POST takes [`Balancing`], and gives [`Balanced`] at the end. Closing the connection stops it.
pub const BALANCE: &str = "/api/v1/admin/balance";
/// POST gives an image of the metadata.
pub const BACKUP: &str = "/api/v1/admin/backup";
/// POST has the [newer replicas](NodeReport::newer_replicas) deleted, and gives their number.
pub const DISCARD_NEWER: &str = "/api/v1/admin/discard-newer";

/// What to check.
#[derive(Clone, Debug, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FsckQuery {
    pub path: String,
    /// Describes every file and block, and not only those at risk.
    #[serde(default)]
    pub all: bool,
}

/// One line of the answer to a [`FsckQuery`]. The last is `Totals` or `Failure`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    File(FileCheck),
    Totals(Totals),
    Failure(String),
}

/// A file and the state of its blocks.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FileCheck {
    pub path: String,
    pub length: u64,
    pub replication: u16,
    pub open: bool,
    /// That of its worst block.
    pub health: Health,
    pub blocks: Vec<BlockCheck>,
}

/// A block, and the nodes that can serve it now.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BlockCheck {
    pub name: String,
    /// Its place in the file, from 0.
    pub index: usize,
    pub length: u64,
    pub health: Health,
    pub replicas: Vec<Holder>,
}

/// Where a replica lies.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Holder {
    pub address: String,
    pub rack: String,
}

/// How a block stands, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    #[default]
    Healthy,
    OverReplicated,
    /// Its replicas share one rack, although the cluster has more.
    MisReplicated,
    UnderReplicated,
    /// Every replica fails its checksums somewhere.
    Corrupt,
    /// No node that answers holds it.
    Missing,
}

impl Health {
    /// Whether it is less safe than its file asks.
    pub fn is_at_risk(self) -> bool {
        self >= Self::MisReplicated
    }

    /// Whether it cannot be read whole.
    pub fn is_lost(self) -> bool {
        self >= Self::Corrupt
    }
}

/// Blocks, counted by [`Health`].
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct BlockCounts {
    pub blocks: u64,
    pub over_replicated: u64,
    pub mis_replicated: u64,
    pub under_replicated: u64,
    pub corrupt: u64,
    pub missing: u64,
}

impl AddAssign<Health> for BlockCounts {
    fn add_assign(&mut self, health: Health) {
        self.blocks += 1;
        match health {
            Health::Healthy => {}
            Health::OverReplicated => self.over_replicated += 1,
            Health::MisReplicated => self.mis_replicated += 1,
            Health::UnderReplicated => self.under_replicated += 1,
            Health::Corrupt => self.corrupt += 1,
            Health::Missing => self.missing += 1,
        }
    }
}

/// All that a check has seen.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Totals {
    pub directories: u64,
    pub files: u64,
    pub open_files: u64,
    pub bytes: u64,
    #[serde(flatten)]
    pub counts: BlockCounts,
    /// Some datanodes have yet to report, so blocks may look worse than they are.
    pub awaiting_datanodes: bool,
}

/// The cluster as a whole.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Report {
    /// `HOST:PORT`.
    pub leader: String,
    pub safe_mode: bool,
    /// Repair is held back until some datanodes have reported, or have been silent for long enough.
    pub awaiting_datanodes: bool,
    /// Of the live nodes.
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(flatten)]
    pub counts: BlockCounts,
    /// The copies under way.
    pub copying: usize,
    pub datanodes: Vec<NodeReport>,
}

/// One datanode.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeReport {
    pub id: NodeId,
    /// `IP:PORT`.
    pub address: String,
    pub host: String,
    pub rack: String,
    pub state: NodeState,
    pub live: bool,
    #[serde(flatten)]
    pub usage: Usage,
    pub replicas: u64,
    /// Those written after the backup that this namenode was restored from. They are kept, but belong to no file.
    pub newer_replicas: usize,
    pub transfers: u32,
    pub failed_dirs: u32,
    /// Since the epoch. None if it has not been heard since this namenode started.
    pub last_contact_ms: Option<u64>,
    /// While it is being decommissioned, how many blocks still depend on it.
    pub blocks_to_move: Option<usize>,
}

impl NodeReport {
    /// Whether it is anything but live, in service and with all its disks.
    pub fn is_troubled(&self) -> bool {
        self.state != NodeState::Live || self.failed_dirs > 0
    }
}

/// Which datanodes to list.
#[derive(Clone, Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct NodeFilter {
    /// Only those of this rack.
    rack: Option<String>,
    /// Only those whose state is not `live`, or that have a failed disk.
    #[serde(default)]
    troubled: bool,
}

impl NodeFilter {
    /// Whether `node` is one of them.
    pub fn admits(&self, node: &NodeReport) -> bool {
        self.rack.as_ref().is_none_or(|rack| *rack == node.rack) && (!self.troubled || node.is_troubled())
    }
}

/// What a datanode is to the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    Live,
    /// It was live before this namenode started, and still has time to register.
    Awaited,
    Dead,
    Decommissioning,
    /// It can be switched off, or has been.
    Decommissioned,
}

/// What an operator wants done with a datanode.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Decommission(NodeId),
    Recommission(NodeId),
    Forget(NodeId),
}

/// Asks for replicas to be spread in proportion to the nodes' capacities.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Balancing {
    /// How far a node may be from its share, in percent of that share.
    pub threshold: f64,
}

/// What a balance has done.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Balanced {
    /// Every node is within the threshold.
    pub balanced: bool,
    pub moved_blocks: u64,
    pub moved_bytes: u64,
    pub failed_moves: u64,
}
