//! Keeps every block at its replication: copies, trims, spreads over racks, decommissions and balances.
//!
//! This file is the driver, which owns time and I/O. The [`Planner`] decides.

mod balance;
mod diagnosis;
mod drain;
mod planner;
mod roll_call;
mod roster;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod view;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use dfs_protocol::admin::Balanced;
use dfs_protocol::{Config, Error, ErrorKind, NodeId, Result, now_ms, reports};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot, watch};

use self::balance::Balance;
use self::planner::Planner;
use self::roll_call::RollCall;
pub use self::roster::Listed;
use self::roster::Roster;
pub use self::view::Topology;
use crate::cluster::Cluster;
use crate::log::{Log, Term};
use crate::namespace::{AdminState, Command, Namespace};

/// How often a namenode that is not repairing looks whether it should be.
const PAUSE: Duration = Duration::from_millis(500);
/// How long after the start of a roll call an operator's question is held for the end of it.
const REPORTING: Duration = Duration::from_secs(5);

pub struct Repair {
    log: Log,
    cluster: Cluster,
    streams: usize,
    dead_after: Duration,
    started: Instant,
    roster_file: PathBuf,
    /// Taken after the namespace's lock and before the cluster's.
    work: Mutex<Work>,
    wake: Notify,
    /// When the roll call that holds repair back began.
    waiting_since: watch::Sender<Option<Instant>>,
    /// Held from reading a node's admin state to changing it.
    deciding: tokio::sync::Mutex<()>,
}

struct Work {
    roster: Roster,
    /// False if there may be datanodes that the roster lacks.
    roster_is_whole: bool,
    roster_is_saved: bool,
    planner: Option<(Term, Planner)>,
    balanced: Option<oneshot::Sender<Balanced>>,
}

impl Repair {
    pub fn new(log: Log, cluster: Cluster, roster_file: PathBuf, config: &Config) -> Result<Self> {
        let roster = Roster::load(&roster_file);
        let roster_is_whole = roster.is_some() || log.local(|namespace| namespace.block_count() == 0);
        let roster = roster.unwrap_or_default();
        Ok(Self {
            streams: config.value::<std::num::NonZeroU16>("dfs.namenode.replication.max-streams")?.get().into(),
            dead_after: reports::dead_after(config)?,
            started: Instant::now(),
            work: Mutex::new(Work { roster, roster_is_whole, roster_is_saved: true, planner: None, balanced: None }),
            wake: Notify::new(),
            waiting_since: watch::Sender::new(Some(Instant::now())),
            deciding: Default::default(),
            log,
            cluster,
            roster_file,
        })
    }

    /// Repairs whenever this namenode leads and is not `paused`. It never returns.
    pub async fn run(&self, paused: impl Fn() -> bool) {
        loop {
            self.keep_roster().await;
            // A linearizable read, so that a leader that has been cut off orders nothing.
            let round = self.log.read(|namespace| self.round(namespace, paused())).await.ok();
            let (due, drained) = round.flatten().unwrap_or_else(|| {
                if self.log.elected().borrow().is_none() {
                    let mut work = self.work.lock();
                    (work.planner, work.balanced) = (None, None);
                }
                (Instant::now() + PAUSE, Vec::new())
            });
            for node in drained {
                if let Err(error) =
                    self.change_state(node, &[AdminState::Decommissioning], AdminState::Decommissioned).await
                {
                    tracing::warn!("cannot record that datanode {node} is decommissioned: {error}");
                }
            }
            tokio::task::yield_now().await;
            if due > Instant::now() {
                tokio::select! {
                    () = self.cluster.changed() => {}
                    () = self.wake.notified() => {}
                    () = tokio::time::sleep_until(due.into()) => {}
                }
            }
        }
    }

