//! The tasks that wait for a slot, indexed by where their input lies.

use std::collections::{BTreeSet, HashMap};

use super::Node;

/// The datanodes that hold a task's input, and their racks. Empty for a task that reads none.
#[derive(Debug, Clone, Default)]
pub(crate) struct Place {
    pub hosts: Vec<String>,
    pub racks: Vec<String>,
}

/// How near a worker is to a task's input, the nearest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Locality {
    Node,
    Rack,
    Anywhere,
}

#[derive(Default)]
pub(super) struct Pending {
    all: BTreeSet<u32>,
    by_host: HashMap<String, BTreeSet<u32>>,
    by_rack: HashMap<String, BTreeSet<u32>>,
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.all.iter().copied()
    }

    /// Returns false if the task was waiting already.
    pub fn insert(&mut self, task: u32, place: &Place) -> bool {
        for (index, names) in [(&mut self.by_host, &place.hosts), (&mut self.by_rack, &place.racks)] {
            for name in names {
                index.entry(name.clone()).or_default().insert(task);
            }
        }
        self.all.insert(task)
    }

    pub fn remove(&mut self, task: u32, place: &Place) {
        self.all.remove(&task);
        for (index, names) in [(&mut self.by_host, &place.hosts), (&mut self.by_rack, &place.racks)] {
            for name in names {
                index.get_mut(name).map(|tasks| tasks.remove(&task));
            }
        }
    }

    /// The tasks whose input is at least this near to `node`, in order.
    pub fn near(&self, node: &Node, locality: Locality) -> impl Iterator<Item = u32> {
        let tasks = match locality {
            Locality::Node => self.by_host.get(&node.address),
            Locality::Rack => self.by_rack.get(&node.rack),
            Locality::Anywhere => Some(&self.all),
        };
        tasks.into_iter().flatten().copied()
    }
}
