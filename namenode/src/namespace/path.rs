//! From a path to its inodes, checking on the way that the caller may pass.

use std::borrow::Cow;

use dfs_protocol::acl::Access;
use dfs_protocol::{Error, ErrorKind, InodeId, Result};

use super::Namespace;
use super::limits::{NAME_BYTES, PATH_BYTES};
use super::permission::Who;
use super::tree::Slot;

pub const RESERVED: &str = "/.reserved";

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Read,
    Write,
    /// The path is for something new, so it must be well formed.
    Create,
}

/// How far a path leads.
#[derive(Debug)]
pub struct Resolved<'p> {
    /// With no empty components and no `/.reserved` prefix.
    pub path: Cow<'p, str>,
    /// The last inode on the path that exists.
    pub deepest: Slot,
    /// How many components follow `deepest`.
    pub missing: usize,
    /// The directory that holds the target, or would.
    pub parent: Option<Slot>,
}

impl Resolved<'_> {
    pub fn target(&self) -> Option<Slot> {
        (self.missing == 0).then_some(self.deepest)
    }

    /// The deepest directory above the target that exists. The root has none.
    pub fn ancestor(&self) -> Option<Slot> {
        if self.missing == 0 { self.parent } else { Some(self.deepest) }
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn parent_path(&self) -> &str {
        parent_of(&self.path)
    }

    /// The components that do not exist, outermost first.
    pub fn missing_names(&self) -> impl Iterator<Item = &str> {
        let depth = self.path.matches('/').count();
        self.path.split('/').skip(1 + depth - self.missing)
    }

    pub fn not_found(&self, words: &str) -> Error {
        Error::new(ErrorKind::NotFound, format!("{words} {}", self.path))
    }
}

