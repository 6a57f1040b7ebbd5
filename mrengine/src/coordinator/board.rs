//! Joins the scheduler to the world: workers' news become its events, and its decisions become their orders.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::live_job::{LiveJob, Stage};
use super::orders::{Bulletin, MapOutput, News, Order, Orders, Poll};
use super::sessions::Session;
use super::shipped;
use crate::scheduler::{Decision, Event, Scheduler, Shape, WorkerId};
use crate::{AttemptId, AttemptLog, JobId, JobStatus, TaskKind};

pub(super) struct Board {
    scheduler: Scheduler,
    started: Instant,
    dead_after: Duration,
    sessions: HashMap<WorkerId, Session>,
    jobs: HashMap<JobId, LiveJob>,
    /// Finished jobs with attempts that have yet to exit. The sender is dropped when they have.
    lingering: HashMap<JobId, watch::Sender<()>>,
}

impl Board {
    pub fn new(dead_after: Duration) -> Self {
        let (sessions, jobs, lingering) = Default::default();
        Self { scheduler: Scheduler::default(), started: Instant::now(), dead_after, sessions, jobs, lingering }
    }

    /// How many tasks run at once. Before any worker has come, plans are made for this machine.
    pub fn slots(&self) -> usize {
        Some(self.scheduler.slots()).filter(|&slots| slots > 0).unwrap_or_else(crate::local::slots)
    }

    pub fn job(&self, id: JobId) -> Option<&LiveJob> {
        self.jobs.get(&id)
    }

    pub fn job_count(&self) -> usize {
        self.jobs.len()
    }

    pub fn statuses(&self) -> Vec<JobStatus> {
        self.jobs.values().map(LiveJob::status).collect()
    }

    /// The paths of the shipped files that these jobs need, if all of them are known here.
    pub fn shipped_files(&self, jobs: &[JobId]) -> Option<HashSet<String>> {
        let jobs: Vec<_> = jobs.iter().map(|id| self.jobs.get(id)).collect::<Option<_>>()?;
        Some(jobs.iter().flat_map(|job| job.submission.shipped_files()).map(|digest| shipped::path(&digest)).collect())
    }

    pub fn add(&mut self, mut job: LiveJob, shape: Shape) {
        let id = job.id();
        if self.sessions.is_empty() {
            job.warn("no worker has joined yet, so the job waits; datanodes with --slots 0 run no tasks".to_owned());
        }
        self.jobs.insert(id, job);
        self.handle(Event::Submitted(id, shape));
    }

    pub fn kill(&mut self, id: JobId) {
        self.handle(Event::Killed(id));
    }

    /// The final status of an ended job, its logs, and the attempts whose files are its output.
    pub fn outcome(&self, id: JobId) -> (JobStatus, Vec<AttemptLog>, Vec<AttemptId>) {
        self.jobs[&id].outcome()
    }

    /// Forgets a job that is in the history, and wakes those who wait for it.
    pub fn finish(&mut self, id: JobId) -> watch::Receiver<()> {
        let (sender, exited) = watch::channel(());
        if self.jobs.remove(&id).is_some_and(|job| job.stage.send_replace(Stage::Finished) < Stage::Drained) {
            self.lingering.insert(id, sender);
        }
        exited
    }

    pub fn tick(&mut self) {
        self.lose_workers("has fallen silent", |session, dead_after| session.last_heard.elapsed() > dead_after);
        self.handle(Event::Tick);
    }

    /// Notes a poll. Returns its session, which is a new one if the worker is not known, and that session's orders.
    pub fn poll(&mut self, poll: &Poll) -> (WorkerId, watch::Receiver<u64>) {
        let known = poll.session.filter(|id| self.sessions.contains_key(id));
        let id = known.unwrap_or_else(|| {
            self.lose_workers("has started afresh", |session, _| session.node.address == poll.node.address);
            let id = WorkerId(fastrand::u64(..));
            self.sessions.insert(id, Session::new(poll.node.clone()));
            self.handle(Event::WorkerJoined(id, poll.node.clone()));
            id
        });
        self.set_listening(id, true);
        let session = self.sessions.get_mut(&id).expect("it was found or made above");
        session.last_heard = Instant::now();
        (id, session.issued())
    }

    pub fn orders(&mut self, id: WorkerId, received: u64) -> Orders {
        let orders = self.sessions.get_mut(&id).map(|session| session.orders_after(received));
        Orders { session: id, orders: orders.unwrap_or_default() }
    }

