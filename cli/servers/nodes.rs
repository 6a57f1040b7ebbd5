//! Joins the crates into nodes: a namenode with its coordinator, a datanode with its worker.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use dfs_client::FileSystem;
use dfs_datanode::{Datanode, DatanodeOptions};
use dfs_mrengine::Coordinator;
use dfs_mrengine::worker::{Slots, Worker, WorkerOptions};
use dfs_namenode::{Lobby, Namenode, NamenodeOptions};
use dfs_protocol::{Config, Context, Error, Guard, Listener, Services, resolve};
use futures_util::future::{FutureExt, LocalBoxFuture, try_join_all};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use super::trust::{names_of, public_address, widest};
use super::{ClusterArgs, DEFAULT_RACK, DatanodeArgs, NamenodeArgs};

const DEFAULT_DATANODES: usize = 3;
const HOSTNAME: &str = "dfs.datanode.hostname";
/// An empty namenode says that it is ready after this long, since its peers may be started only once it has.
const LOBBY_SILENCE: Duration = Duration::from_secs(1);

/// The nodes that this process runs.
pub struct Nodes {
    config: Config,
    /// How to stop each part, in the order that the parts started.
    stops: RefCell<Vec<LocalBoxFuture<'static, ()>>>,
    failure: Arc<SetOnce<Error>>,
    announced: Cell<bool>,
}

impl Nodes {
    pub fn new(config: Config) -> Self {
        Self { config, stops: RefCell::default(), failure: Arc::default(), announced: Cell::default() }
    }

    /// Prints the `ready` line, once.
    pub fn announce(&self, address: &str) {
        if !self.announced.replace(true) {
            println!("ready {address}");
        }
    }

