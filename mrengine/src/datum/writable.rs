//! Converts keys and values to and from Hadoop's standard Writables.

use std::cell::Cell;

use dfs_client::sequence_file::{Value, Writable};
use serde::Serialize;
use serde::de::{self, DeserializeOwned};

use super::walk::{Event, Visitor, walk};
use super::{BYTES_MARK, DatumError, decode, encode};

/// The class that stores a `T`. A type without one of its own is stored encoded, as `BytesWritable`.
pub(crate) fn writable_of<T: DeserializeOwned>() -> Writable {
    own_writable::<T>().unwrap_or(Writable::Bytes)
}

fn own_writable<T: DeserializeOwned>() -> Option<Writable> {
    let asked = Cell::new(None);
    _ = T::deserialize(Scalar { value: None, asked: &asked });
    asked.get()
}

/// Replaces the content of `out` with `value`, serialized as `class`, which is `writable_of::<T>()`.
pub(crate) fn to_writable<T: Serialize>(value: &T, class: Writable, out: &mut Vec<u8>) -> Result<(), DatumError> {
    out.clear();
    let mut converter = Converter { class, out, binary: false, converted: false };
    walk(value, &mut converter)?;
    match converter.converted {
        true => Ok(()),
        false if class == Writable::Bytes => {
            let mut encoded = Vec::new();
            encode(value, &mut encoded).map(|()| Value::Bytes(&encoded).encode(out))
        }
        false => Err(DatumError::new(format_args!("the value does not fit in a {}", class.class_name()))),
    }
}

pub(crate) fn from_writable<T: DeserializeOwned>(value: Value) -> Result<T, DatumError> {
    let asked = Cell::new(None);
    match (T::deserialize(Scalar { value: Some(value), asked: &asked }), value) {
        (Err(_), Value::Bytes(encoded)) if asked.get().is_none() => decode(encoded),
        (result, _) => result,
    }
}

struct Converter<'a> {
    class: Writable,
    out: &'a mut Vec<u8>,
    /// The value is `Bytes`, and not a struct that holds some.
    binary: bool,
    converted: bool,
}

impl Visitor for Converter<'_> {
    fn visit(&mut self, event: Event<'_>) {
        let integer = |value: i128| match self.class {
            Writable::Byte => value.try_into().ok().map(Value::Byte),
            Writable::Short => value.try_into().ok().map(Value::Short),
            Writable::Int => value.try_into().ok().map(Value::Int),
            _ => value.try_into().ok().map(Value::Long),
        };
        let value = match event {
            Event::Reverse => return,
            Event::Binary => return self.binary = true,
            Event::Text(bytes) if self.binary => Some(Value::Bytes(bytes)),
            Event::Text(text) => Some(Value::Text(text)),
            Event::Unit => Some(Value::Null),
            Event::Bool(value) => Some(Value::Boolean(value)),
            Event::Signed(value, _) => integer(value),
            Event::Unsigned(value, _) => value.try_into().ok().and_then(integer),
            Event::Float(value) => Some(Value::Float(value)),
            Event::Double(value) => Some(Value::Double(value)),
            _ => None,
        };
        if let Some(value) = value.filter(|value| value.writable() == self.class) {
            value.encode(self.out);
            self.converted = true;
        }
        // Only the first event can stand for the whole value, and no event has this class.
        self.class = Writable::VLong;
    }
}

/// Gives a type one Writable's value, and notes which class the type asked for.
struct Scalar<'a> {
    value: Option<Value<'a>>,
    asked: &'a Cell<Option<Writable>>,
}

impl Scalar<'_> {
    fn give<'de, V: de::Visitor<'de>>(self, class: Writable, visitor: V) -> Result<V::Value, DatumError> {
        self.asked.set(self.asked.get().or(Some(class)));
        match self.value.ok_or_else(|| DatumError::new("no value"))? {
            Value::Null => visitor.visit_unit(),
            Value::Text(bytes) | Value::Bytes(bytes) => visitor.visit_bytes(bytes),
            Value::Boolean(value) => visitor.visit_bool(value),
            Value::Byte(value) => visitor.visit_i8(value),
            Value::Short(value) => visitor.visit_i16(value),
            Value::Int(value) | Value::VInt(value) => visitor.visit_i32(value),
            Value::Long(value) | Value::VLong(value) => visitor.visit_i64(value),
            Value::Float(value) => visitor.visit_f32(value),
            Value::Double(value) => visitor.visit_f64(value),
        }
    }
}

macro_rules! classes {
    ($($class:ident: $($method:ident)+;)*) => {$($(
        fn $method<V: de::Visitor<'de>>(self, visitor: V) -> Result<V::Value, DatumError> {
            self.give(Writable::$class, visitor)
        }
    )+)*};
}

impl<'de> de::Deserializer<'de> for Scalar<'_> {
    type Error = DatumError;

    classes! {
        Null: deserialize_unit;
        Boolean: deserialize_bool;
        Byte: deserialize_i8;
        Short: deserialize_i16 deserialize_u8;
        Int: deserialize_i32 deserialize_u16;
        Long: deserialize_i64 deserialize_u32 deserialize_u64;
        Float: deserialize_f32;
        Double: deserialize_f64;
        Text: deserialize_str deserialize_string deserialize_bytes deserialize_byte_buf;
    }

    serde::forward_to_deserialize_any! {
        i128 u128 char option unit_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }

    fn deserialize_any<V: de::Visitor<'de>>(self, _: V) -> Result<V::Value, DatumError> {
        Err(DatumError::new("the type has no standard Writable"))
    }

    fn deserialize_newtype_struct<V: de::Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value, DatumError> {
        if name == BYTES_MARK {
            self.asked.set(Some(Writable::Bytes));
        }
        visitor.visit_newtype_struct(self)
    }
}
