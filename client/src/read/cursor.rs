//! Reads a file forwards across its blocks, moving to another replica whenever one fails.

use std::sync::Arc;

use bytes::Bytes;
use dfs_protocol::Result;

use super::stream::ReplicaStream;
use super::{Attempts, FileBlocks, Replica};

/// The size of the first request past the expected end. Each later one is larger.
const FIRST_OVERRUN: u64 = 128 << 10;

#[derive(Debug)]
pub(super) struct Cursor {
    pub position: u64,
    /// Datanodes send all that is asked of them, so requests stop here for as long as the reader might.
    pub expected_end: u64,
    file: Arc<FileBlocks>,
    overrun: u64,
    source: Option<(Replica, ReplicaStream)>,
    attempts: Attempts,
}

impl Cursor {
    pub(super) fn new(file: Arc<FileBlocks>, position: u64, expected_end: u64) -> Self {
        Self { position, expected_end, file, overrun: FIRST_OVERRUN, source: None, attempts: Attempts::default() }
    }

    /// The next bytes; none only at the end of the file.
    pub(super) async fn next(&mut self) -> Result<Bytes> {
        while self.position < self.file.len {
            let (replica, mut stream) = match self.source.take() {
                Some(source) => source,
                None => self.connect().await?,
            };
            let bytes = match stream.next().await {
                Ok(bytes) => bytes,
                Err(error) => {
                    self.file.reject(&replica, error, &mut self.attempts).await;
                    continue;
                }
            };
            if stream.is_done() {
                stream.finish(self.file.fs.datanodes()).await.ok();
            } else {
                self.source = Some((replica, stream));
            }
            if !bytes.is_empty() {
                self.position += bytes.len() as u64;
                self.attempts = Attempts::default();
                return Ok(bytes);
            }
        }
        Ok(Bytes::new())
    }

    async fn connect(&mut self) -> Result<(Replica, ReplicaStream)> {
        if self.position >= self.expected_end {
            self.expected_end = self.position.saturating_add(self.overrun);
            self.overrun = self.overrun.saturating_mul(4);
        }
        loop {
            let replica = self.file.choose(self.position, &mut self.attempts).await?;
            let start = replica.block.offset;
            let range = self.position - start..replica.end().min(self.expected_end) - start;
            match ReplicaStream::open(self.file.fs.datanodes(), &replica, range, self.file.verify).await {
                Ok(stream) => return Ok((replica, stream)),
                Err(error) => self.file.reject(&replica, error, &mut self.attempts).await,
            }
        }
    }
}
