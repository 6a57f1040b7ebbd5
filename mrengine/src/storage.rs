//! The files that a job reads and writes: a cluster's, or with `--local` this machine's.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail};
use dfs_client::blocking::FileSystem;
use dfs_client::{CreateOptions, FileStatus, Location, glob};

/// A local file has no blocks, so it is split as if it had blocks of this size.
const LOCAL_BLOCK_BYTES: u64 = 128 << 20;

/// Where a job's paths lead.
#[derive(Clone, Debug)]
pub enum Storage {
    /// To this machine's files.
    Local,
    /// To a cluster's, as the user of this client.
    Cluster(FileSystem),
}

impl Storage {
    /// The absolute form of `path`, without a scheme. A URL of any other storage is an error.
    pub fn resolve(&self, path: &str) -> Result<String> {
        match (self, Location::parse(path)?) {
            (Self::Cluster(_), Location::Local(_)) => {
                bail!("{path} is a local file, which a cluster's tasks cannot reach; `dfs put` it, or use --local")
            }
            (Self::Cluster(fs), _) => Ok(fs.resolve(path)?),
            (Self::Local, Location::Local(local)) => absolute(&local),
            (Self::Local, Location::Cluster { path: bare, .. }) if bare == path => absolute(path.as_ref()),
            (Self::Local, _) => bail!("{path} is on a cluster, and --local takes local paths"),
        }
    }

    /// Whether anything is at `path`.
    pub fn exists(&self, path: &str) -> Result<bool> {
        match self {
            Self::Cluster(fs) => Ok(fs.exists(path)?),
            Self::Local => match fs::symlink_metadata(self.resolve(path)?) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
                found => found.map(|_| true).with_context(|| path.to_owned()),
            },
        }
    }

    /// Deletes a file or a whole directory, if there is one.
    pub fn delete(&self, path: &str) -> Result<()> {
        match self {
            Self::Cluster(fs) => Ok(fs.delete(path, true).map(drop)?),
            Self::Local if !self.exists(path)? => Ok(()),
            Self::Local => {
                let local = self.resolve(path)?;
                let removed =
                    if Path::new(&local).is_dir() { fs::remove_dir_all(local) } else { fs::remove_file(local) };
                removed.with_context(|| format!("cannot delete {path}"))
            }
        }
    }

    /// What `pattern` matches, or else the file of exactly that name.
    pub(crate) fn glob(&self, pattern: &str) -> Result<Vec<FileStatus>> {
        let path = self.resolve(pattern)?;
        let matches = |glob: &str| match self {
            Self::Cluster(fs) => Ok(fs.glob(glob)?),
            Self::Local => glob::local(glob)?.iter().map(|path| local_status(path)).collect::<Result<Vec<_>>>(),
        };
        let found = matches(&path);
        if found.as_ref().is_ok_and(|found| !found.is_empty()) || !self.exists(&path).unwrap_or(false) {
            return found;
        }
        matches(&glob::escape(&path))
    }

    /// The entries of a directory that `wanted` names, in order and with their blocks.
    pub(crate) fn list(&self, dir: &str, wanted: impl Fn(&str) -> bool) -> Result<Vec<FileStatus>> {
        match self {
            Self::Cluster(fs) => Ok(fs.list_located(dir)?.into_iter().filter(|entry| wanted(entry.name())).collect()),
            Self::Local => {
                let entries = fs::read_dir(dir).and_then(Iterator::collect::<Result<Vec<_>, _>>);
                let mut entries = entries.with_context(|| format!("cannot list {dir}"))?;
                entries.retain(|entry| wanted(&entry.file_name().to_string_lossy()));
                entries.sort_by_cached_key(fs::DirEntry::file_name);
                entries.iter().map(|entry| local_status(&entry.path())).collect()
            }
        }
    }

    pub(crate) fn mkdirs(&self, dir: &str) -> Result<()> {
        match self {
            Self::Cluster(fs) => Ok(fs.mkdirs(dir)?),
            Self::Local => fs::create_dir_all(dir).with_context(|| format!("cannot create {dir}")),
        }
    }

    /// Fails if its directory is missing, so that a staging directory that has been removed stays so.
    pub(crate) fn create_empty(&self, path: &str) -> Result<()> {
        match self {
            Self::Cluster(fs) => {
                Ok(fs.create(path, &CreateOptions { require_parent: true, ..Default::default() })?.close()?)
            }
            Self::Local => fs::write(path, []).with_context(|| format!("cannot create {path}")),
        }
    }

    /// Fails if anything is at `to`.
    pub(crate) fn rename(&self, from: &str, to: &str) -> Result<()> {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        match self {
            Self::Cluster(fs) => Ok(fs.rename(from, to)?),
            Self::Local => match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
                // NFS, for one, does not know the flag.
                Err(rustix::io::Errno::INVAL) if !self.exists(to)? => fs::rename(from, to),
                renamed => renamed.map_err(Into::into),
            }
            .with_context(|| format!("cannot create {to}")),
        }
    }
}

fn absolute(path: &Path) -> Result<String> {
    let path = std::path::absolute(path)?.components().collect::<std::path::PathBuf>();
    path.to_str().map(Into::into).with_context(|| format!("the name {} is not UTF-8", path.display()))
}

fn local_status(path: &Path) -> Result<FileStatus> {
    let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    if !metadata.is_dir() && !metadata.is_file() {
        bail!("{} is a pipe or a device, and a job reads only files", path.display());
    }
    let (is_dir, len) = (metadata.is_dir(), metadata.len());
    Ok(FileStatus { path: absolute(path)?, is_dir, len, block_size: LOCAL_BLOCK_BYTES, ..FileStatus::default() })
}
