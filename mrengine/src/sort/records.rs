//! Reads several runs as one sorted stream, through a tree of losers.

use std::cmp::Ordering;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::ahead::Ahead;
use super::buffer::SortBuffer;
use super::frame::{HEADER_BYTES, Header, record_at};
use super::{Comparator, Head};
use crate::{Task, short};

/// Where frames are kept.
pub(super) enum Store {
    Memory(Vec<u8>),
    Disk(File),
}

impl Store {
    fn read(&self, into: &mut [u8], at: u64) -> Result<()> {
        match self {
            Self::Disk(file) => file.read_exact_at(into, at).context("cannot read map output"),
            Self::Memory(bytes) => {
                let from = bytes.get(at as usize..at as usize + into.len()).context("map output is cut short")?;
                into.copy_from_slice(from);
                Ok(())
            }
        }
    }
}

/// What is left to read of one run.
pub(super) enum Run {
    Stored(Arc<Store>, Range<u64>),
    Buffered(Arc<SortBuffer>, Range<usize>),
    /// The result of another merge, which keeps its own account of the work.
    Merged(Ahead),
}

impl Run {
    /// The work that is left, in a unit that means something only as a fraction.
    pub fn left(&self) -> u64 {
        match self {
            Self::Stored(_, bytes) => bytes.end - bytes.start,
            Self::Buffered(_, positions) => positions.len() as u64,
            Self::Merged(_) => 1,
        }
    }
}

struct Cursor {
    run: Run,
    frame: Vec<u8>,
    key: Range<usize>,
    /// Where the current record ends.
    end: usize,
}

/// The rank of a run that has ended. No key has it.
const ENDED: u128 = u128::MAX;

/// Encoded records in the order of their keys. Records with equal keys come in the order of their runs.
pub struct Records {
    task: Task,
    order: Option<Comparator>,
    cursors: Vec<Cursor>,
    /// The rank of each cursor's key.
    ranks: Vec<u128>,
    /// The cursor with the least key, then the loser at each inner node. Empty before the first `advance`.
    tree: Vec<usize>,
    packed: Vec<u8>,
    read: u64,
    /// How much of the runs has been read, and how much there is, if that is the task's progress.
    progress: Option<(u64, u64)>,
}

impl Records {
    pub(super) fn new(task: &Task, runs: Vec<Run>) -> Self {
        let cursor = |run| Cursor { run, frame: Vec::new(), key: 0..0, end: 0 };
        Self {
            task: task.clone(),
            order: task.job().order.clone(),
            ranks: vec![ENDED; runs.len()],
            cursors: runs.into_iter().map(cursor).collect(),
            tree: Vec::new(),
            packed: Vec::new(),
            read: 0,
            progress: None,
        }
    }

    /// Makes the reading of these records the last two thirds of the task's progress.
    pub(super) fn report_progress(mut self) -> Self {
        self.progress = Some((0, self.cursors.iter().map(|cursor| cursor.run.left()).sum()));
        self
    }

    /// The same records, read and merged by another thread.
    pub(super) fn ahead(self) -> Result<Self> {
        let task = self.task.clone();
        Ok(Self::new(&task, vec![Run::Merged(Ahead::start(self)?)]))
    }

