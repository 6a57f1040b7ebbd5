//! Encodes keys and values so that the order of the bytes is the order of the values, field by field.
//!
//! `docs/formats/map-output.md` defines the encoding.

use serde::Serialize;

use super::DatumError;
use super::walk::{Event, Visitor, walk};
use crate::short::{any_of, append, position};
use crate::sort::Head;

/// Ends a string inside a larger value.
pub(super) const END: u8 = 0;
/// Comes before `byte + 1` where such a string holds `END` or `ESCAPE`.
pub(super) const ESCAPE: u8 = 1;
/// Comes before a variant index that does not fit in one byte.
pub(super) const WIDE_VARIANT: u8 = u8::MAX;

/// Appends the encoding of `value` to `out`.
#[inline(always)]
pub(crate) fn encode<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<(), DatumError> {
    walk(value, &mut Encoder::<false> { out, flip: 0, bare: true, packed: None })
}

/// Encodes a key and a value into `buffer`, in place of what it held, and returns the two parts.
#[inline]
pub(crate) fn encode_pair<'a, K, V>(key: &K, value: &V, buffer: &'a mut Vec<u8>) -> anyhow::Result<(&'a [u8], &'a [u8])>
where
    K: Serialize + ?Sized,
    V: Serialize + ?Sized,
{
    buffer.clear();
    encode(key, buffer)?;
    let key_len = buffer.len();
    encode(value, buffer)?;
    Ok(buffer.split_at(key_len))
}

/// Like [`encode`], but a value that is one short string is returned in registers, and `out` is left alone.
#[inline(always)]
pub(crate) fn encode_or_pack<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<Option<Head>, DatumError> {
    let mut encoder = Encoder::<true> { out, flip: 0, bare: true, packed: None };
    walk(value, &mut encoder)?;
    Ok(encoder.packed)
}

struct Encoder<'a, const PACK: bool> {
    out: &'a mut Vec<u8>,
    /// All ones inside a descending value.
    flip: u8,
    /// Nothing has come yet, so a string would be the whole value and needs no terminator.
    bare: bool,
    packed: Option<Head>,
}

impl<const PACK: bool> Encoder<'_, PACK> {
    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        let flip = self.flip;
        self.out.extend(bytes.iter().map(|byte| byte ^ flip));
    }

    #[inline(always)]
    fn integer(&mut self, value: u128, width: usize) {
        self.put(&value.to_be_bytes()[16 - width..]);
    }

    #[inline(always)]
    fn float(&mut self, bits: u128, width: usize) {
        let sign = 1 << (8 * width - 1);
        self.integer(if bits & sign == 0 { bits | sign } else { !bits }, width);
    }

    #[inline(always)]
    fn terminated(&mut self, text: &[u8]) {
        if self.flip == 0 && position(text, any_of([END, ESCAPE])).is_none() {
            append(self.out, text);
        } else {
            escape(text, self.flip, self.out);
        }
        self.put(&[END]);
    }
}

fn escape(text: &[u8], flip: u8, out: &mut Vec<u8>) {
    for &byte in text {
        match byte {
            END | ESCAPE => out.extend([ESCAPE ^ flip, (byte + 1) ^ flip]),
            _ => out.push(byte ^ flip),
        }
    }
}

impl<const PACK: bool> Visitor for Encoder<'_, PACK> {
    #[inline(always)]
    fn visit(&mut self, event: Event<'_>) {
        match event {
            Event::Binary => return,
            Event::Text(text) if self.bare && PACK && text.len() <= Head::BYTES => self.packed = Some(Head::of(text)),
            Event::Text(text) if self.bare => append(self.out, text),
            Event::Text(text) => self.terminated(text),
            Event::Bool(value) => self.put(&[value.into()]),
            Event::Signed(value, width) => self.integer(value.cast_unsigned() ^ 1 << (8 * width - 1), width),
            Event::Unsigned(value, width) => self.integer(value, width),
            // As in Java, all NaNs are one value, above infinity.
            Event::Float(value) => self.float(if value.is_nan() { f32::NAN } else { value }.to_bits().into(), 4),
            Event::Double(value) => self.float(if value.is_nan() { f64::NAN } else { value }.to_bits().into(), 8),
            Event::Char(value) => self.integer(value.into(), 4),
            Event::None | Event::CloseList => self.put(&[0]),
            Event::Some | Event::Item => self.put(&[1]),
            Event::Variant(index, _) if index < WIDE_VARIANT.into() => self.integer(index.into(), 1),
            Event::Variant(index, _) => {
                self.put(&[WIDE_VARIANT]);
                self.integer(index.into(), 4);
            }
            Event::Reverse => self.flip = !self.flip,
            Event::Unit | Event::Open | Event::Field | Event::Close | Event::OpenList => {}
        }
        self.bare = false;
    }
}
