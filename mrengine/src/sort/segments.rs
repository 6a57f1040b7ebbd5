//! Takes a reducer's segments as maps finish, and keeps them in memory or on disk within the budget.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::frame::{HEADER_BYTES, Header};
use super::map_output::open_segment;
use super::merge::{Merger, Spill, merge_smallest};
use super::records::{Records, Run, Store};
use super::scratch::Scratch;
use crate::counters::{REDUCE_SHUFFLE_BYTES, SHUFFLED_MAPS, TASK};
use crate::memory::large_vec;
use crate::task::Task;

/// A shorter merge is over before a thread of its own would pay.
const LONG_MERGE_BYTES: u64 = 1 << 20;

/// Brings a reducer its segment of every map's output.
pub trait Shuffle {
    /// Returns once `sink` has accepted a segment from every map. It may call `sink` from several threads.
    fn fetch_all(&mut self, sink: &SegmentSink) -> Result<()>;
}

/// Why a segment was not accepted.
#[derive(Debug)]
pub enum AcceptError {
    /// The segment could not be read, or is damaged. Nothing of it was kept, so it can be offered again.
    Source(anyhow::Error),
    /// This task cannot go on.
    Sink(anyhow::Error),
}

impl From<AcceptError> for anyhow::Error {
    fn from(error: AcceptError) -> Self {
        let (AcceptError::Source(error) | AcceptError::Sink(error)) = error;
        error
    }
}

/// Where a [`Shuffle`] puts segments. A second segment from the same map is ignored.
pub struct SegmentSink {
    merger: Merger,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    maps: BTreeSet<u32>,
    memory: Vec<Spill>,
    disk: Vec<Spill>,
    /// The bytes of memory that segments still arriving have been promised.
    arriving: u64,
}

impl Held {
    fn memory_used(&self) -> u64 {
        self.arriving + self.memory.iter().map(Spill::size).sum::<u64>()
    }
}

impl SegmentSink {
    pub(crate) fn new(task: &Task) -> Self {
        Self { merger: Merger { task: task.clone(), partitions: 1, combine_single: false }, held: Mutex::default() }
    }

    /// Reads a segment of `len` bytes from `source`, and verifies it.
    pub fn accept(&self, map: u32, len: u64, source: &mut dyn Read) -> Result<(), AcceptError> {
        let whole = |store| Spill::Stored(Arc::new(store), vec![0, len]);
        if self.reserve(len).map_err(AcceptError::Sink)? {
            let mut bytes = large_vec(len as usize);
            let copied = self.copy(source, len, &mut bytes);
            let mut held = self.held.lock();
            held.arriving -= len;
            copied?;
            return self.keep(&mut held, map, whole(Store::Memory(bytes))).map_err(AcceptError::Sink);
        }
        let mut file = Scratch::unnamed(&self.merger.task).map_err(AcceptError::Sink)?;
        self.copy(source, len, &mut file)?;
        let spill = whole(Store::Disk(file.finish().map_err(AcceptError::Sink)?));
        self.keep(&mut self.held.lock(), map, spill).map_err(AcceptError::Sink)
    }

    /// Takes a segment from a map output on this machine. A large one is not copied, but read where it lies.
    pub fn accept_file(&self, map: u32, path: &Path, partition: u32) -> Result<(), AcceptError> {
        use std::io::{Seek, SeekFrom};
        let (mut file, bytes) = open_segment(path, partition).map_err(AcceptError::Source)?;
        file.seek(SeekFrom::Start(bytes.start)).map_err(|error| AcceptError::Source(error.into()))?;
        let (len, tuning) = (bytes.end - bytes.start, self.merger.task.tuning());
        if len <= (tuning.reduce_budget / tuning.factor / 4) as u64 {
            return self.accept(map, len, &mut file);
        }
        // The merge verifies every frame, and damage fails the attempt. A retry looks first, so that the map runs again.
        if self.merger.task.spec().attempt.attempt > 0 {
            self.copy(&mut file, len, &mut std::io::sink())?;
        }
        let spill = Spill::Stored(Arc::new(Store::Disk(file)), vec![bytes.start, bytes.end]);
        self.keep(&mut self.held.lock(), map, spill).map_err(AcceptError::Sink)
    }

