//! The log on disk: entries and the vote, in append-only segment files. Only its sync acknowledges a change.

mod contents;
mod record;
mod segment;
#[cfg(test)]
mod tests;
mod writer;

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::{Condvar, Mutex};
use tokio::sync::{oneshot, watch};

use self::contents::Contents;
pub use self::contents::Found;
pub use self::record::{Entry, EntryId, Record, Vote};
use self::segment::{Scan, Tail};
use self::writer::Writer;
use crate::store::disk::Dir;

#[derive(Clone, Copy)]
pub struct Sizes {
    /// The length at which a segment gets a successor.
    pub segment: usize,
    /// How much is zeroed ahead at a time.
    pub growth: usize,
    /// How many bytes of synced entries stay in memory.
    pub cache: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { segment: 8 << 20, growth: 1 << 20, cache: 1 << 20 }
    }
}

/// Whether the disk takes writes, and if not, why.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Good,
    /// All that was appended is synced, but there is no room for more.
    Full(String),
    /// A group could not be synced, and is being tried again.
    Stalled(String),
}

type Done = Box<dyn FnOnce(io::Result<()>) + Send>;

#[derive(Default)]
struct State {
    contents: Contents,
    /// Bounded by the proposals that `Log` lets in.
    queue: Vec<Record>,
    waiters: Vec<Done>,
    /// How many appends the next sync waits for: most of those that the last one met, and so none for a lone caller.
    expected: usize,
    closed: bool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    wake: Condvar,
}

pub struct Journal {
    shared: Arc<Shared>,
    health: watch::Receiver<Health>,
    writer: Mutex<Option<JoinHandle<()>>>,
}

impl Journal {
    /// Reads and checks every segment in `dir`, or starts the first.
    pub fn open(dir: Arc<dyn Dir>, sizes: Sizes) -> io::Result<Self> {
        let mut bases: Vec<u64> = dir.list()?.iter().filter_map(|name| segment::base_of(name)).collect();
        bases.sort_unstable();
        let mut contents = Contents::default();
        let mut tail = None;
        for (n, &base) in bases.iter().enumerate() {
            let next = bases.get(n + 1).copied();
            let recovered = Scan::open(&*dir, base).and_then(|mut scan| {
                scan.replay(next, |record, place| contents.apply(record, place))?;
                contents.segments.push_back(scan.segment.clone());
                next.is_none().then(|| scan.into_tail()).transpose()
            });
            let path = dir.path(&segment::name(base));
            tail = recovered.map_err(|e| io::Error::new(e.kind(), format!("cannot use {}: {e}", path.display())))?;
        }
        let tail = match tail {
            Some(tail) => tail,
            None => Tail::create(&*dir, 0, &[], sizes.growth)
                .inspect(|new| contents.segments.push_back(new.segment.clone()))?,
        };
        dir.sync()?;
        contents.end = tail.end();

        let shared = Arc::new(Shared::default());
        shared.state.lock().contents = contents;
        let (health_sender, health) = watch::channel(Health::Good);
        let writer = Writer { shared: shared.clone(), dir, sizes, health: health_sender, tail, previous: None };
        let writer = std::thread::Builder::new().name("log".into()).spawn(move || writer.run())?;
        Ok(Self { shared, health, writer: Mutex::new(Some(writer)) })
    }

    /// Makes the entries among `records` readable at once, and calls `done` when all of them are synced.
    pub fn append(&self, records: Vec<Record>, done: Done) -> io::Result<()> {
        let mut state = self.shared.state.lock();
        if state.closed {
            return Err(closed());
        }
        for record in records {
            if let Record::Entry(entry) = &record {
                state.contents.remember(entry.clone())?;
            }
            state.queue.push(record);
        }
        state.waiters.push(done);
        let is_awaited = state.waiters.len() == 1 || state.waiters.len() >= state.expected;
        drop(state);
        if is_awaited {
            self.shared.wake.notify_one();
        }
        Ok(())
    }

    /// Returns when `record` is synced and has taken effect.
    pub async fn write(&self, record: Record) -> io::Result<()> {
        let (done, synced) = oneshot::channel();
        self.append(vec![record], Box::new(move |result| drop(done.send(result))))?;
        synced.await.map_err(|_| closed())?
    }

    pub fn vote(&self) -> Option<Vote> {
        self.shared.state.lock().contents.vote
    }

    pub fn purged(&self) -> Option<EntryId> {
        self.shared.state.lock().contents.purged
    }

    pub fn indexes(&self) -> Range<u64> {
        self.shared.state.lock().contents.indexes()
    }

    /// Whether it has never held an entry.
    pub fn is_blank(&self) -> bool {
        self.indexes().is_empty() && self.purged().is_none()
    }

    /// The first few entries of `wanted` that the log holds; none only if it holds none of them.
    pub fn find(&self, wanted: Range<u64>) -> Found {
        self.shared.state.lock().contents.find(wanted)
    }

    /// The size on disk of the log from entry `index` on.
    pub fn bytes_from(&self, index: u64) -> u64 {
        let contents = &self.shared.state.lock().contents;
        contents.end - contents.place(index)
    }

    pub fn health(&self) -> &watch::Receiver<Health> {
        &self.health
    }

    /// Finishes the queued writes and ends the thread.
    pub fn close(&self) {
        self.shared.state.lock().closed = true;
        self.shared.wake.notify_one();
        if let Some(writer) = self.writer.lock().take() {
            // A panic there has been printed, and its waiters have been dropped.
            let _ = writer.join();
        }
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.close();
    }
}

fn closed() -> io::Error {
    io::Error::other("the log is closed")
}
