//! What the namenode says about files and about itself.

use std::time::Duration;

use dfs_protocol::acl::AclEntry;
use dfs_protocol::checksum::Checksum;
use dfs_protocol::{BlockId, Datanode, InodeId, Result, proto};

/// The mode bits that HDFS stores. It sends flags of its own above them.
pub(crate) const MODE_BITS: u32 = 0o1777;

/// A file or a directory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileStatus {
    /// Absolute, without scheme or host.
    pub path: String,
    /// Whether it is a directory.
    pub is_dir: bool,
    /// In bytes. An open file may have more to read than this.
    pub len: u64,
    /// How many copies of each block are wanted; 0 for a directory.
    pub replication: u16,
    /// In bytes; 0 for a directory.
    pub block_size: u64,
    /// In milliseconds since 1970.
    pub modified: u64,
    /// In milliseconds since 1970.
    pub accessed: u64,
    /// The mode, such as `0o1777`. With an ACL, the group bits are its mask.
    pub permission: u16,
    /// The owning user.
    pub owner: String,
    /// The owning group.
    pub group: String,
    /// Whether it has an ACL beyond its mode.
    pub has_acl: bool,
    /// Stays the same through renames.
    pub id: InodeId,
    /// The number of entries in a directory.
    pub children: u64,
    /// Empty unless this came from [`list_located`](crate::FileSystem::list_located).
    pub blocks: Vec<BlockLocation>,
}

impl FileStatus {
    pub(crate) fn new(path: String, status: proto::HdfsFileStatus) -> Result<Self> {
        let blocks = status.locations.iter().flat_map(|locations| &locations.blocks);
        Ok(Self {
            path,
            is_dir: status.file_type() == proto::FileType::IsDir,
            len: status.length,
            replication: status.block_replication() as u16,
            block_size: status.blocksize(),
            modified: status.modification_time,
            accessed: status.access_time,
            permission: (status.permission.perm & MODE_BITS) as u16,
            has_acl: status.flags() & proto::StatusFlag::HasAcl as u32 != 0,
            id: InodeId(status.file_id()),
            children: status.children_num().try_into().unwrap_or(0),
            blocks: blocks.map(BlockLocation::new).collect::<Result<_>>()?,
            owner: status.owner,
            group: status.group,
        })
    }

    /// The last name of the path; empty for the root.
    pub fn name(&self) -> &str {
        crate::path::name(&self.path)
    }

    /// Whether it is not a directory.
    pub fn is_file(&self) -> bool {
        !self.is_dir
    }
}

/// One block of a file, and where its replicas lie.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockLocation {
    /// Where the block starts in the file.
    pub offset: u64,
    /// In bytes.
    pub len: u64,
    /// The block's name.
    pub id: BlockId,
    /// The nodes that hold it, in the namenode's order of preference.
    pub nodes: Vec<Datanode>,
    /// Whether every replica is known to be damaged.
    pub corrupt: bool,
}

impl BlockLocation {
    pub(crate) fn new(block: &proto::LocatedBlock) -> Result<Self> {
        let nodes = block.locs.iter().map(Datanode::try_from).collect::<Result<_>>()?;
        let id = BlockId(block.b.block_id);
        Ok(Self { offset: block.offset, len: block.b.num_bytes(), id, nodes, corrupt: block.corrupt })
    }
}

/// A part of a directory's listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page {
    /// Sorted by name.
    pub entries: Vec<FileStatus>,
    /// How many entries follow these.
    pub remaining: u64,
}

/// The totals of a directory tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ContentSummary {
    /// The bytes in all files.
    pub len: u64,
    /// The number of files.
    pub files: u64,
    /// The number of directories, the top one included.
    pub directories: u64,
    /// The bytes in all files, times their replication.
    pub space_consumed: u64,
    /// The limit on files and directories. Only HDFS has quotas.
    pub quota: Option<u64>,
    /// The limit on `space_consumed`.
    pub space_quota: Option<u64>,
}

/// The disk space of all datanodes together, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capacity {
    /// The size of their disks.
    pub total: u64,
    /// What blocks take.
    pub used: u64,
    /// What is free for more.
    pub remaining: u64,
}

/// The namenode's settings, for clients that have none of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ServerDefaults {
    /// In bytes.
    pub block_size: u64,
    /// Copies of each block.
    pub replication: u16,
    /// The CRC that it suggests to writers.
    pub checksum: Checksum,
    /// The packet size that it suggests to writers, in bytes.
    pub write_packet_size: u32,
    /// How long the trash keeps things; zero if the namenode has it off.
    pub trash_interval: Duration,
}

/// The ACL of a file or directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AclStatus {
    /// The owning user.
    pub owner: String,
    /// The owning group.
    pub group: String,
    /// Whether the sticky bit is set.
    pub sticky: bool,
    /// The mode, which holds the entries for the owner, the mask and others.
    pub permission: u16,
    /// The entries that the mode does not hold.
    pub entries: Vec<AclEntry>,
}
