//! A job from its submission to its place in the history, in an order that a crash at any point cannot spoil.
//!
//! 1. The record is saved. From here on some coordinator will finish the job.
//! 2. Tasks write into a staging directory that belongs to this term.
//! 3. The record is saved with the outcome, and with the inode of the directory that is to become the output.
//!    Meanwhile the winning attempts' files move into that directory.
//! 4. One rename, which cannot overwrite, publishes that directory.
//! 5. The record moves to the history. Only now does anyone hear that the job has finished.
//!
//! A successor deletes the earlier terms' staging directories. If the output is then the recorded inode, it goes on
//! at step 5, and otherwise at step 2.

use std::sync::Arc;
use std::time::Duration;

use dfs_protocol::{Error, ErrorKind, Result, now_ms};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::idempotency::Key;
use super::live_job::{self, LiveJob, Stage};
use super::orders::Author;
use super::records::Record;
use super::submission::{Submission, refusal};
use super::term::Term;
use super::timeline::AttemptState;
use crate::submit::Request;
use crate::{AttemptId, Committer, JobId, JobState, JobStatus};

/// How many jobs may be unfinished at once.
const MAX_UNFINISHED: usize = 10_000;
/// How long a job's end waits for stopped attempts to exit. A frozen worker would make it wait until it is given up.
const EXIT_GRACE: Duration = Duration::from_secs(2);

impl Term {
    /// Returns once the job is sure to outlive this process.
    pub async fn submit(
        self: Arc<Self>,
        user: String,
        author: Author,
        request: Request,
        key: Option<Key>,
    ) -> Result<JobStatus> {
        if self.board.lock().job_count() >= MAX_UNFINISHED {
            return Err(Error::new(ErrorKind::Retriable, format!("{MAX_UNFINISHED} jobs are unfinished; try later")));
        }
        let submission = Submission::new(&self, &user, author, request).await?;
        let status = live_job::queued(self.next_id(), &submission, now_ms());
        if let Some(key) = key {
            key.bind(&self.fs, status.id).await.map_err(|error| error.context("cannot store the idempotency key"))?;
        }
        let record = Record {
            status,
            logs: Vec::new(),
            attempts: Vec::new(),
            terms: vec![self.number],
            result: None,
            submission,
        };
        self.records.save(&record).await.map_err(|error| error.context("cannot store the job's record"))?;
        let status = record.status.clone();
        match self.launch(&record).await {
            Ok(stage) => drop(self.spawn(self.clone().conclude(record, stage))),
            Err(error) => {
                insist("discard a job's record", || self.records.discard(status.id)).await;
                return Err(error);
            }
        }
        tracing::info!("{} ({}) submitted by {user}", status.id, status.name);
        Ok(status)
    }

    pub async fn adopt_unfinished(self: Arc<Self>) {
        insist("delete half-written job records", || self.records.delete_halves(self.number)).await;
        let unfinished = insist("list unfinished jobs", || self.records.unfinished()).await;
        for id in unfinished.into_iter().filter(|id| id.term != self.number) {
            self.spawn(self.clone().adopt(id));
        }
    }

