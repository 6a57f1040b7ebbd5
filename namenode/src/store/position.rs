//! How far into the log a set of rows reaches, and who was in the group by then.

#[derive(Clone, PartialEq, prost::Message)]
pub struct Position {
    /// The last entry applied.
    #[prost(message, optional, tag = "1")]
    pub applied: Option<LogId>,
    /// The entry that set `members`.
    #[prost(message, optional, tag = "2")]
    pub members_since: Option<LogId>,
    #[prost(message, optional, tag = "3")]
    pub members: Option<Members>,
}

impl Position {
    /// The index of the first entry that is not applied.
    pub fn next_index(&self) -> u64 {
        self.applied.map_or(0, |id| id.index + 1)
    }

    /// Whether the group is `member` and no other.
    pub fn has_only(&self, member: u64) -> bool {
        self.members.as_ref().is_some_and(|members| members.addresses.keys().eq([&member]))
    }
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub struct LogId {
    #[prost(uint64, tag = "1")]
    pub index: u64,
    #[prost(uint64, tag = "2")]
    pub term: u64,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Members {
    /// Voters and learners, by id, with their addresses.
    #[prost(btree_map = "fixed64, string", tag = "1")]
    pub addresses: std::collections::BTreeMap<u64, String>,
    /// One set, or two while the group changes.
    #[prost(message, repeated, tag = "2")]
    pub voters: Vec<Voters>,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Voters {
    #[prost(fixed64, repeated, tag = "1")]
    pub ids: Vec<u64>,
}

impl Members {
    /// A group in which all vote.
    pub fn of(members: impl IntoIterator<Item = (u64, String)>) -> Self {
        let addresses = std::collections::BTreeMap::from_iter(members);
        Self { voters: vec![Voters { ids: addresses.keys().copied().collect() }], addresses }
    }
}
