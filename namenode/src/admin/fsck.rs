//! Checks the files of a subtree, a step at a time and no faster than the caller reads the findings.

use std::sync::Arc;

use axum::body::Body;
use dfs_protocol::admin::{BlockCheck, FileCheck, Finding, FsckQuery, Health, Holder, Totals};
use dfs_protocol::{Caller, Result};
use futures_util::stream;

use super::Admin;
use super::health::Examiner;
use crate::namespace::{Entry, Walk};

struct Check {
    admin: Arc<Admin>,
    all: bool,
    totals: Totals,
}

impl Admin {
    pub(super) async fn fsck(self: Arc<Self>, caller: &Caller, query: FsckQuery) -> Result<Body> {
        let walk = self.log.read(|namespace| namespace.walk(caller, &query.path)).await??;
        let totals = Totals { awaiting_datanodes: !self.repair.await_reports().await, ..Totals::default() };
        let check = Check { admin: self, all: query.all, totals };
        let steps = stream::unfold(Some((check, walk)), async |going_on| {
            let (mut check, mut walk) = going_on?;
            tokio::task::yield_now().await;
            let mut findings = Vec::new();
            let end = match check.step(&mut walk, &mut findings).await {
                Ok(over) => over.then_some(Finding::Totals(check.totals)),
                Err(error) => Some(Finding::Failure(error.to_string())),
            };
            let lines = findings.iter().chain(&end).map(|it| serde_json::to_string(it).map(|line| line + "\n"));
            Some((lines.collect::<Result<String, _>>(), end.is_none().then_some((check, walk))))
        });
        Ok(Body::from_stream(steps))
    }
}

impl Check {
    /// Returns whether the walk is over.
    async fn step(&mut self, walk: &mut Walk, findings: &mut Vec<Finding>) -> Result<bool> {
        let admin = self.admin.clone();
        let step = admin.log.read(|namespace| {
            let state = admin.cluster.state();
            let examiner = Examiner::new(namespace, &state);
            namespace.resume(walk, |entry| findings.extend(self.visit(entry, &examiner).map(Finding::File)))
        });
        step.await?
    }

    fn visit(&mut self, entry: Entry, examiner: &Examiner) -> Option<FileCheck> {
        if entry.is_directory() {
            self.totals.directories += 1;
            return None;
        }
        let (length, replication, open) = (entry.length(), entry.replication(), entry.is_open());
        self.totals.files += 1;
        self.totals.open_files += u64::from(open);
        self.totals.bytes += length;
        let mut blocks = Vec::new();
        for (index, &block) in entry.blocks().iter().enumerate() {
            let pipeline = entry.pipeline().filter(|_| index + 1 == entry.blocks().len());
            let (health, holders) = examiner.examine(block, replication, pipeline);
            self.totals.counts += health;
            if self.all || health.is_at_risk() {
                let nodes = holders.into_iter().map(|slot| &examiner.state.node(slot).datanode);
                let replicas =
                    nodes.map(|node| Holder { address: node.address().to_string(), rack: node.rack.clone() });
                let (name, replicas) = (block.to_string(), replicas.collect());
                blocks.push(BlockCheck { name, index, length: block.len, health, replicas });
            }
        }
        let health = blocks.iter().map(|block| block.health).max().unwrap_or(Health::Healthy);
        let told = self.all || health.is_at_risk();
        told.then(|| FileCheck { path: entry.path(), length, replication, open, health, blocks })
    }
}