    /// The merge of every segment.
    pub(crate) fn into_records(self) -> Result<Records> {
        let (task, mut held) = (&self.merger.task, self.held.into_inner());
        let maps = task.spec().maps;
        ensure!(held.maps.iter().copied().eq(0..maps), "the shuffle brought {} of {maps} maps", held.maps.len());
        self.merger.narrow(&mut held.disk, task.tuning().factor)?;
        let runs: Vec<_> = held.disk.iter().chain(&held.memory).map(|spill| spill.run(0)).collect();
        let is_long = runs.iter().map(Run::left).sum::<u64>() >= LONG_MERGE_BYTES;
        let records = Records::new(task, runs).report_progress();
        // With fewer reducers than this machine has cores, one is likely to be idle.
        if is_long && (task.spec().reducers as usize) < crate::local::slots() { records.ahead() } else { Ok(records) }
    }

    /// Finds memory for a segment, by merging what is there to disk if need be. A large segment gets none.
    fn reserve(&self, len: u64) -> Result<bool> {
        let budget = self.merger.task.tuning().reduce_budget as u64;
        if len > budget / 4 {
            return Ok(false);
        }
        let mut held = self.held.lock();
        if held.memory_used() + len > budget && !held.memory.is_empty() {
            let spill = self.merger.to_disk(&std::mem::take(&mut held.memory))?;
            self.merger.add(&mut held.disk, spill)?;
        }
        let fits = held.memory_used() + len <= budget;
        held.arriving += if fits { len } else { 0 };
        Ok(fits)
    }

    fn copy(&self, source: &mut dyn Read, mut left: u64, out: &mut dyn Write) -> Result<(), AcceptError> {
        let mut frame = Vec::new();
        while left > 0 {
            read_frame(source, left, &mut frame).map_err(AcceptError::Source)?;
            out.write_all(&frame).map_err(|error| AcceptError::Sink(error.into()))?;
            self.merger.task.tick().map_err(AcceptError::Sink)?;
            left -= frame.len() as u64;
        }
        Ok(())
    }

    fn keep(&self, held: &mut Held, map: u32, spill: Spill) -> Result<()> {
        if !held.maps.insert(map) {
            return Ok(());
        }
        let task = &self.merger.task;
        task.count(TASK, SHUFFLED_MAPS, 1);
        task.count(TASK, REDUCE_SHUFFLE_BYTES, spill.size());
        task.set_fraction(held.maps.len() as f32 / task.spec().maps as f32 / 3.0);
        match &spill {
            _ if spill.size() == 0 => Ok(()),
            Spill::Stored(store, _) if matches!(**store, Store::Disk(_)) => self.merger.add(&mut held.disk, spill),
            _ => {
                held.memory.push(spill);
                self.thin_memory(held)
            }
        }
    }

    /// Bounds the number of segments in memory, since the final merge needs a frame for each.
    fn thin_memory(&self, held: &mut Held) -> Result<()> {
        let tuning = self.merger.task.tuning();
        if held.memory.len() < 2 * tuning.factor {
            return Ok(());
        }
        // The smallest half of the segments are at most half of the bytes, and are held twice while they merge.
        if held.memory_used() * 3 / 2 <= tuning.reduce_budget as u64 {
            return merge_smallest(&mut held.memory, tuning.factor, |window| self.merger.to_memory(window));
        }
        let spill = self.merger.to_disk(&std::mem::take(&mut held.memory))?;
        self.merger.add(&mut held.disk, spill)
    }
}

fn read_frame(source: &mut dyn Read, left: u64, frame: &mut Vec<u8>) -> Result<()> {
    const BROKEN: &str = "map output broke off";
    let mut bytes = [0; HEADER_BYTES];
    source.read_exact(&mut bytes).context(BROKEN)?;
    let header = Header::parse(bytes, left)?;
    frame.resize(HEADER_BYTES + header.len, 0);
    frame[..HEADER_BYTES].copy_from_slice(&bytes);
    source.read_exact(&mut frame[HEADER_BYTES..]).context(BROKEN)?;
    header.verify(&frame[HEADER_BYTES..])
}
