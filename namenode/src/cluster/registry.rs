//! Datanodes coming and going: registration, liveness, and each node's queue of orders.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dfs_protocol::reports::{FullReport, Heartbeat, Load, Order, Orders, Session, Traffic, Usage};
use dfs_protocol::{BlockId, Datanode, Error, ErrorKind, NodeId, Result, now_ms};
use foldhash::HashSet;
use tokio::sync::Notify;

use super::State;

/// Few enough that a batch of deletions does not hold up the next copy.
const ORDERS_PER_BATCH: usize = 256;
/// A node that misses this many pulses gets no new replicas, and readers try it last.
const MISSED_PULSES: u32 = 3;

/// A node's place in the registry, which it keeps while the namenode runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(pub u16);

/// What is known of one datanode.
pub struct Node {
    pub datanode: Datanode,
    pub load: Load,
    /// Its good replicas of closed blocks.
    pub replicas: u64,
    /// Its latest full report since it registered.
    pub reported: Option<FullReport>,
    pub(super) heard: Instant,
    /// `None` once it is dead.
    session: Option<u64>,
    pub(super) forgotten: bool,
    /// Replicas that count on the word of their pipeline, and that it has not reported yet.
    pub(super) unconfirmed: HashSet<BlockId>,
    /// Those of them from before this namenode led. The node may have dropped one before this log said that it had it.
    pub(super) doubted: HashSet<BlockId>,
    /// Its heartbeats that are being held.
    pub(super) polls: u32,
    /// It closed the connection of a heartbeat, as a process does when it dies.
    pub(super) hung_up: bool,
    pub(super) last_report: u64,
    pub(super) wake: Arc<Notify>,
    queued: VecDeque<Order>,
    /// The orders of batch number `batch`, until the node says that it has carried them out.
    sent: Vec<Order>,
    batch: u64,
}

/// A node as an operator sees it.
#[derive(Clone, Debug)]
pub struct NodeStatus {
    pub node: Datanode,
    pub live: bool,
    pub usage: Usage,
    pub replicas: u64,
    pub transfers: u32,
    pub failed_dirs: u32,
    pub traffic: Traffic,
    pub silent_for: Duration,
}

impl NodeStatus {
    /// When it was last heard, in milliseconds since 1970.
    pub fn last_contact_ms(&self) -> u64 {
        now_ms().saturating_sub(self.silent_for.as_millis() as u64)
    }
}

impl Node {
    pub fn is_live(&self) -> bool {
        self.session.is_some()
    }

    pub(super) fn status(&self) -> NodeStatus {
        let Load { usage, transfers, failed_dirs, traffic } = self.load;
        let (node, live, silent_for) = (self.datanode.clone(), self.is_live(), self.heard.elapsed());
        NodeStatus { node, live, usage, replicas: self.replicas, transfers, failed_dirs, traffic, silent_for }
    }

    pub(super) fn order(&mut self, order: Order) {
        match order {
            Order::Copy { .. } => {
                let copies = self.queued.iter().take_while(|it| matches!(it, Order::Copy { .. })).count();
                self.queued.insert(copies, order);
            }
            // Readers cause these, so they are not let pile up.
            Order::Verify(_) if self.queued.len() >= ORDERS_PER_BATCH || self.queued.contains(&order) => {}
            _ => self.queued.push_back(order),
        }
        self.wake.notify_waiters();
    }

    pub(super) fn cancel_orders(&mut self) {
        (self.queued, self.sent) = Default::default();
        self.wake.notify_waiters();
    }
}

impl State {
    /// The longest that a live node goes without a word.
    pub fn pulse(&self) -> Duration {
        (self.dead_after / 6).min(Duration::from_secs(3))
    }

    pub fn slot(&self, id: NodeId) -> Option<Slot> {
        self.slots.get(&id).copied()
    }

    pub(super) fn live_slot(&self, id: NodeId) -> Option<Slot> {
        self.slot(id).filter(|slot| self.node(*slot).is_live())
    }

    pub fn node(&self, slot: Slot) -> &Node {
        &self.nodes[usize::from(slot.0)]
    }

    pub(super) fn node_mut(&mut self, slot: Slot) -> &mut Node {
        &mut self.nodes[usize::from(slot.0)]
    }

    /// Every node, live or dead, that has not been forgotten.
    pub fn nodes(&self) -> impl Iterator<Item = (Slot, &Node)> {
        (0..=u16::MAX).map(Slot).zip(&self.nodes).filter(|(_, node)| !node.forgotten)
    }

    /// Whether a node is live and shows no sign of having just died.
    pub fn is_responsive(&self, node: &Node, now: Instant) -> bool {
        node.is_live() && !node.hung_up && now < node.heard + self.pulse() * MISSED_PULSES
    }

    /// Whether some live node has registered but not finished its first report, so that counts of replicas are low.
    pub fn is_being_reported(&self) -> bool {
        self.nodes.iter().any(|node| node.is_live() && node.reported.is_none())
    }

    /// Whether a node has listed its replicas in this leader's term, so that no older order can take one away.
    pub fn has_reported_in_term(&self, slot: Slot) -> bool {
        self.term.is_some() && self.node(slot).reported == Some(FullReport { term: self.term })
    }

