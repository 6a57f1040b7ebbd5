//! How much room the directories have, and which one takes the next replica.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;

use dfs_protocol::reports::Usage;
use dfs_protocol::{Config, Error, ErrorKind, Result};

use super::Store;
use crate::disk::Space;

/// Directories with this much room take new replicas in turn. Below it, the emptiest takes them.
const AMPLE: u64 = 1 << 30;
const RESERVED: &str = "dfs.datanode.du.reserved";
const CAPACITY: &str = "dfs.datanode.capacity";

/// How much of its disks a node may take.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The bytes of each filesystem that are left for others.
    reserved: Option<u64>,
    /// The most that all replicas may take together.
    capacity: u64,
}

impl Limits {
    pub fn new(config: &Config) -> Result<Self> {
        let reserved = config.given_size(RESERVED)?;
        Ok(Self { reserved, capacity: config.given_size(CAPACITY)?.unwrap_or(u64::MAX) })
    }

    /// Some room is kept by default, because a namenode on the same disk needs it to log the deletion that frees more.
    fn usable(self, space: Space) -> Space {
        let reserved = self.reserved.unwrap_or(AMPLE.min(space.total / 20));
        Space { total: space.total.saturating_sub(reserved), free: space.free.saturating_sub(reserved), ..space }
    }
}

impl Store {
    /// The working volumes, each with its filesystem's space less what is reserved.
    fn spaces(&self) -> impl Iterator<Item = (u16, Space)> {
        let working = (0..=u16::MAX).zip(&self.volumes).filter(|(_, volume)| !volume.has_failed());
        working.filter_map(|(index, it)| Some((index, self.limits.usable(self.checked(index, it.space()).ok()?))))
    }

    pub(super) fn choose_volume(&self) -> Result<u16> {
        self.check_capacity(1)?;
        let (turn, count) = (self.turn.fetch_add(1, Relaxed), self.volumes.len());
        let wait = |index: u16| (usize::from(index) + count - turn % count) % count;
        match self.spaces().max_by_key(|(index, space)| (space.free.min(AMPLE), Reverse(wait(*index)))) {
            Some((index, space)) if space.free > 0 => Ok(index),
            Some(_) => Err(Error::new(ErrorKind::DiskFull, "no space left in any of this datanode's directories")),
            None => Err(Error::io("all of this datanode's directories have failed")),
        }
    }

    /// Refuses `more` bytes beyond the sealed replicas if they would pass the node's capacity.
    pub(super) fn check_capacity(&self, more: u64) -> Result<()> {
        let capacity = self.limits.capacity;
        match self.table.lock().used.saturating_add(more) <= capacity {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::DiskFull, format!("no space left within {CAPACITY}={capacity}"))),
        }
    }

    /// Directories on one filesystem share its space, which is counted once.
    pub fn usage(&self) -> Usage {
        let mut devices = HashSet::new();
        let spaces = self.spaces().filter(|(_, space)| devices.insert(space.device));
        let disks: Usage = spaces.map(|(_, it)| Usage { capacity: it.total, used: 0, remaining: it.free }).sum();
        let (used, capacity) = (self.table.lock().used, disks.capacity.min(self.limits.capacity));
        Usage { capacity, used, remaining: disks.remaining.min(self.limits.capacity.saturating_sub(used)) }
    }
}
