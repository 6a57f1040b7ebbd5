//! Takes a map's output: fills a bounded buffer, spills it in the background, and merges the spills into one file.

use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, Result, bail};

use super::buffer::SortBuffer;
use super::frame::check_record_size;
use super::merge::{Merger, Spill};
use super::scratch::Scratch;
use super::{Records, map_output};
use crate::counters::{MAP_OUTPUT_BYTES, MAP_OUTPUT_MATERIALIZED_BYTES, MAP_OUTPUT_RECORDS, TASK};
use crate::task::Task;

/// Sorts a map's output. Records with equal keys keep their order.
pub struct Collector {
    merger: Arc<Merger>,
    partitions: u32,
    budget: usize,
    buffer: SortBuffer,
    /// The size at which the buffer must be spilled, or must wait for the spill that is under way.
    limit: usize,
    /// Finished spills, oldest first. The background thread has them while it runs.
    spills: Vec<Spill>,
    spilling: Option<JoinHandle<Result<Vec<Spill>>>>,
    records: u64,
    bytes: u64,
}

impl Collector {
    /// `folded` says that the records between two calls of `spill` have distinct keys, and were counted already.
    pub(crate) fn new(task: &Task, partitions: u32, budget: usize, folded: bool) -> Self {
        let mut collector = Self {
            merger: Arc::new(Merger { task: task.clone(), partitions, combine_single: !folded }),
            partitions,
            budget,
            buffer: SortBuffer::new(budget, partitions),
            limit: 0,
            spills: Vec::new(),
            spilling: None,
            records: 0,
            bytes: 0,
        };
        collector.limit = collector.threshold();
        collector
    }

    /// Adds a record for the reducer numbered `partition`.
    #[inline(always)]
    pub fn collect(&mut self, partition: u32, key: &[u8], value: &[u8]) -> Result<()> {
        let bytes = key.len() + value.len();
        if partition >= self.partitions || self.buffer.size() + bytes + SortBuffer::OVERHEAD > self.limit {
            self.make_room(partition, bytes)?;
        }
        self.buffer.push(partition, key, value);
        self.records += 1;
        self.bytes += bytes as u64;
        Ok(())
    }

    /// Writes the map's output file.
    pub fn finish(mut self) -> Result<()> {
        let task = self.merger.task.clone();
        self.close()?;
        let mut file = Scratch::map_output(&task)?;
        let offsets = self.merger.to_file(&self.spills, &mut file)?;
        map_output::write_index(&mut file, &offsets)?;
        file.finish()?;
        if self.merger.combine_single {
            task.count(TASK, MAP_OUTPUT_RECORDS, self.records);
        }
        task.count(TASK, MAP_OUTPUT_BYTES, self.bytes);
        task.count(TASK, MAP_OUTPUT_MATERIALIZED_BYTES, offsets[offsets.len() - 1]);
        Ok(())
    }

    /// The records of partition 0, without writing them once more.
    pub(crate) fn into_records(mut self) -> Result<Records> {
        self.close()?;
        Ok(Records::new(&self.merger.task, self.spills.iter().map(|spill| spill.run(0)).collect()))
    }

    /// Leaves every record in `spills`, which are few enough for one merge.
    fn close(&mut self) -> Result<()> {
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.sort(self.merger.task.job().order.as_ref());
        self.wait()?;
        self.merger.narrow(&mut self.spills, self.merger.task.tuning().factor)?;
        self.spills.push(Spill::Buffered(Arc::new(buffer)));
        Ok(())
    }

    fn threshold(&self) -> usize {
        (self.budget as f64 * self.merger.task.tuning().spill_fraction) as usize
    }

    /// A record larger than the whole budget still gets a buffer, to itself.
    #[cold]
    fn make_room(&mut self, partition: u32, bytes: usize) -> Result<()> {
        if partition >= self.partitions {
            bail!("a key goes to partition {partition}, but the job has only {} reducers", self.partitions);
        }
        check_record_size(bytes)?;
        while self.buffer.size() + bytes + SortBuffer::OVERHEAD > self.limit {
            if self.spilling.is_some() {
                self.wait()?;
            } else if self.buffer.size() > 0 {
                self.spill()?;
            } else {
                break;
            }
        }
        Ok(())
    }

    /// Hands the buffer to a background thread. The map goes on in what is left of the budget.
    pub(crate) fn spill(&mut self) -> Result<()> {
        self.wait()?;
        let mut buffer = std::mem::replace(&mut self.buffer, SortBuffer::new(self.budget, self.partitions));
        self.limit = self.threshold().min(self.budget.saturating_sub(buffer.size()));
        let (merger, mut spills) = (self.merger.clone(), std::mem::take(&mut self.spills));
        let thread = std::thread::Builder::new().name("spill".into()).spawn(move || {
            buffer.sort(merger.task.job().order.as_ref());
            let spill = merger.to_disk(&[Spill::Buffered(Arc::new(buffer))])?;
            merger.add(&mut spills, spill)?;
            Ok(spills)
        });
        self.spilling = Some(thread.context("cannot start a thread")?);
        Ok(())
    }

    /// Returns once no spill is under way.
    pub(crate) fn wait(&mut self) -> Result<()> {
        if let Some(thread) = self.spilling.take() {
            self.spills = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            self.limit = self.threshold();
        }
        Ok(())
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        if let Some(thread) = self.spilling.take() {
            // The map has failed already, and that is the error to report.
            _ = thread.join();
        }
    }
}
