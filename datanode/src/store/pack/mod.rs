//! The packs of one directory: files that many small replicas share, so that none costs an inode or a sync of its own.
//!
//! A replica in a pack never changes. To grow or be cut, it first moves to a file of its own.

mod filling;
mod index;

use std::collections::BTreeMap;
use std::ops::{Range, RangeBounds};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dfs_protocol::{Block, Error, ErrorKind, Result};
use parking_lot::Mutex;

use self::filling::Filling;
pub use self::filling::Receipt;
use self::index::{ENTRIES, Entry, INDEX_LEN, Index};
use super::name::{Kind, Name};
use super::reader::is_torn;
use super::small::Small;
use crate::disk::{Disk, DiskFile};

/// Where in the packs a replica is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub pack: u32,
    pub entry: u16,
}

pub struct Packs {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    filling: Option<Arc<Filling>>,
    last_number: u32,
    /// By pack, the erased entries whose bytes have yet to be freed, and where those bytes are.
    erased: BTreeMap<u32, Vec<(u16, Range<u64>)>>,
}

impl Packs {
    pub fn new(disk: Arc<dyn Disk>, root: &Path) -> Self {
        Self { disk, folder: root.join("packs"), state: Mutex::default() }
    }

    fn path(&self, number: u32) -> PathBuf {
        self.folder.join(format!("pack_{number}"))
    }

    /// Makes the folder, and adds the replicas of all packs to `found`.
    pub fn load(&self, found: &mut Vec<Name>) -> Result<()> {
        self.disk.make_dir(&self.folder)?;
        for text in self.disk.list(&self.folder)? {
            let path = self.folder.join(&text);
            let number = text.strip_prefix("pack_").and_then(|number| number.parse().ok());
            let Some(number) = number.filter(|number| self.path(*number) == path) else {
                tracing::warn!("{} is not a pack; leaving it alone", path.display());
                continue;
            };
            let mut state = self.state.lock();
            state.last_number = state.last_number.max(number);
            if let Err(error) = self.load_pack(number, found) {
                tracing::error!("{} is left aside: {error}", path.display());
            }
        }
        self.disk.sync_dir(&self.folder)
    }

    /// Entries that are not known to have been synced are kept only if their replicas are all there.
    fn load_pack(&self, pack: u32, found: &mut Vec<Name>) -> Result<()> {
        let path = self.path(pack);
        let file = self.disk.open(&path, true)?;
        let index = match Index::read(&*file) {
            Err(error) if is_torn(&error) => return self.disk.remove(&path),
            index => index?,
        };
        if index.used().next().is_none() {
            return self.disk.remove(&path);
        }
        let (synced, mut names) = (index.synced(), Vec::new());
        for (number, entry) in index.used() {
            let Some(entry) = entry else {
                tracing::error!("entry {number} of {} is damaged", path.display());
                continue;
            };
            let kind = match if number < synced { Ok(true) } else { is_whole(&*file, &entry) } {
                Ok(false) => {
                    Entry::erase(&*file, number)?;
                    continue;
                }
                Ok(true) if !entry.damaged => Kind::Closed,
                _ => Kind::Damaged,
            };
            names.push(Name { block: entry.extent.block, kind, slot: Some(Slot { pack, entry: number }) });
        }
        if index.used().any(|(number, _)| number >= synced) {
            file.sync()?;
            Index::write_synced(&*file, ENTRIES)?;
        }
        found.append(&mut names);
        Ok(())
    }

    /// Writes a replica, which then survives the death of this process.
    pub fn add(&self, replica: &Small) -> Result<Receipt> {
        let mut state = self.state.lock();
        let pack = match state.filling.clone().filter(|pack| pack.has_room()) {
            Some(pack) => pack,
            None => {
                state.last_number += 1;
                self.start(state.last_number)?
            }
        };
        let added = pack.add(replica);
        state.filling = pack.has_room().then_some(pack);
        added
    }

    fn start(&self, number: u32) -> Result<Arc<Filling>> {
        let path = self.path(number);
        let started = Filling::start(number, self.disk.create(&path)?);
        let named = started.and_then(|pack| self.disk.sync_dir(&self.folder).map(|()| Arc::new(pack)));
        named.inspect_err(|_| drop(self.disk.remove(&path)))
    }

