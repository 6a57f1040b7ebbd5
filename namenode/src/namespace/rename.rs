//! Hadoop's two renames: the classic one, which answers `false`, and `rename2`, which says why.

use dfs_protocol::acl::Access;
use dfs_protocol::{Error, ErrorKind, Result};

use super::command::Rename;
use super::edit::Edit;
use super::path::{Intent, RESERVED, Resolved, invalid_path};
use super::tree::Slot;
use super::{Reply, limits};

impl Edit<'_> {
    pub(super) fn rename(&mut self, op: &Rename) -> Result<Reply> {
        let source = self.ns.resolve(self.who, &op.source, Intent::Write)?;
        let mut target = self.ns.resolve(self.who, &op.target, Intent::Create)?;
        let checked = match op.to_trash {
            true => self.check_removal(&source, op.surveyed)?,
            false => self.ns.check_unlink(self.who, &source).map(|()| true)?,
        };

        let inside;
        if op.classic && source.path != "/" && target.target().is_some_and(|slot| self.ns.tree[slot].is_directory()) {
            inside = format!("{}/{}", target.path.trim_end_matches('/'), source.name());
            // Only a source that does not exist can have a name that would be refused here.
            target = self.ns.resolve(self.who, &inside, Intent::Write)?;
        }
        target.ancestor().map_or(Ok(()), |ancestor| self.ns.check(self.who, ancestor, Access::WRITE))?;

        if op.classic && source.path == target.path {
            return Ok(Reply::Flag(source.parent.and(source.target()).is_some()));
        }
        let (slot, parent) = match self.plan_move(&source, &target, op.overwrite) {
            Err(error) if op.classic && error.kind() != ErrorKind::InvalidPath => return Ok(Reply::Flag(false)),
            planned => planned?,
        };
        limits::check_new_path("rename", &target.path)?;
        self.ns.check_new_names(&target)?;
        if !checked {
            return Ok(Reply::NeedsSurvey);
        }

        if let Some(replaced) = target.target() {
            self.remove(replaced);
        }
        self.unlink(slot);
        self.inode_mut(slot).name = target.name().into();
        self.ns.tree.link(parent, slot);
        self.mark_modified(parent);
        Ok(Reply::Flag(true))
    }

    /// The inode to move, and the directory to move it to.
    fn plan_move(&self, source: &Resolved, target: &Resolved, overwrite: bool) -> Result<(Slot, Slot)> {
        let (from, to) = (&*source.path, &*target.path);
        let refuse = |kind, message: &str| Err(Error::new(kind, message));
        let Some(slot) = source.target() else {
            return refuse(ErrorKind::NotFound, &format!("rename source {from} is not found."));
        };
        if slot == Slot::ROOT {
            return refuse(ErrorKind::Io, "rename source cannot be the root");
        } else if from == to {
            return refuse(ErrorKind::AlreadyExists, &format!("The source {from} and destination {to} are the same"));
        } else if to.strip_prefix(from).is_some_and(|rest| rest.starts_with('/')) {
            return refuse(
                ErrorKind::Io,
                &format!("Rename destination {to} is a directory or file under source {from}"),
            );
        } else if to == RESERVED {
            return Err(invalid_path("Cannot rename to or from /.reserved"));
        } else if to == "/" {
            return refuse(ErrorKind::Io, "rename destination cannot be the root");
        }
        if let Some(replaced) = target.target() {
            if self.ns.tree[replaced].is_directory() != self.ns.tree[slot].is_directory() {
                return refuse(ErrorKind::Io, &format!("Source {from} and destination {to} must both be directories"));
            } else if !overwrite {
                return refuse(ErrorKind::AlreadyExists, &format!("rename destination {to} already exists"));
            } else if self.ns.tree[replaced].has_children() {
                return refuse(ErrorKind::Io, &format!("rename destination directory is not empty: {to}"));
            }
            // HDFS omits this, and so lets anyone replace another user's file in a sticky directory.
            self.ns.check_sticky(self.who, replaced)?;
        }
        match target.parent {
            Some(parent) => Ok((slot, parent)),
            None => refuse(ErrorKind::NotFound, &format!("rename destination parent {to} not found.")),
        }
    }
}
