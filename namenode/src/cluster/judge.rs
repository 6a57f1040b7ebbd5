//! Decides which replicas count, from what the namespace logs and what datanodes and readers say.

use std::cmp::Ordering;
use std::time::Instant;

use dfs_protocol::reports::{CopyOutcome, Order, Report};
use dfs_protocol::{Block, BlockId, NodeId, Result};

use super::{Fault, Slot, State, Unfit};
use crate::namespace::{BlockEvent, Namespace};

/// What the namespace says of a block id.
#[derive(Clone, Copy, Debug)]
pub enum Logged {
    Closed { block: Block, replication: u16 },
    Open,
    Removed,
    NeverIssued,
}

/// The namespace, as far as replicas are concerned.
pub trait Blocks {
    fn logged(&self, id: BlockId) -> Logged;
}

impl Blocks for Namespace {
    fn logged(&self, id: BlockId) -> Logged {
        match self.block(id) {
            Some(info) if info.pipeline.is_some() => Logged::Open,
            Some(info) => Logged::Closed { block: info.block, replication: info.replication },
            None if self.issued(id) => Logged::Removed,
            None => Logged::NeverIssued,
        }
    }
}

impl State {
    /// Follows one change of the namespace.
    pub(super) fn follow(&mut self, event: &BlockEvent) {
        if let BlockEvent::Closed { block, .. } | BlockEvent::Opened { block, .. } | BlockEvent::Removed { block, .. } =
            event
        {
            self.claim(block.id);
        }
        match event {
            // `complete` waits for no report, so the pipeline's replicas must count at once for the next reader.
            BlockEvent::Closed { block, replication, nodes } => {
                self.recheck_others(block.id, nodes);
                for earlier in self.unfit.remove(&block.id).unwrap_or_default() {
                    match earlier.fault {
                        Fault::Stale | Fault::Newer => self.classify(*block, earlier.slot, earlier.replica),
                        Fault::Damaged | Fault::Deleting => self.set_unfit(earlier),
                    }
                }
                for id in nodes {
                    self.trust(*block, self.live_slot(*id));
                }
                if let Some(head) = nodes.first().and_then(|id| self.live_slot(*id)) {
                    self.holders.prefer(block.id, head);
                }
                self.review(block.id, *replication);
            }
            BlockEvent::Opened { block, pipeline } => self.recheck_others(block.id, pipeline),
            BlockEvent::Replication { block, .. } => self.suspect(block.id),
            BlockEvent::Removed { block, pipeline } => {
                let writers: Vec<_> = pipeline.iter().filter_map(|id| self.live_slot(*id)).collect();
                for slot in self.take_good(block.id).into_iter().chain(writers) {
                    self.order(slot, Order::Delete(*block));
                }
                for unfit in self.unfit.remove(&block.id).unwrap_or_default() {
                    self.order(unfit.slot, Order::Delete(unfit.replica));
                }
            }
        }
    }

    /// A follower may hear of a replica before its log tells of the block.
    fn claim(&mut self, block: BlockId) {
        self.foreign.retain(|_, held| !held.is_empty());
        let early =
            Vec::from_iter(self.foreign.iter_mut().filter_map(|(slot, held)| Some((*slot, held.remove(&block)?))));
        early.into_iter().for_each(|(slot, replica)| self.set_unfit(Unfit { slot, replica, fault: Fault::Stale }));
    }

    /// Stops counting the doubted replicas that a full report has left out.
    fn drop_doubted(&mut self, slot: Slot) {
        for block in std::mem::take(&mut self.node_mut(slot).doubted) {
            if self.good(block).any(|holder| holder == slot) {
                self.unset(block, slot);
                self.suspect(block);
            }
        }
    }

    /// The block has a new version: its holders stop counting, and those left behind are asked what they have.
    fn recheck_others(&mut self, block: BlockId, pipeline: &[NodeId]) {
        for slot in self.take_good(block) {
            if !pipeline.contains(&self.node(slot).datanode.id) {
                self.order(slot, Order::Recheck(block));
            }
        }
    }

    /// Counts a replica that its node has acknowledged, unless something worse is known of that very version.
    fn trust(&mut self, block: Block, slot: Option<Slot>) {
        if let Some(slot) =
            slot.filter(|slot| !self.unfit(block.id).iter().any(|it| it.slot == *slot && it.replica == block))
            && self.good(block.id).all(|holder| holder != slot)
        {
            self.set_good(block.id, slot);
            self.node_mut(slot).doubted.remove(&block.id);
            self.node_mut(slot).unconfirmed.insert(block.id);
        }
    }

    /// Asks after the trusted replicas that no report has borne out. A node may have lost one, and said so, while its
    /// block was still open.
    pub(super) fn recheck_unconfirmed(&mut self) {
        for node in self.nodes.iter_mut().filter(|node| self.term.is_some() && node.is_live()) {
            std::mem::take(&mut node.unconfirmed).into_iter().for_each(|block| node.order(Order::Recheck(block)));
        }
    }

