//! openraft's types, and their conversions to the forms that are stored.

use std::collections::BTreeMap;
use std::{fmt, io};

use bytes::Bytes;
use dfs_protocol::Result;
use openraft::type_config::alias::{CommittedLeaderIdOf, EntryOf, LogIdOf, MembershipOf, SnapshotMetaOf, VoteOf};
use openraft::{BasicNode, EntryPayload, LogId, SnapshotMeta, StoredMembership, Vote};
use prost::Message;
use serde::{Deserialize, Serialize};

use super::journal::{self, EntryId};
use crate::namespace::Reply;
use crate::store::disk::damaged;
use crate::store::position::{self, Members, Position, Voters};

openraft::declare_raft_types!(
    /// Standard Raft, with one leader to a term, since datanodes fence by the term alone.
    pub Types: D = Proposal, R = Answer, LeaderId = openraft::impls::leader_id_std::LeaderId<u64, u64>
);

/// An encoded `Command`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Proposal(pub Vec<u8>);

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a command of {} bytes", self.0.len())
    }
}

/// What `apply` said, if the entry was a command. It never leaves the process.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    #[serde(skip)]
    pub reply: Option<Result<Reply>>,
}

/// The first byte of an entry's payload.
const BLANK: u8 = 0;
const COMMAND: u8 = 1;
const MEMBERS: u8 = 2;

pub fn raft_id(EntryId { index, term }: EntryId) -> LogIdOf<Types> {
    LogId::new(CommittedLeaderIdOf::<Types>::new(term), index)
}

pub fn entry_id(id: LogIdOf<Types>) -> EntryId {
    EntryId { index: id.index, term: id.leader_id.term }
}

pub fn raft_vote(journal::Vote { term, member, committed }: journal::Vote) -> VoteOf<Types> {
    if committed { Vote::new_committed(term, member) } else { Vote::new(term, member) }
}

pub fn stored_vote(vote: &VoteOf<Types>) -> journal::Vote {
    journal::Vote { term: vote.leader_id.term, member: vote.leader_id.voted_for, committed: vote.committed }
}

pub fn stored_entry(entry: EntryOf<Types>) -> journal::Entry {
    let payload = match entry.payload {
        EntryPayload::Blank => vec![BLANK],
        EntryPayload::Normal(Proposal(command)) => [&[COMMAND], command.as_slice()].concat(),
        EntryPayload::Membership(members) => members_payload(&stored_members(&members)),
    };
    journal::Entry { id: entry_id(entry.log_id), payload: Bytes::from(payload) }
}

pub fn members_payload(members: &Members) -> Vec<u8> {
    [vec![MEMBERS], members.encode_to_vec()].concat()
}

pub fn raft_entry(entry: journal::Entry) -> io::Result<EntryOf<Types>> {
    let payload = match entry.payload.split_first() {
        Some((&BLANK, _)) => EntryPayload::Blank,
        Some((&COMMAND, command)) => EntryPayload::Normal(Proposal(command.to_vec())),
        Some((&MEMBERS, members)) => EntryPayload::Membership(raft_members(&Members::decode(members)?)?),
        _ => return Err(damaged(format!("log entry {} is of a kind that needs a newer dfs", entry.id.index))),
    };
    Ok(openraft::Entry { log_id: raft_id(entry.id), payload })
}

pub fn stored_members(members: &MembershipOf<Types>) -> Members {
    Members {
        addresses: members.nodes().map(|(&id, node)| (id, node.addr.clone())).collect(),
        voters: members.get_joint_config().iter().map(|set| Voters { ids: set.iter().copied().collect() }).collect(),
    }
}

fn raft_members(members: &Members) -> io::Result<MembershipOf<Types>> {
    let nodes: BTreeMap<_, _> = members.addresses.iter().map(|(&id, address)| (id, BasicNode::new(address))).collect();
    let voters = members.voters.iter().map(|set| set.ids.iter().copied().collect()).collect();
    openraft::Membership::new(voters, nodes).map_err(|error| damaged(error.to_string()))
}

pub fn snapshot_meta(position: &Position) -> io::Result<SnapshotMetaOf<Types>> {
    let id = |position::LogId { index, term }| raft_id(EntryId { index, term });
    let members = position.members.as_ref().map(raft_members).transpose()?.unwrap_or_default();
    Ok(SnapshotMeta {
        last_log_id: position.applied.map(id),
        last_membership: StoredMembership::new(position.members_since.map(id), members),
    })
}