    /// Answers an empty namenode's peers until it has formed or joined a group with them.
    async fn wait_in(&self, lobby: Lobby<'_>, listener: &Listener) -> Result<()> {
        let over = CancellationToken::new();
        let _closes_connections = over.clone().drop_guard();
        let services = lobby.services();
        let answering = async {
            tokio::join!(listener.serve(services, over), async {
                tokio::time::sleep(LOBBY_SILENCE).await;
                self.announce(&format!("hdfs://{}", listener.address()));
            })
        };
        tokio::select! {
            formed = lobby.wait() => Ok(formed?),
            _ = answering => unreachable!("nothing cancels it"),
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Starts a namenode, and gives its first address.
    pub async fn start_namenode(&self, args: NamenodeArgs, guard: &Guard) -> Result<SocketAddr> {
        let NamenodeArgs { dir, listen, advertise, peers, .. } = args;
        // Ports come first, so that a taken one leaves no directory behind.
        let listener = Listener::bind(&listen, guard)?;
        let (address, config) = (listener.address(), &self.config);
        let own = address.to_string();
        let fs = FileSystem::new(Some(&own), config, guard.credentials())?;
        let web = dfs_web::routes(&own, config, guard.credentials())?;
        let coordinator = Coordinator::new(&own, config, guard)?;
        let (public, aliases) =
            (public_address(advertise.as_deref(), widest(listener.bound()), None)?, names_of(listener.bound())?);
        let options =
            NamenodeOptions { dir, config: config.clone(), address: public, aliases, peers, guard: guard.clone() };
        if let Some(lobby) = Lobby::enter(&options)? {
            self.wait_in(lobby, &listener).await?;
        }
        let namenode = Arc::new(Namenode::start(options).await?);
        let api = dfs_web::documented(namenode.routes().merge(coordinator.routes()));
        let http = api.merge(web).merge(dfs_web::pages());
        let http = dfs_web::monitored(namenode.forwarding(http), vec![namenode.clone(), Arc::new(coordinator.clone())]);
        let (stopped, watched, failure) = (namenode.clone(), namenode.clone(), self.failure.clone());
        self.on_stop(async move { stopped.stop().await });
        self.spawn(async move { drop(failure.set(watched.failed().await)) });
        self.serve(listener, Services { rpc: namenode.rpc(), transfer: None, http });
        self.spawn(async move { fs.run_trash_expiry().await });
        let leadership = namenode.leadership();
        self.spawn(async move { coordinator.run(leadership).await });
        self.on_stop(async move { namenode.hand_over().await });
        Ok(address)
    }

    /// Starts a datanode, with a worker if there are `slots`, and gives its address once a namenode knows it.
    pub async fn start_datanode(&self, args: DatanodeArgs, slots: Option<Slots>, guard: &Guard) -> Result<SocketAddr> {
        let DatanodeArgs { dirs, namenodes, listen, advertise, rack, .. } = args;
        let listener = Listener::bind(&[listen], guard)?;
        let listening = listener.address();
        let public = public_address(advertise.as_deref(), listener.bound()[0], namenodes.first().map(String::as_str))?;
        let (address, mut config) =
            (resolve(&public).about(format_args!("--advertise {public}"))?, self.config.clone());
        if let (None, Some((host, _)), Err(_)) =
            (config.get(HOSTNAME), public.rsplit_once(':'), public.parse::<SocketAddr>())
        {
            config.set(HOSTNAME, host);
        }
        let (task_dirs, coordinators) = (dirs.iter().map(|dir| dir.join("tasks")).collect(), namenodes.join(","));
        let options = DatanodeOptions {
            dirs,
            namenodes,
            address,
            rack: rack.clone(),
            config: config.clone(),
            guard: guard.clone(),
        };
        let datanode = Arc::new(Datanode::start(options).await?);
        let stopped = datanode.clone();
        self.on_stop(async move { stopped.stop().await });
        let worker = slots.map(|slots| {
            let (id, address, credentials) = (datanode.id(), address.to_string(), guard.credentials());
            Worker::new(WorkerOptions {
                id,
                dirs: task_dirs,
                namenodes: coordinators,
                address,
                rack,
                slots,
                config,
                credentials,
            })
        });
        let worker = worker.transpose()?;
        let http = datanode.routes().merge(worker.as_ref().map(Worker::routes).unwrap_or_default());
        let http = dfs_web::monitored(http, vec![datanode.clone()]);
        self.serve(listener, Services { rpc: datanode.rpc(), transfer: Some(datanode.transfer()), http });
        datanode.registered().await?;
        if let Some(worker) = worker {
            let (running, following, namenodes) = (worker.clone(), worker.clone(), datanode.namenodes());
            self.spawn(async move { following.follow(namenodes).await });
            self.spawn_graceful(|shutdown| async move { running.run(shutdown).await });
            worker.registered().await;
        }
        Ok(listening)
    }

    /// Starts a namenode and its datanodes, and gives the namenode's address once files can be read and written.
    pub async fn start_cluster(&self, args: ClusterArgs) -> Result<SocketAddr> {
        let ClusterArgs { dir, datanodes, listen, advertise, auth, trust } = args;
        let guard = trust.guard(auth, &self.config)?;
        // Datanodes are reached as the namenode is, each on a port of its own.
        let reach = listen.iter().filter_map(|address| resolve(address).ok()).collect::<Vec<_>>();
        let host = advertise.as_ref().and_then(|address| address.rsplit_once(':')).map(|(host, _)| format!("{host}:0"));
        let args = NamenodeArgs { dir: dir.join("namenode"), listen, peers: Vec::new(), advertise, auth, trust };
        let namenode = self.start_namenode(args, &guard).await?;
        let dirs = (1..).map(|number| dir.join(format!("datanode-{number}")));
        let existing = dirs.clone().take_while(|dir| dir.exists()).count();
        let count = datanodes.map_or(if existing == 0 { DEFAULT_DATANODES } else { existing }, usize::from);
        let slots = Slots::default();
        let starts = dirs.take(count).map(|dir| {
            let (namenodes, listen) = (vec![namenode.to_string()], SocketAddr::new(widest(&reach).ip(), 0).to_string());
            let (dirs, rack) = (vec![dir], DEFAULT_RACK.to_owned());
            let args = DatanodeArgs {
                dirs,
                namenodes,
                listen,
                advertise: host.clone(),
                rack,
                slots: None,
                trust: Default::default(),
            };
            self.start_datanode(args, Some(slots.clone()), &guard)
        });
        try_join_all(starts).await?;
        Ok(namenode)
    }

    /// Waits until a node cannot go on, and gives the cause.
    pub async fn failed(&self) -> Error {
        self.failure.wait().await.clone()
    }

    /// Stops every part, the last to start first.
    pub async fn stop(self) {
        for stop in self.stops.into_inner().into_iter().rev() {
            stop.await;
        }
    }

    fn on_stop(&self, stop: impl Future<Output = ()> + 'static) {
        self.stops.borrow_mut().push(Box::pin(stop));
    }

    /// Runs `work` until its turn to stop, and then drops it.
    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.spawn_graceful(|shutdown| shutdown.run_until_cancelled_owned(work).map(drop));
    }

    /// Runs `work`, which ends by itself once its token is cancelled.
    fn spawn_graceful<F: Future<Output = ()> + Send + 'static>(&self, work: impl FnOnce(CancellationToken) -> F) {
        let shutdown = CancellationToken::new();
        let task = tokio::spawn(work(shutdown.clone()));
        self.on_stop(async move {
            shutdown.cancel();
            task.await.ok();
        });
    }

    fn serve(&self, listener: Listener, services: Services) {
        self.spawn_graceful(|shutdown| async move { listener.serve(services, shutdown).await });
    }
}
