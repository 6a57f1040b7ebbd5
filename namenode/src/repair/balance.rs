//! Balancing: moves replicas from nodes above their share of the data to nodes below it.
//!
//! A move is a copy, after which the planner trims the surplus replica. So it is as safe as any other deletion.

use dfs_protocol::BlockId;
use dfs_protocol::admin::Balanced;
use foldhash::HashMap;

use super::diagnosis::Patient;
use super::planner::PAGE;
use super::view::{Catalog, Topology};
use crate::cluster::{Slot, State};

enum Phase {
    /// Adds up what each node holds. What nodes report lags behind deletions, and includes replicas that cannot move.
    Weighing,
    Moving,
    Finishing,
}

struct Move {
    from: Slot,
    to: Slot,
    len: u64,
}

#[derive(Clone, Copy, Default)]
struct Scale {
    /// Bytes held, counting the moves under way as done.
    held: i128,
    /// None for a node that takes no part.
    share: Option<i128>,
}

pub struct Balance {
    /// How far a node may be from its share, as a fraction of it.
    threshold: f64,
    phase: Phase,
    cursor: Option<BlockId>,
    scales: Vec<Scale>,
    moves: HashMap<BlockId, Move>,
    outcome: Balanced,
}

impl Balance {
    pub fn new(threshold: f64) -> Self {
        let (moves, outcome) = Default::default();
        Self { threshold, phase: Phase::Weighing, cursor: None, scales: Vec::new(), moves, outcome }
    }

    /// What was done, once all is.
    pub fn outcome(&self) -> Option<Balanced> {
        let over = matches!(self.phase, Phase::Finishing) && self.moves.is_empty();
        over.then(|| Balanced { balanced: self.is_level(), ..self.outcome })
    }

    /// Orders moves on the streams that repair has left free. True if it has more to do at once.
    pub fn step(&mut self, catalog: &impl Catalog, state: &mut State, topology: &mut Topology) -> bool {
        self.scales.resize(self.scales.len().max(topology.nodes.len()), Scale::default());
        let page = catalog.page(self.cursor, PAGE);
        match self.phase {
            Phase::Weighing if page.is_empty() => {
                self.divide(topology);
                (self.phase, self.cursor) = (Phase::Moving, None);
            }
            Phase::Weighing => {
                for (block, _) in page.iter().filter_map(|id| catalog.closed(*id)) {
                    state.good(block.id).for_each(|slot| self.scale(slot).held += i128::from(block.len));
                }
                self.cursor = page.last().copied();
            }
            Phase::Moving if page.is_empty() || self.is_level() => self.phase = Phase::Finishing,
            Phase::Moving => {
                for id in page {
                    let block = catalog.closed(id).filter(|_| !state.copies().contains_key(&id));
                    if block.is_some_and(|block| !self.try_move(Patient::new(block, state, topology), state, topology))
                    {
                        return false;
                    }
                    self.cursor = Some(id);
                }
            }
            Phase::Finishing => return false,
        }
        true
    }

    /// If a move of the block has just succeeded, the node that it was from.
    pub fn end_move(&mut self, id: BlockId, state: &State) -> Option<Slot> {
        if state.copies().contains_key(&id) {
            return None;
        }
        let Move { from, to, len } = self.moves.remove(&id)?;
        if state.good(id).any(|slot| slot == to) {
            self.outcome.moved_blocks += 1;
            self.outcome.moved_bytes += len;
            return Some(from);
        }
        self.outcome.failed_moves += 1;
        self.shift(to, from, len);
        None
    }

    fn scale(&mut self, slot: Slot) -> &mut Scale {
        &mut self.scales[usize::from(slot.0)]
    }

    fn shift(&mut self, from: Slot, to: Slot, len: u64) {
        self.scale(from).held -= i128::from(len);
        self.scale(to).held += i128::from(len);
    }

    /// Gives each node a share of the data in proportion to its capacity.
    fn divide(&mut self, topology: &Topology) {
        let members: Vec<_> = topology.slots().filter(|(_, node)| node.sure && node.in_service).collect();
        let held: i128 = members.iter().map(|(slot, _)| self.scale(*slot).held).sum();
        let capacity: f64 = members.iter().map(|(_, node)| node.capacity as f64).sum();
        for (slot, node) in members {
            self.scale(slot).share = Some((held as f64 * node.capacity as f64 / capacity.max(1.0)) as i128);
        }
    }

    /// How far a node is above its share, and whether that is too far either way.
    fn excess(&self, slot: usize) -> (i128, bool) {
        let Scale { held, share: Some(share) } = self.scales[slot] else { return (0, false) };
        (held - share, (held - share).abs() as f64 > share as f64 * self.threshold)
    }

    fn is_level(&self) -> bool {
        (0..self.scales.len()).all(|slot| !self.excess(slot).1)
    }

    /// Moves the block if that helps. False if it would, but the nodes are busy.
    fn try_move(&mut self, patient: Patient, state: &mut State, topology: &mut Topology) -> bool {
        let (block, index) = (patient.block, |slot: Slot| usize::from(slot.0));
        let settled = patient.serving.len() == patient.wanted && state.unfit(block.id).is_empty();
        let fullest = patient.serving.iter().copied().max_by_key(|slot| self.excess(index(*slot)).0);
        let Some(from) = fullest.filter(|_| settled && patient.good.iter().all(|slot| topology.node(*slot).sure))
        else {
            return true;
        };
        let (over, too_full) = self.excess(index(from));
        if over <= 0 {
            return true;
        }
        let racks = topology.racks_of(patient.serving.iter().copied()).min(2);
        let others: Vec<_> = patient.serving.iter().copied().filter(|slot| *slot != from).collect();
        let keeps_racks = topology.racks_of(others.iter().copied()) >= racks;
        let helps = |to: &Slot| {
            let (excess, too_empty) = self.excess(index(*to));
            (too_full || too_empty)
                && excess < 0
                && i128::from(block.len) < over - excess
                && topology.able[index(*to)].room >= block.len
                && !patient.good.contains(to)
                && (keeps_racks || others.iter().all(|other| topology.node(*other).rack != topology.node(*to).rack))
        };
        let targets: Vec<_> = topology.slots().map(|(slot, _)| slot).filter(helps).collect();
        let free = targets.iter().copied().filter(|to| topology.free[index(*to)].room >= block.len);
        let to = free.min_by_key(|to| self.excess(index(*to)).0);
        let source = patient.good.iter().copied().find(|slot| topology.can_send(*slot));
        let (Some(source), Some(to)) = (source, to) else { return targets.is_empty() };
        topology.occupy(source, &[to], block.len);
        state.order_copy(block, source, vec![to]);
        self.shift(from, to, block.len);
        self.moves.insert(block.id, Move { from, to, len: block.len });
        true
    }
}
