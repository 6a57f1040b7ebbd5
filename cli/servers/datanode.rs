//! `dfs datanode`: a datanode, with its worker.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use dfs_datanode::{Datanode, DatanodeOptions};
use dfs_mrengine::worker::{Slots, Worker, WorkerOptions};
use dfs_protocol::{Config, Context, Guard, Listener, Services, resolve};

use super::addresses::public_address;
use super::trust::{Auth, TrustArgs};
use super::{Nodes, process};

const DEFAULT_RACK: &str = "/default-rack";
const HOSTNAME: &str = "dfs.datanode.hostname";

#[derive(Args)]
pub struct DatanodeArgs {
    /// Where blocks are kept. Give one directory for each disk
    #[arg(long = "dir", value_name = "DIR", required = true, num_args = 1..)]
    dirs: Vec<PathBuf>,
    /// The namenodes to report to
    #[arg(long = "namenode", value_name = "HOST:PORT", required = true, value_delimiter = ',')]
    namenodes: Vec<String>,
    /// The address to answer on. Port 0 takes a free port
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:9866")]
    listen: String,
    /// The address that others reach this node at, where that is not the one that it listens on
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<String>,
    /// The rack that this node stands in, such as /r1. Replicas are spread across racks
    #[arg(long, default_value = DEFAULT_RACK)]
    rack: String,
    /// How many tasks may run here at once; 0 for storage only [default: one for each core]
    #[arg(long, value_name = "N")]
    slots: Option<usize>,
    #[command(flatten)]
    trust: TrustArgs,
}

impl DatanodeArgs {
    /// A datanode of `dfs cluster`.
    pub(super) fn beside(namenode: SocketAddr, dir: PathBuf, listen: SocketAddr, advertise: Option<String>) -> Self {
        let (namenodes, listen, rack) = (vec![namenode.to_string()], listen.to_string(), DEFAULT_RACK.to_owned());
        Self { dirs: vec![dir], namenodes, listen, advertise, rack, slots: None, trust: TrustArgs::default() }
    }
}

pub fn datanode(args: DatanodeArgs, config: Config) -> Result<()> {
    let slots = args.slots.map_or_else(|| Some(Slots::default()), |slots| (slots > 0).then(|| Slots::new(slots)));
    process::serve(config, async |nodes| {
        let guard = args.trust.guard(Auth::Token, &nodes.config)?;
        Ok(nodes.start_datanode(args, slots, &guard).await?.to_string())
    })
}

impl Nodes {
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
}
