//! Files and archives that every task of a job finds in its working directory.

mod unpack;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use dfs_client::blocking::FileSystem;
use dfs_client::{Credentials, Location};
use dfs_protocol::{Config, Context, Error, Result};

use crate::coordinator::shipped;
use crate::submit::Digest;

/// The setting that lists side files: `PATH` or `PATH#NAME`, with commas between.
pub const FILES: &str = "mapreduce.job.cache.files";
/// The setting that lists archives, each of which tasks find unpacked under its name.
pub const ARCHIVES: &str = "mapreduce.job.cache.archives";

pub(crate) const SHIPPED_FILE: &str = "shipped:";
/// A folder travels as a tar file.
pub(crate) const SHIPPED_FOLDER: &str = "shipped-folder:";
const MAX_DEPTH: usize = 64;

#[derive(Debug, PartialEq)]
pub(crate) enum Source {
    /// In the cluster's store of shipped files.
    Shipped(Digest),
    /// A path or URL, as the user gave it.
    Path(String),
}

#[derive(Debug, PartialEq)]
pub(crate) struct SideFile {
    pub source: Source,
    /// One name, with no slash in it.
    pub name: String,
    is_archive: bool,
}

impl SideFile {
    pub fn parse(entry: &str, is_archive: bool) -> Result<Self> {
        let (path, name) =
            entry.rsplit_once('#').unwrap_or((entry, dfs_client::path::name(entry.trim_end_matches('/'))));
        if matches!(name, "" | "." | "..") || name.contains(['/', '\0']) {
            return Err(Error::illegal(format!("side file {entry}: {name:?} is not a plain file name")));
        }
        let folder = path.strip_prefix(SHIPPED_FOLDER);
        let source = match folder.or(path.strip_prefix(SHIPPED_FILE)) {
            Some(digest) => Source::Shipped(digest.to_owned().try_into()?),
            None => Source::Path(path.to_owned()),
        };
        Ok(Self { source, name: name.to_owned(), is_archive: is_archive || folder.is_some() })
    }
}

/// The side files that a job's code declares, and those that its settings list.
pub(crate) fn parse(declared: &[String], config: &Config) -> Result<Vec<SideFile>> {
    let plain = declared.iter().map(String::as_str).chain(config.list(FILES)).map(|entry| (entry, false));
    let mut files: Vec<SideFile> = Vec::new();
    for (entry, is_archive) in plain.chain(config.list(ARCHIVES).map(|entry| (entry, true))) {
        let file = SideFile::parse(entry, is_archive)?;
        match files.iter().find(|other| other.name == file.name) {
            None => files.push(file),
            Some(other) if *other == file => {}
            Some(_) => {
                return Err(Error::illegal(format!(
                    "two side files are named {}; rename one with PATH#NAME",
                    file.name
                )));
            }
        }
    }
    Ok(files)
}

/// Brings `files` into the new folder `dir`. `cluster` is the node's own view and the submitter's name; without it,
/// bare paths are local.
pub(crate) fn fetch(files: &[SideFile], cluster: Option<(&FileSystem, &str)>, dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).about(dir.display())?;
    files.iter().try_for_each(|file| fetch_one(file, cluster, dir).about(format_args!("side file {}", file.name)))
}

/// Shows the files that were fetched into `dir` in a task's working directory.
pub(crate) fn link(dir: &Path, working_dir: &Path) -> io::Result<()> {
    fs::read_dir(dir)?
        .try_for_each(|file| file.and_then(|file| symlink(file.path(), working_dir.join(file.file_name()))))
}

fn fetch_one(file: &SideFile, cluster: Option<(&FileSystem, &str)>, dir: &Path) -> Result<()> {
    let target = dir.join(&file.name);
    let from_cluster = |fs: &FileSystem, path: &str| download(fs, path, &target, MAX_DEPTH);
    match (&file.source, cluster) {
        (Source::Shipped(digest), Some((fs, _))) => from_cluster(fs, &shipped::path(digest))?,
        (Source::Shipped(_), None) => return Err(Error::illegal("only a cluster has shipped files")),
        (Source::Path(path), _) => match (Location::parse(path)?, cluster) {
            (_, Some((fs, submitter))) => from_cluster(&fs.as_user(submitter), path)?,
            (Location::Local(path), None) => copy(&path, &target, MAX_DEPTH)?,
            (Location::Cluster { authority: None, path }, None) => copy(&PathBuf::from(path), &target, MAX_DEPTH)?,
            (Location::Cluster { .. }, None) => {
                from_cluster(&FileSystem::new(Some(path), &Config::load([])?, Credentials::from_env())?, path)?;
            }
        },
    }
    if file.is_archive {
        let archive = File::open(&target)?;
        fs::remove_file(&target).map_err(|_| Error::illegal("it is a folder, not an archive"))?;
        unpack::unpack(archive, &target)?;
    }
    Ok(())
}

/// Any side file may be a script, and all of a job's tasks share it: it can be run, and not written to.
fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o500).open(path)
}

fn one_deeper(depth_left: usize) -> Result<usize> {
    depth_left.checked_sub(1).ok_or_else(|| Error::illegal(format!("its folders nest more than {MAX_DEPTH} deep")))
}

pub(crate) fn download(fs: &FileSystem, path: &str, target: &Path, depth_left: usize) -> Result<()> {
    if fs.status(path)?.is_file() {
        return Ok(io::copy(&mut fs.open(path)?, &mut create(target)?).map(drop)?);
    }
    fs::create_dir(target)?;
    fs.list(path)?.iter().try_for_each(|entry| match entry.name() {
        "" | "." | ".." => Err(Error::illegal(format!("{} has no name that a local file can have", entry.path))),
        name => download(fs, &entry.path, &target.join(name), one_deeper(depth_left)?),
    })
}

fn copy(path: &Path, target: &Path, depth_left: usize) -> Result<()> {
    if !path.is_dir() {
        return Ok(io::copy(&mut File::open(path).about(path.display())?, &mut create(target)?).map(drop)?);
    }
    fs::create_dir(target)?;
    fs::read_dir(path)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy(&path.join(&name), &target.join(&name), one_deeper(depth_left)?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(files: &str) -> Result<Vec<String>> {
        Ok(parse(&[], &Config::default().with(FILES, files))?.into_iter().map(|file| file.name).collect())
    }

    #[test]
    fn a_file_goes_by_its_last_name_or_by_its_fragment() {
        assert_eq!(names("/a/b.py, hdfs://h:1/c#d,/lib/,/a/b.py").unwrap(), ["b.py", "d", "lib"]);
    }

    #[test]
    fn a_name_that_would_leave_the_folder_or_hide_another_is_refused() {
        for files in ["/a#../x", "/a#/etc/x", "/a#..", "/a#", "/", "/a/x,/b/x", "shipped:../../x#y"] {
            assert!(names(files).is_err(), "{files}");
        }
    }
}
