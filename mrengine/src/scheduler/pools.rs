//! The workers, grouped by the slots they share, and what runs on them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{AttemptId, JobId, TaskKind};

/// One session of one worker. A worker that restarts, or was given up for dead, comes back under another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct WorkerId(pub u64);

/// Names a set of slots. The workers of one process share one, as they share its cores.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct PoolId(pub u64);

/// Where a worker is and what it offers.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Node {
    /// `HOST:PORT` of the worker, which is also that of the datanode beside it.
    pub address: String,
    pub rack: String,
    pub pool: PoolId,
    pub slots: usize,
}

struct Worker {
    node: Node,
    listening: bool,
    running: Vec<(JobId, AttemptId)>,
}

#[derive(Default)]
pub(super) struct Pools {
    workers: BTreeMap<WorkerId, Worker>,
    members: BTreeMap<PoolId, Vec<WorkerId>>,
}

/// What one pool runs. Maps and reducers are bounded apart, so it never has more than three processes for each slot.
#[derive(Default)]
pub(super) struct Load {
    slots: usize,
    maps: usize,
    reducers: usize,
    /// Those of `reducers` that wait for maps.
    waiting: usize,
}

impl Load {
    pub fn has_free_slot(&self) -> bool {
        self.maps + self.reducers - self.waiting < self.slots
    }

    pub fn has_room_for_reducer(&self) -> bool {
        self.reducers < 2 * self.slots
    }

    pub fn has_room_for_early_reducer(&self) -> bool {
        self.reducers < self.slots
    }
}

impl Pools {
    pub fn join(&mut self, id: WorkerId, node: Node) {
        self.members.entry(node.pool).or_default().push(id);
        self.workers.insert(id, Worker { node, listening: true, running: Vec::new() });
    }

    pub fn leave(&mut self, id: WorkerId) {
        let Some(worker) = self.workers.remove(&id) else { return };
        let members = self.members.entry(worker.node.pool).or_default();
        members.retain(|&member| member != id);
        if members.is_empty() {
            self.members.remove(&worker.node.pool);
        }
    }

    pub fn set_listening(&mut self, id: WorkerId, listening: bool) {
        if let Some(worker) = self.workers.get_mut(&id) {
            worker.listening = listening;
        }
    }

    pub fn occupy(&mut self, id: WorkerId, job: JobId, attempt: AttemptId) {
        self.workers.get_mut(&id).expect("only live workers are chosen").running.push((job, attempt));
    }

    /// Frees the attempt's place, and returns the pool that has room again.
    pub fn release(&mut self, id: WorkerId, job: JobId, attempt: AttemptId) -> Option<PoolId> {
        let worker = self.workers.get_mut(&id)?;
        worker.running.retain(|&running| running != (job, attempt));
        Some(worker.node.pool)
    }

    pub fn ids(&self) -> impl Iterator<Item = PoolId> {
        self.members.keys().copied()
    }

    pub fn slots(&self) -> usize {
        self.members.values().map(|members| self.workers[&members[0]].node.slots).sum()
    }

    pub fn load(&self, pool: PoolId, has_maps_left: impl Fn(JobId) -> bool) -> Load {
        let mut load = Load::default();
        for (_, worker) in self.of(pool) {
            load.slots = worker.node.slots;
            for &(job, attempt) in &worker.running {
                match attempt.kind {
                    TaskKind::Map => load.maps += 1,
                    TaskKind::Reduce => {
                        load.reducers += 1;
                        load.waiting += usize::from(has_maps_left(job));
                    }
                }
            }
        }
        load
    }

    /// The pool's workers that can take a task, the least busy first.
    pub fn candidates(&self, pool: PoolId) -> Vec<(WorkerId, &Node)> {
        let mut workers: Vec<_> = self.of(pool).filter(|(_, worker)| worker.listening).collect();
        workers.sort_by_key(|(_, worker)| worker.running.len());
        workers.into_iter().map(|(id, worker)| (id, &worker.node)).collect()
    }

    /// Whether a worker outside `avoided` could take a task.
    pub fn has_other_than(&self, avoided: &[WorkerId]) -> bool {
        self.workers.iter().any(|(id, worker)| worker.listening && !avoided.contains(id))
    }

    fn of(&self, pool: PoolId) -> impl Iterator<Item = (WorkerId, &Worker)> {
        self.members.get(&pool).into_iter().flatten().map(|id| (*id, &self.workers[id]))
    }
}
