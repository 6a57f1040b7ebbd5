//! One job's tasks and attempts: what is left to run, and what each success, failure and loss means.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use super::pending::{Locality, Pending, Place};
use super::pools::{PoolId, Pools, WorkerId};
use super::{Decision, Fault, Verdict};
use crate::{AttemptId, JobId, TaskKind};

/// A task is no straggler before it has run this long, however quick its siblings were.
const STRAGGLER_FLOOR: Duration = Duration::from_secs(3);
/// How many attempts of one task may run at once. Among thousands of tasks, some straggler's duplicate straggles too.
const MAX_AT_ONCE: usize = 3;

/// All that the scheduler needs to know of a job.
#[derive(Debug)]
pub(crate) struct Shape {
    pub maps: Vec<Place>,
    pub reducers: u32,
    pub map_policy: Policy,
    pub reduce_policy: Policy,
    /// The share of maps that finish before reducers start to fetch.
    pub slow_start: f64,
}

/// How the tasks of one kind are retried.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Policy {
    pub max_attempts: u32,
    pub duplicate_stragglers: bool,
    /// The silence after which an attempt has failed.
    pub timeout: Option<Duration>,
}

/// What became of a job's attempts, for its counters. Arrays hold maps, then reducers.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Tally {
    pub launched: [u32; 2],
    pub failed: [u32; 2],
    pub killed: [u32; 2],
    /// Map attempts that ran on their input's node, on its rack, and elsewhere.
    pub locality: [u32; 3],
}

/// A task and the worker to run it on.
pub(super) struct Choice {
    kind: TaskKind,
    task: u32,
    pub worker: WorkerId,
    pub locality: Locality,
}

#[derive(Default)]
struct Task {
    place: Place,
    attempts: u32,
    /// Attempts that run and have not been told to stop.
    live: Vec<u32>,
    /// One entry for each failure.
    failed_on: Vec<WorkerId>,
    has_winner: bool,
    /// The attempt whose result stands, and where it ran. Cleared when a map's output is lost.
    done: Option<(u32, WorkerId)>,
}

/// The maps, or the reducers.
struct Phase {
    policy: Policy,
    tasks: Vec<Task>,
    pending: Pending,
    done: usize,
    running: usize,
    successes: u32,
    success_time: Duration,
}

impl Phase {
    fn new(policy: Policy, places: Vec<Place>) -> Self {
        let mut pending = Pending::default();
        (0..).zip(&places).for_each(|(task, place)| _ = pending.insert(task, place));
        let tasks = places.into_iter().map(|place| Task { place, ..Task::default() }).collect();
        Self { policy, tasks, pending, done: 0, running: 0, successes: 0, success_time: Duration::ZERO }
    }

    fn is_done(&self) -> bool {
        self.done == self.tasks.len()
    }

    /// Duplicates wait until every task has an attempt, and one has shown how long a task takes.
    fn may_duplicate(&self) -> bool {
        let has_attempt = |task: u32| !self.tasks[task as usize].live.is_empty();
        self.policy.duplicate_stragglers && self.successes > 0 && self.pending.iter().all(has_attempt)
    }

    /// Whether a fresh attempt would probably overtake one that has done `fraction` of its work in `elapsed`.
    fn is_straggler(&self, elapsed: Duration, fraction: f32) -> bool {
        let usual = self.success_time / self.successes;
        // A script that has swallowed all its input looks complete, so no task is taken to be more than 90% done.
        let fraction = fraction.clamp(0.001, 0.9);
        let left = elapsed.as_secs_f32() * (1.0 - fraction) / fraction;
        elapsed > STRAGGLER_FLOOR.max(2 * usual) && left > usual.as_secs_f32()
    }
}

struct Attempt {
    worker: WorkerId,
    started: Duration,
    last_active: Duration,
    activity: u64,
    fraction: f32,
}