    fn round(&self, namespace: &Namespace, paused: bool) -> Option<(Instant, Vec<NodeId>)> {
        let work = &mut *self.work.lock();
        let (mut state, now) = (self.cluster.state(), Instant::now());
        let term = state.term()?;
        if work.planner.as_ref().is_none_or(|(known, _)| *known != term) {
            let roll_call = RollCall::new(work.roster_is_whole.then(|| work.roster.live()), self.dead_after, now);
            work.planner = Some((term, Planner::new(roll_call, self.streams, fastrand::Rng::new(), now)));
            work.balanced = None;
        }
        let planner = &mut work.planner.as_mut()?.1;
        let waiting = planner.roll_call.awaits(&state, now).is_some();
        if waiting != self.waiting_since.borrow().is_some() {
            self.waiting_since.send_replace(waiting.then_some(now));
        }
        if paused {
            return None;
        }
        let due = planner.round(namespace, &mut state, now);
        let outcome = planner.balance.as_ref().and_then(Balance::outcome);
        // A balance ends when it is done, or when nobody waits for it any more.
        if let Some(waiter) = work.balanced.take_if(|waiter| outcome.is_some() || waiter.is_closed()) {
            planner.balance = None;
            let _ = waiter.send(outcome.unwrap_or_default());
        }
        Some((due, planner.drains.finished().collect()))
    }

    async fn keep_roster(&self) {
        let unsaved = {
            let work = &mut *self.work.lock();
            let overdue = self.started.elapsed() >= self.dead_after;
            work.roster_is_whole |= overdue;
            work.roster_is_saved &= !work.roster.update(&self.cluster.state(), overdue);
            let save = work.roster_is_whole && !std::mem::replace(&mut work.roster_is_saved, true);
            save.then(|| work.roster.clone())
        };
        let (Some(roster), path) = (unsaved, self.roster_file.clone()) else { return };
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || roster.save(&path)).await {
            tracing::warn!("cannot save the list of datanodes: {error}");
        }
    }

    /// The datanodes that are known from before the start, and have not registered since.
    pub fn absent(&self) -> Vec<Listed> {
        let work = self.work.lock();
        let state = self.cluster.state();
        work.roster.nodes.values().filter(|listed| state.slot(listed.node.id).is_none()).cloned().collect()
    }

    /// Gives the datanodes that are reporting in a moment to finish. False if repair still waits for some.
    pub async fn await_reports(&self) -> bool {
        let mut waiting = self.waiting_since.subscribe();
        let Some(since) = *waiting.borrow() else { return true };
        tokio::time::timeout_at((since + REPORTING).into(), waiting.wait_for(Option::is_none)).await.is_ok()
    }

    /// How many blocks still depend on a node that is being decommissioned.
    pub fn still_needed_for(&self, node: NodeId) -> Option<usize> {
        self.work.lock().planner.as_ref()?.1.drains.remaining(node)
    }

    pub async fn decommission(&self, node: NodeId) -> Result<()> {
        self.change_state(node, &[AdminState::InService], AdminState::Decommissioning).await
    }

    pub async fn recommission(&self, node: NodeId) -> Result<()> {
        self.change_state(node, &[AdminState::Decommissioning, AdminState::Decommissioned], AdminState::InService).await
    }

    /// Gives a node up at once. If it registers again, it is a node like any other.
    pub async fn forget(&self, node: NodeId) -> Result<()> {
        self.recommission(node).await?;
        let mut work = self.work.lock();
        self.cluster.state().forget(node);
        work.roster.nodes.remove(&node);
        work.roster_is_saved = false;
        if let Some((_, planner)) = &mut work.planner {
            planner.roll_call.excuse(node);
        }
        self.wake.notify_one();
        Ok(())
    }

    async fn change_state(&self, node: NodeId, from: &[AdminState], to: AdminState) -> Result<()> {
        let _deciding = self.deciding.lock().await;
        if from.contains(&self.log.read(|namespace| namespace.admin_state(node)).await?) {
            self.log.propose(Command::set_admin_state(node, to, now_ms())).await?;
            tracing::info!("datanode {node} is now {to:?}");
            self.wake.notify_one();
        }
        Ok(())
    }

    /// Moves replicas until no node is further than `threshold` times its share from it. Dropping the future stops that.
    pub async fn balance(&self, threshold: f64) -> Result<Balanced> {
        self.await_reports().await;
        let (done, outcome) = oneshot::channel();
        let interrupted = || Error::new(ErrorKind::Standby, "this namenode does not lead");
        {
            let work = &mut *self.work.lock();
            if work.balanced.as_ref().is_some_and(|waiter| !waiter.is_closed()) {
                return Err(Error::new(ErrorKind::AlreadyExists, "another balance is running"));
            }
            work.planner.as_mut().ok_or_else(interrupted)?.1.balance = Some(Balance::new(threshold));
            work.balanced = Some(done);
        }
        self.wake.notify_one();
        outcome.await.map_err(|_| interrupted())
    }
}
