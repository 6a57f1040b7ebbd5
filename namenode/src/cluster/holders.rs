//! Which nodes hold a good replica of each block, in 16 bytes for a block with up to four.

use dfs_protocol::BlockId;
use foldhash::HashMap;

use super::Slot;

const INLINE: usize = 4;
const VACANT: Slot = Slot(u16::MAX);

#[derive(Default)]
pub struct Holders {
    /// Vacant places come last. A block with no holder has no entry.
    first: HashMap<BlockId, [Slot; INLINE]>,
    /// Only for blocks whose inline places are all taken.
    more: HashMap<BlockId, Vec<Slot>>,
}

impl Holders {
    pub fn of(&self, block: BlockId) -> impl Iterator<Item = Slot> + '_ {
        let first = self.first.get(&block).copied().unwrap_or([VACANT; INLINE]);
        let more = (first[INLINE - 1] != VACANT).then(|| self.more.get(&block)).flatten();
        first.into_iter().take_while(|slot| *slot != VACANT).chain(more.into_iter().flatten().copied())
    }

    /// False if `slot` was a holder already.
    pub fn add(&mut self, block: BlockId, slot: Slot) -> bool {
        let first = self.first.entry(block).or_insert([VACANT; INLINE]);
        if let Some(place) = first.iter_mut().find(|place| **place == slot || **place == VACANT) {
            return std::mem::replace(place, slot) == VACANT;
        }
        let more = self.more.entry(block).or_default();
        let new = !more.contains(&slot);
        more.extend(new.then_some(slot));
        new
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
        self.first.remove(&block);
        self.more.remove(&block);
        holders
    }

    /// The blocks that any of the chosen nodes holds. One pass over the table costs less than an index per node would.
    pub fn held_by(&self, chosen: impl Fn(Slot) -> bool) -> Vec<BlockId> {
        let any = |slots: &[Slot]| slots.iter().any(|slot| *slot != VACANT && chosen(*slot));
        let overflows = |block| self.more.get(block).is_some_and(|more| any(more));
        let held =
            self.first.iter().filter(|(id, first)| any(&first[..]) || first[INLINE - 1] != VACANT && overflows(*id));
        held.map(|(id, _)| *id).collect()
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
            let expected: Vec<_> = model.iter().filter(|pair| pair.0 == block).map(|pair| pair.1).collect();
            assert_eq!(Vec::from_iter(BTreeSet::from_iter(holders.of(block))), expected);
            let held = holders.held_by(|holder| holder == slot);
            assert_eq!(held.len(), model.iter().filter(|pair| pair.1 == slot).count());
        }
    }
}
