//! What a leader does without being asked: open its term, expire leases, reclaim deleted files and note reads.

use std::sync::Arc;
use std::time::Duration;

use dfs_protocol::{InodeId, now_ms, os_user};
use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::ClientService;
use crate::namespace::command::{Accessed, Op, Tidy};
use crate::namespace::limits::PAGE;
use crate::namespace::{Command, Entry, Namespace, Status};

const AFTER_FAILURE: Duration = Duration::from_millis(500);
/// Reads gather for this long, so that a scan of old files does not keep the disk syncing.
const GATHERING: Duration = Duration::from_millis(20);
/// Reads that wait to be logged. Past this, a file's access time is left for its next reader to update.
const MAX_ACCESSED: usize = 10 * PAGE;

#[derive(Default)]
pub struct Chores {
    /// Reads whose times have yet to be logged.
    accessed: Mutex<HashMap<InodeId, Accessed>>,
    due: Notify,
}

impl ClientService {
    /// Does the leader's chores whenever this member leads, until `shutdown`.
    pub async fn run(self: Arc<Self>, shutdown: CancellationToken) {
        let mut leadership = self.gate.log.leadership();
        loop {
            let leading = leadership.borrow_and_update().is_some();
            let going_on = tokio::select! {
                () = shutdown.cancelled() => false,
                changed = leadership.changed() => changed.is_ok(),
                () = self.lead(), if leading => true,
            };
            self.gate.set_opened(None);
            if !going_on {
                return self.leases.stop();
            }
        }
    }

    async fn lead(&self) {
        self.leases.restart_timers();
        loop {
            let opened = self.gate.log.propose(Command::lead(&os_user(), &self.settings.supergroup, now_ms())).await;
            self.gate.set_opened(Some(opened.clone().map(drop)));
            if opened.is_ok() {
                break;
            }
            sleep(AFTER_FAILURE).await;
        }
        tokio::join!(self.leases.expire(), self.tidy());
    }

    async fn tidy(&self) {
        loop {
            let accessed: Vec<_> = self.chores.accessed.lock().values().take(PAGE).copied().collect();
            if accessed.is_empty() && !self.gate.log.local(Namespace::has_deleted) {
                self.chores.due.notified().await;
                sleep(GATHERING).await;
                continue;
            }
            let tidy = Op::Tidy(Tidy { accessed: accessed.clone() });
            if self.gate.propose(Command::internal(tidy, now_ms())).await.is_err() {
                sleep(AFTER_FAILURE).await;
                continue;
            }
            let mut waiting = self.chores.accessed.lock();
            for read in accessed {
                if waiting.get(&InodeId(read.file)) == Some(&read) {
                    waiting.remove(&InodeId(read.file));
                }
            }
        }
    }

    /// Call after a change that may have deleted more than it could reclaim.
    pub(super) fn note_deletion(&self) {
        if self.gate.log.local(Namespace::has_deleted) {
            self.chores.due.notify_one();
        }
    }

    /// The access time is logged afterwards, so that no reader waits for a sync.
    pub(super) fn note_read(&self, file: Entry) {
        let (precision, time) = (self.settings.access_precision, now_ms());
        if precision > 0 && time.saturating_sub(file.accessed()) > precision {
            let mut accessed = self.chores.accessed.lock();
            if accessed.len() < MAX_ACCESSED {
                accessed.insert(file.id(), Accessed { file: file.id().0, previously: file.accessed(), time });
            }
            self.chores.due.notify_one();
        }
    }

    /// With the time of a read that has yet to be logged.
    pub(super) fn status(&self, entry: Entry) -> Status {
        let read = self.chores.accessed.lock().get(&entry.id()).copied();
        let accessed = read.filter(|read| read.previously == entry.accessed()).map(|read| read.time);
        Status { accessed: accessed.unwrap_or(entry.accessed()), ..entry.status() }
    }
}
