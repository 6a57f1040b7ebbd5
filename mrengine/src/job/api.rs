//! The traits that a job's code implements, and the one that it is handed.

use std::borrow::Borrow;
use std::fmt;

use anyhow::Result;
use serde::Serialize;

use crate::{Datum, Format, Group, Task};

/// Turns input records into keys and values.
pub trait Mapper {
    /// How its input is read: [`Lines`](crate::Lines), for one.
    type In: Format;
    /// The key that it emits.
    type Key: Datum;
    /// The value that it emits.
    type Value: Datum;

    /// Called before the first record.
    fn setup(&mut self, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// Called for each record. An error fails the task, and is reported with the record's place.
    fn map(
        &mut self,
        record: <Self::In as Format>::Record<'_>,
        out: &mut impl Emit<Self::Key, Self::Value>,
    ) -> Result<()>;

    /// Called after the last record.
    fn cleanup(&mut self, _out: &mut impl Emit<Self::Key, Self::Value>) -> Result<()> {
        Ok(())
    }
}

/// Turns each group of sorted keys `K` and values `V` into output. One that emits `K` and `V` can be a combiner.
pub trait Reducer<K, V> {
    /// The key that it emits.
    type Key: Datum;
    /// The value that it emits.
    type Value: Datum;

    /// Called before the first group.
    fn setup(&mut self, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// Called for each group. Values that it leaves unread are passed over.
    fn reduce(&mut self, group: &mut Group<K, V>, out: &mut impl Emit<Self::Key, Self::Value>) -> Result<()>;

    /// Called after the last group.
    fn cleanup(&mut self, _out: &mut impl Emit<Self::Key, Self::Value>) -> Result<()> {
        Ok(())
    }
}

/// Takes records. A failure to store one fails the task once `map` or `reduce` has returned.
pub trait Emit<K, V> {
    /// Emits a record. The key may be borrowed: `&TextRef` for `Text`, or `&str` for `String`.
    #[inline]
    fn emit<Q: Serialize + ?Sized>(&mut self, key: &Q, value: V)
    where
        K: Borrow<Q>,
        V: Serialize,
    {
        self.emit_ref::<Q, V>(key, &value);
    }

    /// Emits a record whose value is borrowed too.
    fn emit_ref<Q: Serialize + ?Sized, W: Serialize + ?Sized>(&mut self, key: &Q, value: &W)
    where
        K: Borrow<Q>,
        V: Borrow<W>;

    /// The running task, for its settings, side files and status.
    fn task(&self) -> &Task;

    /// Within `map`, where the record is from.
    fn origin(&self) -> Option<Origin<'_>> {
        None
    }

    /// Adds to a counter.
    fn count(&self, group: &str, name: &str, amount: u64) {
        self.task().count(group, name, amount);
    }

    /// Within `map`, counts the record as unusable. For each counter the job reports the first record's place and
    /// `reason`, which `format_args!` can fill in at no cost to the others. The job fails if it can use no record.
    fn skip(&self, group: &str, name: &str, reason: impl fmt::Display) {
        self.count(group, name, 1);
        if let Some(origin) = self.origin() {
            self.task().note_skipped(name, &reason, origin);
        }
    }
}

/// The place of an input record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin<'a> {
    /// The file's absolute path.
    pub file: &'a str,
    /// Where the record starts in the file's content, which is the key of Hadoop's `TextInputFormat`.
    pub offset: u64,
    /// The record's number, from 1. Only the map that starts at the top of a file knows it.
    pub row: Option<u64>,
}

impl fmt::Display for Origin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}, byte {}", self.file, self.offset)?;
        self.row.map_or(Ok(()), |row| write!(f, " (row {row})"))
    }
}
