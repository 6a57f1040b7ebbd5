//! The store of programs and side files that submitters ship, each named by its SHA-256.

use std::collections::HashSet;
use std::time::Duration;

use axum::body::Body;
use dfs_client::FileSystem;
use dfs_protocol::{Error, Result, now_ms};
use futures_util::StreamExt;
use sha2::{Digest as _, Sha256};

use super::private_files::{create_private, older_than};
use crate::submit::Digest;

const DIR: &str = "/.jobs/files";
const MAX_LEN: u64 = 16 << 30;
/// A file that no job uses stays this long, so that a program that is run again need not be sent again.
pub(super) const MAX_IDLE: Duration = Duration::from_hours(1);

pub(crate) fn path(digest: &Digest) -> String {
    format!("{DIR}/{digest}")
}

/// Fails if the file is not there, and otherwise puts off its expiry.
pub(super) async fn touch(fs: &FileSystem, digest: &Digest) -> Result<()> {
    fs.set_times(&path(digest), Some(now_ms()), None).await
}

pub(super) async fn store(fs: &FileSystem, digest: &Digest, body: Body) -> Result<()> {
    let mut file = create_private(fs, &path(digest)).await?;
    let (mut chunks, mut hasher) = (body.into_data_stream(), Sha256::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| Error::io(format!("the upload broke off: {error}")))?;
        if file.position() + chunk.len() as u64 > MAX_LEN {
            return Err(Error::illegal("a shipped file has at most 16 GiB; put a larger one in the filesystem"));
        }
        hasher.update(&chunk);
        file.write_all(&chunk).await?;
    }
    match Digest::of(hasher) {
        actual if actual == *digest => file.close().await,
        actual => Err(Error::illegal(format!("the file's SHA-256 is {actual}, not {digest}"))),
    }
}

pub(super) async fn expire(fs: &FileSystem, age: Duration, in_use: &HashSet<String>) -> Result<()> {
    for file in older_than(fs, DIR, age).await? {
        if !in_use.contains(&file.path) {
            fs.delete(&file.path, false).await?;
        }
    }
    Ok(())
}
