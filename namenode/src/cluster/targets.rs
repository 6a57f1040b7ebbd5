//! The pipeline for a writer's next block, chosen from the live view.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use dfs_protocol::{Datanode, Error, ErrorKind, NodeId, Result};

use super::placement::{self, Candidate, Placement};
use super::{Cluster, Node, State};
use crate::namespace::AdminState;

/// For this long after a start, a write waits for as many nodes as it wants. Datanodes retry several times in it.
pub(super) const REGISTERING: Duration = Duration::from_secs(1);
/// How long a write waits when no datanode is running at all.
const FIRST_NODE: Duration = Duration::from_secs(3);
/// When no node has room for a whole block, one with this much still takes it: most files are smaller than a block.
const SOME_ROOM: u64 = 1 << 20;

/// What a writer needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted<'a> {
    /// How many nodes, besides the `existing` ones.
    pub count: usize,
    pub block_size: u64,
    pub writer: Option<IpAddr>,
    /// Each is `HOST:PORT`.
    pub favored: &'a [String],
    pub exclude: &'a [NodeId],
    /// The nodes that are in the pipeline already.
    pub existing: &'a [NodeId],
}

impl Cluster {
    /// At least one node and at most `wanted.count`, in pipeline order.
    pub async fn choose_targets(&self, wanted: Wanted<'_>) -> Result<Vec<Datanode>> {
        let responsive = |count| move |state: &State| state.responsive().take(count).count() == count;
        self.wait_until(self.0.started + REGISTERING, responsive(wanted.count + wanted.existing.len())).await;
        self.wait_until(Instant::now() + FIRST_NODE, responsive(1)).await;
        let retiring: Vec<_> = self.0.log.local(|namespace| {
            let retiring = namespace.admin_states().filter(|(_, state)| !matches!(state, AdminState::InService));
            retiring.map(|(id, _)| id).collect()
        });
        self.state().place(wanted, &retiring)
    }
}

impl State {
    fn responsive(&self) -> impl Iterator<Item = &Node> {
        let now = Instant::now();
        self.nodes.iter().filter(move |node| self.is_responsive(node, now))
    }

    pub(super) fn place(&self, wanted: Wanted, retiring: &[NodeId]) -> Result<Vec<Datanode>> {
        let (now, mut random) = (Instant::now(), fastrand::Rng::new());
        let room = |node: &Node| if self.is_responsive(node, now) { node.load.usage.remaining } else { 0 };
        let nodes: Vec<_> = self.nodes.iter().map(|it| Candidate { rack: &it.datanode.rack, room: room(it) }).collect();
        let indexes = |ids: &[NodeId]| Vec::from_iter(ids.iter().filter_map(|id| Some(usize::from(self.slot(*id)?.0))));
        let (existing, excluded) = (indexes(wanted.existing), [indexes(wanted.exclude), indexes(retiring)].concat());

        let matching = |test: &dyn Fn(&Datanode) -> bool| {
            Vec::from_iter((0..nodes.len()).filter(|at| nodes[*at].room > 0 && test(&self.nodes[*at].datanode)))
        };
        let mut preferred = Vec::new();
        for name in wanted.favored.iter().take(wanted.count) {
            preferred.extend(matching(&|it| {
                *name == it.address().to_string() || *name == format!("{}:{}", it.host, it.port)
            }));
        }
        if preferred.is_empty() && existing.is_empty() {
            preferred.extend(random.choice(matching(&|node| Some(node.ip) == wanted.writer)));
        }

        let (count, preferred, existing, excluded) = (wanted.count, &preferred, &existing, &excluded);
        for size in [wanted.block_size, SOME_ROOM] {
            let chosen =
                placement::choose(&nodes, Placement { count, size, preferred, existing, excluded }, &mut random);
            if !chosen.is_empty() {
                return Ok(chosen.into_iter().map(|at| self.nodes[at].datanode.clone()).collect());
            }
        }
        let running = self.responsive().count();
        let full = self.responsive().filter(|node| node.load.usage.remaining < SOME_ROOM).count();
        Err(match running {
            0 => Error::io("no datanode is running; start one with `dfs datanode`"),
            _ if full == running => Error::new(ErrorKind::DiskFull, "no space left on any datanode"),
            _ => Error::io(format!(
                "no datanode can take the block: of {running} running, {full} are full, and the rest hold it already, \
                 have failed this writer or are being decommissioned"
            )),
        })
    }
}
