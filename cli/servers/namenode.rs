//! `dfs namenode`: a namenode, with its coordinator and its web routes.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use dfs_client::FileSystem;
use dfs_mrengine::Coordinator;
use dfs_namenode::{Lobby, Namenode, NamenodeOptions};
use dfs_protocol::{Config, Guard, Listener, Services};
use tokio_util::sync::CancellationToken;

use super::addresses::{names_of, public_address, widest};
use super::trust::{Auth, TrustArgs};
use super::{Nodes, process};

/// An empty namenode says that it is ready after this long, since its peers may be started only once it has.
const LOBBY_SILENCE: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct NamenodeArgs {
    /// Where the metadata is kept. An empty or missing directory is formatted
    #[arg(long)]
    pub(super) dir: PathBuf,
    /// Every member of this namenode's group, itself included. Give the same list to each
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    pub(super) peers: Vec<String>,
    #[command(flatten)]
    pub(super) front: FrontArgs,
}

/// Where a namenode answers, and whom.
#[derive(Args, Default)]
pub struct FrontArgs {
    /// An address for the namenode to answer RPC and HTTP on. Port 0 takes a free port
    #[arg(long, value_name = "HOST:PORT", default_values = ["127.0.0.1:8020", "127.0.0.1:9870"])]
    pub listen: Vec<String>,
    /// The address that others reach it at, where that is not the one that it listens on
    #[arg(long, value_name = "HOST:PORT")]
    pub advertise: Option<String>,
    /// How callers are known
    #[arg(long, value_enum, default_value_t)]
    pub auth: Auth,
    #[command(flatten)]
    pub trust: TrustArgs,
}

impl FrontArgs {
    pub fn guard(&self, config: &Config) -> Result<Guard> {
        self.trust.guard(self.auth, config)
    }
}

pub fn namenode(args: NamenodeArgs, config: Config) -> Result<()> {
    process::serve(config, async |nodes| {
        let guard = args.front.guard(&nodes.config)?;
        Ok(format!("hdfs://{}", nodes.start_namenode(&args, &guard).await?))
    })
}

impl Nodes {
    /// Starts a namenode, and gives its first address.
    pub async fn start_namenode(&self, args: &NamenodeArgs, guard: &Guard) -> Result<SocketAddr> {
        let (dir, peers) = (args.dir.clone(), args.peers.clone());
        let FrontArgs { listen, advertise, .. } = &args.front;
        // Ports come first, so that a taken one leaves no directory behind.
        let listener = Listener::bind(listen, guard)?;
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
        // Each member serves the pages itself, so that a reader stays signed in at one address whoever leads.
        let http = namenode.forwarding(api.merge(web)).merge(dfs_web::pages());
        let http = dfs_web::monitored(http, vec![namenode.clone(), Arc::new(coordinator.clone())]);
        let (stopped, watched) = (namenode.clone(), namenode.clone());
        self.on_stop(async move { stopped.stop().await });
        self.watch(async move { watched.failed().await });
        self.serve(listener, Services { rpc: namenode.rpc(), transfer: None, http });
        self.spawn(async move { fs.run_trash_expiry().await });
        let leadership = namenode.leadership();
        self.spawn(async move { coordinator.run(leadership).await });
        self.on_stop(async move { namenode.hand_over().await });
        Ok(address)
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
}
