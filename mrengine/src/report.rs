//! What a task says of itself while it runs, and when it has succeeded.

use std::collections::BTreeMap;
use std::fmt::Display;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::counters::{MAP_INPUT_RECORDS, TASK};
use crate::{Counters, Origin};

/// A reason may quote its row, which may be of any length.
const REASON_BYTES: usize = 200;

/// A running task. One whose snapshot stays the same is making no progress.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// From 0 to 1.
    pub fraction: f32,
    /// What the task last said of itself.
    pub status: String,
    /// Its counters so far.
    pub counters: Counters,
    /// Changes with every record read and every buffer moved.
    pub ticks: u64,
}

/// The result of a task, or the sum of several.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// The engine's counters and the job's own.
    pub counters: Counters,
    /// How many output files were written.
    pub files: u32,
    /// The input rows that were skipped, by the name of their counter.
    skipped: BTreeMap<String, Skipped>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Skipped {
    rows: u64,
    first: FirstRow,
}

#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
struct FirstRow {
    file: String,
    offset: u64,
    /// Those two, in words.
    place: String,
    reason: String,
}

impl Report {
    /// Adds another task's report.
    pub fn merge(&mut self, other: &Self) {
        self.counters.merge(&other.counters);
        self.files += other.files;
        for (counter, theirs) in &other.skipped {
            let ours = self.skipped.entry(counter.clone()).or_insert_with(|| Skipped { rows: 0, ..theirs.clone() });
            ours.rows += theirs.rows;
            if theirs.first < ours.first {
                ours.first.clone_from(&theirs.first);
            }
        }
    }

    pub(crate) fn skip(&mut self, counter: &str, reason: &dyn Display, origin: Origin) {
        if let Some(skipped) = self.skipped.get_mut(counter) {
            skipped.rows += 1;
        } else {
            let mut reason = reason.to_string();
            reason.truncate(reason.floor_char_boundary(REASON_BYTES));
            let first = FirstRow { file: origin.file.into(), offset: origin.offset, place: origin.to_string(), reason };
            self.skipped.insert(counter.into(), Skipped { rows: 1, first });
        }
    }

    /// A sentence for each reason why rows were skipped.
    pub fn warnings(&self) -> Vec<String> {
        let describe = |Skipped { rows, first: FirstRow { place, reason, .. } }: &Skipped| match rows {
            1 => format!("skipped 1 row ({reason}) at {place}"),
            _ => format!("skipped {rows} rows ({reason}), the first at {place}"),
        };
        self.skipped.values().map(describe).collect()
    }

    /// Fails if the job skipped every row of its input. This must be the sum of all its tasks.
    pub fn check(&self) -> Result<()> {
        let skipped: u64 = self.skipped.values().map(|skipped| skipped.rows).sum();
        let usable = skipped == 0 || skipped < self.counters.get(TASK, MAP_INPUT_RECORDS);
        ensure!(usable, "no row of the input can be used: {}", self.warnings().join("; "));
        Ok(())
    }
}
