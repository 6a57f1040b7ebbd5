//! The thread that writes changed rows to sled, exports images, and rebuilds sled when it has failed.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::disk::Dir;
use super::image::{Header, Image};
use super::load::{from_image, set_aside};
use super::position::Position;
use super::table::Table;
use super::{Replay, Request, Shared};
use crate::namespace::{Changes, RowChange, RowChanges};

/// Rows wait this long for others, so that one that changes often is written once.
const GATHER: Duration = Duration::from_secs(1);
/// The size at which they stop waiting.
pub const BATCH_BYTES: usize = 2 << 20;
/// How long after a failed rebuild the next is tried.
const RETRY: Duration = Duration::from_secs(10);
const TRIM_EVERY: Duration = Duration::from_secs(30);

pub struct Checkpointer {
    pub shared: Arc<Shared>,
    pub dir: Arc<dyn Dir>,
    pub sled: PathBuf,
    pub cluster: Vec<u8>,
    pub replay: Replay,
    /// None while sled is unusable. Changed rows are then dropped: the log can give them again.
    pub table: Option<Table>,
    pub position: Position,
    pub retry_at: Instant,
}

impl Checkpointer {
    pub fn run(mut self) {
        self.check_image();
        self.write(RowChanges::default());
        let mut trimmed = Instant::now();
        loop {
            let (changes, requests, closed) = self.take();
            self.write(changes);
            for Request { install, reply } in requests {
                let _ = reply.send(match install {
                    Some(image) => self.install(&image),
                    None => self.export(),
                });
            }
            if closed {
                break;
            }
            if trimmed.elapsed() > TRIM_EVERY {
                trim_heap();
                trimmed = Instant::now();
            }
        }
        if let Some(Err(error)) = self.table.as_ref().map(Table::flush) {
            tracing::warn!("cannot flush {}: {error}", self.sled.display());
        }
    }

    fn take(&mut self) -> (RowChanges, Vec<Request>, bool) {
        let mut queue = self.shared.queue.lock();
        self.shared.wake.wait_while(&mut queue, |queue| queue.position.is_none() && !queue.is_urgent());
        self.shared.wake.wait_while_for(&mut queue, |queue| !queue.is_urgent(), GATHER);
        if let Some(position) = queue.position.take() {
            self.position = position;
        }
        self.shared.drained.notify_one();
        (std::mem::take(&mut queue.changes), std::mem::take(&mut queue.requests), queue.closed)
    }

    fn write(&mut self, changes: RowChanges) {
        match &mut self.table {
            Some(table) if *table.position() == self.position => {}
            Some(table) => {
                if let Err(error) = table.write(&changes, self.position.clone()) {
                    self.abandon_table(&error);
                }
            }
            None if Instant::now() < self.retry_at || self.shared.queue.lock().closed => {}
            None => {
                if let Err(error) = self.rebuild() {
                    tracing::error!("cannot rebuild {}: {error}", self.sled.display());
                }
            }
        }
    }

    fn abandon_table(&mut self, cause: &io::Error) {
        self.table = None;
        set_aside(&self.sled, cause);
    }

    fn rebuild(&mut self) -> io::Result<&Table> {
        match self.build_table() {
            Ok(table) => Ok(self.table.insert(table)),
            Err(error) => {
                self.retry_at = Instant::now() + RETRY;
                // Half a table is of no use, and the log may need its room.
                let _ = std::fs::remove_dir_all(&self.sled);
                Err(error)
            }
        }
    }

    /// Until the last batch the table has no position, so a start that finds it unfinished does not use it.
    fn build_table(&self) -> io::Result<Table> {
        if self.sled.exists() {
            std::fs::remove_dir_all(&self.sled)?;
        }
        let mut table = Table::open(&self.sled)?;
        let mut batch = RowChanges::default();
        let mut add = |change: RowChange| {
            batch.push(change);
            match batch.weight() {
                ..BATCH_BYTES => Ok(()),
                _ if self.shared.queue.lock().closed => Err(io::Error::other("the namenode is stopping")),
                _ => table.write(&std::mem::take(&mut batch), Position::default()),
            }
        };
        let image = self.shared.image.lock().clone();
        if let Some(image) = &image {
            image.rows(&mut |key, value| add((key, Some(value))))?;
        }
        let missing = image.as_ref().map_or(0, |image| image.header.position.next_index())..self.position.next_index();
        if !missing.is_empty() {
            // Only `apply` knows which rows a command changes, and the live namespace has moved on.
            let mut scratch = from_image(image.as_ref())?;
            (self.replay)(missing, &mut |command| {
                let mut changes = Changes::default();
                let _answer = scratch.apply(command, &mut changes);
                changes.rows.iter().try_for_each(&mut add)
            })?;
        }
        table.write(&batch, self.position.clone())?;
        Ok(table)
    }

    /// An image is needed only on the day that sled fails, which is too late to learn that it has rotted.
    fn check_image(&mut self) {
        let image = self.shared.image.lock().clone();
        if let Some(Err(error)) = image.map(|image| image.verify()) {
            tracing::error!("{error}; writing a new one");
            if let Err(error) = self.export() {
                tracing::error!("cannot replace the damaged image: {error}");
            }
        }
    }

    fn export(&mut self) -> io::Result<Image> {
        let header = self.header(self.position.clone());
        let dir = self.dir.clone();
        let table = match &self.table {
            Some(table) => table,
            None => self.rebuild()?,
        };
        let (mut table_failed, mut image_failed) = (false, false);
        let written = Image::write(&*dir, header, |sink| {
            let rows = table.rows(&mut |key, value| sink(key, value).inspect_err(|_| image_failed = true));
            table_failed = rows.is_err() && !image_failed;
            rows
        });
        match &written {
            Ok(image) => *self.shared.image.lock() = Some(image.clone()),
            Err(error) if table_failed => self.abandon_table(error),
            Err(_) => {}
        }
        written
    }

    fn install(&mut self, source: &Image) -> io::Result<Image> {
        let image = Image::write(&*self.dir, self.header(source.header.position.clone()), |sink| source.rows(sink))?;
        *self.shared.image.lock() = Some(image.clone());
        self.position = image.header.position.clone();
        self.table = None;
        self.retry_at = Instant::now();
        self.write(RowChanges::default());
        Ok(image)
    }

    fn header(&self, position: Position) -> Header {
        Header { cluster: self.cluster.clone(), position, written_ms: dfs_protocol::now_ms() }
    }
}

/// sled's short-lived buffers leave holes among the namespace's tables, which glibc would keep resident.
fn trim_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it releases only pages that no allocation holds.
    unsafe {
        libc::malloc_trim(0);
    }
}
