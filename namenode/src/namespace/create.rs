//! New directories and files.

use dfs_protocol::acl::Access;
use dfs_protocol::{Error, ErrorKind, Result};

use super::attributes::{Attributes, MODE_BITS, STICKY};
use super::command::{Create, Mkdirs};
use super::edit::Edit;
use super::inode::{Body, Inode};
use super::limits::{self, BLOCK_BYTES, INODES};
use super::path::{Intent, Resolved, check_changeable, invalid_path, is_reserved, is_well_formed};
use super::rows::Key;
use super::tree::Slot;
use super::{Reply, acl};

/// The mode that a client asks for, after and before its umask.
#[derive(Clone, Copy)]
struct Mode {
    masked: u16,
    unmasked: Option<u16>,
}

impl Mode {
    fn new(masked: u32, unmasked: Option<u32>) -> Self {
        let bits = |mode| mode as u16 & MODE_BITS;
        Self { masked: bits(masked), unmasked: unmasked.map(bits) }
    }

    /// For a directory that is made only to hold something else, which its owner must be able to do.
    fn implicit(self) -> Self {
        Self { masked: self.masked & !STICKY | 0o300, ..self }
    }
}

impl Edit<'_> {
    pub(super) fn mkdirs(&mut self, op: &Mkdirs) -> Result<Reply> {
        let found = self.ns.resolve(self.who, &op.path, Intent::Create)?;
        match found.target() {
            Some(slot) if self.ns.tree[slot].is_directory() => return Ok(Reply::Flag(true)),
            Some(_) => {
                return Err(Error::new(ErrorKind::AlreadyExists, format!("Path is not a directory: {}", op.path)));
            }
            None => self.ns.check(self.who, found.deepest, Access::WRITE)?,
        }
        check_parent(&found, op.parents)?;
        self.check_room("mkdirs", &found)?;

        let mode = Mode::new(op.mode, op.unmasked);
        let parent = self.add_parents(&found, mode.implicit());
        self.add_inode(parent, found.name(), mode, None);
        Ok(Reply::Flag(true))
    }

    pub(super) fn create(&mut self, op: &Create) -> Result<Reply> {
        let found = self.resolve_new_file(op)?;
        if op.block_size == 0 || op.block_size > BLOCK_BYTES {
            let message = format!("Specified block size {} is not between 1 and {BLOCK_BYTES}", op.block_size);
            return Err(Error::io(message));
        }
        let replication = limits::check_replication(op.replication, &op.path)?;
        if let Some(existing) = found.target().filter(|_| !op.overwrite) {
            self.ns.check_closed(existing, "CREATE_FILE", &op.client)?;
            let message = format!("{} for client {} already exists", found.path, op.client.machine);
            return Err(Error::new(ErrorKind::AlreadyExists, message));
        }
        let lease = self.lease_for(&op.client)?;
        self.check_room("create", &found)?;

        let parent = match found.parent {
            Some(parent) => parent,
            None => {
                let inherited = Mode { masked: self.ns.tree[found.deepest].attributes.mode, unmasked: None };
                self.add_parents(&found, inherited.implicit())
            }
        };
        if let Some(existing) = found.target() {
            self.remove(existing);
        }
        let mode = Mode::new(op.mode, op.unmasked);
        let file = self.add_inode(parent, found.name(), mode, Some((replication, op.block_size)));
        self.grant(file, lease);
        Ok(self.ns.opened(file, false))
    }

    fn resolve_new_file<'p>(&self, op: &'p Create) -> Result<Resolved<'p>> {
        check_changeable(&op.path)?;
        let is_alias = ["/.reserved/raw", "/.reserved/.inodes"].iter().any(|alias| op.path.starts_with(alias));
        if !is_well_formed(&op.path) || is_reserved(&op.path) && !is_alias {
            return Err(invalid_path(&op.path));
        }
        let found = self.ns.resolve(self.who, &op.path, Intent::Create)?;
        found.ancestor().map_or(Ok(()), |ancestor| self.ns.check(self.who, ancestor, Access::WRITE))?;
        match found.target() {
            Some(slot) if self.ns.tree[slot].is_directory() => {
                let message = format!("{} already exists as a directory", found.path);
                return Err(Error::new(ErrorKind::AlreadyExists, message));
            }
            Some(slot) if op.overwrite => self.ns.check(self.who, slot, Access::WRITE)?,
            Some(_) => {}
            None => {
                check_parent(&found, op.parents)?;
                if op.must_exist {
                    return Err(found.not_found("Can't overwrite non-existent"));
                }
            }
        }
        Ok(found)
    }

    fn check_room(&self, call: &str, found: &Resolved) -> Result<()> {
        // A path that was given by an inode's id has its true length only now.
        limits::check_new_path(call, &found.path)?;
        limits::check_principal("user", self.who.user)?;
        if self.ns.tree.len() >= INODES {
            return Err(Error::io(format!("The namespace is full: the limit is {INODES} inodes.")));
        }
        self.ns.check_new_names(found)
    }

    /// Makes the directories that are missing above the target, and returns the innermost.
    fn add_parents(&mut self, found: &Resolved, mode: Mode) -> Slot {
        let names = found.missing_names().take(found.missing - 1);
        names.fold(found.deepest, |parent, name| self.add_inode(parent, name, mode, None))
    }

    /// `file` has a file's replication and block size, and is `None` for a directory.
    fn add_inode(&mut self, parent: Slot, name: &str, mode: Mode, file: Option<(u16, u64)>) -> Slot {
        let above = &self.ns.tree[parent].attributes;
        let (replication, block_size) = file.unwrap_or_default();
        let (owner, group) = (self.who.user.to_owned(), above.group.clone());
        let mut attributes = Attributes { owner, group, mode: mode.masked, acl: Vec::new(), replication, block_size };
        acl::inherit(above, &mut attributes, mode.unmasked, file.is_none());

        let inode = Inode {
            id: self.draw_inode_id(),
            parent: None,
            name: name.into(),
            modified: self.time,
            accessed: if file.is_some() { self.time } else { 0 },
            attributes: self.ns.attributes.intern(attributes),
            body: Body::empty(file.is_none()),
        };
        self.touch(Key::Inode(inode.id));
        let slot = self.ns.tree.add(inode);
        self.touch_extras(slot);
        self.ns.tree.link(parent, slot);
        self.mark_modified(parent);
        slot
    }
}

fn check_parent(found: &Resolved, make_parents: bool) -> Result<()> {
    if found.parent.is_none() && !make_parents {
        let message = format!("Parent directory doesn't exist: {}", found.parent_path());
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    Ok(())
}