    /// Moves to the next record, which is the first at the first call. Returns false after the last.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        let Some(&(mut winner)) = self.tree.first() else { return self.start() };
        self.step(winner)?;
        let mut node = (winner + self.cursors.len()) / 2;
        while node > 0 {
            let other = self.tree[node];
            let swap = self.precedes(other, winner);
            self.tree[node] = std::hint::select_unpredictable(swap, winner, other);
            winner = std::hint::select_unpredictable(swap, other, winner);
            node /= 2;
        }
        Ok(self.crown(winner))
    }

    /// The current record's key. Valid only after `advance` returned true.
    #[inline]
    pub fn key(&self) -> &[u8] {
        self.key_of(self.tree[0])
    }

    /// The current record's value. Valid only after `advance` returned true.
    #[inline]
    pub fn value(&self) -> &[u8] {
        let cursor = &self.cursors[self.tree[0]];
        &cursor.frame[cursor.key.end..cursor.end]
    }

    /// How many records there have been so far.
    pub(crate) fn read(&self) -> u64 {
        self.read
    }

    #[inline]
    fn key_of(&self, index: usize) -> &[u8] {
        let cursor = &self.cursors[index];
        &cursor.frame[cursor.key.clone()]
    }

    #[inline]
    fn crown(&mut self, winner: usize) -> bool {
        self.tree[0] = winner;
        let found = self.ranks[winner] != ENDED;
        self.read += u64::from(found);
        found
    }

    #[cold]
    fn start(&mut self) -> Result<bool> {
        let count = self.cursors.len();
        if count == 0 {
            return Ok(false);
        }
        (0..count).try_for_each(|index| self.step(index))?;
        self.tree = vec![0; count];
        let mut winners: Vec<usize> = (0..count).chain(0..count).collect();
        for node in (1..count).rev() {
            let (a, b) = (winners[2 * node], winners[2 * node + 1]);
            (winners[node], self.tree[node]) = if self.precedes(a, b) { (a, b) } else { (b, a) };
        }
        Ok(self.crown(winners[1]))
    }

    #[inline(always)]
    fn precedes(&self, a: usize, b: usize) -> bool {
        let (left, right) = (self.ranks[a], self.ranks[b]);
        if left != right {
            return left < right;
        }
        let order = match &self.order {
            _ if left == ENDED => Ordering::Equal,
            Some(order) => order(self.key_of(a), self.key_of(b)),
            None if Head(left.swap_bytes()).key_len() <= Head::BYTES => Ordering::Equal,
            None => short::compare(self.key_of(a), self.key_of(b)),
        };
        order.then(a.cmp(&b)).is_lt()
    }

    #[inline(always)]
    fn step(&mut self, index: usize) -> Result<()> {
        if self.cursors[index].end == self.cursors[index].frame.len() && !self.next_frame(index)? {
            self.ranks[index] = ENDED;
            return Ok(());
        }
        let cursor = &mut self.cursors[index];
        (cursor.key, cursor.end) = record_at(&cursor.frame, cursor.end);
        self.ranks[index] = if self.order.is_some() { 0 } else { Head::of(&cursor.frame[cursor.key.clone()]).rank() };
        Ok(())
    }

    #[inline(never)]
    fn next_frame(&mut self, index: usize) -> Result<bool> {
        self.task.tick()?;
        let cursor = &mut self.cursors[index];
        let left = cursor.run.left();
        if left == 0 {
            return Ok(false);
        }
        match &mut cursor.run {
            Run::Merged(merge) => {
                if !merge.next(&mut cursor.frame)? {
                    return Ok(false);
                }
            }
            Run::Buffered(buffer, positions) => {
                cursor.frame.clear();
                buffer.gather(positions, &mut cursor.frame);
            }
            Run::Stored(store, bytes) => {
                let mut header = [0; HEADER_BYTES];
                store.read(&mut header, bytes.start)?;
                let header = Header::parse(header, left)?;
                let codec = self.task.tuning().codec;
                let body = if codec.is_some() { &mut self.packed } else { &mut cursor.frame };
                body.resize(header.len, 0);
                store.read(body, bytes.start + HEADER_BYTES as u64)?;
                header.verify(body)?;
                bytes.start += (HEADER_BYTES + header.len) as u64;
                if let Some(codec) = codec {
                    cursor.frame.clear();
                    codec.decompress(&self.packed, &mut cursor.frame).context("map output is damaged")?;
                }
            }
        }
        cursor.end = 0;
        if let Some((done, total)) = &mut self.progress {
            *done += left - cursor.run.left();
            self.task.set_fraction((1.0 + 2.0 * *done as f32 / *total as f32) / 3.0);
        }
        Ok(true)
    }
}
