//! Who a datanode is, as its directories record it: its id, its cluster, and the highest term that it has seen.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use dfs_protocol::{ClusterId, DataDir, Error, NodeId, Result, write_synced};

const FORMAT: u32 = 2;
const TERM: &str = "term";
const MAX_DIRS: usize = 256;

pub struct Identity {
    dirs: Vec<DataDir>,
    pub node: NodeId,
    pub cluster: Option<ClusterId>,
    /// The directories that could not be opened.
    pub failed: usize,
}

impl Identity {
    /// Locks the directories. One that cannot be opened is left out, unless it is the last or another process has it.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        if !(1..=MAX_DIRS).contains(&paths.len()) {
            return Err(Error::illegal(format!("a datanode needs from 1 to {MAX_DIRS} directories")));
        }
        let (mut dirs, mut errors) = (Vec::new(), Vec::new());
        for path in paths {
            match DataDir::open(path, "datanode", FORMAT) {
                Ok(dir) => dirs.push(dir),
                Err(error) if File::open(path).is_ok_and(|dir| dir.try_lock().is_err()) => return Err(error),
                Err(error) => errors.push(error),
            }
        }
        let mut joined = dirs.iter().filter(|dir| dir.cluster().is_some());
        let Some(first) = joined.next().or(dirs.first()) else { return Err(errors.remove(0)) };
        let (node, cluster) = (first.node(), first.cluster());
        if let Some(other) = joined.find(|dir| (dir.node(), dir.cluster()) != (node, cluster)) {
            let (first, other) = (first.path().display(), other.path().display());
            return Err(Error::illegal(format!(
                "{first} and {other} belong to different datanodes; start one on each"
            )));
        }
        errors.iter().for_each(|error| tracing::error!("{error}; going on without it"));
        let mut identity = Self { dirs, node, cluster, failed: errors.len() };
        cluster.map_or(Ok(()), |cluster| identity.join(cluster))?;
        Ok(identity)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.dirs.iter().map(DataDir::path)
    }

    /// Binds the directories to a cluster, unless they belong to another. No block is stored before this.
    pub fn join(&mut self, cluster: ClusterId) -> Result<()> {
        if let Some(ours) = self.cluster.filter(|ours| *ours != cluster) {
            return Err(Error::illegal(format!(
                "it serves cluster {cluster}, but this datanode has joined cluster {ours}"
            )));
        }
        for dir in self.dirs.iter_mut().filter(|dir| dir.cluster().is_none()) {
            dir.join(cluster, self.node)?;
        }
        self.cluster = Some(cluster);
        Ok(())
    }

    pub fn term(&self) -> u64 {
        let read = |dir: &Path| fs::read_to_string(dir.join(TERM)).ok()?.trim().parse().ok();
        self.paths().filter_map(read).max().unwrap_or(0)
    }

    /// A failure is only logged: a full disk must not stop the deletions that would make room.
    pub fn record_term(&self, term: u64) {
        for error in self.paths().filter_map(|dir| write_synced(&dir.join(TERM), format!("{term}\n").as_bytes()).err())
        {
            tracing::warn!("cannot record the leader's term: {error}");
        }
    }
}
