//! A replica while it is being written: what readers see of it, and how it enters the table when it is sealed.

use dfs_protocol::checksum::Checksum;
use dfs_protocol::{Block, Generation, Result};

use super::appender::{Caching, Piece};
use super::draft::{Closed, Draft};
use super::name::Kind;
use super::table::{Claim, Sealed, wrong_version};
use super::{Store, Volume};

pub struct Writer<'a> {
    store: &'a Store,
    /// `None` for an incoming copy, which nobody sees until it is whole.
    claim: Option<Claim<'a>>,
    volume: u16,
    draft: Draft,
    caching: Caching,
    /// The bytes that the store counts already, from when the replica was last sealed.
    counted: u64,
    ended: bool,
}

impl<'a> Writer<'a> {
    pub(super) fn new(store: &'a Store, claim: Option<Claim<'a>>, volume: u16, draft: Draft, caching: Caching) -> Self {
        let counted = draft.extent().block.len;
        let writer = Self { store, claim, volume, draft, caching, counted, ended: false };
        writer.show(counted);
        writer
    }

    fn volume(&self) -> &'a Volume {
        self.store.volume(self.volume)
    }

    /// The version written so far.
    pub fn block(&self) -> Block {
        self.draft.extent().block
    }

    pub fn checksum(&self) -> Checksum {
        self.draft.extent().checksum
    }

    /// Lets readers have what has been written, and tells them that the first `acknowledged` bytes are on every node.
    pub fn show(&self, acknowledged: u64) {
        let Some(claim) = &self.claim else { return };
        claim.show(|view| {
            let visible = view.as_ref().map_or(0, |(_, visible)| *visible).max(acknowledged);
            *view = Some((self.draft.reader(), visible.min(self.block().len)));
        });
    }

    /// Adds data, which then survives the death of this process but not yet a power cut.
    pub fn append<'p>(&mut self, pieces: impl Iterator<Item = Piece<'p>> + Clone) -> Result<()> {
        let end = pieces.clone().map(|piece| piece.offset.saturating_add(piece.data.len() as u64)).max().unwrap_or(0);
        if end > self.block().len {
            self.store.check_capacity(end - self.counted.min(end))?;
        }
        let kind = if self.claim.is_some() { Kind::Open } else { Kind::Incoming(fastrand::u32(..)) };
        loop {
            let appended = self.draft.append(self.volume(), (kind, self.caching), pieces.clone(), end);
            match self.store.checked(self.volume, appended) {
                Err(_) if self.draft.is_untouched() && self.volume().has_failed() => {
                    self.volume = self.store.choose_volume()?;
                }
                appended => return appended.map(|()| self.show(0)),
            }
        }
    }

    /// Puts the data, its checksums and its name on disk.
    pub fn sync(&mut self) -> Result<()> {
        let synced = self.draft.sync(self.volume());
        self.store.checked(self.volume, synced).map(|()| self.show(0))
    }

    /// Ends the writing. On success the replica is on disk under its final name.
    pub fn seal(mut self) -> Result<()> {
        self.ended = true;
        let sealed = if self.claim.is_some() { self.close() } else { self.install() };
        self.store.checked(self.volume, sealed)
    }

    fn close(&mut self) -> Result<()> {
        let Closed { name, complete, outcome } = self.draft.close(self.volume());
        if let (Some(claim), Some(name)) = (&self.claim, name) {
            claim.set(Some(Sealed { name, volume: self.volume, complete }));
        }
        outcome
    }

    /// Makes a copy the block's replica, unless there is one as good.
    fn install(&mut self) -> Result<()> {
        let (store, block, volume) = (self.store, self.block(), self.volume());
        let mut install = || {
            // The long sync comes before the claim, for which readers wait.
            if let Draft::File(file) = &mut self.draft {
                file.appender.sync()?;
            }
            let claim = store.claim(block.id, Generation(block.stamp.0.saturating_add(1)), None)?;
            let (old, rank) = (claim.sealed(), (block.stamp, block.len, true));
            match old {
                Some(old) if old.rank() == rank => return Ok(false),
                Some(old) if old.rank() > rank => return Err(wrong_version(old.name.block, "an older version")),
                _ => {}
            }
            let Closed { name, complete, outcome } = self.draft.close(volume);
            outcome?;
            claim.set(name.map(|name| Sealed { name, volume: self.volume, complete }));
            old.into_iter().for_each(|old| store.volume(old.volume).destroy(old.name));
            Ok(true)
        };
        let installed = install();
        if installed != Ok(true) {
            self.draft.discard(volume);
        }
        installed.map(drop)
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        if self.ended {
            return;
        }
        if self.claim.is_none() {
            return self.draft.discard(self.volume());
        }
        let closed = self.close();
        if let Err(error) = self.store.checked(self.volume, closed) {
            tracing::warn!("cannot put away the unfinished {}: {error}", self.block());
        }
    }
}
