//! Everything that the replica store asks of a disk, so that tests can fail it, fill it and cut its power.

mod linux;
#[cfg(test)]
pub mod simulated;

use std::io::IoSlice;
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;

use dfs_protocol::Result;

pub use self::linux::LinuxDisk;

/// The size of a filesystem.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    /// The same for all directories of one filesystem.
    pub device: u64,
    pub total: u64,
    pub free: u64,
}

/// A filesystem. An error of kind `Retriable` means that the process is short of something, not that the disk is bad.
pub trait Disk: Send + Sync {
    /// Creates a file that does not exist, for reading and writing.
    fn create(&self, path: &Path) -> Result<Arc<dyn DiskFile>>;
    fn open(&self, path: &Path, writable: bool) -> Result<Arc<dyn DiskFile>>;
    fn rename(&self, from: &Path, to: &Path) -> Result<()>;
    fn remove(&self, path: &Path) -> Result<()>;
    /// Creates a directory unless it exists.
    fn make_dir(&self, path: &Path) -> Result<()>;
    fn list(&self, dir: &Path) -> Result<Vec<String>>;
    /// Makes the directory's entries survive a power cut.
    fn sync_dir(&self, dir: &Path) -> Result<()>;
    fn space(&self, dir: &Path) -> Result<Space>;
}

/// An open file.
pub trait DiskFile: Send + Sync {
    /// Fills all of `buffer`.
    fn read_at(&self, buffer: &mut [u8], at: u64) -> Result<()>;
    /// Writes all of `pieces`, one after another.
    fn write_at(&self, pieces: &mut [IoSlice], at: u64) -> Result<()>;
    fn set_len(&self, len: u64) -> Result<()>;
    /// Makes the contents and length survive a power cut.
    fn sync(&self) -> Result<()>;
    /// Starts writing a range out, so that a later sync is short. Promises nothing.
    fn start_write_back(&self, at: u64, len: u64);
    /// Lets go of the memory that caches a range, as far as that has been written out. Promises nothing.
    fn evict(&self, at: u64, len: u64);
    /// Frees the room that a range takes. It then reads as zeros.
    fn punch(&self, at: u64, len: u64) -> Result<()>;
    /// Sends a range to a socket. The socket's failures are of kind `Disconnected`.
    fn send(&self, socket: &TcpStream, at: u64, len: usize) -> Result<()>;
}
