//! Runs the real scheduler over a simulated cluster with seeded faults, and checks each of its decisions.

use std::collections::{HashMap, HashSet};

use super::tests::{job, node, place, shape};
use super::*;
use crate::TaskKind;

const SECOND: Duration = Duration::from_secs(1);
const RACK: u64 = 40;

/// Of a hundred attempts, how many meet each fault.
#[derive(Clone, Copy)]
struct Faults {
    crash: u32,
    hang: u32,
    crawl: u32,
}

#[derive(Default)]
struct SimulatedJob {
    maps: usize,
    reducers: usize,
    /// The worker that holds each map's latest output.
    outputs: HashMap<u32, WorkerId>,
    placed: HashMap<AttemptId, WorkerId>,
    /// Reducers that have yet to fetch.
    waiting: Vec<AttemptId>,
    won: HashSet<(TaskKind, u32)>,
    ending: Option<(Verdict, Tally)>,
    drained: bool,
}

struct World {
    scheduler: Scheduler,
    rng: fastrand::Rng,
    faults: Faults,
    slots: usize,
    now: Duration,
    agenda: BTreeMap<(Duration, u64), Event>,
    planned: u64,
    /// The live workers, and what runs on each.
    workers: HashMap<WorkerId, HashSet<(JobId, AttemptId)>>,
    jobs: BTreeMap<JobId, SimulatedJob>,
}

impl World {
    fn new(seed: u64, nodes: u64, slots: usize, faults: Faults) -> Self {
        println!("seed {seed}");
        let (scheduler, now, agenda, workers, jobs) = Default::default();
        let rng = fastrand::Rng::with_seed(seed);
        let mut world = Self { scheduler, rng, faults, slots, now, agenda, planned: 0, workers, jobs };
        (0..nodes).for_each(|n| world.plan(Duration::ZERO, Event::WorkerJoined(WorkerId(n), node(n, slots))));
        world.plan(SECOND, Event::Tick);
        world
    }

    fn plan(&mut self, delay: Duration, event: Event) {
        self.planned += 1;
        self.agenda.insert((self.now + delay, self.planned), event);
    }

    /// Each block has one replica on any node, and two on one other rack.
    fn submit(&mut self, delay: Duration, nodes: u64, maps: usize, reducers: u32) -> JobId {
        let id = job(self.jobs.len() as u32);
        let places = (0..maps).map(|_| {
            let (first, second) = (self.rng.u64(..nodes), self.rng.u64(..nodes));
            place(&[first, second, second / RACK * RACK + self.rng.u64(..RACK)])
        });
        let mut shape = Shape { slow_start: 0.05, ..shape(places.collect(), reducers) };
        for policy in [&mut shape.map_policy, &mut shape.reduce_policy] {
            (policy.max_attempts, policy.timeout) = (12, Some(200 * SECOND));
        }
        self.jobs.insert(id, SimulatedJob { maps, reducers: reducers as usize, ..SimulatedJob::default() });
        self.plan(delay, Event::Submitted(id, shape));
        id
    }

    fn run(&mut self) {
        while self.jobs.values().any(|job| !job.drained) {
            let ((now, _), event) = self.agenda.pop_first().expect("the next tick is always planned");
            assert!(now < 20_000 * SECOND, "the jobs never end");
            self.now = now;
            self.happen(&event);
            for decision in self.scheduler.handle(event, now) {
                self.obey(decision);
            }
        }
        assert!(self.workers.values().all(HashSet::is_empty), "an attempt outlived its job");
    }

    fn happen(&mut self, event: &Event) {
        match *event {
            Event::Tick => self.plan(SECOND, Event::Tick),
            Event::WorkerJoined(id, _) => drop(self.workers.insert(id, HashSet::new())),
            Event::WorkerLost(id) => {
                self.workers.remove(&id);
                self.jobs.values_mut().for_each(|job| job.outputs.retain(|_, holder| *holder != id));
            }
            Event::Exited { job, attempt, .. } => {
                let worker = self.jobs[&job].placed[&attempt];
                self.workers.get_mut(&worker).map(|running| running.remove(&(job, attempt)));
            }
            _ => {}
        }
    }

