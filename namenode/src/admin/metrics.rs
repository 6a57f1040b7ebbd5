//! The namenode's metrics. Only the leader gives those of the cluster, so that sums count it once.

use dfs_protocol::admin::NodeState;
use dfs_protocol::metrics::{Observed, Scrape};
use futures_util::future::BoxFuture;

use super::overview::Overview;
use crate::Namenode;

impl Observed for Namenode {
    fn measure<'a>(&'a self, scrape: &'a mut Scrape) -> BoxFuture<'a, ()> {
        Box::pin(async {
            scrape.histograms("rpc_duration_seconds", "How long the calls of clients take", &self.clients.latencies);
            let tree = self.log.local(crate::namespace::Namespace::tree_bytes) as u64;
            scrape.gauge("namenode_tree_bytes", "The memory of the inodes and their indexes", tree);
            let overview = self.admin.overview().await;
            scrape.gauge("namenode_leader", "1 while this namenode leads", overview.is_ok().into());
            if let Ok(overview) = overview {
                describe(&overview, scrape);
            }
        })
    }
}

fn describe(cluster: &Overview, scrape: &mut Scrape) {
    scrape.gauge("namenode_safe_mode", "1 while files cannot change", cluster.safe_mode.into());
    scrape.gauge("capacity_bytes", "The size of the live datanodes' disks", cluster.usage.capacity);
    scrape.gauge("used_bytes", "What replicas take", cluster.usage.used);
    scrape.gauge("remaining_bytes", "What replicas may still take", cluster.usage.remaining);
    scrape.gauge("inodes", "Files and directories", cluster.inodes as u64);
    scrape.gauge("block_copies", "Copies that repair has under way", cluster.copying as u64);
    let states = [
        ("live", NodeState::Live),
        ("awaited", NodeState::Awaited),
        ("dead", NodeState::Dead),
        ("decommissioning", NodeState::Decommissioning),
        ("decommissioned", NodeState::Decommissioned),
    ];
    let count = |state| cluster.datanodes.get(&state).copied().unwrap_or(0);
    scrape.gauges("datanodes", "Datanodes", &states.map(|(name, state)| (name, count(state))));
    if let Some(counts) = cluster.health {
        let unhealthy = [
            ("over_replicated", counts.over_replicated),
            ("mis_replicated", counts.mis_replicated),
            ("under_replicated", counts.under_replicated),
            ("corrupt", counts.corrupt),
            ("missing", counts.missing),
        ];
        let healthy = counts.blocks - unhealthy.iter().map(|(_, count)| count).sum::<u64>();
        scrape.gauges("blocks", "Blocks", &[&[("healthy", healthy)], &unhealthy[..]].concat());
    }
}
