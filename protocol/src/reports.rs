//! What namenodes and datanodes say to each other, as JSON over HTTP.
//!
//! A datanode registers with every namenode, reports all that it holds, and from then on reports changes. Its
//! heartbeat is a long poll, so an order reaches it as soon as it is given.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Block, BlockId, ClusterId, Config, Datanode, Error, Generation, NodeId, Result, Secret};

/// On a namenode: [`Registration`] gives [`Welcome`].
pub const REGISTER: &str = "/internal/v1/datanodes/register";
/// On a namenode: [`Heartbeat`] gives [`Orders`].
pub const HEARTBEAT: &str = "/internal/v1/datanodes/heartbeat";
/// On a namenode: takes a [`Report`].
pub const REPORT: &str = "/internal/v1/datanodes/report";
/// On a datanode: [`Fence`] gives an optional [`Fenced`].
pub const FENCE: &str = "/internal/v1/replicas/fence";
/// On a datanode: takes the [`Block`] that a fenced replica is to become.
pub const SETTLE: &str = "/internal/v1/replicas/settle";

/// The most replicas that one [`Report`] names.
pub const REPORT_PAGE: usize = 10_000;

/// The silence after which a datanode's blocks and tasks go elsewhere.
pub fn dead_after(config: &Config) -> Result<Duration> {
    const KEY: &str = "dfs.namenode.dead-after";
    match config.duration(KEY, Duration::from_secs(1))? {
        short if short < Duration::from_millis(100) => Err(Error::illegal(format!("{KEY} must be at least 100ms"))),
        silence => Ok(silence),
    }
}

/// A datanode's first word. The namenode forgets what the node held before, and awaits a full report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Registration {
    pub node: Datanode,
    /// The cluster that its directories belong to, unless they are new.
    pub cluster: Option<ClusterId>,
    pub load: Load,
}

/// A namenode's answer to a [`Registration`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Welcome {
    pub cluster: ClusterId,
    /// Only for a datanode that showed no secret, which is therefore on loopback and run by the namenode's OS user.
    pub secret: Option<Secret>,
    pub session: Session,
    /// The longest that the datanode may stay silent, and that a heartbeat is held.
    pub pulse: Duration,
    /// The term in which this namenode leads, if it does.
    pub term: Option<u64>,
}

/// One registration. A namenode that no longer knows it answers `NotFound`, and the datanode registers again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    pub node: NodeId,
    pub number: u64,
}

/// Disk space, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Usage {
    pub capacity: u64,
    /// What replicas take.
    pub used: u64,
    /// What replicas may still take.
    pub remaining: u64,
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |total, part| Self {
            capacity: total.capacity.saturating_add(part.capacity),
            used: total.used.saturating_add(part.used),
            remaining: total.remaining.saturating_add(part.remaining),
        })
    }
}

/// How full and how busy a datanode is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Load {
    pub usage: Usage,
    /// Open data-transfer connections.
    pub transfers: u32,
    pub failed_dirs: u32,
    pub traffic: Traffic,
}

/// The bytes of blocks that a datanode has moved since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    pub read: u64,
    pub written: u64,
}

/// A sign of life, and a request for orders.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    pub session: Session,
    pub load: Load,
    /// The last term that this namenode named. News of another ends the poll.
    pub term: Option<u64>,
    /// The last batch of orders that was carried out. A later one is sent again until it is named here.
    pub batch: u64,
}

/// A namenode's answer to a [`Heartbeat`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Orders {
    /// The term in which this namenode leads. Each new one calls for a full report. A follower gives no orders.
    pub term: Option<u64>,
    pub batch: u64,
    pub orders: Vec<Order>,
}

/// What a leader tells a datanode to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// Delete the replica if it has exactly this stamp and length. Report on it either way.
    Delete(Block),
    /// Report on the replica.
    Recheck(BlockId),
    /// Read the replica through, and report it if it fails its checksums.
    Verify(BlockId),
    /// Send the replica down a pipeline of these nodes, and report how that ended.
    Copy { block: Block, targets: Vec<Datanode> },
}

/// The present state of some replicas. Those that are being written are left out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub session: Session,
    /// Rises with each report of a session, so that a late duplicate changes nothing.
    pub sequence: u64,
    pub load: Load,
    pub changes: Changes,
    /// Set on the last page of a full report.
    pub completes: Option<FullReport>,
}

/// The body of a [`Report`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Changes {
    pub held: Vec<Block>,
    /// Held, but known to fail their checksums.
    pub damaged: Vec<Block>,
    pub gone: Vec<BlockId>,
    pub copies: Vec<CopyOutcome>,
}

/// Marks the end of a list of all that a datanode holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FullReport {
    /// The datanode refused orders from earlier terms before it began the list.
    pub term: Option<u64>,
}

/// How an [`Order::Copy`] ended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CopyOutcome {
    pub block: Block,
    /// Every target has the replica on disk.
    pub stored: bool,
}

/// The first step of recovery: stop the block's writer, and refuse any other below the new stamp.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Fence {
    pub block: BlockId,
    pub stamp: Generation,
}

/// A replica that no writer can change any more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fenced {
    pub block: Block,
    /// It has not been through a restart or a failed sync, so it holds every byte that its node ever acknowledged.
    pub complete: bool,
}
