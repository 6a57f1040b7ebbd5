//! The replicas in memory, and the claims that let one thread at a time change a block's files.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use dfs_protocol::{Block, BlockId, Error, ErrorKind, Generation, Result};

use super::name::{Kind, Name};
use super::{Feed, Reader, Store};

/// How long a claim waits for the last holder, which has at most a sync left to do.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(30);

/// Makes a writer give up soon, from another thread.
pub type Interrupt = Box<dyn Fn() + Send>;

/// A replica that nobody is writing. It is on disk at exactly this version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sealed {
    pub name: Name,
    pub volume: u16,
    /// Written by this process with no failed sync, so it holds all that was acknowledged.
    pub complete: bool,
}

impl Sealed {
    pub fn is_damaged(&self) -> bool {
        self.name.kind == Kind::Damaged
    }

    /// Of two replicas of a block, the one that ranks higher is kept.
    pub fn rank(&self) -> (Generation, u64, bool) {
        (self.name.block.stamp, self.name.block.len, !self.is_damaged())
    }
}

#[derive(Default)]
pub struct Holder {
    /// Set if a pipeline holds the claim, which it may do for any length of time.
    pub writer: Option<(Generation, Interrupt)>,
    /// What readers get while the replica is being written, and how much of it is acknowledged.
    pub view: Option<(Reader, u64)>,
}

#[derive(Default)]
pub struct Table {
    pub sealed: HashMap<BlockId, Sealed>,
    pub claims: HashMap<BlockId, Holder>,
    /// For blocks in recovery: the stamp below which writers are refused, and since when.
    pub fences: HashMap<BlockId, (Generation, Instant)>,
    /// The highest term that any namenode has named.
    pub term: u64,
    /// The bytes of the sealed replicas.
    pub used: u64,
    pub feeds: Vec<Weak<Feed>>,
}

impl Table {
    /// Sets or removes a block's sealed replica, and tells the namenodes.
    pub fn set(&mut self, block: BlockId, sealed: Option<Sealed>) {
        let old = match sealed {
            Some(new) => self.sealed.insert(block, new),
            None => self.sealed.remove(&block),
        };
        let len = |it: Option<Sealed>| it.map_or(0, |it| it.name.block.len);
        self.used = self.used.saturating_sub(len(old)).saturating_add(len(sealed));
        self.feeds().for_each(|feed| feed.changed(block));
    }

    pub fn feeds(&self) -> impl Iterator<Item = Arc<Feed>> {
        self.feeds.iter().filter_map(Weak::upgrade)
    }

    pub fn is_being_written(&self, block: BlockId) -> bool {
        self.claims.get(&block).is_some_and(|holder| holder.view.is_some())
    }

    pub fn check_fence(&self, block: BlockId, stamp: Generation) -> Result<()> {
        match self.fences.get(&block) {
            Some((fence, _)) if *fence > stamp => Err(Error::new(
                ErrorKind::RecoveryInProgress,
                format!("{block} is being recovered under stamp {fence}"),
            )),
            _ => Ok(()),
        }
    }
}

/// The right to change one block's files. It ends when dropped.
pub struct Claim<'a> {
    pub store: &'a Store,
    pub block: BlockId,
}

impl Store {
    /// Waits for the claim. A writer that holds it is interrupted if its stamp is below `stamp`, and otherwise wins.
    pub(super) fn claim(&self, block: BlockId, stamp: Generation, interrupt: Option<Interrupt>) -> Result<Claim<'_>> {
        let (mut table, deadline) = (self.table.lock(), Instant::now() + CLAIM_TIMEOUT);
        while let Some(holder) = table.claims.get(&block) {
            match &holder.writer {
                Some((theirs, interrupt)) if *theirs < stamp => interrupt(),
                Some(_) => return Err(Error::new(ErrorKind::AlreadyBeingCreated, format!("{block} is being written"))),
                None => {}
            }
            if self.released.wait_until(&mut table, deadline).timed_out() {
                return Err(Error::new(ErrorKind::Retriable, format!("{block} has been busy for {CLAIM_TIMEOUT:?}")));
            }
        }
        table.claims.insert(block, Holder { writer: interrupt.map(|interrupt| (stamp, interrupt)), view: None });
        Ok(Claim { store: self, block })
    }

    /// The claim, unless a writer has it.
    pub(super) fn claim_idle(&self, block: BlockId) -> Result<Claim<'_>> {
        self.claim(block, Generation(0), None)
    }
}

impl Claim<'_> {
    pub fn sealed(&self) -> Option<Sealed> {
        self.store.table.lock().sealed.get(&self.block).copied()
    }

    /// Records the replica, unless its volume has failed meanwhile.
    pub fn set(&self, sealed: Option<Sealed>) {
        let mut table = self.store.table.lock();
        table.set(self.block, sealed.filter(|it| !self.store.volume(it.volume).has_failed()));
    }

    /// Changes what readers of the open replica get.
    pub fn show(&self, change: impl FnOnce(&mut Option<(Reader, u64)>)) {
        if let Some(holder) = self.store.table.lock().claims.get_mut(&self.block) {
            change(&mut holder.view);
        }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let _closed_outside_the_lock = self.store.table.lock().claims.remove(&self.block);
        self.store.released.notify_all();
    }
}

pub fn not_found(block: BlockId) -> Error {
    Error::new(ErrorKind::ReplicaNotFound, format!("this datanode has no replica of {block}"))
}

pub fn wrong_version(held: Block, wanted: impl std::fmt::Display) -> Error {
    let message = format!("this datanode has {held} with {} bytes, not {wanted}", held.len);
    Error::new(ErrorKind::ReplicaNotFound, message)
}
