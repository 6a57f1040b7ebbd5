//! The journal, as openraft's log storage.

use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use futures_util::{Stream, TryStreamExt, stream};
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::type_config::alias::{EntryOf, LogIdOf, VoteOf};
use openraft::{EntryPayload, LogState, RaftLogReader};
use prost::Message;

use super::journal::{Found, Journal, Record};
use super::types::{Proposal, Types, entry_id, raft_entry, raft_id, raft_vote, stored_entry, stored_vote};
use crate::namespace::Command;
use crate::store::disk::damaged;

#[derive(Clone)]
pub struct Entries(pub Arc<Journal>);

impl Entries {
    /// The first few entries of `wanted`.
    async fn read_some(&self, wanted: Range<u64>) -> io::Result<Vec<EntryOf<Types>>> {
        let entries = match self.0.find(wanted) {
            Found::Memory(entries) => entries,
            on_disk => tokio::task::spawn_blocking(|| on_disk.load()).await??,
        };
        entries.into_iter().map(raft_entry).collect()
    }

    /// Reads a little at a time, since a replay can span the whole log.
    fn read(&self, wanted: Range<u64>) -> impl Stream<Item = io::Result<EntryOf<Types>>> + Send {
        let runs = stream::try_unfold(wanted, move |wanted| async move {
            let run = if wanted.is_empty() { Vec::new() } else { self.read_some(wanted.clone()).await? };
            let rest = run.last().map(|last| last.log_id.index + 1..wanted.end);
            io::Result::Ok(rest.map(|rest| (stream::iter(run.into_iter().map(Ok)), rest)))
        });
        runs.try_flatten()
    }

    /// Hands over the commands among `wanted`, all of which the log must hold. It blocks.
    pub fn replay(&self, mut wanted: Range<u64>, each: &mut dyn FnMut(&Command) -> io::Result<()>) -> io::Result<()> {
        while !wanted.is_empty() {
            let run = self.0.find(wanted.clone()).load()?;
            if run.first().map(|entry| entry.id.index) != Some(wanted.start) {
                return Err(damaged(format!("the log lacks entry {}", wanted.start)));
            }
            wanted.start += run.len() as u64;
            for entry in run {
                if let EntryPayload::Normal(Proposal(command)) = raft_entry(entry)?.payload {
                    each(&Command::decode(command.as_slice())?)?;
                }
            }
        }
        Ok(())
    }
}

fn half_open(range: impl RangeBounds<u64>) -> Range<u64> {
    let start = match range.start_bound() {
        Bound::Included(&index) => index,
        Bound::Excluded(&index) => index.saturating_add(1),
        Bound::Unbounded => 0,
    };
    match range.end_bound() {
        Bound::Included(&index) => start..index.saturating_add(1),
        Bound::Excluded(&index) => start..index,
        Bound::Unbounded => start..u64::MAX,
    }
}

impl RaftLogReader<Types> for Entries {
    async fn try_get_log_entries<R>(&mut self, range: R) -> io::Result<Vec<EntryOf<Types>>>
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        self.read(half_open(range)).try_collect().await
    }

    async fn entries_stream<R>(&mut self, range: R) -> impl Stream<Item = io::Result<EntryOf<Types>>> + Send
    where
        R: RangeBounds<u64> + Clone + Debug + Send,
    {
        self.read(half_open(range))
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<EntryOf<Types>>> {
        self.read_some(start..end).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        Ok(self.0.vote().map(raft_vote))
    }
}

impl RaftLogStorage<Types> for Entries {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let last_purged_log_id = self.0.purged().map(raft_id);
        let end = self.0.indexes().end;
        let last = self.read_some(end.saturating_sub(1)..end).await?.pop();
        Ok(LogState { last_purged_log_id, last_log_id: last.map(|entry| entry.log_id).or(last_purged_log_id) })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        self.0.write(Record::Vote(stored_vote(vote))).await
    }

    async fn append<I>(&mut self, entries: I, synced: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = EntryOf<Types>, IntoIter: Send> + Send,
    {
        let records = entries.into_iter().map(|entry| Record::Entry(stored_entry(entry))).collect();
        self.0.append(records, Box::new(|result| synced.io_completed(result)))
    }

    async fn truncate_after(&mut self, last: Option<LogIdOf<Types>>) -> io::Result<()> {
        self.0.write(Record::Truncate(last.map_or(0, |id| id.index + 1))).await
    }

    async fn purge(&mut self, last: LogIdOf<Types>) -> io::Result<()> {
        self.0.write(Record::Purge(entry_id(last))).await
    }
}
