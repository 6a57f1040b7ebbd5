//! A group of namenodes and their datanodes, each a process of its own.

use dfs_client::blocking::FileSystem;
use dfs_client::{Config, Credentials};
use dfs_protocol::group::{GroupReport, MemberState};
use tempfile::TempDir;

use super::{Outcome, Run, Server, dfs, wait_for, wait_until};

/// Dropping it ends its processes and deletes its files.
pub struct Group {
    pub namenodes: Vec<Server>,
    /// Where each namenode's peers reach it.
    pub advertised: Vec<String>,
    pub datanodes: Vec<Server>,
    settings: Vec<String>,
    root: TempDir,
}

impl Group {
    /// Three namenodes that have formed a group, and so many datanodes.
    pub fn start(datanodes: usize, settings: &[&str]) -> Self {
        let mut group = Self::planned(3, settings);
        group.form(datanodes);
        group
    }

    /// So many namenodes, which have their addresses and are not started. `settings` go to every server.
    pub fn planned(count: usize, settings: &[&str]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let settings: Vec<_> = settings.iter().map(|setting| format!("-D{setting}")).collect();
        let args = [&["namenode".to_owned()], &settings[..]].concat();
        let plan = |number| Server::planned(&root.path().join(format!("namenode-{number}")), &args);
        let namenodes: Vec<_> = (0..count).map(plan).collect();
        let advertised = namenodes.iter().map(|node| node.address.clone()).collect();
        Self { namenodes, advertised, datanodes: Vec::new(), settings, root }
    }

    /// Starts all namenodes as each other's peers, and then so many datanodes.
    pub fn form(&mut self, datanodes: usize) {
        let all: Vec<_> = (0..self.namenodes.len()).collect();
        all.iter().for_each(|&member| self.set_peers(member, &all));
        self.namenodes.iter_mut().for_each(Server::spawn);
        self.namenodes.iter_mut().for_each(Server::wait_ready);
        self.wait_for_members(all.len());
        (0..datanodes).for_each(|_| self.add_datanode(&all));
    }

    /// Sets a namenode's `--peers` for its next start.
    pub fn set_peers(&mut self, member: usize, peers: &[usize]) {
        let list: Vec<_> = peers.iter().map(|&peer| self.advertised[peer].as_str()).collect();
        let args = &mut self.namenodes[member].args;
        args.retain(|arg| !arg.starts_with("--peers"));
        args.extend((!list.is_empty()).then(|| format!("--peers={}", list.join(","))));
    }

    /// Starts a datanode with one slot, which is told of these namenodes.
    pub fn add_datanode(&mut self, namenodes: &[usize]) {
        let list: Vec<_> = namenodes.iter().map(|&member| self.namenodes[member].address.as_str()).collect();
        let args = ["datanode", "--slots", "1", "--namenode", &list.join(",")].map(str::to_owned);
        let dir = self.root.path().join(format!("datanode-{}", self.datanodes.len()));
        self.datanodes.push(Server::new(&dir, &[&args[..], &self.settings[..]].concat()));
    }

    /// `hdfs://A:P,B:P,C:P`.
    pub fn url(&self) -> String {
        format!("hdfs://{}", Vec::from_iter(self.namenodes.iter().map(|node| node.address.as_str())).join(","))
    }

    pub fn fs(&self) -> FileSystem {
        FileSystem::new(Some(&self.url()), &Config::default(), Credentials::user(dfs_protocol::os_user())).unwrap()
    }

    /// Runs a `dfs` command that knows of all namenodes.
    pub fn dfs(&self, args: &[&str]) -> Outcome {
        dfs(args).env("DFS_URL", self.url()).run()
    }

    /// Runs a `dfs` command that knows of one.
    pub fn dfs_at(&self, member: usize, args: &[&str]) -> Outcome {
        dfs(args).env("DFS_URL", format!("hdfs://{}", self.namenodes[member].address)).run()
    }

    /// None while no namenode leads.
    pub fn report(&self) -> Option<GroupReport> {
        serde_json::from_slice(&self.dfs(&["admin", "namenode", "list", "--json"]).stdout).ok()
    }

    /// Waits for a leader, and gives its place among the namenodes.
    #[track_caller]
    pub fn leader(&self) -> usize {
        let members = wait_for("a leader", || self.report()).namenodes;
        let leader = members.iter().find(|member| member.state == MemberState::Leader).unwrap();
        self.advertised.iter().position(|address| *address == leader.address).unwrap()
    }

    /// Waits until the group has so many members, which all answer and vote.
    #[track_caller]
    pub fn wait_for_members(&self, count: usize) {
        wait_until("a whole group", || {
            let members = self.report().map_or_else(Vec::new, |report| report.namenodes);
            members.len() == count
                && members.iter().all(|it| matches!(it.state, MemberState::Leader | MemberState::Follower))
        });
    }

    /// Kills a namenode and deletes its directory.
    pub fn wipe(&mut self, member: usize) {
        self.namenodes[member].kill();
        std::fs::remove_dir_all(&self.namenodes[member].dir).unwrap();
    }
}
