//! The datanode's metrics, and its health.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use dfs_protocol::metrics::{Latencies, Observed, Scrape};
use dfs_protocol::reports::{Load, Traffic};
use dfs_protocol::{Error, Result};
use futures_util::future::BoxFuture;

use crate::Datanode;
use crate::link::Standing;

/// What the data-transfer server counts.
#[derive(Default)]
pub struct Meters {
    pub read: AtomicU64,
    pub written: AtomicU64,
    pub ops: Latencies,
}

impl Meters {
    pub fn traffic(&self) -> Traffic {
        Traffic { read: self.read.load(Relaxed), written: self.written.load(Relaxed) }
    }
}

impl Observed for Datanode {
    fn measure<'a>(&'a self, scrape: &'a mut Scrape) -> BoxFuture<'a, ()> {
        let Load { usage, transfers, failed_dirs, traffic } = self.shared.load();
        scrape.gauge("datanode_registered", "1 while a namenode knows this node", self.health().is_ok().into());
        scrape.gauge("datanode_capacity_bytes", "The size of this node's disks", usage.capacity);
        scrape.gauge("datanode_used_bytes", "What replicas take", usage.used);
        scrape.gauge("datanode_remaining_bytes", "What replicas may still take", usage.remaining);
        scrape.gauge("datanode_transfers", "Block transfers under way", transfers.into());
        scrape.gauge("datanode_failed_directories", "Directories that cannot be used", failed_dirs.into());
        scrape.counter("datanode_read_bytes", "Bytes of blocks sent", traffic.read);
        scrape.counter("datanode_written_bytes", "Bytes of blocks received", traffic.written);
        let ops = &self.shared.server.meters.ops;
        scrape.histograms("datanode_transfer_duration_seconds", "How long block transfers take", ops);
        Box::pin(async {})
    }

    fn health(&self) -> Result<()> {
        match self.shared.standings.borrow().values().any(|it| matches!(it, Standing::Registered { .. })) {
            true => Ok(()),
            false => Err(Error::io("this datanode is not registered with a namenode")),
        }
    }
}