    fn classify(&mut self, block: Block, slot: Slot, replica: Block) {
        match (replica.stamp, replica.len).cmp(&(block.stamp, block.len)) {
            Ordering::Equal => self.set_good(block.id, slot),
            Ordering::Less => self.set_unfit(Unfit { slot, replica, fault: Fault::Stale }),
            Ordering::Greater => self.set_unfit(Unfit { slot, replica, fault: Fault::Newer }),
        }
    }

    /// Keeps the suspects few while nodes report in: a block that comes up to strength leaves them.
    fn review(&mut self, block: BlockId, replication: u16) {
        if self.good(block).count() == usize::from(replication) && self.unfit(block).is_empty() {
            self.suspects.remove(&block);
        } else {
            self.suspect(block);
        }
    }

    pub fn receive(&mut self, blocks: &impl Blocks, report: &Report, now: Instant) -> Result<()> {
        let slot = self.hear(report.session, report.load, now)?;
        if report.sequence <= self.node(slot).last_report {
            return Ok(());
        }
        self.node_mut(slot).last_report = report.sequence;
        let changes = &report.changes;
        changes.held.iter().for_each(|replica| self.judge(blocks.logged(replica.id), slot, *replica, false));
        changes.damaged.iter().for_each(|replica| self.judge(blocks.logged(replica.id), slot, *replica, true));
        for block in &changes.gone {
            self.node_mut(slot).unconfirmed.remove(block);
            if let Some(held) = self.foreign.get_mut(&slot) {
                held.remove(block);
            }
            if self.unset(*block, slot) {
                self.suspect(*block);
            }
        }
        changes.copies.iter().for_each(|outcome| self.end_copy(blocks.logged(outcome.block.id), slot, *outcome));
        if report.completes.is_some() {
            self.node_mut(slot).reported = report.completes;
            if self.has_reported_in_term(slot) {
                self.drop_doubted(slot);
            }
            self.changed.notify_one();
            if let (count @ 1.., Some(_)) = (self.foreign_replicas(slot), self.term) {
                let address = self.node(slot).datanode.address();
                tracing::warn!("datanode {address} keeps {count} replicas of blocks that this namespace never issued");
            }
        }
        Ok(())
    }

    fn judge(&mut self, logged: Logged, slot: Slot, replica: Block, damaged: bool) {
        let id = replica.id;
        self.node_mut(slot).unconfirmed.remove(&id);
        self.node_mut(slot).doubted.remove(&id);
        if let Some(held) = self.foreign.get_mut(&slot) {
            held.remove(&id);
        }
        if self.unfit(id).contains(&Unfit { slot, replica, fault: Fault::Deleting }) {
            return;
        }
        match logged {
            Logged::NeverIssued => drop(self.foreign.entry(slot).or_default().insert(id, replica)),
            Logged::Removed => drop(self.order(slot, Order::Delete(replica))),
            Logged::Open => {
                self.set_unfit(Unfit { slot, replica, fault: if damaged { Fault::Damaged } else { Fault::Stale } });
            }
            Logged::Closed { block, replication } => {
                let behind = (replica.stamp, replica.len) < (block.stamp, block.len);
                // Such a report was on its way while the node took an append, and a newer one follows it.
                let overtaken = behind && self.good(id).any(|holder| holder == slot);
                if damaged && (behind || replica == block) {
                    self.set_unfit(Unfit { slot, replica, fault: Fault::Damaged });
                } else if !overtaken {
                    self.classify(block, slot, replica);
                }
                self.review(id, replication);
            }
        }
    }

    fn end_copy(&mut self, logged: Logged, source: Slot, outcome: CopyOutcome) {
        let id = outcome.block.id;
        let Some(copy) = self.copies.get(&id).filter(|copy| copy.source == source).cloned() else { return };
        self.copies.remove(&id);
        if outcome.stored && matches!(logged, Logged::Closed { block, .. } if block == outcome.block) {
            for slot in copy.targets {
                let deleting = self.unfit(id).iter().any(|it| it.slot == slot && it.fault == Fault::Deleting);
                if self.node(slot).is_live() && !deleting {
                    self.set_good(id, slot);
                }
            }
        }
        self.suspect(id);
    }

    /// Has a node check a replica that a reader found damaged. The reader's word alone condemns nothing: the fault
    /// may lie in its own memory or network, and anyone who may read a block may give it.
    pub(super) fn accuse(&mut self, blocks: &impl Blocks, seen: Block, node: NodeId) {
        if let (Logged::Closed { block, .. }, Some(slot)) = (blocks.logged(seen.id), self.live_slot(node))
            && block.stamp == seen.stamp
            && self.good(block.id).any(|holder| holder == slot)
        {
            self.order(slot, Order::Verify(block.id));
        }
    }
}
