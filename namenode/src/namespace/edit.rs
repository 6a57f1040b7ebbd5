//! One command in progress: which function runs it, and which rows it leaves behind.

use dfs_protocol::{Error, ErrorKind, InodeId, Result};

use super::command::{Command, Op};
use super::inode::Inode;
use super::permission::Who;
use super::rows::Key;
use super::tree::Slot;
use super::{Attributes, Changes, Namespace, Reply};

/// Operations check everything first, and then change the namespace through methods that note the rows they touch.
/// The rows are encoded afterwards from what is in memory, so the two cannot disagree.
pub(super) struct Edit<'a> {
    pub ns: &'a mut Namespace,
    pub who: Who<'a>,
    pub time: u64,
    pub changes: &'a mut Changes,
    command: &'a Command,
    touched: Vec<Key>,
}

impl<'a> Edit<'a> {
    pub fn new(ns: &'a mut Namespace, command: &'a Command, changes: &'a mut Changes) -> Self {
        Self { ns, who: Who::from(&command.actor), time: command.time, changes, command, touched: Vec::new() }
    }

    pub fn run(mut self) -> Result<Reply> {
        let command = self.command;
        if let Some(outcome) = self.ns.retries.find(&command.call) {
            return self.repeat(command, outcome);
        }
        let reply = self.dispatch();
        debug_assert!(reply.is_ok() || self.touched.is_empty(), "a refused command changes nothing");
        if let (Ok(reply), false) = (&reply, self.touched.is_empty()) {
            self.remember(&command.call, reply);
        }
        self.touched.sort_unstable();
        self.touched.dedup();
        self.touched.iter().for_each(|&key| self.changes.rows.push((&key.encode(), self.ns.row(key).as_deref())));
        reply
    }

    fn dispatch(&mut self) -> Result<Reply> {
        let Some(op) = &self.command.op else {
            return Err(Error::new(ErrorKind::Unsupported, "the command comes from a later version of dfs"));
        };
        match op {
            Op::Mkdirs(op) => self.mkdirs(op),
            Op::Create(op) => self.create(op),
            Op::AddBlock(op) => self.add_block(op),
            Op::Complete(op) => self.complete(op),
            Op::Rename(op) => self.rename(op),
            Op::Delete(op) => self.delete(op),
            Op::AbandonBlock(op) => self.abandon_block(op),
            Op::Fsync(op) => self.fsync(op),
            Op::NewStamp(op) => self.new_stamp(op),
            Op::UpdatePipeline(op) => self.update_pipeline(op),
            Op::Append(op) => self.append(op),
            Op::Truncate(op) => self.truncate(op),
            Op::Concat(op) => self.concat(op),
            Op::BeginRecovery(op) => Ok(self.begin_recovery(op)),
            Op::FinishRecovery(op) => self.finish_recovery(op),
            Op::SetMode(op) => self.set_mode(op),
            Op::SetOwner(op) => self.set_owner(op),
            Op::SetTimes(op) => self.set_times(op),
            Op::SetReplication(op) => self.set_replication(op),
            Op::ChangeAcl(op) => self.change_acl(op),
            Op::ChangeXAttr(op) => self.change_xattr(op),
            Op::Lead(op) => self.lead(op),
            Op::Tidy(op) => Ok(self.tidy(op)),
            Op::SetAdminState(op) => Ok(self.set_admin_state(op)),
            Op::IssueToken(op) => self.issue_token(op),
            Op::RenewToken(op) => self.renew_token(op),
            Op::RevokeToken(id) => self.revoke_token(*id),
        }
    }

    /// Notes that a row has changed, appeared or gone.
    pub fn touch(&mut self, key: Key) {
        self.touched.push(key);
    }

    pub fn inode_mut(&mut self, slot: Slot) -> &mut Inode {
        self.touch(Key::Inode(self.id(slot)));
        &mut self.ns.tree[slot]
    }

    pub fn id(&self, slot: Slot) -> InodeId {
        self.ns.tree[slot].id
    }

    pub fn mark_modified(&mut self, slot: Slot) {
        self.inode_mut(slot).modified = self.time;
    }

    /// If the ACL changes, [`Self::touch_extras`] is due too.
    pub fn change_attributes(&mut self, slot: Slot, change: impl FnOnce(&mut Attributes)) {
        let mut attributes = Attributes::clone(&self.ns.tree[slot].attributes);
        change(&mut attributes);
        self.inode_mut(slot).attributes = self.ns.attributes.intern(attributes);
    }

    /// Notes the rows that now hold an inode's ACL and extended attributes. Call it before and after they change.
    pub fn touch_extras(&mut self, slot: Slot) {
        let id = self.id(slot);
        self.touched.extend((0..self.ns.extras_rows(slot)).map(|part| Key::Extras(id, part)));
    }
}
