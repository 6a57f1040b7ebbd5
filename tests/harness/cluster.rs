//! A namenode and its datanodes, each a process of its own.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use dfs_protocol::Config;
use tempfile::TempDir;

use super::{Outcome, Run, Server, dfs};

/// A running cluster with an empty filesystem. Dropping it ends its processes and deletes its files.
pub struct Cluster {
    pub namenode: Server,
    pub datanodes: Vec<Server>,
    settings: Vec<String>,
    root: TempDir,
}

impl Cluster {
    /// Three datanodes, and default settings.
    pub fn start() -> Self {
        Self::with(3, &[])
    }

    /// So many datanodes, with the given `key=value` settings on every server.
    pub fn with(datanodes: usize, settings: &[&str]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let settings: Vec<_> = settings.iter().map(|setting| format!("-D{setting}")).collect();
        let namenode = Server::new(&root.path().join("namenode"), &[&["namenode".to_owned()], &settings[..]].concat());
        let mut cluster = Self { namenode, datanodes: Vec::new(), settings, root };
        for _ in 0..datanodes {
            cluster.add_datanode(&[]);
        }
        cluster
    }

    /// Starts one more datanode, with further arguments such as `--rack`.
    pub fn add_datanode(&mut self, args: &[&str]) -> &mut Server {
        let dir = self.root.path().join(format!("datanode-{}", self.datanodes.len()));
        let base = ["datanode", "--namenode", &self.namenode.address];
        let all = base.into_iter().chain(self.settings.iter().map(String::as_str)).chain(args.iter().copied());
        self.datanodes.push_mut(Server::new(&dir, &all.collect::<Vec<_>>()))
    }

    /// The datanode at `HOST:PORT`.
    pub fn datanode_at(&mut self, address: impl ToString) -> &mut Server {
        let address = address.to_string();
        self.datanodes.iter_mut().find(|node| node.address == address).expect("a datanode has that address")
    }

    /// `hdfs://HOST:PORT`.
    pub fn url(&self) -> String {
        format!("hdfs://{}", self.namenode.address)
    }

    /// The namenode's HTTP address of `path`.
    pub fn http(&self, path: &str) -> String {
        format!("http://{}{path}", self.namenode.address)
    }

    /// Settings that point a client at this cluster.
    pub fn config(&self) -> Config {
        Config::default().with("fs.defaultFS", self.url())
    }

    /// A local folder for the test's own files, which is also where commands run.
    pub fn local(&self) -> PathBuf {
        let dir = self.root.path().join("local");
        std::fs::create_dir_all(&dir).unwrap();
        dir
    }

    /// A `dfs` command that talks to this cluster.
    pub fn command(&self, args: &[impl AsRef<OsStr>]) -> Command {
        let mut command = dfs(args);
        command.env("DFS_URL", self.url()).current_dir(self.local());
        command
    }

    /// Runs a `dfs` command on this cluster.
    pub fn dfs(&self, args: &[&str]) -> Outcome {
        self.command(args).run()
    }

    /// Stores `bytes` at `path` with `dfs put`.
    #[track_caller]
    pub fn put(&self, path: &str, bytes: &[u8]) {
        self.command(&["put", "-", path]).feed(bytes).ok();
    }

    /// Reads `path` with `dfs cat`.
    #[track_caller]
    pub fn cat(&self, path: &str) -> Vec<u8> {
        self.dfs(&["cat", path]).ok().stdout
    }
}
