//! A disk in memory that knows what was synced, and can fill up, fail and lose power.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{IoSlice, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dfs_protocol::{Error, ErrorKind, Result};
use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};

use super::{Disk, DiskFile, Space};

const SECTOR: usize = 512;
const SIZE: u64 = 1 << 40;

/// What is wrong with the disk.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// No file can grow.
    Full,
    /// The next sync of a file fails, and forgets that the pages were dirty, as Linux does.
    FailedSync,
    /// Every call fails.
    Dead,
    /// Syncs of files do nothing, as if the call had been removed.
    NoFileSync,
    NoDirSync,
}

#[derive(Clone, Default)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

/// A file or a directory.
#[derive(Clone, Default)]
struct Inode {
    /// Where it was at the last sync of its directory, and everywhere since. `None` is nowhere.
    paths: Vec<Option<PathBuf>>,
    cached: Vec<u8>,
    synced: Vec<u8>,
    dirty: BTreeSet<usize>,
}

/// The disk at one moment.
#[derive(Clone, Default)]
pub struct Moment(Vec<Inode>);

#[derive(Default)]
struct State {
    inodes: Vec<Inode>,
    fault: Fault,
    /// Kept only once someone has asked for it.
    history: Option<Vec<Moment>>,
}

impl Inode {
    fn path(&self) -> Option<&Path> {
        self.paths.last()?.as_deref()
    }

    /// What the medium holds once `sectors` have reached it and the file is `len` long.
    fn stored(&self, len: usize, sectors: impl Iterator<Item = usize>) -> Vec<u8> {
        let (mut stored, end) = (self.synced.clone(), len.min(self.cached.len()));
        stored.resize(len, 0);
        for range in sectors.map(|sector| (sector * SECTOR).min(end)..((sector + 1) * SECTOR).min(end)) {
            stored[range.clone()].copy_from_slice(&self.cached[range]);
        }
        stored
    }
}

impl Moment {
    /// The disk as a new process finds it after `kill -9`.
    pub fn kill(&self) -> SimulatedDisk {
        SimulatedDisk(Arc::new(Mutex::new(State { inodes: self.0.clone(), ..Default::default() })))
    }

    /// The disk after a power cut: each unsynced sector, length and name is kept or lost by itself.
    pub fn cut_power(&self, random: &mut Rng) -> SimulatedDisk {
        let (odds, mut found) = ([0.0, 0.5, 0.9, 1.0][random.usize(..4)], BTreeMap::new());
        for inode in &self.0 {
            let (old, new) = (inode.synced.len(), inode.cached.len());
            let len = [old, new, new, random.usize(old.min(new)..=old.max(new))][random.usize(..4)];
            let synced = inode.stored(len, inode.dirty.iter().copied().filter(|_| random.f64() < odds));
            if let Some(Some(path)) = random.choice(&inode.paths) {
                let paths = vec![Some(path.clone())];
                found.insert(path.as_path(), Inode { paths, cached: synced.clone(), synced, dirty: BTreeSet::new() });
            }
        }
        // The first two levels are the root and the data directory, which are not the store's to make.
        let reachable = |path: &Path| path.ancestors().all(|dir| dir.iter().count() <= 2 || found.contains_key(dir));
        Self(found.iter().filter(|(path, _)| reachable(path)).map(|(_, inode)| inode.clone()).collect()).kill()
    }
}

impl State {
    fn find(&self, path: &Path) -> Result<usize> {
        let found = self.inodes.iter().position(|inode| inode.path() == Some(path));
        found.ok_or_else(|| Error::new(ErrorKind::NotFound, "No such file or directory"))
    }

    fn add(&mut self, path: &Path) -> usize {
        self.inodes.push(Inode { paths: vec![None, Some(path.to_owned())], ..Default::default() });
        self.inodes.len() - 1
    }
}

impl SimulatedDisk {
    pub fn set_fault(&self, fault: Fault) {
        self.0.lock().fault = fault;
    }

    pub fn fault(&self) -> Fault {
        self.0.lock().fault
    }

    pub fn now(&self) -> Moment {
        Moment(self.0.lock().inodes.clone())
    }

    /// The disk after each change since the last call.
    pub fn take_history(&self) -> Vec<Moment> {
        self.0.lock().history.replace(Vec::new()).unwrap_or_default()
    }

    /// The names of all replica files.
    pub fn files(&self) -> Vec<String> {
        let state = self.0.lock();
        let names = state.inodes.iter().filter_map(|inode| inode.path()?.file_name()?.to_str());
        names.filter(|name| name.starts_with("blk_")).map(String::from).collect()
    }

    /// What the packs hold, each as its bytes.
    pub fn packs(&self) -> Vec<Vec<u8>> {
        let is_pack = |inode: &&Inode| inode.path().and_then(Path::parent).is_some_and(|it| it.ends_with("packs"));
        self.0.lock().inodes.iter().filter(is_pack).map(|inode| inode.cached.clone()).collect()
    }

    /// Alters the files behind the store's back.
    pub fn rot(&self, mut change: impl FnMut(&mut Vec<u8>)) {
        for inode in self.0.lock().inodes.iter_mut().filter(|it| it.path().is_some() && !it.cached.is_empty()) {
            change(&mut inode.cached);
            inode.synced = inode.cached.clone();
        }
    }

