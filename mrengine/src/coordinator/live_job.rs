//! What users want to know of a running job: its progress, counters and logs, and why it failed.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use dfs_protocol::{Loan, now_ms};
use tokio::sync::watch;

use super::orders::{Brief, MapOutput, Success};
use super::submission::Submission;
use super::timeline::{AttemptState, Timeline};
use crate::scheduler::{Fault, Node, Tally, Verdict};
use crate::{AttemptId, AttemptLog, Committer, Counters, JobId, JobState, JobStatus};
use crate::{Report, Snapshot, TaskCounts, TaskKind, TaskSpec};

/// How much of its attempts' stderr a job keeps. Failed attempts may take as much again.
const MAX_LOG_BYTES: usize = 2 << 20;
const MAX_WARNINGS: usize = 10;
/// How many lines of stderr a job's error quotes.
const QUOTED_LINES: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Running,
    /// The scheduler has given its verdict.
    Ended,
    /// No attempt runs any more.
    Drained,
    /// The job is in the history.
    Finished,
}

struct Attempt {
    snapshot: Snapshot,
    log: AttemptLog,
    /// Told to stop, so its exit is no news.
    stopping: bool,
}

pub(super) struct LiveJob {
    pub submission: Submission,
    pub brief: Arc<Brief>,
    pub stage: watch::Sender<Stage>,
    /// Every map output that has been announced, in order.
    pub outputs: Vec<MapOutput>,
    /// The details of the event that the scheduler is judging.
    pub last_success: Option<Success>,
    pub last_fetch_error: String,
    pub timeline: Timeline,
    last_failure: AttemptLog,
    status: JobStatus,
    committer: Committer,
    /// The tasks' token lapses with the job.
    _loan: Loan,
    running: BTreeMap<AttemptId, Attempt>,
    /// The sum over the winners.
    report: Report,
    won: HashSet<(TaskKind, u32)>,
    /// The winners that wrote files.
    writers: Vec<AttemptId>,
    logs: BTreeMap<AttemptId, AttemptLog>,
    log_bytes: usize,
    ending: Option<(Verdict, Tally)>,
}

/// The status of a job that has yet to start.
pub(super) fn queued(id: JobId, submission: &Submission, submitted: u64) -> JobStatus {
    let plan = &submission.plan;
    JobStatus {
        id,
        name: plan.args.config.get("mapreduce.job.name").unwrap_or(&plan.job).to_owned(),
        user: submission.user.clone(),
        state: JobState::Queued,
        progress: 0.0,
        maps: TaskCounts { total: plan.splits.len() as u32, ..TaskCounts::default() },
        reducers: TaskCounts { total: plan.reducers, ..TaskCounts::default() },
        output: plan.args.output.clone(),
        submitted,
        finished: None,
        counters: Counters::default(),
        warnings: dfs_protocol::catalog::typos(&plan.args.config).into_iter().take(MAX_WARNINGS / 2).collect(),
        error: None,
    }
}

impl LiveJob {
    pub fn new(status: JobStatus, submission: Submission, committer: Committer, loan: Loan) -> Self {
        let brief = Brief {
            id: status.id,
            user: submission.user.clone(),
            author: submission.author,
            token: loan.token.to_url(),
            program: submission.program.clone(),
            job: submission.plan.job.clone(),
            args: submission.plan.args.clone(),
            side_files: submission.plan.side_files.clone(),
        };
        Self {
            submission,
            brief: Arc::new(brief),
            _loan: loan,
            stage: watch::Sender::new(Stage::Running),
            outputs: Vec::new(),
            last_success: None,
            last_fetch_error: String::new(),
            timeline: Timeline::default(),
            last_failure: AttemptLog::default(),
            status,
            committer,
            running: BTreeMap::new(),
            report: Report::default(),
            won: HashSet::new(),
            writers: Vec::new(),
            logs: BTreeMap::new(),
            log_bytes: 0,
            ending: None,
        }
    }

    pub fn id(&self) -> JobId {
        self.status.id
    }

    pub fn start(&mut self, id: AttemptId, worker: &Node) -> TaskSpec {
        let input = self.submission.plan.splits.get(id.task as usize).filter(|_| id.kind == TaskKind::Map);
        self.timeline.start(id, worker, input);
        self.status.state = JobState::Running;
        let log = AttemptLog { attempt: id.to_string(), worker: worker.address.clone(), ..AttemptLog::default() };
        self.running.insert(id, Attempt { snapshot: Snapshot::default(), log, stopping: false });
        self.submission.plan.task(&self.id().to_string(), id, &self.committer, PathBuf::new(), PathBuf::new())
    }

