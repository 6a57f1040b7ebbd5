//! The names of replica files. They carry stamp and length, so a start reads directories and opens almost nothing.

use std::fmt;

use dfs_protocol::{Block, BlockId, Generation};

use super::pack::Slot;

/// What a name says of its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Synced at the version in its name.
    Closed,
    /// The same, and found to fail its checksums.
    Damaged,
    /// Being written: only its records say how far.
    Open,
    /// A copy on its way in, under a random number. It counts for nothing.
    Incoming(u32),
}

/// A file's name. An open or incoming one has only the block's id in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name {
    pub block: Block,
    pub kind: Kind,
    /// Set for a replica that has an entry in a pack instead of a file.
    pub slot: Option<Slot>,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Block { id: BlockId(id), stamp: Generation(stamp), len } = self.block;
        match self.kind {
            Kind::Closed => write!(f, "blk_{id}_{stamp}_{len}"),
            Kind::Damaged => write!(f, "blk_{id}_{stamp}_{len}.damaged"),
            Kind::Open => write!(f, "blk_{id}.open"),
            Kind::Incoming(number) => write!(f, "blk_{id}_{number}.incoming"),
        }
    }
}

impl Name {
    pub fn parse(text: &str) -> Option<Self> {
        let (stem, suffix) = text.split_at(text.find('.').unwrap_or(text.len()));
        let mut numbers = stem.strip_prefix("blk_")?.split('_').map(|number| number.parse::<u64>().ok());
        let id = BlockId(numbers.next()??);
        let version = |stamp, len| Block { id, stamp: Generation(stamp), len };
        let (block, kind) = match (suffix, numbers.next(), numbers.next(), numbers.next()) {
            ("", Some(stamp), Some(len), None) => (version(stamp?, len?), Kind::Closed),
            (".damaged", Some(stamp), Some(len), None) => (version(stamp?, len?), Kind::Damaged),
            (".open", None, ..) => (version(0, 0), Kind::Open),
            (".incoming", Some(number), None, _) => (version(0, 0), Kind::Incoming(number?.try_into().ok()?)),
            _ => return None,
        };
        Some(Self { block, kind, slot: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_back_and_strangers_are_not_taken_for_replicas() {
        for text in ["blk_7_9_100", "blk_7_9_100.damaged", "blk_7.open", "blk_7_33.incoming"] {
            assert_eq!(Name::parse(text).unwrap().to_string(), text);
        }
        for text in ["", "blk_", "blk_7", "blk_7_9", "blk_7_9_1_1", "blk_7_9_x", "blk_7_9_100.bak", "blk_7_9.open"] {
            assert_eq!(Name::parse(text), None);
        }
    }
}
