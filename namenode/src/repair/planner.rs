//! Turns changes of the cluster into orders. Synchronous, with no clock and no I/O.
//!
//! A block that needs a copy waits in a queue at each node that could send it, so a node that frees a stream finds its
//! most endangered block at once. Nothing looks at a block again until something about it has changed.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::time::{Duration, Instant};

use dfs_protocol::BlockId;
use fastrand::Rng;
use foldhash::{HashMap, HashSet};

use super::balance::Balance;
use super::diagnosis::{Patient, Targets, Urgency};
use super::drain::Drains;
use super::roll_call::RollCall;
use super::view::{Catalog, NodeView, Topology};
use crate::cluster::{Slot, State};

/// The most blocks that one part of a round looks at, which bounds how long a round holds the locks.
pub const PAGE: usize = 1024;
/// The longest between rounds: a node falls silent without any event.
const IDLE: Duration = Duration::from_millis(500);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// How often parked blocks are looked at although no node has become more useful.
const UNPARK: Duration = Duration::from_mins(5);

/// A block's latest copy, until one succeeds.
struct Attempt {
    source: Slot,
    /// Empty once the copy is known to have failed.
    targets: Vec<Slot>,
    failures: u32,
    not_before: Instant,
}

/// The repair of one term.
pub struct Planner {
    pub roll_call: RollCall,
    pub drains: Drains,
    pub balance: Option<Balance>,
    /// How many times a block has been looked at.
    pub looks: u64,
    streams: usize,
    rng: Rng,
    unexamined: Vec<BlockId>,
    /// By source. An entry may be out of date, and is checked when its turn comes.
    queues: Vec<BTreeSet<(Urgency, BlockId)>>,
    attempts: HashMap<BlockId, Attempt>,
    retries: BinaryHeap<Reverse<(Instant, BlockId)>>,
    /// Blocks that nothing can be done for until a node comes, answers again or gets room.
    parked: HashSet<BlockId>,
    unpark_at: Instant,
    /// The nodes as of the last round, but with the least room that each has had since blocks were last unparked.
    known: Vec<NodeView>,
    racks: usize,
    /// How far the search for blocks in one rack has come, which follows the arrival of a second rack.
    sweep: Option<Option<BlockId>>,
}

impl Planner {
    pub fn new(roll_call: RollCall, streams: usize, rng: Rng, now: Instant) -> Self {
        Self {
            roll_call,
            drains: Drains::default(),
            balance: None,
            looks: 0,
            streams,
            rng,
            unexamined: Vec::new(),
            queues: Vec::new(),
            attempts: HashMap::default(),
            retries: BinaryHeap::new(),
            parked: HashSet::default(),
            unpark_at: now + UNPARK,
            known: Vec::new(),
            racks: 0,
            sweep: None,
        }
    }

    /// Does a bounded amount of work, and says when the next round is due if nothing changes before.
    pub fn round(&mut self, catalog: &impl Catalog, state: &mut State, now: Instant) -> Instant {
        if let Some(deadline) = self.roll_call.awaits(state, now) {
            return deadline.min(now + IDLE);
        }
        let mut topology = Topology::of(state, catalog, self.streams, now);
        self.notice_changes(&topology, state, now);
        let mut busy = !self.unexamined.is_empty();
        if !busy {
            self.unexamined.extend(state.take_suspects());
            while let Some(Reverse((due, id))) = self.retries.peek().copied()
                && due <= now
            {
                self.retries.pop();
                self.unexamined.push(id);
            }
            if let Some(after) = self.sweep {
                let page = catalog.page(after, PAGE / 2);
                self.sweep = page.last().copied().map(Some);
                self.unexamined.extend(page);
            }
            busy |= self.drains.step(catalog, state, &topology, now, &mut self.unexamined);
        }
        for id in self.unexamined.split_off(self.unexamined.len().saturating_sub(PAGE)) {
            self.examine(id, catalog, state, &topology, now);
        }
        // Only when all is examined is it known which blocks are the most endangered.
        if !self.unexamined.is_empty() || !self.dispatch(catalog, state, &mut topology, now) {
            return now;
        }
        self.unexamined.shrink_to(PAGE);
        if let Some(balance) = &mut self.balance {
            busy |= balance.step(catalog, state, &mut topology);
        }
        match self.retries.peek() {
            _ if busy || self.sweep.is_some() => now,
            Some(Reverse((due, _))) => (*due).min(now + IDLE),
            None => now + IDLE,
        }
    }

    fn notice_changes(&mut self, topology: &Topology, state: &State, now: Instant) {
        self.known.resize(topology.nodes.len(), NodeView::default());
        self.queues.resize_with(topology.nodes.len(), BTreeSet::new);
        let mut better = now >= self.unpark_at;
        for ((slot, node), known) in topology.slots().zip(&mut self.known) {
            better |= node.sure && !known.sure || node.room / 2 > known.room;
            if node.live && known.live && node.in_service && !known.in_service {
                // Its replicas count again, so the copies that were made of them are surplus.
                self.unexamined.extend(state.blocks_on(slot));
            }
            if !node.live {
                self.queues[usize::from(slot.0)].clear();
            }
            *known = NodeView { room: node.room.min(known.room), ..*node };
        }
        if better {
            self.unexamined.extend(std::mem::take(&mut self.parked));
            self.known.clone_from(&topology.nodes);
            self.unpark_at = now + UNPARK;
        }
        if std::mem::replace(&mut self.racks, topology.racks) < 2 && topology.racks >= 2 {
            self.sweep = Some(None);
        }
    }

