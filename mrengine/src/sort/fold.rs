//! The hash table in which a map folds the values of equal keys before it sorts them.
//!
//! A large table misses the cache on most lookups. So records wait in a batch, and each one's slot is prefetched
//! well before its turn. A short key lies in its slot; a long one lies in an arena, under its hash.

use std::hash::BuildHasher;
use std::num::NonZeroU64;

use anyhow::Result;
use serde::Serialize;

use super::Head;
use crate::datum::encode;
use crate::memory::{large_vec, prefetch};
use crate::short::{append, equal};

const BATCH_RECORDS: usize = 1024;
const BATCH_BYTES: usize = 64 << 10;
/// How many records ahead a slot is prefetched.
const LOOKAHEAD: usize = 32;
/// Holds two full batches at half load.
const FEWEST_SLOTS: usize = 8 * BATCH_RECORDS;
/// In a slot's tag, marks the rest as the place of a key in the arena. No [`Head`] has this bit.
const LONG: u64 = 1 << 63;

/// Records on their way to a [`Table`].
pub(crate) struct Batch<V> {
    short: Vec<(u64, u64, V)>,
    /// The length of each long key, and its value.
    long: Vec<(usize, V)>,
    long_keys: Vec<u8>,
    /// Roughly what the values hold on the heap.
    heap: usize,
    scratch: Vec<u8>,
}

impl<V: Serialize> Batch<V> {
    pub fn new() -> Self {
        let (long, long_keys, scratch) = Default::default();
        Self { short: Vec::with_capacity(BATCH_RECORDS), long, long_keys, heap: 0, scratch }
    }

    /// Adds a record whose key is all in `head`. Returns whether the batch is full.
    #[inline(always)]
    pub fn push_short(&mut self, head: Head, value: V) -> bool {
        let heavy = self.weigh(&value);
        self.short.push((head.0 as u64, (head.0 >> 64) as u64, value));
        self.short.len() >= BATCH_RECORDS || heavy
    }

    /// Returns whether the batch is full.
    #[inline]
    pub fn push(&mut self, key: &[u8], value: V) -> bool {
        if key.len() <= Head::BYTES {
            return self.push_short(Head::of(key), value);
        }
        let heavy = self.weigh(&value);
        append(&mut self.long_keys, key);
        self.long.push((key.len(), value));
        self.long.len() >= BATCH_RECORDS || self.long_keys.len() >= BATCH_BYTES || heavy
    }

    /// A value that owns memory is taken to add twice its encoded size to whatever it is folded into.
    #[inline(always)]
    fn weigh(&mut self, value: &V) -> bool {
        if !std::mem::needs_drop::<V>() {
            return false;
        }
        self.scratch.clear();
        // A value that cannot be encoded fails when the table is drained.
        _ = encode(value, &mut self.scratch);
        self.heap += 2 * self.scratch.len() + 32;
        self.heap >= BATCH_BYTES
    }
}

/// A [`FoldTable`] without the type of its function, which is thus inlined at the cost of one call for each batch.
pub(crate) trait Table<V> {
    /// Empties `batch` into the table. Returns whether there is room for another.
    fn fold(&mut self, batch: &mut Batch<V>) -> bool;

    /// Empties the table into `take`, and returns how many records had been folded into it.
    fn drain(&mut self, take: &mut dyn FnMut(&[u8], V) -> Result<()>) -> Result<u64>;
}

struct Slot<V> {
    /// The low half of a short key's head, or a long key's hash.
    low: u64,
    /// The high half of a short key's head, or `LONG` and where the key's length and bytes lie in the arena.
    tag: NonZeroU64,
    value: V,
}

/// Open addressing with linear probing. It grows when half full, or fills to three quarters if the budget forbids.
pub(crate) struct FoldTable<V, F> {
    slots: Vec<Option<Slot<V>>>,
    arena: Vec<u8>,
    fold: F,
    hasher: foldhash::fast::RandomState,
    seeds: [u64; 2],
    /// The hashes of the batch that is being folded.
    hashes: Vec<u64>,
    keys: usize,
    heap: usize,
    folded: u64,
    budget: usize,
}

