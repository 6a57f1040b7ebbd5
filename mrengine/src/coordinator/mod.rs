//! The coordinator: takes jobs over HTTP, hands their tasks to workers, and publishes their output.
//!
//! It runs beside the leading namenode and keeps nothing on a disk of its own. A successor finds the unfinished jobs
//! in the filesystem and runs them again.

mod board;
mod idempotency;
mod lifecycle;
pub(crate) mod link;
mod live_job;
mod metrics;
pub(crate) mod orders;
mod private_files;
mod records;
mod routes;
mod sessions;
pub(crate) mod shipped;
mod submission;
mod term;
mod timeline;

use std::sync::Arc;

use dfs_client::FileSystem;
use dfs_protocol::{Config, Error, ErrorKind, Guard, Result, now_ms};
use parking_lot::Mutex;
use tokio::sync::watch;

use self::term::{Settings, Term};

/// The job coordinator of one namenode. It answers only while [`run`](Self::run) sees that namenode lead.
#[derive(Clone)]
pub struct Coordinator {
    fs: FileSystem,
    guard: Guard,
    settings: Settings,
    term: Arc<Mutex<Option<Arc<Term>>>>,
}

impl Coordinator {
    /// A coordinator for the cluster at `namenodes`: `HOST:PORT`, or several with commas between.
    pub fn new(namenodes: &str, config: &Config, guard: &Guard) -> Result<Self> {
        let fs = FileSystem::new(Some(namenodes), config, guard.credentials())?;
        Ok(Self { fs, guard: guard.clone(), settings: Settings::new(config)?, term: Arc::default() })
    }

    /// `/api/v1/jobs`, and the routes that workers call.
    pub fn routes(&self) -> utoipa_axum::router::OpenApiRouter {
        routes::router(self.clone())
    }

    /// Coordinates while `leadership` holds a value, and starts afresh whenever that changes.
    pub async fn run<T: Clone + PartialEq>(&self, mut leadership: watch::Receiver<Option<T>>) {
        let mut last_term = 0;
        loop {
            let leading = leadership.borrow_and_update().clone();
            let term = leading.is_some().then(|| {
                last_term = now_ms().max(last_term + 1);
                Term::begin(last_term, self.fs.clone(), self.guard.clone(), self.settings.clone())
            });
            let _end_of_term = term.as_ref().map(|term| term.over.clone().drop_guard());
            *self.term.lock() = term;
            if leadership.wait_for(|now| *now != leading).await.is_err() {
                return;
            }
        }
    }

    fn term(&self) -> Result<Arc<Term>> {
        self.term.lock().clone().filter(|term| !term.over.is_cancelled()).ok_or_else(not_leading)
    }
}

fn not_leading() -> Error {
    Error::new(ErrorKind::Standby, "this namenode does not lead, so it runs no jobs")
}
