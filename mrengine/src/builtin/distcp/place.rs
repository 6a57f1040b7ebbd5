//! A file or directory on any cluster, or on the local disk of a `--local` run.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use crc_fast::{CrcAlgorithm, Digest};
use dfs_client::blocking::FileSystem;
use dfs_client::path::is_within;
use dfs_client::{ChecksumMode, Config, CreateOptions, Credentials, FileStatus, Location, glob};
use serde::{Deserialize, Serialize};

use crate::{Storage, Task};

/// What is known of a file or directory. A local one has no owner, replication or block size.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Entry {
    pub url: String,
    pub is_dir: bool,
    pub len: u64,
    replication: Option<u16>,
    block_size: Option<u64>,
    owner: Option<String>,
    group: Option<String>,
    mode: u16,
    modified: u64,
}

/// Finds places by name, with one connection to each cluster.
pub(super) struct Places<'a> {
    home: &'a Storage,
    config: &'a Config,
    others: HashMap<String, FileSystem>,
}

pub(super) struct Place {
    cluster: Option<FileSystem>,
    /// Absolute.
    path: String,
}

impl<'a> Places<'a> {
    pub fn new(home: &'a Storage, config: &'a Config) -> Self {
        Self { home, config, others: HashMap::new() }
    }

    pub fn at(&mut self, name: &str) -> Result<Place> {
        let local = |path: &Path| {
            let path = dfs_client::path::normalize(&std::path::absolute(path)?.to_string_lossy());
            Ok(Place { cluster: None, path })
        };
        let (fs, path) = match (Location::parse(name)?, self.home) {
            (Location::Local(path), Storage::Local) => return local(&path),
            (Location::Local(_), _) => bail!("{name} is not on a cluster; use --local, or put and get"),
            (Location::Cluster { path, .. }, Storage::Local) if path == name => return local(Path::new(name)),
            (Location::Cluster { path, .. }, Storage::Cluster(fs)) if fs.resolve(name).is_ok() => (fs.clone(), path),
            (Location::Cluster { authority, path }, home) => {
                let authority = authority.unwrap_or_default();
                if !self.others.contains_key(&authority) {
                    let credentials = match home {
                        Storage::Local => Credentials::from_env(),
                        Storage::Cluster(fs) => Credentials::user(fs.user()),
                    };
                    self.others.insert(authority.clone(), FileSystem::new(Some(&authority), self.config, credentials)?);
                }
                (self.others[&authority].clone(), path)
            }
        };
        Ok(Place { path: fs.resolve(&path)?, cluster: Some(fs) })
    }
}

impl Place {
    pub fn url(&self) -> String {
        format!("{}{}", self.cluster.as_ref().map_or("file://", FileSystem::url), self.path)
    }

    pub fn entry(&self) -> Result<Option<Entry>> {
        match &self.cluster {
            Some(fs) => Ok(fs.try_status(&self.path)?.map(|status| Entry::remote(fs, status))),
            None => fs::exists(&self.path)?.then(|| Entry::local(Path::new(&self.path))).transpose(),
        }
    }

    /// Whether `other` lies below this place, even if a link or another name of the cluster hides that from the URLs.
    pub fn holds(&self, other: &Self) -> Result<bool> {
        match (&self.cluster, &other.cluster) {
            (None, None) => {
                let both = fs::canonicalize(&self.path).ok().zip(fs::canonicalize(&other.path).ok());
                Ok(both.is_some_and(|(outer, inner)| inner != outer && inner.starts_with(&outer)))
            }
            (Some(ours), Some(theirs)) if other.path != self.path && is_within(&other.path, &self.path) => {
                let both = ours.try_status(&other.path)?.zip(theirs.try_status(&other.path)?);
                Ok(both.is_some_and(|(here, there)| here.id == there.id && here.modified == there.modified))
            }
            _ => Ok(false),
        }
    }

    /// What the path matches as a glob.
    pub fn matches(&self) -> Result<Vec<Entry>> {
        match &self.cluster {
            Some(fs) => Ok(fs.glob(&self.path)?.into_iter().map(|status| Entry::remote(fs, status)).collect()),
            None => glob::local(&self.path)?.iter().map(|path| Entry::local(path)).collect(),
        }
    }

    pub fn children(&self) -> Result<Vec<Entry>> {
        match &self.cluster {
            Some(fs) => fs.list_iter(&self.path).map(|status| Ok(Entry::remote(fs, status?))).collect(),
            None => fs::read_dir(&self.path).context(self.url())?.map(|entry| Entry::local(&entry?.path())).collect(),
        }
    }

    pub fn make_directory(&self) -> Result<()> {
        match &self.cluster {
            Some(fs) => Ok(fs.mkdirs(&self.path)?),
            None => fs::create_dir_all(&self.path).context(self.url()),
        }
    }

