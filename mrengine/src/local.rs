//! Runs a job on this machine's files, with the same task code as a cluster but on threads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::sort::{SegmentSink, Shuffle};
use crate::task::{self, CANCEL_GRACE};
use crate::{AttemptId, Committer, Definition, JobArgs, Plan, Report, Storage, Task, TaskKind};

const WATCH_INTERVAL: Duration = Duration::from_millis(100);

/// How far a job has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// From 0 to 1.
    pub maps: f32,
    /// From 0 to 1.
    pub reducers: f32,
}

/// How many tasks run at once: one for each core.
pub fn slots() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Plans and runs a job in silence, as a test would. Side files are looked for in the working directory.
pub fn run_job(definition: &Definition, args: &JobArgs) -> Result<Report> {
    run(definition, &definition.plan(args, &Storage::Local, slots())?, Path::new("."), &mut |_| true)
}

/// Runs a job and publishes its output. `watch` is called ten times a second, and stops the job by returning false.
///
/// When a job fails, a task that is stuck in the job's own code is left behind on its thread.
pub fn run(
    definition: &Definition,
    plan: &Plan,
    side_dir: &Path,
    watch: &mut dyn FnMut(Progress) -> bool,
) -> Result<Report> {
    let local_dir = plan.args.config.list("mapreduce.cluster.local.dir").next();
    let local_dir = local_dir.map_or_else(std::env::temp_dir, PathBuf::from);
    let scratch =
        std::fs::create_dir_all(&local_dir).and_then(|()| tempfile::TempDir::with_prefix_in("dfs-", &local_dir));
    let scratch =
        scratch.with_context(|| format!("cannot use {} (mapreduce.cluster.local.dir)", local_dir.display()))?;
    let id = format!("job_local{}_0001", fastrand::u32(..));
    let committer = Committer::new(Storage::Local, &plan.args.output, &id);
    let args = Arc::new(plan.args.clone());
    let run = Run { definition, plan, args, id, committer, scratch: scratch.path(), side_dir };
    let result = run.all(watch);
    if result.is_err() && plan.commits {
        // The job's own error is the one to report.
        _ = run.committer.abort();
    }
    result
}

struct Run<'a> {
    definition: &'a Definition,
    plan: &'a Plan,
    args: Arc<JobArgs>,
    id: String,
    committer: Committer,
    scratch: &'a Path,
    side_dir: &'a Path,
}

fn attempts(kind: TaskKind, count: u32) -> impl Iterator<Item = AttemptId> {
    (0..count).map(move |task| AttemptId { kind, task, attempt: 0 })
}

impl Run<'_> {
    fn all(&self, watch: &mut dyn FnMut(Progress) -> bool) -> Result<Report> {
        let (maps, reducers) = (self.plan.splits.len() as u32, self.plan.reducers);
        if self.plan.commits {
            self.committer.setup()?;
        }
        let mut report = self.phase(TaskKind::Map, maps, &mut |maps| watch(Progress { maps, reducers: 0.0 }))?;
        report.merge(&self.phase(TaskKind::Reduce, reducers, &mut |reducers| watch(Progress { maps: 1.0, reducers }))?);
        report.check()?;
        if self.plan.commits {
            let all = attempts(TaskKind::Map, maps).chain(attempts(TaskKind::Reduce, reducers));
            self.committer.publish(&all.collect::<Vec<_>>())?;
        }
        Ok(report)
    }

    fn phase(&self, kind: TaskKind, count: u32, watch: &mut dyn FnMut(f32) -> bool) -> Result<Report> {
        let (mut waiting, mut report, mut done) = (attempts(kind, count), Report::default(), 0);
        let (mut threads, timeout) = (Threads::new(), task::timeout(&self.args.config)?);
        let (slots, mut watched) = (slots(), Instant::now());
        let failed = |number| format!("{kind} task {number} failed");
        while done < count {
            for attempt in waiting.by_ref().take(slots - threads.running.len()) {
                let spec =
                    self.plan.task(&self.id, attempt, &self.committer, self.scratch.into(), self.side_dir.into());
                threads.start(Task::new(self.definition, self.args.clone(), spec, Storage::Local)?)?;
            }
            if let Some((number, result)) = threads.next_end(watched + WATCH_INTERVAL) {
                report.merge(&result.with_context(|| failed(number))?);
                done += 1;
            }
            if watched.elapsed() >= WATCH_INTERVAL {
                watched = Instant::now();
                let mut progress = done as f32;
                for (&number, running) in &mut threads.running {
                    progress += running.check(timeout).with_context(|| failed(number))?;
                }
                ensure!(watch(progress / count as f32), "the job was killed");
            }
        }
        Ok(report)
    }
}

/// The tasks that run. Dropping it cancels them.
struct Threads {
    running: BTreeMap<u32, Running>,
    sender: Sender<(u32, Result<Report>)>,
    ends: Receiver<(u32, Result<Report>)>,
}

struct Running {
    task: Task,
    ticks: u64,
    last_active: Instant,
}

impl Threads {
    fn new() -> Self {
        let (sender, ends) = channel();
        Self { running: BTreeMap::new(), sender, ends }
    }

    fn start(&mut self, task: Task) -> Result<()> {
        let (attempt, sender, own) = (task.spec().attempt, self.sender.clone(), task.clone());
        let thread = std::thread::Builder::new().name(attempt.to_string()).stack_size(8 << 20);
        thread.spawn(move || sender.send((attempt.task, run_task(&own))).ok())?;
        self.running.insert(attempt.task, Running { task, ticks: 0, last_active: Instant::now() });
        Ok(())
    }

    fn next_end(&mut self, deadline: Instant) -> Option<(u32, Result<Report>)> {
        let ended = self.ends.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
        ended.inspect(|(number, _)| _ = self.running.remove(number))
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.running.values().for_each(|running| running.task.cancel());
        let deadline = Instant::now() + CANCEL_GRACE;
        while !self.running.is_empty() && self.next_end(deadline).is_some() {}
    }
}

impl Running {
    /// How far the task has come. Fails if it has been silent for longer than `timeout`.
    fn check(&mut self, timeout: Option<Duration>) -> Result<f32> {
        let snapshot = self.task.snapshot();
        if std::mem::replace(&mut self.ticks, snapshot.ticks) != snapshot.ticks {
            self.last_active = Instant::now();
        }
        match timeout.filter(|&timeout| self.last_active.elapsed() > timeout) {
            Some(timeout) => bail!(task::timed_out(timeout)),
            None => Ok(snapshot.fraction),
        }
    }
}

fn run_task(task: &Task) -> Result<Report> {
    match task.spec().attempt.kind {
        TaskKind::Map => task.run_map(),
        TaskKind::Reduce => task.run_reduce(&mut MapFiles(task)),
    }
}

/// The shuffle among tasks that share a scratch directory.
struct MapFiles<'a>(&'a Task);

impl Shuffle for MapFiles<'_> {
    fn fetch_all(&mut self, sink: &SegmentSink) -> Result<()> {
        let spec = self.0.spec();
        for map in attempts(TaskKind::Map, spec.maps) {
            sink.accept_file(map.task, &map.output_in(&spec.scratch), spec.attempt.task)?;
        }
        Ok(())
    }
}
