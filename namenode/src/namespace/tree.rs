//! Where inodes live in memory, and how they are found by id and by name.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use dfs_protocol::InodeId;

use super::inode::{Body, Inode};
use super::sorted::{Place, Sorted};

/// The id that Hadoop's clients expect of `/`.
pub const ROOT_ID: InodeId = InodeId(16385);

/// An inode's place in memory. Slots are reused and differ between namenodes, so no reply or row depends on one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(NonZeroU32);

impl Slot {
    /// The root has the lowest id, so it is always added first.
    pub const ROOT: Self = Self(NonZeroU32::MIN);

    fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Debug, Default)]
pub struct Tree {
    inodes: Vec<Option<Inode>>,
    vacant: Vec<Slot>,
    by_id: Sorted<Slot>,
}

impl Tree {
    pub fn len(&self) -> usize {
        self.inodes.len() - self.vacant.len()
    }

    /// Takes an inode that has no parent yet, and an id above all others.
    pub fn add(&mut self, inode: Inode) -> Slot {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.inodes.push(None);
            let count = u32::try_from(self.inodes.len()).ok().and_then(NonZeroU32::new);
            Slot(count.expect("the number of inodes is limited"))
        });
        self.inodes[slot.index()] = Some(inode);
        self.by_id.push(slot);
        slot
    }

    /// Forgets an inode that is unlinked and has no children.
    pub fn free(&mut self, slot: Slot) {
        let id = self[slot].id;
        let place = self.by_id.search(|&other| self[other].id.cmp(&id)).expect("every inode is indexed");
        self.by_id.remove(place);
        self.inodes[slot.index()] = None;
        self.vacant.push(slot);
    }

    /// Finds deleted inodes too, until they are reclaimed.
    pub fn find(&self, id: InodeId) -> Option<Slot> {
        self.by_id.find(|&slot| self[slot].id.cmp(&id)).copied()
    }

    /// Finds only what can be reached from the root.
    pub fn find_attached(&self, id: InodeId) -> Option<Slot> {
        self.find(id).filter(|&slot| self.lineage(slot).last() == Some(Slot::ROOT))
    }

    /// The inode, its parent, and so on upwards.
    pub fn lineage(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        std::iter::successors(Some(slot), |&slot| self[slot].parent)
    }

    pub fn child(&self, directory: Slot, name: &str) -> Option<Slot> {
        self[directory].children()?.find(|&child| self[child].name.bytes().cmp(name.as_bytes())).copied()
    }

    /// Where the children whose names come after `name` begin.
    pub fn after(&self, children: &Sorted<Slot>, name: &[u8]) -> Place {
        children.after(|&child| self[child].name.bytes().cmp(name))
    }

    /// Enters `slot` in a directory that has no child of its name.
    pub fn link(&mut self, directory: Slot, slot: Slot) {
        let place = self.place_of(directory, slot).expect_err("names in a directory differ");
        self.children_mut(directory).insert(place, slot);
        self[slot].parent = Some(directory);
    }

    /// `link`, for a name that comes after all that the directory has.
    pub fn link_last(&mut self, directory: Slot, slot: Slot) {
        self.children_mut(directory).push(slot);
        self[slot].parent = Some(directory);
    }

    /// Takes `slot` out of its directory, which it returns.
    pub fn unlink(&mut self, slot: Slot) -> Option<Slot> {
        let directory = self[slot].parent.take()?;
        let place = self.place_of(directory, slot).expect("a directory lists its children");
        self.children_mut(directory).remove(place);
        Some(directory)
    }

    pub fn path(&self, slot: Slot) -> String {
        let names: Vec<&str> = self.lineage(slot).map(|slot| self[slot].name.as_str()).collect();
        match names.split_last() {
            Some((_, below)) if !below.is_empty() => below.iter().rev().flat_map(|name| ["/", name]).collect(),
            _ => "/".to_owned(),
        }
    }

    /// Every inode, in the order of ids.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.by_id.iter_from(Place::default()).copied()
    }

    fn place_of(&self, directory: Slot, slot: Slot) -> Result<Place, Place> {
        let name = self[slot].name.bytes();
        let children = self[directory].children().expect("only a directory has children");
        children.search(|&child| self[child].name.bytes().cmp(name))
    }

    fn children_mut(&mut self, directory: Slot) -> &mut Sorted<Slot> {
        match &mut self[directory].body {
            Body::Directory(children) => children,
            _ => unreachable!("only a directory has children"),
        }
    }
}

impl Index<Slot> for Tree {
    type Output = Inode;

    fn index(&self, slot: Slot) -> &Inode {
        self.inodes[slot.index()].as_ref().expect("a slot in use is not vacant")
    }
}

impl IndexMut<Slot> for Tree {
    fn index_mut(&mut self, slot: Slot) -> &mut Inode {
        self.inodes[slot.index()].as_mut().expect("a slot in use is not vacant")
    }
}
