//! A directory that a server owns: locked, private, and marked with its format, cluster and node.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{ClusterId, Context, Error, NodeId, Result};

const IDENTITY: &str = "identity.json";
/// What a directory may hold and still count as empty. A worker makes `tasks` again on a disk that was wiped.
const IGNORED: [&str; 3] = ["lost+found", "identity.json.new", "tasks"];

#[derive(Debug, Serialize, Deserialize)]
struct Identity {
    role: String,
    format: u32,
    node: NodeId,
    cluster: Option<ClusterId>,
}

/// An open data directory. No other process can open it until this is dropped.
#[derive(Debug)]
pub struct DataDir {
    path: PathBuf,
    identity: Identity,
    _lock: File,
}

impl DataDir {
    /// Opens the directory of a `role` ("namenode") in the given format, or claims it if it is missing or empty.
    pub fn open(path: impl Into<PathBuf>, role: &str, format: u32) -> Result<Self> {
        let path = path.into();
        Self::claim(&path, role, format).about(format_args!("cannot use {} as a {role} directory", path.display()))
    }

    fn claim(path: &Path, role: &str, format: u32) -> Result<Self> {
        create_synced(path)?;
        let lock = File::open(path)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::io("it is in use by another process"),
            TryLockError::Error(error) => error.into(),
        })?;
        let identity = match fs::read(path.join(IDENTITY)) {
            Ok(bytes) => serde_json::from_slice(&bytes).about(IDENTITY)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => format_empty(path, role, format)?,
            Err(error) => return Err(error).about(IDENTITY),
        };
        if identity.role != role {
            return Err(Error::io(format!("it belongs to a {}", identity.role)));
        }
        if identity.format != format {
            return Err(Error::io(format!("it is in format {}, and this dfs reads format {format}", identity.format)));
        }
        Ok(Self { path: path.to_owned(), identity, _lock: lock })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The node that it belongs to.
    pub fn node(&self) -> NodeId {
        self.identity.node
    }

    /// The cluster that it belongs to, once it has joined one.
    pub fn cluster(&self) -> Option<ClusterId> {
        self.identity.cluster
    }

    /// Records, durably, which node of which cluster it belongs to.
    pub fn join(&mut self, cluster: ClusterId, node: NodeId) -> Result<()> {
        let identity = Identity { role: self.identity.role.clone(), cluster: Some(cluster), node, ..self.identity };
        store(&self.path, &identity)?;
        self.identity = identity;
        Ok(())
    }
}

fn format_empty(path: &Path, role: &str, format: u32) -> Result<Identity> {
    for entry in fs::read_dir(path)? {
        let name = entry?.file_name();
        if !IGNORED.iter().any(|ignored| name == *ignored) {
            return Err(Error::io(format!("it holds {name:?} but no {IDENTITY}; name an empty directory")));
        }
    }
    fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
    let identity = Identity { role: role.to_owned(), format, node: NodeId::random(), cluster: None };
    store(path, &identity)?;
    Ok(identity)
}

fn store(dir: &Path, identity: &Identity) -> Result<()> {
    write_synced(&dir.join(IDENTITY), &serde_json::to_vec_pretty(identity)?)
}

fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Creates a directory and its missing parents so that they survive a power cut.
fn create_synced(path: &Path) -> io::Result<()> {
    if path.try_exists()? {
        return Ok(());
    }
    create_synced(parent_of(path))?;
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    sync_directory(parent_of(path))
}

/// Makes the creations, renames and deletions in a directory survive a power cut.
pub fn sync_directory(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Replaces a small private file. After a power cut it holds the old bytes or the new ones.
pub fn write_synced(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let draft = path.with_added_extension("new");
        let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        sync_directory(parent_of(path))
    };
    write().about(path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identity_outlives_the_process() {
        let root = tempfile::tempdir().unwrap();
        let (path, cluster, node) = (root.path().join("a/b"), ClusterId::random(), NodeId::random());
        DataDir::open(&path, "datanode", 1).unwrap().join(cluster, node).unwrap();
        let dir = DataDir::open(&path, "datanode", 1).unwrap();
        assert_eq!((dir.cluster(), dir.node()), (Some(cluster), node));
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o700);
    }

    #[test]
    fn a_directory_that_is_not_ours_to_use_is_refused_with_the_reason() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("data");
        let refusal = |path: &Path, role, format| DataDir::open(path, role, format).unwrap_err().to_string();
        let held = DataDir::open(&path, "namenode", 2).unwrap();
        assert!(refusal(&path, "namenode", 2).contains("in use by another process"));
        drop(held);
        assert!(refusal(&path, "datanode", 2).contains("belongs to a namenode"));
        assert!(refusal(&path, "namenode", 1).contains("in format 2"));
        assert!(refusal(root.path(), "namenode", 1).contains("name an empty directory"));
    }
}