    pub fn set_listening(&mut self, id: WorkerId, listening: bool) {
        if let Some(session) = self.sessions.get_mut(&id)
            && std::mem::replace(&mut session.listening, listening) != listening
        {
            self.handle(Event::WorkerListening(id, listening));
        }
    }

    pub fn hear(&mut self, Bulletin { session, news }: Bulletin) {
        for item in news {
            if !self.sessions.contains_key(&session) {
                return;
            }
            let event = match item {
                News::Progress { job, attempt, snapshot, stderr } => {
                    let (activity, fraction) = (snapshot.ticks, snapshot.fraction);
                    self.with_job(job, |job| job.progressed(attempt, snapshot, stderr));
                    Event::Progressed { job, attempt, activity, fraction }
                }
                News::Exited { job, attempt, result, stderr } => {
                    let succeeded = result.is_ok();
                    self.with_job(job, |job| job.exited(attempt, result, stderr));
                    Event::Exited { job, attempt, succeeded }
                }
                News::Unreadable { job, attempt, cause } => {
                    self.with_job(job, |job| job.last_fetch_error = cause);
                    Event::OutputUnreadable { job, attempt }
                }
                News::Leaving => return self.lose_worker(session, "has stopped"),
            };
            self.handle(event);
        }
    }

    fn lose_workers(&mut self, cause: &str, is_lost: impl Fn(&Session, Duration) -> bool) {
        let lost = self.sessions.iter().filter(|(_, session)| is_lost(session, self.dead_after));
        for id in lost.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.lose_worker(id, cause);
        }
    }

    fn lose_worker(&mut self, id: WorkerId, cause: &str) {
        let Some(session) = self.sessions.remove(&id) else { return };
        for &job in session.jobs.keys() {
            tracing::warn!("worker {} {cause}; its tasks of {job} run elsewhere", session.node.address);
            self.with_job(job, |job| job.lose_worker(&session.node.address, cause));
        }
        self.handle(Event::WorkerLost(id));
    }

    fn with_job(&mut self, id: JobId, act: impl FnOnce(&mut LiveJob)) {
        self.jobs.get_mut(&id).map(act);
    }

    fn handle(&mut self, event: Event) {
        for decision in self.scheduler.handle(event, self.started.elapsed()) {
            match decision {
                Decision::Start { job, attempt, worker } => self.start(job, attempt, worker),
                Decision::Stop { job, attempt, worker } => {
                    self.with_job(job, |job| job.stopping(attempt));
                    self.sessions.entry(worker).and_modify(|session| session.send(Order::Stop(job, attempt)));
                }
                Decision::Won { job, attempt } => self.with_job(job, |job| job.won(attempt)),
                Decision::OutputReady { job, attempt, worker } => self.announce(job, attempt, worker),
                Decision::Failed { job, attempt, fault } => self.with_job(job, |job| job.failed(attempt, fault)),
                Decision::Ended { job, verdict, tally } => self.with_job(job, |job| job.end(verdict, tally)),
                Decision::Drained { job } => {
                    self.with_job(job, |job| _ = job.stage.send_replace(Stage::Drained));
                    self.lingering.remove(&job);
                    for session in self.sessions.values_mut() {
                        if session.jobs.remove(&job).is_some() {
                            session.send(Order::Forget(job));
                        }
                    }
                }
            }
        }
    }

    fn start(&mut self, id: JobId, attempt: AttemptId, worker: WorkerId) {
        let (Some(job), Some(session)) = (self.jobs.get_mut(&id), self.sessions.get_mut(&worker)) else { return };
        if !session.jobs.contains_key(&id) {
            session.send(Order::Prepare(job.brief.clone()));
        }
        let told = session.jobs.entry(id).or_default();
        if attempt.kind == TaskKind::Reduce {
            told.get_or_insert(0);
        }
        session.send_outputs(id, &job.outputs);
        session.send(Order::Start(id, Box::new(job.start(attempt, &session.node))));
    }

    fn announce(&mut self, id: JobId, attempt: AttemptId, worker: WorkerId) {
        let (Some(job), Some(holder)) = (self.jobs.get_mut(&id), self.sessions.get(&worker)) else { return };
        let path = job.last_success.as_ref().map(|success| success.map_output.clone()).unwrap_or_default();
        job.outputs.push(MapOutput { attempt, address: holder.node.address.clone(), pool: holder.node.pool, path });
        self.sessions.values_mut().for_each(|session| session.send_outputs(id, &job.outputs));
    }
}