    pub fn register(&mut self, datanode: Datanode, load: Load, now: Instant) -> Result<Session> {
        let (id, address) = (datanode.id, datanode.address());
        if let Some(twin) = self.live_slot(id).map(|slot| self.node(slot))
            && twin.polls > 0
            && twin.datanode.address() != address
        {
            let twin = twin.datanode.address();
            return Err(Error::io(format!("the datanode at {twin} has the same id; was its directory copied?")));
        }
        let slot = match (self.slot(id), u16::try_from(self.nodes.len())) {
            (Some(slot), _) => slot,
            (None, Ok(next)) if next < u16::MAX => Slot(next),
            _ => return Err(Error::io(format!("a cluster has at most {} datanodes", u16::MAX))),
        };
        // Whoever had this address before cannot be serving from it now.
        self.bury(|node| node.datanode.id == id || node.datanode.address() == address);
        let session = Session { node: id, number: fastrand::u64(..) };
        let node = Node {
            datanode,
            load,
            replicas: 0,
            reported: None,
            heard: now,
            session: Some(session.number),
            forgotten: false,
            unconfirmed: HashSet::default(),
            doubted: HashSet::default(),
            polls: 0,
            hung_up: false,
            last_report: 0,
            wake: Arc::default(),
            queued: VecDeque::new(),
            sent: Vec::new(),
            batch: 0,
        };
        match self.slots.insert(id, slot) {
            Some(_) => *self.node_mut(slot) = node,
            None => self.nodes.push(node),
        }
        tracing::info!("datanode {address} has registered");
        Ok(session)
    }

    pub(super) fn session(&self, session: Session) -> Result<Slot> {
        let slot = self.slot(session.node).filter(|slot| self.node(*slot).session == Some(session.number));
        slot.ok_or_else(|| Error::new(ErrorKind::NotFound, "this datanode must register again"))
    }

    /// Notes a sign of life.
    pub(super) fn hear(&mut self, session: Session, load: Load, now: Instant) -> Result<Slot> {
        let slot = self.session(session)?;
        let node = self.node_mut(slot);
        (node.load, node.heard) = (load, now);
        Ok(slot)
    }

    /// The answer to a heartbeat as things stand.
    pub fn orders(&mut self, heartbeat: &Heartbeat) -> Result<Orders> {
        let (slot, term) = (self.session(heartbeat.session)?, self.term);
        let node = self.node_mut(slot);
        if heartbeat.batch == node.batch || node.sent.is_empty() {
            node.sent = node.queued.drain(..node.queued.len().min(ORDERS_PER_BATCH)).collect();
            node.batch += u64::from(!node.sent.is_empty());
        }
        Ok(Orders { term, batch: node.batch, orders: node.sent.clone() })
    }

    /// Declares dead the nodes that have been silent too long, and says when to look again.
    pub fn expire(&mut self, now: Instant) -> Instant {
        let (dead_after, pulse) = (self.dead_after, self.pulse());
        // If it is this process that stood still, the silence says nothing about the nodes.
        if self.next_expiry.is_some_and(|due| now > due + pulse) {
            self.nodes.iter_mut().filter(|node| node.is_live()).for_each(|node| node.heard = now);
        }
        let silent = |node: &Node| node.is_live() && now >= node.heard + dead_after;
        for node in self.nodes.iter().filter(|node| silent(node)) {
            tracing::warn!("datanode {} is dead: it has been silent for {dead_after:?}", node.datanode.address());
        }
        self.bury(silent);
        self.recheck_unconfirmed();
        let deadlines = self.nodes.iter().filter(|node| node.is_live()).map(|node| node.heard + dead_after);
        *self.next_expiry.insert(deadlines.fold(now + pulse, Instant::min))
    }

    /// Declares a node dead at once, and leaves it out of lists until it registers again.
    pub fn forget(&mut self, id: NodeId) {
        let Some(slot) = self.slot(id) else {
            self.forgotten_absent.insert(id);
            return;
        };
        self.bury(|node| node.datanode.id == id);
        self.node_mut(slot).forgotten = true;
    }

    /// Whether an operator has given the node up, and it has not registered since.
    pub(super) fn is_forgotten(&self, id: NodeId) -> bool {
        self.slot(id).map_or(self.forgotten_absent.contains(&id), |slot| self.node(slot).forgotten)
    }

    /// Has every node register and report again, as what it said was judged against another namespace.
    pub fn start_over(&mut self) {
        self.bury(|_| true);
    }

    fn bury(&mut self, chosen: impl Fn(&Node) -> bool) {
        let dead: Vec<bool> = self.nodes.iter().map(|node| node.is_live() && chosen(node)).collect();
        if !dead.contains(&true) {
            return;
        }
        self.drop_nodes(|slot| dead[usize::from(slot.0)]);
        for (node, _) in self.nodes.iter_mut().zip(&dead).filter(|(_, dead)| **dead) {
            (node.session, node.reported) = (None, None);
            node.cancel_orders();
        }
    }
}