    pub fn progressed(&mut self, id: AttemptId, snapshot: Snapshot, stderr: Option<String>) {
        let Some(attempt) = self.running.get_mut(&id) else { return };
        attempt.log.status.clone_from(&snapshot.status);
        attempt.snapshot = snapshot;
        if let Some(stderr) = stderr {
            attempt.log.stderr = stderr;
        }
    }

    pub fn stopping(&mut self, id: AttemptId) {
        self.running.entry(id).and_modify(|attempt| attempt.stopping = true);
    }

    pub fn exited(&mut self, id: AttemptId, result: Result<Success, String>, stderr: String) {
        let Some(Attempt { mut log, stopping, .. }) = self.running.remove(&id) else { return };
        log.stderr = stderr;
        match result {
            _ if stopping => {}
            Ok(success) => self.last_success = Some(success),
            Err(error) => {
                log.error = Some(error);
                self.last_failure = log.clone();
            }
        }
        let unless_failed = if stopping { AttemptState::Killed } else { AttemptState::Succeeded };
        self.timeline.end(id, if log.error.is_some() { AttemptState::Failed } else { unless_failed });
        self.keep(id, log);
    }

    pub fn won(&mut self, id: AttemptId) {
        let Some(Success { report, .. }) = &self.last_success else { return };
        self.report.merge(report);
        self.won.insert((id.kind, id.task));
        counts_of(&mut self.status, id.kind).done += 1;
        if id.kind == TaskKind::Reduce || report.files > 0 {
            self.writers.push(id);
        }
    }

    pub fn failed(&mut self, id: AttemptId, fault: Fault) {
        match (fault, self.running.get_mut(&id)) {
            (Fault::Silent(timeout), Some(attempt)) => {
                attempt.log.error = Some(crate::task::timed_out(timeout));
                self.last_failure = attempt.log.clone();
            }
            (Fault::OutputUnreadable, _) => {
                let holder = self.outputs.iter().rfind(|output| output.attempt == id);
                self.last_failure = AttemptLog {
                    attempt: id.to_string(),
                    worker: holder.map(|output| output.address.clone()).unwrap_or_default(),
                    error: Some(format!("its output cannot be read: {}", self.last_fetch_error)),
                    ..AttemptLog::default()
                };
            }
            _ => {}
        }
        let AttemptLog { worker, error, .. } = &self.last_failure;
        let cause = error.as_deref().and_then(|error| error.lines().next()).unwrap_or_default();
        if !self.status.warnings.iter().any(|warning| warning.ends_with(cause)) {
            self.warn(format!("attempt {id} failed on {worker}: {cause}"));
        }
    }

    pub fn lose_worker(&mut self, address: &str, cause: &str) {
        self.warn(format!("worker {address} {cause}; its tasks run elsewhere"));
        let lost: Vec<_> = self.running.extract_if(.., |_, attempt| attempt.log.worker == address).collect();
        for (id, attempt) in lost {
            self.timeline.end(id, AttemptState::Killed);
            self.keep(id, attempt.log);
        }
    }

    pub fn warn(&mut self, warning: String) {
        if self.status.warnings.len() < MAX_WARNINGS {
            self.status.warnings.push(warning);
        }
    }

    pub fn end(&mut self, verdict: Verdict, tally: Tally) {
        self.ending = Some((verdict, tally));
        self.stage.send_replace(Stage::Ended);
    }

    /// The status so far. It stays `running` until the job is in the history.
    pub fn status(&self) -> JobStatus {
        let mut status = self.status.clone();
        status.counters = self.report.counters.clone();
        let mut furthest: BTreeMap<(TaskKind, u32), &Snapshot> = BTreeMap::new();
        for (id, attempt) in self.running.iter().filter(|(_, attempt)| !attempt.stopping) {
            counts_of(&mut status, id.kind).running += 1;
            if !self.won.contains(&(id.kind, id.task)) {
                let best = furthest.entry((id.kind, id.task)).or_insert(&attempt.snapshot);
                if attempt.snapshot.fraction > best.fraction {
                    *best = &attempt.snapshot;
                }
            }
        }
        for ((kind, _), snapshot) in furthest {
            counts_of(&mut status, kind).progress += snapshot.fraction.clamp(0.0, 1.0);
            status.counters.merge(&snapshot.counters);
        }
        let phases = [&mut status.maps, &mut status.reducers].into_iter().filter(|counts| counts.total > 0);
        let shares: Vec<f32> = phases
            .map(|counts| {
                counts.progress = (counts.progress + counts.done as f32) / counts.total as f32;
                counts.progress
            })
            .collect();
        status.progress = shares.iter().fold(0.0, |sum, share| sum + share / shares.len() as f32);
        status
    }

