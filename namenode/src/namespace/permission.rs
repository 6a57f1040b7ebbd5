//! Who may do what: modes, ACLs, ownership and the sticky bit.

use dfs_protocol::acl::{Access, AclKind, AclScope, symbolic_mode};
use dfs_protocol::{Caller, Error, ErrorKind, Result, not_superuser};

use super::command::Actor;
use super::path::Resolved;
use super::tree::Slot;
use super::{Attributes, Namespace};

/// The caller of a read or of a command.
#[derive(Clone, Copy)]
pub struct Who<'a> {
    pub user: &'a str,
    groups: &'a [String],
    pub superuser: bool,
}

impl<'a> From<&'a Caller> for Who<'a> {
    fn from(caller: &'a Caller) -> Self {
        Self { user: &caller.user, groups: &caller.groups, superuser: caller.superuser }
    }
}

impl<'a> From<&'a Actor> for Who<'a> {
    fn from(actor: &'a Actor) -> Self {
        Self { user: &actor.user, groups: &actor.groups, superuser: actor.superuser }
    }
}

impl Who<'_> {
    pub fn is_in(self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group)
    }

    pub fn check_superuser(self) -> Result<()> {
        if self.superuser {
            return Ok(());
        }
        Err(not_superuser(self.user))
    }

    fn owns(self, attributes: &Attributes) -> bool {
        self.superuser || self.user == attributes.owner
    }

    /// The first class that the caller falls in decides: owner, named user, groups, others.
    fn has(self, wanted: Access, attributes: &Attributes) -> bool {
        let mode_allows = |shift: u16| Access::from_bits(attributes.mode >> shift).contains(wanted);
        if self.user == attributes.owner {
            return mode_allows(6);
        }
        let entries = || attributes.acl.iter().take_while(|entry| entry.scope == AclScope::Access);
        if entries().next().is_none() {
            return mode_allows(if self.is_in(&attributes.group) { 3 } else { 0 });
        }
        let of_kind = |kind| entries().filter(move |entry| entry.kind == kind);
        if let Some(entry) = of_kind(AclKind::User).find(|entry| entry.name.as_deref() == Some(self.user)) {
            return entry.access.contains(wanted) && mode_allows(3);
        }
        let groups =
            of_kind(AclKind::Group).filter(|entry| self.is_in(entry.name.as_ref().unwrap_or(&attributes.group)));
        match groups.map(|entry| entry.access.contains(wanted)).max() {
            Some(granted) => granted && mode_allows(3),
            None => mode_allows(0),
        }
    }
}

impl Namespace {
    pub(super) fn check(&self, who: Who, slot: Slot, wanted: Access) -> Result<()> {
        if who.superuser || who.has(wanted, &self.tree[slot].attributes) {
            return Ok(());
        }
        let (user, access, inode) = (who.user, wanted.name(), self.describe(slot));
        Err(denied(format!("Permission denied: user={user}, access={access}, inode={inode}")))
    }

    /// The target, which must exist and be the caller's.
    pub(super) fn owned(&self, who: Who, found: &Resolved) -> Result<Slot> {
        let slot = found.target().ok_or_else(|| found.not_found("Directory/File does not exist"))?;
        if !who.owns(&self.tree[slot].attributes) {
            let (user, path) = (who.user, &found.path);
            return Err(denied(format!("Permission denied. user={user} is not the owner of inode={path}")));
        }
        Ok(slot)
    }

    /// Checks the right to take the target out of its directory.
    pub(super) fn check_unlink(&self, who: Who, found: &Resolved) -> Result<()> {
        found.target().map_or(Ok(()), |slot| self.check_sticky(who, slot))?;
        found.parent.map_or(Ok(()), |parent| self.check(who, parent, Access::WRITE))
    }

    /// In a sticky directory, an entry is removed only by its owner or the directory's.
    pub(super) fn check_sticky(&self, who: Who, slot: Slot) -> Result<()> {
        let Some(parent) = self.tree[slot].parent else { return Ok(()) };
        let directory = &self.tree[parent].attributes;
        if !directory.is_sticky() || who.owns(directory) || who.owns(&self.tree[slot].attributes) {
            return Ok(());
        }
        let (user, path, parent) = (who.user, self.describe(slot), self.describe(parent));
        Err(denied(format!("Permission denied by sticky bit: user={user}, path={path}, parent={parent}")))
    }

    fn describe(&self, slot: Slot) -> String {
        let Attributes { owner, group, mode, .. } = &*self.tree[slot].attributes;
        let kind = if self.tree[slot].is_directory() { 'd' } else { '-' };
        format!("\"{}\":{owner}:{group}:{kind}{}", self.tree.path(slot), symbolic_mode(*mode))
    }
}

pub fn denied(message: String) -> Error {
    Error::new(ErrorKind::AccessControl, message)
}
