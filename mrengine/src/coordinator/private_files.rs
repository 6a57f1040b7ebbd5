//! The coordinator's files under `/.jobs`, which only the server's user can read.

use std::time::Duration;

use dfs_client::{CreateOptions, FileStatus, FileSystem, FileWriter, path};
use dfs_protocol::{ErrorKind, Result, now_ms};

/// A directory's entries. The directories appear with the first job, so a missing one is empty.
pub(super) async fn list(fs: &FileSystem, dir: &str) -> Result<Vec<FileStatus>> {
    match fs.list(dir).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listed => listed,
    }
}

/// The entries that have not changed for longer than `age`.
pub(super) async fn older_than(fs: &FileSystem, dir: &str, age: Duration) -> Result<Vec<FileStatus>> {
    let mut files = list(fs, dir).await?;
    files.retain(|file| Duration::from_millis(now_ms().saturating_sub(file.modified)) > age);
    Ok(files)
}

/// Creates a file that appears when it is closed.
pub(super) async fn create_private(fs: &FileSystem, file: &str) -> Result<FileWriter> {
    let options =
        CreateOptions { overwrite: true, permission: Some(0o600), require_parent: true, ..Default::default() };
    match fs.create_atomic(file, &options).await {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            make_private(fs, path::parent(file).unwrap_or("/")).await?;
            fs.create_atomic(file, &options).await
        }
        created => created,
    }
}

pub(super) async fn make_private(fs: &FileSystem, dir: &str) -> Result<()> {
    fs.mkdirs_with("/.jobs", 0o700).await?;
    fs.mkdirs_with(dir, 0o700).await
}
