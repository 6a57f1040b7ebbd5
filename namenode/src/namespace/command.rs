//! The commands in the log. This is a stored format: a tag is never reused, and a field never changes its meaning.

use dfs_protocol::{Caller, NodeId};
use prost::{Enumeration, Message, Oneof};

use super::AdminState;
pub use super::stored::{StoredAclEntry, StoredBlock, StoredToken, XAttr, pack_nodes};

/// One mutation, with every outside fact that it depends on.
#[derive(Clone, PartialEq, Message)]
pub struct Command {
    /// The leader's clock, in milliseconds since 1970.
    #[prost(uint64, tag = "1")]
    pub time: u64,
    #[prost(message, required, tag = "2")]
    pub actor: Actor,
    /// Names the call if it must take effect only once, however often it is sent. Otherwise empty.
    #[prost(bytes, tag = "3")]
    pub call: Vec<u8>,
    #[prost(
        oneof = "Op",
        tags = "10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 40, 41, 42"
    )]
    pub op: Option<Op>,
}

impl Command {
    pub fn new(caller: &Caller, op: Op, time: u64) -> Self {
        Self { time, actor: caller.into(), call: Vec::new(), op: Some(op) }
    }

    /// A command of the namenode's own.
    pub fn internal(op: Op, time: u64) -> Self {
        Self { time, actor: Actor { superuser: true, ..Default::default() }, call: Vec::new(), op: Some(op) }
    }

    pub fn lead(owner: &str, group: &str, time: u64) -> Self {
        Self::internal(Op::Lead(Lead { owner: owner.to_owned(), group: group.to_owned() }), time)
    }

    pub fn set_admin_state(node: NodeId, state: AdminState, time: u64) -> Self {
        Self::internal(Op::SetAdminState(SetAdminState { node: pack_nodes(&[node]), state: state.into() }), time)
    }
}

/// The caller, with the groups it had when the command was proposed.
#[derive(Clone, PartialEq, Message)]
pub struct Actor {
    #[prost(string, tag = "1")]
    pub user: String,
    #[prost(string, repeated, tag = "2")]
    pub groups: Vec<String>,
    #[prost(bool, tag = "3")]
    pub superuser: bool,
}

impl From<&Caller> for Actor {
    fn from(caller: &Caller) -> Self {
        Self { user: caller.user.clone(), groups: caller.groups.clone(), superuser: caller.superuser }
    }
}

#[derive(Clone, PartialEq, Oneof)]
pub enum Op {
    #[prost(message, tag = "10")]
    Mkdirs(Mkdirs),
    #[prost(message, tag = "11")]
    Create(Create),
    #[prost(message, tag = "12")]
    AddBlock(AddBlock),
    #[prost(message, tag = "13")]
    Complete(Writing),
    #[prost(message, tag = "14")]
    Rename(Rename),
    #[prost(message, tag = "15")]
    Delete(Delete),
    #[prost(message, tag = "16")]
    AbandonBlock(Writing),
    #[prost(message, tag = "17")]
    Fsync(Fsync),
    /// Draws a stamp for the writer's open block. Only `UpdatePipeline` commits it.
    #[prost(message, tag = "18")]
    NewStamp(UpdatePipeline),
    #[prost(message, tag = "19")]
    UpdatePipeline(UpdatePipeline),
    #[prost(message, tag = "20")]
    Append(Append),
    #[prost(message, tag = "21")]
    Truncate(Truncate),
    #[prost(message, tag = "22")]
    Concat(Concat),
    #[prost(message, tag = "23")]
    BeginRecovery(BeginRecovery),
    #[prost(message, tag = "24")]
    FinishRecovery(FinishRecovery),
    #[prost(message, tag = "25")]
    SetMode(SetMode),
    #[prost(message, tag = "26")]
    SetOwner(SetOwner),
    #[prost(message, tag = "27")]
    SetTimes(SetTimes),
    #[prost(message, tag = "28")]
    SetReplication(SetReplication),
    #[prost(message, tag = "29")]
    ChangeAcl(ChangeAcl),
    #[prost(message, tag = "30")]
    ChangeXAttr(ChangeXAttr),
    #[prost(message, tag = "31")]
    Lead(Lead),
    #[prost(message, tag = "32")]
    Tidy(Tidy),
    #[prost(message, tag = "33")]
    SetAdminState(SetAdminState),
    #[prost(message, tag = "40")]
    IssueToken(StoredToken),
    /// Only the id and the expiry count.
    #[prost(message, tag = "41")]
    RenewToken(StoredToken),
    #[prost(uint32, tag = "42")]
    RevokeToken(u32),
}