    /// The block, unless it is gone, open or being copied. Closing it or ending the copy makes it a suspect again.
    fn patient(&mut self, id: BlockId, catalog: &impl Catalog, state: &State, topology: &Topology) -> Option<Patient> {
        self.looks += 1;
        let Some(block) = catalog.closed(id) else {
            self.attempts.remove(&id);
            return None;
        };
        (!state.copies().contains_key(&id)).then(|| Patient::new(block, state, topology))
    }

    fn examine(&mut self, id: BlockId, catalog: &impl Catalog, state: &mut State, topology: &Topology, now: Instant) {
        let patient = self.patient(id, catalog, state, topology);
        let moved_from = self.balance.as_mut().and_then(|balance| balance.end_move(id, state));
        let Some(patient) = patient else { return };
        let Some(urgency) = patient.urgency(topology) else {
            self.attempts.remove(&id);
            match patient.deletions(moved_from, state, topology) {
                Some(doomed) => doomed.into_iter().for_each(|(slot, replica)| state.order_delete(replica, slot)),
                None => drop(self.parked.insert(id)),
            }
            return;
        };
        if self.must_back_off(&patient, now) {
            return;
        }
        let failed = self.attempts.get(&id).map(|attempt| attempt.source).filter(|_| patient.good.len() > 1);
        for source in patient.good.iter().filter(|slot| Some(**slot) != failed) {
            self.queues[usize::from(source.0)].insert((urgency, id));
        }
    }

    /// Judges the block's last copy, and says whether it is too soon after a failure for the next.
    fn must_back_off(&mut self, patient: &Patient, now: Instant) -> bool {
        let id = patient.block.id;
        let Some(attempt) = self.attempts.get_mut(&id) else { return false };
        if attempt.targets.iter().any(|target| patient.good.contains(target)) {
            self.attempts.remove(&id);
            return false;
        }
        if !std::mem::take(&mut attempt.targets).is_empty() {
            attempt.not_before = now + (FIRST_BACKOFF * (1 << attempt.failures.min(16))).min(MAX_BACKOFF);
            attempt.failures += 1;
            self.retries.push(Reverse((attempt.not_before, id)));
        }
        now < attempt.not_before
    }

    /// Fills the free streams, most urgent blocks first. False if it has to go on in the next round.
    fn dispatch(&mut self, catalog: &impl Catalog, state: &mut State, topology: &mut Topology, now: Instant) -> bool {
        let waiting = |slot: &Slot| !self.queues[usize::from(slot.0)].is_empty() && topology.can_send(*slot);
        let mut sources: Vec<Slot> = topology.slots().map(|(slot, _)| slot).filter(waiting).collect();
        self.rng.shuffle(&mut sources);
        let limit = self.looks + PAGE as u64;
        for urgency in Urgency::ALL {
            for &source in &sources {
                let queue = usize::from(source.0);
                while topology.can_send(source)
                    && let Some(&(_, id)) = self.queues[queue].first().filter(|first| first.0 == urgency)
                {
                    if !self.try_copy((urgency, id), source, catalog, state, topology, now) {
                        break;
                    }
                    self.queues[queue].remove(&(urgency, id));
                    if self.looks > limit + sources.len() as u64 {
                        return false;
                    }
                }
            }
        }
        true
    }

    /// False if the block must keep its place in the queue, because its targets are busy.
    fn try_copy(
        &mut self,
        (urgency, id): (Urgency, BlockId),
        source: Slot,
        catalog: &impl Catalog,
        state: &mut State,
        topology: &mut Topology,
        now: Instant,
    ) -> bool {
        let Some(patient) = self.patient(id, catalog, state, topology) else { return true };
        if patient.urgency(topology) != Some(urgency) {
            self.examine(id, catalog, state, topology, now);
            return true;
        }
        if !patient.good.contains(&source) || self.must_back_off(&patient, now) {
            return true;
        }
        let failures = self.attempts.get(&id).map_or(0, |attempt| attempt.failures);
        // One bad node fails a whole pipeline, so after a failure the targets are tried one by one.
        match patient.targets(if failures == 0 { usize::MAX } else { 1 }, state, topology, &mut self.rng) {
            Targets::Found(targets) => {
                topology.occupy(source, &targets, patient.block.len);
                self.attempts.insert(id, Attempt { source, targets: targets.clone(), failures, not_before: now });
                state.order_copy(patient.block, source, targets);
            }
            Targets::Busy => return false,
            Targets::None => drop(self.parked.insert(id)),
        }
        true
    }
}
