//! The commands that run servers: `namenode`, `datanode` and `cluster`.

mod logs;
mod nodes;
mod process;
mod trust;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use dfs_mrengine::worker::Slots;
use dfs_protocol::Config;
pub use nodes::Nodes;
pub use process::run_until_signal;
use trust::{Auth, TrustArgs};

const NAMENODE_ADDRESSES: [&str; 2] = ["127.0.0.1:8020", "127.0.0.1:9870"];
const DEFAULT_RACK: &str = "/default-rack";

#[derive(Args)]
pub struct NamenodeArgs {
    /// Where the metadata is kept. An empty or missing directory is formatted
    #[arg(long)]
    dir: PathBuf,
    /// An address to answer RPC and HTTP on. Port 0 takes a free port
    #[arg(long, value_name = "HOST:PORT", default_values = NAMENODE_ADDRESSES)]
    listen: Vec<String>,
    /// Every member of this namenode's group, itself included. Give the same list to each
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    peers: Vec<String>,
    /// The address that others reach it at, where that is not the one that it listens on
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<String>,
    /// How callers are known
    #[arg(long, value_enum, default_value_t)]
    auth: Auth,
    #[command(flatten)]
    trust: TrustArgs,
}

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
    /// The rack that this node stands in. Replicas are spread across racks
    #[arg(long, default_value = DEFAULT_RACK, value_parser = rack)]
    rack: String,
    /// How many tasks may run here at once; 0 for storage only [default: one for each core]
    #[arg(long, value_name = "N")]
    slots: Option<usize>,
    #[command(flatten)]
    trust: TrustArgs,
}

#[derive(Args)]
pub struct ClusterArgs {
    /// Where the whole cluster's data is kept, from one start to the next
    #[arg(long)]
    dir: PathBuf,
    /// How many datanodes to run [default: 3, or as many as the directory holds]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    datanodes: Option<u8>,
    /// An address for the namenode. Port 0 takes a free port
    #[arg(long, value_name = "HOST:PORT", default_values = NAMENODE_ADDRESSES)]
    listen: Vec<String>,
    /// The address that others reach it at, where that is not the one that it listens on
    #[arg(long, value_name = "HOST:PORT")]
    advertise: Option<String>,
    /// How callers are known
    #[arg(long, value_enum, default_value_t)]
    auth: Auth,
    #[command(flatten)]
    trust: TrustArgs,
}

fn rack(text: &str) -> Result<String, &'static str> {
    if text.starts_with('/') { Ok(text.to_owned()) } else { Err("a rack starts with /, as in /r1") }
}

impl ClusterArgs {
    /// A cluster of the default size in `dir`, on free ports.
    pub fn on_free_ports(dir: PathBuf) -> Self {
        let (advertise, auth, trust) = Default::default();
        Self { dir, datanodes: None, listen: vec!["127.0.0.1:0".to_owned()], advertise, auth, trust }
    }
}

pub fn namenode(args: NamenodeArgs, config: Config) -> Result<()> {
    serve(config, async |nodes| {
        let guard = args.trust.guard(args.auth, nodes.config())?;
        Ok(format!("hdfs://{}", nodes.start_namenode(args, &guard).await?))
    })
}

pub fn datanode(args: DatanodeArgs, config: Config) -> Result<()> {
    let slots = args.slots.map_or_else(|| Some(Slots::default()), |slots| (slots > 0).then(|| Slots::new(slots)));
    serve(config, async |nodes| {
        let guard = args.trust.guard(Auth::Token, nodes.config())?;
        Ok(nodes.start_datanode(args, slots, &guard).await?.to_string())
    })
}

pub fn cluster(args: ClusterArgs, config: Config) -> Result<()> {
    serve(config, async |nodes| Ok(format!("hdfs://{}", nodes.start_cluster(args).await?)))
}

/// Starts nodes, prints the address that `start` gives, and serves until a signal comes.
fn serve(config: Config, start: impl AsyncFnOnce(&Nodes) -> Result<String>) -> Result<()> {
    run_until_signal(config, "info", async |nodes| {
        nodes.announce(&start(nodes).await?);
        std::future::pending().await
    })
    .map(|_: Option<()>| ())
}
