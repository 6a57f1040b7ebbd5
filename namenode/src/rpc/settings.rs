//! The settings that shape answers to clients.

use std::time::Duration;

use dfs_protocol::proto::{ChecksumType, FsServerDefaults};
use dfs_protocol::{Config, Error, Result};

/// The one storage policy.
pub const HOT: u32 = 7;
const PACKET_SIZE: &str = "dfs.client-write-packet-size";
/// What other clients are told unless that is set: its default suits only our own.
const HADOOPS_PACKET_SIZE: u32 = 64 << 10;
pub const MIN_BLOCK_SIZE: &str = "dfs.namenode.fs-limits.min-block-size";

/// The calls that check their caller even with `dfs.permissions.enabled=false`.
const ALWAYS_CHECKED: [&str; 11] = [
    "setPermission",
    "setOwner",
    "setAcl",
    "modifyAclEntries",
    "removeAclEntries",
    "removeDefaultAcl",
    "removeAcl",
    "setSafeMode",
    "getDatanodeReport",
    "listOpenFiles",
    "listCorruptFileBlocks",
];

pub struct Settings {
    pub defaults: FsServerDefaults,
    pub min_block_size: u64,
    /// How stale an access time may be, in milliseconds. Zero means that reads are not noted.
    pub access_precision: u64,
    pub supergroup: String,
    permissions: bool,
}

impl Settings {
    pub fn new(config: &Config) -> Result<Self> {
        let small =
            |key| u32::try_from(config.size(key)?).map_err(|_| Error::illegal(format!("bad setting {key}: too large")));
        let checksum: String = config.value("dfs.checksum.type")?;
        let Some(checksum) = ChecksumType::from_str_name(&format!("CHECKSUM_TYPE_{checksum}")) else {
            return Err(Error::illegal(format!("bad setting dfs.checksum.type: {checksum:?} is not CRC32C or CRC32")));
        };
        let trash = config.duration("fs.trash.interval", Duration::from_mins(1))?;
        let precision = "dfs.namenode.accesstime.precision";
        let precision = config.duration(precision, Duration::from_millis(1))?;
        Ok(Self {
            defaults: FsServerDefaults {
                block_size: config.size("dfs.blocksize")?,
                bytes_per_checksum: small("dfs.bytes-per-checksum")?,
                write_packet_size: config.get(PACKET_SIZE).map_or(Ok(HADOOPS_PACKET_SIZE), |_| small(PACKET_SIZE))?,
                replication: config.value("dfs.replication")?,
                file_buffer_size: small("io.file.buffer.size")?,
                encrypt_data_transfer: Some(false),
                // Clients only ask whether it is zero, so a fraction of a minute must not round down.
                trash_interval: Some(trash.as_millis().div_ceil(60_000) as u64),
                checksum_type: Some(checksum.into()),
                policy_id: Some(HOT),
            },
            min_block_size: config.size(MIN_BLOCK_SIZE)?,
            access_precision: precision.as_millis() as u64,
            supergroup: config.value("dfs.permissions.superusergroup")?,
            permissions: config.flag("dfs.permissions.enabled")?,
        })
    }

    pub fn waives_permissions(&self, method: &str) -> bool {
        !self.permissions && !ALWAYS_CHECKED.contains(&method)
    }
}
