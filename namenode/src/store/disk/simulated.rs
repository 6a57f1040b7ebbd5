//! A directory in memory that knows what was synced, and can fill up, fail and lose power.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Dir, File};

const SECTOR: usize = 512;

/// A change of names: one that goes, and one that comes.
type Rename = (Option<String>, Option<(String, usize)>);

#[derive(Clone, Default)]
pub struct SimulatedDir(Arc<Mutex<State>>);

/// What is wrong with the disk.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// No file can grow.
    Full,
    /// A sync fails, and forgets that the pages were dirty, as Linux does.
    FailingSync,
    /// Syncs of files whose first name starts like this do nothing, as if the call had been removed.
    NoFileSync(&'static str),
    NoDirSync,
}

type Names = BTreeMap<String, usize>;
type Watcher = Box<dyn FnMut(&State) + Send>;

#[derive(Default)]
pub struct State {
    files: Vec<Contents>,
    names: Names,
    synced_names: Names,
    /// Those that have not been synced.
    renames: Vec<Rename>,
    fault: Fault,
    syncs: usize,
    watcher: Option<Watcher>,
}

#[derive(Default)]
struct Contents {
    first_name: String,
    cached: Vec<u8>,
    synced: Vec<u8>,
    dirty: std::collections::BTreeSet<usize>,
}

impl Contents {
    /// What the medium holds once `sectors` have reached it and the file is `len` long.
    fn stored(&self, len: usize, sectors: impl Iterator<Item = usize>) -> Vec<u8> {
        let mut stored = self.synced.clone();
        stored.resize(len, 0);
        for range in sectors.map(|sector| (sector * SECTOR).min(len)..((sector + 1) * SECTOR).min(len)) {
            stored[range.clone()].copy_from_slice(&self.cached[range]);
        }
        stored
    }
}

impl State {
    /// The disk after a power cut now: each unsynced sector, length and name is kept or lost by itself.
    pub fn cut_power(&self, rng: &mut fastrand::Rng) -> SimulatedDir {
        let odds = [0.0, 0.5, 0.9][rng.usize(..3)];
        let mut names = self.synced_names.clone();
        for change in self.renames.iter().filter(|_| rng.f64() < odds) {
            change_names(&mut names, change);
        }
        let mut after = State::default();
        for (name, file) in names {
            let file = &self.files[file];
            let len = rng.usize(file.synced.len()..=file.cached.len());
            let stored = file.stored(len, file.dirty.iter().copied().filter(|_| rng.f64() < odds));
            after.names.insert(name, after.files.len());
            after.files.push(Contents { cached: stored.clone(), synced: stored, ..Contents::default() });
        }
        after.synced_names = after.names.clone();
        SimulatedDir(Arc::new(Mutex::new(after)))
    }

    fn changed(&mut self) {
        if let Some(mut watcher) = self.watcher.take() {
            watcher(self);
            self.watcher = Some(watcher);
        }
    }

    fn rename(&mut self, from: Option<&str>, to: Option<(&str, usize)>) {
        let change = (from.map(String::from), to.map(|(name, file)| (name.to_owned(), file)));
        change_names(&mut self.names, &change);
        self.renames.push(change);
        self.changed();
    }

    fn find(&self, name: &str) -> io::Result<usize> {
        self.names.get(name).copied().ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

fn change_names(names: &mut Names, (from, to): &(Option<String>, Option<(String, usize)>)) {
    if let Some(from) = from {
        names.remove(from);
    }
    names.extend(to.clone());
}

impl SimulatedDir {
    pub fn set_fault(&self, fault: Fault) {
        self.0.lock().fault = fault;
    }

    /// Calls `watcher` after every operation that changes anything.
    pub fn watch(&self, watcher: impl FnMut(&State) + Send + 'static) {
        self.0.lock().watcher = Some(Box::new(watcher));
    }

    pub fn cut_power(&self, rng: &mut fastrand::Rng) -> SimulatedDir {
        self.0.lock().cut_power(rng)
    }

    pub fn file_syncs(&self) -> usize {
        self.0.lock().syncs
    }

    pub fn flip_bit(&self, name: &str, offset: usize) {
        let mut state = self.0.lock();
        let file = state.names[name];
        let file = &mut state.files[file];
        file.cached[offset] ^= 4;
        file.synced.clone_from(&file.cached);
    }
}

impl Dir for SimulatedDir {
    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.lock().names.keys().cloned().collect())
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(SimulatedFile(self.clone(), self.0.lock().find(name)?)))
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn File>> {
        let mut state = self.0.lock();
        let file = state.files.len();
        state.files.push(Contents { first_name: name.into(), ..Contents::default() });
        state.rename(None, Some((name, file)));
        Ok(Arc::new(SimulatedFile(self.clone(), file)))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.0.lock();
        state.find(from).map(|file| state.rename(Some(from), Some((to, file))))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let mut state = self.0.lock();
        state.find(name).map(|_| state.rename(Some(name), None))
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.0.lock();
        match state.fault {
            Fault::FailingSync => return Err(rustix::io::Errno::IO.into()),
            Fault::NoDirSync => return Ok(()),
            _ => {}
        }
        state.synced_names = state.names.clone();
        state.renames.clear();
        state.changed();
        Ok(())
    }
}

struct SimulatedFile(SimulatedDir, usize);

impl File for SimulatedFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.0.lock().files[self.1].cached.len() as u64)
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        let state = self.0.0.lock();
        let range = offset as usize..offset as usize + into.len();
        into.copy_from_slice(state.files[self.1].cached.get(range).ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.0.0.lock();
        let full = state.fault == Fault::Full;
        let file = &mut state.files[self.1];
        let (start, end) = (offset as usize, offset as usize + bytes.len());
        if end > file.cached.len() {
            if full {
                return Err(rustix::io::Errno::NOSPC.into());
            }
            file.cached.resize(end, 0);
        }
        file.cached[start..end].copy_from_slice(bytes);
        file.dirty.extend(start / SECTOR..end.div_ceil(SECTOR));
        state.changed();
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.0.0.lock();
        let fault = state.fault;
        let file = &mut state.files[self.1];
        if matches!(fault, Fault::NoFileSync(prefix) if file.first_name.starts_with(prefix)) {
            return Ok(());
        }
        let dirty = std::mem::take(&mut file.dirty);
        if fault == Fault::FailingSync {
            return Err(rustix::io::Errno::IO.into());
        }
        file.synced = file.stored(file.cached.len(), dirty.into_iter());
        state.syncs += 1;
        state.changed();
        Ok(())
    }
}
