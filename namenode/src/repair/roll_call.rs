//! Holds repair back while datanodes report in, when a block that looks short may only not have been listed yet.

use std::time::{Duration, Instant};

use dfs_protocol::NodeId;
use foldhash::HashMap;

use crate::cluster::State;

pub struct RollCall {
    patience: Duration,
    /// The nodes that owe a report, and when each will be done without.
    awaited: HashMap<NodeId, Instant>,
    /// The end of the wait for nodes that nobody has a list of.
    strangers: Option<Instant>,
}

impl RollCall {
    /// Awaits the `expected` nodes, or any that may come if they are not known. A node gets the `patience` that a
    /// silent one gets before it is declared dead.
    pub fn new(expected: Option<Vec<NodeId>>, patience: Duration, now: Instant) -> Self {
        let strangers = expected.is_none().then_some(now + patience);
        Self { patience, strangers, awaited: expected.into_iter().flatten().map(|id| (id, now + patience)).collect() }
    }

    pub fn excuse(&mut self, node: NodeId) {
        self.awaited.remove(&node);
    }

    /// The time until which repair must wait unless reports come, if it must.
    pub fn awaits(&mut self, state: &State, now: Instant) -> Option<Instant> {
        // Registering again does not renew the wait, so a node that keeps crashing cannot stop all repair.
        for (_, node) in state.nodes().filter(|(slot, node)| node.is_live() && !state.has_reported_in_term(*slot)) {
            self.awaited.entry(node.datanode.id).or_insert(now + self.patience);
        }
        self.awaited.retain(|id, _| !state.slot(*id).is_some_and(|slot| state.has_reported_in_term(slot)));
        self.awaited.values().copied().chain(self.strangers).max().filter(|deadline| *deadline > now)
    }
}
