//! What the coordinator and its workers say to each other.
//!
//! A worker holds a long poll open for orders, and posts its news apart. Either may be sent twice: orders are
//! numbered, and news of an attempt that has ended is ignored.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::scheduler::{Node, PoolId, WorkerId};
use crate::submit::Digest;
use crate::{AttemptId, JobArgs, JobId, Report, Snapshot, TaskSpec};

pub(crate) const POLL_ROUTE: &str = "/internal/workers/poll";
pub(crate) const NEWS_ROUTE: &str = "/internal/workers/news";

#[derive(Serialize, Deserialize)]
pub(crate) struct Poll {
    pub node: Node,
    pub session: Option<WorkerId>,
    /// How many of the session's orders the worker has had.
    pub received: u64,
}

/// Under a session other than the one it named, the worker must first drop all its tasks and files.
#[derive(Serialize, Deserialize)]
pub(crate) struct Orders {
    pub session: WorkerId,
    pub orders: Vec<Order>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Order {
    /// Comes before any other order about the job.
    Prepare(Arc<Brief>),
    /// The worker fills in the spec's local paths.
    Start(JobId, Box<TaskSpec>),
    Stop(JobId, AttemptId),
    /// More map outputs for the job's reducers. A later output of a map replaces an earlier one.
    Fetch(JobId, Vec<MapOutput>),
    /// Remove all that is left of the job.
    Forget(JobId),
}

/// What all the tasks of a job have in common.
#[derive(Serialize, Deserialize)]
pub(crate) struct Brief {
    pub id: JobId,
    pub user: String,
    pub author: Author,
    /// The URL form of the token with which its tasks act as `user`.
    pub token: String,
    /// The user's program, or none for a built-in job.
    pub program: Option<Digest>,
    pub job: String,
    pub args: JobArgs,
    pub side_files: Vec<String>,
}

/// How far the one who submitted a job is trusted with the workers.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Author {
    Superuser,
    /// The server's own OS user, under another name.
    Operator,
    User,
}

/// Where a map's output can be had.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MapOutput {
    pub attempt: AttemptId,
    pub address: String,
    /// A reducer in the same pool reads `path` itself.
    pub pool: PoolId,
    pub path: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Bulletin {
    pub session: WorkerId,
    pub news: Vec<News>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum News {
    /// `stderr` is there when it has changed.
    Progress {
        job: JobId,
        attempt: AttemptId,
        snapshot: Snapshot,
        stderr: Option<String>,
    },
    Exited {
        job: JobId,
        attempt: AttemptId,
        result: Result<Success, String>,
        stderr: String,
    },
    /// A reducer cannot read the output of this map attempt.
    Unreadable {
        job: JobId,
        attempt: AttemptId,
        cause: String,
    },
    /// The worker is shutting down.
    Leaving,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Success {
    pub report: Report,
    pub map_output: PathBuf,
}
