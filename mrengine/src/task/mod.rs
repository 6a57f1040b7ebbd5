//! One attempt at a task: what its code may ask for, and what it reports.

mod files;
mod prefetch;
mod spec;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use dfs_protocol::Config;
use parking_lot::Mutex;

pub(crate) use files::output_codec;
pub use files::{InputFile, OutputFile};
pub use spec::{AttemptId, TaskKind, TaskSpec};

use self::prefetch::Prefetch;
use crate::counters::{REDUCE_INPUT_RECORDS, TASK};
use crate::sort::{Collector, SegmentSink, Shuffle, Tuning};
use crate::{Definition, Job, JobArgs, Origin, Report, Snapshot, Storage};

/// The most counters that a task may have, the engine's included.
const MAX_COUNTERS: usize = 1000;
/// How long a task that is no longer wanted has to end itself.
pub(crate) const CANCEL_GRACE: Duration = Duration::from_secs(5);

/// A running attempt. Clones are cheap, and all refer to the same one.
#[derive(Clone)]
pub struct Task {
    job: Arc<Job>,
    state: Arc<State>,
}

struct State {
    args: Arc<JobArgs>,
    spec: TaskSpec,
    storage: Storage,
    tuning: Tuning,
    report: Mutex<Report>,
    status: Mutex<String>,
    /// The bits of an `f32`.
    fraction: AtomicU32,
    ticks: AtomicU64,
    cancelled: AtomicBool,
    on_cancel: Mutex<Option<Box<dyn FnOnce() + Send>>>,
    too_many_counters: AtomicBool,
    /// The stored bytes in the split, and how many have been read.
    input: (u64, AtomicU64),
    prefetch: Mutex<Prefetch>,
    /// The names of output files that have yet to be finished.
    unfinished: Mutex<Vec<String>>,
}

impl Task {
    /// An attempt that has yet to run. `args` are those of the job's [`Plan`](crate::Plan).
    pub fn new(definition: &Definition, args: Arc<JobArgs>, spec: TaskSpec, storage: Storage) -> Result<Self> {
        Self::of(guarded(|| (definition.build)(&args))?, args, spec, storage)
    }

    pub(crate) fn of(job: Job, args: Arc<JobArgs>, spec: TaskSpec, storage: Storage) -> Result<Self> {
        let state = State {
            tuning: Tuning::from_config(&args.config)?,
            input: (spec.split.pieces.iter().map(|piece| piece.len).sum(), AtomicU64::new(0)),
            args,
            spec,
            storage,
            report: Mutex::default(),
            status: Mutex::default(),
            fraction: AtomicU32::default(),
            ticks: AtomicU64::default(),
            cancelled: AtomicBool::default(),
            on_cancel: Mutex::default(),
            too_many_counters: AtomicBool::default(),
            prefetch: Mutex::default(),
            unfinished: Mutex::default(),
        };
        Ok(Self { job: Arc::new(job), state: Arc::new(state) })
    }

    /// Runs the map. A panic in the job's code is returned as an error.
    pub fn run_map(&self) -> Result<Report> {
        let split = &self.spec().split;
        let input = self.job.inputs.get(split.input as usize).context("the job has fewer inputs than its plan")?;
        self.run(|| (input.map)(self, split))
    }

    /// Runs the reducer on what `shuffle` brings. A panic in the job's code is returned as an error.
    pub fn run_reduce(&self, shuffle: &mut dyn Shuffle) -> Result<Report> {
        let reduce = self.job.reduce.as_ref().context("the job has no reducer")?;
        self.run(|| {
            let sink = SegmentSink::new(self);
            shuffle.fetch_all(&sink)?;
            let mut records = sink.into_records()?;
            reduce(self, &mut records)?;
            self.count(TASK, REDUCE_INPUT_RECORDS, records.read());
            Ok(())
        })
    }

    fn run(&self, work: impl FnOnce() -> Result<()>) -> Result<Report> {
        guarded(work)?;
        ensure!(!self.state.too_many_counters.load(Relaxed), "a task may have at most {MAX_COUNTERS} counters");
        let unfinished = self.state.unfinished.lock().join(", ");
        ensure!(unfinished.is_empty(), "the output {unfinished} is incomplete: `finish` was not called on it");
        self.set_fraction(1.0);
        Ok(self.state.report.lock().clone())
    }

    /// The job's arguments.
    pub fn args(&self) -> &JobArgs {
        &self.state.args
    }

    /// The job's settings, `-D` included.
    pub fn config(&self) -> &Config {
        &self.state.args.config
    }