#[derive(Clone, PartialEq, Message)]
pub struct Mkdirs {
    #[prost(string, tag = "1")]
    pub path: String,
    #[prost(uint32, tag = "2")]
    pub mode: u32,
    /// The mode before the client's umask, which counts instead under a default ACL.
    #[prost(uint32, optional, tag = "3")]
    pub unmasked: Option<u32>,
    #[prost(bool, tag = "4")]
    pub parents: bool,
}

/// A client that asks for a lease.
#[derive(Clone, PartialEq, Message)]
pub struct Client {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub machine: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Create {
    #[prost(string, tag = "1")]
    pub path: String,
    #[prost(uint32, tag = "2")]
    pub mode: u32,
    #[prost(uint32, optional, tag = "3")]
    pub unmasked: Option<u32>,
    #[prost(bool, tag = "4")]
    pub parents: bool,
    #[prost(message, required, tag = "5")]
    pub client: Client,
    #[prost(bool, tag = "6")]
    pub overwrite: bool,
    #[prost(bool, tag = "7")]
    pub must_exist: bool,
    #[prost(uint32, tag = "8")]
    pub replication: u32,
    #[prost(uint64, tag = "9")]
    pub block_size: u64,
}

/// An open file, as its writer names it.
#[derive(Clone, PartialEq, Message)]
pub struct Writer {
    /// Zero means that `path` names the file.
    #[prost(uint64, tag = "1")]
    pub file: u64,
    #[prost(string, tag = "2")]
    pub path: String,
    #[prost(string, tag = "3")]
    pub client: String,
}

/// A writer, and the block that it takes to be its last.
#[derive(Clone, PartialEq, Message)]
pub struct Writing {
    #[prost(message, required, tag = "1")]
    pub writer: Writer,
    #[prost(message, optional, tag = "2")]
    pub last: Option<StoredBlock>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AddBlock {
    #[prost(message, required, tag = "1")]
    pub writing: Writing,
    /// See [`pack_nodes`].
    #[prost(bytes, tag = "2")]
    pub pipeline: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Fsync {
    #[prost(message, required, tag = "1")]
    pub writer: Writer,
    /// Of the open block.
    #[prost(uint64, tag = "2")]
    pub length: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct UpdatePipeline {
    #[prost(string, tag = "1")]
    pub client: String,
    #[prost(message, required, tag = "2")]
    pub block: StoredBlock,
    #[prost(bytes, tag = "3")]
    pub pipeline: Vec<u8>,
}

/// Where the leader knows a closed block to lie. It becomes the pipeline when the block is reopened.
#[derive(Clone, PartialEq, Message)]
pub struct Replicas {
    #[prost(message, required, tag = "1")]
    pub block: StoredBlock,
    #[prost(bytes, tag = "2")]
    pub nodes: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Append {
    #[prost(string, tag = "1")]
    pub path: String,
    #[prost(message, required, tag = "2")]
    pub client: Client,
    #[prost(bool, tag = "3")]
    pub new_block: bool,
    #[prost(message, optional, tag = "4")]
    pub replicas: Option<Replicas>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Truncate {
    #[prost(string, tag = "1")]
    pub path: String,
    #[prost(message, required, tag = "2")]
    pub client: Client,
    #[prost(uint64, tag = "3")]
    pub length: u64,
    #[prost(message, optional, tag = "4")]
    pub replicas: Option<Replicas>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Concat {
    #[prost(string, tag = "1")]
    pub target: String,
    #[prost(string, repeated, tag = "2")]
    pub sources: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Rename {
    #[prost(string, tag = "1")]
    pub source: String,
    #[prost(string, tag = "2")]
    pub target: String,
    /// Hadoop's older `rename`, which moves into a directory and answers `false`, instead of `rename2`.
    #[prost(bool, tag = "3")]
    pub classic: bool,
    #[prost(bool, tag = "4")]
    pub overwrite: bool,
    /// Takes the same rights as deleting the source.
    #[prost(bool, tag = "5")]
    pub to_trash: bool,
    #[prost(uint64, optional, tag = "6")]
    pub surveyed: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Delete {
    #[prost(string, tag = "1")]
    pub path: String,
    #[prost(bool, tag = "2")]
    pub recursive: bool,
    /// A directory that the leader has walked, a step at a time, and found that the caller may remove.
    #[prost(uint64, optional, tag = "3")]
    pub surveyed: Option<u64>,
}

/// Takes a file from its writer, unless that writer has let go of it meanwhile.
#[derive(Clone, PartialEq, Message)]
pub struct BeginRecovery {
    #[prost(uint64, tag = "1")]
    pub file: u64,
    #[prost(string, tag = "2")]
    pub holder: String,
}

/// Closes a file with what its datanodes agreed on, unless a later recovery has begun.
#[derive(Clone, PartialEq, Message)]
pub struct FinishRecovery {
    #[prost(uint64, tag = "1")]
    pub file: u64,
    #[prost(message, required, tag = "2")]
    pub recovered: Replicas,
}

#[derive(Clone, PartialEq, Message)]
pub struct SetMode {
    #[prost(string, tag = "1")]
    pub path: String,
    #[prost(uint32, tag = "2")]
    pub mode: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct SetOwner {
    #[prost(string, tag = "1")]
    pub path: String,
    #[prost(string, optional, tag = "2")]
    pub owner: Option<String>,
    #[prost(string, optional, tag = "3")]
    pub group: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct SetTimes {
    #[prost(string, tag = "1")]
    pub path: String,
    #[prost(uint64, optional, tag = "2")]
    pub modified: Option<u64>,
    #[prost(uint64, optional, tag = "3")]
    pub accessed: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct SetReplication {
    #[prost(string, tag = "1")]
    pub path: String,
    #[prost(uint32, tag = "2")]
    pub replication: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct ChangeAcl {
    #[prost(string, tag = "1")]
    pub path: String,
    #[prost(enumeration = "AclChange", tag = "2")]
    pub change: i32,
    #[prost(message, repeated, tag = "3")]
    pub entries: Vec<StoredAclEntry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum AclChange {
    Modify = 0,
    RemoveEntries = 1,
    RemoveDefault = 2,
    /// With no entries, removes the whole ACL.
    Set = 3,
}

/// Sets an attribute, if `create` or `replace` allows it, or else removes it.
#[derive(Clone, PartialEq, Message)]
pub struct ChangeXAttr {
    #[prost(string, tag = "1")]
    pub path: String,
    #[prost(message, required, tag = "2")]
    pub xattr: XAttr,
    #[prost(bool, tag = "3")]
    pub create: bool,
    #[prost(bool, tag = "4")]
    pub replace: bool,
}

/// A new leader's first command. It opens fresh ranges of ids, and gives a new root its owner.
#[derive(Clone, PartialEq, Message)]
pub struct Lead {
    #[prost(string, tag = "1")]
    pub owner: String,
    #[prost(string, tag = "2")]
    pub group: String,
}

/// Reclaims a step's worth of what has been deleted, and notes the time at which some files were read.
#[derive(Clone, PartialEq, Message)]
pub struct Tidy {
    #[prost(message, repeated, tag = "1")]
    pub accessed: Vec<Accessed>,
}

/// A file that was read. It keeps its access time if that has been set since.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Accessed {
    #[prost(uint64, tag = "1")]
    pub file: u64,
    #[prost(uint64, tag = "2")]
    pub previously: u64,
    #[prost(uint64, tag = "3")]
    pub time: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct SetAdminState {
    #[prost(bytes, tag = "1")]
    pub node: Vec<u8>,
    #[prost(enumeration = "AdminState", tag = "2")]
    pub state: i32,
}
