//! The replicated log: the one way to change the namespace, and the gate for reading it.

mod entries;
mod journal;
mod machine;
mod members;
mod network;
mod routes;
mod seeding;
mod standing;
mod storage;
#[cfg(test)]
mod tests;
mod types;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use dfs_protocol::group::standby;
use dfs_protocol::{Context, Error, ErrorKind, Result};
use futures_util::future::BoxFuture;
use openraft::async_runtime::watch::WatchReceiver;
use openraft::errors::Fatal;
use openraft::{BasicNode, ReadPolicy, SnapshotPolicy};
use prost::Message;
use tokio::sync::{Mutex, Semaphore, SetOnce, watch};
use tokio_util::task::AbortOnDropHandle;

use self::journal::{Health, Journal};
use self::machine::{Applied, Machine};
pub use self::members::MAX_MEMBERS;
use self::network::Network;
pub use self::network::{GREETING, Greeting, Wire};
pub use self::seeding::{found, go_alone, join, restore};
use self::standing::{Inquiry, Standing};
use self::storage::Storage;
pub use self::storage::{LogOptions, member_id};
use self::types::{Proposal, Types};
use crate::namespace::{BlockEvent, Command, Namespace, Reply};
use crate::store::{Image, Store};

/// The most bytes of one command, and of all that are on their way through the log.
const MAX_COMMAND: usize = 16 << 20;
const MAX_IN_FLIGHT: usize = 64 << 20;
/// How often the log's size is compared with the image's, and how long a failed image waits for the next attempt.
const IMAGE_CHECK: Duration = Duration::from_secs(1);
const IMAGE_RETRY: Duration = Duration::from_secs(30);

pub type Term = u64;

/// Told of each command's block events before its proposer is answered. The namespace is locked meanwhile.
pub type Observer = Box<dyn Fn(&Namespace, &[BlockEvent]) + Send + Sync>;

type Raft = openraft::Raft<Types, Machine>;

#[derive(Clone)]
pub struct Log(Arc<Inner>);

struct Inner {
    raft: Raft,
    journal: Arc<Journal>,
    store: Arc<Store>,
    applied: Arc<Applied>,
    options: LogOptions,
    standing: Standing,
    inquiry: Inquiry,
    in_flight: Semaphore,
    /// Held while the group is being changed.
    changing: Mutex<()>,
    /// Held while an image comes in.
    receiving: Mutex<()>,
    /// Set if another cluster turns out to have a member at this address.
    claimed: SetOnce<Error>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl Log {
    /// Recovers what is on disk, or founds a group of one. A member that needs no other's vote leads on return.
    pub async fn open(options: LogOptions) -> Result<Self> {
        let opening = options.clone();
        let Storage { entries, store, machine } =
            tokio::task::spawn_blocking(move || Storage::open(&opening)).await??;
        let (journal, applied) = (entries.0.clone(), machine.applied.clone());
        let is_new = journal.is_blank() && journal.vote().is_none();
        let has_led = journal.vote().is_some_and(|vote| vote.committed);
        let (config, network) =
            (raft_config(&options)?, Network { wire: options.wire.clone(), cluster: options.cluster });
        let raft = Raft::new(options.member, config, network, entries, machine).await.map_err(failure)?;
        // Raft publishes its members before it answers this.
        raft.is_initialized().await.map_err(failure)?;
        let only_voter = is_new || raft.voter_ids().eq([options.member]);
        if is_new {
            let members = BTreeMap::from([(options.member, BasicNode::new(&options.address))]);
            raft.initialize(members).await.map_err(failure)?;
        } else if only_voter && !has_led {
            // A former leader campaigns by itself. Anyone else would first sit out an election timeout.
            raft.trigger().elect(false).await.map_err(failure)?;
        }

        let standing = Standing::default();
        let _tasks = [
            tokio::spawn(standing.clone().follow(raft.clone(), applied.term.subscribe(), 2 * options.election_timeout)),
            tokio::spawn(write_images(raft.clone(), journal.clone(), store.clone(), options.min_log_for_image)),
        ];
        let (_tasks, in_flight) = (_tasks.map(AbortOnDropHandle::new), Semaphore::new(MAX_IN_FLIGHT));
        let (inquiry, changing, receiving, claimed) = Default::default();
        let log = Self(Arc::new(Inner {
            raft,
            journal,
            store,
            applied,
            options,
            standing,
            inquiry,
            in_flight,
            changing,
            receiving,
            claimed,
            _tasks,
        }));
        if !only_voter {
            return Ok(log);
        }
        let mut leadership = log.leadership();
        let error = tokio::select! {
            true = async { leadership.wait_for(Option::is_some).await.is_ok() } => return Ok(log),
            error = log.failed() => error,
            cause = log.stalled() => Error::io(cause),
        };
        log.stop().await;
        Err(error)
    }

    /// Logs `command`, and applies it once it is synced.
    pub fn propose(&self, command: Command) -> BoxFuture<'_, Result<Reply>> {
        // Boxed, so that openraft's futures are compiled here and not into every caller's.
        Box::pin(self.propose_bytes(command.encode_to_vec()))
    }

