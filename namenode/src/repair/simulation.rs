//! A seeded cluster for tests: the real view and planner, with datanodes and a clock that are only pretended.

use std::time::{Duration, Instant};

use dfs_protocol::reports::{Changes, CopyOutcome, FullReport, Heartbeat, Load, Order, Report, Session, Usage};
use dfs_protocol::{Block, BlockId, Datanode, Generation, NodeId};
use fastrand::Rng;
use foldhash::{HashMap, HashSet};

use super::planner::Planner;
use super::roll_call::RollCall;
use super::view::Catalog;
use crate::cluster::State;
use crate::cluster::judge::{Blocks, Logged};
use crate::cluster::placement::{self, Candidate, Placement};
use crate::namespace::AdminState;

pub const DEAD_AFTER: Duration = Duration::from_secs(30);
pub const STREAMS: usize = 4;
/// Every copy takes one tick.
const TICK: Duration = Duration::from_secs(1);
const TERM: Option<u64> = Some(1);
const BLOCK_LEN: u64 = 128 << 20;

fn block(id: u32) -> Block {
    Block { id: BlockId(id.into()), stamp: Generation(1), len: BLOCK_LEN }
}

#[derive(Default)]
pub struct Files {
    /// By block id.
    pub replication: Vec<u8>,
    pub admin_states: HashMap<NodeId, AdminState>,
}

impl Catalog for Files {
    fn closed(&self, id: BlockId) -> Option<(Block, usize)> {
        self.replication.get(id.0 as usize).map(|wanted| (block(id.0 as u32), usize::from(*wanted)))
    }

    fn page(&self, after: Option<BlockId>, limit: usize) -> Vec<BlockId> {
        (after.map_or(0, |id| id.0 + 1)..self.replication.len() as u64).take(limit).map(BlockId).collect()
    }

    fn admin_state(&self, node: NodeId) -> AdminState {
        self.admin_states.get(&node).copied().unwrap_or_default()
    }

    fn is_writing_to(&self, _: NodeId) -> bool {
        false
    }
}

impl Blocks for Files {
    fn logged(&self, id: BlockId) -> Logged {
        self.closed(id)
            .map_or(Logged::NeverIssued, |(block, wanted)| Logged::Closed { block, replication: wanted as u16 })
    }
}

/// A datanode. Its port is its index.
pub struct Machine {
    pub datanode: Datanode,
    pub held: HashSet<u32>,
    pub damaged: HashSet<u32>,
    /// In blocks.
    pub capacity: u64,
    /// Every copy to it fails.
    pub refuses: bool,
    /// For each copy that it was told to send, how many good replicas there were.
    pub sent: Vec<u8>,
    /// None while it is off.
    session: Option<Session>,
    batch: u64,
    unreported: Changes,
}

impl Machine {
    fn load(&self) -> Load {
        let (capacity, used) = (self.capacity * BLOCK_LEN, self.held.len() as u64 * BLOCK_LEN);
        Load { usage: Usage { capacity, used, remaining: capacity.saturating_sub(used) }, ..Load::default() }
    }
}

pub struct World {
    pub files: Files,
    pub machines: Vec<Machine>,
    pub planner: Planner,
    /// By block id, the good replicas on machines that are on.
    pub copies: Vec<u8>,
    pub ordered: usize,
    pub deleted: usize,
    pub now: Instant,
    state: State,
    rng: Rng,
    sequence: u64,
}

impl World {
    /// Machines that are off and empty, and a namenode that has just started and expects them.
    pub fn new(racks: usize, per_rack: usize, seed: u64) -> Self {
        let (mut rng, mut state, now) = (Rng::with_seed(seed), State::new(DEAD_AFTER), Instant::now());
        state.lead(TERM);
        let machine = |index: usize| Machine {
            datanode: Datanode {
                id: NodeId(uuid::Uuid::from_u128(index as u128)),
                host: String::new(),
                ip: [127, 0, 0, 1].into(),
                port: index as u16,
                rack: format!("/r{}", index / per_rack),
            },
            held: HashSet::default(),
            damaged: HashSet::default(),
            capacity: 1 << 20,
            refuses: false,
            sent: Vec::new(),
            session: None,
            batch: 0,
            unreported: Changes::default(),
        };
        let machines: Vec<_> = (0..racks * per_rack).map(machine).collect();
        let roll_call = RollCall::new(Some(machines.iter().map(|it| it.datanode.id).collect()), DEAD_AFTER, now);
        let planner = Planner::new(roll_call, STREAMS, rng.fork(), now);
        let (files, copies) = Default::default();
        Self { files, machines, planner, copies, ordered: 0, deleted: 0, now, state, rng, sequence: 0 }
    }

    /// Places blocks as a writer would have, on the first `among` machines, which must be off.
    pub fn store(&mut self, blocks: usize, replication: u8, among: usize) {
        let racks: Vec<_> = self.machines[..among].iter().map(|it| it.datanode.rack.clone()).collect();
        let rack = |name: &String| Candidate { rack: racks.iter().position(|other| other == name), room: 1 };
        let nodes: Vec<_> = racks.iter().map(rack).collect();
        for id in self.copies.len()..self.copies.len() + blocks {
            let wanted = Placement { count: replication.into(), ..Default::default() };
            for node in placement::choose(&nodes, wanted, &mut self.rng) {
                self.machines[node].held.insert(id as u32);
            }
            self.files.replication.push(replication);
            self.copies.push(0);
        }
    }

