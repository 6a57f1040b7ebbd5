//! Runs a job on this machine's files, with the same task code as a cluster but on threads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use crate::sort::{SegmentSink, Shuffle};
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
        let mut running = BTreeMap::<u32, Task>::new();
        std::thread::scope(|scope| {
            let (mut waiting, mut report, mut done) = (attempts(kind, count), Report::default(), 0);
            let (sender, results) = channel();
            let (slots, mut watched) = (slots(), Instant::now());
            let mut drive = || {
                while done < count {
                    for attempt in waiting.by_ref().take(slots - running.len()) {
                        let spec = self.plan.task(
                            &self.id,
                            attempt,
                            &self.committer,
                            self.scratch.into(),
                            self.side_dir.into(),
                        );
                        let task = Task::new(self.definition, self.args.clone(), spec, Storage::Local)?;
                        running.insert(attempt.task, task.clone());
                        let sender = sender.clone();
                        let thread = std::thread::Builder::new().name(attempt.to_string()).stack_size(8 << 20);
                        thread.spawn_scoped(scope, move || sender.send((attempt.task, run_task(&task))).ok())?;
                    }
                    if let Ok((number, result)) = results.recv_timeout(WATCH_INTERVAL.saturating_sub(watched.elapsed()))
                    {
                        running.remove(&number);
                        report.merge(&result.with_context(|| format!("{kind} task {number} failed"))?);
                        done += 1;
                    }
                    if watched.elapsed() >= WATCH_INTERVAL {
                        watched = Instant::now();
                        let partial: f32 = running.values().map(|task| task.snapshot().fraction).sum();
                        if !watch((done as f32 + partial) / count as f32) {
                            return Err(anyhow!("the job was killed"));
                        }
                    }
                }
                Ok(())
            };
            let result = drive();
            running.values().for_each(Task::cancel);
            result.map(|()| report)
        })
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
