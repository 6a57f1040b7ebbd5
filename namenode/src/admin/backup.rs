//! Backups: checking one, and making a new directory from it.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use dfs_protocol::{ClusterId, Config, Context, DataDir, Error, Result};

use crate::log::{self, LogOptions};
use crate::store::Image;
use crate::{FORMAT, ROLE};

/// Reads a backup through, and gives the time at which it was made, in milliseconds since the epoch. It blocks.
pub fn verify_backup(file: &Path) -> Result<u64> {
    open(file).map(|image| image.header.written_ms)
}

fn open(file: &Path) -> Result<Image> {
    let image = fs::File::open(file).and_then(|file| Image::open(Arc::new(file)));
    image.and_then(|image| image.verify().map(|()| image)).about(format_args!("cannot use {}", file.display()))
}

/// Makes an empty or missing `dir` a namenode's directory from a backup, and gives that backup's time. It blocks.
pub fn restore(file: &Path, dir: &Path, config: &Config) -> Result<u64> {
    let image = open(file)?;
    let cluster = uuid::Uuid::from_slice(&image.header.cluster).map_err(|_| Error::io("the backup names no cluster"));
    let (cluster, mut dir) = (ClusterId(cluster?), DataDir::open(dir, ROLE, FORMAT)?);
    if dir.cluster().is_some() {
        let dir = dir.path().display();
        return Err(Error::illegal(format!("{dir} holds a namenode's metadata; restore into an empty directory")));
    }
    let options = LogOptions::new(dir.path(), cluster, dir.node(), String::new(), config)?;
    log::restore(&options, &image).about(format_args!("cannot restore into {}", dir.path().display()))?;
    // Last, so that no namenode serves a restore that was cut short.
    dir.join(cluster, dir.node())?;
    Ok(image.header.written_ms)
}
