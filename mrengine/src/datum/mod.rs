//! Keys and values: the types a job may use, and how they are encoded, hashed and printed.

mod decode;
mod encode;
mod hash;
mod print;
#[cfg(test)]
mod tests;
mod text;
mod walk;
mod words;
mod writable;

use std::fmt;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) use decode::{decode, decode_into, leading_fields_len};
pub(crate) use encode::{encode, encode_or_pack, encode_pair};
pub(crate) use hash::hash_fields;
pub use hash::{hash_bytes, partition_of};
pub(crate) use print::print_line;
pub use text::{Bytes, Text, TextRef};
pub use words::{Fields, Words};
pub(crate) use writable::{from_writable, to_writable, writable_of};

/// A type that can be a key or a value: anything that derives serde's two traits.
///
/// The encoding holds no field names or type tags, so `#[serde(untagged)]`, `flatten` and `skip_serializing_if` fail
/// the job with a message that says so.
pub trait Datum: Serialize + DeserializeOwned + Send + 'static {}

impl<T: Serialize + DeserializeOwned + Send + 'static> Datum for T {}

/// A key, or a field of one, that sorts in descending order. It prints and hashes as the value inside.
///
/// `std::cmp::Reverse` does not do this: serde cannot tell it from the value it holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Desc<T>(pub T);

const DESC_MARK: &str = "dfs::Desc";
const BYTES_MARK: &str = "dfs::Bytes";

impl<T: Serialize> Serialize for Desc<T> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(DESC_MARK, &self.0)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Desc<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(DESC_MARK, Marked(PhantomData)).map(Desc)
    }
}

/// Reads the value inside one of the marks above.
struct Marked<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> serde::de::Visitor<'de> for Marked<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a wrapped value")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        T::deserialize(deserializer)
    }
}

/// Why a key or value could not be encoded or decoded.
#[derive(Debug)]
pub(crate) struct DatumError(Box<str>);

impl DatumError {
    #[cold]
    fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string().into())
    }
}

impl fmt::Display for DatumError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "cannot encode or decode a key or value: {}", self.0)
    }
}

impl std::error::Error for DatumError {}

impl serde::ser::Error for DatumError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl serde::de::Error for DatumError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }
}
