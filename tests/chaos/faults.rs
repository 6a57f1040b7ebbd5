//! The cluster, and what is done to it.
//!
//! Faults that pass may overlap. One that destroys data strikes only a whole cluster, because nothing is promised
//! once every replica is gone.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use dfs_client::BlockLocation;
use dfs_client::blocking::FileSystem;
use fastrand::Rng;
use rustix::process::Signal;
use tempfile::TempDir;

use super::Gate;
use super::clients::ROOT;
use crate::harness::{Relay, Replica, Run, Server, dfs, replicas, wait_until};

const DATANODES: usize = 5;
/// The namenode's place among the servers.
const NAMENODE: usize = DATANODES;
const REPLICAS: usize = 3;
const SETTINGS: [&str; 5] = [
    "-Ddfs.namenode.dead-after=2s",
    "-Ddfs.namenode.fs-limits.min-block-size=64k",
    "-Ddfs.datanode.pipeline-timeout=2s",
    "-Ddfs.datanode.scan.period.hours=1s",
    "-Ddfs.block.scanner.volume.bytes.per.second=1g",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    Pause,
    Restart,
    CutOffFromNamenode,
    CutOffFromCallers,
    KillAll,
    FlipBit,
    LoseDirectory,
}

/// Each is drawn once before any is drawn again, so that a short run has them all.
const DECK: [Fault; 14] = {
    use Fault::*;
    let (away, alone) = (CutOffFromNamenode, CutOffFromCallers);
    [Kill, Kill, Kill, Kill, Pause, Pause, Restart, away, away, alone, alone, KillAll, FlipBit, LoseDirectory]
};

pub struct Victims {
    pub tally: BTreeMap<Fault, u64>,
    /// The datanodes, and then the namenode.
    servers: Vec<Server>,
    to_namenode: Vec<Relay>,
    to_datanode: Vec<Relay>,
    /// Faults yet to be mended, each with its server, oldest first.
    active: VecDeque<(Fault, usize)>,
    deck: Vec<Fault>,
    rng: Rng,
    _root: TempDir,
}

impl Victims {
    pub fn start(rng: Rng) -> Self {
        let root = tempfile::tempdir().unwrap();
        let start = |name: &str, args: &[&str]| Server::new(&root.path().join(name), &[args, &SETTINGS].concat());
        let namenode = start("namenode", &["namenode"]);
        let relays = || Vec::from_iter((0..DATANODES).map(|_| Relay::unconnected()));
        let (to_namenode, to_datanode) = (relays(), relays());
        let datanodes = to_namenode.iter().zip(&to_datanode).enumerate().map(|(number, (outward, inward))| {
            outward.lead_to(&namenode.address);
            let args = ["datanode", "--slots", "1", "--namenode", &outward.address, "--advertise", &inward.address];
            let datanode = start(&format!("datanode-{number}"), &args);
            inward.lead_to(&datanode.address);
            datanode
        });
        let mut servers: Vec<_> = datanodes.collect();
        servers.push(namenode);
        let (tally, active, deck) = Default::default();
        Self { tally, servers, to_namenode, to_datanode, active, deck, rng, _root: root }
    }

    pub fn url(&self) -> String {
        format!("hdfs://{}", self.servers[NAMENODE].address)
    }

    /// Causes one fault, and lets the clients meet it.
    pub fn strike(&mut self, gate: &Gate, fs: &FileSystem) {
        if self.deck.is_empty() {
            self.deck.extend(DECK);
            self.rng.shuffle(&mut self.deck);
        }
        let fault = self.deck.pop().unwrap();
        let candidates = if fault <= Fault::Restart { self.servers.len() } else { DATANODES };
        let unharmed = (0..candidates).filter(|server| self.active.iter().all(|(_, harmed)| harmed != server));
        let server = self.rng.choice(unharmed.collect::<Vec<_>>()).unwrap();
        *self.tally.entry(fault).or_default() += 1;
        println!("{fault:?} {}", self.servers[server].address);
        match fault {
            Fault::Kill => self.servers[server].kill(),
            Fault::Pause => self.servers[server].signal(Signal::STOP),
            Fault::Restart => drop(self.servers[server].stop()),
            Fault::CutOffFromNamenode => self.to_namenode[server].set_cut(true),
            Fault::CutOffFromCallers => self.to_datanode[server].set_cut(true),
            Fault::KillAll => self.kill_all(),
            Fault::FlipBit => self.flip_a_bit(gate, fs),
            Fault::LoseDirectory => self.lose_a_directory(server, gate, fs),
        }
        if fault < Fault::KillAll {
            self.active.push_back((fault, server));
        }
        // Some faults outlast the timeouts.
        let longest = if self.rng.u8(..8) == 0 { 3_500 } else { 400 };
        std::thread::sleep(Duration::from_millis(self.rng.u64(..longest)));
        while self.active.len() > self.rng.usize(..3) {
            self.mend_oldest();
        }
    }

