//! The namespace's limits. They are constants because every replay of a command must reach the same result.

use dfs_protocol::{Error, Result};

/// Bytes in one path component.
pub const NAME_BYTES: usize = 255;
/// UTF-16 units in the path of something new, as Java counts them.
pub const PATH_LENGTH: usize = 8000;
/// Components in the path of something new.
pub const PATH_DEPTH: usize = 1000;
/// Bytes in any path that a call names.
pub const PATH_BYTES: usize = 32 << 10;
/// Bytes in the name of a user, a group or a client.
pub const PRINCIPAL_BYTES: usize = 512;
pub const INODES: usize = 4_000_000_000;
pub const BLOCKS_PER_FILE: usize = 100_000;
pub const BLOCK_BYTES: u64 = 1 << 40;
pub const REPLICATION: u16 = 512;
/// Nodes that receive a block as it is written. Repair makes any further replicas.
pub const PIPELINE: usize = 64;
pub const CONCAT_SOURCES: usize = 10_000;
/// Entries in an access ACL, and in a default ACL.
pub const ACL_ENTRIES: usize = 32;
pub const XATTRS_PER_INODE: usize = 32;
/// Bytes in an extended attribute's name and value together.
pub const XATTR_BYTES: usize = 16384;
/// Entries in one page of a listing.
pub const PAGE: usize = 1000;
/// Inodes that one command checks, or one step of a walk visits.
pub const WALK_STEP: usize = 4096;
/// Inodes and blocks that one command reclaims.
pub const RECLAIM_STEP: usize = 1024;
/// Calls whose results are kept for a retry, and for how long.
pub const RETRIES: usize = 200_000;
pub const RETRY_MS: u64 = 10 * 60 * 1000;

/// Refuses a name that would not fit in a row. `what` says whose it is.
pub(super) fn check_principal(what: &str, name: &str) -> Result<()> {
    if name.len() > PRINCIPAL_BYTES {
        let message = format!("The {what} name has {} bytes, and the limit is {PRINCIPAL_BYTES}.", name.len());
        return Err(Error::illegal(message));
    }
    Ok(())
}

/// Refuses the path of something new if it is too long or too deep. `call` is the name that HDFS gives the call.
pub(super) fn check_new_path(call: &str, path: &str) -> Result<()> {
    let too_long = path.len() > PATH_LENGTH && path.encode_utf16().count() > PATH_LENGTH;
    if too_long || path.split('/').filter(|name| !name.is_empty()).count() > PATH_DEPTH {
        let message = format!("{call}: Pathname too long.  Limit {PATH_LENGTH} characters, {PATH_DEPTH} levels.");
        return Err(Error::io(message));
    }
    Ok(())
}

pub(super) fn check_replication(requested: u32, path: &str) -> Result<u16> {
    let fault = match u16::try_from(requested) {
        Ok(replication @ 1..=REPLICATION) => return Ok(replication),
        _ if requested.cast_signed() < 1 => "is less than the required minimum of 1".to_owned(),
        _ => format!("exceeds maximum of {REPLICATION}"),
    };
    let requested = requested.cast_signed();
    Err(Error::io(format!("Requested replication factor of {requested} {fault} for {path}")))
}

pub(super) fn check_block_count(count: usize) -> Result<()> {
    if count > BLOCKS_PER_FILE {
        let message = format!(
            "File has reached the limit on maximum number of blocks: {count} > {BLOCKS_PER_FILE}. \
             Write it with a larger dfs.blocksize."
        );
        return Err(Error::io(message));
    }
    Ok(())
}
