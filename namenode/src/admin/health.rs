//! How a block stands for its readers now. A node that has just died counts for nothing here, though repair waits.

use std::time::Instant;

use dfs_protocol::admin::Health;
use dfs_protocol::{Block, NodeId};

use crate::cluster::{Fault, Slot, State};
use crate::namespace::Namespace;
use crate::repair::Topology;

pub struct Examiner<'a> {
    pub state: &'a State,
    topology: Topology,
    now: Instant,
}

impl<'a> Examiner<'a> {
    pub fn new(namespace: &Namespace, state: &'a State) -> Self {
        let now = Instant::now();
        Self { state, topology: Topology::of(state, namespace, 0, now), now }
    }

    /// The block's health, and the nodes that can serve it. An open block has a `pipeline`.
    pub fn examine(&self, block: Block, replication: u16, pipeline: Option<&[NodeId]>) -> (Health, Vec<Slot>) {
        let answers = |slot: &Slot| self.state.is_responsive(self.state.node(*slot), self.now);
        let damaged = || self.state.unfit(block.id).iter().filter(|it| it.fault == Fault::Damaged);
        let lost = || if damaged().next().is_some() { Health::Corrupt } else { Health::Missing };
        if let Some(pipeline) = pipeline {
            let holders = pipeline.iter().filter_map(|id| self.state.slot(*id)).filter(answers);
            let holders: Vec<_> = holders.filter(|slot| damaged().all(|it| it.slot != *slot)).collect();
            return (if holders.is_empty() && block.len > 0 { lost() } else { Health::Healthy }, holders);
        }
        let holders: Vec<_> = self.state.good(block.id).filter(answers).collect();
        let serving = || holders.iter().copied().filter(|slot| self.topology.node(*slot).in_service);
        let health = match (serving().count(), usize::from(replication)) {
            _ if holders.is_empty() => lost(),
            (count, wanted) if count < wanted => Health::UnderReplicated,
            (_, 2..) if self.topology.racks > 1 && self.topology.racks_of(serving()) < 2 => Health::MisReplicated,
            (count, wanted) if count > wanted => Health::OverReplicated,
            _ => Health::Healthy,
        };
        (health, holders)
    }
}