pub(super) struct Job {
    id: JobId,
    phases: [Phase; 2],
    /// Attempts whose processes may exist, whether or not they are still wanted.
    running: BTreeMap<AttemptId, Attempt>,
    maps_before_reducers: usize,
    /// When the last map finished. A reducer's time counts from here.
    maps_done_at: Duration,
    last_turn: u64,
    new_work: bool,
    ended: bool,
    tally: Tally,
}

const MAPS: usize = 0;
const REDUCERS: usize = 1;

fn index(kind: TaskKind) -> usize {
    match kind {
        TaskKind::Map => MAPS,
        TaskKind::Reduce => REDUCERS,
    }
}

impl Job {
    pub fn new(id: JobId, shape: Shape, out: &mut Vec<Decision>) -> Self {
        let mut job = Self {
            id,
            maps_before_reducers: (shape.slow_start * shape.maps.len() as f64) as usize,
            phases: [
                Phase::new(shape.map_policy, shape.maps),
                Phase::new(shape.reduce_policy, vec![Place::default(); shape.reducers as usize]),
            ],
            running: BTreeMap::new(),
            maps_done_at: Duration::ZERO,
            last_turn: 0,
            new_work: true,
            ended: false,
            tally: Tally::default(),
        };
        job.end_if_complete(out);
        job
    }

    pub fn has_maps_left(&self) -> bool {
        !self.phases[MAPS].is_done()
    }

    pub fn has_pending(&self) -> bool {
        !self.ended && self.phases.iter().any(|phase| !phase.pending.is_empty())
    }

    pub fn wants_early_reducers(&self) -> bool {
        self.has_maps_left() && self.tally.launched[MAPS] > 0 && self.phases[MAPS].done >= self.maps_before_reducers
    }

    pub fn is_drained(&self) -> bool {
        self.ended && self.running.is_empty()
    }

    /// Whether something has become possible, since the last call, on pools that had nothing to do.
    pub fn take_new_work(&mut self) -> bool {
        mem::take(&mut self.new_work)
    }

    /// Orders jobs by their claim to the next slot: slots held, then time since the last was given.
    pub fn share(&self) -> (usize, u64) {
        let reducers = if self.has_maps_left() { 0 } else { self.phases[REDUCERS].running };
        (self.phases[MAPS].running + reducers, self.last_turn)
    }

    pub fn choose_map(&self, pools: &Pools, pool: PoolId) -> Option<Choice> {
        self.choose(TaskKind::Map, pools, pool)
    }

    pub fn choose_reducer(&self, pools: &Pools, pool: PoolId) -> Option<Choice> {
        self.choose(TaskKind::Reduce, pools, pool)
    }

    fn choose(&self, kind: TaskKind, pools: &Pools, pool: PoolId) -> Option<Choice> {
        let phase = &self.phases[index(kind)];
        let suits = |number: u32, worker: WorkerId| {
            let task = &phase.tasks[number as usize];
            let runs_here = |&attempt| self.running[&AttemptId { kind, task: number, attempt }].worker == worker;
            let has_better = task.failed_on.contains(&worker) && pools.has_other_than(&task.failed_on);
            !has_better && !task.live.iter().any(runs_here)
        };
        let candidates = pools.candidates(pool);
        [Locality::Node, Locality::Rack, Locality::Anywhere].into_iter().find_map(|locality| {
            candidates.iter().find_map(|&(worker, node)| {
                let task = phase.pending.near(node, locality).find(|&task| suits(task, worker))?;
                Some(Choice { kind, task, worker, locality })
            })
        })
    }

    pub fn start(&mut self, choice: &Choice, turn: u64, now: Duration) -> AttemptId {
        let kind = index(choice.kind);
        let phase = &mut self.phases[kind];
        let task = &mut phase.tasks[choice.task as usize];
        let id = AttemptId { kind: choice.kind, task: choice.task, attempt: task.attempts };
        task.attempts += 1;
        task.live.push(id.attempt);
        phase.pending.remove(choice.task, &task.place);
        phase.running += 1;
        self.tally.launched[kind] += 1;
        if kind == MAPS {
            self.tally.locality[choice.locality as usize] += 1;
            self.new_work |= self.tally.launched[MAPS] == 1;
        }
        self.last_turn = turn;
        let attempt = Attempt { worker: choice.worker, started: now, last_active: now, activity: 0, fraction: 0.0 };
        self.running.insert(id, attempt);
        id
    }

