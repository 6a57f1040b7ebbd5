//! What the log holds and where. One function updates it, both live and at start-up.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;

use super::record::{Entry, EntryId, Record, Vote};
use super::segment::Segment;
use crate::store::disk::damaged;

/// Bounds on one read.
const READ_ENTRIES: usize = 4096;
const READ_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Contents {
    pub vote: Option<Vote>,
    pub purged: Option<EntryId>,
    pub segments: VecDeque<Segment>,
    /// The place after the last synced byte.
    pub end: u64,
    /// The places of the synced entries, from index `first` on.
    places: VecDeque<u64>,
    first: u64,
    /// The newest entries, among them all that are not yet synced.
    recent: VecDeque<Entry>,
    recent_bytes: usize,
}

/// Some entries, or where on disk they are.
pub enum Found {
    Memory(Vec<Entry>),
    Disk { segment: Segment, places: Vec<u64>, end: u64 },
}

impl Found {
    pub fn load(self) -> io::Result<Vec<Entry>> {
        match self {
            Found::Memory(entries) => Ok(entries),
            Found::Disk { segment, places, end } => {
                let entry = |record| match record {
                    Record::Entry(entry) => Ok(entry),
                    _ => Err(damaged("a log segment has changed under the namenode")),
                };
                segment.read(&places, end)?.into_iter().map(entry).collect()
            }
        }
    }
}

fn weight(entry: &Entry) -> usize {
    size_of::<Entry>() + entry.payload.len()
}

impl Contents {
    /// Takes in a record that is on disk at `place`.
    pub fn apply(&mut self, record: &Record, place: u64) -> io::Result<()> {
        match record {
            Record::Entry(entry) => {
                if self.places.is_empty() {
                    self.first = entry.id.index;
                }
                follows(self.synced().end, entry)?;
                self.places.push_back(place);
            }
            Record::Vote(vote) => self.vote = Some(*vote),
            Record::Truncate(from) => {
                self.places.truncate(from.saturating_sub(self.first) as usize);
                self.retain_recent(|index| index < *from);
            }
            Record::Purge(id) => {
                let gone = (id.index + 1).saturating_sub(self.first).min(self.places.len() as u64);
                self.places.drain(..gone as usize);
                self.first += gone;
                self.retain_recent(|index| index > id.index);
                self.purged = Some(*id);
            }
            Record::Mark | Record::End => {}
        }
        Ok(())
    }

    fn retain_recent(&mut self, keep: impl Fn(u64) -> bool) {
        self.recent.retain(|entry| keep(entry.id.index));
        self.recent_bytes = self.recent.iter().map(weight).sum();
    }

    /// Makes an entry readable before it is written.
    pub fn remember(&mut self, entry: Entry) -> io::Result<()> {
        let held = self.indexes();
        if !held.is_empty() {
            follows(held.end, &entry)?;
        }
        self.recent_bytes += weight(&entry);
        self.recent.push_back(entry);
        Ok(())
    }

    /// Drops synced entries from memory until the rest fit in `budget` bytes.
    pub fn trim(&mut self, budget: usize) {
        let synced = self.synced();
        while self.recent_bytes > budget
            && let Some(entry) = self.recent.pop_front_if(|entry| synced.contains(&entry.id.index))
        {
            self.recent_bytes -= weight(&entry);
        }
    }

    fn synced(&self) -> Range<u64> {
        self.first..self.first + self.places.len() as u64
    }

    pub fn indexes(&self) -> Range<u64> {
        match (self.recent.front(), self.recent.back()) {
            (Some(oldest), Some(newest)) if self.places.is_empty() => oldest.id.index..newest.id.index + 1,
            (_, Some(newest)) => self.first..newest.id.index + 1,
            _ => self.synced(),
        }
    }

    /// The place of the first entry at or after `index`.
    pub fn place(&self, index: u64) -> u64 {
        self.places.get(index.saturating_sub(self.first) as usize).copied().unwrap_or(self.end)
    }

    /// The first few entries of `wanted` that the log holds.
    pub fn find(&self, wanted: Range<u64>) -> Found {
        let held = self.indexes();
        let start = wanted.start.max(held.start);
        let count = wanted.end.min(held.end).saturating_sub(start).min(READ_ENTRIES as u64) as usize;
        if count == 0 {
            return Found::Memory(Vec::new());
        }
        if let Some(skip) = self.recent.front().and_then(|oldest| start.checked_sub(oldest.id.index)) {
            return Found::Memory(self.recent.range(skip as usize..).take(count).cloned().collect());
        }
        let from = self.place(start);
        let next = self.segments.partition_point(|segment| segment.base <= from);
        let limit = self.segments.get(next).map_or(self.end, |segment| segment.base);
        let places = self.places.range((start - self.first) as usize..).take(count).copied();
        let places: Vec<u64> = places.take_while(|&place| place < limit.min(from + READ_BYTES)).collect();
        let end = self.place(start + places.len() as u64).min(limit);
        Found::Disk { segment: self.segments[next - 1].clone(), places, end }
    }

    /// What a new segment must repeat, so that older ones can go.
    pub fn standing_records(&self) -> Vec<Record> {
        self.vote.map(Record::Vote).into_iter().chain(self.purged.map(Record::Purge)).collect()
    }

    /// The base of the oldest segment, if it holds no entry that is still needed.
    pub fn spent_segment(&self) -> Option<u64> {
        (self.segments.get(1)?.base <= self.place(0) && self.purged.is_some()).then(|| self.segments[0].base)
    }
}

fn follows(next: u64, entry: &Entry) -> io::Result<()> {
    match entry.id.index {
        index if index == next => Ok(()),
        index => Err(damaged(format!("log entry {index} comes where {next} should"))),
    }
}
