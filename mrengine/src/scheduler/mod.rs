//! Decides which task runs where. It has no sockets and no clock: events and the time go in, decisions come out.
//!
//! - A free slot goes to the job that holds the fewest, and there to the task whose input lies nearest.
//! - A reducer holds no slot while its job has maps to run, so it can fetch early and cannot starve them.
//! - The first attempt of a task to succeed is its one winner. Later ones only replace lost map output.

mod job;
mod pending;
mod pools;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use self::job::{Choice, Job};
pub(crate) use self::job::{Policy, Shape, Tally};
use self::pending::Locality;
pub(crate) use self::pending::Place;
use self::pools::Pools;
pub(crate) use self::pools::{Node, PoolId, WorkerId};
use crate::{AttemptId, JobId};

/// Something that happened.
#[derive(Debug)]
pub(crate) enum Event {
    WorkerJoined(WorkerId, Node),
    /// Whether the worker is listening. One that is not gets no new work, but keeps what it has.
    WorkerListening(WorkerId, bool),
    /// The worker is gone, with its attempts and its map output.
    WorkerLost(WorkerId),
    Submitted(JobId, Shape),
    Killed(JobId),
    /// `activity` is a number that changes while the attempt is alive.
    Progressed {
        job: JobId,
        attempt: AttemptId,
        activity: u64,
        fraction: f32,
    },
    /// The attempt's process has exited.
    Exited {
        job: JobId,
        attempt: AttemptId,
        succeeded: bool,
    },
    /// A reducer could not read this map attempt's output.
    OutputUnreadable {
        job: JobId,
        attempt: AttemptId,
    },
    /// Time has passed: look for hung tasks and stragglers.
    Tick,
}

/// Something that the coordinator must do or note.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Decision {
    Start {
        job: JobId,
        attempt: AttemptId,
        worker: WorkerId,
    },
    Stop {
        job: JobId,
        attempt: AttemptId,
        worker: WorkerId,
    },
    /// This attempt's files and counters are its task's. Comes once for each task.
    Won {
        job: JobId,
        attempt: AttemptId,
    },
    /// Reducers can fetch this map's output from `worker`.
    OutputReady {
        job: JobId,
        attempt: AttemptId,
        worker: WorkerId,
    },
    /// The attempt counts against its task's limit.
    Failed {
        job: JobId,
        attempt: AttemptId,
        fault: Fault,
    },
    /// Nothing more of this job will start. Comes once for each job.
    Ended {
        job: JobId,
        verdict: Verdict,
        tally: Tally,
    },
    /// No attempt of the ended job still runs, and the scheduler has forgotten it.
    Drained {
        job: JobId,
    },
}

/// How an attempt failed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    Exited,
    Silent(Duration),
    OutputUnreadable,
}

/// How a job ended.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Verdict {
    Succeeded,
    /// The task of this attempt has used up its attempts.
    Failed(AttemptId),
    Killed,
}

#[derive(Default)]
pub(crate) struct Scheduler {
    pools: Pools,
    jobs: BTreeMap<JobId, Job>,
    /// Counts assignments, so that equally needy jobs take turns.
    turn: u64,
}

impl Scheduler {
    /// Applies `event`, which happened at `now` on a clock that never goes back.
    pub fn handle(&mut self, event: Event, now: Duration) -> Vec<Decision> {
        let mut out = Vec::new();
        let mut open = BTreeSet::new();
        self.apply(event, now, &mut open, &mut out);

        let mut new_work = false;
        self.jobs.retain(|&id, job| {
            new_work |= job.take_new_work();
            let drained = job.is_drained();
            if drained {
                out.push(Decision::Drained { job: id });
            }
            !drained
        });
        // An exit frees one pool, and only new work concerns them all: the usual event costs the same on any cluster.
        if new_work {
            open.extend(self.pools.ids());
        }
        // Every pool takes what is local to it before any takes what is local to another.
        for reach in [Locality::Node, Locality::Rack, Locality::Anywhere] {
            self.fill(&open, now, &mut out, |this, pool| this.next_for_slot(pool).filter(|(_, c)| c.locality <= reach));
        }
        if self.jobs.values_mut().fold(false, |any, job| any | job.take_new_work()) {
            open.extend(self.pools.ids());
        }
        self.fill(&open, now, &mut out, Self::next_early_reducer);
        out
    }

