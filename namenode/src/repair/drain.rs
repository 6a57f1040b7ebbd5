//! Decommissioning: finds the blocks that still depend on a leaving node, and knows when there are none.

use std::time::{Duration, Instant};

use dfs_protocol::{BlockId, NodeId};
use foldhash::HashMap;

use super::diagnosis::Patient;
use super::planner::PAGE;
use super::view::{Catalog, Topology};
use crate::cluster::{Slot, State};
use crate::namespace::AdminState;

/// A block that asks for more replicas than there are nodes left lets a node go once it has this many.
const PLENTY: usize = 3;
/// The rest between passes: a fixed part, and a part for each block that keeps the passes cheap beside the copying.
const REST: Duration = Duration::from_millis(200);
const REST_PER_BLOCK: Duration = Duration::from_micros(50);

#[derive(Default)]
pub struct Drains(HashMap<NodeId, Drain>);

/// Passes over a node's blocks: over all of them, then over those that depend on it, and over all again to be sure.
#[derive(Default)]
struct Drain {
    unchecked: Vec<BlockId>,
    dependent: Vec<BlockId>,
    /// This pass covers everything, and no writer can add to that.
    conclusive: bool,
    /// The blocks of this pass are not known to the planner.
    fresh: bool,
    rest_until: Option<Instant>,
    remaining: usize,
    finished: bool,
}

impl Drains {
    /// Checks some blocks, and adds those that need copies to `found`. True if it has more to do at once.
    pub fn step(
        &mut self,
        catalog: &impl Catalog,
        state: &State,
        topology: &Topology,
        now: Instant,
        found: &mut Vec<BlockId>,
    ) -> bool {
        let leaving = topology.slots().filter(|(_, node)| node.sure && !node.in_service);
        let leaving = leaving.map(|(slot, _)| (slot, state.node(slot).datanode.id));
        let leaving = leaving.filter(|(_, id)| catalog.admin_state(*id) == AdminState::Decommissioning);
        let mut known = std::mem::take(&mut self.0);
        let mut busy = false;
        for (slot, id) in leaving {
            let mut drain = known.remove(&id).unwrap_or_default();
            if !drain.finished && drain.rest_until.is_none_or(|end| end <= now) {
                busy |= drain.step(slot, catalog, state, topology, now, found);
            }
            self.0.insert(id, drain);
        }
        busy
    }

    /// The nodes that can be switched off.
    pub fn finished(&self) -> impl Iterator<Item = NodeId> {
        self.0.iter().filter(|(_, drain)| drain.finished).map(|(id, _)| *id)
    }

    /// How many blocks depended on the node at the last count.
    pub fn remaining(&self, node: NodeId) -> Option<usize> {
        self.0.get(&node).map(|drain| drain.remaining)
    }
}

impl Drain {
    fn step(
        &mut self,
        slot: Slot,
        catalog: &impl Catalog,
        state: &State,
        topology: &Topology,
        now: Instant,
        found: &mut Vec<BlockId>,
    ) -> bool {
        if self.unchecked.is_empty() {
            self.fresh = self.dependent.is_empty();
            self.conclusive = self.fresh && !catalog.is_writing_to(state.node(slot).datanode.id);
            self.unchecked = if self.fresh { state.blocks_on(slot) } else { std::mem::take(&mut self.dependent) };
        }
        let staying = topology.nodes.iter().filter(|node| node.live && node.in_service).count();
        for id in self.unchecked.split_off(self.unchecked.len().saturating_sub(PAGE)) {
            let Some(patient) = catalog.closed(id).map(|block| Patient::new(block, state, topology)) else { continue };
            let safe = patient.serving.iter().filter(|slot| topology.node(**slot).sure).count();
            if safe < patient.wanted.min(staying.max(PLENTY)) && patient.good.contains(&slot) {
                self.dependent.push(id);
                found.extend(self.fresh.then_some(id));
            }
        }
        if !self.unchecked.is_empty() {
            return true;
        }
        self.remaining = self.dependent.len();
        self.finished = self.conclusive && self.remaining == 0;
        let size = if self.remaining == 0 && self.fresh { state.node(slot).replicas } else { self.remaining as u64 };
        self.rest_until = Some(now + REST + REST_PER_BLOCK.mul_f64(size as f64));
        false
    }
}
