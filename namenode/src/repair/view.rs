//! What the planner sees: the blocks that should exist, and the nodes as they stand in one round.

use std::time::Instant;

use dfs_protocol::{Block, BlockId, InodeId, NodeId};
use foldhash::HashMap;

use crate::cluster::placement::Candidate;
use crate::cluster::{Slot, State};
use crate::namespace::{AdminState, Namespace};

/// The namespace, as far as repair is concerned.
pub trait Catalog {
    /// The block and its replication, if it exists and is closed.
    fn closed(&self, id: BlockId) -> Option<(Block, usize)>;
    /// Up to `limit` ids that follow `after`, in order.
    fn page(&self, after: Option<BlockId>, limit: usize) -> Vec<BlockId>;
    fn admin_state(&self, node: NodeId) -> AdminState;
    /// Whether the node is in the pipeline of an open block.
    fn is_writing_to(&self, node: NodeId) -> bool;
}

impl Catalog for Namespace {
    fn closed(&self, id: BlockId) -> Option<(Block, usize)> {
        self.block(id).filter(|info| info.pipeline.is_none()).map(|info| (info.block, info.replication.into()))
    }

    fn page(&self, after: Option<BlockId>, limit: usize) -> Vec<BlockId> {
        self.blocks_after(after).take(limit).map(|info| info.block.id).collect()
    }

    fn admin_state(&self, node: NodeId) -> AdminState {
        Namespace::admin_state(self, node)
    }

    fn is_writing_to(&self, node: NodeId) -> bool {
        self.open_files_after(InodeId(0)).any(|file| file.lease.pipeline().is_some_and(|nodes| nodes.contains(&node)))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct NodeView {
    pub live: bool,
    /// Its replicas count towards a block's replication.
    pub in_service: bool,
    /// It answers, and has listed its replicas in this term. Only such a node's word justifies a deletion.
    pub sure: bool,
    pub rack: usize,
    /// The bytes that it may still take.
    pub room: u64,
    pub capacity: u64,
    pub sending: usize,
    pub receiving: usize,
}

/// The nodes by slot, with the copies that each has under way.
pub struct Topology {
    pub nodes: Vec<NodeView>,
    /// The nodes that could take a replica, and those of them that can now.
    pub able: Vec<Candidate<usize>>,
    pub free: Vec<Candidate<usize>>,
    /// How many racks have a node that could take a replica.
    pub racks: usize,
    streams: usize,
}

impl Topology {
    /// A node sends at most `streams` copies at a time, and receives at most twice as many.
    pub fn of(state: &State, catalog: &impl Catalog, streams: usize, now: Instant) -> Self {
        let mut racks = HashMap::default();
        let mut nodes = Vec::new();
        for (slot, node) in state.nodes() {
            let next_rack = racks.len();
            let in_service = catalog.admin_state(node.datanode.id) == AdminState::InService;
            let sure = state.is_responsive(node, now) && state.has_reported_in_term(slot);
            nodes.resize(slot.0.into(), NodeView::default());
            nodes.push(NodeView {
                live: node.is_live(),
                in_service,
                sure,
                rack: *racks.entry(node.datanode.rack.as_str()).or_insert(next_rack),
                room: if sure && in_service { node.load.usage.remaining } else { 0 },
                capacity: node.load.usage.capacity,
                ..NodeView::default()
            });
        }
        let able: Vec<_> = nodes.iter().map(|node| Candidate { rack: node.rack, room: node.room }).collect();
        let racks = count_distinct(able.iter().filter(|node| node.room > 0).map(|node| node.rack));
        let mut topology = Self { nodes, free: able.clone(), able, racks, streams };
        state.copies().values().for_each(|copy| topology.occupy(copy.source, &copy.targets, 0));
        topology
    }

    pub fn node(&self, slot: Slot) -> NodeView {
        self.nodes.get(usize::from(slot.0)).copied().unwrap_or_default()
    }

    pub fn slots(&self) -> impl Iterator<Item = (Slot, &NodeView)> {
        (0..=u16::MAX).map(Slot).zip(&self.nodes)
    }

    pub fn can_send(&self, slot: Slot) -> bool {
        self.node(slot).sure && self.node(slot).sending < self.streams
    }

    pub fn racks_of(&self, slots: impl IntoIterator<Item = Slot>) -> usize {
        count_distinct(slots.into_iter().map(|slot| self.node(slot).rack))
    }

    /// Counts a copy of `len` bytes against its nodes.
    pub fn occupy(&mut self, source: Slot, targets: &[Slot], len: u64) {
        self.nodes[usize::from(source.0)].sending += 1;
        for index in targets.iter().map(|slot| usize::from(slot.0)) {
            // A target may have been forgotten since the copy was ordered.
            if let Some(node) = self.nodes.get_mut(index) {
                node.receiving += 1;
                let room = &mut self.free[index].room;
                *room = if node.receiving < 2 * self.streams { room.saturating_sub(len) } else { 0 };
            }
        }
    }
}

fn count_distinct(racks: impl Iterator<Item = usize>) -> usize {
    let mut racks: Vec<_> = racks.collect();
    racks.sort_unstable();
    racks.dedup();
    racks.len()
}