#[inline(always)]
fn hash_short(seeds: [u64; 2], low: u64, high: u64) -> u64 {
    let product = u128::from(low ^ seeds[0]) * u128::from(high ^ seeds[1]);
    (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline(always)]
fn long_key(arena: &[u8], tag: NonZeroU64) -> &[u8] {
    let (len, rest) = arena[(tag.get() ^ LONG) as usize..].split_first_chunk().expect("a key follows its length");
    &rest[..u32::from_le_bytes(*len) as usize]
}

fn empty_slots<V>(count: usize) -> Vec<Option<Slot<V>>> {
    let mut slots = large_vec(count);
    slots.resize_with(count, || None);
    slots
}

/// The slot at which the search for a hash starts. The top bits choose it, so growing keeps the order of the slots.
#[inline(always)]
fn home(hash: u64, slots: usize) -> usize {
    (hash >> (slots.leading_zeros() + 1)) as usize
}

#[inline(always)]
fn prefetch_home<V>(slots: &[Option<Slot<V>>], hash: u64) {
    let slot = slots.as_ptr().wrapping_add(home(hash, slots.len()));
    prefetch(slot);
    prefetch(slot.wrapping_add(1).cast::<u8>().wrapping_add(15));
}

impl<V, F: Fn(&mut V, V)> FoldTable<V, F> {
    pub fn new(budget: usize, fold: F) -> Self {
        Self {
            slots: empty_slots(FEWEST_SLOTS),
            arena: large_vec(budget),
            fold,
            hasher: Default::default(),
            seeds: [fastrand::u64(..), fastrand::u64(..) | LONG],
            hashes: Vec::new(),
            keys: 0,
            heap: 0,
            folded: 0,
            budget,
        }
    }

    fn fold_short(&mut self, records: &mut Vec<(u64, u64, V)>) {
        let (slots, seeds) = (self.slots.as_mut_slice(), self.seeds);
        self.hashes.clear();
        self.hashes.extend(records.iter().map(|&(low, high, _)| hash_short(seeds, low, high)));
        self.hashes.extend([0; LOOKAHEAD]);
        self.hashes[..LOOKAHEAD].iter().for_each(|&hash| prefetch_home(slots, hash));
        for ((low, high, value), hashes) in records.drain(..).zip(self.hashes.windows(LOOKAHEAD + 1)) {
            prefetch_home(slots, hashes[LOOKAHEAD]);
            let mut at = home(hashes[0], slots.len());
            loop {
                match &mut slots[at] {
                    Some(slot) if (slot.low ^ low) | (slot.tag.get() ^ high) == 0 => {
                        break (self.fold)(&mut slot.value, value);
                    }
                    Some(_) => at = (at + 1) & (slots.len() - 1),
                    empty => {
                        *empty = NonZeroU64::new(high).map(|tag| Slot { low, tag, value });
                        break self.keys += 1;
                    }
                }
            }
        }
    }

    fn fold_long(&mut self, records: &mut Vec<(usize, V)>, mut keys: &[u8]) {
        let (slots, mut rest) = (self.slots.as_mut_slice(), keys);
        self.hashes.clear();
        self.hashes.extend(records.iter().map(|&(len, _)| self.hasher.hash_one(rest.split_off(..len))));
        self.hashes.extend([0; LOOKAHEAD]);
        self.hashes[..LOOKAHEAD].iter().for_each(|&hash| prefetch_home(slots, hash));
        for ((len, value), hashes) in records.drain(..).zip(self.hashes.windows(LOOKAHEAD + 1)) {
            prefetch_home(slots, hashes[LOOKAHEAD]);
            if let Some(slot) = &slots[home(hashes[LOOKAHEAD / 2], slots.len())] {
                let stored = self.arena.as_ptr().wrapping_add((slot.tag.get() ^ LONG) as u32 as usize);
                prefetch(stored);
                prefetch(stored.wrapping_add(32));
            }
            let (key, hash) = (keys.split_off(..len).unwrap_or_default(), hashes[0]);
            let mut at = home(hash, slots.len());
            loop {
                match &mut slots[at] {
                    Some(slot)
                        if slot.low == hash
                            && slot.tag.get() >= LONG
                            && equal(long_key(&self.arena, slot.tag), key) =>
                    {
                        break (self.fold)(&mut slot.value, value);
                    }
                    Some(_) => at = (at + 1) & (slots.len() - 1),
                    empty => {
                        *empty =
                            NonZeroU64::new(LONG | self.arena.len() as u64).map(|tag| Slot { low: hash, tag, value });
                        self.arena.extend_from_slice(&(len as u32).to_le_bytes());
                        append(&mut self.arena, key);
                        break self.keys += 1;
                    }
                }
            }
        }
    }

    /// Grows the table if another batch could take it past half full. Returns false if the budget is spent.
    fn make_room(&mut self) -> bool {
        let (bytes, others) = (size_of_val(self.slots.as_slice()), self.arena.len() + self.heap);
        if 2 * (self.keys + 2 * BATCH_RECORDS) <= self.slots.len() {
            return self.slots.len() == FEWEST_SLOTS && others <= self.budget / 2 || bytes + others <= self.budget;
        }
        // The old slots are held until the new ones are filled.
        let Some(factor) = [4, 2]
            .into_iter()
            .find(|factor| (factor + 1) * bytes + others <= self.budget && (*factor == 2 || bytes < 16 << 20))
        else {
            return 4 * (self.keys + 2 * BATCH_RECORDS) <= 3 * self.slots.len() && bytes + others <= self.budget;
        };
        let count = factor * self.slots.len();
        for slot in std::mem::replace(&mut self.slots, empty_slots(count)).into_iter().flatten() {
            let hash = if slot.tag.get() >= LONG { slot.low } else { hash_short(self.seeds, slot.low, slot.tag.get()) };
            let mut at = home(hash, count);
            while self.slots[at].is_some() {
                at = (at + 1) & (count - 1);
            }
            self.slots[at] = Some(slot);
        }
        true
    }
}

impl<V, F: Fn(&mut V, V)> Table<V> for FoldTable<V, F> {
    fn fold(&mut self, batch: &mut Batch<V>) -> bool {
        self.folded += (batch.short.len() + batch.long.len()) as u64;
        self.heap += std::mem::take(&mut batch.heap);
        self.fold_short(&mut batch.short);
        self.fold_long(&mut batch.long, &batch.long_keys);
        batch.long_keys.clear();
        self.make_room()
    }

    fn drain(&mut self, take: &mut dyn FnMut(&[u8], V) -> Result<()>) -> Result<u64> {
        for at in 0..self.slots.len() {
            if !self.arena.is_empty()
                && let Some(Some(ahead)) = self.slots.get(at + LOOKAHEAD)
            {
                prefetch(self.arena.as_ptr().wrapping_add((ahead.tag.get() ^ LONG) as u32 as usize));
            }
            let Some(Slot { low, tag, value }) = self.slots[at].take() else { continue };
            if tag.get() >= LONG {
                take(long_key(&self.arena, tag), value)?;
            } else {
                let head = Head(u128::from(tag.get()) << 64 | u128::from(low));
                take(&head.0.to_le_bytes()[..head.key_len()], value)?;
            }
        }
        self.arena.clear();
        (self.keys, self.heap) = (0, 0);
        Ok(std::mem::take(&mut self.folded))
    }
}
