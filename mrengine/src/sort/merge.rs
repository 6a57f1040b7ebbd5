//! The one merge routine. It spills a map's buffer, and goes memory to memory, memory to disk and disk to disk.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::buffer::SortBuffer;
use super::frame::{FrameWriter, check_record_size};
use super::records::{Records, Run, Store};
use super::scratch::Scratch;
use super::{Comparator, RecordSink};
use crate::counters::{COMBINE_INPUT_RECORDS, COMBINE_OUTPUT_RECORDS, SPILLED_RECORDS, TASK};
use crate::{Task, short};

/// One sorted run for each partition.
pub(super) enum Spill {
    /// Partition `p` lies between offsets `p` and `p + 1`.
    Stored(Arc<Store>, Vec<u64>),
    Buffered(Arc<SortBuffer>),
}

impl Spill {
    pub fn run(&self, partition: u32) -> Run {
        let at = partition as usize;
        match self {
            Self::Stored(store, offsets) => Run::Stored(store.clone(), offsets[at]..offsets[at + 1]),
            Self::Buffered(buffer) => Run::Buffered(buffer.clone(), buffer.positions(partition)),
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Stored(_, offsets) => offsets[offsets.len() - 1] - offsets[0],
            Self::Buffered(buffer) => buffer.size() as u64,
        }
    }
}

/// Merges spills of `partitions` runs each.
pub(super) struct Merger {
    pub task: Task,
    pub partitions: u32,
    /// Whether a single spill has yet to go through the job's combiner. Several always go through it.
    pub combine_single: bool,
}

impl Merger {
    /// Writes the merge of `spills`, and returns the offsets between its partitions and the number of records.
    fn merge(&self, spills: &[Spill], out: &mut (dyn Write + Send)) -> Result<(Vec<u64>, u64)> {
        let task = &self.task;
        let combine = task.job().combine.as_ref().filter(|_| self.combine_single || spills.len() > 1);
        let mut writer = FrameWriter::new(out, task.tuning().codec);
        let mut offsets = vec![0];
        for partition in 0..self.partitions {
            let mut runs: Vec<Run> = spills.iter().map(|spill| spill.run(partition)).collect();
            runs.retain(|run| run.left() > 0);
            match (runs.as_mut_slice(), combine) {
                ([], _) => {}
                ([Run::Buffered(buffer, positions)], None) => {
                    while writer.write_frame(|frame| buffer.gather(positions, frame))? {
                        task.tick()?;
                    }
                }
                (_, None) => {
                    let mut records = Records::new(task, runs);
                    while records.advance()? {
                        writer.write(records.key(), records.value())?;
                    }
                }
                (_, Some(combine)) => {
                    let mut records = Records::new(task, runs);
                    let before = writer.records;
                    let order = task.job().order.as_ref();
                    combine(task, &mut records, &mut Combined { writer: &mut writer, order, last: None })?;
                    task.count(TASK, COMBINE_INPUT_RECORDS, records.read());
                    task.count(TASK, COMBINE_OUTPUT_RECORDS, writer.records - before);
                }
            }
            writer.end_frame()?;
            offsets.push(writer.bytes);
        }
        Ok((offsets, writer.records))
    }

    pub fn to_file(&self, spills: &[Spill], file: &mut Scratch) -> Result<Vec<u64>> {
        let (offsets, records) = self.merge(spills, file)?;
        self.task.count(TASK, SPILLED_RECORDS, records);
        Ok(offsets)
    }

    pub fn to_disk(&self, spills: &[Spill]) -> Result<Spill> {
        let mut file = Scratch::unnamed(&self.task)?;
        let offsets = self.to_file(spills, &mut file)?;
        Ok(Spill::Stored(Arc::new(Store::Disk(file.finish()?)), offsets))
    }

    pub fn to_memory(&self, spills: &[Spill]) -> Result<Spill> {
        let mut bytes = Vec::with_capacity(spills.iter().map(Spill::size).sum::<u64>() as usize);
        let (offsets, _) = self.merge(spills, &mut bytes)?;
        bytes.shrink_to_fit();
        Ok(Spill::Stored(Arc::new(Store::Memory(bytes)), offsets))
    }

    /// Merges on disk until at most `most` spills are left.
    pub fn narrow(&self, spills: &mut Vec<Spill>, most: usize) -> Result<()> {
        while spills.len() > most {
            let width = self.task.tuning().factor.min(spills.len() - most + 1);
            merge_smallest(spills, width, |window| self.to_disk(window))?;
        }
        Ok(())
    }

    /// Keeps the number of open files bounded while spills are still being added.
    pub fn add(&self, spills: &mut Vec<Spill>, spill: Spill) -> Result<()> {
        spills.push(spill);
        let factor = self.task.tuning().factor;
        // A small factor would otherwise leave no choice but to merge the same large spill again and again.
        if spills.len() >= (2 * factor).max(32) {
            merge_smallest(spills, factor, |window| self.to_disk(window))?;
        }
        Ok(())
    }
}

/// Replaces the `width` neighbours that are smallest together by their merge. Equal keys thus keep their order.
pub(super) fn merge_smallest(
    spills: &mut Vec<Spill>,
    width: usize,
    merge: impl FnOnce(&[Spill]) -> Result<Spill>,
) -> Result<()> {
    let size = |&start: &usize| spills[start..start + width].iter().map(Spill::size).sum::<u64>();
    let start = (0..=spills.len() - width).min_by_key(size).unwrap_or(0);
    let merged = merge(&spills[start..start + width])?;
    spills.splice(start..start + width, [merged]);
    Ok(())
}

/// Takes a combiner's output, which must still be sorted: reducers would otherwise see a key in several groups.
struct Combined<'a, 'w> {
    writer: &'a mut FrameWriter<'w>,
    order: Option<&'a Comparator>,
    last: Option<Vec<u8>>,
}

impl RecordSink for Combined<'_, '_> {
    fn write(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        check_record_size(key.len() + value.len())?;
        if let Some(last) = &self.last {
            let order = self.order.map_or_else(|| short::compare(last, key), |order| order(last, key));
            ensure!(order.is_le(), "the combiner wrote keys out of order; it must keep its keys and their order");
        }
        short::assign(self.last.get_or_insert_default(), key);
        self.writer.write(key, value)
    }
}
