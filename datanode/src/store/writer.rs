//! A replica while it is being written: how it is opened, shown to readers, synced and sealed.
//!
//! A writer that stops for any reason seals its replica. So a replica is either sealed or has a live writer, and an
//! append, each kind of pipeline recovery and a lease recovery all begin the same way: by reopening a sealed one.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use dfs_protocol::checksum::Checksum;
use dfs_protocol::reports::{Fence, Fenced};
use dfs_protocol::{Block, BlockId, Error, Generation, Result};

use super::appender::{Appender, Piece};
use super::name::{Kind, Name};
use super::table::{Claim, Interrupt, Sealed, not_found, wrong_version};
use super::{Store, Volume};

/// A fence outlives every token that the fenced writer may hold.
const FENCE_LIFETIME: Duration = Duration::from_hours(24);

/// What a pipeline expects to find, and what it will write under.
pub struct Intent {
    pub block: BlockId,
    /// The replica has one of these stamps, and is given the last.
    pub stamps: RangeInclusive<Generation>,
    /// It has one of these lengths. If 0 is among them, it need not exist.
    pub lens: RangeInclusive<u64>,
    /// For a replica that does not exist yet.
    pub checksum: Checksum,
}

pub struct Writer<'a> {
    store: &'a Store,
    /// `None` for an incoming copy, which nobody sees until it is whole.
    claim: Option<Claim<'a>>,
    appender: Appender,
    volume: u16,
    name: Name,
    name_synced: bool,
    /// The bytes that the store counts already, from when the replica was last sealed.
    counted: u64,
    ended: bool,
}

