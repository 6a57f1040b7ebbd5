//! What a submitter and the coordinator tell each other, which is also the JSON of `/api/v1/jobs`.

use std::fmt;
use std::str::FromStr;

use dfs_protocol::{Config, Error};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Counters, Plan};

/// Names a job, as in `job_1799104800000_0001`: when its coordinator took over, and its number since.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct JobId {
    pub(crate) term: u64,
    pub(crate) number: u32,
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("job_{}_{:04}", self.term, self.number))
    }
}

impl FromStr for JobId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = text.strip_prefix("job_").and_then(|rest| rest.split_once('_'));
        let id = parts.and_then(|(term, number)| Some(Self { term: term.parse().ok()?, number: number.parse().ok()? }));
        id.ok_or_else(|| Error::illegal(format!("{text:?} is not a job id, such as job_1799104800000_0001")))
    }
}

impl TryFrom<String> for JobId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<JobId> for String {
    fn from(id: JobId) -> Self {
        id.to_string()
    }
}

/// Where a job is in its life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    /// No task has started.
    Queued,
    /// Tasks have started.
    Running,
    /// The output is in place.
    Succeeded,
    /// There is no output, and [`JobStatus::error`] says why.
    Failed,
    /// There is no output, by request.
    Killed,
}

impl JobState {
    /// Whether the state can no longer change.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// How far a job's maps, or its reducers, have come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TaskCounts {
    /// How many tasks there are.
    pub total: u32,
    /// How many attempts run now.
    pub running: u32,
    /// How many tasks have succeeded.
    pub done: u32,
    /// From 0 to 1.
    pub progress: f32,
}

/// A job, as the coordinator sees it.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct JobStatus {
    /// Its id.
    #[schema(value_type = String)]
    pub id: JobId,
    /// `mapreduce.job.name`, or the name of what runs.
    pub name: String,
    /// The submitter, as whom its tasks reach files.
    pub user: String,
    /// Where it is in its life.
    pub state: JobState,
    /// From 0 to 1.
    pub progress: f32,
    /// Its map tasks.
    pub maps: TaskCounts,
    /// Its reduce tasks.
    pub reducers: TaskCounts,
    /// The output directory.
    pub output: String,
    /// Milliseconds since 1970.
    pub submitted: u64,
    /// Milliseconds since 1970.
    pub finished: Option<u64>,
    /// The sums over its tasks, each counted once.
    pub counters: Counters,
    /// What the user should know even if the job succeeds: skipped rows, and the first attempts that failed.
    pub warnings: Vec<String>,
    /// Why it failed.
    pub error: Option<String>,
}

/// What one attempt at a task left to read.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct AttemptLog {
    /// Such as `m_000003_0`.
    pub attempt: String,
    /// `HOST:PORT` of the worker.
    pub worker: String,
    /// What the task last said of itself.
    pub status: String,
    /// Why it failed.
    pub error: Option<String>,
    /// The end of what it wrote to stderr and stdout.
    pub stderr: String,
}

/// The body of `POST /api/v1/jobs`.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = JobRequest)]
pub(crate) struct Request {
    pub job: String,
    pub inputs: Vec<String>,
    pub output: String,
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub config: Config,
    // Short forms of settings.
    pub reducers: Option<u32>,
    pub mapper: Option<String>,
    pub combiner: Option<String>,
    pub reducer: Option<String>,
    pub files: Vec<String>,
    pub archives: Vec<String>,
    /// Stands for all of the above when the job is a user's own.
    #[schema(value_type = Option<Object>)]
    pub program: Option<OwnJob>,
}

/// A job that only its own program can plan.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct OwnJob {
    pub sha256: Digest,
    pub plan: Plan,
}

/// The answer to `GET /api/v1/slots`.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub(crate) struct Capacity {
    pub slots: usize,
}

/// A file's SHA-256 in lower-case hex, which is its name in the cluster's store of shipped files.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Digest(String);

impl Digest {
    pub fn of(hasher: sha2::Sha256) -> Self {
        Self(hex::encode(sha2::Digest::finalize(hasher)))
    }
}

impl TryFrom<String> for Digest {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        match text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')) {
            true => Ok(Self(text)),
            false => Err(Error::illegal(format!("{text:?} is not a SHA-256 in lower-case hex"))),
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
