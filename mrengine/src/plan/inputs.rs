//! Finds the files that a job's input paths name.

use anyhow::{Result, ensure};
use dfs_client::FileStatus;
use dfs_protocol::{Config, Error, ErrorKind};

use crate::Storage;

const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
/// Ends the walk of local directories that link to their own parents.
const MAX_DEPTH: usize = 100;

fn is_input(name: &str) -> bool {
    !name.starts_with(['_', '.'])
}

/// The files under `paths`, with their blocks. Each path must lead to at least one.
pub(super) fn list(storage: &Storage, paths: &[String], config: &Config) -> Result<Vec<FileStatus>> {
    ensure!(!paths.is_empty(), "the job has no input");
    let recursive = config.flag(RECURSIVE)?;
    let mut files = Vec::new();
    for path in paths {
        let (matches, before) = (storage.glob(path)?, files.len());
        let missing = |message| Err(Error::new(ErrorKind::NotFound, message).into());
        if matches.is_empty() {
            return missing(format!("Input path does not exist: {path}"));
        }
        for entry in matches.into_iter().filter(|entry| is_input(entry.name()) || entry.name() == "..") {
            match storage {
                _ if entry.is_dir => descend(storage, &entry.path, recursive, 0, &mut files)?,
                Storage::Cluster(fs) => files.extend(fs.list_located(&entry.path)?),
                Storage::Local => files.push(entry),
            }
        }
        if files.len() == before {
            return missing(format!("Input path {path} matches no file; names that start with _ or . are not input"));
        }
    }
    Ok(files)
}

fn descend(storage: &Storage, dir: &str, recursive: bool, depth: usize, files: &mut Vec<FileStatus>) -> Result<()> {
    ensure!(depth < MAX_DEPTH, "the input {dir} is nested more than {MAX_DEPTH} directories deep");
    for entry in storage.list(dir, is_input)? {
        if entry.is_dir {
            ensure!(recursive, "the input {} is a directory; to read it, set {RECURSIVE}=true", entry.path);
            descend(storage, &entry.path, recursive, depth + 1, files)?;
        } else {
            files.push(entry);
        }
    }
    Ok(())
}