    fn alive(&self) -> Result<MutexGuard<'_, State>> {
        Some(self.0.lock()).filter(|state| state.fault != Fault::Dead).ok_or_else(|| Error::io("Input/output error"))
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let state = &mut *self.alive()?;
        let outcome = change(state);
        state.history.iter_mut().for_each(|history| history.push(Moment(state.inodes.clone())));
        outcome
    }

    fn relink(&self, from: &Path, to: Option<&Path>) -> Result<()> {
        self.change(|state| {
            let moved = state.find(from)?;
            if let Some(Ok(replaced)) = to.map(|to| state.find(to)) {
                state.inodes[replaced].paths.push(None);
            }
            state.inodes[moved].paths.push(to.map(Path::to_owned));
            Ok(())
        })
    }
}

impl Disk for SimulatedDisk {
    fn create(&self, path: &Path) -> Result<Arc<dyn DiskFile>> {
        self.change(|state| match state.find(path) {
            Ok(_) => Err(Error::new(ErrorKind::AlreadyExists, "File exists")),
            Err(_) => Ok(Arc::new(File(self.clone(), state.add(path))) as _),
        })
    }

    fn open(&self, path: &Path, _: bool) -> Result<Arc<dyn DiskFile>> {
        Ok(Arc::new(File(self.clone(), self.alive()?.find(path)?)))
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.relink(from, Some(to))
    }

    fn remove(&self, path: &Path) -> Result<()> {
        self.relink(path, None)
    }

    fn make_dir(&self, path: &Path) -> Result<()> {
        self.change(|state| state.find(path).or_else(|_| Ok(state.add(path))).map(drop))
    }

    fn list(&self, dir: &Path) -> Result<Vec<String>> {
        let state = self.alive()?;
        let inside = state.inodes.iter().filter_map(Inode::path).filter(|path| path.parent() == Some(dir));
        Ok(inside.filter_map(|path| path.file_name()?.to_str()).map(String::from).collect())
    }

    fn sync_dir(&self, dir: &Path) -> Result<()> {
        self.change(|state| {
            let inside = |inode: &Inode| inode.paths.iter().flatten().any(|path| path.parent() == Some(dir));
            for inode in state.inodes.iter_mut().filter(|it| state.fault != Fault::NoDirSync && inside(it)) {
                inode.paths.drain(..inode.paths.len() - 1);
            }
            Ok(())
        })
    }

    fn space(&self, _: &Path) -> Result<Space> {
        let free = if self.alive()?.fault == Fault::Full { 0 } else { SIZE };
        Ok(Space { device: Arc::as_ptr(&self.0) as u64, total: SIZE, free })
    }
}

struct File(SimulatedDisk, usize);

impl DiskFile for File {
    fn read_at(&self, buffer: &mut [u8], at: u64) -> Result<()> {
        let state = self.0.alive()?;
        let mut rest = state.inodes[self.1].cached.get(at as usize..).unwrap_or_default();
        Ok(std::io::Read::read_exact(&mut rest, buffer)?)
    }

    fn write_at(&self, pieces: &mut [IoSlice], at: u64) -> Result<()> {
        let (bytes, at) = (Vec::from_iter(pieces.iter().map(|piece| &**piece)).concat(), at as usize);
        if bytes.is_empty() {
            return Ok(());
        }
        self.0.change(|state| {
            let (inode, wanted) = (&mut state.inodes[self.1], at + bytes.len());
            // A full disk still takes what fits in the file's last sector.
            let room = if state.fault == Fault::Full { inode.cached.len().next_multiple_of(SECTOR) } else { wanted };
            if let end = wanted.min(room)
                && end > at
            {
                inode.cached.resize(end.max(inode.cached.len()), 0);
                inode.cached[at..end].copy_from_slice(&bytes[..end - at]);
                inode.dirty.extend(at / SECTOR..end.div_ceil(SECTOR));
            }
            (wanted <= room).then_some(()).ok_or_else(|| Error::new(ErrorKind::DiskFull, "No space left on device"))
        })
    }

    fn set_len(&self, len: u64) -> Result<()> {
        self.0.change(|state| {
            state.inodes[self.1].cached.resize(len as usize, 0);
            Ok(())
        })
    }

    fn sync(&self) -> Result<()> {
        self.0.change(|state| {
            let inode = &mut state.inodes[self.1];
            match state.fault {
                Fault::NoFileSync => {}
                Fault::FailedSync => {
                    (state.fault, inode.dirty) = Default::default();
                    return Err(Error::io("Input/output error"));
                }
                _ => {
                    let dirty = std::mem::take(&mut inode.dirty);
                    inode.synced = inode.stored(inode.cached.len(), dirty.into_iter());
                }
            }
            Ok(())
        })
    }

    fn start_write_back(&self, _: u64, _: u64) {}

    fn evict(&self, _: u64, _: u64) {}

    fn punch(&self, at: u64, len: u64) -> Result<()> {
        self.write_at(&mut [IoSlice::new(&vec![0; len as usize])], at)
    }

    fn send(&self, mut socket: &TcpStream, at: u64, len: usize) -> Result<()> {
        let mut bytes = vec![0; len];
        self.read_at(&mut bytes, at)?;
        socket.write_all(&bytes).map_err(|error| Error::new(ErrorKind::Disconnected, error.to_string()))
    }
}