    pub fn progressed(&mut self, id: AttemptId, activity: u64, fraction: f32, now: Duration) {
        let Some(attempt) = self.running.get_mut(&id) else { return };
        attempt.fraction = fraction;
        if mem::replace(&mut attempt.activity, activity) != activity {
            attempt.last_active = now;
        }
    }

    /// Returns the worker that has room again, unless the exit was known already.
    pub fn exited(
        &mut self,
        id: AttemptId,
        succeeded: bool,
        now: Duration,
        out: &mut Vec<Decision>,
    ) -> Option<WorkerId> {
        let attempt = self.running.remove(&id)?;
        self.phases[index(id.kind)].running -= 1;
        if self.retire(id) {
            match succeeded {
                true => self.succeed(id, &attempt, now, out),
                false => self.fail(id, attempt.worker, Fault::Exited, out),
            }
        }
        Some(attempt.worker)
    }

    pub fn output_unreadable(&mut self, id: AttemptId, out: &mut Vec<Decision>) {
        let done = self.phases[MAPS].tasks.get(id.task as usize).and_then(|task| task.done);
        let Some((attempt, worker)) = done else { return };
        if !self.ended && id.kind == TaskKind::Map && attempt == id.attempt {
            self.forget_output(id.task);
            self.fail(id, worker, Fault::OutputUnreadable, out);
        }
    }

    /// A worker's death is not its tasks' fault, so it uses up none of their attempts.
    pub fn lose_worker(&mut self, worker: WorkerId) {
        let lost: Vec<_> = self.running.extract_if(.., |_, attempt| attempt.worker == worker).collect();
        for (id, _) in lost {
            self.phases[index(id.kind)].running -= 1;
            if self.retire(id) {
                self.tally.killed[index(id.kind)] += 1;
                self.requeue(id.kind, id.task);
            }
        }
        if self.ended || self.phases[REDUCERS].is_done() {
            return;
        }
        for task in 0..self.phases[MAPS].tasks.len() as u32 {
            if self.phases[MAPS].tasks[task as usize].done.is_some_and(|(_, holder)| holder == worker) {
                self.forget_output(task);
                self.requeue(TaskKind::Map, task);
            }
        }
    }

    pub fn tick(&mut self, now: Duration, out: &mut Vec<Decision>) {
        let mut hung = Vec::new();
        // How many of each task's attempts straggle.
        let mut slow = BTreeMap::<_, usize>::new();
        let may_duplicate = self.phases.each_ref().map(Phase::may_duplicate);
        for (&id, attempt) in &self.running {
            let phase = &self.phases[index(id.kind)];
            let since = match id.kind {
                TaskKind::Map => Duration::ZERO,
                TaskKind::Reduce if self.has_maps_left() => continue,
                TaskKind::Reduce => self.maps_done_at,
            };
            let silence = now - attempt.last_active.max(since);
            if let Some(timeout) = phase.policy.timeout.filter(|&timeout| silence > timeout) {
                hung.push((id, attempt.worker, timeout));
            } else if may_duplicate[index(id.kind)]
                && phase.tasks[id.task as usize].live.contains(&id.attempt)
                && phase.is_straggler(now - attempt.started.max(since), attempt.fraction)
            {
                *slow.entry((id.kind, id.task)).or_default() += 1;
            }
        }
        for ((kind, number), count) in slow {
            let phase = &mut self.phases[index(kind)];
            let task = &phase.tasks[number as usize];
            if count == task.live.len() && count < MAX_AT_ONCE {
                self.new_work |= phase.pending.insert(number, &task.place);
            }
        }
        for (id, worker, timeout) in hung {
            if self.retire(id) {
                out.push(Decision::Stop { job: self.id, attempt: id, worker });
                self.fail(id, worker, Fault::Silent(timeout), out);
            }
        }
    }

