//! The start of a key, held in an integer so that most comparisons never follow a pointer.

use crate::short::load_integer;

/// The first 15 bytes of a key, padded with zeros, then a byte that grows with its length. It is never zero.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Head(pub u128);

/// For each length up to 16: the bits to keep, and the length byte.
static SHAPES: [(u128, u128); 17] = {
    let mut shapes = [(0, 0); 17];
    let mut len = 0;
    while len < shapes.len() {
        let kept = if len < Head::BYTES { len } else { Head::BYTES };
        shapes[len] = ((1 << (8 * kept)) - 1, (len as u128 + 1) << 120);
        len += 1;
    }
    shapes
};

impl Head {
    /// The longest key that a head holds whole.
    pub const BYTES: usize = 15;

    #[inline(always)]
    pub fn of(key: &[u8]) -> Self {
        let (mask, length) = SHAPES[key.len().min(Self::BYTES + 1)];
        Self(load_integer(key) & mask | length)
    }

    /// The length of the key, or 16 if it is longer than the head.
    #[inline]
    pub fn key_len(self) -> usize {
        (self.0 >> 120) as usize - 1
    }

    /// An integer that sorts as the key does. Equal ranks mean equal keys, unless the keys are longer than the head.
    #[inline]
    pub fn rank(self) -> u128 {
        self.0.swap_bytes()
    }
}
