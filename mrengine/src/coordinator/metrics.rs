//! The coordinator's metrics, which only the leader has.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use dfs_protocol::metrics::{Observed, Scrape};
use futures_util::future::BoxFuture;

use super::Coordinator;
use crate::JobState::{self, Failed, Killed, Queued, Running, Succeeded};

/// How many jobs have finished in this term, by state.
#[derive(Default)]
pub(super) struct Finished([AtomicU64; Killed as usize + 1]);

impl Finished {
    pub fn add(&self, state: JobState) {
        self.0[state as usize].fetch_add(1, Relaxed);
    }
}

impl Observed for Coordinator {
    fn measure<'a>(&'a self, scrape: &'a mut Scrape) -> BoxFuture<'a, ()> {
        if let Ok(term) = self.term() {
            let jobs = term.board.lock().statuses();
            let now = |state| jobs.iter().filter(|job| job.state == state).count() as u64;
            scrape.gauges("jobs", "Unfinished jobs", &[("queued", now(Queued)), ("running", now(Running))]);
            let ended = [("succeeded", Succeeded), ("failed", Failed), ("killed", Killed)];
            let ended = ended.map(|(name, state)| (name, term.finished.0[state as usize].load(Relaxed)));
            scrape.counters("jobs_finished", "Jobs that have ended under this leader", &ended);
            let tasks = jobs.iter().map(|job| u64::from(job.maps.running + job.reducers.running)).sum();
            scrape.gauge("tasks_running", "Attempts that run now", tasks);
        }
        Box::pin(async {})
    }
}
