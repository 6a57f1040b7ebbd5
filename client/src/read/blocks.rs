//! Knows where an open file's blocks lie, and which replica to try next.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use dfs_protocol::proto::*;
use dfs_protocol::rpc::{DATANODE_PROTOCOL, RpcClient};
use dfs_protocol::{Block, Error, ErrorKind, Result};
use parking_lot::Mutex;

use crate::FileSystem;
use crate::datanodes::SUSPICIOUS_SILENCE;
use crate::located::{op_header, require_plain, retain_nodes};

/// When every replica has failed, the namenode is asked again after each of these pauses.
const PAUSES: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(200), Duration::from_millis(800), Duration::from_secs(2)];

/// A file as it was when it was opened. What is appended later is not seen.
#[derive(Debug)]
pub(crate) struct FileBlocks {
    pub fs: FileSystem,
    pub path: String,
    pub len: u64,
    /// Whether reads check the checksums.
    pub verify: bool,
    /// The file's last block. Ids are never reused, so a file that still has it there is the same file.
    last: Option<LocatedBlock>,
    last_is_open: bool,
    under_construction: bool,
    /// By offset. Reads at distant offsets share it, so a block is only ever added or brought up to date.
    known: Mutex<BTreeMap<u64, Arc<LocatedBlock>>>,
}

/// One copy of a block, and how long to wait for it.
#[derive(Debug)]
pub(crate) struct Replica {
    pub block: Arc<LocatedBlock>,
    pub node: DatanodeInfo,
    pub patience: Duration,
}

impl Replica {
    /// Where the block ends in the file.
    pub(crate) fn end(&self) -> u64 {
        self.block.offset.saturating_add(self.block.b.num_bytes())
    }

    pub(crate) fn header(&self) -> ClientOperationHeader {
        op_header(&self.block, "dfs")
    }
}

/// What has failed since a read last made progress.
#[derive(Debug, Default)]
pub(crate) struct Attempts {
    round: usize,
    failures: Vec<(String, Error)>,
}

impl FileBlocks {
    pub(crate) async fn open(fs: &FileSystem, path: &str) -> Result<Self> {
        let (path, mut pauses) = (fs.resolve(path)?, PAUSES.into_iter());
        loop {
            let located = fs.locate(&path, 0, fs.settings().locate_ahead).await?;
            require_plain(&path, located.file_encryption_info, located.ec_policy)?;
            let open_block = located.last_block.as_ref().filter(|_| !located.is_last_block_complete);
            let len = match open_block {
                Some(block) => visible_length(fs, block).await.map(|len| block.offset.saturating_add(len)),
                None => Ok(located.file_length),
            };
            match (len, pauses.next()) {
                (Ok(len), _) => {
                    let file = Self {
                        fs: fs.clone(),
                        path,
                        len,
                        verify: true,
                        last: located.last_block.clone(),
                        last_is_open: open_block.is_some(),
                        under_construction: located.under_construction,
                        known: Mutex::default(),
                    };
                    file.remember(located);
                    return Ok(file);
                }
                (Err(_), Some(pause)) => tokio::time::sleep(pause).await,
                (Err(error), None) => return Err(error.context(format!("Cannot obtain block length for {path}"))),
            }
        }
    }

    pub(crate) fn is_being_written(&self) -> bool {
        self.under_construction
    }

    fn is_last(&self, block: &LocatedBlock) -> bool {
        self.last.as_ref().is_some_and(|last| (last.offset, last.b.block_id) == (block.offset, block.b.block_id))
    }

    fn remember(&self, located: LocatedBlocks) {
        let blocks = located.blocks.into_iter().chain(located.last_block).map(|mut block| {
            if self.is_last(&block) {
                block.b.num_bytes = Some(self.len.saturating_sub(block.offset));
            }
            (block.offset, Arc::new(block))
        });
        self.known.lock().extend(blocks);
    }

    /// Fetches fresh locations and tokens for the blocks from `offset` on.
    async fn refresh(&self, offset: u64) -> Result<()> {
        let located = self.fs.locate(&self.path, offset, self.fs.settings().locate_ahead).await?;
        let has_last =
            |located: &LocatedBlocks| located.blocks.iter().chain(&located.last_block).any(|b| self.is_last(b));
        if let Some(last) = &self.last
            && !has_last(&located)
            && !has_last(&self.fs.locate(&self.path, last.offset, 1).await?)
        {
            return Err(Error::io(format!("{} was replaced or truncated while it was being read", self.path)));
        }
        self.remember(located);
        Ok(())
    }

