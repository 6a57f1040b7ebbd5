//! Joins a file's blocks to the datanodes that hold them, and to the tokens that open them.

use std::ops::Range;

use dfs_protocol::proto::{LocatedBlock, LocatedBlocks, Token};
use dfs_protocol::rpc::Call;
use dfs_protocol::{Block, BlockAccess, Datanode, NodeId, Result};

use super::ClientService;
use crate::namespace::{Entry, Namespace, WriterBlock};

/// Part of a file's list of blocks, copied out so that tokens are signed without the namespace's lock.
pub struct Layout {
    closed_length: u64,
    is_open: bool,
    /// Each with its offset in the file.
    blocks: Vec<(Block, u64)>,
    last: Option<(Block, u64)>,
    /// Of the last block, if that is open.
    pipeline: Option<Vec<NodeId>>,
}

impl Layout {
    /// The blocks that overlap `range`, which gets the block at its start even if it is empty.
    pub fn new(file: Entry, range: Range<u64>) -> Self {
        let length = file.length();
        let all = file.blocks().iter().scan(0, |end, &block| Some((block, std::mem::replace(end, *end + block.len))));
        let mut rest = all.skip_while(|(block, offset)| length > 0 && offset + block.len <= range.start);
        let first = rest.next();
        Self {
            closed_length: file.closed_length(),
            is_open: file.is_open(),
            blocks: first.into_iter().chain(rest.take_while(|(_, offset)| *offset < range.end)).collect(),
            last: file.blocks().last().map(|&block| (block, length - block.len)),
            pipeline: file.pipeline().map(<[_]>::to_vec),
        }
    }

    fn pipeline_of(&self, block: Block) -> Option<&[NodeId]> {
        self.pipeline.as_deref().filter(|_| self.last.is_some_and(|(last, _)| last.id == block.id))
    }
}

impl ClientService {
    /// Runs `read`, and locates the layouts that it gives, with read tokens if `tokens`.
    ///
    /// A block with no location may have changed since the read, or its datanodes may be about to report. So the
    /// first such answer is not sent, but tried again.
    pub(super) async fn read_located<T>(
        &self,
        call: &Call,
        tokens: bool,
        read: impl Fn(&Namespace, &mut Vec<Layout>) -> Result<T>,
    ) -> Result<(T, Vec<LocatedBlocks>)> {
        let mut waited = false;
        loop {
            let mut layouts = Vec::new();
            let value = self.gate.read(|ns| read(ns, &mut layouts)).await?;
            let located: Vec<_> = layouts.iter().map(|layout| self.locate(call, layout, tokens)).collect();
            let found = |file: &LocatedBlocks| file.blocks.iter().chain(&file.last_block).all(|it| !it.locs.is_empty());
            if waited || located.iter().all(found) {
                return Ok((value, located));
            }
            Box::pin(self.await_reports(&layouts)).await;
            waited = true;
        }
    }

    async fn await_reports(&self, layouts: &[Layout]) {
        let (mut closed, mut writing) = (Vec::new(), Vec::new());
        for layout in layouts {
            let blocks = layout.blocks.iter().chain(&layout.last).map(|(block, _)| *block);
            closed.extend(blocks.filter(|&block| layout.pipeline_of(block).is_none()));
            writing.extend(layout.pipeline.iter().flatten());
        }
        self.cluster.await_locations(&closed).await;
        self.cluster.await_datanodes(&writing).await;
    }

    fn locate(&self, call: &Call, layout: &Layout, tokens: bool) -> LocatedBlocks {
        let locate = |&(block, offset): &(Block, u64)| {
            let pipeline = layout.pipeline_of(block);
            let mut nodes = pipeline.map_or_else(|| self.cluster.locations(&block), |nodes| self.datanodes(nodes));
            let mut corrupt = false;
            if nodes.is_empty() && pipeline.is_none() {
                // Their checksums still protect the reader, and the part that it wants may be sound.
                nodes = self.cluster.corrupt_locations(&block);
                corrupt = !nodes.is_empty();
            }
            nodes.sort_by_key(|node| node.ip != call.from.ip());
            LocatedBlock { corrupt, ..self.located(block, offset, &nodes, tokens.then_some(BlockAccess::Read)) }
        };
        let blocks: Vec<_> = layout.blocks.iter().map(locate).collect();
        let last_block = match layout.blocks.last() == layout.last.as_ref() {
            true => blocks.last().cloned(),
            false => layout.last.as_ref().map(locate),
        };
        LocatedBlocks {
            file_length: layout.closed_length,
            under_construction: layout.is_open,
            is_last_block_complete: last_block.is_some() && layout.pipeline.is_none(),
            blocks,
            last_block,
            ..Default::default()
        }
    }

    /// With a token to write the block, if it is open.
    pub(super) async fn locate_for_writer(&self, WriterBlock { block, offset, pipeline }: WriterBlock) -> LocatedBlock {
        let mut nodes = self.datanodes(&pipeline);
        if nodes.len() < pipeline.len() {
            Box::pin(self.cluster.await_datanodes(&pipeline)).await;
            nodes = self.datanodes(&pipeline);
        }
        self.located(block, offset, &nodes, (!pipeline.is_empty()).then_some(BlockAccess::Write))
    }

    pub(super) fn located(
        &self,
        block: Block,
        at: u64,
        nodes: &[Datanode],
        access: Option<BlockAccess>,
    ) -> LocatedBlock {
        let token = access.map_or_else(Token::default, |access| self.block_key.mint(block.id, access));
        LocatedBlock::new(block.to_proto(self.cluster_id), at, nodes, token)
    }

    pub(super) fn datanodes(&self, ids: &[NodeId]) -> Vec<Datanode> {
        ids.iter().filter_map(|&id| self.cluster.datanode(id)).collect()
    }
}
