//! The records that start a member's log, or its history anew, written while no Raft runs on it. All of them block.

use std::io;

use dfs_protocol::now_ms;

use super::journal::{Entry, EntryId, Journal, Record, Vote};
use super::storage::{LogOptions, Storage};
use super::types::members_payload;
use crate::store::Image;
use crate::store::disk::damaged;
use crate::store::position::{LogId, Members};

/// Starts the log of a new group of these members, each with its id and address.
pub fn found(options: &LogOptions, members: Vec<(u64, String)>) -> io::Result<()> {
    let first = members_entry(EntryId { index: 0, term: 0 }, &Members::of(members));
    write(&Journal::open(options.dir.clone(), options.sizes)?, vec![vote(options.member, 0), first])
}

/// Starts a log for a leader to fill. The vote tells it from one that has been lost.
pub fn join(options: &LogOptions) -> io::Result<()> {
    write(&Journal::open(options.dir.clone(), options.sizes)?, vec![vote(options.member, 0)])
}

/// Makes an empty directory the only member of a group that continues from `backup`.
pub fn restore(options: &LogOptions, backup: &Image) -> io::Result<()> {
    let mut header = backup.header.clone();
    let LogId { index, term } = header.position.applied.ok_or_else(|| damaged("the image is of no entry"))?;
    header.position.members = Some(Members::of([(options.member, options.address.clone())]));
    Image::write(&*options.dir, header, |sink| backup.rows(sink))?;
    let records = vec![vote(options.member, term_above_all(term)), Record::Purge(EntryId { index, term })];
    write(&Journal::open(options.dir.clone(), options.sizes)?, records)
}

/// Makes a member the only one of its group, under a new id, with all that its log holds. Gives the number of entries.
/// It must run on one of tokio's blocking threads.
pub fn go_alone(options: &LogOptions, new_id: u64) -> io::Result<u64> {
    let Storage { entries, store, machine } = Storage::open(options)?;
    let journal = entries.0;
    let mut end = journal.indexes().end.max(journal.purged().map_or(0, |id| id.index + 1));
    if let Some(LogId { index, term }) = machine.position.applied.filter(|applied| applied.index >= end) {
        // It has applied entries that it had not synced, and nobody is left to send them again.
        tokio::runtime::Handle::current().block_on(async {
            store.write_image().await?;
            journal.write(Record::Purge(EntryId { index, term })).await
        })?;
        end = index + 1;
    }
    if end == 0 {
        return Err(io::Error::other("it has never received any metadata"));
    }
    let term = term_above_all(journal.vote().map_or(0, |vote| vote.term));
    let address = machine.position.members.and_then(|mut members| members.addresses.remove(&options.member));
    let alone = members_entry(EntryId { index: end, term }, &Members::of([(new_id, address.unwrap_or_default())]));
    write(&journal, vec![vote(new_id, term + 1), alone]).map(|()| end)
}

/// Datanodes obey no term below the highest that they have seen. Terms rise by one an election, and the clock faster.
fn term_above_all(known: u64) -> u64 {
    now_ms().max(known + 1)
}

fn vote(member: u64, term: u64) -> Record {
    Record::Vote(Vote { term, member, committed: false })
}

fn members_entry(id: EntryId, members: &Members) -> Record {
    Record::Entry(Entry { id, payload: members_payload(members).into() })
}

fn write(journal: &Journal, records: Vec<Record>) -> io::Result<()> {
    let (done, synced) = std::sync::mpsc::channel();
    journal.append(records, Box::new(move |result| drop(done.send(result))))?;
    journal.close();
    synced.recv().map_err(io::Error::other)?
}
