//! What one block needs: copies, deletions, or nothing. Pure functions of the view.

use std::cmp::Reverse;

use dfs_protocol::Block;
use fastrand::Rng;

use super::view::Topology;
use crate::cluster::placement::{self, Placement};
use crate::cluster::{Fault, Slot, State};

/// Why a block is to be copied. The first comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    LastCopy,
    TwoCopies,
    Short,
    /// It has its replicas, but some are on nodes that are leaving.
    Leaving,
    /// It has its replicas, all in one rack.
    OneRack,
}

impl Urgency {
    pub const ALL: [Self; 5] = [Self::LastCopy, Self::TwoCopies, Self::Short, Self::Leaving, Self::OneRack];
}

/// A closed block and its good replicas.
pub struct Patient {
    pub block: Block,
    pub wanted: usize,
    pub good: Vec<Slot>,
    /// Those of `good` whose nodes are in service.
    pub serving: Vec<Slot>,
}

pub enum Targets {
    Found(Vec<Slot>),
    /// The right nodes are busy with other copies.
    Busy,
    /// No node can help until the cluster changes.
    None,
}

impl Patient {
    pub fn new((block, wanted): (Block, usize), state: &State, topology: &Topology) -> Self {
        let good: Vec<_> = state.good(block.id).collect();
        let serving = good.iter().copied().filter(|slot| topology.node(*slot).in_service).collect();
        Self { block, wanted, good, serving }
    }

    pub fn urgency(&self, topology: &Topology) -> Option<Urgency> {
        match self.good.len() {
            0 => None,
            1 if self.wanted > 1 => Some(Urgency::LastCopy),
            2 if self.wanted > 2 => Some(Urgency::TwoCopies),
            good if good < self.wanted => Some(Urgency::Short),
            _ if self.serving.len() < self.wanted => Some(Urgency::Leaving),
            _ if !self.spreads(&[], topology) => Some(Urgency::OneRack),
            _ => None,
        }
    }

    fn spreads(&self, targets: &[Slot], topology: &Topology) -> bool {
        let slots = self.serving.iter().chain(targets).copied();
        self.wanted < 2 || topology.racks < 2 || topology.racks_of(slots) >= 2
    }

    /// Where up to `limit` new replicas should go.
    pub fn targets(&self, limit: usize, state: &State, topology: &Topology, rng: &mut Rng) -> Targets {
        let index = |slot: &Slot| usize::from(slot.0);
        let existing: Vec<_> = self.serving.iter().map(index).collect();
        // A copy replaces a stale or damaged replica, but must not meet a deletion or overwrite a newer version.
        let barred = state.unfit(self.block.id).iter().filter(|it| matches!(it.fault, Fault::Newer | Fault::Deleting));
        let excluded: Vec<_> = barred.map(|it| index(&it.slot)).collect();
        let count = self.wanted.saturating_sub(existing.len()).clamp(1, limit);
        let wanted =
            Placement { count, size: self.block.len, existing: &existing, excluded: &excluded, preferred: &[] };
        let mut choose =
            |nodes| Vec::from_iter(placement::choose(nodes, wanted, rng).iter().map(|at| Slot(*at as u16)));

        // While replicas are still to come, a later one can bring the second rack.
        let ideal = |targets: &[Slot]| {
            !targets.is_empty() && (existing.len() + targets.len() < self.wanted || self.spreads(targets, topology))
        };
        let now = choose(&topology.free);
        if ideal(&now) {
            return Targets::Found(now);
        }
        let later = choose(&topology.able);
        match () {
            _ if ideal(&later) => Targets::Busy,
            _ if later.is_empty() || existing.len() >= self.wanted => Targets::None,
            _ if now.is_empty() => Targets::Busy,
            _ => Targets::Found(now),
        }
    }

    /// The replicas to delete, each as its node holds it; a surplus one on `first` goes before others. None if there
    /// are some, but too few of the replicas that would remain are sure.
    pub fn deletions(&self, first: Option<Slot>, state: &State, topology: &Topology) -> Option<Vec<(Slot, Block)>> {
        let unfit = state.unfit(self.block.id).iter().filter(|it| matches!(it.fault, Fault::Stale | Fault::Damaged));
        let mut doomed: Vec<_> = unfit.map(|it| (it.slot, it.replica)).collect();
        let mut kept = self.serving.clone();
        let needed = self.wanted.max(1);
        if kept.len() < needed {
            return Some(Vec::new());
        }
        while kept.len() > needed {
            let worth = |&slot: &Slot| {
                let node = topology.node(slot);
                let racks_left = topology.racks_of(kept.iter().copied().filter(|other| *other != slot));
                (Reverse(racks_left.min(2)), node.sure, Some(slot) != first, node.room)
            };
            let least = kept.iter().copied().min_by_key(worth).expect("there are more than are needed");
            kept.retain(|slot| *slot != least);
            doomed.push((least, self.block));
        }
        (doomed.is_empty() || kept.iter().all(|slot| topology.node(*slot).sure)).then_some(doomed)
    }
}
