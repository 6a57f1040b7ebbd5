//! What a streaming job's map, combine and reduce do with their records.

use std::io::BufReader;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use dfs_client::sequence_file::Reader;

use super::script::Script;
use super::{Input, Streaming, environment};
use crate::counters::{MAP_INPUT_RECORDS, MAP_OUTPUT_RECORDS, REDUCE_INPUT_GROUPS, REDUCE_OUTPUT_RECORDS, TASK};
use crate::sort::{RecordSink, Records};
use crate::{ConfiguredOutput, Format, InputFile, KeyValueLines, Lines, OutputFormat, Piece, Split, Task};
use crate::{Text, TextRef, Writer, hash_bytes, partition_of, short};

/// How much of a combiner's output is put in order before it is passed on.
const MAX_UNSORTED_BYTES: usize = 16 << 20;

impl Streaming {
    pub(super) fn map(&self, task: &Task, split: &Split) -> Result<()> {
        let reducers = task.spec().reducers;
        if reducers == 0 {
            let mut part = Part::create(task)?;
            self.run_mapper(task, split, |line| part.write(self.map_output.split(line)))?;
            return part.finish(task, MAP_OUTPUT_RECORDS);
        }
        let mut collector = task.collector();
        self.run_mapper(task, split, |line| {
            let (key, value) = self.map_output.split(line);
            let hash = || self.partitioner.as_ref().map_or_else(|| hash_bytes(key), |fields| fields.hash(key));
            collector.collect(if reducers == 1 { 0 } else { partition_of(hash(), reducers) }, key, value)
        })?;
        collector.finish()
    }

    fn run_mapper(&self, task: &Task, split: &Split, mut on_line: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let [piece] = &split.pieces[..] else { bail!("a streaming map reads one piece of one file") };
        let mut given = Given { records: 0, offset: piece.start };
        let mapped = match &self.mapper {
            None => self.read(task, piece, &mut given, &mut on_line),
            Some(command) => {
                let mut script = Script::start(task, command, environment::of(task), on_line)?;
                self.read(task, piece, &mut given, |line| script.feed([line])).and_then(|()| script.finish())
            }
        };
        task.count(TASK, MAP_INPUT_RECORDS, given.records);
        // A script reads ahead, so the record that it failed on may lie anywhere among those that it was given.
        mapped.with_context(|| match given.records {
            ..2 => format!("{}, at byte {}", piece.path, given.offset),
            _ => format!("{}, in the records from byte {} to {}", piece.path, piece.start, given.offset),
        })
    }