    pub fn end(&mut self, verdict: Verdict, out: &mut Vec<Decision>) {
        if mem::replace(&mut self.ended, true) {
            return;
        }
        for id in self.running.keys().copied().collect::<Vec<_>>() {
            self.stop(id, out);
        }
        out.push(Decision::Ended { job: self.id, verdict, tally: self.tally });
    }

    fn succeed(&mut self, id: AttemptId, attempt: &Attempt, now: Duration, out: &mut Vec<Decision>) {
        let since = if id.kind == TaskKind::Reduce { self.maps_done_at } else { Duration::ZERO };
        let phase = &mut self.phases[index(id.kind)];
        let task = &mut phase.tasks[id.task as usize];
        task.done = Some((id.attempt, attempt.worker));
        phase.done += 1;
        phase.successes += 1;
        phase.success_time += now - attempt.started.max(since);
        phase.pending.remove(id.task, &task.place);
        if !mem::replace(&mut task.has_winner, true) {
            out.push(Decision::Won { job: self.id, attempt: id });
        }
        for rival in task.live.clone() {
            self.stop(AttemptId { attempt: rival, ..id }, out);
        }
        if id.kind == TaskKind::Map && !self.phases[REDUCERS].tasks.is_empty() {
            out.push(Decision::OutputReady { job: self.id, attempt: id, worker: attempt.worker });
            self.maps_done_at = now;
            self.new_work |= !self.has_maps_left() || self.phases[MAPS].done == self.maps_before_reducers;
        }
        self.end_if_complete(out);
    }

    fn fail(&mut self, id: AttemptId, worker: WorkerId, fault: Fault, out: &mut Vec<Decision>) {
        self.tally.failed[index(id.kind)] += 1;
        out.push(Decision::Failed { job: self.id, attempt: id, fault });
        let phase = &mut self.phases[index(id.kind)];
        let task = &mut phase.tasks[id.task as usize];
        task.failed_on.push(worker);
        if task.live.is_empty() && task.failed_on.len() >= phase.policy.max_attempts as usize {
            self.end(Verdict::Failed(id), out);
        } else {
            self.requeue(id.kind, id.task);
        }
    }

    fn stop(&mut self, id: AttemptId, out: &mut Vec<Decision>) {
        if self.retire(id) {
            self.tally.killed[index(id.kind)] += 1;
            out.push(Decision::Stop { job: self.id, attempt: id, worker: self.running[&id].worker });
        }
    }

    /// Stops counting on the attempt. Returns false if that has been done before.
    fn retire(&mut self, id: AttemptId) -> bool {
        let live = &mut self.phases[index(id.kind)].tasks[id.task as usize].live;
        live.iter().position(|&attempt| attempt == id.attempt).map(|at| live.remove(at)).is_some()
    }

    fn requeue(&mut self, kind: TaskKind, number: u32) {
        let phase = &mut self.phases[index(kind)];
        let task = &phase.tasks[number as usize];
        if task.live.is_empty() {
            phase.pending.insert(number, &task.place);
        }
        self.new_work = true;
    }

    fn forget_output(&mut self, map: u32) {
        self.phases[MAPS].tasks[map as usize].done = None;
        self.phases[MAPS].done -= 1;
    }

    /// A map that runs again for output that every reducer turned out to have already does not hold the job up.
    fn end_if_complete(&mut self, out: &mut Vec<Decision>) {
        let last = if self.phases[REDUCERS].tasks.is_empty() { MAPS } else { REDUCERS };
        if self.phases[last].is_done() {
            self.end(Verdict::Succeeded, out);
        }
    }
}
