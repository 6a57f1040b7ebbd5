//! The view, driven by events and reports as a namenode would drive it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use dfs_protocol::reports::{Changes, CopyOutcome, FullReport, Heartbeat, Load, Order, Report, Session, Usage};
use dfs_protocol::{Block, BlockId, Datanode, ErrorKind, Generation, NodeId};

use super::judge::{Blocks, Logged};
use super::{Fault, Slot, State, Wanted};
use crate::namespace::BlockEvent;

const DEAD_AFTER: Duration = Duration::from_secs(60);
const BLOCK: Block = Block { id: BlockId(7), stamp: Generation(5), len: 100 };
const LOAD: Load = Load {
    usage: Usage { capacity: 1 << 40, used: 0, remaining: 1 << 40 },
    transfers: 0,
    failed_dirs: 0,
    traffic: dfs_protocol::reports::Traffic { read: 0, written: 0 },
};

impl Blocks for HashMap<BlockId, Logged> {
    fn logged(&self, id: BlockId) -> Logged {
        self.get(&id).copied().unwrap_or(Logged::NeverIssued)
    }
}

/// A leader with three nodes, the first two of which were the pipeline of `BLOCK`.
struct Scene {
    state: State,
    blocks: HashMap<BlockId, Logged>,
    sessions: Vec<Session>,
    now: Instant,
    sequence: u64,
}

impl Scene {
    fn new() -> Self {
        let (state, now) = (State::new(DEAD_AFTER), Instant::now());
        let mut scene = Self { state, blocks: HashMap::new(), sessions: Vec::new(), now, sequence: 0 };
        scene.state.lead(Some(1));
        for port in 0..3 {
            let session = scene.register(NodeId::random(), port);
            scene.sessions.push(session);
        }
        scene.close(BLOCK, &[0, 1]);
        scene
    }

    fn register(&mut self, id: NodeId, port: u16) -> Session {
        let node = Datanode { id, host: "h".into(), ip: [127, 0, 0, 1].into(), port, rack: "/r".into() };
        self.state.register(node, LOAD, self.now).unwrap()
    }

    fn close(&mut self, block: Block, nodes: &[usize]) {
        self.blocks.insert(block.id, Logged::Closed { block, replication: 2 });
        let nodes = nodes.iter().map(|node| self.sessions[*node].node).collect();
        self.state.follow(&BlockEvent::Closed { block, replication: 2, nodes });
    }

    fn report(&mut self, node: usize, changes: Changes) {
        self.sequence += 1;
        let (session, sequence) = (self.sessions[node], self.sequence);
        let report = Report { session, sequence, load: LOAD, changes, completes: None };
        self.state.receive(&self.blocks, &report, self.now).unwrap();
    }

    fn holds(&mut self, node: usize, replica: Block) {
        self.report(node, Changes { held: vec![replica], ..Default::default() });
    }

    fn orders(&mut self, node: usize, batch: u64) -> Vec<Order> {
        self.state.orders(&Heartbeat { session: self.sessions[node], load: LOAD, term: Some(1), batch }).unwrap().orders
    }

    fn good(&self) -> Vec<u16> {
        self.state.good(BLOCK.id).map(|slot| slot.0).collect()
    }

    fn faults(&self) -> Vec<(u16, Fault)> {
        self.state.unfit(BLOCK.id).iter().map(|it| (it.slot.0, it.fault)).collect()
    }
}

#[test]
fn a_closed_block_is_located_before_any_report() {
    let mut scene = Scene::new();
    assert_eq!(scene.good(), [0, 1]);
    assert!(scene.state.take_suspects().is_empty());
}

#[test]
fn a_trusted_replica_that_is_never_reported_is_asked_after() {
    let mut scene = Scene::new();
    scene.holds(0, BLOCK);
    scene.state.expire(scene.now);
    assert_eq!((scene.orders(0, 0), scene.orders(1, 0)), (vec![], vec![Order::Recheck(BLOCK.id)]));
    scene.report(1, Changes { gone: vec![BLOCK.id], ..Default::default() });
    assert_eq!(scene.good(), [0]);
}

#[test]
fn a_follower_that_hears_of_a_replica_before_its_block_counts_it_later() {
    let (mut scene, early) = (Scene::new(), Block { id: BlockId(8), ..BLOCK });
    scene.state.lead(None);
    scene.holds(2, early);
    scene.close(early, &[0]);
    assert_eq!(Vec::from_iter(scene.state.good(early.id)).len(), 2);
    assert_eq!(scene.state.foreign_replicas(Slot(2)), 0);
}

#[test]
fn a_new_leader_stops_counting_a_trusted_replica_that_a_full_report_leaves_out() {
    let mut scene = Scene::new();
    scene.state.lead(Some(2));
    for (session, held) in scene.sessions.iter().copied().zip([vec![BLOCK], vec![]]) {
        let (changes, completes) = (Changes { held, ..Default::default() }, Some(FullReport { term: Some(2) }));
        let report = Report { session, sequence: 1, load: LOAD, changes, completes };
        scene.state.receive(&scene.blocks, &report, scene.now).unwrap();
    }
    assert_eq!(scene.good(), [0]);
}

