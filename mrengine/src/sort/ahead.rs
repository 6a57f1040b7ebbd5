//! A merge that runs on a thread of its own, a few batches ahead of the reducer that reads it.

use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};

use anyhow::{Context, Result};

use super::Records;
use super::frame::put_record;
use crate::task::guarded;

/// Large enough that waking a thread costs little beside a batch, and small enough to stay in the cache.
const BATCH_BYTES: usize = 256 << 10;
const WAITING_BATCHES: usize = 4;

/// Dropping it ends the thread.
pub(super) struct Ahead {
    /// An empty batch is the last. After it, this is `None`.
    batches: Option<Receiver<Result<Vec<u8>>>>,
    spent: Sender<Vec<u8>>,
}

impl Ahead {
    pub fn start(mut records: Records) -> Result<Self> {
        let ((sender, batches), (spent, spares)) = (sync_channel(WAITING_BATCHES), channel());
        let merge = move || {
            loop {
                let batch = guarded(|| fill(&mut records, spares.try_recv().unwrap_or_default()));
                let more = batch.as_ref().is_ok_and(|batch| !batch.is_empty());
                if sender.send(batch).is_err() || !more {
                    break;
                }
            }
        };
        std::thread::Builder::new().name("merge".into()).spawn(merge).context("cannot start a thread")?;
        Ok(Self { batches: Some(batches), spent })
    }

    /// Replaces `batch` with the next. After the last it returns false, and leaves `batch` alone.
    pub fn next(&mut self, batch: &mut Vec<u8>) -> Result<bool> {
        let Some(batches) = &self.batches else { return Ok(false) };
        let next = batches.recv().context("the merge has failed")??;
        if next.is_empty() {
            self.batches = None;
            return Ok(false);
        }
        // The thread needs no more spares once it has ended.
        _ = self.spent.send(std::mem::replace(batch, next));
        Ok(true)
    }
}

fn fill(records: &mut Records, mut batch: Vec<u8>) -> Result<Vec<u8>> {
    batch.clear();
    while batch.len() < BATCH_BYTES && records.advance()? {
        put_record(&mut batch, records.key(), records.value());
    }
    Ok(batch)
}
