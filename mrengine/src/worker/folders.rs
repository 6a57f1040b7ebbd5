//! Where a worker puts its jobs' folders, and how it clears them away.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use dfs_protocol::{Config, Error, NodeId, Result};
use rustix::process::geteuid;

pub(super) struct Folders {
    /// Jobs are spread over these, which only the worker's user can enter.
    roots: Vec<PathBuf>,
    /// The same for jobs whose tasks have a uid of their own. One may be `/tmp`, where anyone can take a name first.
    open_roots: Vec<PathBuf>,
    /// Starts the name of all that this worker makes in `open_roots`.
    prefix: String,
}

impl Folders {
    /// Clears away what an earlier worker left. `own` are used unless `mapreduce.cluster.local.dir` is set.
    pub fn new(id: NodeId, own: Vec<PathBuf>, config: &Config) -> Result<Self> {
        let chosen =
            config.list("mapreduce.cluster.local.dir").map(std::path::absolute).collect::<io::Result<Vec<_>>>()?;
        let usable = |root: &PathBuf| {
            start_afresh(root).inspect_err(|error| tracing::warn!("tasks cannot use {root:?}: {error}")).ok()
        };
        let with_root = |dir: PathBuf| {
            // `start_afresh` would make a missing one private, which shuts other uids out. It reports any failure.
            _ = fs::create_dir_all(&dir);
            usable(&dir.join(format!("tasks-{id}"))).map(|root| (root, dir))
        };
        let (roots, open_roots): (Vec<PathBuf>, Vec<PathBuf>) = match chosen.is_empty() {
            true => (own.iter().filter_map(usable).collect(), vec![std::path::absolute(std::env::temp_dir())?]),
            false => chosen.into_iter().filter_map(with_root).unzip(),
        };
        if roots.is_empty() {
            return Err(Error::io("tasks have no folder to write in; see mapreduce.cluster.local.dir"));
        }
        let folders = Self { roots, open_roots, prefix: format!("dfs-user-tasks-{id}-") };
        folders.remove_passages();
        Ok(folders)
    }

    /// A folder that only the worker's user can enter.
    pub fn root(&self) -> PathBuf {
        self.roots[fastrand::usize(..self.roots.len())].clone()
    }

    /// A place for [`make_passage`], under a name that no other user can foresee.
    pub fn passage(&self) -> PathBuf {
        let root = &self.open_roots[fastrand::usize(..self.open_roots.len())];
        root.join(format!("{}{:016x}", self.prefix, getrandom::u64().expect("the kernel has random numbers")))
    }

    pub fn remove_all(&self) {
        self.roots.iter().for_each(|root| _ = remove_tree(root));
        self.remove_passages();
    }

    fn remove_passages(&self) {
        let entries = self.open_roots.iter().flat_map(fs::read_dir).flatten().flatten();
        let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&self.prefix));
        named.for_each(|entry| _ = remove_passage(&entry.path()));
    }
}

fn is_own_folder(dir: &Path) -> bool {
    fs::symlink_metadata(dir).is_ok_and(|found| found.is_dir() && found.uid() == geteuid().as_raw())
}

/// Makes the folder that a confined job's folder lies in: anyone may pass through it, and only this user change it.
pub(super) fn make_passage(dir: &Path) -> io::Result<()> {
    if !is_own_folder(dir) {
        DirBuilder::new().mode(0o700).create(dir)?;
    }
    fs::set_permissions(dir, Permissions::from_mode(0o711))
}

/// Leaves alone what another user has put under that name.
pub(super) fn remove_passage(dir: &Path) -> io::Result<()> {
    if is_own_folder(dir) { remove_tree(dir) } else { Ok(()) }
}

/// Makes `dir` an empty folder that only this user can enter, and returns its absolute path.
pub(super) fn start_afresh(dir: &Path) -> io::Result<PathBuf> {
    remove_tree(dir)?;
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    std::path::absolute(dir)
}

/// Removes a folder, if it exists, even where a task has made parts of it read-only.
pub(super) fn remove_tree(dir: &Path) -> io::Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
        removed => return removed,
    }
    let mut folders = vec![dir.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            folders.extend(entry.file_type()?.is_dir().then(|| entry.path()));
        }
    }
    fs::remove_dir_all(dir)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_taken_blocks_no_job_and_a_restart_removes_only_the_workers_own_passages() {
        let (dir, id) = (tempfile::tempdir().unwrap(), NodeId::random());
        let config = Config::default().with("mapreduce.cluster.local.dir", dir.path().display());
        let folders = Folders::new(id, Vec::new(), &config).unwrap();
        let (taken, next) = (folders.passage(), folders.passage());
        std::os::unix::fs::symlink(dir.path(), &taken).unwrap();
        assert!(make_passage(&taken).is_err());
        make_passage(&next).unwrap();

        Folders::new(id, Vec::new(), &config).unwrap();
        assert!(taken.is_symlink() && !next.exists());
    }

    #[test]
    fn a_missing_local_dir_is_made_with_the_usual_mode_and_an_unusable_one_gets_no_passage() {
        let dir = tempfile::tempdir().unwrap();
        let [file, missing, usual] = ["file", "missing", "usual"].map(|name| dir.path().join(name));
        fs::write(&file, "").unwrap();
        fs::create_dir(&usual).unwrap();
        let both = format!("{},{}", file.display(), missing.display());
        let config = Config::default().with("mapreduce.cluster.local.dir", both);
        let folders = Folders::new(NodeId::random(), Vec::new(), &config).unwrap();
        assert_eq!(missing.metadata().unwrap().mode(), usual.metadata().unwrap().mode());
        assert_eq!(folders.open_roots, [missing]);
    }
}
