//! The scheduler's rules, one at a time.

use super::*;
use crate::TaskKind::{self, Map, Reduce};

pub(super) const POLICY: Policy =
    Policy { max_attempts: 4, duplicate_stragglers: true, timeout: Some(Duration::from_secs(600)) };

pub(super) fn job(number: u32) -> JobId {
    JobId { term: 1, number }
}

/// Worker `n` has a pool of its own, and stands in rack `n / 40`.
pub(super) fn node(n: u64, slots: usize) -> Node {
    Node { address: format!("node{n}"), rack: format!("/r{}", n / 40), pool: PoolId(n), slots }
}

pub(super) fn place(holders: &[u64]) -> Place {
    let (hosts, racks) = holders.iter().map(|&n| node(n, 0)).map(|node| (node.address, node.rack)).unzip();
    Place { hosts, racks }
}

pub(super) fn shape(maps: Vec<Place>, reducers: u32) -> Shape {
    Shape { maps, reducers, map_policy: POLICY, reduce_policy: POLICY, slow_start: 1.0 }
}

fn attempt(kind: TaskKind, task: u32, attempt: u32) -> AttemptId {
    AttemptId { kind, task, attempt }
}

#[derive(Default)]
struct Rig {
    scheduler: Scheduler,
    now: Duration,
}

impl Rig {
    fn new(workers: &[u64], slots: usize) -> Self {
        let mut rig = Self::default();
        for &n in workers {
            rig.send(Event::WorkerJoined(WorkerId(n), node(n, slots)));
        }
        rig
    }

    fn send(&mut self, event: Event) -> Vec<Decision> {
        self.scheduler.handle(event, self.now)
    }

    fn submit(&mut self, number: u32, maps: usize, reducers: u32) -> Vec<Decision> {
        self.send(Event::Submitted(job(number), shape(vec![Place::default(); maps], reducers)))
    }

    fn exit(&mut self, attempt: AttemptId, succeeded: bool) -> Vec<Decision> {
        self.send(Event::Exited { job: job(1), attempt, succeeded })
    }

    fn tick_at(&mut self, seconds: u64) -> Vec<Decision> {
        self.now = Duration::from_secs(seconds);
        self.send(Event::Tick)
    }
}

fn starts(decisions: &[Decision]) -> Vec<(AttemptId, u64)> {
    let start = |decision: &Decision| match *decision {
        Decision::Start { attempt, worker, .. } => Some((attempt, worker.0)),
        _ => None,
    };
    decisions.iter().filter_map(start).collect()
}

fn verdict(decisions: &[Decision]) -> Option<Verdict> {
    decisions.iter().find_map(|decision| match decision {
        Decision::Ended { verdict, .. } => Some(*verdict),
        _ => None,
    })
}

#[test]
fn a_map_runs_on_its_blocks_node_else_on_its_rack_else_anywhere() {
    let mut rig = Rig::new(&[0, 40, 80], 1);
    let maps = vec![place(&[200]), place(&[41]), place(&[80])];
    let started = starts(&rig.send(Event::Submitted(job(1), shape(maps, 0))));
    assert_eq!(started, [(attempt(Map, 2, 0), 80), (attempt(Map, 1, 0), 40), (attempt(Map, 0, 0), 0)]);
}

#[test]
fn a_freed_slot_goes_to_the_job_that_holds_fewest() {
    let mut rig = Rig::new(&[0], 4);
    rig.submit(1, 100, 0);
    assert_eq!(starts(&rig.submit(2, 100, 0)), []);
    let takers = [0, 1, 2].map(|task| match rig.exit(attempt(Map, task, 0), true).pop() {
        Some(Decision::Start { job, .. }) => job.number,
        other => panic!("{other:?}"),
    });
    assert_eq!(takers, [2, 2, 1]);
}

#[test]
fn a_failed_task_moves_to_another_worker_until_its_attempts_are_used_up() {
    let mut rig = Rig::new(&[0, 1], 1);
    assert_eq!(starts(&rig.submit(1, 1, 0)), [(attempt(Map, 0, 0), 0)]);
    assert_eq!(starts(&rig.exit(attempt(Map, 0, 0), false)), [(attempt(Map, 0, 1), 1)]);
    for failed in [1, 2] {
        assert_eq!(starts(&rig.exit(attempt(Map, 0, failed), false)).len(), 1);
    }
    assert_eq!(verdict(&rig.exit(attempt(Map, 0, 3), false)), Some(Verdict::Failed(attempt(Map, 0, 3))));
}