    async fn adopt(self: Arc<Self>, id: JobId) {
        let read = || async {
            match self.records.read_unfinished(id).await {
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unsupported) => {
                    tracing::error!("cannot take over {id}: {error}");
                    Ok(None)
                }
                read => read.map(Some),
            }
        };
        let Some(record) = insist("read a job's record", read).await else { return };
        self.remove_staging(&record, &record.terms).await;
        // The last coordinator may have lived long enough to publish since the first reading. Now it no longer can.
        let Some(mut record) = insist("read a job's record", read).await else { return };
        if record.status.state.is_final() && (record.result.is_none() || self.is_published(&record).await) {
            return self.archive(&record).await;
        }
        tracing::info!("{id} starts again under this coordinator");
        record.status = live_job::queued(id, &record.submission, record.status.submitted);
        record.result = None;
        record.terms.push(self.number);
        self.save(&record).await;
        match self.launch(&record).await {
            Ok(stage) => self.conclude(record, stage).await,
            Err(error) => {
                fail(&mut record, &error);
                self.save(&record).await;
                self.archive(&record).await;
            }
        }
    }

    async fn launch(&self, record: &Record) -> Result<watch::Receiver<Stage>> {
        let shape = record.submission.shape()?;
        self.with_committer(record, self.number, |committer| committer.setup()).await?;
        let committer = record.submission.committer(&self.fs, record.status.id, self.number);
        let loan = self.guard.lend(&record.submission.user, &record.status.id.to_string())?;
        let job = LiveJob::new(record.status.clone(), record.submission.clone(), committer, loan);
        let stage = job.stage.subscribe();
        self.board.lock().add(job, shape);
        Ok(stage)
    }

    async fn conclude(self: Arc<Self>, mut record: Record, mut stage: watch::Receiver<Stage>) {
        let id = record.status.id;
        let _ = stage.wait_for(|stage| *stage >= Stage::Ended).await;
        let drained = timeout(EXIT_GRACE, stage.wait_for(|stage| *stage >= Stage::Drained)).await.is_ok();
        let winners;
        (record.status, record.logs, winners) = self.board.lock().outcome(id);
        record.attempts =
            self.board.lock().job(id).map_or_else(Vec::new, |job| job.timeline.spans(AttemptState::Killed));

        if record.status.state == JobState::Succeeded
            && let Err(error) = self.publish(&mut record, winners).await
        {
            fail(&mut record, &error.context("cannot publish the output"));
        }
        if record.result.is_some() {
            // Tasks of earlier terms may have gone on writing after their directories were first removed.
            self.remove_staging(&record, &record.terms[..record.terms.len() - 1]).await;
        } else {
            self.save(&record).await;
            self.remove_staging(&record, &record.terms).await;
        }
        self.archive(&record).await;

        let mut exited = self.board.lock().finish(id);
        if !drained {
            let _ = exited.changed().await;
            self.remove_staging(&record, &[self.number]).await;
        }
    }

    async fn publish(&self, record: &mut Record, winners: Vec<AttemptId>) -> Result<()> {
        if !record.submission.plan.commits {
            return Ok(());
        }
        let result_dir = record.submission.committer(&self.fs, record.status.id, self.number).result_dir();
        record.result = Some(self.fs.status(&result_dir).await?.id);
        let gather = self.with_committer(record, self.number, move |committer| committer.gather(&winners));
        tokio::join!(self.save(record), gather).1?;
        match self.with_committer(record, self.number, |committer| committer.reveal()).await {
            Err(error) if !self.is_published(record).await => Err(error),
            _ => Ok(()),
        }
    }

    async fn is_published(&self, record: &Record) -> bool {
        let output = insist("look for a job's output", || async {
            match self.fs.try_status(&record.submission.plan.args.output).await {
                Err(error) if error.kind() == ErrorKind::ParentNotDirectory => Ok(None),
                found => found,
            }
        });
        output.await.is_some_and(|output| Some(output.id) == record.result)
    }

    async fn remove_staging(&self, record: &Record, terms: &[u64]) {
        for &term in terms {
            if let Err(error) = self.with_committer(record, term, |committer| committer.abort()).await {
                tracing::warn!("cannot remove the staging directory of {}: {error}", record.status.id);
            }
        }
    }

    async fn with_committer(
        &self,
        record: &Record,
        term: u64,
        act: impl FnOnce(Committer) -> anyhow::Result<()> + Send + 'static,
    ) -> Result<()> {
        if !record.submission.plan.commits {
            return Ok(());
        }
        let committer = record.submission.committer(&self.fs, record.status.id, term);
        spawn_blocking(move || act(committer)).await?.map_err(refusal)
    }

    async fn save(&self, record: &Record) {
        insist("save a job's record", || self.records.save(record)).await;
    }

    async fn archive(&self, record: &Record) {
        insist("move a job's record to the history", || self.records.archive(&record.status)).await;
        self.finished.add(record.status.state);
        tracing::info!("{} {}", record.status.id, record.status.state);
    }
}

fn fail(record: &mut Record, error: &Error) {
    record.result = None;
    record.status.state = JobState::Failed;
    record.status.error = Some(error.to_string());
    record.status.finished = Some(now_ms());
}

/// Repeats a step that the job cannot do without, for as long as the filesystem refuses it.
async fn insist<T, F: Future<Output = Result<T>>>(what: &str, mut step: impl FnMut() -> F) -> T {
    let mut pause = Duration::from_millis(20);
    loop {
        match step().await {
            Ok(value) => return value,
            Err(error) if pause > Duration::from_secs(1) => tracing::warn!("cannot {what} yet: {error}"),
            Err(_) => {}
        }
        sleep(pause).await;
        pause = (2 * pause).min(Duration::from_secs(5));
    }
}