impl Store {
    /// Opens a replica for a pipeline, after stopping any earlier one.
    pub fn write(&self, intent: &Intent, interrupt: Interrupt) -> Result<Writer<'_>> {
        let (id, stamp) = (intent.block, *intent.stamps.end());
        let claim = self.claim(id, stamp, Some(interrupt))?;
        self.table.lock().check_fence(id, stamp)?;
        let Some(sealed) = claim.sealed() else {
            if !intent.lens.contains(&0) {
                return Err(not_found(id));
            }
            return self.begin(Some(claim), Block { id, stamp, len: 0 }, Kind::Open, intent.checksum);
        };
        let held = sealed.name.block;
        if !intent.stamps.contains(&held.stamp) || !intent.lens.contains(&held.len) {
            return Err(wrong_version(
                held,
                format_args!("stamp {} with {}", intent.stamps.start(), intent.lens.start()),
            ));
        }
        let mut writer = self.reopen(claim, sealed)?;
        // The namenode logs the new stamp as soon as the pipeline is up. A replica that fell back to the old one in a
        // power cut would be taken for stale, with all that had been synced in it.
        writer.appender.set_stamp(stamp);
        writer.sync()?;
        Ok(writer)
    }

    /// Starts a copy that replaces any worse replica once it is whole.
    pub fn receive_copy(&self, block: Block, checksum: Checksum) -> Result<Writer<'_>> {
        self.begin(None, block, Kind::Incoming(fastrand::u32(..)), checksum)
    }

    fn begin<'a>(
        &'a self,
        claim: Option<Claim<'a>>,
        block: Block,
        kind: Kind,
        checksum: Checksum,
    ) -> Result<Writer<'a>> {
        let name = Name { block, kind };
        loop {
            let index = self.choose_volume()?;
            let volume = self.volume(index);
            let start = |file| Appender::create(file, block, checksum).inspect_err(|_| drop(volume.remove(name)));
            match self.checked(index, volume.create(name).and_then(start)) {
                Ok(appender) => return Ok(Writer::new(self, claim, appender, index, name)),
                Err(_) if volume.has_failed() => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn reopen<'a>(&'a self, claim: Claim<'a>, sealed: Sealed) -> Result<Writer<'a>> {
        let (volume, name) = (self.volume(sealed.volume), sealed.name);
        if sealed.is_damaged() {
            return Err(Error::io(format!("this datanode's replica of {} is damaged", name.block)));
        }
        let opened = volume.open(name, true).and_then(|file| Appender::reopen(file, name.block));
        let appender = opened.inspect_err(|error| self.condemn(&claim, sealed, error))?;
        let open = Name { kind: Kind::Open, ..name };
        self.checked(sealed.volume, volume.rename(name, open))?;
        Ok(Writer::new(self, Some(claim), appender, sealed.volume, open))
    }

    /// Stops the block's writer and refuses any other below the fence's stamp. Gives what the node is left with.
    pub fn fence(&self, Fence { block, stamp }: Fence) -> Result<Option<Fenced>> {
        let claim = self.claim(block, stamp, None)?;
        let mut table = self.table.lock();
        table.check_fence(block, stamp)?;
        if table.fences.len().is_power_of_two() {
            table.fences.retain(|_, (_, since)| since.elapsed() < FENCE_LIFETIME);
        }
        table.fences.insert(block, (stamp, Instant::now()));
        drop(table);
        match claim.sealed().filter(|it| it.name.block.stamp != Generation(0)) {
            Some(it) if it.is_damaged() => Err(Error::io(format!("this datanode's replica of {block} is damaged"))),
            sealed => Ok(sealed.map(|it| Fenced { block: it.name.block, complete: it.complete })),
        }
    }

    /// Cuts a fenced replica to the agreed length, and puts it on disk under the fence's stamp.
    pub fn settle(&self, block: Block) -> Result<()> {
        let claim = self.claim(block.id, block.stamp, None)?;
        self.table.lock().check_fence(block.id, block.stamp)?;
        let sealed = claim.sealed().ok_or_else(|| not_found(block.id))?;
        let held = sealed.name.block;
        if held.stamp > block.stamp || held.len < block.len {
            return Err(wrong_version(held, format_args!("a start of {block} with {} bytes", block.len)));
        }
        let mut writer = self.reopen(claim, sealed)?;
        writer.appender.truncate(block.len)?;
        writer.appender.set_stamp(block.stamp);
        writer.seal()?;
        self.table.lock().fences.extract_if(|id, (stamp, _)| *id == block.id && *stamp <= block.stamp).count();
        Ok(())
    }
}

impl<'a> Writer<'a> {
    fn new(store: &'a Store, claim: Option<Claim<'a>>, appender: Appender, volume: u16, name: Name) -> Self {
        let counted = appender.reader().extent.block.len;
        let writer = Self { store, claim, appender, volume, name, name_synced: false, counted, ended: false };
        writer.show(writer.block().len);
        writer
    }

    fn volume(&self) -> &'a Volume {
        self.store.volume(self.volume)
    }

    /// The version written so far.
    pub fn block(&self) -> Block {
        self.appender.reader().extent.block
    }

    pub fn checksum(&self) -> Checksum {
        self.appender.reader().extent.checksum
    }

    /// Lets readers have what has been written, and tells them that the first `acknowledged` bytes are on every node.
    pub fn show(&self, acknowledged: u64) {
        let Some(claim) = &self.claim else { return };
        claim.show(|view| {
            let visible = view.as_ref().map_or(0, |(_, visible)| *visible).max(acknowledged);
            *view = Some((self.appender.reader().clone(), visible.min(self.block().len)));
        });
    }

    /// Adds data, which then survives the death of this process but not yet a power cut.
    pub fn append<'p>(&mut self, pieces: impl Iterator<Item = Piece<'p>> + Clone) -> Result<()> {
        let end = pieces.clone().map(|piece| piece.offset.saturating_add(piece.data.len() as u64)).max();
        if let Some(end) = end.filter(|end| *end > self.block().len) {
            self.store.check_capacity(end - self.counted.min(end))?;
        }
        let appended = self.appender.append(pieces).and_then(|()| self.appender.flush());
        self.store.checked(self.volume, appended)?;
        self.show(0);
        Ok(())
    }

    /// Puts the data, its checksums and the file's name on disk.
    pub fn sync(&mut self) -> Result<()> {
        let mut sync = || {
            self.appender.sync()?;
            if !self.name_synced {
                self.volume().sync_name(self.block())?;
                self.name_synced = true;
            }
            self.appender.write_record()
        };
        let synced = sync();
        self.store.checked(self.volume, synced)?;
        self.show(0);
        Ok(())
    }

    /// Ends the writing. On success the replica is on disk under its final name.
    pub fn seal(mut self) -> Result<()> {
        self.ended = true;
        let sealed = if self.claim.is_some() { self.close() } else { self.install() };
        self.store.checked(self.volume, sealed)
    }

    /// After a failed sync this falls back to the last version that was synced, and still fails.
    fn close(&mut self) -> Result<()> {
        let synced = self.appender.sync();
        let Some(block) = self.appender.synced() else {
            let _ = self.volume().remove(self.name);
            return synced;
        };
        let closed = Name { block, kind: Kind::Closed };
        let renamed = self.volume().rename(self.name, closed);
        let name = if renamed.is_ok() { closed } else { Name { block, ..self.name } };
        let sealed = Sealed { name, volume: self.volume, complete: synced.is_ok() };
        let outcome = synced.and(renamed).and(self.volume().sync_name(block));
        if let Some(claim) = &self.claim {
            claim.set(Some(sealed));
        }
        outcome.and_then(|()| self.appender.trim())
    }

    fn install(&mut self) -> Result<()> {
        let (block, volume) = (self.block(), self.volume());
        let copy = Sealed { name: Name { block, kind: Kind::Closed }, volume: self.volume, complete: true };
        let mut install = || {
            self.appender.sync()?;
            let claim = self.store.claim(block.id, Generation(block.stamp.0.saturating_add(1)), None)?;
            let old = claim.sealed();
            match old {
                Some(old) if old.rank() == copy.rank() => return Ok(false),
                Some(old) if old.rank() > copy.rank() => return Err(wrong_version(old.name.block, "an older version")),
                _ => {}
            }
            volume.rename(self.name, copy.name)?;
            self.name = copy.name;
            volume.sync_name(block)?;
            claim.set(Some(copy));
            if let Some(old) = old {
                self.store.unlink(old);
            }
            Ok(true)
        };
        let installed = install();
        if installed != Ok(true) {
            let _ = volume.remove(self.name);
        }
        installed.map(drop)
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        if self.ended {
            return;
        }
        let ended = if self.claim.is_some() { self.close() } else { self.volume().remove(self.name) };
        if let Err(error) = self.store.checked(self.volume, ended) {
            tracing::warn!("cannot put away the unfinished {}: {error}", self.block());
        }
    }
}