    fn known_at(&self, offset: u64) -> Option<Arc<LocatedBlock>> {
        let block = self.known.lock().range(..=offset).next_back()?.1.clone();
        (offset - block.offset < block.b.num_bytes()).then_some(block)
    }

    /// The next replica to try for the byte at `offset`. Fails once all have been tried often enough.
    pub(crate) async fn choose(&self, offset: u64, attempts: &mut Attempts) -> Result<Replica> {
        let datanodes = self.fs.datanodes();
        loop {
            if self.known_at(offset).is_none() {
                self.refresh(offset).await?;
            }
            let no_block = || Error::io(format!("{} has no block at byte {offset}", self.path));
            let block = self.known_at(offset).ok_or_else(no_block)?;
            let has_failed = |node| attempts.failures.iter().any(|(name, _)| *name == datanodes.name(node));
            let untried = block.locs.iter().filter(|node| !has_failed(node));
            if let Some(node) = datanodes.best(untried).cloned() {
                return Ok(Replica { patience: patience(&self.fs, &block, attempts.round), block, node });
            }
            let failures = std::mem::take(&mut attempts.failures);
            let all = |kind| !failures.is_empty() && failures.iter().all(|(_, error)| error.kind() == kind);
            // Waiting does not mend a damaged replica, and a silent one has been waited for already.
            let is_final = attempts.round > 0 && (all(ErrorKind::Checksum) || all(ErrorKind::Disconnected));
            let Some(pause) = PAUSES.get(attempts.round).filter(|_| !is_final) else {
                let kind = if all(ErrorKind::Checksum) { ErrorKind::Checksum } else { ErrorKind::BlockMissing };
                let (block, causes) = (Block::from(&block.b), describe(&failures));
                return Err(Error::new(kind, format!("Could not obtain block: {block} file={}: {causes}", self.path)));
            };
            attempts.round += 1;
            tokio::time::sleep(*pause).await;
            self.refresh(offset).await?;
        }
    }

    /// Notes that `replica` failed, and tells the namenode if it is damaged.
    pub(crate) async fn reject(&self, replica: &Replica, error: Error, attempts: &mut Attempts) {
        let name = self.fs.datanodes().name(&replica.node);
        tracing::debug!("cannot read {} of {} from {name}: {error}", Block::from(&replica.block.b), self.path);
        match error.kind() {
            ErrorKind::Unreachable | ErrorKind::Disconnected => self.fs.datanodes().suspect(&replica.node),
            // The end of a replica that is being written can change under a reader.
            ErrorKind::Checksum if !(self.last_is_open && self.is_last(&replica.block)) => {
                let mut bad = LocatedBlock::clone(&replica.block);
                retain_nodes(&mut bad, |node| node.id == replica.node.id);
                self.fs.call(&ReportBadBlocksRequest { blocks: vec![bad] }).await.ok();
            }
            _ => {}
        }
        attempts.failures.push((name, error));
    }
}

/// A replica gets the full timeout only when there is no better one to turn to.
fn patience(fs: &FileSystem, block: &LocatedBlock, round: usize) -> Duration {
    let timeout = fs.settings().socket_timeout;
    if round == 0 && block.locs.len() > 1 { timeout.min(SUSPICIOUS_SILENCE) } else { timeout }
}

fn describe(failures: &[(String, Error)]) -> String {
    let causes: Vec<_> = failures.iter().map(|(node, error)| format!("{node}: {error}")).collect();
    if causes.is_empty() { "no live datanode holds it".to_owned() } else { causes.join("; ") }
}

/// How much of a block that is being written its pipeline has acknowledged.
async fn visible_length(fs: &FileSystem, block: &LocatedBlock) -> Result<u64> {
    let mut failures = Vec::new();
    for node in &block.locs {
        let address = fs.datanodes().address(node, node.id.ipc_port);
        let credentials = fs.credentials().clone().with_token(block.block_token.clone());
        let client = RpcClient::new(&address, DATANODE_PROTOCOL, credentials).with_timeout(patience(fs, block, 0));
        match client.call(&GetReplicaVisibleLengthRequest { block: block.b.clone() }).await {
            Ok(reply) => return Ok(reply.length),
            Err(error) => failures.push((address, error)),
        }
    }
    // The writer has been given the block, and has yet to reach its nodes. Only a node can say so.
    let is_absent = !failures.is_empty() && failures.iter().all(|(_, e)| e.kind() == ErrorKind::ReplicaNotFound);
    let is_new = block.b.num_bytes() == 0 && is_absent;
    if is_new { Ok(0) } else { Err(Error::new(ErrorKind::BlockMissing, describe(&failures))) }
}