    async fn propose_bytes(&self, command: Vec<u8>) -> Result<Reply> {
        if command.len() > MAX_COMMAND {
            return Err(Error::illegal(format!(
                "the change takes {} bytes; the limit is {MAX_COMMAND}",
                command.len()
            )));
        }
        let _room = self.0.in_flight.acquire_many(command.len() as u32).await.map_err(failure)?;
        if let Health::Full(cause) | Health::Stalled(cause) = &*self.0.journal.health().borrow() {
            return Err(Error::io(format!("the namenode {cause}; nothing was changed")));
        }
        let written = tokio::select! {
            biased;
            written = self.0.raft.client_write(Proposal(command)) => written,
            cause = self.stalled() => return Err(Error::io(format!("the namenode {cause}; the change may yet take effect"))),
            // The caller tries another member, where the call's id keeps it from taking effect twice.
            () = self.deposed(), if !self.is_alone() => return Err(standby(None)),
        };
        match written {
            Ok(response) => response.data.reply.unwrap_or_else(|| Err(Error::io("the command was not applied"))),
            Err(error) => Err(error.into_fatal().map_or_else(|| standby(None), stopped)),
        }
    }

    /// Reads a namespace that holds every change acknowledged so far.
    pub async fn read<T>(&self, read: impl FnOnce(&Namespace) -> T) -> Result<T> {
        if !self.leads() {
            return Err(standby(None));
        }
        if !self.is_alone() {
            self.confirm_leadership().await?;
        }
        Ok(self.local(read))
    }

