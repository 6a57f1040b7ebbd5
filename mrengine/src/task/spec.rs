//! The name of an attempt, and its orders.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Split;

/// The two kinds of task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TaskKind {
    /// Reads a split.
    #[default]
    Map,
    /// Reads one partition of every map's output.
    Reduce,
}

impl TaskKind {
    /// `m` or `r`, as in the names of attempts and part files.
    pub fn letter(self) -> char {
        if self == Self::Map { 'm' } else { 'r' }
    }
}

impl fmt::Display for TaskKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(if *self == Self::Map { "map" } else { "reduce" })
    }
}

/// One try at one task of a job. It prints as `m_000003_0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId {
    /// Map or reduce.
    pub kind: TaskKind,
    /// The number of the split, or of the partition.
    pub task: u32,
    /// Counts from zero.
    pub attempt: u32,
}

impl AttemptId {
    pub(crate) fn output_in(self, scratch: &Path) -> PathBuf {
        scratch.join(format!("{self}.out"))
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}_{:06}_{}", self.kind.letter(), self.task, self.attempt)
    }
}

/// What one attempt is to do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskSpec {
    /// The job's id, as users see it.
    pub job_id: String,
    /// Which attempt this is.
    pub attempt: AttemptId,
    /// How many maps the job has.
    pub maps: u32,
    /// How many reducers the job has.
    pub reducers: u32,
    /// A map's input. A reducer's is empty.
    pub split: Split,
    /// The directory in the job's storage where output files wait for the commit.
    pub staging: String,
    /// A local directory for spills and map output.
    pub scratch: PathBuf,
    /// The local directory that holds the job's side files.
    pub side_dir: PathBuf,
}

impl TaskSpec {
    /// The file that a map leaves for the reducers.
    pub fn map_output(&self) -> PathBuf {
        self.attempt.output_in(&self.scratch)
    }
}