    /// How many tasks the cluster runs at once.
    pub fn slots(&self) -> usize {
        self.pools.slots()
    }

    fn apply(&mut self, event: Event, now: Duration, open: &mut BTreeSet<PoolId>, out: &mut Vec<Decision>) {
        match event {
            Event::WorkerJoined(id, node) => {
                open.insert(node.pool);
                self.pools.join(id, node);
            }
            Event::WorkerListening(id, listening) => {
                self.pools.set_listening(id, listening);
                open.extend(self.pools.ids());
            }
            Event::WorkerLost(id) => {
                self.pools.leave(id);
                self.jobs.values_mut().for_each(|job| job.lose_worker(id));
                open.extend(self.pools.ids());
            }
            Event::Submitted(id, shape) => {
                self.jobs.insert(id, Job::new(id, shape, out));
            }
            Event::Killed(id) => {
                if let Some(job) = self.jobs.get_mut(&id) {
                    job.end(Verdict::Killed, out);
                }
            }
            Event::Progressed { job, attempt, activity, fraction } => {
                if let Some(job) = self.jobs.get_mut(&job) {
                    job.progressed(attempt, activity, fraction, now);
                }
            }
            Event::Exited { job: id, attempt, succeeded } => {
                if let Some(worker) = self.jobs.get_mut(&id).and_then(|job| job.exited(attempt, succeeded, now, out)) {
                    open.extend(self.pools.release(worker, id, attempt));
                }
            }
            Event::OutputUnreadable { job, attempt } => {
                if let Some(job) = self.jobs.get_mut(&job) {
                    job.output_unreadable(attempt, out);
                }
            }
            Event::Tick => self.jobs.values_mut().for_each(|job| job.tick(now, out)),
        }
    }

    /// Starts what `next` offers, one task for each pool in turn, so that a small job spreads out.
    fn fill(
        &mut self,
        pools: &BTreeSet<PoolId>,
        now: Duration,
        out: &mut Vec<Decision>,
        next: impl Fn(&Self, PoolId) -> Option<(JobId, Choice)>,
    ) {
        let mut pools: Vec<PoolId> = pools.iter().copied().collect();
        while !pools.is_empty() {
            pools.retain(|&pool| {
                let Some((id, choice)) = next(self, pool) else { return false };
                self.turn += 1;
                let job = self.jobs.get_mut(&id).expect("the choice came from this job");
                let attempt = job.start(&choice, self.turn, now);
                self.pools.occupy(choice.worker, id, attempt);
                out.push(Decision::Start { job: id, attempt, worker: choice.worker });
                true
            });
        }
    }

    fn next_for_slot(&self, pool: PoolId) -> Option<(JobId, Choice)> {
        let load = self.pools.load(pool, |job| self.jobs[&job].has_maps_left());
        if !load.has_free_slot() {
            return None;
        }
        self.neediest_first().find_map(|(id, job)| {
            let choice = match job.has_maps_left() {
                true => job.choose_map(&self.pools, pool),
                false if load.has_room_for_reducer() => job.choose_reducer(&self.pools, pool),
                false => None,
            };
            Some((id, choice?))
        })
    }

    fn next_early_reducer(&self, pool: PoolId) -> Option<(JobId, Choice)> {
        if !self.pools.load(pool, |job| self.jobs[&job].has_maps_left()).has_room_for_early_reducer() {
            return None;
        }
        self.neediest_first()
            .filter(|(_, job)| job.wants_early_reducers())
            .find_map(|(id, job)| Some((id, job.choose_reducer(&self.pools, pool)?)))
    }

    fn neediest_first(&self) -> impl Iterator<Item = (JobId, &Job)> {
        let mut jobs: Vec<_> = self.jobs.iter().filter(|(_, job)| job.has_pending()).collect();
        jobs.sort_by_key(|(_, job)| job.share());
        jobs.into_iter().map(|(&id, job)| (id, job))
    }
}
