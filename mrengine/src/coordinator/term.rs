//! One spell of leadership: what it holds, its timers, and the questions it answers about jobs.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use dfs_client::FileSystem;
use dfs_protocol::{Config, Error, ErrorKind, Guard, Result};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::board::Board;
use super::live_job::Stage;
use super::metrics::Finished;
use super::records::{Record, Records};
use super::timeline::{AttemptState, Span};
use super::{idempotency, shipped};
use crate::{AttemptLog, JobId, JobStatus};

/// How often to look for dead workers, hung tasks and stragglers. Nothing else waits for it.
const TICK: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(super) struct Settings {
    pub dead_after: Duration,
    history_age: Duration,
    /// The server's `mapreduce.*` settings, which a job's own override.
    pub job_defaults: Config,
}

impl Settings {
    pub fn new(config: &Config) -> Result<Self> {
        Ok(Self {
            dead_after: dfs_protocol::reports::dead_after(config)?,
            history_age: config.duration("mapreduce.jobhistory.max-age-ms", Duration::from_millis(1))?,
            job_defaults: config.iter().filter(|(key, _)| key.starts_with("mapreduce.")).collect(),
        })
    }
}

pub(super) struct Term {
    /// When it began, in milliseconds. It tells this term's jobs and staging directories from all others.
    pub number: u64,
    pub fs: FileSystem,
    pub guard: Guard,
    pub settings: Settings,
    pub records: Records,
    pub board: Mutex<Board>,
    pub over: CancellationToken,
    pub finished: Finished,
    /// Held from looking up an idempotency key to saving its job.
    pub keyed_submissions: tokio::sync::Mutex<()>,
    jobs_taken: AtomicU32,
}

impl Term {
    pub fn begin(number: u64, fs: FileSystem, guard: Guard, settings: Settings) -> Arc<Self> {
        let term = Arc::new(Self {
            number,
            records: Records::new(fs.clone()),
            fs,
            guard,
            board: Mutex::new(Board::new(settings.dead_after)),
            settings,
            over: CancellationToken::new(),
            finished: Finished::default(),
            keyed_submissions: Default::default(),
            jobs_taken: AtomicU32::new(0),
        });
        term.spawn(term.clone().adopt_unfinished());
        term.spawn(term.clone().keep_time());
        term.spawn(term.clone().expire());
        term
    }

    /// Runs `work` until it is done or the term is over, whatever becomes of the request that asked for it.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> JoinHandle<Option<T>> {
        tokio::spawn(self.over.clone().run_until_cancelled_owned(work))
    }

    pub fn next_id(&self) -> JobId {
        JobId { term: self.number, number: self.jobs_taken.fetch_add(1, Ordering::Relaxed) + 1 }
    }

    /// The job's status once it has finished, or after `wait`.
    pub async fn status(&self, id: JobId, wait: Duration) -> Result<JobStatus> {
        let stage = self.board.lock().job(id).map(|job| job.stage.subscribe());
        if let Some(mut stage) = stage {
            let _ = timeout(wait, stage.wait_for(|stage| *stage == Stage::Finished)).await;
        }
        let live = self.board.lock().job(id).map(|job| job.status());
        match live.or_else(|| self.records.remembered(id)) {
            Some(status) => Ok(status),
            None => Ok(self.finished_record(id).await?.status),
        }
    }

    pub async fn logs(&self, id: JobId) -> Result<Vec<AttemptLog>> {
        let live = self.board.lock().job(id).map(|job| job.logs());
        match live {
            Some(logs) => Ok(logs),
            None => Ok(self.finished_record(id).await?.logs),
        }
    }

    pub async fn attempts(&self, id: JobId) -> Result<Vec<Span>> {
        let live = self.board.lock().job(id).map(|job| job.timeline.spans(AttemptState::Running));
        match live {
            Some(spans) => Ok(spans),
            None => Ok(self.finished_record(id).await?.attempts),
        }
    }

    /// The running jobs and the latest finished ones, the newest first.
    pub async fn list(&self) -> Result<Vec<JobStatus>> {
        let mut jobs = self.board.lock().statuses();
        // The sort is stable, so of a job that finished in between, the later status stays.
        jobs.splice(..0, self.records.latest_finished().await?);
        jobs.sort_by_key(|job| Reverse(job.id));
        jobs.dedup_by_key(|job| job.id);
        Ok(jobs)
    }

    async fn finished_record(&self, id: JobId) -> Result<Record> {
        if self.records.is_unfinished(id).await? {
            return Err(Error::new(ErrorKind::Retriable, format!("{id} is being taken over after a restart")));
        }
        self.records.read_finished(id).await
    }

    async fn keep_time(self: Arc<Self>) {
        loop {
            sleep(TICK).await;
            self.board.lock().tick();
        }
    }

    async fn expire(self: Arc<Self>) {
        let age = self.settings.history_age;
        let file_age = age.min(shipped::MAX_IDLE);
        let period = (file_age / 4).clamp(Duration::from_millis(100), Duration::from_mins(5));
        loop {
            sleep(period).await;
            let swept = async {
                self.records.expire(age).await?;
                idempotency::expire(&self.fs, age).await?;
                // A job that has not been adopted yet may need any of the files.
                let unfinished = self.records.unfinished().await?;
                let in_use = self.board.lock().shipped_files(&unfinished);
                match in_use {
                    Some(in_use) => shipped::expire(&self.fs, file_age, &in_use).await,
                    None => Ok(()),
                }
            };
            if let Err(error) = swept.await {
                tracing::warn!("cannot expire job history: {error}");
            }
        }
    }
}
