//! The datanode: stores replicas, serves Hadoop's data-transfer protocol, and reports to the namenodes.

mod calls;
mod disk;
mod identity;
mod link;
mod metrics;
mod scrub;
mod store;
mod throttle;
mod transfer;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use dfs_protocol::reports::Load;
use dfs_protocol::rpc::RpcService;
use dfs_protocol::{Config, Error, Guard, NodeId, Result, TransferService, http};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::{JoinSet, spawn_blocking};

use crate::disk::{Disk, LinuxDisk};
use crate::identity::Identity;
use crate::link::{Standing, keep_links};
use crate::scrub::Scrub;
use crate::store::{Limits, Store};
use crate::transfer::Server;

/// What a datanode starts from.
#[derive(Clone, Debug)]
pub struct DatanodeOptions {
    /// Where replicas go, usually one on each disk.
    pub dirs: Vec<PathBuf>,
    /// The `HOST:PORT` of some or all of the namenodes. The node learns of the rest from those.
    pub namenodes: Vec<String>,
    /// Where others reach this node.
    pub address: SocketAddr,
    /// Starts with `/`.
    pub rack: String,
    pub config: Config,
    pub guard: Guard,
}

/// A running datanode. Its services are to be put on a listener.
pub struct Datanode {
    shared: Arc<Shared>,
    scrub: Option<Arc<Scrub>>,
    links: Mutex<JoinSet<()>>,
    namenodes: watch::Receiver<Vec<String>>,
}

struct Shared {
    node: dfs_protocol::Datanode,
    identity: Mutex<Identity>,
    unopened_dirs: usize,
    server: Arc<Server>,
    guard: Guard,
    http: http::Client,
    /// By the namenode's address.
    standings: watch::Sender<BTreeMap<String, Standing>>,
    /// Held while orders are carried out.
    deleting: Arc<tokio::sync::Mutex<()>>,
}

impl Shared {
    fn open(options: &DatanodeOptions) -> Result<Self> {
        let DatanodeOptions { dirs, namenodes, address, rack, config, guard } = options;
        if !rack.starts_with('/') {
            return Err(Error::illegal(format!("a rack's name starts with /, and {rack:?} does not")));
        }
        if namenodes.is_empty() {
            return Err(Error::illegal("a datanode needs the address of a namenode"));
        }
        let identity = Identity::open(dirs)?;
        let disks: Vec<_> = identity.paths().map(|dir| (Arc::new(LinuxDisk) as Arc<dyn Disk>, dir)).collect();
        let store = Store::open(&disks, Limits::new(config)?)?;
        store.raise_term(identity.term());
        let (ip, port) = (address.ip(), address.port());
        let host = config.get("dfs.datanode.hostname").map_or_else(|| ip.to_string(), str::to_owned);
        Ok(Self {
            node: dfs_protocol::Datanode { id: identity.node, host, ip, port, rack: rack.clone() },
            unopened_dirs: identity.failed,
            identity: Mutex::new(identity),
            server: Arc::new(Server::new(store, *address, config)?.with_tls(guard.credentials().tls().cloned())),
            http: http::Client::new(&guard.credentials()),
            guard: guard.clone(),
            standings: watch::Sender::new(namenodes.iter().map(|it| (it.clone(), Standing::Trying)).collect()),
            deleting: Arc::default(),
        })
    }

    fn load(&self) -> Load {
        let (store, transfers) = (&self.server.store, self.server.connections.busy() as u32);
        let failed_dirs = (self.unopened_dirs + store.failed_dirs()) as u32;
        Load { usage: store.usage(), transfers, failed_dirs, traffic: self.server.meters.traffic() }
    }
}

impl Datanode {
    /// Opens the directories, and starts calling the namenodes without waiting for them.
    pub async fn start(options: DatanodeOptions) -> Result<Self> {
        let (namenodes, scrub) =
            (options.namenodes.clone(), Scrub::new(&options.config, options.dirs.len())?.map(Arc::new));
        let shared = Arc::new(spawn_blocking(move || Shared::open(&options)).await??);
        if let Some(scrub) = scrub.clone() {
            let server = shared.server.clone();
            std::thread::Builder::new().name("scrub".into()).spawn(move || scrub.run(&server.store))?;
        }
        let (addresses, namenodes) = watch::channel(namenodes);
        let links = Mutex::new(JoinSet::from_iter([keep_links(shared.clone(), addresses)]));
        Ok(Self { shared, scrub, links, namenodes })
    }

    /// The addresses of the namenodes, as their group changes.
    pub fn namenodes(&self) -> watch::Receiver<Vec<String>> {
        self.namenodes.clone()
    }

    /// The id that the node keeps for as long as its directories last.
    pub fn id(&self) -> NodeId {
        self.shared.node.id
    }

    /// `ClientDatanodeProtocol`.
    pub fn rpc(&self) -> Arc<dyn RpcService> {
        Arc::new(calls::Calls(self.shared.server.clone()))
    }

    /// The data-transfer protocol.
    pub fn transfer(&self) -> Arc<dyn TransferService> {
        self.shared.server.clone()
    }

    /// The routes that namenodes call.
    pub fn routes(&self) -> axum::Router {
        calls::routes(self.shared.server.clone())
    }

    /// Waits until the leader, or else each namenode that answers, knows all of this node's replicas. Fails if every
    /// one refuses it.
    pub async fn registered(&self) -> Result<()> {
        let mut standings = self.shared.standings.subscribe();
        loop {
            let all = Vec::from_iter(standings.borrow_and_update().values().cloned());
            let settled = !all.iter().any(|it| matches!(it, Standing::Trying));
            match &all[..] {
                all if all.iter().any(|it| matches!(it, Standing::Registered { leads } if *leads || settled)) => {
                    return Ok(());
                }
                all @ [Standing::Refused(error), ..] if all.iter().all(|it| matches!(it, Standing::Refused(_))) => {
                    return Err(error.clone());
                }
                _ => {}
            }
            // The sender lives as long as `self`.
            let _ = standings.changed().await;
        }
    }

    /// Leaves the namenodes, ends all transfers, and syncs the replicas that were being written.
    pub async fn stop(&self) {
        let mut links = std::mem::take(&mut *self.links.lock());
        links.shutdown().await;
        let server = self.shared.server.clone();
        let _ = spawn_blocking(move || server.stop()).await;
    }
}

impl Drop for Datanode {
    fn drop(&mut self) {
        self.scrub.iter().for_each(|scrub| scrub.stop());
    }
}
