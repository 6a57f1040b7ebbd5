//! What commands have changed, in order, for the store and for the block map.

use super::BlockEvent;

#[derive(Debug, Default)]
pub struct Changes {
    pub rows: RowChanges,
    pub blocks: Vec<BlockEvent>,
}

/// A key with its new value, or with none if the row is deleted.
pub type RowChange<'a> = (&'a [u8], Option<&'a [u8]>);

/// A key may repeat, and its last value counts. All share one buffer, so the thread that stores them frees nothing
/// piecemeal.
#[derive(Debug, Default, PartialEq)]
pub struct RowChanges {
    bytes: Vec<u8>,
    lens: Vec<(u32, Option<u32>)>,
}

impl RowChanges {
    pub fn push(&mut self, (key, value): RowChange) {
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(value.unwrap_or_default());
        self.lens.push((key.len() as u32, value.map(|value| value.len() as u32)));
    }

    /// Moves all of `later` to the end.
    pub fn append(&mut self, later: &mut Self) {
        self.bytes.append(&mut later.bytes);
        self.lens.append(&mut later.lens);
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = RowChange<'_>> {
        let mut rest = &self.bytes[..];
        let mut take = move |len: u32| rest.split_off(..len as usize).expect("the lengths add up to the bytes");
        self.lens.iter().map(move |&(key, value)| (take(key), value.map(&mut take)))
    }

    /// The memory that they take.
    pub fn weight(&self) -> usize {
        self.bytes.len() + size_of_val(&self.lens[..])
    }
}
