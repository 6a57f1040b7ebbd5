//! The leader's side of leases: timers, expiry, and the recovery of files whose writers are gone.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dfs_protocol::{Block, Config, InodeId, Result, now_ms};
use hashbrown::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::gate::Gate;
use crate::cluster::Cluster;
use crate::namespace::command::{BeginRecovery, FinishRecovery, Op, Replicas, pack_nodes};
use crate::namespace::limits::PAGE;
use crate::namespace::{Command, Lease, Recovery, Reply};

/// How long a call waits for a recovery before it says that one is in progress.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long a failed recovery rests before the next attempt.
const AFTER_FAILURE: Duration = Duration::from_secs(3);
const CONCURRENT_RECOVERIES: usize = 64;

pub struct Leases {
    gate: Arc<Gate>,
    cluster: Cluster,
    /// After this silence, another writer may take a holder's files.
    soft_limit: Duration,
    /// After this silence, they are closed in any case.
    hard_limit: Duration,
    /// When each holder was last heard from. One that has no timer yet counts as just heard from.
    timers: Mutex<HashMap<String, Instant>>,
    /// The recoveries under way. A token is cancelled when its attempt ends.
    recovering: Mutex<HashMap<InodeId, CancellationToken>>,
    turns: Semaphore,
    stopped: CancellationToken,
}

/// Where a recovery starts.
pub enum Start {
    /// The file is to be taken from this holder.
    From(String),
    /// The first step is logged already.
    Begun(Recovery),
}

impl Leases {
    pub fn new(gate: Arc<Gate>, cluster: Cluster, config: &Config) -> Result<Self> {
        let limit = |key| config.duration(key, Duration::from_secs(1));
        Ok(Self {
            gate,
            cluster,
            soft_limit: limit("dfs.namenode.lease-soft-limit-sec")?,
            hard_limit: limit("dfs.namenode.lease-hard-limit-sec")?,
            timers: Mutex::default(),
            recovering: Mutex::default(),
            turns: Semaphore::new(CONCURRENT_RECOVERIES),
            stopped: CancellationToken::new(),
        })
    }

    /// `holder` has just been given a file.
    pub fn start_timer(&self, holder: &str) {
        self.timers.lock().entry_ref(holder).insert(Instant::now());
    }

    /// A name that holds nothing gets no timer, so clients cannot fill the table.
    pub fn renew(&self, holder: &str) {
        if let Some(heard) = self.timers.lock().get_mut(holder) {
            *heard = Instant::now();
        }
    }

    /// A new leader has heard no renewals, so every holder starts afresh.
    pub fn restart_timers(&self) {
        self.timers.lock().clear();
    }

    pub fn stop(&self) {
        self.stopped.cancel();
    }

    /// Whether `client` may have the file recovered, so as to open it itself.
    pub fn may_take_over(&self, lease: &Lease, client: &str) -> bool {
        lease.is_recovering() || lease.holder != client && self.silence(&lease.holder) > self.soft_limit
    }

    fn silence(&self, holder: &str) -> Duration {
        self.timers.lock().entry_ref(holder).or_insert_with(Instant::now).elapsed()
    }

    /// Recovers the files of silent holders, and those whose recovery failed or was left by an earlier leader.
    pub async fn expire(self: &Arc<Self>) {
        loop {
            let (mut holders, mut after) = (HashSet::<String>::new(), Some(InodeId(0)));
            let began = Instant::now();
            while let Some(from) = after.take() {
                self.gate.log.local(|ns| {
                    for file in ns.open_files_after(from).take(PAGE) {
                        let holder = &file.lease.holder;
                        holders.get_or_insert_with(holder.as_str(), str::to_owned);
                        let due = self.silence(holder) > self.hard_limit || file.lease.is_recovering();
                        if due && !self.gate.in_safe_mode() {
                            self.start(file.id, Start::From(holder.clone()));
                        }
                        after = Some(file.id);
                    }
                });
                tokio::task::yield_now().await;
            }
            self.timers.lock().retain(|holder, heard| *heard > began || holders.contains(holder));
            sleep((self.hard_limit / 4).clamp(Duration::from_millis(50), Duration::from_secs(2))).await;
        }
    }

    /// Starts a recovery unless one is under way, and waits a little for it. Returns whether the file is closed.
    pub async fn recover(self: &Arc<Self>, file: InodeId, start: Start) -> Result<bool> {
        let _ = timeout(PATIENCE, self.start(file, start).cancelled_owned()).await;
        self.gate.read(|ns| Ok(ns.lease(file).is_none())).await
    }

    fn start(self: &Arc<Self>, file: InodeId, start: Start) -> CancellationToken {
        let mut recovering = self.recovering.lock();
        let ended = recovering.entry(file).or_insert_with(|| {
            let (leases, ended) = (self.clone(), CancellationToken::new());
            let ending = ended.clone().drop_guard();
            tokio::spawn(self.stopped.clone().run_until_cancelled_owned(async move {
                if let Err(error) = leases.attempt(file, start).await {
                    let path = leases.gate.log.local(|ns| ns.path_of(file)).unwrap_or_default();
                    tracing::warn!("cannot recover {path:?} yet: {error}");
                    sleep(AFTER_FAILURE).await;
                }
                leases.recovering.lock().remove(&file);
                drop(ending);
            }));
            ended
        });
        ended.clone()
    }

    async fn attempt(&self, file: InodeId, start: Start) -> Result<()> {
        let _turn = self.turns.acquire().await;
        let propose = |op| self.gate.propose(Command::internal(op, now_ms()));
        let recovery = match start {
            Start::Begun(recovery) => recovery,
            Start::From(holder) => match propose(Op::BeginRecovery(BeginRecovery { file: file.0, holder })).await? {
                Reply::Recover(recovery) => recovery,
                _ => return Ok(()),
            },
        };
        let (len, nodes) = self.cluster.recover(&recovery).await?;
        let block = Block { stamp: recovery.new_stamp, len, ..recovery.block };
        let recovered = Replicas { block: block.into(), nodes: pack_nodes(&nodes) };
        propose(Op::FinishRecovery(FinishRecovery { file: file.0, recovered })).await.map(drop)
    }
}