    fn obey(&mut self, decision: Decision) {
        match decision {
            Decision::Start { job: id, attempt, worker } => {
                let running = self.workers.get_mut(&worker).expect("a task was sent to a dead worker");
                running.insert((id, attempt));
                let maps = running.iter().filter(|(_, attempt)| attempt.kind == TaskKind::Map).count();
                assert!(maps <= self.slots && running.len() <= 3 * self.slots, "{worker:?} is overloaded");
                let job = self.job(id);
                assert!(job.ending.is_none(), "{id} has ended");
                job.placed.insert(attempt, worker);
                match attempt.kind == TaskKind::Reduce && job.outputs.len() < job.maps {
                    true => job.waiting.push(attempt),
                    false => self.work(id, attempt),
                }
            }
            Decision::Stop { job, attempt, .. } => {
                self.plan(SECOND / 10, Event::Exited { job, attempt, succeeded: false });
            }
            Decision::Won { job, attempt } => {
                assert!(self.job(job).won.insert((attempt.kind, attempt.task)), "{attempt} is a second winner");
            }
            Decision::OutputReady { job: id, attempt, worker } => {
                let job = self.job(id);
                job.outputs.insert(attempt.task, worker);
                if job.outputs.len() == job.maps {
                    std::mem::take(&mut job.waiting).into_iter().for_each(|reducer| self.work(id, reducer));
                }
            }
            Decision::Failed { .. } => {}
            Decision::Ended { job: id, verdict, tally } => {
                let job = self.job(id);
                assert!(job.ending.replace((verdict, tally)).is_none(), "{id} ended twice");
                assert!(verdict != Verdict::Succeeded || job.won.len() == job.maps + job.reducers);
            }
            Decision::Drained { job } => self.job(job).drained = true,
        }
    }

    fn work(&mut self, job: JobId, attempt: AttemptId) {
        let (Faults { crash, hang, crawl }, luck) = (self.faults, self.rng.u32(..100));
        let usual = Duration::from_millis(self.rng.u64(8_000..12_000));
        if luck >= hang {
            let time = if luck < hang + crawl { 15 * usual } else { usual };
            self.plan(time, Event::Exited { job, attempt, succeeded: luck < 100 - crash });
        }
    }

    fn job(&mut self, id: JobId) -> &mut SimulatedJob {
        self.jobs.get_mut(&id).expect("it was submitted")
    }
}

#[test]
fn jobs_end_whatever_crashes_hangs_or_is_lost() {
    for seed in 0..150 {
        let (nodes, slots) = (1 + seed % 6, 1 + seed as usize % 4);
        let mut world = World::new(seed, nodes, slots, Faults { crash: 10, hang: 3, crawl: 5 });
        for n in 0..4 {
            let (delay, maps, reducers) = (world.rng.u32(..60) * SECOND, world.rng.usize(..20), world.rng.u32(..5));
            world.submit(delay, nodes, maps, reducers);
            // Each death is followed by a birth, so the cluster never stays empty.
            let death = world.rng.u32(1..200) * SECOND;
            world.plan(death, Event::WorkerLost(WorkerId(n)));
            world.plan(death + SECOND, Event::WorkerJoined(WorkerId(nodes + 4 + n), node(nodes + 4 + n, slots)));
        }
        let doomed = world.submit(SECOND, nodes, 500, 2);
        world.plan(30 * SECOND, Event::Killed(doomed));
        world.run();
        for (&id, job) in &world.jobs {
            let expected = if id == doomed { Verdict::Killed } else { Verdict::Succeeded };
            assert_eq!(job.ending.map(|(verdict, _)| verdict), Some(expected), "{id}");
        }
    }
}

/// `DFS_SIMULATED_MAPS` sets the size of the job.
#[test]
fn a_thousand_nodes_lose_a_rack_in_the_middle_of_a_job() {
    const NODES: u64 = 1000;
    let maps = std::env::var("DFS_SIMULATED_MAPS").map_or(12_000, |maps| maps.parse().unwrap());
    let mut world = World::new(7, NODES, 2, Faults { crash: 1, hang: 0, crawl: 1 });
    let id = world.submit(Duration::ZERO, NODES, maps, 200);
    let ideal = 10 * SECOND * (maps as u32 / 2000 + 1);
    (3 * RACK..4 * RACK).for_each(|n| world.plan(ideal / 2, Event::WorkerLost(WorkerId(n))));
    world.run();

    let (verdict, tally) = world.jobs[&id].ending.unwrap();
    println!("{tally:?} in {:?}, where {ideal:?} is ideal", world.now);
    assert_eq!(verdict, Verdict::Succeeded);
    let launched = tally.launched[0] as usize;
    assert!(launched > maps + maps / 100, "the rack's map output was not made again");
    assert!(launched < maps + maps / 10 && tally.locality[0] as usize > launched * 9 / 10);
    assert!(world.now < ideal * 5 / 4 + 100 * SECOND, "stragglers held the job up");
}
