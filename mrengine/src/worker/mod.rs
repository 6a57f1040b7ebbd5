//! The worker beside a datanode: takes the coordinator's orders, runs tasks in child processes, serves map output.

mod attempt;
mod channel;
mod child;
mod confine;
mod fetch;
mod folders;
mod hosted_job;
mod programs;
mod serve;
mod session;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dfs_client::{Credentials, FileSystem};
use dfs_protocol::{Config, NodeId, Result};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::child::run_if_task;
use self::folders::Folders;
use self::hosted_job::HostedJob;
use self::programs::Programs;
use crate::JobId;
use crate::coordinator::link::Link;
use crate::scheduler::{Node, PoolId};

/// How long a worker that stops waits for its tasks' processes and files to go.
const STOP_GRACE: Duration = Duration::from_secs(2);

/// How many tasks may run at once. Workers that are given clones of one value share that number between them.
#[derive(Debug, Clone)]
pub struct Slots {
    pool: PoolId,
    count: usize,
}

impl Slots {
    /// Room for `count` tasks.
    pub fn new(count: usize) -> Self {
        Self { pool: PoolId(fastrand::u64(..)), count }
    }
}

impl Default for Slots {
    /// One for each core.
    fn default() -> Self {
        Self::new(crate::local::slots())
    }
}

/// What a [`Worker`] needs to know of the datanode beside it.
pub struct WorkerOptions {
    /// The datanode's id, which names the worker's folder under `mapreduce.cluster.local.dir`.
    pub id: NodeId,
    /// The worker's own folders when that is not set, one for each disk. They are emptied at every start.
    pub dirs: Vec<PathBuf>,
    /// `HOST:PORT`, or several with commas between.
    pub namenodes: String,
    /// The datanode's `IP:PORT`, on which [`Worker::routes`] are served.
    pub address: String,
    /// The datanode's rack.
    pub rack: String,
    /// How many tasks it runs at once.
    pub slots: Slots,
    /// The server's settings.
    pub config: Config,
    /// What the node shows to the namenodes.
    pub credentials: Credentials,
}

/// Runs tasks for the cluster's coordinator. The program that holds it must start with [`run_if_task`].
#[derive(Clone)]
pub struct Worker(Arc<Host>);

struct Host {
    node: Node,
    folders: Folders,
    programs: Programs,
    all_are_trusted: bool,
    fs: FileSystem,
    coordinator: Link,
    dead_after: Duration,
    jobs: Mutex<HashMap<JobId, Arc<HostedJob>>>,
    /// One entry for each job that still has processes or files here.
    hosting: TaskTracker,
    registered: watch::Sender<bool>,
}

impl Worker {
    /// Clears away what an earlier worker left in its folders.
    pub fn new(options: WorkerOptions) -> Result<Self> {
        let WorkerOptions { id, dirs, namenodes, address, rack, slots, config, credentials } = options;
        let fs = FileSystem::new(Some(&namenodes), &config, credentials)?;
        Ok(Self(Arc::new(Host {
            node: Node { address, rack, pool: slots.pool, slots: slots.count },
            folders: Folders::new(id, dirs, &config)?,
            programs: Programs::default(),
            all_are_trusted: config.flag(confine::TRUSTED)?,
            coordinator: Link::new(&fs),
            fs,
            dead_after: dfs_protocol::reports::dead_after(&config)?,
            jobs: Mutex::default(),
            hosting: TaskTracker::new(),
            registered: watch::Sender::new(false),
        })))
    }

    /// The route that reducers fetch map output from.
    pub fn routes(&self) -> axum::Router {
        serve::router(self.0.clone())
    }

    /// Works until `shutdown` is cancelled, and then ends its tasks and removes their files.
    pub async fn run(&self, shutdown: CancellationToken) {
        session::attend(&self.0, shutdown).await;
        self.0.hosting.close();
        let _ = timeout(STOP_GRACE, self.0.hosting.wait()).await;
        let host = self.0.clone();
        let _ = spawn_blocking(move || host.folders.remove_all()).await;
    }

    /// Keeps the worker and its tasks told of the namenodes' addresses, for as long as those can change.
    pub async fn follow(&self, mut namenodes: watch::Receiver<Vec<String>>) {
        namenodes.mark_changed();
        while namenodes.changed().await.is_ok() {
            let addresses = namenodes.borrow_and_update().clone();
            addresses.iter().for_each(|address| self.0.fs.add_namenode(address));
            self.0.coordinator.set_addresses(addresses);
        }
    }

    /// Returns once a coordinator has taken this worker on.
    pub async fn registered(&self) {
        let _ = self.0.registered.subscribe().wait_for(|&registered| registered).await;
    }
}
