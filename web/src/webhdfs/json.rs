//! The client's answers in the JSON forms that Hadoop gives them.

use dfs_client::{AclStatus, BlockLocation, ContentSummary, Datanode, FileChecksum, FileStatus, ServerDefaults};
use dfs_protocol::proto::ChecksumType;
use serde::Serialize;
use serde_json::{Value, json};

/// The id of `HOT`, the only storage policy.
const HOT: u8 = 7;

/// Listings are long, so this is written without building a [`Value`].
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Status<'a> {
    access_time: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    acl_bit: bool,
    block_size: u64,
    children_num: u64,
    file_id: u64,
    group: &'a str,
    length: u64,
    modification_time: u64,
    owner: &'a str,
    path_suffix: &'a str,
    permission: String,
    replication: u16,
    storage_policy: u8,
    r#type: &'static str,
}

/// `file`, in the answer to a request about the path `asked`.
pub(super) fn status<'a>(file: &'a FileStatus, asked: &str) -> Status<'a> {
    Status {
        access_time: file.accessed,
        acl_bit: file.has_acl,
        block_size: file.block_size,
        children_num: file.children,
        file_id: file.id.0,
        group: &file.group,
        length: file.len,
        modification_time: file.modified,
        owner: &file.owner,
        path_suffix: if file.path == asked { "" } else { file.name() },
        permission: format!("{:o}", file.permission),
        replication: file.replication,
        storage_policy: 0,
        r#type: if file.is_dir { "DIRECTORY" } else { "FILE" },
    }
}

pub(super) fn trash_root(root: &FileStatus) -> Value {
    json!({
        "path": root.path, "isdir": root.is_dir, "length": root.len,
        "block_replication": root.replication, "blocksize": root.block_size,
        "modification_time": root.modified, "access_time": root.accessed,
        "owner": root.owner, "group": root.group, "permission": format!("{:o}", root.permission),
    })
}

pub(super) fn content_summary(summary: &ContentSummary) -> Value {
    json!({ "ContentSummary": {
        "length": summary.len, "fileCount": summary.files, "directoryCount": summary.directories,
        "spaceConsumed": summary.space_consumed, "ecPolicy": "",
        "quota": quota(summary.quota), "spaceQuota": quota(summary.space_quota), "typeQuota": {},
        "snapshotLength": 0, "snapshotFileCount": 0, "snapshotDirectoryCount": 0, "snapshotSpaceConsumed": 0,
    }})
}

pub(super) fn quota_usage(summary: &ContentSummary) -> Value {
    json!({ "QuotaUsage": {
        "fileAndDirectoryCount": summary.files + summary.directories, "spaceConsumed": summary.space_consumed,
        "quota": quota(summary.quota), "spaceQuota": quota(summary.space_quota), "typeQuota": {},
    }})
}

fn quota(limit: Option<u64>) -> i64 {
    limit.map_or(-1, u64::cast_signed)
}

pub(super) fn checksum(sum: &FileChecksum) -> Value {
    json!({ "FileChecksum": { "algorithm": sum.algorithm, "bytes": hex::encode(&sum.bytes), "length": sum.bytes.len() }})
}

pub(super) fn block_location(block: &BlockLocation) -> Value {
    let each = |describe: fn(&Datanode) -> String| block.nodes.iter().map(describe).collect::<Vec<_>>();
    json!({
        "offset": block.offset, "length": block.len, "corrupt": block.corrupt, "cachedHosts": [],
        "hosts": each(|node| node.host.clone()),
        "names": each(|node| node.address().to_string()),
        "topologyPaths": each(|node| format!("{}/{}", node.rack, node.address())),
        "storageTypes": each(|_| "DISK".to_owned()),
    })
}

pub(super) fn acl_status(acl: &AclStatus) -> Value {
    json!({ "AclStatus": {
        "owner": acl.owner, "group": acl.group, "stickyBit": acl.sticky, "permission": format!("{:o}", acl.permission),
        "entries": acl.entries.iter().map(ToString::to_string).collect::<Vec<_>>(),
    }})
}

pub(super) fn server_defaults(defaults: &ServerDefaults) -> Value {
    json!({ "FsServerDefaults": {
        "blockSize": defaults.block_size, "replication": defaults.replication,
        "bytesPerChecksum": defaults.checksum.chunk(), "checksumType": ChecksumType::from(defaults.checksum.kind()) as i32,
        "writePacketSize": defaults.write_packet_size, "fileBufferSize": 4096,
        "trashInterval": defaults.trash_interval.as_secs() / 60,
        "encryptDataTransfer": false, "keyProviderUri": "", "defaultStoragePolicyId": HOT,
    }})
}