    pub fn switch_on(&mut self, indexes: impl IntoIterator<Item = usize>) {
        for index in indexes {
            let machine = &mut self.machines[index];
            machine.session = Some(self.state.register(machine.datanode.clone(), machine.load(), self.now).unwrap());
            machine.held.iter().for_each(|id| self.copies[*id as usize] += 1);
            let versions = |ids: &HashSet<u32>| ids.iter().copied().map(block).collect();
            let (held, damaged) = (versions(&machine.held), versions(&machine.damaged));
            (machine.batch, machine.unreported) = (0, Changes { held, damaged, ..Changes::default() });
            self.report(index, Some(FullReport { term: TERM }));
        }
    }

    pub fn switch_off(&mut self, indexes: impl IntoIterator<Item = usize>) {
        for index in indexes {
            self.machines[index].session = None;
            self.machines[index].held.iter().for_each(|id| self.copies[*id as usize] -= 1);
        }
    }

    pub fn rot(&mut self, index: usize, id: u32) {
        let machine = &mut self.machines[index];
        assert!(machine.held.remove(&id) && machine.damaged.insert(id));
        machine.unreported.damaged.push(block(id));
        self.copies[id as usize] -= 1;
    }

    pub fn is_on(&self, index: usize) -> bool {
        self.machines[index].session.is_some()
    }

    fn report(&mut self, index: usize, completes: Option<FullReport>) {
        let machine = &mut self.machines[index];
        let Some(session) = machine.session else { return };
        self.sequence += 1;
        let changes = std::mem::take(&mut machine.unreported);
        let report = Report { session, sequence: self.sequence, load: machine.load(), changes, completes };
        self.state.receive(&self.files, &report, self.now).unwrap();
    }

    /// Machines report, the namenode plans, and machines obey. Panics at an order that is unsafe or over the rate.
    pub fn tick(&mut self) {
        self.now += TICK;
        (0..self.machines.len()).for_each(|index| self.report(index, None));
        self.state.expire(self.now);
        while self.planner.round(&self.files, &mut self.state, self.now) <= self.now {}
        let mut receiving = vec![0; self.machines.len()];
        for index in 0..self.machines.len() {
            let machine = &mut self.machines[index];
            let Some(session) = machine.session else { continue };
            let heartbeat = Heartbeat { session, load: machine.load(), term: TERM, batch: machine.batch };
            let (orders, sent) = (self.state.orders(&heartbeat).unwrap(), machine.sent.len());
            machine.batch = orders.batch;
            for order in orders.orders {
                match order {
                    Order::Copy { block, targets } => {
                        let targets: Vec<_> = targets.iter().map(|node| usize::from(node.port)).collect();
                        targets.iter().for_each(|target| receiving[*target] += 1);
                        self.copy(index, block, &targets);
                    }
                    Order::Delete(block) => self.delete(index, block.id),
                    other => panic!("the planner gave {other:?}"),
                }
            }
            assert!(self.machines[index].sent.len() - sent <= STREAMS);
        }
        assert!(receiving.iter().all(|count| *count <= 2 * STREAMS));
    }

    fn copy(&mut self, source: usize, block: Block, targets: &[usize]) {
        let id = block.id.0 as u32;
        self.ordered += 1;
        self.machines[source].sent.push(self.copies[id as usize]);
        let takes = |target: &usize| self.is_on(*target) && !self.machines[*target].refuses;
        let stored = self.machines[source].held.contains(&id) && targets.iter().all(takes);
        for &target in targets.iter().filter(|_| stored) {
            let target = &mut self.machines[target];
            assert!(target.held.insert(id), "{block} was sent to a node that holds it");
            target.damaged.remove(&id);
            target.unreported.held.push(block);
            self.copies[id as usize] += 1;
        }
        self.machines[source].unreported.copies.push(CopyOutcome { block, stored });
    }

    fn delete(&mut self, index: usize, block: BlockId) {
        let (machine, id) = (&mut self.machines[index], block.0 as usize);
        self.deleted += 1;
        self.copies[id] -= u8::from(machine.held.remove(&(id as u32)));
        machine.damaged.remove(&(id as u32));
        machine.unreported.gone.push(block);
        assert!(self.copies[id] > 0, "the last copy of {block} was deleted");
    }

    /// Ticks until nothing has been ordered for longer than any wait of the planner's.
    pub fn settle(&mut self) {
        let (limit, mut quiet_since) = (self.now + Duration::from_hours(2), self.now);
        while self.now <= quiet_since + 2 * DEAD_AFTER {
            let before = self.ordered + self.deleted;
            self.tick();
            if self.ordered + self.deleted > before {
                quiet_since = self.now;
            }
            assert!(self.now < limit, "the orders do not end");
        }
    }

    /// Asserts that each block has exactly its replicas on the machines that are on and in service, in two racks.
    pub fn assert_whole(&self) {
        let mut found = vec![(0u8, None, false); self.copies.len()];
        let serves = |it: &&Machine| it.session.is_some() && !self.files.admin_states.contains_key(&it.datanode.id);
        let mut racks = HashMap::default();
        for machine in self.machines.iter().filter(serves) {
            let next = racks.len() as u8;
            let rack = *racks.entry(&machine.datanode.rack).or_insert(next);
            for id in &machine.held {
                let (count, first_rack, spread) = &mut found[*id as usize];
                *count += 1;
                *spread |= *first_rack.get_or_insert(rack) != rack;
            }
        }
        for (id, (&(count, _, spread), &wanted)) in found.iter().zip(&self.files.replication).enumerate() {
            assert_eq!(count, wanted, "replicas of block {id}");
            assert!(spread || wanted < 2 || racks.len() < 2, "block {id} is in one rack");
        }
    }
}
