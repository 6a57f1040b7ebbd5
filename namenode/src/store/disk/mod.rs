//! The one way to the files that acknowledged changes depend on, so that tests can fail, fill and cut the disk.

#[cfg(test)]
pub mod simulated;

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A flat directory. A change to its names is durable only after [`Dir::sync`].
pub trait Dir: Send + Sync {
    /// Where `name` is, for messages.
    fn path(&self, name: &str) -> PathBuf;
    fn list(&self) -> io::Result<Vec<String>>;
    fn open(&self, name: &str) -> io::Result<Arc<dyn File>>;
    /// Makes an empty file, in place of any other of that name.
    fn create(&self, name: &str) -> io::Result<Arc<dyn File>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

/// A file. Its bytes and its length are durable only after [`File::sync`].
pub trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    fn read(&self, offset: u64, into: &mut [u8]) -> io::Result<()>;
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

/// Gives `name` what `fill` writes, or leaves it as it was. The caller syncs the directory.
pub fn replace(dir: &dyn Dir, name: &str, fill: impl FnOnce(&dyn File) -> io::Result<()>) -> io::Result<Arc<dyn File>> {
    let draft = format!("{name}{DRAFT}");
    let file = dir.create(&draft)?;
    let written = fill(&*file).and_then(|()| file.sync()).and_then(|()| dir.rename(&draft, name));
    if written.is_err() {
        // The draft may be what fills the disk. If it stays, the next start removes it.
        let _ = dir.remove(&draft);
    }
    written.map(|()| file)
}

/// A file that is gone once it is closed. Only one may be made at a time.
pub fn nameless(dir: &dyn Dir) -> io::Result<Arc<dyn File>> {
    let draft = format!("incoming{DRAFT}");
    let file = dir.create(&draft)?;
    dir.remove(&draft).map(|()| file)
}

/// Removes what an interrupted [`replace`] left behind.
pub fn remove_drafts(dir: &dyn Dir) -> io::Result<()> {
    dir.list()?.iter().filter(|name| name.ends_with(DRAFT)).try_for_each(|name| dir.remove(name))
}

const DRAFT: &str = ".tmp";

/// Reads a file from its start, as far as it reached when the reader was made.
pub struct Reader {
    file: Arc<dyn File>,
    offset: u64,
    size: u64,
}

impl Reader {
    pub fn new(file: Arc<dyn File>) -> io::Result<Self> {
        Ok(Self { size: file.size()?, file, offset: 0 })
    }
}

impl Read for Reader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let len = (self.size - self.offset).min(into.len() as u64) as usize;
        self.file.read(self.offset, &mut into[..len])?;
        self.offset += len as u64;
        Ok(len)
    }
}

/// A directory of the operating system's.
pub struct RealDir(PathBuf);

impl RealDir {
    /// Opens `parent/name`, which is made if it is missing.
    pub fn open(parent: &Path, name: &str) -> io::Result<Self> {
        let path = parent.join(name);
        fs::create_dir_all(&path)?;
        fs::File::open(parent)?.sync_all()?;
        Ok(Self(path))
    }

    fn options() -> fs::OpenOptions {
        let mut options = fs::OpenOptions::new();
        options.read(true).write(true).mode(0o600);
        options
    }
}

impl Dir for RealDir {
    fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.0)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(Self::options().open(self.path(name))?))
    }

    fn create(&self, name: &str) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(Self::options().create(true).truncate(true).open(self.path(name))?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path(from), self.path(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path(name))
    }

    fn sync(&self) -> io::Result<()> {
        fs::File::open(&self.0)?.sync_all()
    }
}

impl File for fs::File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        self.read_exact_at(into, offset)
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}

/// The error for stored bytes that are not what was written.
pub fn damaged(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.into())
}
