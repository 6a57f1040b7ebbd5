//! `dfs cluster`: a namenode and its datanodes in one process.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use dfs_mrengine::worker::Slots;
use dfs_protocol::{Config, resolve};
use futures_util::future::try_join_all;

use super::addresses::widest;
use super::namenode::FrontArgs;
use super::{DatanodeArgs, NamenodeArgs, Nodes, process};

const DEFAULT_DATANODES: usize = 3;

#[derive(Args)]
pub struct ClusterArgs {
    /// Where the whole cluster's data is kept, from one start to the next
    #[arg(long)]
    dir: PathBuf,
    /// How many datanodes to run [default: 3, or as many as the directory holds]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    datanodes: Option<u8>,
    #[command(flatten)]
    front: FrontArgs,
}

impl ClusterArgs {
    /// A cluster of the default size in `dir`, on free ports.
    pub fn on_free_ports(dir: PathBuf) -> Self {
        Self { dir, datanodes: None, front: FrontArgs { listen: vec!["127.0.0.1:0".to_owned()], ..Default::default() } }
    }
}

pub fn cluster(args: ClusterArgs, config: Config) -> Result<()> {
    process::serve(config, async |nodes| Ok(format!("hdfs://{}", nodes.start_cluster(args).await?)))
}

impl Nodes {
    /// Starts a namenode and its datanodes, and gives the namenode's address once files can be read and written.
    pub async fn start_cluster(&self, ClusterArgs { dir, datanodes, front }: ClusterArgs) -> Result<SocketAddr> {
        let guard = front.guard(&self.config)?;
        let args = NamenodeArgs { dir: dir.join("namenode"), peers: Vec::new(), front };
        let namenode = self.start_namenode(&args, &guard).await?;
        // Datanodes are reached as the namenode is, each on a port of its own.
        let FrontArgs { listen, advertise, .. } = args.front;
        let bound = listen.iter().map(|address| resolve(address)).collect::<Result<Vec<_>, _>>()?;
        let listen = SocketAddr::new(widest(&bound).ip(), 0);
        let advertise = advertise.and_then(|address| Some(format!("{}:0", address.rsplit_once(':')?.0)));
        let dirs = (1..).map(|number| dir.join(format!("datanode-{number}")));
        let existing = dirs.clone().take_while(|dir| dir.exists()).count();
        let count = datanodes.map_or(if existing == 0 { DEFAULT_DATANODES } else { existing }, usize::from);
        let slots = Slots::default();
        let each = dirs.take(count).map(|dir| DatanodeArgs::beside(namenode, dir, listen, advertise.clone()));
        try_join_all(each.map(|args| self.start_datanode(args, Some(slots.clone()), &guard))).await?;
        Ok(namenode)
    }
}
