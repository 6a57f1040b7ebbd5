//! Where replicas lie and what has been ordered for them. Synchronous, with no clock and no I/O.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dfs_protocol::reports::Order;
use dfs_protocol::{Block, BlockId, NodeId};
use foldhash::{HashMap, HashSet};
use tokio::sync::Notify;

use super::holders::Holders;
use super::{Node, Slot};

/// Why a replica does not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Its stamp or length is behind the block's, or the block is open.
    Stale,
    /// It fails its checksums.
    Damaged,
    /// It is ahead of the block, as after a restore from backup. Only an operator may give it up.
    Newer,
    /// Its node has been told to delete it and has not answered yet.
    Deleting,
}

/// A replica that does not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unfit {
    pub slot: Slot,
    /// The version that the node holds.
    pub replica: Block,
    pub fault: Fault,
}

/// A copy that has been ordered and has not ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Copying {
    pub source: Slot,
    pub targets: Vec<Slot>,
}

/// The view. It knows only the replicas of live nodes, and each of them is either good or unfit.
pub struct State {
    pub(super) dead_after: Duration,
    pub(super) next_expiry: Option<Instant>,
    pub(super) term: Option<u64>,
    pub(super) nodes: Vec<Node>,
    pub(super) slots: HashMap<NodeId, Slot>,
    /// Nodes that an operator has given up, and that had not registered since the start.
    pub(super) forgotten_absent: HashSet<NodeId>,
    pub(super) holders: Holders,
    pub(super) unfit: HashMap<BlockId, Vec<Unfit>>,
    pub(super) copies: HashMap<BlockId, Copying>,
    /// The replicas on each node whose ids this namespace never issued.
    pub(super) foreign: HashMap<Slot, HashMap<BlockId, Block>>,
    pub(super) suspects: HashSet<BlockId>,
    pub(super) changed: Arc<Notify>,
}

impl State {
    pub fn new(dead_after: Duration) -> Self {
        Self {
            dead_after,
            next_expiry: None,
            term: None,
            nodes: Vec::new(),
            slots: HashMap::default(),
            forgotten_absent: HashSet::default(),
            holders: Holders::default(),
            unfit: HashMap::default(),
            copies: HashMap::default(),
            foreign: HashMap::default(),
            suspects: HashSet::default(),
            changed: Arc::default(),
        }
    }

    /// The term in which this namenode leads, if it does.
    pub fn term(&self) -> Option<u64> {
        self.term
    }

    /// Orders do not outlive their term. The full reports of the next one show what became of them.
    pub fn lead(&mut self, term: Option<u64>) {
        if std::mem::replace(&mut self.term, term) != term {
            for node in &mut self.nodes {
                node.cancel_orders();
                node.doubted.extend(node.unconfirmed.drain());
            }
            self.retain_unfit(|it| it.fault != Fault::Deleting);
            (self.copies, self.suspects) = Default::default();
            self.changed.notify_one();
        }
    }

