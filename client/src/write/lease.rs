//! A writer's hold on one file, and the calls that only its holder may make.

use std::time::Duration;

use dfs_protocol::proto::*;
use dfs_protocol::{Error, ErrorKind, Result};

use crate::FileSystem;
use crate::backoff::Backoff;

/// A third of the minute after which another writer may take a file over.
const RENEWAL_PERIOD: Duration = Duration::from_secs(20);
/// How long HDFS is given to hear from the datanodes about a finished block.
const REPORT_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a writer that is giving up spends on deleting its temporary file.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);

/// A new name to hold a lease under. Each writer has its own, so a dropped writer's lease lapses while others go on.
pub(crate) fn lease_holder() -> String {
    format!("dfs_{}", uuid::Uuid::new_v4().simple())
}

/// The one step that follows the close of a temporary file, and makes its bytes those of `target`.
#[derive(Debug)]
pub(super) struct Publication {
    pub target: String,
    pub step: Step,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Rename { overwrite: bool },
    Concat,
}

#[derive(Debug)]
pub(super) struct Lease {
    pub fs: FileSystem,
    pub path: String,
    pub holder: String,
    pub status: HdfsFileStatus,
    publication: Option<Publication>,
}

impl Lease {
    pub(super) fn new(
        fs: &FileSystem,
        path: String,
        holder: String,
        status: Option<HdfsFileStatus>,
        publication: Option<Publication>,
    ) -> Self {
        Self { fs: fs.clone(), path, holder, status: status.unwrap_or_default(), publication }
    }

    /// The path that the user knows the file by.
    pub(super) fn name(&self) -> &str {
        self.publication.as_ref().map_or(&self.path, |publication| &publication.target)
    }

    pub(super) fn block_size(&self) -> u64 {
        self.status.blocksize()
    }

    fn names(&self) -> (String, String, Option<u64>) {
        (self.path.clone(), self.holder.clone(), self.status.file_id)
    }

    pub(super) async fn keep_renewing(&self) -> ! {
        loop {
            tokio::time::sleep(RENEWAL_PERIOD).await;
            if let Err(error) = self.fs.call(&RenewLeaseRequest { client_name: self.holder.clone() }).await {
                tracing::warn!("cannot renew the lease on {}: {error}", self.name());
            }
        }
    }

    pub(super) async fn add_block(
        &self,
        previous: Option<ExtendedBlock>,
        avoid: Vec<DatanodeInfo>,
    ) -> Result<LocatedBlock> {
        let (src, client_name, file_id) = self.names();
        let request =
            AddBlockRequest { src, client_name, previous, exclude_nodes: avoid, file_id, ..Default::default() };
        let mut backoff = Backoff::new(REPORT_TIMEOUT);
        loop {
            match self.fs.call(&request).await {
                Err(error) if error.kind() == ErrorKind::NotReplicatedYet && backoff.pause().await => {}
                outcome => return Ok(outcome?.block),
            }
        }
    }

    pub(super) async fn abandon_block(&self, b: ExtendedBlock) -> Result<()> {
        let (src, holder, file_id) = self.names();
        self.fs.call(&AbandonBlockRequest { b, src, holder, file_id }).await.map(drop)
    }

    /// The pipeline of `block` with one more node, if there is one outside `excludes`.
    pub(super) async fn add_node(&self, block: &LocatedBlock, excludes: Vec<DatanodeInfo>) -> Result<LocatedBlock> {
        let (src, client_name, file_id) = self.names();
        let request = GetAdditionalDatanodeRequest {
            src,
            blk: block.b.clone(),
            existings: block.locs.clone(),
            excludes,
            num_additional_nodes: 1,
            client_name,
            existing_storage_uuids: block.storage_ids.clone(),
            file_id,
        };
        Ok(self.fs.call(&request).await?.block)
    }

    /// A new stamp and token for `block`. The stamp counts only after [`update_pipeline`](Self::update_pipeline).
    pub(super) async fn new_stamp(&self, block: ExtendedBlock) -> Result<(u64, Token)> {
        let next =
            self.fs.call(&UpdateBlockForPipelineRequest { block, client_name: self.holder.clone() }).await?.block;
        Ok((next.b.generation_stamp, next.block_token))
    }

    pub(super) async fn update_pipeline(&self, block: &mut LocatedBlock, stamp: u64) -> Result<()> {
        let old_block = block.b.clone();
        block.b.generation_stamp = stamp;
        let request = UpdatePipelineRequest {
            client_name: self.holder.clone(),
            old_block,
            new_block: block.b.clone(),
            new_nodes: block.locs.iter().map(|node| node.id.clone()).collect(),
            storage_ids: block.storage_ids.clone(),
        };
        self.fs.call(&request).await.map(drop)
    }

    /// Has the namenode make the file's list of blocks durable, which HDFS does not do as it adds them.
    pub(super) async fn persist_blocks(&self, last_block_len: u64) -> Result<()> {
        let (src, client, file_id) = self.names();
        let last_block_length = Some(last_block_len.cast_signed());
        self.fs.call(&FsyncRequest { src, client, last_block_length, file_id }).await.map(drop)
    }

    /// Closes the file, and gives it its final name.
    pub(super) async fn complete(&self, last: Option<ExtendedBlock>) -> Result<()> {
        let (src, client_name, file_id) = self.names();
        let (request, mut backoff) =
            (CompleteRequest { src, client_name, last, file_id }, Backoff::new(REPORT_TIMEOUT));
        while !self.fs.call(&request).await?.result {
            if !backoff.pause().await {
                return Err(Error::io(format!("cannot close {}: its last block has too few replicas", self.name())));
            }
        }
        let Some(Publication { target, step }) = &self.publication else { return Ok(()) };
        match *step {
            Step::Rename { overwrite } => self.fs.rename2(&self.path, target, overwrite).await,
            Step::Concat if request.last.is_none() => self.fs.delete(&self.path, false).await.map(drop),
            Step::Concat => self.fs.concat(target, &[&self.path]).await,
        }
    }

    /// Deletes a temporary file. Any other stays open until its lease is recovered, so it cannot pass for whole.
    pub(super) async fn give_up(&self) {
        if self.publication.is_some() {
            tokio::time::timeout(CLEANUP_TIMEOUT, self.fs.delete(&self.path, false)).await.ok();
        }
    }
}
