//! Who may write a replica, and from which version.
//!
//! A writer that stops for any reason seals its replica. So a replica is either sealed or has a live writer, and an
//! append, each kind of pipeline recovery and a lease recovery all begin the same way: by reopening a sealed one.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use dfs_protocol::checksum::Checksum;
use dfs_protocol::reports::{Fence, Fenced};
use dfs_protocol::{Block, BlockId, Error, Generation, Result};

use super::appender::{Appender, Caching};
use super::draft::{Draft, OwnFile};
use super::layout::Extent;
use super::table::{Claim, Interrupt, Sealed, not_found, wrong_version};
use super::{Store, Writer};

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
    pub caching: Caching,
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
            return self.begin(Some(claim), Block { id, stamp, len: 0 }, intent.checksum, intent.caching);
        };
        let held = sealed.name.block;
        if !intent.stamps.contains(&held.stamp) || !intent.lens.contains(&held.len) {
            return Err(wrong_version(
                held,
                format_args!("stamp {} with {}", intent.stamps.start(), intent.lens.start()),
            ));
        }
        let mut writer = self.reopen(claim, sealed, Block { stamp, ..held })?;
        // The namenode logs the new stamp as soon as the pipeline is up. A replica that fell back to the old one in a
        // power cut would be taken for stale, with all that had been synced in it.
        writer.sync()?;
        Ok(writer)
    }

    /// Starts a copy that replaces any worse replica once it is whole.
    pub fn receive_copy(&self, block: Block, checksum: Checksum) -> Result<Writer<'_>> {
        self.begin(None, block, checksum, Caching::Evict)
    }

    fn begin<'a>(
        &'a self,
        claim: Option<Claim<'a>>,
        block: Block,
        checksum: Checksum,
        caching: Caching,
    ) -> Result<Writer<'a>> {
        let empty = Draft::new(Extent { block: Block { len: 0, ..block }, checksum, tail_crc: 0 });
        Ok(Writer::new(self, claim, self.choose_volume()?, empty, caching))
    }

    /// Takes up a sealed replica as `version`, which may have a later stamp and a shorter length.
    fn reopen<'a>(&'a self, claim: Claim<'a>, sealed: Sealed, version: Block) -> Result<Writer<'a>> {
        let (volume, name) = (self.volume(sealed.volume), sealed.name);
        if sealed.is_damaged() {
            return Err(Error::io(format!("this datanode's replica of {} is damaged", name.block)));
        }
        let condemn = |error: &Error| self.condemn(&claim, sealed, error);
        let opened = match name.slot {
            Some(slot) => {
                OwnFile::unpack(volume, &volume.packs.read(slot, name.block).inspect_err(condemn)?, slot, Caching::Keep)
            }
            None => {
                let appender = volume.open(name, true).and_then(|file| Appender::reopen(file, name.block));
                OwnFile::reopen(volume, name, appender.inspect_err(condemn)?)
            }
        };
        let mut file = Box::new(self.checked(sealed.volume, opened)?);
        let changed = file.appender.become_version(version);
        // Even after a failure, since it takes a writer to seal the file again. Only then can it be checked for rot.
        let writer = Writer::new(self, Some(claim), sealed.volume, Draft::File(file), Caching::Keep);
        changed.map(|()| writer).inspect_err(|_| self.verify(version.id, |_| true))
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
        self.reopen(claim, sealed, block)?.seal()?;
        self.table.lock().fences.extract_if(|id, (stamp, _)| *id == block.id && *stamp <= block.stamp).count();
        Ok(())
    }
}