#[test]
fn a_replica_counts_only_if_stamp_and_length_match() {
    let mut scene = Scene::new();
    for (replica, fault) in [
        (Block { len: 99, ..BLOCK }, Fault::Stale),
        (Block { stamp: Generation(4), len: 200, ..BLOCK }, Fault::Stale),
        (Block { stamp: Generation(6), ..BLOCK }, Fault::Newer),
    ] {
        scene.holds(2, replica);
        assert_eq!((scene.good(), scene.faults()), (vec![0, 1], vec![(2, fault)]));
    }
    scene.holds(2, BLOCK);
    assert_eq!((scene.good(), scene.faults()), (vec![0, 1, 2], vec![]));
    assert!(scene.state.take_suspects().contains(&BLOCK.id));
}

#[test]
fn an_append_leaves_behind_the_nodes_outside_its_pipeline() {
    let mut scene = Scene::new();
    scene.close(Block { len: 200, ..BLOCK }, &[0]);
    assert_eq!(scene.orders(1, 0), [Order::Recheck(BLOCK.id)]);
    scene.holds(0, BLOCK);
    scene.holds(1, BLOCK);
    assert_eq!((scene.good(), scene.faults()), (vec![0], vec![(1, Fault::Stale)]));
}

#[test]
fn a_late_report_does_not_bring_back_a_replica_that_is_being_deleted() {
    let mut scene = Scene::new();
    scene.state.order_delete(BLOCK, Slot(1));
    scene.holds(1, BLOCK);
    assert_eq!((scene.good(), scene.faults()), (vec![0], vec![(1, Fault::Deleting)]));
    scene.report(1, Changes { gone: vec![BLOCK.id], ..Default::default() });
    assert_eq!(scene.faults(), []);
}

#[test]
fn orders_are_sent_again_until_carried_out_and_end_with_their_term() {
    let mut scene = Scene::new();
    scene.state.follow(&BlockEvent::Removed { block: BLOCK, pipeline: Vec::new() });
    assert_eq!(scene.orders(0, 0), [Order::Delete(BLOCK)]);
    assert_eq!(scene.orders(0, 0), [Order::Delete(BLOCK)]);
    assert_eq!(scene.orders(0, 1), []);
    scene.state.lead(None);
    assert_eq!(scene.orders(1, 0), []);
}

#[test]
fn a_replica_of_a_removed_block_is_deleted_but_one_never_issued_is_kept() {
    let mut scene = Scene::new();
    let (removed, foreign) = (Block { id: BlockId(8), ..BLOCK }, Block { id: BlockId(9), ..BLOCK });
    scene.blocks.insert(removed.id, Logged::Removed);
    scene.holds(2, removed);
    scene.holds(2, foreign);
    assert_eq!((scene.orders(2, 0), scene.state.foreign_replicas(Slot(2))), (vec![Order::Delete(removed)], 1));
}

#[test]
fn only_its_own_node_can_condemn_a_replica_and_a_copy_replaces_it() {
    let mut scene = Scene::new();
    scene.state.accuse(&scene.blocks, BLOCK, scene.sessions[1].node);
    assert_eq!((scene.good(), scene.orders(1, 0)), (vec![0, 1], vec![Order::Verify(BLOCK.id)]));
    scene.report(1, Changes { damaged: vec![BLOCK], ..Default::default() });
    assert_eq!((scene.good(), scene.faults()), (vec![0], vec![(1, Fault::Damaged)]));
    scene.state.order_copy(BLOCK, Slot(0), vec![Slot(1)]);
    scene.report(0, Changes { copies: vec![CopyOutcome { block: BLOCK, stored: true }], ..Default::default() });
    assert_eq!((scene.good(), scene.faults(), scene.state.copies().len()), (vec![0, 1], vec![], 0));
}

#[test]
fn a_silent_node_dies_unless_the_namenode_itself_stood_still() {
    let mut scene = Scene::new();
    scene.state.expire(scene.now);
    scene.now += 2 * DEAD_AFTER;
    let (resumed, mut due) = (scene.now, scene.state.expire(scene.now));
    assert_eq!(scene.good(), [0, 1]);
    while scene.now < resumed + DEAD_AFTER {
        scene.now = due;
        scene.report(1, Changes::default());
        due = scene.state.expire(scene.now);
    }
    assert_eq!(scene.good(), [1]);
    assert!(scene.state.take_suspects().contains(&BLOCK.id));
    assert_eq!(scene.state.session(scene.sessions[0]).unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_new_node_at_an_old_address_ends_the_old_one() {
    let mut scene = Scene::new();
    scene.register(NodeId::random(), 0);
    assert_eq!(scene.good(), [1]);
}

#[test]
fn a_write_to_a_full_cluster_is_refused_as_such() {
    let mut scene = Scene::new();
    let wanted = Wanted { count: 3, block_size: 128 << 20, ..Default::default() };
    scene.state.node_mut(Slot(0)).load.usage.remaining = 2 << 20;
    assert_eq!(scene.state.place(wanted, &[]).unwrap().len(), 2);
    scene.state.nodes.iter_mut().for_each(|node| node.load.usage.remaining = 0);
    assert_eq!(scene.state.place(wanted, &[]).unwrap_err().kind(), ErrorKind::DiskFull);
}