#[test]
fn lost_map_output_is_made_again_but_counted_once() {
    let mut rig = Rig::new(&[0, 1], 1);
    rig.submit(1, 2, 1);
    rig.exit(attempt(Map, 0, 0), true);
    rig.send(Event::WorkerLost(WorkerId(0)));
    assert_eq!(starts(&rig.exit(attempt(Map, 1, 0), true)), [(attempt(Map, 0, 1), 1)]);
    let again = rig.exit(attempt(Map, 0, 1), true);
    assert!(!again.iter().any(|decision| matches!(decision, Decision::Won { .. })), "{again:?}");
    assert_eq!(starts(&again), [(attempt(Reduce, 0, 0), 1)]);
}

#[test]
fn a_waiting_reducer_leaves_the_only_slot_to_a_map_that_must_run_again() {
    let mut rig = Rig::new(&[0], 1);
    rig.submit(1, 1, 1);
    assert_eq!(starts(&rig.exit(attempt(Map, 0, 0), true)), [(attempt(Reduce, 0, 0), 0)]);
    let unreadable = || Event::OutputUnreadable { job: job(1), attempt: attempt(Map, 0, 0) };
    assert_eq!(starts(&rig.send(unreadable())), [(attempt(Map, 0, 1), 0)]);
    assert_eq!(rig.send(unreadable()), []);
}

#[test]
fn a_straggler_gets_one_rival_and_the_loser_is_stopped() {
    let mut rig = Rig::new(&[0, 1], 1);
    rig.submit(1, 2, 0);
    rig.tick_at(1);
    rig.exit(attempt(Map, 0, 0), true);
    assert_eq!(rig.tick_at(2), []);
    assert_eq!(starts(&rig.tick_at(10)), [(attempt(Map, 1, 1), 0)]);
    assert_eq!(rig.tick_at(20), []);
    let end = rig.exit(attempt(Map, 1, 1), true);
    assert!(end.contains(&Decision::Stop { job: job(1), attempt: attempt(Map, 1, 0), worker: WorkerId(1) }));
    assert_eq!(verdict(&end), Some(Verdict::Succeeded));
    assert_eq!(rig.exit(attempt(Map, 1, 0), true), [Decision::Drained { job: job(1) }]);
}

#[test]
fn a_rival_that_straggles_too_gets_the_last_one() {
    let mut rig = Rig::new(&[0, 1, 2, 3], 1);
    rig.submit(1, 2, 0);
    rig.exit(attempt(Map, 0, 0), true);
    assert_eq!([10, 11, 20, 30].map(|seconds| starts(&rig.tick_at(seconds)).len()), [1, 0, 1, 0]);
}

#[test]
fn only_a_silent_attempt_times_out() {
    let mut rig = Rig::new(&[0], 2);
    rig.submit(1, 2, 0);
    rig.tick_at(500);
    for (task, activity) in [(0, 0), (1, 7)] {
        rig.send(Event::Progressed { job: job(1), attempt: attempt(Map, task, 0), activity, fraction: 0.5 });
    }
    let (job, attempt, fault) = (job(1), attempt(Map, 0, 0), Fault::Silent(Duration::from_secs(600)));
    let expected = [Decision::Stop { job, attempt, worker: WorkerId(0) }, Decision::Failed { job, attempt, fault }];
    assert_eq!(rig.tick_at(601), expected);
}

#[test]
fn a_killed_job_starts_nothing_more_and_is_forgotten_once_its_attempts_exit() {
    let mut rig = Rig::new(&[0], 1);
    rig.submit(1, 5, 1);
    assert_eq!(verdict(&rig.send(Event::Killed(job(1)))), Some(Verdict::Killed));
    assert_eq!(rig.exit(attempt(Map, 0, 0), false), [Decision::Drained { job: job(1) }]);
}
