//! Writes a large local file in the way that costs the kernel least.

use std::fs::File;
use std::io::{self, Write};

use rustix::fs::{FallocateFlags, fallocate};

/// A write of this size, at a multiple of it, takes one large folio of the page cache instead of many pages. That
/// halves the time to write the file, to read it and to delete it.
const BLOCK_BYTES: usize = 256 << 10;
/// The most space that is reserved at once, which spares the filesystem an account of each page.
const LARGEST_RESERVATION: u64 = 32 << 20;
/// How much of a file that will be synced is written before the disk is asked to start on it.
const WRITE_BACK_BYTES: u64 = 8 << 20;

/// A buffered writer of an empty file. Without [`finish`](Self::finish), the end is lost.
pub(crate) struct LocalWriter {
    file: File,
    block: Vec<u8>,
    written: u64,
    reserved: u64,
    durable: bool,
}

impl LocalWriter {
    /// For a file that may be lost in a crash.
    pub fn scratch(file: File) -> Self {
        Self { file, block: Vec::with_capacity(BLOCK_BYTES), written: 0, reserved: 0, durable: false }
    }

    /// For a file that is on disk once it is finished.
    pub fn durable(file: File) -> Self {
        Self { durable: true, ..Self::scratch(file) }
    }

    pub fn finish(mut self) -> io::Result<File> {
        self.file.write_all(&self.block)?;
        if self.reserved > 0 {
            self.file.set_len(self.written + self.block.len() as u64)?;
        }
        if self.durable {
            self.file.sync_data()?;
        }
        Ok(self.file)
    }

    fn write_block(&mut self) -> io::Result<()> {
        if self.written >= self.reserved.max(1) {
            let len = self.written.min(LARGEST_RESERVATION);
            // Only a hint: if the disk is full, a write says so.
            _ = fallocate(&self.file, FallocateFlags::KEEP_SIZE, self.written, len);
            self.reserved = self.written + len;
        }
        self.file.write_all(&self.block)?;
        self.block.clear();
        self.written += BLOCK_BYTES as u64;
        if self.durable && self.written.is_multiple_of(WRITE_BACK_BYTES) {
            let (file, start) = (std::os::fd::AsRawFd::as_raw_fd(&self.file), self.written - WRITE_BACK_BYTES);
            // SAFETY: the descriptor is open, and the call touches no memory. The last sync reports any error.
            unsafe { libc::sync_file_range(file, start as _, WRITE_BACK_BYTES as _, libc::SYNC_FILE_RANGE_WRITE) };
        }
        Ok(())
    }
}

impl Write for LocalWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.block.len() == BLOCK_BYTES {
            self.write_block()?;
        }
        let len = bytes.len().min(BLOCK_BYTES - self.block.len());
        self.block.extend_from_slice(&bytes[..len]);
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn file_holds_what_was_written_in_any_pieces_and_keeps_no_reserved_space() {
        let mut random = fastrand::Rng::with_seed(3);
        let bytes = (0..=250).collect::<Vec<u8>>().repeat(40_000);
        for len in [0, 1, BLOCK_BYTES, 2 * BLOCK_BYTES, 2 * BLOCK_BYTES + 1, bytes.len()] {
            let place = tempfile::NamedTempFile::new().unwrap();
            let (mut writer, mut rest) = (LocalWriter::durable(place.reopen().unwrap()), &bytes[..len]);
            while !rest.is_empty() {
                writer.write_all(rest.split_off(..random.usize(..3 * BLOCK_BYTES).min(rest.len())).unwrap()).unwrap();
            }
            assert!(writer.finish().unwrap().metadata().unwrap().blocks() as usize * 512 <= len + BLOCK_BYTES);
            assert!(std::fs::read(place.path()).unwrap() == bytes[..len], "{len}");
        }
    }
}
