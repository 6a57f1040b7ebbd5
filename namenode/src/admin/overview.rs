//! The cluster at a glance, for the web pages and for metrics. It answers as fast with many blocks as with few.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dfs_protocol::admin::{BlockCounts, NodeReport, NodeState};
use dfs_protocol::reports::{Traffic, Usage};
use dfs_protocol::{NodeId, Result, now_ms};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::watch;
use utoipa::ToSchema;

use super::{Admin, count_blocks};

/// Longer than a datanode's pulse, so that each live node has spoken between two samples.
const SAMPLE_PERIOD: Duration = Duration::from_secs(4);
/// A quarter of an hour.
const SAMPLES_KEPT: usize = 225;
/// How long a question waits for a fresh count of blocks before it takes the last one.
const CENSUS_PATIENCE: Duration = Duration::from_millis(100);
/// A count is followed by a rest this many times as long, however often it is asked for.
const CENSUS_REST: u32 = 20;

/// The cluster at a glance.
#[derive(Serialize, ToSchema)]
pub(super) struct Overview {
    /// `HOST:PORT`.
    pub leader: String,
    pub version: &'static str,
    pub safe_mode: bool,
    /// Of the live nodes.
    pub usage: Usage,
    /// Files and directories.
    pub inodes: usize,
    /// The latest count, which lags where counting takes long. Null until the first has ended.
    pub health: Option<BlockCounts>,
    /// The copies under way.
    pub copying: usize,
    /// How many are in each state that has any.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub datanodes: BTreeMap<NodeState, u64>,
    /// In order of name.
    pub racks: Vec<Rack>,
    /// The last quarter of an hour, the oldest first.
    pub throughput: Vec<Throughput>,
}

/// The datanodes of one rack, together.
#[derive(Serialize, ToSchema)]
pub(super) struct Rack {
    name: String,
    nodes: usize,
    /// Those whose state is not `live`, or that have a failed disk.
    troubled: usize,
    /// Of its live nodes.
    usage: Usage,
}

impl Rack {
    fn of(nodes: &[NodeReport]) -> Self {
        Self {
            name: nodes[0].rack.clone(),
            nodes: nodes.len(),
            troubled: nodes.iter().filter(|node| node.is_troubled()).count(),
            usage: nodes.iter().filter(|node| node.live).map(|node| node.usage).sum(),
        }
    }
}

/// Bytes a second on all datanodes together. A write counts once for each replica.
#[derive(Clone, Copy, Serialize, ToSchema)]
pub(super) struct Throughput {
    /// Milliseconds since 1970.
    time: u64,
    read: u64,
    written: u64,
}

/// What is kept from one [`Overview`] to the next.
#[derive(Default)]
pub struct Readings {
    throughput: Mutex<VecDeque<Throughput>>,
    census: watch::Sender<Census>,
}

#[derive(Default)]
struct Census {
    counts: Option<BlockCounts>,
    under_way: bool,
    /// The last count outlasted [`CENSUS_PATIENCE`], so nobody waits for the next.
    is_slow: bool,
    rests_until: Option<Instant>,
}

impl Admin {
    pub(super) async fn overview(self: &Arc<Self>) -> Result<Overview> {
        let inodes = self.log.read(|namespace| namespace.inode_count()).await?;
        let (health, mut nodes) = (self.census().await, self.datanodes().await?);
        nodes.sort_by(|a, b| a.rack.cmp(&b.rack));
        let mut datanodes = BTreeMap::new();
        nodes.iter().for_each(|node| *datanodes.entry(node.state).or_default() += 1);
        let copying = self.cluster.state().copies().len();
        Ok(Overview {
            leader: self.address.clone(),
            version: env!("CARGO_PKG_VERSION"),
            safe_mode: self.clients.in_safe_mode(),
            usage: self.cluster.capacity(),
            inodes,
            health,
            copying,
            datanodes,
            racks: nodes.chunk_by(|a, b| a.rack == b.rack).map(Rack::of).collect(),
            throughput: self.readings.throughput.lock().iter().copied().collect(),
        })
    }

    async fn census(self: &Arc<Self>) -> Option<BlockCounts> {
        let (census, started) = (&self.readings.census, Instant::now());
        let is_due = census.send_if_modified(|it| {
            it.rests_until.is_none_or(|until| until <= started) && !std::mem::replace(&mut it.under_way, true)
        });
        if is_due {
            let admin = self.clone();
            tokio::spawn(async move {
                let counts = count_blocks(&admin.log, &admin.cluster).await.ok();
                let taken = started.elapsed();
                let (rests_until, is_slow) = (Some(Instant::now() + taken * CENSUS_REST), taken > CENSUS_PATIENCE);
                admin.readings.census.send_replace(Census { counts, under_way: false, is_slow, rests_until });
            });
        }
        let _ =
            tokio::time::timeout(CENSUS_PATIENCE, census.subscribe().wait_for(|it| !it.under_way || it.is_slow)).await;
        census.borrow().counts
    }

    /// Turns the totals that datanodes report into rates. It never returns.
    pub async fn sample_throughput(self: Arc<Self>) {
        let mut before: HashMap<NodeId, (Instant, Traffic)> = HashMap::new();
        loop {
            let (now, mut sample) = (Instant::now(), Throughput { time: now_ms(), read: 0, written: 0 });
            let live = self.cluster.nodes().into_iter().filter(|status| status.live);
            let latest: HashMap<_, _> = live.map(|it| (it.node.id, (now - it.silent_for, it.traffic))).collect();
            for (id, (heard, totals)) in &latest {
                let Some(&(since, old)) = before.get(id) else { continue };
                let seconds = heard.duration_since(since).as_secs_f64().max(1.0);
                let rate = |new: u64, old: u64| (new.saturating_sub(old) as f64 / seconds) as u64;
                sample.read += rate(totals.read, old.read);
                sample.written += rate(totals.written, old.written);
            }
            before = latest;
            self.readings.keep(sample);
            tokio::time::sleep(SAMPLE_PERIOD).await;
        }
    }
}

impl Readings {
    fn keep(&self, sample: Throughput) {
        let mut samples = self.throughput.lock();
        if samples.len() == SAMPLES_KEPT {
            samples.pop_front();
        }
        samples.push_back(sample);
    }
}
