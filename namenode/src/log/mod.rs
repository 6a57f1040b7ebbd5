//! The replicated log: the one way to change the namespace, and the gate for reading it.

mod entries;
mod journal;
mod machine;
mod network;
mod storage;
#[cfg(test)]
mod tests;
mod types;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use dfs_protocol::{Context, Error, ErrorKind, Result};
use futures_util::future::BoxFuture;
use openraft::async_runtime::watch::WatchReceiver;
use openraft::errors::Fatal;
use openraft::{BasicNode, ReadPolicy, ServerState, SnapshotPolicy};
use prost::Message;
use tokio::sync::{Semaphore, watch};
use tokio_util::task::AbortOnDropHandle;

use self::journal::{Health, Journal};
use self::machine::{Applied, Machine};
use self::network::NoPeers;
use self::storage::Storage;
pub use self::storage::{LogOptions, restore};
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
    leadership: watch::Receiver<Option<Term>>,
    in_flight: Semaphore,
    _tasks: [AbortOnDropHandle<()>; 2],
}

impl Log {
    /// Recovers what is on disk, or founds a group of one, and returns when this member leads it.
    pub async fn open(options: LogOptions) -> Result<Self> {
        let opening = options.clone();
        let Storage { entries, store, machine } =
            tokio::task::spawn_blocking(move || Storage::open(&opening)).await??;
        let (journal, applied) = (entries.0.clone(), machine.applied.clone());
        let is_new = journal.indexes().is_empty() && journal.purged().is_none();
        let has_led = journal.vote().is_some_and(|vote| vote.committed);
        let raft = Raft::new(options.member, raft_config()?, NoPeers, entries, machine).await.map_err(failure)?;
        if is_new {
            let members = BTreeMap::from([(options.member, BasicNode::new(&options.address))]);
            raft.initialize(members).await.map_err(failure)?;
        } else if !has_led {
            // A former leader campaigns by itself. Anyone else would first sit out an election timeout.
            raft.trigger().elect(false).await.map_err(failure)?;
        }

        let (leading, leadership) = watch::channel(None);
        let _tasks = [
            tokio::spawn(follow_leadership(raft.clone(), applied.term.subscribe(), leading)),
            tokio::spawn(write_images(raft.clone(), journal.clone(), store.clone(), options.min_log_for_image)),
        ];
        let (_tasks, in_flight) = (_tasks.map(AbortOnDropHandle::new), Semaphore::new(MAX_IN_FLIGHT));
        let log = Self(Arc::new(Inner { raft, journal, store, applied, leadership, in_flight, _tasks }));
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
        };
        match written {
            Ok(response) => response.data.reply.unwrap_or_else(|| Err(Error::io("the command was not applied"))),
            Err(error) => Err(error.into_fatal().map_or_else(standby, stopped)),
        }
    }

    /// Reads a namespace that holds every change acknowledged so far.
    pub async fn read<T>(&self, read: impl FnOnce(&Namespace) -> T) -> Result<T> {
        if self.0.leadership.borrow().is_none() {
            return Err(standby());
        }
        if !self.0.applied.alone.load(Ordering::SeqCst) {
            self.confirm_leadership().await?;
        }
        Ok(self.local(read))
    }

    fn confirm_leadership(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async {
            let confirmed = self.0.raft.ensure_linearizable(ReadPolicy::ReadIndex).await;
            confirmed.map(drop).map_err(|error| error.into_fatal().map_or_else(standby, stopped))
        })
    }

    /// Reads this member's namespace, which may be stale. Calls must not nest.
    pub fn local<T>(&self, read: impl FnOnce(&Namespace) -> T) -> T {
        read(&self.0.applied.namespace.read())
    }

    /// Holds a term while this member leads in it and has applied everything from earlier ones.
    pub fn leadership(&self) -> watch::Receiver<Option<Term>> {
        self.0.leadership.clone()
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
        let mut metrics = self.0.raft.metrics();
        // Every entry changes the metrics, so they are looked at only while this member is not leading.
        let mut leadership = self.leadership();
        loop {
            let _ = leadership.wait_for(Option::is_none).await.map(drop);
            let mut state = metrics.borrow_watched().running_state.clone();
            if state.is_ok() && metrics.changed().await.is_err() {
                state = metrics.borrow_watched().running_state.clone().and(Err(Fatal::Panicked));
            }
            match state {
                Ok(()) => {}
                Err(Fatal::Stopped) => std::future::pending().await,
                Err(fatal) => return stopped(fatal),
            }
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
        let _ = tokio::join!(closed, self.0.raft.shutdown(), async {
            self.leadership().wait_for(Option::is_none).await.map(drop)
        });
    }
}

fn raft_config() -> Result<Arc<openraft::Config>> {
    let config = openraft::Config {
        cluster_name: "dfs".into(),
        heartbeat_interval: 150,
        election_timeout_min: 750,
        election_timeout_max: 1500,
        snapshot_policy: SnapshotPolicy::Never,
        ..Default::default()
    };
    config.validate().map(Arc::new).map_err(failure)
}

async fn follow_leadership(raft: Raft, mut applied_term: watch::Receiver<Term>, leading: watch::Sender<Option<Term>>) {
    let mut server = raft.server_metrics();
    loop {
        let term = {
            let server = server.borrow_and_update();
            let elected = server.state == ServerState::Leader && server.vote.committed;
            Some(server.vote.leader_id.term).filter(|term| elected && *term == *applied_term.borrow_and_update())
        };
        leading.send_if_modified(|known| std::mem::replace(known, term) != term);
        tokio::select! {
            changed = server.changed() => if changed.is_err() { break },
            Ok(()) = applied_term.changed() => {}
        }
    }
    leading.send_replace(None);
}

/// Writes an image whenever the log has outgrown the last, so that neither the log nor the work of imaging runs away.
async fn write_images(raft: Raft, journal: Arc<Journal>, store: Arc<Store>, min_log: u64) {
    loop {
        tokio::time::sleep(IMAGE_CHECK).await;
        let (imaged, size) = store.image().map_or((0, 0), |image| (image.header.position.next_index(), image.size));
        if journal.bytes_from(imaged) > size.max(min_log)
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

fn standby() -> Error {
    Error::new(ErrorKind::Standby, "this namenode does not lead its group")
}

fn stopped(fatal: Fatal<Types>) -> Error {
    match fatal {
        Fatal::Stopped => Error::new(ErrorKind::Standby, "this namenode is stopping"),
        fatal => Error::io(format!("the namenode's log has stopped: {fatal}")),
    }
}
