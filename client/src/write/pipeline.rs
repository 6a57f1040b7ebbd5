//! Writes one block to its datanodes, and rebuilds the pipeline when one of them fails.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use dfs_protocol::proto::*;
use dfs_protocol::transfer::{Op, OutPacket, PipelineError, Sender};
use dfs_protocol::{Block, Error, Result};
use futures_util::future::join_all;

use super::lease::Lease;
use crate::datanodes::SUSPICIOUS_SILENCE;
use crate::located::{op_header, retain_nodes};

/// After this many nodes have failed one block, the fault is not theirs.
const MAX_FAILED_NODES: usize = 16;
/// Each node waits a little longer than the one after it, so that the one nearest to a fault reports it.
const PATIENCE_PER_NODE: Duration = Duration::from_secs(5);

/// A block that is being written. Its length is what every node has acknowledged.
#[derive(Debug)]
pub(super) struct Pipeline<'a> {
    lease: &'a Lease,
    block: LocatedBlock,
    origin: Origin,
    /// Where the data that has been queued ends.
    sent: u64,
    /// `None` only while the pipeline is being built.
    sender: Option<Sender>,
    failed: Vec<DatanodeInfo>,
    /// Whether a break that no node can be blamed for may be answered by trying the same nodes again.
    may_reconnect: bool,
    /// Whether a caller has been promised that the data is safe.
    pub is_flushed: bool,
}

#[derive(Debug)]
enum Origin {
    Created { previous: Option<ExtendedBlock> },
    Appended,
}

impl<'a> Pipeline<'a> {
    fn new(lease: &'a Lease, block: LocatedBlock, origin: Origin) -> Self {
        let (sent, is_flushed) = (block.b.num_bytes(), matches!(origin, Origin::Appended));
        Self { lease, block, origin, sent, sender: None, failed: Vec::new(), may_reconnect: true, is_flushed }
    }

    /// Adds a block to the file, after `previous`.
    pub(super) async fn create(lease: &'a Lease, previous: Option<ExtendedBlock>) -> Result<Self> {
        let mut pipeline = Self::new(lease, LocatedBlock::default(), Origin::Created { previous: previous.clone() });
        pipeline.allocate(previous, None).await?;
        Ok(pipeline)
    }

    /// Reopens the file's last block.
    pub(super) async fn append(lease: &'a Lease, block: LocatedBlock) -> Result<Self> {
        let mut pipeline = Self::new(lease, block, Origin::Appended);
        if pipeline.block.locs.is_empty() {
            return Err(pipeline.give_up(Error::io("no live datanode holds it")));
        }
        // The new stamp outdates every other replica, and what they held must not come to depend on too few.
        pipeline.top_up().await;
        if let Err(failure) = pipeline.restamp(Stage::Append).await? {
            pipeline.rebuild(failure, Stage::AppendRecovery).await?;
        }
        Ok(pipeline)
    }

    pub(super) fn block(&self) -> &ExtendedBlock {
        &self.block.b
    }

    pub(super) fn sent(&self) -> u64 {
        self.sent
    }

    pub(super) fn in_flight(&self) -> usize {
        self.sender.as_ref().map_or(0, Sender::in_flight)
    }

    /// Whether nothing would be lost by dropping this block for a new one.
    pub(super) fn is_disposable(&self) -> bool {
        matches!(self.origin, Origin::Created { .. }) && self.block.b.num_bytes() == 0
    }

    pub(super) fn push(&mut self, packet: OutPacket) {
        self.sent = self.sent.max(packet.end());
        self.sender.as_mut().expect("the pipeline is built").push(packet);
    }

    /// The next packet to be acknowledged. A failure is for [`recover`](Self::recover). Safe to cancel.
    pub(super) async fn acked(&mut self) -> Result<OutPacket, PipelineError> {
        let sender = self.sender.as_mut().expect("the pipeline is built");
        let packet = match sender.in_flight() {
            0 => sender.acked().await,
            _ => unless_a_node_hangs(self.lease, &self.block, sender.acked()).await,
        }?;
        self.block.b.num_bytes = Some(self.block.b.num_bytes().max(packet.end()));
        self.may_reconnect = true;
        Ok(packet)
    }

    /// Gives the block, whose end has been acknowledged, and keeps the connection for another.
    pub(super) fn finish(self) -> ExtendedBlock {
        let datanodes = self.lease.fs.datanodes();
        if let (Some(sender), Some(first)) = (self.sender, self.block.locs.first()) {
            datanodes.keep_stream(datanodes.name(first), sender.into_stream());
        }
        self.block.b
    }

