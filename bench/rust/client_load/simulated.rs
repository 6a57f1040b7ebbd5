//! A large cluster as its namenode sees it: datanodes that report but store nothing, and files whose data is never sent.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use dfs_client::FileSystem;
use dfs_protocol::proto::{AddBlockRequest, CompleteRequest, CreateFlag, CreateRequest, FsPermission};
use dfs_protocol::reports::{self, Changes, FullReport, Heartbeat, Load, Orders, Registration, Report, Usage, Welcome};
use dfs_protocol::{Block, Datanode, NodeId, http};
use serde::Serialize;
use tokio::sync::oneshot;

use crate::operations::{MIB, SMALL, in_parallel, require};

/// As many calls as a namenode takes at once from one connection, so that each sync of its log serves many.
const IN_FLIGHT: usize = 256;
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 2, 0, 1);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Simulated {
    fs: FileSystem,
    /// By id.
    nodes: Arc<HashMap<String, Arc<Node>>>,
}

impl Simulated {
    pub fn new(fs: &FileSystem) -> Self {
        Self { fs: fs.clone(), nodes: Arc::default() }
    }

    /// Returns once they have all reported. They last as long as this process, through the namenode's restarts.
    pub async fn add_datanodes(&mut self, count: usize) -> Result<()> {
        let namenode = self.fs.namenodes().next().context("no namenode")?;
        let client = http::client();
        for _ in 0..count {
            let ip = Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + self.nodes.len() as u32);
            let rack = format!("/rack{}", self.nodes.len() / 40);
            let identity = Datanode { id: NodeId::random(), host: ip.to_string(), ip: ip.into(), port: 1, rack };
            let url = format!("http://{namenode}");
            let node = Arc::new(Node { identity, client: client.clone(), url, held: Mutex::default() });
            Arc::make_mut(&mut self.nodes).insert(node.identity.id.to_string(), node.clone());
            let (reported, first_report) = oneshot::channel();
            tokio::spawn(node.run(reported));
            first_report.await?;
        }
        Ok(())
    }

    /// Tells the namenode of one-block files, in three replicas if simulated nodes can report them and else in one.
    pub async fn record(&self, folder: &str, count: usize) -> Result<()> {
        let folder = self.fs.resolve(folder)?;
        let record = move |this: Self, n: usize| this.record_file(format!("{folder}/part-{n:07}"));
        in_parallel(&vec![self.clone(); IN_FLIGHT], count, record).await
    }

    async fn record_file(self, src: String) -> Result<()> {
        let client_name = "bench".to_owned();
        let create = CreateRequest {
            src: src.clone(),
            client_name: client_name.clone(),
            masked: FsPermission { perm: 0o644 },
            create_flag: CreateFlag::Create as u32,
            create_parent: true,
            replication: self.nodes.len().clamp(1, 3) as u32,
            block_size: MIB as u64,
            ..Default::default()
        };
        let file_id = self.fs.call(&create).await?.fs.and_then(|status| status.file_id);
        let add = AddBlockRequest { src: src.clone(), client_name: client_name.clone(), file_id, ..Default::default() };
        let located = self.fs.call(&add).await?.block;
        let mut last = located.b;
        last.num_bytes = Some(SMALL as u64);
        for node in located.locs.iter().filter_map(|place| self.nodes.get(&place.id.datanode_uuid)) {
            node.held.lock().expect("no holder panics").push(Block::from(&last));
        }
        require(self.fs.call(&CompleteRequest { src, client_name, last: Some(last), file_id }).await?.result)
    }
}

struct Node {
    identity: Datanode,
    client: reqwest::Client,
    url: String,
    held: Mutex<Vec<Block>>,
}

impl Node {
    async fn run(self: Arc<Self>, reported: oneshot::Sender<()>) {
        let mut reported = Some(reported);
        loop {
            let Err(error) = self.serve(&mut reported).await;
            if reported.is_some() {
                return eprintln!("a simulated datanode was refused: {error}");
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    /// One session: a full report, then heartbeats with the new replicas between them. Orders are ignored.
    async fn serve(&self, reported: &mut Option<oneshot::Sender<()>>) -> Result<!> {
        let load = Load { usage: Usage { capacity: 1 << 46, used: 0, remaining: 1 << 46 }, ..Load::default() };
        let registration = Registration { node: self.identity.clone(), cluster: None, load };
        let Welcome { session, mut term, .. } = self.post(reports::REGISTER, &registration).await?.json().await?;
        let (mut full, mut told, mut sequence, mut batch) = (true, 0, 0, 0);
        loop {
            let total = self.held.lock().expect("no holder panics").len();
            while told < total || full {
                let end = total.min(told + reports::REPORT_PAGE);
                let held = self.held.lock().expect("no holder panics")[told..end].to_vec();
                let completes = (full && end == total).then_some(FullReport { term });
                (told, sequence, full) = (end, sequence + 1, full && end < total);
                let changes = Changes { held, ..Changes::default() };
                self.post(reports::REPORT, &Report { session, sequence, load, changes, completes }).await?;
            }
            if let Some(reported) = reported.take() {
                let _ = reported.send(());
            }
            let heartbeat = Heartbeat { session, load, term, batch };
            let orders: Orders = self.post(reports::HEARTBEAT, &heartbeat).await?.json().await?;
            if orders.term != term {
                (full, told) = (true, 0);
            }
            (term, batch) = (orders.term, orders.batch);
        }
    }

    async fn post(&self, route: &str, body: &(impl Serialize + Sync)) -> Result<reqwest::Response> {
        Ok(http::send(self.client.post(format!("{}{route}", self.url)).json(body)).await?)
    }
}
