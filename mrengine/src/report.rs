//! What a task says of itself while it runs, and when it has succeeded.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::counters::{MAP_INPUT_RECORDS, TASK};
use crate::{Counters, Origin};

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
    /// The input rows that were skipped, by reason.
    skipped: BTreeMap<String, Skipped>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Skipped {
    rows: u64,
    /// The file and offset of the first, and those in words.
    first: (String, u64, String),
}

impl Report {
    /// Adds another task's report.
    pub fn merge(&mut self, other: &Self) {
        self.counters.merge(&other.counters);
        self.files += other.files;
        for (reason, theirs) in &other.skipped {
            let ours = self.skipped.entry(reason.clone()).or_insert_with(|| Skipped { rows: 0, ..theirs.clone() });
            ours.rows += theirs.rows;
            if theirs.first < ours.first {
                ours.first.clone_from(&theirs.first);
            }
        }
    }

    pub(crate) fn skip(&mut self, reason: &str, origin: Origin) {
        if let Some(skipped) = self.skipped.get_mut(reason) {
            skipped.rows += 1;
        } else {
            let first = (origin.file.into(), origin.offset, origin.to_string());
            self.skipped.insert(reason.into(), Skipped { rows: 1, first });
        }
    }

    /// A sentence for each reason why rows were skipped.
    pub fn warnings(&self) -> Vec<String> {
        let describe = |(reason, Skipped { rows, first: (_, _, place) }): (&String, &Skipped)| match rows {
            1 => format!("skipped 1 row ({reason}) at {place}"),
            _ => format!("skipped {rows} rows ({reason}), the first at {place}"),
        };
        self.skipped.iter().map(describe).collect()
    }

    /// Fails if the job skipped every row of its input. This must be the sum of all its tasks.
    pub fn check(&self) -> Result<()> {
        let skipped: u64 = self.skipped.values().map(|skipped| skipped.rows).sum();
        let usable = skipped == 0 || skipped < self.counters.get(TASK, MAP_INPUT_RECORDS);
        ensure!(usable, "no row of the input can be used: {}", self.warnings().join("; "));
        Ok(())
    }
}
