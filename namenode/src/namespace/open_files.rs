//! Leases: who may write each open file. Their timers are not here, since renewals are not logged.

use std::ops::Bound;

use dfs_protocol::{Error, ErrorKind, Generation, InodeId, NodeId, Result};

use super::command::{Client, Writer};
use super::edit::Edit;
use super::limits::check_principal;
use super::path::Intent;
use super::permission::Who;
use super::rows::Key;
use super::tree::Slot;
use super::{Namespace, Opened, Reply, WriterBlock};

#[derive(Clone, Debug, PartialEq)]
pub struct Lease {
    /// The client's name for itself.
    pub holder: String,
    pub machine: String,
    /// Who opened the file. A holder's name is no secret, so the name alone does not admit a writer.
    pub(super) user: String,
    pub(super) block: Option<OpenBlock>,
}

/// What is logged about a file's last block while it is open.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct OpenBlock {
    pub pipeline: Vec<NodeId>,
    /// The length that was durable when the block was opened. The block never closes shorter.
    pub floor: u64,
    /// The stamp of the latest recovery. From then on the writer is refused.
    pub recovery: Option<Generation>,
    /// Whether recovery is to cut the block to `floor`.
    pub truncating: bool,
}

impl OpenBlock {
    pub fn new(pipeline: Vec<NodeId>, floor: u64) -> Self {
        Self { pipeline, floor, recovery: None, truncating: false }
    }
}

impl Lease {
    /// The nodes that are receiving the file's last block, if it is open.
    pub fn pipeline(&self) -> Option<&[NodeId]> {
        Some(&self.block.as_ref()?.pipeline)
    }

    pub fn is_recovering(&self) -> bool {
        self.block.as_ref().is_some_and(|open| open.recovery.is_some())
    }

    pub(super) fn admits(&self, who: Who, client: &str) -> bool {
        self.holder == client && (who.superuser || self.user == who.user) && !self.is_recovering()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OpenFile<'a> {
    pub id: InodeId,
    pub lease: &'a Lease,
}

impl Namespace {
    /// Open files in the order of their ids, including deleted ones that have yet to be reclaimed.
    pub fn open_files_after(&self, after: InodeId) -> impl Iterator<Item = OpenFile<'_>> {
        self.leases.range((Bound::Excluded(after), Bound::Unbounded)).map(|(&id, lease)| OpenFile { id, lease })
    }

    pub fn lease(&self, file: InodeId) -> Option<&Lease> {
        self.leases.get(&file)
    }

    pub(super) fn lease_at(&self, file: Slot) -> Option<&Lease> {
        self.lease(self.tree[file].id)
    }

    pub(super) fn open_block(&self, file: Slot) -> Option<&OpenBlock> {
        self.lease_at(file)?.block.as_ref()
    }

    /// The id that a writer means, which is zero if its path leads nowhere.
    pub(super) fn writer_file(&self, who: Who, writer: &Writer) -> Result<InodeId> {
        if writer.file != 0 {
            return Ok(InodeId(writer.file));
        }
        let slot = self.resolve(who, &writer.path, Intent::Write)?.target();
        Ok(slot.map_or(InodeId(0), |slot| self.tree[slot].id))
    }

    /// The file, if `writer` still holds its lease.
    pub(super) fn writing(&self, who: Who, writer: &Writer) -> Result<Slot> {
        self.leased(who, self.writer_file(who, writer)?, &writer.path, &writer.client)
    }

    /// Errors repeat the caller's own `path`: an id must not reveal where a file is.
    pub(super) fn leased(&self, who: Who, file: InodeId, path: &str, client: &str) -> Result<Slot> {
        let refuse = |kind, reason: &str| Err(Error::new(kind, format!("{reason}: {path} (inode {})", file.0)));
        let Some(slot) = self.tree.find_attached(file) else {
            return refuse(ErrorKind::NotFound, "File does not exist");
        };
        let reason = match self.lease(file) {
            Some(lease) if lease.admits(who, client) => return Ok(slot),
            Some(lease) if lease.is_recovering() => "The lease is being recovered",
            Some(_) => &format!("Client (={client}) is not the lease owner"),
            None if self.tree[slot].is_directory() => "INode is not a regular file",
            None => "File is not open for writing",
        };
        refuse(ErrorKind::LeaseExpired, reason)
    }

    /// Refuses a file that is open. `action` is HDFS's name for what the client wants, such as `APPEND_FILE`.
    pub(super) fn check_closed(&self, file: Slot, action: &str, client: &Client) -> Result<()> {
        let Some(lease @ Lease { holder, machine, .. }) = self.lease_at(file) else { return Ok(()) };
        let (kind, reason) = if lease.is_recovering() {
            (ErrorKind::RecoveryInProgress, "lease recovery is in progress. Try again later.".to_owned())
        } else if *holder == client.name {
            (ErrorKind::AlreadyBeingCreated, format!("{holder} is already the current lease holder."))
        } else {
            (ErrorKind::AlreadyBeingCreated, format!("this file lease is currently owned by {holder} on {machine}"))
        };
        Err(Error::new(kind, self.failure(file, action, client, &reason)))
    }

    pub(super) fn failure(&self, file: Slot, action: &str, Client { name, machine }: &Client, reason: &str) -> String {
        format!("Failed to {action} {} for {name} on {machine} because {reason}", self.tree.path(file))
    }

    /// The reply to `create` and `append`. A closed last block is part of it only for a writer that starts a new one.
    pub(super) fn opened(&self, file: Slot, new_block: bool) -> Reply {
        let last = self.last_block(file).filter(|last| new_block || !last.pipeline.is_empty());
        Reply::Opened(Box::new(Opened { status: self.entry_at(file).status(), last }))
    }

    pub(super) fn last_block(&self, file: Slot) -> Option<WriterBlock> {
        let block = *self.tree[file].blocks().last()?;
        let pipeline = self.open_block(file).map(|open| open.pipeline.clone()).unwrap_or_default();
        Some(WriterBlock { block, offset: self.tree[file].length() - block.len, pipeline })
    }
}

impl Edit<'_> {
    /// The lease that `client` would get.
    pub(super) fn lease_for(&self, client: &Client) -> Result<Lease> {
        check_principal("client", &client.name)?;
        check_principal("machine", &client.machine)?;
        check_principal("user", self.who.user)?;
        let user = self.who.user.to_owned();
        Ok(Lease { holder: client.name.clone(), machine: client.machine.clone(), user, block: None })
    }

    pub(super) fn grant(&mut self, file: Slot, lease: Lease) {
        self.touch(Key::Lease(self.id(file)));
        self.ns.leases.insert(self.id(file), lease);
    }

    pub(super) fn lease_mut(&mut self, file: Slot) -> &mut Lease {
        let id = self.id(file);
        self.touch(Key::Lease(id));
        self.ns.leases.get_mut(&id).expect("the file is open")
    }

    pub(super) fn release(&mut self, file: Slot) {
        let id = self.id(file);
        if self.ns.leases.remove(&id).is_some() {
            self.touch(Key::Lease(id));
        }
    }

    /// Closes a file that has no open block.
    pub(super) fn close_file(&mut self, file: Slot) {
        debug_assert!(self.ns.open_block(file).is_none());
        self.release(file);
        self.mark_modified(file);
    }
}