impl Namespace {
    pub(super) fn resolve<'p>(&self, who: Who, given: &'p str, intent: Intent) -> Result<Resolved<'p>> {
        if given.len() > PATH_BYTES {
            let message = format!("Invalid path name: it has {} bytes, and the limit is {PATH_BYTES}", given.len());
            return Err(Error::new(ErrorKind::InvalidPath, message));
        } else if intent == Intent::Create && !is_well_formed(given) {
            return Err(invalid_path(&format!("Invalid file name: {given}")));
        } else if !given.starts_with('/') {
            return Err(invalid_path(given));
        }
        let (path, raw) = self.expand_reserved(tidy(given))?;
        if raw && intent != Intent::Read {
            who.check_superuser()?;
        }

        let (mut deepest, mut missing) = (Slot::ROOT, 0);
        let mut names = path.split_terminator('/').skip(1);
        for name in names.by_ref() {
            if !self.tree[deepest].is_directory() {
                let kind =
                    if intent == Intent::Create { ErrorKind::ParentNotDirectory } else { ErrorKind::AccessControl };
                return Err(Error::new(kind, format!("{} (is not a directory)", self.tree.path(deepest))));
            }
            self.check(who, deepest, Access::EXECUTE)?;
            let Some(child) = self.tree.child(deepest, name) else {
                missing = 1;
                break;
            };
            deepest = child;
        }
        missing += names.count();
        let parent = if missing == 0 { self.tree[deepest].parent } else { (missing == 1).then_some(deepest) };
        Ok(Resolved { path, deepest, missing, parent })
    }

    /// The target, which must be a file.
    pub(super) fn file(&self, found: &Resolved) -> Result<Slot> {
        match found.target() {
            None => Err(found.not_found("File does not exist:")),
            Some(slot) if self.tree[slot].is_directory() => Err(found.not_found("Path is not a file:")),
            Some(slot) => Ok(slot),
        }
    }

    /// The target, which must be a file that gives the caller `access`.
    pub(super) fn file_with(&self, who: Who, found: &Resolved, access: Access) -> Result<Slot> {
        found.target().map_or(Ok(()), |slot| self.check(who, slot, access))?;
        self.file(found)
    }

    /// Replaces `/.reserved/.inodes/ID` with that inode's path, and removes `/.reserved/raw`.
    fn expand_reserved<'p>(&self, path: Cow<'p, str>) -> Result<(Cow<'p, str>, bool)> {
        let Some(rest) = path.strip_prefix("/.reserved/") else { return Ok((path, false)) };
        let (base, rest, raw) = match first_and_rest(rest) {
            ("raw", rest) => (String::new(), rest, true),
            (".inodes", rest) if !rest.is_empty() => {
                let missing = |words| Error::new(ErrorKind::NotFound, format!("{words}: {path}"));
                let (id, rest) = first_and_rest(rest);
                let id = id.parse().map_err(|_| missing("Invalid inode path"))?;
                let slot = self.tree.find_attached(InodeId(id));
                let slot = slot.ok_or_else(|| missing("File for given inode path does not exist"))?;
                match first_and_rest(rest) {
                    ("..", _) => (self.tree.path(self.tree[slot].parent.unwrap_or(slot)), "", false),
                    _ => (self.tree.path(slot), rest, false),
                }
            }
            _ => return Ok((path, false)),
        };
        Ok((tidy(&format!("{base}/{rest}")).into_owned().into(), raw))
    }

    /// Refuses the names that `found` lacks, if any is too long or reserved.
    pub(super) fn check_new_names(&self, found: &Resolved) -> Result<()> {
        let mut end = found.path.len() - found.missing_names().map(|name| 1 + name.len()).sum::<usize>();
        for name in found.missing_names() {
            end += 1 + name.len();
            let parent = parent_of(&found.path[..end]);
            let (kind, message) = if name.len() > NAME_BYTES {
                let sizes = format!("limit={NAME_BYTES} length={}", name.len());
                let limit = format!("The maximum path component name limit of {name} in directory {parent}");
                (ErrorKind::NameTooLong, format!("{limit} is exceeded: {sizes}"))
            } else if name == ".snapshot" {
                (ErrorKind::IllegalArgument, "\".snapshot\" is a reserved name.".to_owned())
            } else if name == ".reserved" && parent == "/" {
                (ErrorKind::IllegalArgument, "File name \".reserved\" is reserved and cannot be created.".into())
            } else if name == ".." {
                return Err(invalid_path(&found.path));
            } else {
                continue;
            };
            return Err(Error::new(kind, message));
        }
        Ok(())
    }
}

/// Whether `path` lies under `/.reserved`.
pub fn is_reserved(path: &str) -> bool {
    path.starts_with("/.reserved/")
}

pub fn invalid_path(path: &str) -> Error {
    Error::new(ErrorKind::InvalidPath, format!("Invalid path name {path}"))
}

/// Refuses `/.reserved` itself, which can be seen but not changed.
pub fn check_changeable(path: &str) -> Result<()> {
    if path == RESERVED { Err(invalid_path(path)) } else { Ok(()) }
}

pub fn is_well_formed(path: &str) -> bool {
    let by_id = path.starts_with("/.reserved/.inodes/");
    path.starts_with('/')
        && !path.contains(':')
        && path.split_terminator('/').skip(1).all(|name| !matches!(name, "" | ".") && (name != ".." || by_id))
}

/// Drops repeated and trailing slashes.
fn tidy(path: &str) -> Cow<'_, str> {
    match path.trim_end_matches('/') {
        "" => "/".into(),
        path if !path.contains("//") => path.into(),
        path => path.split('/').filter(|name| !name.is_empty()).flat_map(|name| ["/", name]).collect::<String>().into(),
    }
}

fn parent_of(path: &str) -> &str {
    path.rsplit_once('/').map(|(parent, _)| parent).filter(|parent| !parent.is_empty()).unwrap_or("/")
}

fn first_and_rest(path: &str) -> (&str, &str) {
    path.split_once('/').unwrap_or((path, ""))
}
