//! Keeps users' tasks from the server's OS user, which can read the secret and every block, and from each other.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use dfs_protocol::{Error, ErrorKind, Result};
use rustix::fs::{Mode, OFlags};
use rustix::process::geteuid;
use sha2::{Digest, Sha256};

use crate::coordinator::orders::{Author, Brief};

/// The setting by which an operator lets every job's tasks run as the server's OS user.
pub(super) const TRUSTED: &str = "dfs.jobs.trusted";
/// Far above any account's. A submitter's uid is among the next 2^29.
const FIRST_UID: u32 = 1 << 30;
/// All that a confined task sees of the server's environment, which may hold secrets.
const INHERITED: [&str; 4] = ["PATH", "LANG", "LC_ALL", "TZ"];

/// The uid, and gid, that one submitter's tasks run as. It follows from the name, so a machine's workers agree on it.
#[derive(Clone, Copy)]
pub(super) struct TaskUser(u32);

impl TaskUser {
    /// `None` if the job's tasks run as the worker does.
    pub fn of(brief: &Brief, all_are_trusted: bool) -> Option<Self> {
        let is_confined = match brief.author {
            Author::Superuser => false,
            Author::Operator => geteuid().is_root(),
            Author::User => true,
        };
        let [a, b, c, d, ..] = <[u8; 32]>::from(Sha256::digest(&brief.user));
        (is_confined && !all_are_trusted).then_some(Self(FIRST_UID + (u32::from_be_bytes([a, b, c, d]) >> 3)))
    }

    /// Gives this user a folder that no task has been in yet. Links are not followed.
    pub fn hand_over(self, dir: &Path) -> Result<()> {
        self.take(dir).map_err(|cause| {
            let message = format!(
                "this worker cannot give the job's tasks a uid of their own: {}\n  run the datanode as root, or with \
                 -D {TRUSTED}=true if all who run jobs may read every file",
                Error::from(cause)
            );
            Error::new(ErrorKind::AccessControl, message)
        })
    }

    /// The top comes last: until then, the user's other tasks cannot enter and put a link in the way.
    fn take(self, path: &Path) -> io::Result<()> {
        if fs::symlink_metadata(path)?.is_dir() {
            let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
            entries.iter().try_for_each(|entry| self.take(entry))?;
        }
        lchown(path, Some(self.0), Some(self.0))
    }

    /// Has `command` run as this user, in no other group.
    pub fn confine(self, command: &mut Command, home: &Path) {
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.uid(self.0).gid(self.0).env_clear().envs(inherited).env("HOME", home);
    }
}

/// Opens a file that a task has written. In its place the task may have left a pipe, or a link to the server's files.
pub(super) fn open_written(path: &Path, by: Option<TaskUser>) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let found = file.metadata()?;
    match found.is_file() && by.is_none_or(|user| user.0 == found.uid()) {
        true => Ok(file),
        false => Err(io::Error::other("it is not a file of the job's")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_file_of_the_tasks_user_is_served() {
        let dir = tempfile::tempdir().unwrap();
        let (file, link, pipe) = (dir.path().join("file"), dir.path().join("link"), dir.path().join("pipe"));
        fs::write(&file, "output").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, Mode::RWXU).unwrap();
        let own = Some(TaskUser(geteuid().as_raw()));
        assert!(open_written(&file, own).is_ok() && open_written(&file, Some(TaskUser(FIRST_UID))).is_err());
        assert!(open_written(&link, own).is_err() && open_written(&pipe, own).is_err());
    }
}
