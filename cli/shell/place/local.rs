//! The local disk, described in a cluster's terms.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use dfs_client::{Access, Capacity, ContentSummary, Error, FileStatus, Result, path};
use dfs_protocol::InodeId;
use rustix::fs::{AtFlags, CWD, RenameFlags, Timespec, Timestamps, UTIME_OMIT};
use uzers::{Groups, Users, UsersCache};

use super::{Entry, Place};
use crate::shell::failure::path_error;

/// What Hadoop reports as a local file's block size.
const BLOCK_SIZE: u64 = 32 << 20;

thread_local! {
    static NAMES: UsersCache = UsersCache::new();
}

/// Refuses a name that a cluster could not store unchanged.
pub fn utf8(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| path_error(&path.to_string_lossy(), "The name is not valid UTF-8"))
}

pub fn absolute(text: &str) -> Result<String> {
    let mut absolute = std::path::absolute(text)?;
    // After a link, only the kernel knows where `..` leads.
    if text.split('/').any(|name| name == "..") {
        absolute = match (absolute.parent(), absolute.file_name()) {
            (Some(parent), Some(name)) => real_path(parent).join(name),
            _ => real_path(&absolute),
        };
    }
    Ok(path::normalize(utf8(&absolute)?))
}

/// `path` with the links resolved, as far as it exists.
pub fn real_path(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    fs::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path.to_owned(),
    })
}

pub fn entry(place: &Place) -> Result<Option<Entry>> {
    let own = match fs::symlink_metadata(&place.path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        found => place.named(found)?,
    };
    let is_link = own.is_symlink();
    let metadata = if is_link { fs::metadata(&place.path).unwrap_or(own) } else { own };
    let is_special = !(metadata.is_file() || metadata.is_dir() || metadata.is_symlink());
    Ok(Some(Entry { place: place.clone(), status: status(&place.path, &metadata), is_link, is_special }))
}

fn status(path: &str, metadata: &Metadata) -> FileStatus {
    let ms = |seconds: i64, nanos: i64| seconds.saturating_mul(1000).saturating_add(nanos / 1_000_000).max(0) as u64;
    let (owner, group) = NAMES.with(|names| {
        let owner = names.get_user_by_uid(metadata.uid()).map(|user| user.name().to_string_lossy().into_owned());
        let group = names.get_group_by_gid(metadata.gid()).map(|group| group.name().to_string_lossy().into_owned());
        (owner.unwrap_or_else(|| metadata.uid().to_string()), group.unwrap_or_else(|| metadata.gid().to_string()))
    });
    FileStatus {
        path: path.to_owned(),
        is_dir: metadata.is_dir(),
        len: metadata.len(),
        replication: 1,
        block_size: BLOCK_SIZE,
        modified: ms(metadata.mtime(), metadata.mtime_nsec()),
        accessed: ms(metadata.atime(), metadata.atime_nsec()),
        permission: (metadata.mode() & 0o1777) as u16,
        owner,
        group,
        has_acl: false,
        id: InodeId(metadata.ino()),
        children: 0,
        blocks: Vec::new(),
    }
}

pub fn list(directory: &Place) -> Result<impl Iterator<Item = Result<Entry>>> {
    let names = fs::read_dir(&directory.path).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<_> = directory.named(names)?;
    names.sort_unstable();
    Ok(names.into_iter().filter_map(|name| {
        let path = Path::new(&directory.path).join(name);
        utf8(&path).and_then(|path| entry(&directory.child(path::name(path))?)).transpose()
    }))
}

pub fn summary(entry: &Entry) -> Result<ContentSummary> {
    let (directories, files, len) = if entry.status.is_dir { (1, 0, 0) } else { (0, 1, entry.status.len) };
    let mut total = ContentSummary { len, files, directories, space_consumed: len, quota: None, space_quota: None };
    if entry.status.is_dir {
        for child in list(&entry.place)?.filter(|child| !child.as_ref().is_ok_and(|child| child.is_link)) {
            let part = summary(&child?)?;
            total.len += part.len;
            total.files += part.files;
            total.directories += part.directories;
        }
    }
    Ok(ContentSummary { space_consumed: total.len, ..total })
}

pub fn delete(path: &str, recursive: bool) -> io::Result<bool> {
    let deleted = fs::symlink_metadata(path).and_then(|metadata| match (metadata.is_dir(), recursive) {
        (false, _) => fs::remove_file(path),
        (true, false) => fs::remove_dir(path),
        (true, true) => fs::remove_dir_all(path),
    });
    match deleted {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        deleted => deleted.map(|()| true),
    }
}

pub fn rename(from: &str, to: &str) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE)?)
}

pub fn set_mode(path: &str, mode: u16) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode.into()))
}

pub fn set_owner(path: &str, owner: Option<&str>, group: Option<&str>) -> io::Result<()> {
    let id = |kind: &str, name: &str, known: Option<u32>| {
        known.or(name.parse().ok()).ok_or_else(|| Error::io(format!("this machine has no {kind} named {name}")))
    };
    let uid = owner.map(|name| id("user", name, uzers::get_user_by_name(name).map(|user| user.uid())));
    let gid = group.map(|name| id("group", name, uzers::get_group_by_name(name).map(|group| group.gid())));
    std::os::unix::fs::chown(path, uid.transpose()?, gid.transpose()?)
}

pub fn set_times(path: &str, modified: Option<u64>, accessed: Option<u64>) -> io::Result<()> {
    let time = |ms: Option<u64>| match ms {
        Some(ms) => Timespec { tv_sec: (ms / 1000) as _, tv_nsec: (ms % 1000 * 1_000_000) as _ },
        None => Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
    };
    let times = Timestamps { last_access: time(accessed), last_modification: time(modified) };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::empty())?)
}

pub fn allows(path: &str, access: Access) -> bool {
    rustix::fs::access(path, rustix::fs::Access::from_bits_truncate(access.bits().into())).is_ok()
}

pub fn capacity(path: &str) -> io::Result<Capacity> {
    let disk = rustix::fs::statvfs(path)?;
    let bytes = |blocks: u64| blocks * disk.f_frsize;
    Ok(Capacity {
        total: bytes(disk.f_blocks),
        used: bytes(disk.f_blocks - disk.f_bfree),
        remaining: bytes(disk.f_bavail),
    })
}
