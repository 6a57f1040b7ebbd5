//! openraft's state machine: applies committed commands to the namespace, and hands the changed rows to the store.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use futures_util::{Stream, StreamExt};
use openraft::storage::{ApplyResponder, EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder, Snapshot};
use parking_lot::RwLock;
use prost::Message;
use tokio::sync::watch;

use super::types::{Answer, Proposal, Types, snapshot_meta, stored_members};
use super::{Observer, Term};
use crate::namespace::{Changes, Command, Namespace};
use crate::store::disk::damaged;
use crate::store::position::{LogId, Position};
use crate::store::{self, Image, Store};

/// The most entries applied in one hold of the lock, which bounds how long a reader waits.
const BATCH: usize = 128;

/// What applying the log has led to so far.
pub struct Applied {
    pub namespace: RwLock<Namespace>,
    pub observer: OnceLock<Observer>,
    /// The term of the last entry.
    pub term: watch::Sender<Term>,
    /// Whether the group has no other member, not even a learner. Every voter is a learner first, so while this
    /// holds nobody else can lead.
    pub alone: AtomicBool,
    pub replaced: watch::Sender<()>,
}

pub struct Machine {
    pub applied: Arc<Applied>,
    member: u64,
    store: Arc<Store>,
    pub position: Position,
    changes: Changes,
}

impl Machine {
    pub fn new(member: u64, store: Arc<Store>, namespace: Namespace, position: Position) -> Self {
        let (namespace, term) = (RwLock::new(namespace), watch::Sender::new(0));
        let (observer, alone, replaced) = Default::default();
        let applied = Arc::new(Applied { namespace, observer, term, alone, replaced });
        let machine = Self { applied, member, store, position, changes: Changes::default() };
        machine.publish();
        machine
    }

    fn publish(&self) {
        self.applied.alone.store(self.position.has_only(self.member), Ordering::SeqCst);
        let term = self.position.applied.map_or(0, |id| id.term);
        self.applied.term.send_if_modified(|known| std::mem::replace(known, term) != term);
    }

    fn apply_batch(&mut self, batch: Vec<io::Result<EntryResponder<Types>>>) -> io::Result<Vec<Unsent>> {
        let mut answers = Vec::with_capacity(batch.len());
        let mut namespace = self.applied.namespace.write();
        for item in batch {
            let (entry, responder) = item?;
            let id = LogId { index: entry.log_id.index, term: entry.log_id.leader_id.term };
            let mut answer = Answer::default();
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(Proposal(command)) => {
                    let command = Command::decode(command.as_slice())
                        .map_err(|error| damaged(format!("log entry {} holds no command: {error}", id.index)))?;
                    answer.reply = Some(namespace.apply(&command, &mut self.changes));
                }
                EntryPayload::Membership(members) => {
                    self.position.members = Some(stored_members(&members));
                    self.position.members_since = Some(id);
                }
            }
            if !self.changes.blocks.is_empty() {
                if let Some(observer) = self.applied.observer.get() {
                    observer(&namespace, &self.changes.blocks);
                }
                self.changes.blocks.clear();
            }
            self.position.applied = Some(id);
            answers.extend(responder.map(|responder| (responder, answer)));
        }
        Ok(answers)
    }
}

type Unsent = (ApplyResponder<Types>, Answer);

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Image;
    type SnapshotBuilder = ImageSource;

    async fn applied_state(&mut self) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        snapshot_meta(&self.position).map(|meta| (meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let mut batches = entries.ready_chunks(BATCH);
        while let Some(batch) = batches.next().await {
            let answers = self.apply_batch(batch)?;
            self.publish();
            // Before the replies, so that an image asked for after a reply includes that change.
            self.store.record(&mut self.changes.rows, self.position.clone()).await;
            answers.into_iter().for_each(|(responder, answer)| responder.send(answer));
        }
        Ok(())
    }

    /// To Raft a failed snapshot is final, and a full disk must not be. So `Log` writes images itself, and unless
    /// Raft insists on a new one it is given the latest.
    async fn try_create_snapshot_builder(&mut self, force: bool) -> Option<ImageSource> {
        if force { Some(self.get_snapshot_builder().await) } else { self.store.image().map(ImageSource::Written) }
    }

    async fn get_snapshot_builder(&mut self) -> ImageSource {
        ImageSource::Store(self.store.clone())
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMetaOf<Types>, image: Image) -> io::Result<()> {
        if snapshot_meta(&image.header.position)? != *meta {
            return Err(damaged("the image is not the one that was announced"));
        }
        let source = image.clone();
        let namespace = tokio::task::spawn_blocking(move || store::namespace_of(Some(&source))).await??;
        self.position = self.store.install(image).await?.header.position;
        let old = std::mem::replace(&mut *self.applied.namespace.write(), namespace);
        tokio::task::spawn_blocking(|| drop(old));
        self.applied.replaced.send_replace(());
        self.publish();
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<SnapshotOf<Types, Image>>> {
        self.store.image().map(snapshot).transpose()
    }
}

fn snapshot(image: Image) -> io::Result<SnapshotOf<Types, Image>> {
    Ok(Snapshot { meta: snapshot_meta(&image.header.position)?, snapshot: image })
}

pub enum ImageSource {
    Written(Image),
    Store(Arc<Store>),
}

impl RaftSnapshotBuilder<Types> for ImageSource {
    type SnapshotData = Image;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Image>> {
        match self {
            Self::Written(image) => snapshot(image.clone()),
            Self::Store(store) => snapshot(store.write_image().await?),
        }
    }
}
