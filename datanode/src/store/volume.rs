//! One data directory: the paths of its replicas, the syncs of its folders, and whether it still works.

use std::io::IoSlice;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use dfs_protocol::{Block, BlockId, Context, Error, ErrorKind, Result};
use parking_lot::Mutex;

use super::name::{Kind, Name};
use super::pack::Packs;
use super::reader::{Reader, salvage};
use crate::disk::{Disk, DiskFile, Space};

const FOLDERS: usize = 256;
/// So many blocks in a row go to one folder, so that files written together share its syncs.
const RUN: u64 = 1024;

pub struct Volume {
    disk: Arc<dyn Disk>,
    root: PathBuf,
    folders: Vec<Folder>,
    pub packs: Packs,
    failed: AtomicBool,
    probing: Mutex<()>,
}

struct Folder {
    path: PathBuf,
    /// Its own entry is on disk.
    exists: AtomicBool,
    syncs_begun: AtomicU64,
    /// The number of the last sync that succeeded. Held during a sync.
    synced: Mutex<u64>,
}

impl Volume {
    pub fn new(disk: Arc<dyn Disk>, dir: &Path) -> Self {
        let root = dir.join("blocks");
        let folder = |number| Folder {
            path: root.join(format!("{number:02x}")),
            exists: AtomicBool::new(false),
            syncs_begun: AtomicU64::new(0),
            synced: Mutex::new(0),
        };
        let folders = (0..FOLDERS).map(folder).collect();
        let packs = Packs::new(disk.clone(), &root);
        Self { disk, root, folders, packs, failed: AtomicBool::new(false), probing: Mutex::new(()) }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    fn folder(&self, block: BlockId) -> &Folder {
        &self.folders[(block.0 / RUN) as usize % FOLDERS]
    }

    fn path(&self, name: Name) -> PathBuf {
        self.folder(name.block.id).path.join(name.to_string())
    }

    /// The replicas here. Each that was being written is closed at the last version that is all there.
    pub fn load(&self) -> Result<Vec<Name>> {
        self.disk.make_dir(&self.root)?;
        self.disk.sync_dir(self.root.parent().unwrap_or(&self.root))?;
        let (present, mut replicas) = (self.disk.list(&self.root)?, Vec::new());
        for folder in self.folders.iter().filter(|it| present.iter().any(|name| it.path.ends_with(name))) {
            for text in self.disk.list(&folder.path)? {
                match Name::parse(&text).filter(|name| std::ptr::eq(self.folder(name.block.id), folder)) {
                    Some(name @ Name { kind: Kind::Incoming(_), .. }) => self.remove(name)?,
                    Some(name @ Name { kind: Kind::Open, .. }) => match self.close_abandoned(name) {
                        Ok(closed) => replicas.push(closed),
                        Err(error) => tracing::error!("{} is left aside: {error}", self.path(name).display()),
                    },
                    Some(name) => replicas.push(name),
                    None => tracing::warn!("{} is not a replica; leaving it alone", folder.path.join(text).display()),
                }
            }
            // A process that was killed may have left names that are not on disk yet.
            self.disk.sync_dir(&folder.path)?;
        }
        self.packs.load(&mut replicas)?;
        self.disk.sync_dir(&self.root)?;
        Ok(replicas)
    }

    /// A file with nothing whole in it is kept at stamp 0, which no block has, until a leader orders it away.
    fn close_abandoned(&self, name: Name) -> Result<Name> {
        let file = self.open(name, true)?;
        file.sync()?;
        let block = salvage(&file)?.filter(|block| block.id == name.block.id).unwrap_or(name.block);
        let closed = Name { block, kind: Kind::Closed, slot: None };
        Ok(if self.rename(name, closed).is_ok() { closed } else { Name { block, ..name } })
    }

    pub fn create(&self, name: Name) -> Result<Arc<dyn DiskFile>> {
        let folder = self.folder(name.block.id);
        if !folder.exists.load(SeqCst) {
            self.disk.make_dir(&folder.path).and_then(|()| self.disk.sync_dir(&self.root))?;
            folder.exists.store(true, SeqCst);
        }
        self.disk.create(&self.path(name))
    }

    pub fn open(&self, name: Name, writable: bool) -> Result<Arc<dyn DiskFile>> {
        self.disk.open(&self.path(name), writable)
    }

    pub fn read(&self, name: Name) -> Result<Reader> {
        match name.slot {
            Some(slot) => Ok(Arc::new(self.packs.read(slot, name.block)?).into()),
            None => Reader::open(self.open(name, false)?, name.block),
        }
    }

    pub fn rename(&self, from: Name, to: Name) -> Result<()> {
        match from.slot {
            Some(slot) => self.packs.set_damaged(slot, from.block, to.kind == Kind::Damaged),
            None => self.disk.rename(&self.path(from), &self.path(to)),
        }
    }

    pub fn remove(&self, name: Name) -> Result<()> {
        match name.slot {
            Some(slot) => self.packs.remove(slot, name.block),
            None => self.disk.remove(&self.path(name)),
        }
    }

    /// Removes a replica that nothing counts on. If that fails, the next start finds and reports it.
    pub fn discard(&self, name: Name) {
        if let Err(error) = self.remove(name) {
            tracing::warn!("cannot delete {name} in {}: {error}", self.root.display());
        }
    }

    /// As [`discard`](Self::discard), and frees its room at once.
    pub fn destroy(&self, name: Name) {
        self.discard(name);
        name.slot.into_iter().for_each(|slot| self.packs.reclaim(slot.pack..=slot.pack));
    }

    /// Puts the name of a block's file on disk. Any sync that begins after this call will do, so writers share them.
    pub fn sync_name(&self, block: Block) -> Result<()> {
        let folder = self.folder(block.id);
        let too_early = folder.syncs_begun.load(SeqCst);
        let mut synced = folder.synced.lock();
        if *synced <= too_early {
            let number = folder.syncs_begun.fetch_add(1, SeqCst) + 1;
            self.disk.sync_dir(&folder.path)?;
            *synced = number;
        }
        Ok(())
    }

    pub fn space(&self) -> Result<Space> {
        self.disk.space(&self.root)
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(SeqCst)
    }

    /// Gives the directory up, for the life of the process.
    pub fn fail(&self, cause: &Error) {
        if !self.failed.swap(true, SeqCst) {
            tracing::error!("{} has failed and is no longer used: {cause}", self.root.display());
        }
    }

    /// Tries a small synced write. Being full is no failure.
    pub fn probe(&self) -> Result<()> {
        let Some(_alone) = self.probing.try_lock() else { return Ok(()) };
        let path = self.root.join("probe");
        let _ = self.disk.remove(&path);
        let written = self.disk.create(&path).and_then(|file| {
            file.write_at(&mut [IoSlice::new(b"dfs")], 0)?;
            file.sync()
        });
        match written.and(self.disk.remove(&path)) {
            Err(error) if matches!(error.kind(), ErrorKind::DiskFull | ErrorKind::Retriable) => Ok(()),
            outcome => outcome.about("a trial write"),
        }
    }
}
