//! The dfs namenode: namespace, block map and replicated log.
//!
//! This file joins the parts. [`Namenode`] exports services and routes, and leaves sockets to its owner.

mod admin;
mod block_map;
mod cluster;
mod group;
mod log;
mod namespace;
mod repair;
mod rpc;
mod store;

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use dfs_protocol::rpc::RpcService;
use dfs_protocol::{ClusterId, Config, Context, DataDir, Error, Guard, Result};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use utoipa_axum::router::OpenApiRouter;

use self::admin::{Admin, Tokens};
pub use self::admin::{restore, verify_backup};
use self::cluster::Cluster;
pub use self::group::{Lobby, go_alone};
use self::log::{Log, LogOptions, Wire};
use self::repair::Repair;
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
    /// The `HOST:PORT` of each member of its group, itself included, or none if it starts alone. An empty directory
    /// with peers has to pass through the [`Lobby`].
    pub peers: Vec<String>,
    /// Every other `HOST:PORT` at which clients may know it, for their token files.
    pub aliases: Vec<String>,
    pub guard: Guard,
}

/// A running namenode.
pub struct Namenode {
    log: Log,
    wire: Wire,
    routes: OpenApiRouter,
    admin: Arc<Admin>,
    clients: Arc<ClientService>,
    guard: Guard,
    cluster_id: ClusterId,
    shutdown: CancellationToken,
    tasks: TaskTracker,
    _dir: DataDir,
}

impl Namenode {
    /// Loads the metadata, and returns once it can be served. It does not wait for datanodes.
    pub async fn start(
        NamenodeOptions { dir, config, address, peers, aliases, guard }: NamenodeOptions,
    ) -> Result<Self> {
        let mut dir = DataDir::open(dir, ROLE, FORMAT)?;
        let (cluster_id, node) = (dir.cluster().unwrap_or_else(ClusterId::random), dir.node());
        let secret = guard.secret_or_create(&dir.path().join("secret"))?;
        guard.audit_to(dir.path().join("audit.log"), &config)?;
        let options = LogOptions::new(dir.path(), cluster_id, node, address.clone(), &config)?;
        let (founding, wire) = (dir.cluster().is_none() && peers.is_empty(), Wire::new(&guard, &address));
        let log = Log::open(options.founding(founding).among(peers, wire.clone())).await;
        let log = log.about(format_args!("cannot load the metadata in {}", dir.path().display()))?;
        // Only now, so that a directory which names a cluster and has no log has lost it.
        if dir.cluster().is_none() {
            dir.join(cluster_id, node)?;
        }
        let cluster = Cluster::new(log.clone(), cluster_id, guard.clone(), &config)?;
        let clients = ClientService::new(log.clone(), cluster.clone(), cluster_id, secret.block_key(), &config)?;
        let repair = Arc::new(Repair::new(log.clone(), cluster.clone(), dir.path().join("datanodes.json"), &config)?);

        let (shutdown, tasks) = (CancellationToken::new(), TaskTracker::new());
        tasks.spawn(cluster.clone().run(shutdown.clone()));
        tasks.spawn(clients.clone().run(shutdown.clone()));
        tasks.spawn(shutdown.clone().run_until_cancelled_owned({
            let (repair, clients) = (repair.clone(), clients.clone());
            async move { repair.run(|| clients.in_safe_mode()).await }
        }));
        tasks.spawn(shutdown.clone().run_until_cancelled_owned(log.clone().tend()));
        let tokens =
            Tokens { log: log.clone(), guard: guard.clone(), names: [vec![address.clone()], aliases].concat() };
        let readings = Default::default();
        let admin = Arc::new(Admin {
            log: log.clone(),
            cluster: cluster.clone(),
            repair,
            clients: clients.clone(),
            address,
            readings,
        });
        tasks.spawn(shutdown.clone().run_until_cancelled_owned(admin.clone().sample_throughput()));
        tasks.close();
        let routes = admin.clone().routes().merge(cluster.routes().into()).merge(tokens.routes());
        let routes = routes.merge(log.routes().into()).merge(group::routes(log.clone(), guard.clone()));
        Ok(Self { log, wire, routes, admin, clients, guard, cluster_id, shutdown, tasks, _dir: dir })
    }

    /// Hadoop's ClientProtocol.
    pub fn rpc(&self) -> Arc<dyn RpcService> {
        self.clients.clone()
    }

    /// What datanodes and operators call.
    pub fn routes(&self) -> OpenApiRouter {
        self.routes.clone()
    }

    /// Makes `routes`, which are all that this node answers, reach the leader when it is another member.
    pub fn forwarding(&self, routes: Router) -> Router {
        group::forwarding(routes, self.log.clone(), self.wire.clone())
    }

    /// Has another member lead, if this one does. Call it before a stop, while this one's port still answers.
    pub async fn hand_over(&self) {
        self.log.hand_over().await;
    }

    /// Holds a term while this namenode leads in it.
    pub fn leadership(&self) -> watch::Receiver<Option<u64>> {
        self.log.leadership()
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
        self.guard.flush_audit();
        self.log.stop().await;
    }
}