    fn find(&self, slot: Slot, block: Block, writable: bool) -> Result<(Arc<dyn DiskFile>, Entry)> {
        let file = self.disk.open(&self.path(slot.pack), writable)?;
        match Entry::read(&*file, slot.entry)? {
            entry if entry.extent.block == block => Ok((file, entry)),
            _ => Err(Error::new(ErrorKind::Checksum, "the replica's entry is another's")),
        }
    }

    pub fn read(&self, slot: Slot, block: Block) -> Result<Small> {
        let (file, entry) = self.find(slot, block, false)?;
        let replica = read_replica(&*file, &entry)?;
        // Bytes are freed only after their entry is erased, so if it still stands, these are the replica's.
        Entry::read(&*file, slot.entry).map(|_| replica)
    }

    pub fn set_damaged(&self, slot: Slot, block: Block, damaged: bool) -> Result<()> {
        let (file, entry) = self.find(slot, block, true)?;
        let _not_while_the_index_is_read = self.state.lock();
        Entry { damaged, ..entry }.write(&*file, slot.entry)
    }

    /// Erases a replica's entry. Its bytes stay until [`reclaim`](Self::reclaim).
    pub fn remove(&self, slot: Slot, block: Block) -> Result<()> {
        let (file, entry) = self.find(slot, block, true)?;
        let mut state = self.state.lock();
        Entry::erase(&*file, slot.entry)?;
        state.erased.entry(slot.pack).or_default().push((slot.entry, entry.range()));
        Ok(())
    }

    /// Gives the room of the replicas that were removed from these packs back to the filesystem.
    pub fn reclaim(&self, packs: impl RangeBounds<u32>) {
        let erased = Vec::from_iter(self.state.lock().erased.extract_if(packs, |_, _| true));
        for (pack, erased) in erased {
            // Another call may have found the pack empty first.
            if let Err(error) = self.reclaim_in(pack, &erased)
                && error.kind() != ErrorKind::NotFound
            {
                tracing::warn!("cannot free room in {}: {error}", self.path(pack).display());
            }
        }
    }

    fn reclaim_in(&self, pack: u32, erased: &[(u16, Range<u64>)]) -> Result<()> {
        let file = self.disk.open(&self.path(pack), true)?;
        let state = self.state.lock();
        let (index, is_filling) = (Index::read(&*file)?, state.filling.as_ref().is_some_and(|it| it.number == pack));
        drop(state);
        if !is_filling && index.used().next().is_none() {
            return self.disk.remove(&self.path(pack));
        }
        // An entry that came back in a power cut, without its bytes, would pass for a good replica.
        file.sync()?;
        let live = Vec::from_iter(index.used().map(|(number, entry)| (number, entry.map(|it| it.range()))));
        // Whole gaps, because a page is freed only by a hole that covers all of it. Beside a damaged entry nobody
        // knows where the gap ends.
        let mut gaps = BTreeMap::new();
        for (number, own) in erased {
            let (before, after) = live.split_at(live.partition_point(|(other, _)| other < number));
            let start = before.last().map_or(Some(INDEX_LEN), |(_, range)| Some(range.as_ref()?.end));
            let end = after.first().and_then(|(_, range)| Some(range.as_ref()?.start));
            let longest = gaps.entry(start.unwrap_or(own.start)).or_default();
            *longest = end.unwrap_or(own.end).max(*longest);
        }
        gaps.into_iter().filter(|(start, end)| start < end).try_for_each(|(start, end)| file.punch(start, end - start))
    }
}

fn read_replica(file: &dyn DiskFile, entry: &Entry) -> Result<Small> {
    let range = entry.range();
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_at(&mut bytes, range.start)?;
    Ok(Small { extent: entry.extent, bytes })
}

fn is_whole(file: &dyn DiskFile, entry: &Entry) -> Result<bool> {
    match read_replica(file, entry).and_then(|replica| replica.verify().map(|()| replica.digest())) {
        Err(error) if is_torn(&error) => Ok(false),
        digest => Ok(digest? == entry.digest),
    }
}
