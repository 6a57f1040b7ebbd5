//! When and where each attempt of a job ran.

mod chart;

use std::collections::HashMap;

use dfs_protocol::now_ms;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub(super) use self::chart::Chart;
use crate::scheduler::Node;
use crate::{AttemptId, Split};

/// How many of a job's attempts are noted. Each takes about 130 bytes of its record.
const MAX_SPANS: usize = 100_000;

/// One attempt at a task.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = Attempt)]
pub(super) struct Span {
    /// Such as `m_000003_0`.
    attempt: String,
    /// `HOST:PORT`.
    worker: String,
    /// Null unless it is a map that reads blocks.
    locality: Option<Locality>,
    state: AttemptState,
    /// Milliseconds since 1970.
    started: u64,
    /// Milliseconds, so far.
    duration: u64,
}

/// Where a map's input lies: on its own node, in its rack, or elsewhere.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Locality {
    Local,
    Rack,
    Remote,
}

/// `killed` is no fault of the attempt's: its worker was lost, another attempt won, or its job ended.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum AttemptState {
    Running,
    Succeeded,
    Failed,
    Killed,
}

#[derive(Default)]
pub(super) struct Timeline {
    spans: Vec<Span>,
    running: HashMap<AttemptId, usize>,
}

impl Timeline {
    pub fn start(&mut self, id: AttemptId, node: &Node, input: Option<&Split>) {
        if self.spans.len() == MAX_SPANS {
            return;
        }
        let locality = input.filter(|split| !split.hosts.is_empty()).map(|split| match split {
            _ if split.hosts.contains(&node.address) => Locality::Local,
            _ if split.racks.contains(&node.rack) => Locality::Rack,
            _ => Locality::Remote,
        });
        self.running.insert(id, self.spans.len());
        let (attempt, worker, state) = (id.to_string(), node.address.clone(), AttemptState::Running);
        self.spans.push(Span { attempt, worker, locality, state, started: now_ms(), duration: 0 });
    }

    pub fn end(&mut self, id: AttemptId, state: AttemptState) {
        if let Some(index) = self.running.remove(&id) {
            self.spans[index].reach_now(state);
        }
    }

    /// In the order that they started. Those that have not ended are in the state `unended`.
    pub fn spans(&self, unended: AttemptState) -> Vec<Span> {
        let mut spans = self.spans.clone();
        self.running.values().for_each(|&index| spans[index].reach_now(unended));
        spans
    }
}

impl Span {
    fn reach_now(&mut self, state: AttemptState) {
        (self.state, self.duration) = (state, now_ms().saturating_sub(self.started));
    }
}
