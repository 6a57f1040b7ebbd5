//! A client for dfs and for HDFS.
//!
//! Start at [`FileSystem`], or at [`blocking::FileSystem`] in a program without tokio.
//!
//! ```
#![doc = include_str!("../doc/first_file.rs")]
//! ```

#![warn(missing_docs)]

mod addresses;
mod backoff;
pub mod blocking;
pub mod codec;
mod datanodes;
mod fs;
pub mod glob;
mod located;
mod location;
mod namenodes;
pub mod path;
mod read;
pub mod sequence_file;
mod settings;
mod status;
mod write;

pub use addresses::namenode_addresses;
pub use dfs_protocol::Tls;
pub use dfs_protocol::acl::{Access, AclEntry, AclKind, AclScope};
pub use dfs_protocol::checksum::{Checksum, ChecksumKind};
pub use dfs_protocol::proto::Token;
pub use dfs_protocol::rpc::Credentials;
pub use dfs_protocol::xattr::XAttrName;
pub use dfs_protocol::{BlockId, Config, Datanode, Error, ErrorKind, InodeId, Result};
pub use fs::{ChecksumMode, FileChecksum, FileSystem, XAttrMode};
pub use location::Location;
pub use read::FileReader;
pub use status::{AclStatus, BlockLocation, Capacity, ContentSummary, FileStatus, Page, ServerDefaults};
pub use write::{CreateOptions, FileWriter};
