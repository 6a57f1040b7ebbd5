//! Opens the journal and the store together and checks that they agree; or starts both from a backup.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dfs_protocol::{ClusterId, Config, NodeId, Result, now_ms};

use super::entries::Entries;
use super::journal::{EntryId, Journal, Record, Sizes, Vote};
use super::machine::Machine;
use crate::store::disk::{self, Dir, RealDir, damaged};
use crate::store::position::{LogId, Members};
use crate::store::{Image, Store, StoreOptions};

/// Where a member keeps its state, and who it is.
#[derive(Clone)]
pub struct LogOptions {
    pub(super) dir: Arc<dyn Dir>,
    pub(super) sled: PathBuf,
    pub(super) cluster: ClusterId,
    pub(super) member: u64,
    pub(super) address: String,
    pub(super) sizes: Sizes,
    /// No image is written for less log than this.
    pub(super) min_log_for_image: u64,
    /// Whether an empty log means a new group, and not a lost one.
    pub(super) founding: bool,
}

impl LogOptions {
    pub fn new(dir: &Path, cluster: ClusterId, node: NodeId, address: String, config: &Config) -> Result<Self> {
        let (high, low) = node.0.as_u64_pair();
        Ok(Self {
            dir: Arc::new(RealDir::open(dir, "metadata")?),
            sled: dir.join("sled"),
            cluster,
            member: high ^ low,
            address,
            sizes: Sizes::default(),
            min_log_for_image: config.size("dfs.namenode.checkpoint.min-log-size", 32 << 20)?,
            founding: true,
        })
    }

    pub fn founding(self, founding: bool) -> Self {
        Self { founding, ..self }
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
        if held.is_empty() && log_start == 0 && !options.founding {
            return Err(damaged("the log is gone. Bring it back, or restore a backup into an empty directory"));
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
        let alone = position.members.as_ref().is_some_and(|members| members.addresses.len() == 1);
        let (logged, applied) = (held.end.max(log_start), position.next_index());
        if alone && logged < applied {
            return Err(damaged(format!("the log ends after {logged} entries, but {applied} were acknowledged")));
        }
        let store = Arc::new(store);
        Ok(Self { entries, machine: Machine::new(store.clone(), namespace, position), store })
    }
}

/// Makes an empty directory the only member of a group that continues from `backup`. It blocks.
pub fn restore(options: &LogOptions, backup: &Image) -> io::Result<()> {
    let mut header = backup.header.clone();
    let LogId { index, term } = header.position.applied.ok_or_else(|| damaged("the image is of no entry"))?;
    header.position.members = Some(Members::alone(options.member, options.address.clone()));
    Image::write(&*options.dir, header, |sink| backup.rows(sink))?;

    // Datanodes obey no term below the highest that they have seen. Terms rise by one an election, and the clock faster.
    let vote = Vote { term: now_ms().max(term), member: options.member, committed: false };
    let (done, synced) = std::sync::mpsc::channel();
    let journal = Journal::open(options.dir.clone(), options.sizes)?;
    journal.append(
        vec![Record::Vote(vote), Record::Purge(EntryId { index, term })],
        Box::new(move |r| drop(done.send(r))),
    )?;
    journal.close();
    synced.recv().map_err(io::Error::other)?
}
