//! Flattens any serde value into events, so that encoding, hashing and printing are each one `match`.

use serde::ser::{self, Serialize};

use super::{BYTES_MARK, DESC_MARK, DatumError};

pub(super) enum Event<'a> {
    Unit,
    Bool(bool),
    /// An integer and its width in bytes.
    Signed(i128, usize),
    Unsigned(u128, usize),
    Float(f32),
    Double(f64),
    Char(char),
    Text(&'a [u8]),
    /// The next `Text` is binary data.
    Binary,
    None,
    Some,
    Variant(u32, &'static str),
    /// A struct or tuple begins; `Field` comes before each of its fields.
    Open,
    Field,
    Close,
    /// A sequence or map begins; `Item` comes before each element or entry.
    OpenList,
    Item,
    CloseList,
    /// Comes before and after a descending value.
    Reverse,
}

pub(super) trait Visitor {
    fn visit(&mut self, event: Event<'_>);
}

#[inline(always)]
pub(super) fn walk<T: Serialize + ?Sized, V: Visitor>(value: &T, visitor: &mut V) -> Done {
    value.serialize(Walk(visitor))
}

struct Walk<'a, V>(&'a mut V);

type Done = Result<(), DatumError>;

impl<V: Visitor> Walk<'_, V> {
    #[inline(always)]
    fn last(self, event: Event<'_>) -> Done {
        self.0.visit(event);
        Ok(())
    }

    #[inline(always)]
    fn then(self, event: Event<'_>) -> Result<Self, DatumError> {
        self.0.visit(event);
        Ok(self)
    }

    #[inline(always)]
    fn nested<T: Serialize + ?Sized>(&mut self, event: Event<'_>, value: &T) -> Done {
        self.0.visit(event);
        walk(value, self.0)
    }
}

macro_rules! scalars {
    ($($method:ident($value:ident: $type:ty) => $event:expr;)*) => {$(
        #[inline(always)]
        fn $method(self, $value: $type) -> Done {
            self.last($event)
        }
    )*};
}

impl<V: Visitor> ser::Serializer for Walk<'_, V> {
    type Ok = ();
    type Error = DatumError;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    scalars! {
        serialize_bool(value: bool) => Event::Bool(value);
        serialize_i8(value: i8) => Event::Signed(value.into(), 1);
        serialize_i16(value: i16) => Event::Signed(value.into(), 2);
        serialize_i32(value: i32) => Event::Signed(value.into(), 4);
        serialize_i64(value: i64) => Event::Signed(value.into(), 8);
        serialize_i128(value: i128) => Event::Signed(value, 16);
        serialize_u8(value: u8) => Event::Unsigned(value.into(), 1);
        serialize_u16(value: u16) => Event::Unsigned(value.into(), 2);
        serialize_u32(value: u32) => Event::Unsigned(value.into(), 4);
        serialize_u64(value: u64) => Event::Unsigned(value.into(), 8);
        serialize_u128(value: u128) => Event::Unsigned(value, 16);
        serialize_f32(value: f32) => Event::Float(value);
        serialize_f64(value: f64) => Event::Double(value);
        serialize_char(value: char) => Event::Char(value);
        serialize_str(value: &str) => Event::Text(value.as_bytes());
        serialize_bytes(value: &[u8]) => Event::Text(value);
        serialize_unit_struct(_name: &'static str) => Event::Unit;
    }

    #[inline]
    fn serialize_unit(self) -> Done {
        self.last(Event::Unit)
    }

    #[inline]
    fn serialize_none(self) -> Done {
        self.last(Event::None)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(mut self, value: &T) -> Done {
        self.nested(Event::Some, value)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(mut self, name: &'static str, value: &T) -> Done {
        match name {
            DESC_MARK => self.nested(Event::Reverse, value).and_then(|()| self.last(Event::Reverse)),
            BYTES_MARK => self.nested(Event::Binary, value),
            _ => walk(value, self.0),
        }
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, index: u32, name: &'static str) -> Done {
        self.last(Event::Variant(index, name))
    }

    #[inline]
    fn serialize_newtype_variant<T>(mut self, _: &'static str, index: u32, name: &'static str, value: &T) -> Done
    where
        T: Serialize + ?Sized,
    {
        self.nested(Event::Variant(index, name), value)
    }

    #[inline]
    fn serialize_tuple_variant(self, _: &str, index: u32, name: &'static str, _: usize) -> Result<Self, DatumError> {
        self.then(Event::Variant(index, name))?.then(Event::Open)
    }

    #[inline]
    fn serialize_struct_variant(self, _: &str, index: u32, name: &'static str, _: usize) -> Result<Self, DatumError> {
        self.then(Event::Variant(index, name))?.then(Event::Open)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Self, DatumError> {
        self.then(Event::Open)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, DatumError> {
        self.then(Event::Open)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, DatumError> {
        self.then(Event::Open)
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Self, DatumError> {
        self.then(Event::OpenList)
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Self, DatumError> {
        self.then(Event::OpenList)
    }
}

macro_rules! compound {
    ($trait:ident::$method:ident($($name:ty)?), $each:ident, $close:ident $(, $extra:item)?) => {
        impl<V: Visitor> ser::$trait for Walk<'_, V> {
            type Ok = ();
            type Error = DatumError;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Done {
                self.nested(Event::$each, value)
            }

            #[inline(always)]
            fn end(self) -> Done {
                self.last(Event::$close)
            }

            $($extra)?
        }
    };
}

fn skipped(field: &str) -> Done {
    Err(DatumError::new(format_args!("field `{field}` uses `skip_serializing_if`, but every field must be present")))
}

compound!(SerializeTuple::serialize_element(), Field, Close);
compound!(SerializeTupleStruct::serialize_field(), Field, Close);
compound!(SerializeTupleVariant::serialize_field(), Field, Close);
compound!(SerializeSeq::serialize_element(), Item, CloseList);
compound!(
    SerializeStruct::serialize_field(&'static str),
    Field,
    Close,
    fn skip_field(&mut self, field: &'static str) -> Done {
        skipped(field)
    }
);
compound!(
    SerializeStructVariant::serialize_field(&'static str),
    Field,
    Close,
    fn skip_field(&mut self, field: &'static str) -> Done {
        skipped(field)
    }
);
compound!(
    SerializeMap::serialize_key(),
    Item,
    CloseList,
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        walk(value, self.0)
    }
);