    pub fn logs(&self) -> Vec<AttemptLog> {
        self.logs.values().chain(self.running.values().map(|attempt| &attempt.log)).cloned().collect()
    }

    pub fn outcome(&self) -> (JobStatus, Vec<AttemptLog>, Vec<AttemptId>) {
        let (verdict, tally) = self.ending.expect("only an ended job has an outcome");
        let mut status = self.status();
        status.finished = Some(now_ms());
        status.warnings.extend(self.report.warnings());
        count_attempts(&tally, &mut status.counters);
        (status.state, status.error) = match verdict {
            Verdict::Killed => (JobState::Killed, None),
            Verdict::Failed(attempt) => (JobState::Failed, Some(self.explain(attempt))),
            Verdict::Succeeded => match self.report.check() {
                Ok(()) => (JobState::Succeeded, None),
                Err(error) => (JobState::Failed, Some(format!("{error:#}"))),
            },
        };
        if status.state == JobState::Succeeded {
            (status.progress, status.maps.progress, status.reducers.progress) = (1.0, 1.0, 1.0);
        }
        (status, self.logs(), self.writers.clone())
    }

    fn explain(&self, id: AttemptId) -> String {
        let AttemptLog { worker, error, stderr, .. } = &self.last_failure;
        let cause = error.as_deref().unwrap_or_default();
        let mut text = format!("{} task {} failed (attempt {id} on {worker}): {cause}", id.kind, id.task);
        // A crash or a timeout cannot say which record it came at.
        let split = self.submission.plan.splits.get(id.task as usize).filter(|_| id.kind == TaskKind::Map);
        if let Some(pieces @ [first, others @ ..]) = split.map(|split| &split.pieces[..])
            && !pieces.iter().any(|piece| cause.contains(&piece.path))
        {
            text += &format!("\nits input: {}, from byte {} to {}", first.path, first.start, first.end());
            text.extend(others.last().map(|last| format!(", and further files up to {}", last.path)));
        }
        let lines: Vec<&str> = stderr.lines().filter(|line| !line.is_empty() && !cause.contains(line)).collect();
        if !lines.is_empty() {
            // A backtrace would push the panic's place in the source out of the last lines.
            let panic = lines.iter().rposition(|line| line.contains(" panicked at "));
            let from = panic.unwrap_or(lines.len().saturating_sub(QUOTED_LINES));
            text += "\nfrom its stderr:";
            text.extend(lines[from..].iter().take(QUOTED_LINES).flat_map(|line| ["\n  ", line]));
        }
        text
    }

    fn keep(&mut self, id: AttemptId, log: AttemptLog) {
        let size = log.stderr.len() + log.status.len() + log.error.as_ref().map_or(0, String::len);
        let limit = if log.error.is_some() { 2 * MAX_LOG_BYTES } else { MAX_LOG_BYTES };
        if size > 0 && self.log_bytes + size <= limit {
            self.log_bytes += size;
            self.logs.insert(id, log);
        }
    }
}

fn counts_of(status: &mut JobStatus, kind: TaskKind) -> &mut TaskCounts {
    match kind {
        TaskKind::Map => &mut status.maps,
        TaskKind::Reduce => &mut status.reducers,
    }
}

fn count_attempts(tally: &Tally, counters: &mut Counters) {
    let counts = [
        ("Launched map tasks", tally.launched[0]),
        ("Launched reduce tasks", tally.launched[1]),
        ("Failed map tasks", tally.failed[0]),
        ("Failed reduce tasks", tally.failed[1]),
        ("Killed map tasks", tally.killed[0]),
        ("Killed reduce tasks", tally.killed[1]),
        ("Data-local map tasks", tally.locality[0]),
        ("Rack-local map tasks", tally.locality[1]),
        ("Other local map tasks", tally.locality[2]),
    ];
    for (name, count) in counts.into_iter().filter(|&(_, count)| count > 0) {
        counters.add("Job Counters", name, count.into());
    }
}
