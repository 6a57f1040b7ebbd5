//! A map's sort buffer: records in arrival order, and one integer per record that is sorted in their place.

use std::ops::Range;

use super::frame::{FRAME_BYTES, put_record, record_at};
use super::{Comparator, Head};
use crate::memory::{large_vec, prefetch, release};
use crate::short::{append, shared_len};

/// From the top: eleven bytes for the partition and then the key, how many bytes the key has left (at most one more
/// than fit; 8 bits), and the record's offset (32 bits). The offset comes last, so equal keys keep their order.
type Entry = u128;

/// How many records ahead to prefetch when visiting them out of the order of their arrival.
const LOOKAHEAD: usize = 24;

/// How an entry's eleven bytes are shared: the partition takes as few as the number of reducers allows.
#[derive(Clone, Copy, Default)]
struct Layout {
    partition_bits: u32,
}

impl Layout {
    #[inline(always)]
    fn key_bytes(self) -> usize {
        11 - self.partition_bits as usize / 8
    }

    #[inline(always)]
    fn entry(self, partition: u32, key: &[u8], offset: usize) -> Entry {
        let bytes = Head::of(key).rank() >> (self.partition_bits % 32) >> 40 << 40;
        let partition = Entry::from(partition.unbounded_shl(32 - self.partition_bits)) << 96;
        partition | bytes | (key.len().min(self.key_bytes() + 1) as Entry) << 32 | offset as Entry
    }

    #[inline(always)]
    fn partition(self, entry: Entry) -> u32 {
        ((entry >> 96) as u32).unbounded_shr(32 - self.partition_bits)
    }

    /// Whether only bytes beyond the entries can tell their keys apart.
    #[inline(always)]
    fn tie(self, a: Entry, b: Entry) -> bool {
        (a >> 32 == b >> 32) & (usize::from((a >> 32) as u8) > self.key_bytes())
    }
}

fn offset(entry: Entry) -> usize {
    entry as u32 as usize
}

#[inline(always)]
fn key(data: &[u8], entry: Entry) -> &[u8] {
    &data[record_at(data, offset(entry)).0]
}

#[inline(always)]
fn prefetch_key(data: &[u8], entry: Entry, depth: usize) {
    prefetch(data.as_ptr().wrapping_add(offset(entry)));
    prefetch(data.as_ptr().wrapping_add(offset(entry) + depth + 24));
}

/// The length of what the keys of `entries` all start with, which is known to be at least `known`.
fn shared_prefix(data: &[u8], entries: &[Entry], known: usize) -> usize {
    let mut shared = entries.first().map_or(&[][..], |&first| &key(data, first)[known..]);
    for (at, &entry) in entries.iter().enumerate().skip(1) {
        if shared.is_empty() {
            break;
        }
        entries.get(at + LOOKAHEAD).inspect(|&&ahead| prefetch_key(data, ahead, known));
        let len = shared_len(shared, &key(data, entry)[known..]);
        if len < shared.len() {
            shared = &shared[..len];
        }
    }
    known + shared.len()
}

/// Fills `entries` with the bytes of their keys from `depth` on.
fn refill(layout: Layout, data: &[u8], entries: &mut [Entry], depth: usize) {
    for at in 0..entries.len() {
        entries.get(at + LOOKAHEAD).inspect(|&&ahead| prefetch_key(data, ahead, depth));
        let old = entries[at];
        entries[at] = layout.entry(layout.partition(old), &key(data, old)[depth..], offset(old));
    }
}

#[derive(Default)]
pub(super) struct SortBuffer {
    layout: Layout,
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
    pub fn new(budget: usize, partitions: u32) -> Self {
        let partition_bits = (u32::BITS - partitions.saturating_sub(1).leading_zeros()).next_multiple_of(8);
        Self {
            layout: Layout { partition_bits },
            // `append` writes past the end of a short record, which must not make a full buffer grow.
            data: large_vec(budget + 64),
            entries: large_vec(budget / size_of::<Entry>()),
        }
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.data.len() + size_of_val(self.entries.as_slice())
    }

    #[inline(always)]
    pub fn push(&mut self, partition: u32, key: &[u8], value: &[u8]) {
        self.entries.push(self.layout.entry(partition, key, self.data.len()));
        put_record(&mut self.data, key, value);
    }

