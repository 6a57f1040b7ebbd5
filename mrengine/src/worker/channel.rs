//! What a worker and a task's process say to each other: lines of JSON, on a socket that is the task's stdin.
//!
//! The task speaks first. The worker sends one [`Assignment`], and then to a reducer lists of map outputs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::scheduler::PoolId;
use crate::{AttemptId, JobArgs, Report, Snapshot, TaskSpec};

/// The first argument of a task's process. The second is [`VERSION`].
pub(super) const TASK_FLAG: &str = "--dfs-task";
/// A user's program must have been built with the worker's version of this crate.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    pub job: String,
    pub args: JobArgs,
    pub spec: TaskSpec,
    pub url: String,
    pub pool: PoolId,
    /// The silence after which another worker's map output counts as lost.
    pub patience: Duration,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    /// The program runs here, and is a job.
    Started,
    Progress(Snapshot),
    Unreadable {
        attempt: AttemptId,
        cause: String,
    },
    Finished(Result<Report, String>),
}

pub(super) fn line(value: &impl Serialize) -> std::io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}
