//! Changing the contents of a closed file: append, truncate and concat.

use dfs_protocol::acl::Access;
use dfs_protocol::{Block, Error, ErrorKind, Result};
use hashbrown::HashSet;

use super::command::{Append, Concat, Replicas, Truncate};
use super::edit::Edit;
use super::limits::{self, CONCAT_SOURCES};
use super::open_files::OpenBlock;
use super::path::{Intent, is_reserved};
use super::tree::Slot;
use super::write::checked_pipeline;
use super::{BlockEvent, Reply};

impl Edit<'_> {
    pub(super) fn append(&mut self, op: &Append) -> Result<Reply> {
        let found = self.ns.resolve(self.who, &op.path, Intent::Write)?;
        let path = &found.path;
        let Some(file) = found.target() else {
            let message = format!("Failed to append to non-existent file {path} for client {}", op.client.machine);
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        let inode = &self.ns.tree[file];
        if inode.is_directory() {
            let message = format!("Cannot append to directory {path}; already exists as a directory.");
            return Err(Error::new(ErrorKind::AlreadyExists, message));
        }
        self.ns.check(self.who, file, Access::WRITE)?;
        self.ns.check_closed(file, "APPEND_FILE", &op.client)?;
        let lease = self.lease_for(&op.client)?;

        match inode.blocks().last().filter(|last| !op.new_block && last.len < inode.attributes.block_size) {
            Some(&last) => {
                let Some(open) = reopening(last, op.replicas.as_ref(), path)? else {
                    return Ok(Reply::NeedsReplicas(last));
                };
                self.grant(file, lease);
                self.open_last_block(file, last, open);
            }
            None => self.grant(file, lease),
        }
        Ok(self.ns.opened(file, op.new_block))
    }

    /// Answers `Flag(true)` if the file has its new length, and `Recover` if a block has yet to be cut.
    pub(super) fn truncate(&mut self, op: &Truncate) -> Result<Reply> {
        let length = op.length;
        if length.cast_signed() < 0 {
            return Err(Error::illegal(format!("Cannot truncate to a negative file size: {}.", length.cast_signed())));
        }
        let found = self.ns.resolve(self.who, &op.path, Intent::Write)?;
        let file = self.ns.file_with(self.who, &found, Access::WRITE)?;
        let current = self.ns.tree[file].length();
        if self.ns.open_block(file).is_some_and(|open| open.truncating) {
            let reason = format!("{} is being truncated.", found.path);
            let message = self.ns.failure(file, "TRUNCATE_FILE", &op.client, &reason);
            let busy = Error::new(ErrorKind::AlreadyBeingCreated, message);
            return if length == current { Ok(Reply::Flag(false)) } else { Err(busy) };
        }
        self.ns.check_closed(file, "TRUNCATE_FILE", &op.client)?;
        if length == current {
            return Ok(Reply::Flag(true));
        } else if length > current {
            let sizes = format!("Current size: {current}, truncate size: {length}.");
            return Err(Error::illegal(format!("Cannot truncate to a larger file size. {sizes}")));
        }

        let (kept, straddling) = self.ns.entry_at(file).cut_at(length);
        let mut cut = None;
        if let Some((block, len)) = straddling {
            let Some(open) = reopening(block, op.replicas.as_ref(), &found.path)? else {
                return Ok(Reply::NeedsReplicas(block));
            };
            let open = OpenBlock { floor: len, truncating: true, ..open };
            cut = Some((self.lease_for(&op.client)?, Block { len, ..block }, open));
        }
        while self.ns.tree[file].blocks().len() > kept {
            self.remove_last_block(file);
        }
        self.mark_modified(file);
        let Some((lease, block, open)) = cut else { return Ok(Reply::Flag(true)) };
        self.grant(file, lease);
        self.open_last_block(file, block, open);
        Ok(self.fence(file))
    }

    pub(super) fn concat(&mut self, op: &Concat) -> Result<Reply> {
        let (target, sources) = self.concat_files(op)?;
        let replication = self.ns.tree[target].attributes.replication;
        for source in sources {
            let changed = self.ns.tree[source].attributes.replication != replication;
            for block in self.ns.tree[source].blocks().to_vec() {
                self.push_block(target, block);
                self.changes.blocks.extend(changed.then_some(BlockEvent::Replication { block, replication }));
            }
            self.unlink(source);
            self.free(source);
        }
        self.mark_modified(target);
        Ok(Reply::Done)
    }

    fn concat_files(&self, op: &Concat) -> Result<(Slot, Vec<Slot>)> {
        if op.target.is_empty() || op.sources.is_empty() {
            let message = if op.target.is_empty() { "Target file name is empty" } else { "No sources given" };
            return Err(Error::new(ErrorKind::JavaIllegalArgument, message));
        } else if op.sources.len() > CONCAT_SOURCES {
            return Err(Error::illegal(format!(
                "concat: {} sources, and the limit is {CONCAT_SOURCES}",
                op.sources.len()
            )));
        } else if let Some(path) = [&op.target].into_iter().chain(&op.sources).find(|path| is_reserved(path)) {
            let message = format!("Concat operation doesn't support .reserved relative path : {path}");
            return Err(Error::io(message));
        }
        let found = self.ns.resolve(self.who, &op.target, Intent::Write)?;
        let target = self.ns.file_with(self.who, &found, Access::WRITE)?;
        if self.ns.lease_at(target).is_some() {
            return Err(Error::illegal(format!("concat: target file {} is under construction", op.target)));
        }
        let sources: Vec<Slot> =
            op.sources.iter().map(|path| self.concat_source(path, target, &found.path)).collect::<Result<_>>()?;
        if sources.iter().collect::<HashSet<_>>().len() < sources.len() {
            return Err(Error::illegal("concat: at least two of the source files are the same".to_owned()));
        }
        limits::check_block_count(
            sources.iter().chain([&target]).map(|&file| self.ns.tree[file].blocks().len()).sum(),
        )?;
        Ok((target, sources))
    }

    fn concat_source(&self, path: &str, target: Slot, target_path: &str) -> Result<Slot> {
        let found = self.ns.resolve(self.who, path, Intent::Write)?;
        found.target().map_or(Ok(()), |slot| self.ns.check(self.who, slot, Access::READ))?;
        self.ns.check_unlink(self.who, &found)?;
        let source = self.ns.file(&found)?;
        let (from, to) = (&self.ns.tree[source], &self.ns.tree[target]);
        Err(Error::illegal(if from.parent != to.parent {
            format!("Source file {path} is not in the same directory with the target {target_path}")
        } else if source == target {
            format!("concat: the src file {path} is the same with the target file {target_path}")
        } else if self.ns.lease_at(source).is_some() || from.blocks().is_empty() {
            format!("concat: source file {path} is invalid or empty or underConstruction")
        } else if from.attributes.block_size > to.attributes.block_size {
            format!(
                "concat: source file {path} has preferred block size {} which is greater than the target file's \
                 preferred block size {}",
                from.attributes.block_size, to.attributes.block_size
            )
        } else {
            return Ok(source);
        }))
    }
}

/// How a closed block opens again, or `None` if the leader's `replicas` are those of another block.
fn reopening(block: Block, replicas: Option<&Replicas>, path: &str) -> Result<Option<OpenBlock>> {
    let Some(replicas) = replicas.filter(|replicas| Block::from(replicas.block) == block) else { return Ok(None) };
    if replicas.nodes.is_empty() {
        return Err(Error::io(format!("lastBlock={block} of src={path} is not sufficiently replicated yet.")));
    }
    Ok(Some(OpenBlock::new(checked_pipeline(&replicas.nodes)?, block.len)))
}
