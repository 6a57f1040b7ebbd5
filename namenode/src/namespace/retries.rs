//! The retry cache, which makes a call that is sent twice take effect once.

use std::collections::VecDeque;

use dfs_protocol::{InodeId, Result};
use hashbrown::HashMap;
use prost::Message;

use super::Reply;
use super::command::{Command, Op};
use super::edit::Edit;
use super::limits::{RETRIES, RETRY_MS};
use super::rows::Key;

/// A client's random id and its number for the call.
type CallKey = [u8; 20];

/// More than one, so that the cache shrinks while it is in use.
const EXPIRED_PER_COMMAND: usize = 4;

/// As much of a reply as a retry needs. With neither field, the reply was `Done`.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Outcome {
    #[prost(bool, optional, tag = "1")]
    flag: Option<bool>,
    /// The file that was opened, or zero.
    #[prost(uint64, tag = "2")]
    opened: u64,
}

#[derive(Debug, PartialEq)]
pub struct Remembered {
    pub call: CallKey,
    pub time: u64,
    pub outcome: Outcome,
}

/// Calls in the order they were applied. Each has a number that is one more than the last, and keys its row.
#[derive(Debug, Default)]
pub struct Retries {
    oldest: u64,
    queue: VecDeque<Remembered>,
    numbers: HashMap<CallKey, u64>,
}

impl Retries {
    pub fn find(&self, call: &[u8]) -> Option<Outcome> {
        let number = self.numbers.get(<&CallKey>::try_from(call).ok()?)?;
        self.get(*number).map(|remembered| remembered.outcome)
    }

    pub fn get(&self, number: u64) -> Option<&Remembered> {
        self.queue.get(usize::try_from(number.checked_sub(self.oldest)?).ok()?)
    }

    /// Returns false, and does nothing, if `number` does not follow the last.
    pub fn push(&mut self, number: u64, remembered: Remembered) -> bool {
        if self.queue.is_empty() {
            self.oldest = number;
        } else if number != self.next_number() {
            return false;
        }
        self.numbers.insert(remembered.call, number);
        self.queue.push_back(remembered);
        true
    }

    fn next_number(&self) -> u64 {
        self.oldest + self.queue.len() as u64
    }

    /// The newest call stays, so that the numbering can be recovered from the rows.
    fn pop_expired(&mut self, now: u64) -> Option<u64> {
        let len = self.queue.len();
        let expired = |oldest: &mut Remembered| len > RETRIES || len > 1 && now.saturating_sub(oldest.time) > RETRY_MS;
        let oldest = self.queue.pop_front_if(expired)?;
        self.numbers.remove(&oldest.call);
        self.oldest += 1;
        Some(self.oldest - 1)
    }
}

impl Edit<'_> {
    pub(super) fn remember(&mut self, call: &[u8], reply: &Reply) {
        if let Ok(call) = CallKey::try_from(call) {
            let outcome = match reply {
                Reply::Opened(opened) => Outcome { flag: None, opened: opened.status.id.0 },
                Reply::Flag(flag) => Outcome { flag: Some(*flag), opened: 0 },
                Reply::Recover(_) => Outcome { flag: Some(false), opened: 0 },
                _ => Outcome::default(),
            };
            let number = self.ns.retries.next_number();
            self.ns.retries.push(number, Remembered { call, time: self.time, outcome });
            self.touch(Key::Retry(number));
        }
        for _ in 0..EXPIRED_PER_COMMAND {
            let Some(number) = self.ns.retries.pop_expired(self.time) else { break };
            self.touch(Key::Retry(number));
        }
    }

    /// Answers a call again. Its client has not heard the first answer, so a file it opened is as it was then.
    pub(super) fn repeat(&self, command: &Command, outcome: Outcome) -> Result<Reply> {
        let (path, client, new_block) = match &command.op {
            Some(Op::Create(op)) => (&op.path, &op.client, false),
            Some(Op::Append(op)) => (&op.path, &op.client, op.new_block),
            _ => return Ok(outcome.flag.map_or(Reply::Done, Reply::Flag)),
        };
        let slot = self.ns.leased(self.who, InodeId(outcome.opened), path, &client.name)?;
        Ok(self.ns.opened(slot, new_block))
    }
}