    /// Goes on without the node that failed, and queues again whatever was not acknowledged.
    pub(super) async fn recover(&mut self, failure: PipelineError) -> Result<()> {
        let mut unacked = self.sender.take().map_or_else(VecDeque::new, Sender::into_unacked);
        match &self.origin {
            // A new block gets a full set of nodes.
            Origin::Created { previous } if self.is_disposable() => {
                self.allocate(previous.clone(), Some(failure)).await?
            }
            // Some nodes may have closed the block. Setting up the pipeline closes it on the rest.
            _ if unacked.front().is_some_and(|packet| packet.header.last) => {
                unacked.clear();
                self.rebuild(failure, Stage::CloseRecovery).await?;
            }
            _ => self.rebuild(failure, Stage::StreamingRecovery).await?,
        }
        unacked.into_iter().for_each(|packet| self.push(packet));
        Ok(())
    }

    /// Gets a new block and connects to its nodes, after abandoning the one that met `failure`.
    async fn allocate(&mut self, previous: Option<ExtendedBlock>, mut failure: Option<PipelineError>) -> Result<()> {
        loop {
            let mut cause = None;
            if let Some(failure) = failure {
                cause = Some(self.drop_culprit(failure).await);
                self.lease.abandon_block(self.block.b.clone()).await?;
            }
            if let Some(cause) = cause.take_if(|_| self.failed.len() >= MAX_FAILED_NODES) {
                return Err(self.give_up(cause));
            }
            self.block = self.add_block(&previous).await.map_err(|error| match cause {
                Some(cause) => Error::new(error.kind(), format!("{error}\n  the last datanode tried: {cause}")),
                None => error,
            })?;
            (self.block.b.num_bytes, self.sent) = (Some(0), 0);
            match self.connect(Stage::Create, 0).await {
                Ok(()) => return Ok(()),
                Err(next) => failure = Some(next),
            }
        }
    }

    /// Nodes that failed other blocks are avoided only if that leaves enough: they may well be back.
    async fn add_block(&self, previous: &Option<ExtendedBlock>) -> Result<LocatedBlock> {
        let avoided = self.avoided();
        if avoided.len() > self.failed.len() {
            match self.lease.add_block(previous.clone(), avoided).await {
                Err(error) if error.kind() == dfs_protocol::ErrorKind::Io => {}
                Ok(block) if self.is_weak(&block) => self.lease.abandon_block(block.b).await?,
                outcome => return outcome,
            }
        }
        self.lease.add_block(previous.clone(), self.failed.clone()).await
    }

    /// Drops nodes until the rest accept the block under a new stamp.
    async fn rebuild(&mut self, mut failure: PipelineError, stage: Stage) -> Result<()> {
        loop {
            let cause = self.drop_culprit(failure).await;
            if self.block.locs.is_empty() || self.failed.len() >= MAX_FAILED_NODES {
                return Err(self.give_up(cause));
            }
            // Hadoop's rule. Otherwise the block is topped up once it is closed, which delays no writer.
            if stage != Stage::CloseRecovery && (self.is_flushed || self.is_weak(&self.block)) {
                self.top_up().await;
            }
            match self.restamp(stage).await? {
                Ok(()) => return Ok(()),
                Err(next) => failure = next,
            }
        }
    }

    /// The outer error is the namenode's, and ends the write. The inner one is a datanode's.
    async fn restamp(&mut self, stage: Stage) -> Result<Result<(), PipelineError>> {
        let stamp;
        (stamp, self.block.block_token) = self.lease.new_stamp(self.block.b.clone()).await?;
        let connected = self.connect(stage, stamp).await;
        if connected.is_ok() {
            self.lease.update_pipeline(&mut self.block, stamp).await?;
        }
        Ok(connected)
    }

    async fn connect(&mut self, stage: Stage, stamp: u64) -> Result<(), PipelineError> {
        let (fs, block) = (&self.lease.fs, &self.block);
        let (first, targets) = block.locs.split_first().ok_or_else(|| Error::io("the namenode chose no datanodes"))?;
        let mut header = op_header(block, &self.lease.holder);
        header.base_header.block.num_bytes = Some(self.lease.block_size());
        let op = OpWriteBlock {
            header,
            targets: targets.to_vec(),
            source: None,
            stage: stage.into(),
            pipeline_size: block.locs.len() as u32,
            min_bytes_rcvd: block.b.num_bytes(),
            max_bytes_rcvd: self.sent,
            latest_generation_stamp: stamp,
            requested_checksum: fs.settings().checksum.into(),
            storage_type: block.storage_types.first().copied(),
            target_storage_types: block.storage_types.iter().skip(1).copied().collect(),
            storage_id: block.storage_ids.first().cloned(),
            target_storage_ids: block.storage_ids.iter().skip(1).cloned().collect(),
        };
        let patience = fs.settings().socket_timeout + PATIENCE_PER_NODE * op.pipeline_size;
        let open = async {
            if let Some(stream) = fs.datanodes().take_idle(&fs.datanodes().name(first)) {
                let started = Instant::now();
                match Sender::open(stream, op.clone(), patience).await {
                    // The node may have closed it while it lay idle, which says nothing about the node.
                    Err(PipelineError { node: None, .. }) if started.elapsed() < patience => {}
                    outcome => return outcome,
                }
            }
            let stream = fs.datanodes().connect(first).await;
            Sender::open(stream.map_err(|error| PipelineError { node: Some(0), error })?, op, patience).await
        };
        self.sender = Some(unless_a_node_hangs(self.lease, block, Box::pin(open)).await?);
        Ok(())
    }

