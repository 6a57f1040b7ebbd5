//! Rebuilds a namespace from its rows, and refuses rows that do not fit together.

use dfs_protocol::acl::AclEntry;
use dfs_protocol::{Block, BlockId, Context, Error, Generation, InodeId, Result};
use prost::Message;

use super::attributes::Attributes;
use super::blocks::Indexed;
use super::inode::{Body, Inode};
use super::limits::BLOCKS_PER_FILE;
use super::open_files::{Lease, OpenBlock};
use super::retries::Remembered;
use super::rows::*;
use super::stored::unpack_nodes;
use super::tree::{ROOT_ID, Slot};
use super::{AdminState, Namespace};

/// Takes every row in the order of keys, and then gives the namespace.
#[derive(Default)]
pub struct Loader {
    ns: Namespace,
    last: Option<Key>,
    /// Inodes with the ids of their parents, which may come later.
    links: Vec<(InodeId, Slot)>,
    /// The joined parts of one inode's extras.
    extras: Option<(InodeId, Vec<u8>)>,
}

fn require(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::io(otherwise)) }
}

impl Loader {
    pub fn row(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let Some(key) = Key::decode(key) else {
            return Err(Error::io(format!("the row {key:02x?} is damaged, or from a later version of dfs")));
        };
        self.load(key, value).about(format_args!("the namespace's row {key:?}"))
    }

    pub fn finish(mut self) -> Result<Namespace> {
        self.finish_extras().and_then(|()| self.link()).and_then(|()| self.verify()).about("the namespace's rows")?;
        Ok(self.ns)
    }

    fn load(&mut self, key: Key, value: &[u8]) -> Result<()> {
        require(self.last.replace(key) < Some(key), "out of order")?;
        if !matches!(key, Key::Extras(_, 1..)) {
            self.finish_extras()?;
        }
        match key {
            Key::Counters => self.counters(Message::decode(value)?)?,
            Key::Range(start) => drop(self.ns.ids.ranges.insert(start, RangeRow::decode(value)?.end)),
            Key::Inode(id) => self.inode(id, Message::decode(value)?)?,
            Key::Extras(id, _) => {
                let (owner, joined) = self.extras.get_or_insert((id, Vec::new()));
                require(*owner == id, "its first part is missing")?;
                joined.extend(value);
            }
            Key::Block(id) => self.block(id, Message::decode(value)?)?,
            Key::Lease(id) => self.lease(id, Message::decode(value)?)?,
            Key::Retry(number) => {
                let RetryRow { call, time, outcome } = Message::decode(value)?;
                let call = call.try_into().map_err(|_| Error::io("it names no call"))?;
                require(self.ns.retries.push(number, Remembered { call, time, outcome }), "the one before is missing")?;
            }
            Key::Token(id) => drop(self.ns.tokens.insert(id, Message::decode(value)?)),
            Key::Datanode(node) => {
                let state = AdminState::try_from(DatanodeRow::decode(value)?.state);
                self.ns.admin_states.insert(node, state.map_err(|unknown| Error::io(unknown.to_string()))?);
            }
        }
        Ok(())
    }

    fn counters(&mut self, row: CountersRow) -> Result<()> {
        require(row.format == FORMAT, &format!("it has format {}, and this dfs reads format {FORMAT}", row.format))?;
        let ids = &mut self.ns.ids;
        (ids.next_inode, ids.next_stamp) = (row.next_inode, row.next_stamp);
        (ids.first_block, ids.next_block) = (row.first_block, row.next_block);
        Ok(())
    }

    fn inode(&mut self, id: InodeId, row: InodeRow) -> Result<()> {
        require((ROOT_ID.0..self.ns.ids.next_inode).contains(&id.0), "its id was never issued")?;
        let InodeRow { owner, group, block_size, modified, accessed, .. } = row;
        let (mode, replication) = (row.mode as u16, row.replication as u16);
        let attributes = Attributes { owner, group, mode, acl: Vec::new(), replication, block_size };
        let attributes = self.ns.attributes.intern(attributes);
        let (name, body) = (row.name.as_str().into(), Body::empty(row.directory));
        let inode = Inode { id, parent: None, name, modified, accessed, attributes, body };
        if id == ROOT_ID {
            require(row.directory && row.parent == 0, "the root is not a top directory")?;
            self.ns.tree[Slot::ROOT] = inode;
        } else if row.parent == 0 {
            self.ns.tree.add(inode);
            self.ns.deleted.insert(id);
        } else {
            self.links.push((InodeId(row.parent), self.ns.tree.add(inode)));
        }
        Ok(())
    }

