//! One file or directory, packed into 96 bytes.

use std::sync::Arc;

use dfs_protocol::{Block, InodeId};

use super::attributes::Attributes;
use super::sorted::Sorted;
use super::tree::Slot;

#[derive(Debug)]
pub struct Inode {
    pub id: InodeId,
    /// None for the root, and for the top of a deleted subtree.
    pub parent: Option<Slot>,
    pub name: Name,
    pub modified: u64,
    pub accessed: u64,
    pub attributes: Arc<Attributes>,
    pub body: Body,
}

const _: () = assert!(size_of::<Option<Inode>>() <= 96);

#[derive(Debug)]
pub enum Body {
    /// The children, in the order of their names' bytes.
    Directory(Sorted<Slot>),
    /// Most files have one block, which then needs no allocation.
    OneBlock(Block),
    Blocks(Vec<Block>),
}

impl Body {
    pub fn empty(directory: bool) -> Self {
        if directory { Self::Directory(Sorted::default()) } else { Self::Blocks(Vec::new()) }
    }
}

impl Inode {
    pub fn is_directory(&self) -> bool {
        matches!(self.body, Body::Directory(_))
    }

    pub fn children(&self) -> Option<&Sorted<Slot>> {
        match &self.body {
            Body::Directory(children) => Some(children),
            _ => None,
        }
    }

    pub fn has_children(&self) -> bool {
        self.children().is_some_and(|children| !children.is_empty())
    }

    pub fn blocks(&self) -> &[Block] {
        match &self.body {
            Body::Directory(_) => &[],
            Body::OneBlock(block) => std::slice::from_ref(block),
            Body::Blocks(blocks) => blocks,
        }
    }

    pub fn blocks_mut(&mut self) -> &mut [Block] {
        match &mut self.body {
            Body::Directory(_) => &mut [],
            Body::OneBlock(block) => std::slice::from_mut(block),
            Body::Blocks(blocks) => blocks,
        }
    }

    pub fn length(&self) -> u64 {
        self.blocks().iter().map(|block| block.len).sum()
    }

    pub fn push_block(&mut self, block: Block) {
        match &mut self.body {
            Body::Directory(_) => unreachable!("a directory has no blocks"),
            Body::OneBlock(first) => self.body = Body::Blocks(vec![*first, block]),
            Body::Blocks(blocks) if blocks.is_empty() => self.body = Body::OneBlock(block),
            Body::Blocks(blocks) => blocks.push(block),
        }
    }

    pub fn pop_block(&mut self) -> Option<Block> {
        match &mut self.body {
            Body::Directory(_) => None,
            &mut Body::OneBlock(block) => {
                self.body = Body::empty(false);
                Some(block)
            }
            Body::Blocks(blocks) => blocks.pop(),
        }
    }
}

const INLINE: usize = 22;

/// A path component. Short ones need no allocation.
#[derive(Clone, Debug)]
pub enum Name {
    Inline(u8, [u8; INLINE]),
    Heap(Box<[u8]>),
}

impl Name {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Inline(len, bytes) => &bytes[..usize::from(*len)],
            Self::Heap(bytes) => bytes,
        }
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(self.bytes()).expect("a name is made from a str")
    }
}

impl From<&str> for Name {
    fn from(name: &str) -> Self {
        let mut bytes = [0; INLINE];
        let Some(used) = bytes.get_mut(..name.len()) else { return Self::Heap(name.as_bytes().into()) };
        used.copy_from_slice(name.as_bytes());
        Self::Inline(name.len() as u8, bytes)
    }
}
