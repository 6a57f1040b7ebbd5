//! The namenode's view of its datanodes: who is alive, where replicas lie, and what each node has been told to do.
//!
//! All of it is soft state, rebuilt from reports. The namespace's lock is always taken before the cluster's.

mod holders;
pub mod judge;
pub mod placement;
mod recovery;
mod registry;
mod routes;
mod state;
mod targets;
#[cfg(test)]
mod tests;

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dfs_protocol::reports::{self, Usage};
use dfs_protocol::{Block, ClusterId, Config, Datanode, Guard, NodeId, Result, http};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

pub use self::registry::{Node, NodeStatus, Slot};
pub use self::state::{Fault, State, Unfit};
pub use self::targets::Wanted;
use crate::log::Log;

/// For this long after a start, a replica or a node that is not known may simply not have reported yet.
const REPORTING_IN: Duration = Duration::from_secs(10);

/// A handle on the view. Clones share it.
#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

struct Shared {
    log: Log,
    id: ClusterId,
    guard: Guard,
    http: http::Client,
    started: Instant,
    state: Arc<Mutex<State>>,
    /// Wakes all who wait for a node to register or report.
    heard: Notify,
}

impl Cluster {
    /// An empty view, which follows the blocks of `log`'s namespace from now on.
    pub fn new(log: Log, id: ClusterId, guard: Guard, config: &Config) -> Result<Self> {
        let state = Arc::new(Mutex::new(State::new(reports::dead_after(config)?)));
        let observer = state.clone();
        log.observe(Box::new(move |_, events| {
            let mut state = observer.lock();
            events.iter().for_each(|event| state.follow(event));
        }));
        let (http, started) = (http::Client::new(&guard.credentials()), Instant::now());
        Ok(Self(Arc::new(Shared { log, id, guard, http, started, state, heard: Notify::new() })))
    }

    /// Follows the leadership and declares silent nodes dead, until `shutdown`.
    pub async fn run(self, shutdown: CancellationToken) {
        let (mut leadership, mut replaced) = (self.0.log.elected(), self.0.log.replaced());
        loop {
            let term = *leadership.borrow_and_update();
            self.state().lead(term);
            let due = self.state().expire(Instant::now());
            tokio::select! {
                biased;
                () = shutdown.cancelled() => return,
                Ok(()) = replaced.changed() => self.state().start_over(),
                Ok(()) = leadership.changed() => {}
                () = tokio::time::sleep_until(due.into()) => {}
            }
        }
    }

    /// The view itself. Never take the namespace's lock while holding this.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }

    /// Waits until there may be new [suspects](State::take_suspects), or a node has come or gone. For one caller.
    pub async fn changed(&self) {
        let changed = self.state().changed.clone();
        changed.notified().await;
    }

    /// The live nodes with a good replica of a closed block: responsive ones first, otherwise by machine in random
    /// order. On one machine the head of the pipeline comes first, since only its replica stayed in the page cache.
    pub fn locations(&self, block: &Block) -> Vec<Datanode> {
        let (state, now) = (self.state(), Instant::now());
        let mut nodes: Vec<_> = state.good(block.id).map(|slot| state.node(slot)).collect();
        let shuffle = foldhash::quality::FixedState::with_seed(fastrand::u64(..));
        nodes.sort_by_key(|node| (!state.is_responsive(node, now), shuffle.hash_one(node.datanode.ip)));
        nodes.into_iter().map(|node| node.datanode.clone()).collect()
    }

    /// The live nodes whose replica is the right version but fails its checksums somewhere.
    pub fn corrupt_locations(&self, block: &Block) -> Vec<Datanode> {
        let state = self.state();
        let damaged = state.unfit(block.id).iter().filter(|it| it.fault == Fault::Damaged && it.replica == *block);
        damaged.map(|it| state.node(it.slot).datanode.clone()).collect()
    }

    /// Waits until each of these closed blocks has a location, but only while datanodes are still reporting in.
    pub async fn await_locations(&self, blocks: &[Block]) {
        let known = |state: &State| blocks.iter().all(|block| state.good(block.id).next().is_some());
        self.wait_until(self.0.started + REPORTING_IN, known).await;
        self.wait_until(Instant::now() + REPORTING_IN, |state| known(state) || !state.is_being_reported()).await;
    }

    /// As [`await_locations`](Self::await_locations), and gives the other replicas a moment too. A block that is
    /// opened again leaves behind every replica that is not known by then.
    pub async fn await_replicas(&self, block: Block) {
        let wanted = self.0.log.local(|namespace| namespace.block(block.id).map_or(0, |info| info.replication));
        let whole = |state: &State| state.good(block.id).count() >= wanted.into();
        self.wait_until(self.0.started + targets::REGISTERING, whole).await;
        self.await_locations(&[block]).await;
        self.wait_until(Instant::now() + REPORTING_IN, |state| whole(state) || !state.is_being_reported()).await;
    }

    /// Waits until all these nodes have registered, but only just after a start.
    pub async fn await_datanodes(&self, nodes: &[NodeId]) {
        let known = |count| move |state: &State| nodes.iter().filter_map(|id| state.slot(*id)).count() >= count;
        self.wait_until(self.0.started + targets::REGISTERING, known(nodes.len())).await;
        self.wait_until(self.0.started + REPORTING_IN, known(nodes.len().min(1))).await;
    }

    async fn wait_until(&self, deadline: Instant, done: impl Fn(&State) -> bool) {
        loop {
            let heard = self.0.heard.notified();
            if done(&self.state()) || Instant::now() >= deadline {
                return;
            }
            let _ = tokio::time::timeout_at(deadline.into(), heard).await;
        }
    }

    /// A node that has registered since the start, even if it has died since.
    pub fn datanode(&self, id: NodeId) -> Option<Datanode> {
        let state = self.state();
        state.slot(id).map(|slot| state.node(slot).datanode.clone())
    }

    /// The space of all live nodes.
    pub fn capacity(&self) -> Usage {
        self.state().nodes().filter(|(_, node)| node.is_live()).map(|(_, node)| node.load.usage).sum()
    }

    /// Every node that has registered since the start and has not been forgotten.
    pub fn nodes(&self) -> Vec<NodeStatus> {
        self.state().nodes().map(|(_, node)| node.status()).collect()
    }

    /// Follows up a reader's complaint that a replica fails its checksums.
    pub fn report_bad(&self, block: Block, node: NodeId) {
        self.0.log.local(|namespace| self.state().accuse(namespace, block, node));
    }
}
