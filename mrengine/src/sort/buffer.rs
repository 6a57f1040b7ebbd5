//! A map's sort buffer: records in arrival order, and one integer per record that is sorted in their place.

use std::ops::Range;

use super::frame::{FRAME_BYTES, put_record, record_at};
use super::{Comparator, Head};
use crate::memory::{large_vec, prefetch, release};

/// From the top: the partition (16 bits), nine bytes of the key, how many bytes it has left (at most ten; 8 bits),
/// and the record's offset (32 bits). The offset comes last, so equal keys keep their order.
type Entry = u128;

const KEY_BYTES: usize = 9;
/// How many records ahead to prefetch when visiting them in sorted order.
const LOOKAHEAD: usize = 12;

#[inline(always)]
fn entry(partition: u32, key: &[u8], offset: usize) -> Entry {
    let bytes = Head::of(key).rank() >> (128 - 8 * KEY_BYTES);
    Entry::from(partition) << 112 | bytes << 40 | (key.len().min(KEY_BYTES + 1) as Entry) << 32 | offset as Entry
}

fn partition(entry: Entry) -> u32 {
    (entry >> 112) as u32
}

fn key_goes_on(entry: Entry) -> bool {
    usize::from((entry >> 32) as u8) > KEY_BYTES
}

fn offset(entry: Entry) -> usize {
    entry as u32 as usize
}

#[inline(always)]
fn key(data: &[u8], entry: Entry) -> &[u8] {
    &data[record_at(data, offset(entry)).0]
}

/// The length of what the keys of `entries` all start with, which is known to be at least `known`.
fn shared_prefix(data: &[u8], entries: &[Entry], known: usize) -> usize {
    let mut keys = entries.iter().map(|&entry| &key(data, entry)[known..]);
    let mut shared = keys.next().unwrap_or_default();
    while !shared.is_empty()
        && let Some(key) = keys.next()
    {
        if !key.starts_with(shared) {
            shared = &shared[..shared.iter().zip(key).take_while(|(a, b)| a == b).count()];
        }
    }
    known + shared.len()
}

#[derive(Default)]
pub(super) struct SortBuffer {
    data: Vec<u8>,
    entries: Vec<Entry>,
}

impl Drop for SortBuffer {
    fn drop(&mut self) {
        release(std::mem::take(&mut self.data));
        release(std::mem::take(&mut self.entries));
    }
}

impl SortBuffer {
    /// The most that a record takes beyond its key and value.
    pub const OVERHEAD: usize = size_of::<Entry>() + 10;

    /// Reserves address space only: a page takes memory once it is written.
    pub fn new(budget: usize) -> Self {
        Self { data: large_vec(budget), entries: large_vec(budget / size_of::<Entry>()) }
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.data.len() + size_of_val(self.entries.as_slice())
    }

    #[inline(always)]
    pub fn push(&mut self, partition: u32, key: &[u8], value: &[u8]) {
        self.entries.push(entry(partition, key, self.data.len()));
        put_record(&mut self.data, key, value);
    }

    /// Sorts by partition, then key, then arrival.
    pub fn sort(&mut self, order: Option<&Comparator>) {
        let data = &self.data;
        match order {
            None => self.sort_bytewise(),
            Some(order) => self.entries.sort_unstable_by(|&a, &b| {
                let by_partition = partition(a).cmp(&partition(b));
                by_partition.then_with(|| order(key(data, a), key(data, b))).then(offset(a).cmp(&offset(b)))
            }),
        }
    }

    /// Sorts by the bytes in the entries, then each stretch that ties by the nine from where it differs, and so on.
    fn sort_bytewise(&mut self) {
        let (data, entries) = (&self.data, &mut self.entries);
        entries.sort_unstable();
        // Stretches that are sorted by the bytes at a depth, and have yet to be searched for ties.
        let mut unsearched = vec![(0..entries.len(), 0)];
        while let Some((stretch, depth)) = unsearched.pop() {
            let ties = |pair: &[Entry]| pair[0] >> 32 == pair[1] >> 32 && key_goes_on(pair[0]);
            let Some(found) = entries[stretch.clone()].windows(2).position(ties) else { continue };
            let start = stretch.start + found;
            let shared = entries[start] >> 32;
            let end = start + entries[start..stretch.end].iter().take_while(|&&other| other >> 32 == shared).count();
            let deeper = shared_prefix(data, &entries[start..end], depth + KEY_BYTES);
            for at in start..end {
                if let Some(&ahead) = entries.get(at + LOOKAHEAD) {
                    prefetch(data.as_ptr().wrapping_add(offset(ahead) + deeper));
                }
                let old = entries[at];
                entries[at] = entry(partition(old), &key(data, old)[deeper..], offset(old));
            }
            entries[start..end].sort_unstable();
            if end < stretch.end {
                unsearched.push((end..stretch.end, depth));
            }
            unsearched.push((start..end, deeper));
        }
    }

    /// The positions of a partition's records, once sorted.
    pub fn positions(&self, wanted: u32) -> Range<usize> {
        let before = |limit| self.entries.partition_point(|&entry| partition(entry) < limit);
        before(wanted)..before(wanted + 1)
    }

    /// Moves about a frame of records from the front of `positions` to `out`, and returns how many.
    pub fn gather(&self, positions: &mut Range<usize>, out: &mut Vec<u8>) -> usize {
        let first = positions.start;
        while out.len() < FRAME_BYTES
            && let Some(at) = positions.next()
        {
            if let Some(&ahead) = self.entries.get(at + LOOKAHEAD) {
                let record = self.data.as_ptr().wrapping_add(offset(ahead));
                prefetch(record);
                prefetch(record.wrapping_add(64));
            }
            let start = offset(self.entries[at]);
            out.extend_from_slice(&self.data[start..record_at(&self.data, start).1]);
        }
        positions.start - first
    }
}
