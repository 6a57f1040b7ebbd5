//! Setting an inode's mode, owner, times and replication.

use dfs_protocol::acl::Access;
use dfs_protocol::{Error, ErrorKind, Result};

use super::attributes::MODE_BITS;
use super::command::{SetMode, SetOwner, SetReplication, SetTimes};
use super::edit::Edit;
use super::limits::{check_principal, check_replication};
use super::path::{Intent, check_changeable};
use super::{BlockEvent, Reply};

impl Edit<'_> {
    pub(super) fn set_mode(&mut self, op: &SetMode) -> Result<Reply> {
        check_changeable(&op.path)?;
        let slot = self.ns.owned(self.who, &self.ns.resolve(self.who, &op.path, Intent::Write)?)?;
        self.change_attributes(slot, |attributes| attributes.mode = op.mode as u16 & MODE_BITS);
        Ok(Reply::Done)
    }

    pub(super) fn set_owner(&mut self, op: &SetOwner) -> Result<Reply> {
        check_changeable(&op.path)?;
        let who = self.who;
        let slot = self.ns.owned(who, &self.ns.resolve(who, &op.path, Intent::Write)?)?;
        let deny = |reason: &str| Err(Error::new(ErrorKind::AccessControl, format!("User {} {reason}", who.user)));
        let owner = op.owner.as_deref().filter(|owner| !owner.is_empty());
        let group = op.group.as_deref().filter(|group| !group.is_empty());
        if let Some(owner) = owner {
            check_principal("owner", owner)?;
            if !who.superuser && owner != who.user {
                return deny("is not a super user (non-super user cannot change owner).");
            }
        }
        if let Some(group) = group {
            check_principal("group", group)?;
            if !who.superuser && !who.is_in(group) {
                return deny(&format!("does not belong to {group}"));
            }
        }
        self.change_attributes(slot, |attributes| {
            attributes.owner = owner.unwrap_or(&attributes.owner).to_owned();
            attributes.group = group.unwrap_or(&attributes.group).to_owned();
        });
        Ok(Reply::Done)
    }

    pub(super) fn set_times(&mut self, op: &SetTimes) -> Result<Reply> {
        let found = self.ns.resolve(self.who, &op.path, Intent::Write)?;
        let Some(slot) = found.target() else {
            return Err(Error::new(ErrorKind::NotFound, format!("File/Directory {} does not exist.", found.path)));
        };
        self.ns.check(self.who, slot, Access::WRITE)?;
        let inode = self.inode_mut(slot);
        inode.modified = op.modified.unwrap_or(inode.modified);
        inode.accessed = op.accessed.unwrap_or(inode.accessed);
        Ok(Reply::Done)
    }

    pub(super) fn set_replication(&mut self, op: &SetReplication) -> Result<Reply> {
        let replication = check_replication(op.replication, &op.path)?;
        let Some(slot) = self.ns.resolve(self.who, &op.path, Intent::Write)?.target() else {
            return Ok(Reply::Flag(false));
        };
        self.ns.check(self.who, slot, Access::WRITE)?;
        let inode = &self.ns.tree[slot];
        if inode.is_directory() {
            return Ok(Reply::Flag(false));
        }
        if inode.attributes.replication != replication {
            let events = inode.blocks().iter().map(|&block| BlockEvent::Replication { block, replication });
            self.changes.blocks.extend(events);
            self.change_attributes(slot, |attributes| attributes.replication = replication);
        }
        Ok(Reply::Flag(true))
    }
}