    fn confirm_leadership(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            let confirmed = self.0.raft.ensure_linearizable(ReadPolicy::ReadIndex).await;
            confirmed.map(drop).map_err(|error| error.into_fatal().map_or_else(|| standby(None), stopped))
        })
    }

    /// Reads this member's namespace, which may be stale. Calls must not nest.
    pub fn local<T>(&self, read: impl FnOnce(&Namespace) -> T) -> T {
        read(&self.0.applied.namespace.read())
    }

    /// Whether the group has no other member.
    pub fn is_alone(&self) -> bool {
        self.0.applied.alone.load(Ordering::SeqCst)
    }

    pub fn member(&self) -> u64 {
        self.0.options.member
    }

    async fn deposed(&self) {
        let _ = self.leadership().wait_for(Option::is_none).await.map(drop);
    }

    async fn while_leading<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            outcome = work => Ok(outcome),
            () = self.deposed() => Err(standby(None)),
        }
    }

    /// Changes when the namespace has been replaced by the leader's image, of which the observer hears nothing.
    pub fn replaced(&self) -> watch::Receiver<()> {
        self.0.applied.replaced.subscribe()
    }

    /// Sets the one observer. It hears nothing of what was applied before.
    pub fn observe(&self, observer: Observer) {
        assert!(self.0.applied.observer.set(observer).is_ok(), "the log has an observer already");
    }

    /// Writes an image that holds every change acknowledged so far.
    pub async fn image(&self) -> Result<Image> {
        self.read(|_| ()).await?;
        write_image(&self.0.raft, &self.0.store).await
    }

    /// Returns, with the cause, only if the log stops for good without having been asked to.
    pub async fn failed(&self) -> Error {
        let mut has_stopped = self.0.standing.stopped.subscribe();
        tokio::select! {
            claim = self.0.claimed.wait() => return claim.clone(),
            _ = has_stopped.wait_for(|has_stopped| *has_stopped) => {}
        }
        let state = self.0.raft.metrics().borrow_watched().running_state.clone();
        match state.err().unwrap_or(Fatal::Panicked) {
            Fatal::Stopped => std::future::pending().await,
            fatal => stopped(fatal),
        }
    }

    async fn stalled(&self) -> String {
        let mut health = self.0.journal.health().clone();
        loop {
            if let Health::Stalled(cause) = &*health.borrow_and_update() {
                return cause.clone();
            }
            if health.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    }

    /// Stops taking commands, and brings sled up to date so that the next start has nothing to replay.
    pub async fn stop(&self) {
        let (journal, store) = (self.0.journal.clone(), self.0.store.clone());
        // Raft may be waiting for a disk that has failed, and closing the journal ends that wait.
        let _ = tokio::time::timeout(Duration::from_secs(1), self.0.raft.shutdown()).await;
        let closed = tokio::task::spawn_blocking(move || {
            journal.close();
            store.close();
        });
        let _ = tokio::join!(closed, self.0.raft.shutdown(), self.deposed());
    }
}

fn raft_config(options: &LogOptions) -> Result<Arc<openraft::Config>> {
    // A follower waits this long after the leader's last word, and then for a random half to whole of it again.
    let timeout = options.election_timeout.as_millis() as u64;
    let config = openraft::Config {
        cluster_name: "dfs".into(),
        heartbeat_interval: timeout / 7,
        heartbeat_min_interval: Some(timeout / 14),
        election_timeout_min: timeout / 2,
        election_timeout_max: timeout,
        enable_pre_vote: Some(true),
        // A leader that is heard but cannot hear falls silent, so that the others elect a new one.
        quorum_loss_probe_interval: Some(4 * timeout),
        // A member that starts on an older copy of its directory votes regardless, so it had better catch up.
        allow_log_reversion: Some(true),
        max_payload_entries: 4096,
        backoff: Some("10ms 20ms ...200ms".into()),
        snapshot_policy: SnapshotPolicy::Never,
        ..Default::default()
    };
    config.validate().map(Arc::new).map_err(failure)
}

/// Writes an image whenever the log has outgrown a quarter of the last. That bounds both the work of imaging and the
/// log, all of which a start reads and the journal indexes in memory.
async fn write_images(raft: Raft, journal: Arc<Journal>, store: Arc<Store>, min_log: u64) {
    loop {
        tokio::time::sleep(IMAGE_CHECK).await;
        let (imaged, size) = store.image().map_or((0, 0), |image| (image.header.position.next_index(), image.size));
        if journal.bytes_from(imaged) > min_log.max(size / 4)
            && let Err(error) = write_image(&raft, &store).await
        {
            tracing::error!("{error}");
            tokio::time::sleep(IMAGE_RETRY).await;
        }
    }
}

async fn write_image(raft: &Raft, store: &Store) -> Result<Image> {
    let image = store.write_image().await.about("cannot write an image")?;
    // Raft takes it as its snapshot, and purges the log up to it.
    raft.trigger().snapshot().await.map_err(stopped)?;
    Ok(image)
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::io(cause.to_string())
}

fn stopped(fatal: Fatal<Types>) -> Error {
    match fatal {
        Fatal::Stopped => Error::new(ErrorKind::Standby, "this namenode is stopping"),
        fatal => Error::io(format!("the namenode's log has stopped: {fatal}")),
    }
}