    fn finish_extras(&mut self) -> Result<()> {
        let Some((id, joined)) = self.extras.take() else { return Ok(()) };
        let (slot, Extras { acl, xattrs }) = (self.find(id)?, Message::decode(&joined[..])?);
        let acl = acl.iter().map(AclEntry::try_from).collect::<Result<_>>()?;
        let attributes = Attributes { acl, ..Attributes::clone(&self.ns.tree[slot].attributes) };
        self.ns.tree[slot].attributes = self.ns.attributes.intern(attributes);
        if !xattrs.is_empty() {
            self.ns.xattrs.insert(id, xattrs);
        }
        Ok(())
    }

    fn block(&mut self, id: BlockId, row: BlockRow) -> Result<()> {
        let (file, position) = (self.find_file(InodeId(row.file))?, row.position as usize);
        require(self.ns.issued(id) && id.0 != 0, "its id was never issued")?;
        require(position < BLOCKS_PER_FILE, "its position is past the limit")?;
        // After a concat, a file's blocks are not in the order of their ids. Those with id 0 hold places meanwhile.
        let inode = &mut self.ns.tree[file];
        while inode.blocks().len() <= position {
            inode.push_block(Block::default());
        }
        require(inode.blocks()[position].id.0 == 0, "another block has its position")?;
        inode.blocks_mut()[position] = Block { id, stamp: Generation(row.stamp), len: row.len };
        self.ns.blocks.insert(id, Indexed { file, position: row.position });
        Ok(())
    }

    fn lease(&mut self, id: InodeId, LeaseRow { holder, machine, user, block }: LeaseRow) -> Result<()> {
        let has_blocks = !self.ns.tree[self.find_file(id)?].blocks().is_empty();
        require(has_blocks || block.is_none(), "its open block is missing")?;
        let block = block.map(|open| OpenBlock {
            pipeline: unpack_nodes(&open.pipeline),
            floor: open.floor,
            recovery: open.recovery.map(Generation),
            truncating: open.truncating,
        });
        self.ns.leases.insert(id, Lease { holder, machine, user, block });
        Ok(())
    }

    fn link(&mut self) -> Result<()> {
        let mut links = std::mem::take(&mut self.links);
        links.sort_unstable();
        for siblings in links.chunk_by_mut(|a, b| a.0 == b.0) {
            let directory = self.find(siblings[0].0)?;
            let tree = &mut self.ns.tree;
            require(tree[directory].is_directory(), "a file has children")?;
            let name = |&(_, slot): &(InodeId, Slot)| tree[slot].name.bytes();
            siblings.sort_unstable_by(|a, b| name(a).cmp(name(b)));
            require(siblings.is_sorted_by(|a, b| name(a) < name(b)), "a directory has one name twice")?;
            siblings.iter().for_each(|&(_, slot)| tree.link_last(directory, slot));
        }
        Ok(())
    }

    fn verify(&self) -> Result<()> {
        let tree = &self.ns.tree;
        let places: usize = tree.slots().map(|slot| tree[slot].blocks().len()).sum();
        require(places == self.ns.blocks.len(), "a file lacks one of its blocks")?;

        let mut pending: Vec<Slot> = tree.slots().filter(|&slot| tree[slot].parent.is_none()).collect();
        let mut reached = pending.len();
        while let Some(slot) = pending.pop() {
            for &child in tree[slot].children().into_iter().flat_map(|children| children.iter_from(Default::default()))
            {
                reached += 1;
                pending.extend(tree[child].has_children().then_some(child));
            }
        }
        require(reached == tree.len(), "a directory is its own ancestor")
    }

    fn find(&self, id: InodeId) -> Result<Slot> {
        self.ns.tree.find(id).ok_or_else(|| Error::io(format!("inode {id} is missing")))
    }

    fn find_file(&self, id: InodeId) -> Result<Slot> {
        let slot = self.find(id)?;
        require(!self.ns.tree[slot].is_directory(), "it belongs to a directory").map(|()| slot)
    }
}
