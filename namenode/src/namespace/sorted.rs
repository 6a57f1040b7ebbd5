//! A sorted sequence in short chunks: as dense as a `Vec`, but no insertion moves more than one chunk.

use std::cmp::Ordering;

const CHUNK: usize = 512;

/// The order is the caller's: each search takes a probe that compares an item with the one sought, as
/// `binary_search_by` does. So an item can be a 4-byte handle whose key lives elsewhere.
#[derive(Debug)]
pub struct Sorted<T> {
    /// No chunk is empty.
    chunks: Vec<Vec<T>>,
}

/// A position that holds until the sequence next changes. Only the end is past the last item of its chunk.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    chunk: usize,
    offset: usize,
}

impl<T> Default for Sorted<T> {
    fn default() -> Self {
        Self { chunks: Vec::new() }
    }
}

impl<T> Sorted<T> {
    pub fn len(&self) -> usize {
        self.chunks.iter().map(Vec::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    pub fn last(&self) -> Option<&T> {
        self.chunks.last()?.last()
    }

    /// Where the item is, or else where it belongs.
    pub fn search(&self, probe: impl Fn(&T) -> Ordering) -> Result<Place, Place> {
        let Some((_, leading)) = self.chunks.split_last() else { return Err(Place::default()) };
        let chunk = leading.partition_point(|chunk| probe(&chunk[chunk.len() - 1]).is_lt());
        let place = |offset| Place { chunk, offset };
        self.chunks[chunk].binary_search_by(probe).map(place).map_err(place)
    }

    pub fn find(&self, probe: impl Fn(&T) -> Ordering) -> Option<&T> {
        let place = self.search(probe).ok()?;
        Some(&self.chunks[place.chunk][place.offset])
    }

    /// The place of the first item that is greater than the one sought.
    pub fn after(&self, probe: impl Fn(&T) -> Ordering) -> Place {
        let (Ok(place) | Err(place)) = self.search(|item| probe(item).then(Ordering::Less));
        place
    }

    pub fn iter_from(&self, place: Place) -> impl Iterator<Item = &T> {
        let mut chunks = self.chunks[place.chunk..].iter();
        let first = chunks.next().map_or(&[][..], |chunk| &chunk[place.offset..]);
        first.iter().chain(chunks.flatten())
    }

    pub fn len_from(&self, place: Place) -> usize {
        self.chunks[place.chunk..].iter().map(Vec::len).sum::<usize>() - place.offset
    }

    /// Adds an item that is greater than all others. Chunks that grow this way end up full.
    pub fn push(&mut self, item: T) {
        match self.chunks.last_mut() {
            Some(chunk) if chunk.len() < CHUNK => chunk.push(item),
            Some(_) => self.chunks.push(vec![item]),
            None => self.chunks = vec![vec![item]],
        }
    }

    pub fn insert(&mut self, Place { mut chunk, mut offset }: Place, item: T) {
        if self.chunks.get(chunk).is_none_or(|items| offset == items.len()) {
            return self.push(item);
        }
        if self.chunks[chunk].len() == CHUNK {
            let upper = self.chunks[chunk].split_off(CHUNK / 2);
            self.chunks[chunk].shrink_to_fit();
            self.chunks.insert(chunk + 1, upper);
            if offset >= CHUNK / 2 {
                (chunk, offset) = (chunk + 1, offset - CHUNK / 2);
            }
        }
        self.chunks[chunk].insert(offset, item);
    }

    pub fn remove(&mut self, place: Place) {
        let chunk = &mut self.chunks[place.chunk];
        chunk.remove(place.offset);
        if chunk.is_empty() {
            self.chunks.remove(place.chunk);
        } else if chunk.len() * 4 < chunk.capacity() {
            chunk.shrink_to_fit();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn behaves_as_an_ordered_set() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut sorted, mut model) = (Sorted::default(), BTreeSet::new());
        for step in 0..40_000 {
            let key = random.u32(..4_000);
            let probe = |item: &u32| item.cmp(&key);
            // Grow first and shrink later, so that chunks both split and vanish.
            match (sorted.search(probe), step < 10_000) {
                (Err(place), true) => {
                    sorted.insert(place, key);
                    assert!(model.insert(key));
                }
                (Ok(place), false) => {
                    sorted.remove(place);
                    assert!(model.remove(&key));
                }
                (found, _) => assert_eq!(found.is_ok(), model.contains(&key)),
            }
            if step % 200 == 0 {
                let rest = sorted.after(probe);
                assert!(sorted.iter_from(rest).eq(model.range(key + 1..)));
                assert_eq!(sorted.len_from(rest), model.range(key + 1..).count());
                assert_eq!((sorted.len(), sorted.last()), (model.len(), model.last()));
            }
        }
    }
}
