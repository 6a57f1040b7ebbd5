//! Which nodes hold a good replica of each block, in 8 bytes for a block with up to three.

use dfs_protocol::BlockId;
use foldhash::HashMap;

use super::Slot;
use crate::block_map::BlockMap;

const INLINE: usize = 3;
const VACANT: Slot = Slot(u16::MAX);

#[derive(Default)]
pub struct Holders {
    /// Vacant places come last. A block with no holder has no entry.
    first: BlockMap<[Slot; INLINE]>,
    /// Only for blocks whose inline places are all taken.
    more: HashMap<BlockId, Vec<Slot>>,
}

impl Holders {
    pub fn of(&self, block: BlockId) -> impl Iterator<Item = Slot> + '_ {
        self.all(block, self.first.get(block).unwrap_or([VACANT; INLINE]))
    }

    fn all(&self, block: BlockId, first: [Slot; INLINE]) -> impl Iterator<Item = Slot> + '_ {
        let more = self.more.get(&block).into_iter().flatten().copied();
        first.into_iter().take_while(|slot| *slot != VACANT).chain(more)
    }

    /// False if `slot` was a holder already.
    pub fn add(&mut self, block: BlockId, slot: Slot) -> bool {
        let mut first = self.first.get(block).unwrap_or([VACANT; INLINE]);
        if self.all(block, first).any(|holder| holder == slot) {
            return false;
        }
        match first.iter_mut().find(|place| **place == VACANT) {
            Some(place) => *place = slot,
            None => self.more.entry(block).or_default().push(slot),
        }
        self.first.insert(block, first);
        true
    }

    /// Has `of` give this holder first.
    pub fn prefer(&mut self, block: BlockId, slot: Slot) {
        if self.of(block).skip(1).any(|holder| holder == slot) {
            for holder in std::iter::once(slot).chain(self.take(block)) {
                self.add(block, holder);
            }
        }
    }

    /// False if `slot` was not a holder.
    pub fn remove(&mut self, block: BlockId, slot: Slot) -> bool {
        if !self.of(block).any(|holder| holder == slot) {
            return false;
        }
        for other in self.take(block).into_iter().filter(|holder| *holder != slot) {
            self.add(block, other);
        }
        true
    }

    /// Removes the block, and gives its holders.
    pub fn take(&mut self, block: BlockId) -> Vec<Slot> {
        let holders = self.of(block).collect();
        self.first.remove(block);
        self.more.remove(&block);
        holders
    }

    /// The blocks that any of the chosen nodes holds. One pass over the table costs less than an index per node would.
    pub fn held_by(&self, chosen: impl Fn(Slot) -> bool) -> Vec<BlockId> {
        let held = self.first.iter_after(None).filter(|(block, first)| self.all(*block, *first).any(&chosen));
        held.map(|(block, _)| block).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn behaves_as_a_set_of_pairs() {
        let (mut holders, mut model, mut random) = (Holders::default(), BTreeSet::new(), fastrand::Rng::with_seed(1));
        for _ in 0..5000 {
            let (block, slot) = (BlockId(random.u64(..4)), Slot(random.u16(..8)));
            match random.bool() {
                true => assert_eq!(holders.add(block, slot), model.insert((block, slot))),
                false => assert_eq!(holders.remove(block, slot), model.remove(&(block, slot))),
            }
            holders.prefer(block, slot);
            assert!(!model.contains(&(block, slot)) || holders.of(block).next() == Some(slot));
            let expected: Vec<_> = model.iter().filter(|pair| pair.0 == block).map(|pair| pair.1).collect();
            assert_eq!(Vec::from_iter(BTreeSet::from_iter(holders.of(block))), expected);
            let held = holders.held_by(|holder| holder == slot);
            assert_eq!(held.len(), model.iter().filter(|pair| pair.1 == slot).count());
        }
    }
}
