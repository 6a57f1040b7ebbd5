//! The report on the cluster and its datanodes.

use dfs_protocol::admin::{BlockCounts, NodeReport, NodeState, Report};
use dfs_protocol::{Datanode, Result};

use super::Admin;
use super::health::Examiner;
use crate::cluster::Cluster;
use crate::log::Log;
use crate::namespace::AdminState;
use crate::namespace::limits::WALK_STEP;

impl Admin {
    pub(super) async fn report(&self) -> Result<Report> {
        let awaiting_datanodes = !self.repair.await_reports().await;
        let (counts, datanodes) = (count_blocks(&self.log, &self.cluster).await?, self.datanodes().await?);
        let copying = self.cluster.state().copies().len();
        let (leader, safe_mode, usage) = (self.address.clone(), self.clients.in_safe_mode(), self.cluster.capacity());
        Ok(Report { leader, safe_mode, awaiting_datanodes, usage, counts, copying, datanodes })
    }

    /// Every node that has not been forgotten, in order of address.
    pub(super) async fn datanodes(&self) -> Result<Vec<NodeReport>> {
        let absent = self.repair.absent().into_iter();
        let mut nodes: Vec<_> =
            absent.map(|it| unheard(it.node, if it.live { NodeState::Awaited } else { NodeState::Dead })).collect();
        let newer = |id| {
            let state = self.cluster.state();
            state.slot(id).map_or(0, |slot| state.foreign_replicas(slot))
        };
        nodes.extend(self.cluster.nodes().into_iter().map(|status| NodeReport {
            live: status.live,
            usage: status.usage,
            replicas: if status.live { status.replicas } else { 0 },
            newer_replicas: newer(status.node.id),
            transfers: status.transfers,
            failed_dirs: status.failed_dirs,
            last_contact_ms: Some(status.last_contact_ms()),
            ..unheard(status.node, if status.live { NodeState::Live } else { NodeState::Dead })
        }));
        let add_decisions = self.log.read(|namespace| {
            for node in &mut nodes {
                match namespace.admin_state(node.id) {
                    AdminState::Decommissioned => node.state = NodeState::Decommissioned,
                    AdminState::Decommissioning if node.live => {
                        node.state = NodeState::Decommissioning;
                        node.blocks_to_move = self.repair.still_needed_for(node.id);
                    }
                    AdminState::Decommissioning | AdminState::InService => {}
                }
            }
        });
        add_decisions.await?;
        nodes.sort_by(|a, b| (&a.address, a.id).cmp(&(&b.address, b.id)));
        Ok(nodes)
    }
}

/// Examines every block, a step at a time.
pub async fn count_blocks(log: &Log, cluster: &Cluster) -> Result<BlockCounts> {
    let (mut counts, mut after) = (BlockCounts::default(), None);
    loop {
        let page = log.read(|namespace| {
            let state = cluster.state();
            let (examiner, mut last) = (Examiner::new(namespace, &state), None);
            for info in namespace.blocks_after(after).take(WALK_STEP) {
                counts += examiner.examine(info.block, info.replication, info.pipeline).0;
                last = Some(info.block.id);
            }
            last
        });
        after = page.await?;
        if after.is_none() {
            return Ok(counts);
        }
        tokio::task::yield_now().await;
    }
}

fn unheard(node: Datanode, state: NodeState) -> NodeReport {
    NodeReport {
        id: node.id,
        address: node.address().to_string(),
        host: node.host,
        rack: node.rack,
        state,
        live: false,
        usage: Default::default(),
        replicas: 0,
        newer_replicas: 0,
        transfers: 0,
        failed_dirs: 0,
        last_contact_ms: None,
        blocks_to_move: None,
    }
}
