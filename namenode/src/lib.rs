//! The dfs namenode: namespace, block map and replicated log.
//!
//! This file joins the parts. [`Namenode`] exports services and routes, and leaves sockets to its owner.

mod cluster;
mod log;
pub mod namespace;
mod rpc;
mod store;

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use dfs_protocol::rpc::RpcService;
use dfs_protocol::{ClusterId, Config, Context, DataDir, Error, Result, Secret};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::cluster::Cluster;
use self::log::{Log, LogOptions};
use self::rpc::ClientService;

const ROLE: &str = "namenode";
const FORMAT: u32 = 1;

/// What a namenode is started with.
pub struct NamenodeOptions {
    /// Where the metadata is kept. An empty or missing directory is formatted.
    pub dir: PathBuf,
    pub config: Config,
    /// The `HOST:PORT` at which others reach it.
    pub address: String,
}

/// A running namenode.
pub struct Namenode {
    log: Log,
    cluster: Cluster,
    clients: Arc<ClientService>,
    secret: Secret,
    cluster_id: ClusterId,
    shutdown: CancellationToken,
    tasks: TaskTracker,
    _dir: DataDir,
}

impl Namenode {
    /// Loads the metadata, and returns once it can be served. It does not wait for datanodes.
    pub async fn start(NamenodeOptions { dir, config, address }: NamenodeOptions) -> Result<Self> {
        let mut dir = DataDir::open(dir, ROLE, FORMAT)?;
        let (cluster_id, node) = (dir.cluster().unwrap_or_else(ClusterId::random), dir.node());
        if dir.cluster().is_none() {
            dir.join(cluster_id, node)?;
        }
        let secret = Secret::load_or_create(&dir.path().join("secret"))?;
        let log = Log::open(LogOptions::new(dir.path(), cluster_id, node, address, &config)?).await;
        let log = log.about(format_args!("cannot load the metadata in {}", dir.path().display()))?;
        let cluster = Cluster::new(log.clone(), cluster_id, secret.clone(), &config)?;
        let clients = ClientService::new(log.clone(), cluster.clone(), cluster_id, secret.block_key(), &config)?;

        let (shutdown, tasks) = (CancellationToken::new(), TaskTracker::new());
        tasks.spawn(cluster.clone().run(shutdown.clone()));
        tasks.spawn(clients.clone().run(shutdown.clone()));
        tasks.close();
        Ok(Self { log, cluster, clients, secret, cluster_id, shutdown, tasks, _dir: dir })
    }

    /// Hadoop's ClientProtocol.
    pub fn rpc(&self) -> Arc<dyn RpcService> {
        self.clients.clone()
    }

    /// What datanodes and operators call.
    pub fn routes(&self) -> Router {
        self.cluster.routes()
    }

    /// Holds a term while this namenode leads in it.
    pub fn leadership(&self) -> watch::Receiver<Option<u64>> {
        self.log.leadership()
    }

    /// The cluster's secret.
    pub fn secret(&self) -> &Secret {
        &self.secret
    }

    /// The cluster that it serves.
    pub fn cluster_id(&self) -> ClusterId {
        self.cluster_id
    }

    /// Returns, with the cause, only if the namenode can serve no longer.
    pub async fn failed(&self) -> Error {
        self.log.failed().await
    }

    /// Stops its work, and leaves the metadata so that the next start is quick.
    pub async fn stop(&self) {
        self.shutdown.cancel();
        self.tasks.wait().await;
        self.log.stop().await;
    }
}
