//! The coordinator's end of each worker's long poll: the orders that it has yet to acknowledge.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use tokio::sync::watch;

use super::orders::{MapOutput, Order};
use crate::JobId;
use crate::scheduler::Node;

pub(super) struct Session {
    pub node: Node,
    pub last_heard: Instant,
    /// False from a poll that broke off until the next one.
    pub listening: bool,
    /// The jobs that the worker has been briefed on. For those it reduces, how many map outputs it has been told of.
    pub jobs: HashMap<JobId, Option<usize>>,
    /// A worker that stops acknowledging these is given up, which bounds them.
    unacknowledged: VecDeque<Order>,
    acknowledged: u64,
    /// How many orders there have been.
    issued: watch::Sender<u64>,
}

impl Session {
    pub fn new(node: Node) -> Self {
        Self {
            node,
            last_heard: Instant::now(),
            listening: true,
            jobs: HashMap::new(),
            unacknowledged: VecDeque::new(),
            acknowledged: 0,
            issued: watch::Sender::new(0),
        }
    }

    pub fn send(&mut self, order: Order) {
        self.unacknowledged.push_back(order);
        self.issued.send_modify(|issued| *issued += 1);
    }

    /// Tells a worker that reduces for `job` of the outputs that it has not heard of.
    pub fn send_outputs(&mut self, job: JobId, outputs: &[MapOutput]) {
        if let Some(Some(told)) = self.jobs.get_mut(&job)
            && *told < outputs.len()
        {
            let news = outputs[std::mem::replace(told, outputs.len())..].to_vec();
            self.send(Order::Fetch(job, news));
        }
    }

    pub fn issued(&self) -> watch::Receiver<u64> {
        self.issued.subscribe()
    }

    /// Forgets the first `received` orders, and returns the others.
    pub fn orders_after(&mut self, received: u64) -> Vec<Order> {
        while self.acknowledged < received && self.unacknowledged.pop_front().is_some() {
            self.acknowledged += 1;
        }
        self.unacknowledged.iter().cloned().collect()
    }
}
