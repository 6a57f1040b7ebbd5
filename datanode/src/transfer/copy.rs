//! Copies a replica to other nodes: on a leader's order, or for a client that adds a node to its pipeline.

use dfs_protocol::proto::{
    self, BaseHeader, ClientOperationHeader, DatanodeInfo, OpTransferBlock, OpWriteBlock, Stage,
};
use dfs_protocol::{Block, BlockAccess, ClusterId, Datanode, Error, ErrorKind, Result};

use super::Server;
use super::downstream::{Broken, Downstream};
use crate::store::Reader;

impl Server {
    /// Returns once every target has exactly this version on disk.
    pub fn copy(&self, cluster: ClusterId, block: Block, targets: &[Datanode]) -> Result<()> {
        let (reader, _) = self.store.read(block)?;
        if reader.extent.block != block {
            return Err(Error::io(format!(
                "the replica here is {} with {} bytes",
                reader.extent.block, reader.extent.block.len
            )));
        }
        let header =
            BaseHeader { block: block.to_proto(cluster), token: Some(self.key()?.mint(block.id, BlockAccess::Write)) };
        let pace =
            |len| self.copy_throttle.take(len).then_some(()).ok_or_else(|| Error::io("this datanode is stopping"));
        self.push(&reader, header, targets.iter().map(Datanode::to_proto).collect(), Stage::TransferFinalized, pace)
    }

    /// The client is waiting to write on, so this is not throttled.
    pub(super) fn transfer(&self, op: OpTransferBlock) -> Result<()> {
        let mut header = op.header.base_header;
        let (reader, _) = self.store.read(self.authorize(&header, BlockAccess::Write)?)?;
        let held = reader.extent.block;
        header.block =
            proto::ExtendedBlock { generation_stamp: held.stamp.0, num_bytes: Some(held.len), ..header.block };
        self.push(&reader, header, op.targets, Stage::TransferRbw, |_| Ok(()))
    }

    fn push(
        &self,
        reader: &Reader,
        base_header: BaseHeader,
        targets: Vec<DatanodeInfo>,
        stage: Stage,
        pace: impl FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let mut downstream = self.dial(OpWriteBlock {
            header: ClientOperationHeader { base_header, client_name: String::new() },
            pipeline_size: targets.len() as u32,
            targets,
            stage: stage.into(),
            requested_checksum: reader.extent.checksum.into(),
            ..Default::default()
        })?;
        let _admitted = self.connections.admit(&downstream.socket, false)?;
        let block = reader.extent.block;
        answer(&mut downstream, Downstream::take_reply).map_err(|broken| broken.error)?.check()?;
        let sent = self.send_packets(&downstream.socket, reader, 0..block.len, Vec::new(), pace);
        if sent.is_err() {
            let _ = downstream.socket.shutdown(std::net::Shutdown::Write);
        }
        match answer(&mut downstream, Downstream::take_ack) {
            Ok(_) => sent,
            Err(Broken { error, .. }) if error.kind() == ErrorKind::Checksum => {
                self.store.verify(block.id, |_| true);
                Err(error.context("the data failed its checksums"))
            }
            Err(Broken { error, .. }) => sent.and(Err(error)),
        }
    }
}

fn answer<T>(downstream: &mut Downstream, take: fn(&mut Downstream) -> Result<Option<T>, Broken>) -> Result<T, Broken> {
    loop {
        match take(downstream)? {
            Some(answer) => return Ok(answer),
            None => downstream.read()?,
        }
    }
}
