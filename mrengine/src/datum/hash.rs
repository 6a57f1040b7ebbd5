//! Hadoop's hash for each type of key, so that a key lands in the part file where Hadoop puts it.

use serde::Serialize;

use super::DatumError;
use super::walk::{Event, Visitor, walk};

/// The hash of Hadoop's `Text` and `BytesWritable`.
#[inline]
pub fn hash_bytes(bytes: &[u8]) -> i32 {
    bytes.iter().fold(1, |hash, byte| mix(hash, byte.cast_signed().into()))
}

/// The partition that Hadoop's `HashPartitioner` gives a hash.
#[inline]
pub fn partition_of(hash: i32, reducers: u32) -> u32 {
    (hash & i32::MAX).cast_unsigned() % reducers
}

/// The hash of the first `fields` fields of `key`. A key of one field has the hash of that field's Writable.
#[inline]
pub(crate) fn hash_fields<T: Serialize + ?Sized>(key: &T, fields: usize) -> Result<i32, DatumError> {
    let mut hasher = Hasher { hash: 0, depth: 0, field: 0, fields };
    walk(key, &mut hasher)?;
    Ok(hasher.hash)
}

#[inline]
fn mix(hash: i32, part: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(part)
}

struct Hasher {
    hash: i32,
    depth: usize,
    field: usize,
    fields: usize,
}

impl Visitor for Hasher {
    #[inline(always)]
    fn visit(&mut self, event: Event<'_>) {
        let part = match event {
            Event::Text(text) => hash_bytes(text),
            Event::Bool(value) => (!value).into(),
            Event::Signed(value, _) => value as i32,
            Event::Unsigned(value, _) => value as i32,
            Event::Float(value) => if value.is_nan() { f32::NAN } else { value }.to_bits() as i32,
            Event::Double(value) => if value.is_nan() { f64::NAN } else { value }.to_bits() as i32,
            Event::Char(value) => value as i32,
            Event::Variant(index, _) => index as i32,
            Event::Unit | Event::None => 0,
            Event::Open | Event::OpenList => return self.depth += 1,
            Event::Close | Event::CloseList => return self.depth -= 1,
            Event::Field => return self.field += usize::from(self.depth == 1),
            Event::Binary | Event::Some | Event::Item | Event::Reverse => return,
        };
        if self.field <= self.fields {
            self.hash = mix(self.hash, part);
        }
    }
}
