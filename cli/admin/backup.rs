//! Backups of the metadata, and what follows a restore.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use dfs_protocol::{Config, admin, sync_directory};
use reqwest::Method;

use super::{Out, Remote, date};

/// `file` appears only once it is whole, checked and on disk.
pub async fn save(remote: &Remote, file: &Path, force: bool, out: Out<'_>) -> Result<()> {
    let cannot_write = || format!("cannot write {}", file.display());
    ensure!(force || !file.try_exists().with_context(cannot_write)?, "{} exists; --force replaces it", file.display());
    let target = std::path::absolute(file)?;
    let folder = target.parent().with_context(cannot_write)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder).with_context(cannot_write)?;
    let mut response = remote.send(Method::POST, admin::BACKUP, |request| request).await?;
    while let Some(piece) = response.chunk().await.map_err(dfs_protocol::Error::from)? {
        draft.write_all(&piece).with_context(cannot_write)?;
    }
    draft.as_file().sync_all().with_context(cannot_write)?;
    let made = dfs_namenode::verify_backup(draft.path())?;
    draft.persist(&target).with_context(cannot_write)?;
    sync_directory(folder).with_context(cannot_write)?;
    Ok(writeln!(out, "Saved the metadata as of {} to {}", date(made), file.display())?)
}

pub fn restore(file: &Path, dir: &Path, config: &Config, out: Out) -> Result<()> {
    let made = dfs_namenode::restore(file, dir, config)?;
    writeln!(out, "Restored the metadata as of {} to {}", date(made), dir.display())?;
    Ok(writeln!(out, "Start a namenode on it. Blocks written since then are kept until `dfs admin discard-newer`.")?)
}

pub async fn discard_newer(remote: &Remote, out: Out<'_>) -> Result<()> {
    let count: usize = remote.send(Method::POST, admin::DISCARD_NEWER, |request| request).await?.json().await?;
    Ok(writeln!(out, "Deleting {count} replicas")?)
}