    /// Takes the node that caused `failure` out of the pipeline, and returns the failure with its name.
    async fn drop_culprit(&mut self, PipelineError { node, error }: PipelineError) -> Error {
        let node = match node {
            Some(node) => Some(node),
            None => roll_call(self.lease, &self.block).await.iter().position(|answered| !answered),
        };
        if node.is_none() && std::mem::take(&mut self.may_reconnect) {
            return error;
        }
        let culprit = self.block.locs.get(node.unwrap_or(0)).cloned().unwrap_or_default();
        let datanodes = self.lease.fs.datanodes();
        let error = error.context(datanodes.name(&culprit));
        tracing::warn!("dropping a datanode from the pipeline of {}: {error}", self.lease.name());
        datanodes.suspect(&culprit);
        retain_nodes(&mut self.block, |node| node.id != culprit.id);
        self.failed.push(culprit);
        error
    }

    fn wanted(&self) -> usize {
        self.lease.status.block_replication() as usize
    }

    /// Whether it has at most half of the nodes that the file asks for.
    fn is_weak(&self, block: &LocatedBlock) -> bool {
        block.locs.len() <= self.wanted() / 2
    }

    /// Brings the pipeline up to strength, as far as spare nodes allow.
    async fn top_up(&mut self) {
        for left in self.block.locs.len()..self.wanted() {
            if let Err(error) = self.recruit().await {
                return tracing::debug!("going on with {left} nodes: {error}");
            }
        }
    }

    /// Adds a spare node to the pipeline, once it has a copy of what has been acknowledged.
    async fn recruit(&mut self) -> Result<()> {
        let avoided = if self.is_weak(&self.block) { self.failed.clone() } else { self.avoided() };
        let mut larger = self.lease.add_node(&self.block, avoided).await?;
        larger.b = self.block.b.clone();
        let is_new = |node: &DatanodeInfo| self.block.locs.iter().all(|old| old.id != node.id);
        let mut spare = larger.clone();
        retain_nodes(&mut spare, is_new);
        if spare.locs.is_empty() {
            return Err(Error::io("there is no spare datanode"));
        }
        let op = Op::Transfer(OpTransferBlock {
            header: op_header(&larger, &self.lease.holder),
            targets: spare.locs.clone(),
            target_storage_types: spare.storage_types,
            target_storage_ids: spare.storage_ids,
        });
        let fs = &self.lease.fs;
        let copying = async {
            let (_, reply) = fs.datanodes().request(&self.block.locs[0], &op, fs.settings().socket_timeout).await?;
            Ok(reply.check()?)
        };
        if let Err(failure) = unless_a_node_hangs(self.lease, &larger, copying).await {
            self.failed.extend(spare.locs);
            return Err(failure.error);
        }
        self.block = larger;
        Ok(())
    }

    fn avoided(&self) -> Vec<DatanodeInfo> {
        let mut nodes = self.lease.fs.datanodes().suspects();
        nodes.retain(|suspect| self.failed.iter().all(|failed| failed.id != suspect.id));
        nodes.extend_from_slice(&self.failed);
        nodes
    }

    fn give_up(&self, cause: Error) -> Error {
        let (block, path) = (Block::from(&self.block.b), self.lease.name());
        Error::io(format!("cannot write {path}: no datanode is left for {block}: {cause}"))
    }
}

/// Runs `work`, unless it takes long and one node has stopped answering while others still do.
///
/// Silence alone does not say which node hangs, nor tell a hang from a slow sync; asking each node does.
async fn unless_a_node_hangs<T>(
    lease: &Lease,
    block: &LocatedBlock,
    work: impl Future<Output = Result<T, PipelineError>>,
) -> Result<T, PipelineError> {
    let watch = async {
        loop {
            tokio::time::sleep(silence(lease)).await;
            let answers = roll_call(lease, block).await;
            if let node @ Some(_) = answers.iter().position(|answered| !answered)
                && answers.contains(&true)
            {
                return PipelineError { node, error: Error::io("it has stopped answering") };
            }
        }
    };
    tokio::select! {
        biased;
        outcome = work => outcome,
        failure = watch => Err(failure),
    }
}

/// For each node, whether it answers a read of no bytes. A refusal is an answer.
async fn roll_call(lease: &Lease, block: &LocatedBlock) -> Vec<bool> {
    let op = &Op::Read(OpReadBlock { header: op_header(block, &lease.holder), ..Default::default() });
    let ask = |node| async move { lease.fs.datanodes().request(node, op, silence(lease)).await.is_ok() };
    join_all(block.locs.iter().map(ask)).await
}

fn silence(lease: &Lease) -> Duration {
    lease.fs.settings().socket_timeout.min(SUSPICIOUS_SILENCE)
}
