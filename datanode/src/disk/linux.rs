//! The real disk.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, IoSlice};
use std::net::TcpStream;
use std::num::NonZeroU64;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use dfs_protocol::{Error, ErrorKind, Result, sync_directory};
use rustix::fs::{Advice, FallocateFlags};
use rustix::io::{Errno, retry_on_intr};

use super::{Disk, DiskFile, Space};

pub struct LinuxDisk;

fn classify(error: io::Error) -> Error {
    match Errno::from_io_error(&error) {
        Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM) => Error::new(ErrorKind::Retriable, error.to_string()),
        _ => error.into(),
    }
}

impl Disk for LinuxDisk {
    fn create(&self, path: &Path) -> Result<Arc<dyn DiskFile>> {
        let file = OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path);
        Ok(Arc::new(file.map_err(classify)?))
    }

    fn open(&self, path: &Path, writable: bool) -> Result<Arc<dyn DiskFile>> {
        Ok(Arc::new(OpenOptions::new().read(true).write(writable).open(path).map_err(classify)?))
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        fs::rename(from, to).map_err(classify)
    }

    fn remove(&self, path: &Path) -> Result<()> {
        fs::remove_file(path).map_err(classify)
    }

    fn make_dir(&self, path: &Path) -> Result<()> {
        match DirBuilder::new().mode(0o700).create(path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            made => made.map_err(classify),
        }
    }

    fn list(&self, dir: &Path) -> Result<Vec<String>> {
        let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
        fs::read_dir(dir).and_then(|entries| entries.map(name).collect()).map_err(classify)
    }

    fn sync_dir(&self, dir: &Path) -> Result<()> {
        sync_directory(dir).map_err(classify)
    }

    fn space(&self, dir: &Path) -> Result<Space> {
        let it = rustix::fs::statvfs(dir)?;
        Ok(Space { device: it.f_fsid, total: it.f_blocks * it.f_frsize, free: it.f_bavail * it.f_frsize })
    }
}

impl DiskFile for File {
    fn read_at(&self, buffer: &mut [u8], at: u64) -> Result<()> {
        self.read_exact_at(buffer, at).map_err(classify)
    }

    fn write_at(&self, mut pieces: &mut [IoSlice], mut at: u64) -> Result<()> {
        IoSlice::advance_slices(&mut pieces, 0);
        while !pieces.is_empty() {
            let written = retry_on_intr(|| rustix::io::pwritev(self, pieces, at))?;
            IoSlice::advance_slices(&mut pieces, written);
            at += written as u64;
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<()> {
        File::set_len(self, len).map_err(classify)
    }

    fn sync(&self) -> Result<()> {
        self.sync_data().map_err(classify)
    }

    fn start_write_back(&self, at: u64, len: u64) {
        // SAFETY: the call takes only integers, and the descriptor is open while `self` is borrowed. Without a WAIT
        // flag it consumes no write error, so the next sync still reports any.
        unsafe { libc::sync_file_range(self.as_raw_fd(), at as _, len as _, libc::SYNC_FILE_RANGE_WRITE) };
    }

    fn evict(&self, at: u64, len: u64) {
        if let len @ Some(_) = NonZeroU64::new(len) {
            let _ = rustix::fs::fadvise(self, at, len, Advice::DontNeed);
        }
    }

    fn punch(&self, at: u64, len: u64) -> Result<()> {
        Ok(rustix::fs::fallocate(self, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, at, len)?)
    }

    fn send(&self, socket: &TcpStream, mut at: u64, len: usize) -> Result<()> {
        let end = at + len as u64;
        while let left @ 1.. = (end - at) as usize {
            match retry_on_intr(|| rustix::fs::sendfile(socket, self, Some(&mut at), left)) {
                Ok(0) => return Err(Error::new(ErrorKind::UnexpectedEof, "the replica's file is too short")),
                Ok(_) => {}
                Err(Errno::IO) => return Err(Errno::IO.into()),
                Err(errno) => return Err(Error::new(ErrorKind::Disconnected, errno.to_string())),
            }
        }
        Ok(())
    }
}