    /// Which attempt this is, and its orders.
    pub fn spec(&self) -> &TaskSpec {
        &self.state.spec
    }

    /// The files that the job's paths lead to.
    pub fn storage(&self) -> &Storage {
        &self.state.storage
    }

    /// The local path of the side file called `name`.
    pub fn side_file(&self, name: &str) -> PathBuf {
        self.spec().side_dir.join(name)
    }

    /// A name that no other task has: `part` gives `part-r-00003`.
    pub fn file_name(&self, base: &str) -> String {
        let AttemptId { kind, task, .. } = self.spec().attempt;
        format!("{base}-{}-{task:05}", kind.letter())
    }

    /// Takes the output of a [raw map](Job::raw_input) in a job that has reducers.
    pub fn collector(&self) -> Collector {
        Collector::new(self, self.spec().reducers, self.tuning().map_budget, false)
    }

    /// Adds to a counter.
    pub fn count(&self, group: &str, name: &str, amount: u64) {
        let counters = &mut self.state.report.lock().counters;
        if counters.add_to_existing(group, name, amount) {
        } else if counters.iter().count() < MAX_COUNTERS {
            counters.add(group, name, amount);
        } else {
            self.state.too_many_counters.store(true, Relaxed);
        }
    }

    /// Says what the task is doing, for the job's logs.
    pub fn set_status(&self, status: &str) {
        status[..status.floor_char_boundary(512)].clone_into(&mut self.state.status.lock());
    }

    /// Says how far the task has come, from 0 to 1. Reading input does this already.
    pub fn set_fraction(&self, fraction: f32) {
        self.state.fraction.store(fraction.clamp(0.0, 1.0).to_bits(), Relaxed);
    }

    /// Says that the task is alive, as reading a record does. Fails once it has been cancelled.
    #[inline]
    pub fn tick(&self) -> Result<()> {
        // Threads may lose each other's increments, since only change matters.
        self.state.ticks.store(self.state.ticks.load(Relaxed).wrapping_add(1), Relaxed);
        self.check_wanted()
    }

    /// Fails once the task has been cancelled. Unlike [`tick`](Self::tick), it does not put off the timeout.
    #[inline]
    pub fn check_wanted(&self) -> Result<()> {
        ensure!(!self.state.cancelled.load(Relaxed), "the task was cancelled");
        Ok(())
    }

    /// Makes the task fail at its next record.
    pub fn cancel(&self) {
        self.state.cancelled.store(true, Relaxed);
        let clean_up = self.state.on_cancel.lock().take();
        clean_up.into_iter().for_each(|clean_up| clean_up());
    }

    /// Sets what to do if the task is cancelled, in place of what was set before: a task that writes outside the job's
    /// output can remove its unfinished file. It runs on another thread, and a worker gives it five seconds.
    pub fn on_cancel(&self, clean_up: impl FnOnce() + Send + 'static) {
        *self.state.on_cancel.lock() = Some(Box::new(clean_up));
    }

    /// The task as it is now.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot {
            fraction: f32::from_bits(self.state.fraction.load(Relaxed)),
            status: self.state.status.lock().clone(),
            counters: self.state.report.lock().counters.clone(),
            ticks: self.state.ticks.load(Relaxed),
        }
    }

    pub(crate) fn note_skipped(&self, counter: &str, reason: &dyn std::fmt::Display, origin: Origin) {
        if !self.state.too_many_counters.load(Relaxed) {
            self.state.report.lock().skip(counter, reason, origin);
        }
    }

    pub(crate) fn job(&self) -> &Job {
        &self.job
    }

    pub(crate) fn tuning(&self) -> &Tuning {
        &self.state.tuning
    }

    /// The same attempt, without the job's order and combiner, for sorting something else.
    pub(crate) fn without_job(&self) -> Self {
        Self { job: Arc::default(), state: self.state.clone() }
    }
}

/// The silence after which an attempt has failed, if there is one.
pub(crate) fn timeout(config: &Config) -> dfs_protocol::Result<Option<Duration>> {
    let timeout = config.duration("mapreduce.task.timeout", Duration::from_millis(1))?;
    Ok(Some(timeout).filter(|timeout| !timeout.is_zero()))
}

/// Why an attempt that stayed silent has failed.
pub(crate) fn timed_out(timeout: Duration) -> String {
    format!("timed out: no progress for {timeout:?} (mapreduce.task.timeout)")
}

/// Runs `work`, and turns a panic into an error.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(anyhow!("panicked: {}", text.unwrap_or("with no message")))
    })
}
