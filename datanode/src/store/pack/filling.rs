//! A pack that replicas are being added to. All who wait for it share its syncs.

use std::io::IoSlice;
use std::sync::Arc;

use dfs_protocol::{Error, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Slot;
use super::index::{ENTRIES, Entry, INDEX_LEN, Index};
use crate::disk::DiskFile;
use crate::store::small::Small;

pub struct Filling {
    pub number: u32,
    file: Arc<dyn DiskFile>,
    state: Mutex<State>,
    sync_ended: Condvar,
}

struct State {
    /// How many entries have been written, and where the next replica goes.
    written: u16,
    end: u64,
    synced: u16,
    syncing: bool,
    /// After a failed sync the kernel may have dropped the data, and a second sync would not say so.
    failure: Option<Error>,
}

/// A replica that is in a pack, and maybe not yet on disk.
pub struct Receipt {
    pub slot: Slot,
    pack: Arc<Filling>,
}

impl Filling {
    /// Makes a new file an empty pack.
    pub fn start(number: u32, file: Arc<dyn DiskFile>) -> Result<Self> {
        Index::write_empty(&*file)?;
        file.sync()?;
        let state = State { written: 0, end: INDEX_LEN, synced: 0, syncing: false, failure: None };
        Ok(Self { number, file, state: Mutex::new(state), sync_ended: Condvar::new() })
    }

    pub fn has_room(&self) -> bool {
        let state = self.state.lock();
        state.written < ENTRIES && state.failure.is_none()
    }

    /// The pack must have room.
    pub fn add(self: &Arc<Self>, replica: &Small) -> Result<Receipt> {
        let mut state = self.state.lock();
        let entry = Entry { extent: replica.extent, at: state.end as u32, digest: replica.digest(), damaged: false };
        let slot = Slot { pack: self.number, entry: state.written };
        self.file.write_at(&mut [IoSlice::new(&replica.bytes)], state.end)?;
        entry.write(&*self.file, slot.entry)?;
        (state.written, state.end) = (slot.entry + 1, entry.range().end);
        Ok(Receipt { slot, pack: self.clone() })
    }
}

impl Receipt {
    /// Returns once a sync that began after the replica was written has ended.
    pub fn sync(&self) -> Result<()> {
        let (pack, mine) = (&*self.pack, self.slot.entry);
        let mut state = pack.state.lock();
        pack.sync_ended.wait_while(&mut state, |it| it.syncing && it.synced <= mine);
        if state.synced <= mine && state.failure.is_none() {
            let count = state.written;
            state.syncing = true;
            let sync = || pack.file.sync().and_then(|()| Index::write_synced(&*pack.file, count));
            match MutexGuard::unlocked(&mut state, sync) {
                Ok(()) => state.synced = count,
                Err(error) => state.failure = Some(error),
            }
            state.syncing = false;
            pack.sync_ended.notify_all();
        }
        state.failure.clone().filter(|_| state.synced <= mine).map_or(Ok(()), Err)
    }
}
