//! Decodes what `encode` wrote.

use std::borrow::Cow;

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use super::encode::{END, ESCAPE, WIDE_VARIANT};
use super::{DESC_MARK, DatumError};
use crate::short::{any_of, position};

type Result<T> = std::result::Result<T, DatumError>;

#[inline]
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut decoder = Decoder::new(bytes, usize::MAX);
    let value = T::deserialize(&mut decoder)?;
    decoder.end().map(|()| value)
}

/// Decodes into `place`, reusing the allocations of the value that is there.
#[inline]
pub(crate) fn decode_into<'a, T: DeserializeOwned>(bytes: &[u8], place: &'a mut Option<T>) -> Result<&'a mut T> {
    let Some(value) = place else { return Ok(place.insert(decode(bytes)?)) };
    let mut decoder = Decoder::new(bytes, usize::MAX);
    T::deserialize_in_place(&mut decoder, value)?;
    decoder.end().map(|()| value)
}

/// How many of `bytes` encode the first `fields` fields of a `T`. `None` if it is not a struct or tuple that long.
pub(crate) fn leading_fields_len<T: DeserializeOwned>(bytes: &[u8], fields: usize) -> Result<Option<usize>> {
    let mut decoder = Decoder::new(bytes, fields);
    T::deserialize(&mut decoder)?;
    Ok(decoder.left_after_leading.map(|left| bytes.len() - left))
}

struct Decoder<'de> {
    rest: &'de [u8],
    /// All ones inside a descending value.
    flip: u8,
    /// Nothing has come yet, so a string would be the whole value.
    bare: bool,
    depth: usize,
    leading: usize,
    left_after_leading: Option<usize>,
}

fn mismatch() -> DatumError {
    DatumError::new("the bytes do not match the type")
}

impl<'de> Decoder<'de> {
    #[inline]
    fn new(rest: &'de [u8], leading: usize) -> Self {
        Self { rest, flip: 0, bare: true, depth: 0, leading, left_after_leading: None }
    }

    #[inline]
    fn end(&self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(mismatch()) }
    }

    #[inline]
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk::<N>().ok_or_else(mismatch)?;
        (self.rest, self.bare) = (rest, false);
        Ok(bytes.map(|byte| byte ^ self.flip))
    }

    #[inline]
    fn flag(&mut self) -> Result<bool> {
        Ok(self.take()? != [0])
    }

    #[inline(always)]
    fn text(&mut self) -> Result<Cow<'de, [u8]>> {
        if self.bare {
            return Ok(Cow::Borrowed(std::mem::take(&mut self.rest)));
        }
        let len = position(self.rest, any_of([END ^ self.flip, ESCAPE ^ self.flip])).ok_or_else(mismatch)?;
        if self.flip == 0 && self.rest[len] == END {
            let text = &self.rest[..len];
            self.rest = &self.rest[len + 1..];
            return Ok(Cow::Borrowed(text));
        }
        self.unescape(len).map(Cow::Owned)
    }

    fn unescape(&mut self, at_least: usize) -> Result<Vec<u8>> {
        let mut text = Vec::with_capacity(at_least);
        loop {
            match self.take()? {
                [END] => return Ok(text),
                [ESCAPE] => text.push(self.take::<1>()?[0].wrapping_sub(1)),
                [byte] => text.push(byte),
            }
        }
    }

    #[inline]
    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.bare = false;
        self.depth += 1;
        let value = inner(self);
        self.depth -= 1;
        value
    }

    #[inline]
    fn note_fields_read(&mut self, count: usize) {
        if self.depth == 1 && count == self.leading {
            self.left_after_leading = Some(self.rest.len());
        }
    }
}

macro_rules! integers {
    ($($method:ident $visit:ident $type:ty;)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(<$type>::from_be_bytes(self.take()?) ^ <$type>::MIN)
        }
    )*};
}

macro_rules! floats {
    ($($method:ident $visit:ident $type:ty, $bits:ty;)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            let bits = <$bits>::from_be_bytes(self.take()?);
            let bits = if bits < 0 { bits ^ <$bits>::MIN } else { !bits };
            visitor.$visit(<$type>::from_bits(bits.cast_unsigned()))
        }
    )*};
}

impl<'de> de::Deserializer<'de> for &mut Decoder<'de> {
    type Error = DatumError;

    integers! {
        deserialize_i8 visit_i8 i8;
        deserialize_i16 visit_i16 i16;
        deserialize_i32 visit_i32 i32;
        deserialize_i64 visit_i64 i64;
        deserialize_i128 visit_i128 i128;
        deserialize_u8 visit_u8 u8;
        deserialize_u16 visit_u16 u16;
        deserialize_u32 visit_u32 u32;
        deserialize_u64 visit_u64 u64;
        deserialize_u128 visit_u128 u128;
    }

    floats! {
        deserialize_f32 visit_f32 f32, i32;
        deserialize_f64 visit_f64 f64, i64;
    }

    serde::forward_to_deserialize_any! { identifier ignored_any }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(DatumError::new("the type needs a self-describing format (`untagged`, `tag`, `flatten` or a JSON value)"))
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(self.flag()?)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_char(char::from_u32(u32::from_be_bytes(self.take()?)).ok_or_else(mismatch)?)
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_str(std::str::from_utf8(&self.text()?).map_err(DatumError::new)?)
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    #[inline(always)]
    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bytes(&self.text()?)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.flag()? { visitor.visit_some(self) } else { visitor.visit_none() }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        if name != DESC_MARK {
            return visitor.visit_newtype_struct(self);
        }
        (self.flip, self.bare) = (!self.flip, false);
        let value = visitor.visit_newtype_struct(&mut *self);
        self.flip = !self.flip;
        value
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.nested(|decoder| visitor.visit_seq(Items(decoder)))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.nested(|decoder| visitor.visit_map(Items(decoder)))
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.nested(|decoder| {
            decoder.note_fields_read(0);
            visitor.visit_seq(Fields { decoder, read: 0, len })
        })
    }

    #[inline]
    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &'static str, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, fields: &[&str], visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        visitor.visit_enum(self)
    }
}

struct Fields<'a, 'de> {
    decoder: &'a mut Decoder<'de>,
    read: usize,
    len: usize,
}

impl<'de> de::SeqAccess<'de> for Fields<'_, 'de> {
    type Error = DatumError;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if self.read == self.len {
            return Ok(None);
        }
        let value = seed.deserialize(&mut *self.decoder)?;
        self.read += 1;
        self.decoder.note_fields_read(self.read);
        Ok(Some(value))
    }
}

struct Items<'a, 'de>(&'a mut Decoder<'de>);

impl<'de> de::SeqAccess<'de> for Items<'_, 'de> {
    type Error = DatumError;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        self.0.flag()?.then(|| seed.deserialize(&mut *self.0)).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Items<'_, 'de> {
    type Error = DatumError;

    fn next_key_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value> {
        seed.deserialize(&mut *self.0)
    }
}

impl<'de> de::EnumAccess<'de> for &mut Decoder<'de> {
    type Error = DatumError;
    type Variant = Self;

    fn variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<(T::Value, Self)> {
        let index = match self.take()? {
            [WIDE_VARIANT] => u32::from_be_bytes(self.take()?),
            [index] => index.into(),
        };
        Ok((seed.deserialize(IntoDeserializer::<DatumError>::into_deserializer(index))?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Decoder<'de> {
    type Error = DatumError;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        de::Deserializer::deserialize_tuple(self, len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &[&str], visitor: V) -> Result<V::Value> {
        de::Deserializer::deserialize_tuple(self, fields.len(), visitor)
    }
}