    /// The nodes with a good replica of a closed block.
    pub fn good(&self, block: BlockId) -> impl Iterator<Item = Slot> + '_ {
        self.holders.of(block)
    }

    /// The block's other replicas.
    pub fn unfit(&self, block: BlockId) -> &[Unfit] {
        self.unfit.get(&block).map_or(&[], Vec::as_slice)
    }

    /// The blocks of which a node has a good replica. This passes over all blocks.
    pub fn blocks_on(&self, slot: Slot) -> Vec<BlockId> {
        self.holders.held_by(|holder| holder == slot)
    }

    /// How many replicas on a node are kept although this namespace never issued their ids.
    pub fn foreign_replicas(&self, slot: Slot) -> usize {
        self.foreign.get(&slot).map_or(0, |ids| ids.len())
    }

    /// Has all those replicas deleted, which only an operator may ask for. Returns how many there were.
    pub fn discard_foreign(&mut self) -> usize {
        let all = self.foreign.iter().flat_map(|(slot, held)| held.values().map(|replica| (*slot, *replica)));
        Vec::from_iter(all).into_iter().filter(|(slot, replica)| self.order(*slot, Order::Delete(*replica))).count()
    }

    /// The copies under way, at most one for a block.
    pub fn copies(&self) -> &HashMap<BlockId, Copying> {
        &self.copies
    }

    /// The blocks that may have gone off strength since the last call in this term. A block that no node has reported
    /// is never among them.
    pub fn take_suspects(&mut self) -> HashSet<BlockId> {
        std::mem::take(&mut self.suspects)
    }

    pub(super) fn suspect(&mut self, block: BlockId) {
        if self.term.is_some() && self.suspects.insert(block) {
            self.changed.notify_one();
        }
    }

    /// Has `source` send its replica to `targets`, where it replaces any unfit one. However that ends, the block
    /// becomes a suspect.
    pub fn order_copy(&mut self, block: Block, source: Slot, targets: Vec<Slot>) {
        let nodes = targets.iter().map(|slot| self.node(*slot).datanode.clone()).collect();
        if self.order(source, Order::Copy { block, targets: nodes }) {
            self.copies.insert(block.id, Copying { source, targets });
        }
    }

    /// Has a node delete the version of a block that it holds. The replica stops counting at once.
    pub fn order_delete(&mut self, replica: Block, slot: Slot) {
        if self.order(slot, Order::Delete(replica)) {
            self.set_unfit(Unfit { slot, replica, fault: Fault::Deleting });
        }
    }

    /// False if nothing was ordered, because this namenode does not lead or the node is dead.
    pub(super) fn order(&mut self, slot: Slot, order: Order) -> bool {
        let possible = self.term.is_some() && self.node(slot).is_live();
        if possible {
            self.node_mut(slot).order(order);
        }
        possible
    }

    pub(super) fn set_good(&mut self, block: BlockId, slot: Slot) {
        self.unset_unfit(block, slot);
        if self.holders.add(block, slot) {
            self.node_mut(slot).replicas += 1;
        }
    }

    pub(super) fn set_unfit(&mut self, unfit: Unfit) {
        self.unset(unfit.replica.id, unfit.slot);
        self.unfit.entry(unfit.replica.id).or_default().push(unfit);
    }

    /// Forgets a replica. False if it was not known.
    pub(super) fn unset(&mut self, block: BlockId, slot: Slot) -> bool {
        let was_good = self.holders.remove(block, slot);
        self.node_mut(slot).replicas -= u64::from(was_good);
        self.unset_unfit(block, slot) || was_good
    }

    fn unset_unfit(&mut self, block: BlockId, slot: Slot) -> bool {
        let Some(list) = self.unfit.get_mut(&block) else { return false };
        let found = list.extract_if(.., |it| it.slot == slot).count() > 0;
        if list.is_empty() {
            self.unfit.remove(&block);
        }
        found
    }

    /// Forgets a block's good replicas, and gives their nodes.
    pub(super) fn take_good(&mut self, block: BlockId) -> Vec<Slot> {
        let slots = self.holders.take(block);
        slots.iter().for_each(|slot| self.node_mut(*slot).replicas -= 1);
        slots
    }

    fn retain_unfit(&mut self, keep: impl Fn(&Unfit) -> bool) {
        self.unfit.retain(|_, list| {
            list.retain(&keep);
            !list.is_empty()
        });
    }

    /// Forgets the replicas of the chosen nodes, and the copies that they were sending.
    pub(super) fn drop_nodes(&mut self, chosen: impl Fn(Slot) -> bool) {
        for block in self.holders.held_by(&chosen) {
            for slot in self.take_good(block).into_iter().filter(|slot| !chosen(*slot)) {
                self.set_good(block, slot);
            }
            self.suspect(block);
        }
        self.retain_unfit(|it| !chosen(it.slot));
        self.foreign.retain(|slot, _| !chosen(*slot));
        let ended: Vec<_> = self.copies.extract_if(|_, copy| chosen(copy.source)).collect();
        ended.into_iter().for_each(|(block, _)| self.suspect(block));
        self.changed.notify_one();
    }
}
