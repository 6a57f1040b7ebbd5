//! The datanodes that this namenode has met, kept across restarts so that it knows whom to wait for.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use dfs_protocol::{Datanode, NodeId, Result, write_synced};
use serde::{Deserialize, Serialize};

use crate::cluster::State;

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub node: Datanode,
    /// Whether it was alive when last known.
    pub live: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Roster {
    version: u32,
    pub nodes: BTreeMap<NodeId, Listed>,
}

impl Roster {
    /// None if it is missing or unreadable. That costs only a longer wait before the first repair.
    pub fn load(path: &Path) -> Option<Self> {
        let parsed = fs::read(path).and_then(|bytes| Ok(serde_json::from_slice::<Self>(&bytes)?));
        match parsed {
            Ok(roster) => Some(roster).filter(|roster| roster.version == VERSION),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => {
                tracing::warn!("ignoring {}: {error}", path.display());
                None
            }
        }
    }

    pub fn save(mut self, path: &Path) -> Result<()> {
        self.version = VERSION;
        write_synced(path, &serde_json::to_vec_pretty(&self)?)
    }

    pub fn live(&self) -> Vec<NodeId> {
        self.nodes.values().filter(|listed| listed.live).map(|listed| listed.node.id).collect()
    }

    /// Takes in the registry, and says whether that changed anything. With `overdue`, absent nodes are dead.
    pub fn update(&mut self, state: &State, overdue: bool) -> bool {
        let mut changed = false;
        for (_, node) in state.nodes() {
            let (id, live) = (node.datanode.id, node.is_live());
            if !self.nodes.get(&id).is_some_and(|listed| listed.live == live && listed.node == node.datanode) {
                self.nodes.insert(id, Listed { node: node.datanode.clone(), live });
                changed = true;
            }
        }
        for listed in self.nodes.values_mut().filter(|listed| overdue && state.slot(listed.node.id).is_none()) {
            changed |= std::mem::take(&mut listed.live);
        }
        changed
    }
}
