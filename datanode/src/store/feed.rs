//! What one namenode has yet to be told.

use std::collections::HashSet;

use dfs_protocol::BlockId;
use dfs_protocol::reports::CopyOutcome;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// It names blocks rather than changes, so a report gives their state at the time it is sent.
#[derive(Default)]
pub struct Feed {
    pending: Mutex<(HashSet<BlockId>, Vec<CopyOutcome>)>,
    /// There is something to tell.
    pub news: Notify,
    /// Some of it should not wait for more to gather.
    pub urgent: Notify,
}

impl Feed {
    pub fn changed(&self, block: BlockId) {
        self.pending.lock().0.insert(block);
        self.news.notify_one();
    }

    pub fn copied(&self, outcome: CopyOutcome) {
        self.pending.lock().1.push(outcome);
        self.hurry();
    }

    /// Asks for a report now, even an empty one.
    pub fn hurry(&self) {
        self.urgent.notify_one();
        self.news.notify_one();
    }

    pub fn take(&self) -> (HashSet<BlockId>, Vec<CopyOutcome>) {
        std::mem::take(&mut self.pending.lock())
    }
}
