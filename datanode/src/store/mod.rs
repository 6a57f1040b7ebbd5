//! The replica store: a file for each large replica and packs of small ones, spread over the node's directories.

mod appender;
mod draft;
mod feed;
mod health;
mod layout;
mod name;
mod opening;
mod pack;
mod reader;
mod small;
mod space;
mod table;
#[cfg(test)]
pub mod tests;
mod volume;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use dfs_protocol::reports::Changes;
use dfs_protocol::{Block, BlockId, Error, ErrorKind, Result};
use parking_lot::{Condvar, Mutex};

pub use self::appender::{Caching, Piece};
pub use self::feed::Feed;
pub use self::opening::Intent;
pub use self::reader::Reader;
pub use self::space::Limits;
use self::table::{Sealed, Table, not_found, wrong_version};
use self::volume::Volume;
pub use self::writer::Writer;
use crate::disk::Disk;

pub struct Store {
    volumes: Vec<Volume>,
    limits: Limits,
    turn: AtomicUsize,
    table: Mutex<Table>,
    released: Condvar,
}

impl Store {
    /// Finds the replicas in `dirs`. A directory that cannot be read is given up, unless it is the last.
    pub fn open(dirs: &[(Arc<dyn Disk>, &Path)], limits: Limits) -> Result<Self> {
        let volumes: Vec<_> = dirs.iter().map(|(disk, dir)| Volume::new(disk.clone(), dir)).collect();
        let store =
            Self { volumes, limits, turn: AtomicUsize::new(0), table: Mutex::default(), released: Condvar::new() };
        let loaded: Vec<_> = std::thread::scope(|scope| {
            let loads: Vec<_> = store.volumes.iter().map(|volume| scope.spawn(|| volume.load())).collect();
            loads.into_iter().map(|load| load.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        });
        if let (true, Some(Err(error))) = (loaded.iter().all(Result::is_err), loaded.first()) {
            return Err(error.clone().context(store.volumes[0].root().display()));
        }
        for (volume, names) in (0..=u16::MAX).zip(loaded) {
            let names = names.inspect_err(|error| store.volume(volume).fail(error)).unwrap_or_default();
            let mut table = store.table.lock();
            table.sealed.reserve(names.len());
            for name in names {
                let found = Sealed { name, volume, complete: false };
                // Two replicas of a block are what a crash leaves when a copy was replacing the worse one.
                match table.sealed.get(&name.block.id).copied() {
                    Some(other) if other.rank() >= found.rank() => store.unlink(found),
                    worse => {
                        worse.into_iter().for_each(|worse| store.unlink(worse));
                        table.set(name.block.id, Some(found));
                    }
                }
            }
        }
        store.reclaim();
        Ok(store)
    }

    fn volume(&self, index: u16) -> &Volume {
        &self.volumes[usize::from(index)]
    }

    pub fn failed_dirs(&self) -> usize {
        self.volumes.iter().filter(|volume| volume.has_failed()).count()
    }

    /// The replica, if its stamp is not behind `wanted`'s, and how much of it every node of its pipeline has.
    pub fn read(&self, wanted: Block) -> Result<(Reader, u64)> {
        let (reader, visible) = self.find(wanted.id)?;
        match reader.extent.block {
            held if held.stamp < wanted.stamp => Err(wrong_version(held, format_args!("stamp {}", wanted.stamp))),
            _ => Ok((reader, visible)),
        }
    }

    fn find(&self, block: BlockId) -> Result<(Reader, u64)> {
        let open = |it: Sealed| self.volume(it.volume).read(it.name);
        let whole = |reader: Reader| (reader.clone(), reader.extent.block.len);
        loop {
            let mut table = self.table.lock();
            match table.claims.get(&block).map(|holder| holder.view.clone()) {
                Some(Some(view)) => return Ok(view),
                // Its file is about to appear or change its name.
                Some(None) => self.released.wait_for(&mut table, std::time::Duration::from_millis(5)),
                None => {
                    let sealed = table.sealed.get(&block).copied();
                    if sealed.is_none() {
                        // The reader was sent here, so a namenode may believe in this replica.
                        table.set(block, None);
                    }
                    drop(table);
                    if let Ok(reader) = open(sealed.ok_or_else(|| not_found(block))?) {
                        return Ok(whole(reader));
                    }
                    // Only under the claim does a failure prove anything.
                    let Ok(claim) = self.claim_idle(block) else { continue };
                    let sealed = claim.sealed().ok_or_else(|| not_found(block))?;
                    return open(sealed).inspect_err(|error| self.condemn(&claim, sealed, error)).map(whole);
                }
            };
        }
    }

    /// Refuses orders from terms before this one from now on. True if it is the highest so far.
    pub fn raise_term(&self, term: u64) -> bool {
        let mut table = self.table.lock();
        let higher = term > table.term;
        table.term = table.term.max(term);
        higher
    }

    /// Carries out a leader's order, unless a later leader is known or the replica is not the one that it means.
    pub fn delete(&self, block: Block, term: u64) -> Result<()> {
        // A replica that is being written is reported when it is sealed, and the order comes again.
        let Ok(claim) = self.claim_idle(block.id) else { return Ok(()) };
        let mut table = self.table.lock();
        if term < table.term {
            return Err(Error::new(ErrorKind::Standby, format!("its term {term} is older than term {}", table.term)));
        }
        let sealed = table.sealed.get(&claim.block).copied();
        let meant = sealed.filter(|it| it.name.block == block);
        table.set(block.id, sealed.filter(|_| meant.is_none()));
        drop(table);
        meant.into_iter().for_each(|sealed| self.unlink(sealed));
        Ok(())
    }

    fn unlink(&self, sealed: Sealed) {
        self.volume(sealed.volume).discard(sealed.name);
    }

    /// Frees the room of the small replicas that have been deleted. One call serves any number of them.
    pub fn reclaim(&self) {
        self.volumes.iter().for_each(|volume| volume.packs.reclaim(..));
    }

    /// A feed of the blocks whose replicas change from now on.
    pub fn subscribe(&self) -> Arc<Feed> {
        let (feed, mut table) = (Arc::default(), self.table.lock());
        table.feeds.retain(|feed| feed.strong_count() > 0);
        table.feeds.push(Arc::downgrade(&feed));
        feed
    }

    /// The blocks that have a replica here.
    pub fn blocks(&self) -> Vec<BlockId> {
        self.table.lock().sealed.keys().copied().collect()
    }

    /// The present state of these blocks, leaving out those that are being written.
    pub fn describe(&self, blocks: &[BlockId]) -> Changes {
        let (table, mut changes) = (self.table.lock(), Changes::default());
        for block in blocks.iter().filter(|block| !table.is_being_written(**block)) {
            match table.sealed.get(block) {
                Some(sealed) if sealed.is_damaged() => changes.damaged.push(sealed.name.block),
                Some(sealed) => changes.held.push(sealed.name.block),
                None => changes.gone.push(*block),
            }
        }
        changes
    }
}
