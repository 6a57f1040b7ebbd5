//! A map from block ids that stores two bytes of each, since ids are issued in order. It never moves all its entries.

use std::collections::BTreeMap;

use dfs_protocol::BlockId;

/// So many ids in a row share a bucket.
const BUCKET: u64 = 1024;

#[derive(Debug)]
pub struct BlockMap<T> {
    /// No bucket is empty, and each is in the order of ids.
    buckets: BTreeMap<u64, Vec<(u16, T)>>,
    len: usize,
}

impl<T> Default for BlockMap<T> {
    fn default() -> Self {
        Self { buckets: BTreeMap::new(), len: 0 }
    }
}

fn split(id: BlockId) -> (u64, u16) {
    (id.0 / BUCKET, (id.0 % BUCKET) as u16)
}

fn search<T>(bucket: &[(u16, T)], low: u16) -> Result<usize, usize> {
    bucket.binary_search_by_key(&low, |entry| entry.0)
}

impl<T: Copy> BlockMap<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The memory of the entries.
    pub fn bytes(&self) -> usize {
        self.len * size_of::<(u16, T)>()
    }

    pub fn get(&self, id: BlockId) -> Option<T> {
        let (high, low) = split(id);
        let bucket = self.buckets.get(&high)?;
        Some(bucket[search(bucket, low).ok()?].1)
    }

    pub fn insert(&mut self, id: BlockId, value: T) {
        let (high, low) = split(id);
        let bucket = self.buckets.entry(high).or_default();
        match search(bucket, low) {
            Ok(place) => bucket[place].1 = value,
            Err(place) => {
                bucket.insert(place, (low, value));
                self.len += 1;
            }
        }
    }

    pub fn remove(&mut self, id: BlockId) -> Option<T> {
        let (high, low) = split(id);
        let bucket = self.buckets.get_mut(&high)?;
        let (_, value) = bucket.remove(search(bucket, low).ok()?);
        if bucket.is_empty() {
            self.buckets.remove(&high);
        } else if bucket.len() * 4 < bucket.capacity() {
            bucket.shrink_to_fit();
        }
        self.len -= 1;
        Some(value)
    }

    /// The entries in the order of ids, from the first that is above `after`.
    pub fn iter_after(&self, after: Option<BlockId>) -> impl Iterator<Item = (BlockId, T)> {
        let buckets = self.buckets.range(after.map_or(0, |id| split(id).0)..);
        let all =
            buckets.flat_map(|(high, bucket)| bucket.iter().map(move |&(low, it)| (high * BUCKET + low as u64, it)));
        all.map(|(id, value)| (BlockId(id), value)).skip_while(move |(id, _)| Some(*id) <= after)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_as_an_ordered_map() {
        let (mut map, mut model, mut random) = (BlockMap::default(), BTreeMap::new(), fastrand::Rng::with_seed(1));
        for step in 0..30_000 {
            let id = BlockId(u64::MAX - random.u64(..3 * BUCKET));
            // Grow first and shrink later, so that buckets both fill and vanish.
            if step < 5_000 {
                map.insert(id, step);
                model.insert(id, step);
            } else {
                assert_eq!(map.remove(id), model.remove(&id));
            }
            assert_eq!((map.get(id), map.len()), (model.get(&id).copied(), model.len()));
            if step % 200 == 0 {
                let rest = model.iter().map(|(id, value)| (*id, *value)).filter(|(other, _)| *other > id);
                assert!(map.iter_after(Some(id)).eq(rest));
                assert_eq!(map.iter_after(None).count(), model.len());
            }
        }
    }
}
