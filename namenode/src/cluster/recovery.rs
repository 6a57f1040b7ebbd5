//! Brings the replicas of an open block to one length under a new stamp, after its writer is gone or for a truncate.

use std::time::Duration;

use dfs_protocol::reports::{self, Fence, Fenced};
use dfs_protocol::{Block, Datanode, Error, NodeId, Result};
use futures_util::future::join_all;

use super::Cluster;
use crate::namespace::Recovery;

/// A node that takes longer over a step is left out of the recovery.
const STEP_TIMEOUT: Duration = Duration::from_secs(10);

impl Cluster {
    /// One attempt. Gives the block's length, and the nodes that have it on disk at that length under the new stamp.
    pub async fn recover(&self, recovery: &Recovery) -> Result<(u64, Vec<NodeId>)> {
        self.await_datanodes(&recovery.pipeline).await;
        let (id, stamp) = (recovery.block.id, recovery.new_stamp);
        let (nodes, awaited) = {
            let state = self.state();
            let awaited = recovery.pipeline.iter().filter(|id| !state.is_forgotten(**id)).count();
            let live = recovery.pipeline.iter().filter_map(|id| state.live_slot(*id));
            (Vec::from_iter(live.map(|slot| state.node(slot).datanode.clone())), awaited)
        };
        let post = |node: &Datanode, path| self.0.http.post(node.address(), path).timeout(STEP_TIMEOUT);

        let fence =
            |node| self.0.http.json::<Option<Fenced>>(post(node, reports::FENCE).json(&Fence { block: id, stamp }));
        let answers = join_all(nodes.iter().map(fence)).await;
        let unanswered = awaited - answers.iter().flatten().count();
        let replicas: Vec<_> = (nodes.iter().zip(answers))
            .filter_map(|(node, answer)| Some((node, answer.inspect_err(|error| warn(node, error)).ok()??)))
            .filter(|(_, replica)| replica.block.stamp >= recovery.block.stamp)
            .collect();
        let found: Vec<_> = replicas.iter().map(|(_, replica)| *replica).collect();
        let Some(len) = agree(&found, recovery.min_len, recovery.truncate_to, unanswered) else {
            let cause = format!("no replica is long enough, and {unanswered} of its datanodes did not answer");
            return Err(Error::io(format!("cannot recover {id} yet: {cause}")));
        };
        if len == 0 {
            return Ok((0, Vec::new()));
        }

        let settle = async |node: &Datanode| {
            let settled = self.0.http.send(post(node, reports::SETTLE).json(&Block { id, stamp, len })).await;
            settled.inspect_err(|error| warn(node, error)).ok().map(|_| node.id)
        };
        let mut steps = Vec::new();
        for (node, replica) in replicas {
            steps.extend((replica.block.len >= len).then(|| settle(node)));
        }
        match Vec::from_iter(join_all(steps).await.into_iter().flatten()) {
            none if none.is_empty() => Err(Error::io(format!("cannot recover {id} yet: no datanode could store it"))),
            settled => Ok((len, settled)),
        }
    }
}

fn warn(node: &Datanode, error: &Error) {
    tracing::warn!("datanode {} is left out of a recovery: {error}", node.address());
}

/// The length to recover, or `None` if it must wait for the nodes that have not answered.
///
/// Every replica is a prefix of what the writer sent. A complete one holds all that was acknowledged, so the shortest
/// of those loses nothing and keeps the most replicas. Any other may have lost its end, so among those the longest wins.
fn agree(replicas: &[Fenced], min_len: u64, truncate_to: Option<u64>, unanswered: usize) -> Option<u64> {
    let floor = truncate_to.unwrap_or(min_len);
    let usable = || replicas.iter().filter(|replica| replica.block.len >= floor);
    let shortest_complete = usable().filter(|replica| replica.complete).map(|replica| replica.block.len).min();
    match shortest_complete.or(usable().map(|replica| replica.block.len).max()) {
        Some(len) => Some(truncate_to.unwrap_or(len)),
        None => (floor == 0 && unanswered == 0).then_some(0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replica(len: u64, complete: bool) -> Fenced {
        Fenced { block: Block { len, ..Default::default() }, complete }
    }

    #[test]
    fn a_replica_that_may_have_lost_its_end_never_shortens_the_block() {
        assert_eq!(agree(&[replica(900, true), replica(700, true), replica(10, false)], 0, None, 0), Some(700));
        assert_eq!(agree(&[replica(900, false), replica(10, false)], 0, None, 1), Some(900));
    }

    #[test]
    fn recovery_never_goes_below_the_logged_length() {
        assert_eq!(agree(&[replica(100, true), replica(700, true)], 500, None, 0), Some(700));
        assert_eq!(agree(&[replica(100, true)], 500, None, 0), None);
        assert_eq!(agree(&[replica(100, true), replica(700, false)], 300, Some(300), 0), Some(300));
    }

    #[test]
    fn a_block_is_dropped_only_when_every_node_says_that_it_has_nothing() {
        assert_eq!(agree(&[], 0, None, 0), Some(0));
        assert_eq!(agree(&[], 0, None, 1), None);
    }
}
