//! Opens the journal and the store together and checks that they agree.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dfs_protocol::{ClusterId, Config, Error, Guard, NodeId, Result};

use super::entries::Entries;
use super::journal::{Journal, Sizes};
use super::machine::Machine;
use super::network::Wire;
use crate::store::disk::{self, Dir, RealDir, damaged};
use crate::store::{Store, StoreOptions};

/// A node's name in its group.
pub fn member_id(node: NodeId) -> u64 {
    let (high, low) = node.0.as_u64_pair();
    high ^ low
}

/// Where a member keeps its state, and who it is.
#[derive(Clone)]
pub struct LogOptions {
    pub(super) dir: Arc<dyn Dir>,
    pub(super) sled: PathBuf,
    pub(super) cluster: ClusterId,
    pub(super) member: u64,
    pub(super) address: String,
    /// Where to ask for the leader, besides the members' addresses.
    pub(super) peers: Vec<String>,
    pub(super) wire: Wire,
    pub(super) election_timeout: Duration,
    pub(super) sizes: Sizes,
    /// No image is written for less log than this.
    pub(super) min_log_for_image: u64,
    /// Whether an empty log means a new group, and not a lost one.
    pub(super) founding: bool,
}

impl LogOptions {
    pub fn new(dir: &Path, cluster: ClusterId, node: NodeId, address: String, config: &Config) -> Result<Self> {
        const TIMEOUT: &str = "dfs.namenode.election-timeout";
        let election_timeout = config.duration(TIMEOUT, Duration::from_millis(1))?;
        if !(Duration::from_millis(100)..=Duration::from_mins(1)).contains(&election_timeout) {
            return Err(Error::illegal(format!("{TIMEOUT} must be from 100ms to 1m")));
        }
        Ok(Self {
            dir: Arc::new(RealDir::open(dir, "metadata")?),
            sled: dir.join("sled"),
            cluster,
            member: member_id(node),
            wire: Wire::new(&Guard::default(), &address),
            address,
            peers: Vec::new(),
            election_timeout,
            sizes: Sizes::default(),
            min_log_for_image: config.size("dfs.namenode.checkpoint.min-log-size")?,
            founding: true,
        })
    }

    pub fn founding(self, founding: bool) -> Self {
        Self { founding, ..self }
    }

    pub fn among(self, mut peers: Vec<String>, wire: Wire) -> Self {
        peers.sort();
        Self { peers, wire, ..self }
    }
}

pub struct Storage {
    pub entries: Entries,
    pub store: Arc<Store>,
    pub machine: Machine,
}

impl Storage {
    /// Blocks while it reads the log and loads the namespace.
    pub fn open(options: &LogOptions) -> io::Result<Self> {
        disk::remove_drafts(&*options.dir)?;
        let entries = Entries(Arc::new(Journal::open(options.dir.clone(), options.sizes)?));
        let log_start = entries.0.purged().map_or(0, |id| id.index + 1);
        let held = entries.0.indexes();
        if !held.is_empty() && held.start != log_start {
            return Err(damaged(format!("the log lacks entries {log_start} to {}", held.start.saturating_sub(1))));
        }
        if entries.0.is_blank() && entries.0.vote().is_none() && !options.founding {
            return Err(damaged(
                "the log is gone. Bring it back, or restore a backup into an empty directory. A member of a group \
                 needs only an empty directory",
            ));
        }
        let source = entries.clone();
        let (store, namespace, position) = Store::open(StoreOptions {
            dir: options.dir.clone(),
            sled: options.sled.clone(),
            cluster: options.cluster,
            log_start,
            replay: Box::new(move |wanted, each| source.replay(wanted, each)),
        })?;
        // In a larger group an entry can be applied before this member has synced it, and the others have it.
        let (logged, applied) = (held.end.max(log_start), position.next_index());
        if position.has_only(options.member) && logged < applied {
            return Err(damaged(format!("the log ends after {logged} entries, but {applied} were acknowledged")));
        }
        let store = Arc::new(store);
        Ok(Self { entries, machine: Machine::new(options.member, store.clone(), namespace, position), store })
    }
}