    /// Gives each record of the input as the line that a mapper reads.
    fn read(
        &self,
        task: &Task,
        piece: &Piece,
        given: &mut Given,
        mut on_line: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut give = |offset: u64, line: &[u8]| {
            *given = Given { records: given.records + 1, offset };
            on_line(line)
        };
        let mut joined = Vec::new();
        match self.input {
            Input::Lines => {
                let mut lines = Lines::open(task, piece)?;
                while let Some((offset, line)) = lines.next()? {
                    give(offset, line)?;
                }
            }
            Input::KeyValueLines => {
                let mut lines = KeyValueLines::open(task, piece)?;
                while let Some((offset, (key, value))) = lines.next()? {
                    joined.clear();
                    [&key[..], &self.map_separator, value].iter().for_each(|part| joined.extend_from_slice(part));
                    give(offset, &joined)?;
                }
            }
            Input::SequenceFile => {
                let file = BufReader::with_capacity(64 << 10, InputFile::open(task, &piece.path)?);
                let mut reader = Reader::split(file, piece.start..piece.end())?;
                let [keys, values] = reader.header().writables()?;
                while let (offset, Some((key, value))) = (reader.position(), reader.next_record()?) {
                    joined.clear();
                    keys.decode(key)?.write_text(&mut joined);
                    joined.extend_from_slice(&self.map_separator);
                    values.decode(value)?.write_text(&mut joined);
                    give(offset, &joined)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn combine(
        &self,
        task: &Task,
        command: &str,
        records: &mut Records,
        sink: &mut dyn RecordSink,
    ) -> Result<()> {
        let mut output = Resorter { settings: self, sink, bytes: Vec::new(), records: Vec::new(), last_key: None };
        let mut script = Script::start(task, command, environment::of(task), |line| output.add(line))?;
        while records.advance()? {
            script.feed([records.key(), &self.reduce_separator, records.value()])?;
        }
        script.finish()?;
        output.flush()
    }

    pub(super) fn reduce(&self, task: &Task, records: &mut Records) -> Result<()> {
        let mut part = Part::create(task)?;
        match &self.reducer {
            Some(command) => {
                let on_line = |line: &[u8]| part.write(self.reduce_output.split(line));
                let mut script = Script::start(task, command, environment::of(task), on_line)?;
                self.drain(task, records, |key, value| script.feed([key, &self.reduce_separator, value]))?;
                script.finish()?;
            }
            None => self.drain(task, records, |key, value| part.write((key, value)))?,
        }
        part.finish(task, REDUCE_OUTPUT_RECORDS)
    }

    fn drain(
        &self,
        task: &Task,
        records: &mut Records,
        mut take: impl FnMut(&[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut groups, mut group) = (0, Vec::new());
        while records.advance()? {
            let key = records.key();
            if groups == 0 || self.compare(key, &group).is_ne() {
                groups += 1;
                short::assign(&mut group, key);
            }
            take(key, records.value())?;
        }
        task.count(TASK, REDUCE_INPUT_GROUPS, groups);
        Ok(())
    }
}

/// How many records a mapper has been given, and where the last starts.
struct Given {
    records: u64,
    offset: u64,
}

/// A task's file of output.
struct Part(Writer<Text, Text>);

impl Part {
    fn create(task: &Task) -> Result<Self> {
        ConfiguredOutput.create(task, &format!("part-{:05}", task.spec().attempt.task)).map(Self)
    }

    #[inline]
    fn write(&mut self, (key, value): (&[u8], &[u8])) -> Result<()> {
        self.0.write(TextRef::new(key), TextRef::new(value))
    }

    fn finish(self, task: &Task, counter: &str) -> Result<()> {
        self.0.finish().map(|records| task.count(TASK, counter, records))
    }
}

/// Sorts a combiner's output. One that sums in a hash table gives its keys in any order, which would break merges.
struct Resorter<'a> {
    settings: &'a Streaming,
    sink: &'a mut dyn RecordSink,
    bytes: Vec<u8>,
    /// Where each key lies, and where the value that follows it ends.
    records: Vec<(Range<usize>, usize)>,
    last_key: Option<Vec<u8>>,
}

impl Resorter<'_> {
    fn add(&mut self, line: &[u8]) -> Result<()> {
        let ((key, value), start) = (self.settings.map_output.split(line), self.bytes.len());
        self.bytes.extend(key.iter().chain(value));
        self.records.push((start..start + key.len(), self.bytes.len()));
        if self.bytes.len() + size_of_val(&self.records[..]) > MAX_UNSORTED_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let key = |(key, _): &(Range<usize>, usize)| &self.bytes[key.clone()];
        self.records.sort_by(|a, b| self.settings.compare(key(a), key(b)));
        if let Some((earlier, first)) = self.last_key.as_ref().zip(self.records.first()) {
            let in_order = self.settings.compare(earlier, key(first)).is_le();
            ensure!(in_order, "a combiner that writes more than 16 MiB must keep its keys in order");
        }
        self.last_key = self.records.last().map(|last| key(last).to_vec());
        for record in self.records.drain(..) {
            self.sink.write(key(&record), &self.bytes[record.0.end..record.1])?;
        }
        self.bytes.clear();
        Ok(())
    }
}