    pub fn remove(&self) -> Result<()> {
        self.cluster.clone().map_or(Storage::Local, Storage::Cluster).delete(&self.path)
    }

    /// The CRC32C of the whole file. Datanodes that keep that kind give it without sending the data.
    pub fn crc(&self, task: &Task) -> Result<u32> {
        let stored = self.cluster.as_ref().and_then(|fs| fs.checksum_with(&self.path, ChecksumMode::CompositeCrc).ok());
        match stored.filter(|sum| sum.algorithm == "COMPOSITE-CRC32C").and_then(|sum| sum.bytes.try_into().ok()) {
            Some(bytes) => Ok(u32::from_be_bytes(bytes)),
            None => Ok(self.read_into(task, &mut io::sink())?.1),
        }
    }

    /// Returns the length and the CRC32C of what was read.
    pub fn copy_to(&self, task: &Task, target: &Self, entry: &Entry, preserve: &str) -> Result<(u64, u32)> {
        let Some(fs) = &target.cluster else {
            let dir = Path::new(&target.path).parent().unwrap_or(Path::new("/"));
            fs::create_dir_all(dir)?;
            let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(dir)?;
            let copied = self.read_into(task, &mut file)?;
            file.as_file().sync_all()?;
            file.persist(&target.path)?;
            return Ok(copied);
        };
        let replication = entry.replication.filter(|_| preserve.contains('r'));
        let block_size = entry.block_size.filter(|_| preserve.contains('b'));
        let options = CreateOptions { overwrite: true, replication, block_size, ..CreateOptions::default() };
        let mut file = fs.create_atomic(&target.path, &options)?;
        let (fs, unfinished) = (fs.clone(), file.stored_path().to_owned());
        task.on_cancel(move || drop(fs.delete(&unfinished, false)));
        match self.read_into(task, &mut file) {
            Ok(copied) => Ok(file.close().map(|()| copied)?),
            failed => {
                file.abort();
                failed
            }
        }
    }

    pub fn take_attributes(&self, of: &Entry, preserve: &str) -> Result<()> {
        let owner = of.owner.as_deref().filter(|_| preserve.contains('u'));
        let group = of.group.as_deref().filter(|_| preserve.contains('g'));
        match &self.cluster {
            Some(fs) => {
                preserve.contains('t').then(|| fs.set_times(&self.path, Some(of.modified), None)).transpose()?;
                preserve.contains('p').then(|| fs.set_permission(&self.path, of.mode)).transpose()?;
                owner.or(group).map(|_| fs.set_owner(&self.path, owner, group)).transpose()?;
            }
            None => {
                let (time, mode) =
                    (UNIX_EPOCH + Duration::from_millis(of.modified), Permissions::from_mode(of.mode.into()));
                preserve.contains('t').then(|| File::open(&self.path)?.set_modified(time)).transpose()?;
                preserve.contains('p').then(|| fs::set_permissions(&self.path, mode)).transpose()?;
            }
        }
        Ok(())
    }

    fn read_into(&self, task: &Task, out: &mut dyn Write) -> Result<(u64, u32)> {
        let mut file: Box<dyn BufRead> = match &self.cluster {
            Some(fs) => Box::new(fs.open(&self.path)?),
            None => Box::new(BufReader::with_capacity(256 << 10, File::open(&self.path)?)),
        };
        let mut crc = Digest::new(CrcAlgorithm::Crc32Iscsi);
        while let chunk @ [_, ..] = file.fill_buf()? {
            let len = chunk.len();
            crc.update(chunk);
            out.write_all(chunk)?;
            file.consume(len);
            task.tick()?;
        }
        Ok((crc.get_amount(), crc.finalize() as u32))
    }
}

impl Entry {
    pub fn name(&self) -> &str {
        dfs_client::path::name(&self.url)
    }

    fn remote(fs: &FileSystem, status: FileStatus) -> Self {
        let FileStatus { path, is_dir, len, replication, block_size, owner, group, permission, modified, .. } = status;
        let (replication, block_size, owner, group) = (Some(replication), Some(block_size), Some(owner), Some(group));
        let url = format!("{}{path}", fs.url());
        Self { url, is_dir, len, replication, block_size, owner, group, mode: permission, modified }
    }

    fn local(path: &Path) -> Result<Self> {
        let url = format!("file://{}", path.to_str().with_context(|| format!("the name {path:?} is not UTF-8"))?);
        let found = fs::metadata(path).context(url.clone())?;
        let is_dir = found.is_dir();
        ensure!(found.is_file() || is_dir && !path.is_symlink(), "{url} is neither a file nor a directory");
        let (len, mode) = (if is_dir { 0 } else { found.len() }, (found.mode() & 0o1777) as u16);
        let modified = found.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        Ok(Self { url, is_dir, len, mode, modified, ..Self::default() })
    }
}