    fn mend_oldest(&mut self) {
        match self.active.pop_front().unwrap() {
            (Fault::Pause, server) => self.servers[server].signal(Signal::CONT),
            (Fault::CutOffFromNamenode, server) => self.to_namenode[server].set_cut(false),
            (Fault::CutOffFromCallers, server) => self.to_datanode[server].set_cut(false),
            (_, server) => self.servers[server].spawn(),
        }
    }

    pub fn mend_all(&mut self) {
        while !self.active.is_empty() {
            self.mend_oldest();
        }
    }

    fn kill_all(&mut self) {
        self.mend_all();
        let mut order: Vec<_> = self.servers.iter_mut().collect();
        self.rng.shuffle(&mut order);
        order.iter_mut().for_each(|server| server.kill());
        order.iter_mut().for_each(|server| server.spawn());
    }

    fn flip_a_bit(&mut self, gate: &Gate, fs: &FileSystem) {
        self.mend_all();
        let held = gate.operations.write().unwrap();
        let block = self.rng.choice(self.wait_until_whole(fs)).unwrap();
        let server = self.server_at(&self.rng.clone().choice(&block.nodes).unwrap().address().to_string());
        let (offset, mask) = (self.rng.u64(..block.len), 1 << self.rng.u8(..8));
        // A surplus replica may be trimmed at any moment.
        let Some(flipped) = self.replicas(server, &block).pop().and_then(|it| it.flip(offset, mask)) else { return };
        drop(held);
        wait_until(&format!("the rot in {block:?} to be cut out"), || {
            self.replicas(server, &block).iter().all(|replica| replica.byte(offset) != Some(flipped))
        });
    }

    fn lose_a_directory(&mut self, server: usize, gate: &Gate, fs: &FileSystem) {
        self.mend_all();
        let held = gate.operations.write().unwrap();
        self.wait_until_whole(fs);
        drop(held);
        std::thread::sleep(Duration::from_millis(self.rng.u64(..100)));
        let (url, advertised) = (self.url(), &self.to_datanode[server].address);
        let server = &mut self.servers[server];
        server.kill();
        // Its tasks may still be writing scratch files as they die.
        wait_until("a directory to go", || std::fs::remove_dir_all(&server.dir).is_ok());
        // A dead writer's block that no other node has yet is kept waiting for this one, until an operator gives it up.
        dfs(&["admin", "forget", advertised]).env("DFS_URL", url).run();
        server.spawn();
        drop(gate.operations.write().unwrap());
    }

    fn server_at(&self, advertised: &str) -> usize {
        self.to_datanode.iter().position(|relay| relay.address == advertised).unwrap()
    }

    fn replicas(&self, server: usize, block: &BlockLocation) -> Vec<Replica> {
        replicas(&self.servers[server].dir).into_iter().filter(|replica| replica.block == block.id.0).collect()
    }

    /// Waits until fsck is content and each block's replicas are where the namenode says. Gives the blocks.
    pub fn wait_until_whole(&self, fs: &FileSystem) -> Vec<BlockLocation> {
        let fsck = || {
            let report = dfs(&["fsck", "/", "--json"]).env("DFS_URL", self.url()).run().stdout;
            let report: serde_json::Value = serde_json::from_slice(&report).unwrap_or_default();
            ["under_replicated", "corrupt", "missing"].iter().all(|count| report[count] == 0)
        };
        let on_disk = |block: &BlockLocation| {
            let servers = block.nodes.iter().map(|node| self.server_at(&node.address().to_string()));
            servers.filter(|&server| !self.replicas(server, block).is_empty()).count() == REPLICAS
        };
        crate::harness::wait_for("every block to have three replicas", || {
            let files = fs.list_located(&format!("{ROOT}/files")).ok()?.into_iter();
            let files = files.chain(fs.list_located(&format!("{ROOT}/text")).ok()?);
            let blocks: Vec<_> = files.flat_map(|file| file.blocks).collect();
            (blocks.iter().all(on_disk) && fsck()).then_some(blocks)
        })
    }

    pub fn check_logs(&self) {
        for log in self.servers.iter().map(Server::log) {
            assert_eq!(log.lines().find(|line| line.contains("panicked")), None);
        }
    }
}