    /// Sorts by partition, then key, then arrival.
    pub fn sort(&mut self, order: Option<&Comparator>) {
        let (layout, data) = (self.layout, &self.data);
        match order {
            None => self.sort_bytewise(),
            Some(order) => self.entries.sort_unstable_by(|&a, &b| {
                let by_partition = layout.partition(a).cmp(&layout.partition(b));
                by_partition.then_with(|| order(key(data, a), key(data, b))).then(offset(a).cmp(&offset(b)))
            }),
        }
    }

    /// Sorts by the bytes in the entries, then each stretch that ties by the bytes from where it differs, and so on.
    fn sort_bytewise(&mut self) {
        let (layout, data, entries) = (self.layout, &self.data, &mut self.entries);
        let common = shared_prefix(data, entries, 0);
        if common > 0 {
            refill(layout, data, entries, common);
        }
        entries.sort_unstable();
        // Stretches that are sorted by the bytes at a depth, and have yet to be searched for ties.
        let mut unsearched = vec![(0..entries.len(), common)];
        let mut fetched = 0;
        while let Some((stretch, depth)) = unsearched.pop() {
            let found = entries[stretch.clone()].array_windows().position(|&[a, b]| layout.tie(a, b));
            let Some(start) = found.map(|found| stretch.start + found) else { continue };
            let first = entries[start];
            let end = start + entries[start..stretch.end].iter().take_while(|&&other| layout.tie(first, other)).count();
            // Most ties are among a few records, so the keys of the next ones are fetched meanwhile.
            let horizon = entries.len().min(start + 2 * LOOKAHEAD);
            for &entry in entries.get(fetched.max(start)..horizon).unwrap_or_default() {
                prefetch_key(data, entry, depth + layout.key_bytes());
            }
            fetched = horizon;
            let deeper = shared_prefix(data, &entries[start..end], depth + layout.key_bytes());
            refill(layout, data, &mut entries[start..end], deeper);
            entries[start..end].sort_unstable();
            if end < stretch.end {
                unsearched.push((end..stretch.end, depth));
            }
            unsearched.push((start..end, deeper));
        }
    }

    /// The positions of a partition's records, once sorted.
    pub fn positions(&self, wanted: u32) -> Range<usize> {
        let before = |limit| self.entries.partition_point(|&entry| self.layout.partition(entry) < limit);
        before(wanted)..before(wanted + 1)
    }

    /// Moves about a frame of records from the front of `positions` to `out`, and returns how many.
    pub fn gather(&self, positions: &mut Range<usize>, out: &mut Vec<u8>) -> usize {
        let first = positions.start;
        let usual_len = (self.data.len() / self.entries.len().max(1)).clamp(1, 256);
        while out.len() < FRAME_BYTES
            && let Some(at) = positions.next()
        {
            if let Some(&ahead) = self.entries.get(at + LOOKAHEAD) {
                let record = self.data.as_ptr().wrapping_add(offset(ahead));
                (0..usual_len.div_ceil(64)).for_each(|line| prefetch(record.wrapping_add(64 * line)));
                prefetch(record.wrapping_add(usual_len.max(32) - 1));
            }
            let start = offset(self.entries[at]);
            append(out, &self.data[start..record_at(&self.data, start).1]);
        }
        positions.start - first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_out_by_partition_key_and_arrival_whatever_their_keys_share() {
        for seed in 0..150 {
            let mut random = fastrand::Rng::with_seed(seed);
            let partitions = [1, 2, 256, 257, 1 << 16][seed as usize % 5];
            let (common, longest) = (random.usize(..3) * random.usize(..40), random.usize(1..60));
            let mut records: Vec<_> = (0..random.u16(..600))
                .map(|arrival| {
                    let own = (0..random.usize(..longest)).map(|_| if random.u8(..12) == 0 { 255 } else { 0 });
                    let key: Vec<u8> = std::iter::repeat_n(7, common).chain(own).collect();
                    ((partitions - 1) / random.u32(1..3), key, arrival.to_be_bytes())
                })
                .collect();
            let mut buffer = SortBuffer::new(1 << 10, partitions);
            records.iter().for_each(|(partition, key, value)| buffer.push(*partition, key, value));
            buffer.sort(None);
            records.sort();
            for same in records.chunk_by(|a, b| a.0 == b.0) {
                let (mut expected, mut gathered) = (Vec::new(), Vec::new());
                same.iter().for_each(|(_, key, value)| put_record(&mut expected, key, value));
                buffer.gather(&mut buffer.positions(same[0].0), &mut gathered);
                assert!(
                    gathered == expected || expected.len() > FRAME_BYTES && expected.starts_with(&gathered),
                    "{seed}"
                );
            }
        }
    }
}
