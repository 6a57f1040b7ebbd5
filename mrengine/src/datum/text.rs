//! Hadoop's `Text` and `BytesWritable`: strings of bytes that are never checked as UTF-8 or altered.

use std::any::{Any, TypeId};
use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{BYTES_MARK, Fields, Marked, Words};
use crate::short;

/// Owned text in any encoding, ordered by its bytes. [`TextRef`] is to it what `str` is to `String`.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(pub Vec<u8>);

/// Borrowed [`Text`]: a line of input, or a part of one. It can be emitted as a key with no copy.
///
/// ```
/// use dfs_mrengine::TextRef;
///
/// let line = TextRef::new("north pole\t-40");
/// let fields: Vec<&TextRef> = line.fields(b'\t').collect();
/// assert_eq!(fields[0].words().count(), 2);
/// assert_eq!(fields[1].parse::<i32>(), Some(-40));
/// ```
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct TextRef([u8]);

/// Binary data. It differs from [`Text`] only in output: hex pairs in a text file, `BytesWritable` in a SequenceFile.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub Vec<u8>);

impl Text {
    /// Replaces the content, reusing the allocation.
    #[inline]
    pub fn set(&mut self, bytes: &[u8]) {
        // Text that is set only once may be one of millions, so it gets no room to spare.
        if self.0.capacity() == 0 { self.0 = bytes.to_vec() } else { short::assign(&mut self.0, bytes) }
    }
}

impl TextRef {
    /// Views a string or bytes as text.
    #[inline]
    pub fn new<B: AsRef<[u8]> + ?Sized>(bytes: &B) -> &Self {
        // SAFETY: `TextRef` is a `repr(transparent)` wrapper of `[u8]`.
        unsafe { &*(std::ptr::from_ref::<[u8]>(bytes.as_ref()) as *const Self) }
    }

    /// The words between spaces, tabs, form feeds and line ends, as Java's `StringTokenizer` finds them.
    #[inline]
    pub fn words(&self) -> Words<'_, 5> {
        self.tokens(*b" \t\x0c\n\r")
    }

    /// The non-empty runs between any of `separators`.
    #[inline]
    pub fn tokens<const N: usize>(&self, separators: [u8; N]) -> Words<'_, N> {
        Words::new(&self.0, separators)
    }

    /// The fields that `separator` separates, empty ones included.
    #[inline]
    pub fn fields(&self, separator: u8) -> Fields<'_> {
        Fields::new(&self.0, separator)
    }

    /// The first `N` fields, if there are that many.
    #[inline]
    pub fn first_fields<const N: usize>(&self, separator: u8) -> Option<[&Self; N]> {
        let (mut fields, mut first) = (self.fields(separator), [self; N]);
        for field in &mut first {
            *field = fields.next()?;
        }
        Some(first)
    }

    /// The text before and after the first `separator`.
    #[inline]
    pub fn cut(&self, separator: u8) -> Option<(&Self, &Self)> {
        let at = short::position(&self.0, short::any_of([separator]))?;
        Some((Self::new(&self.0[..at]), Self::new(&self.0[at + 1..])))
    }

    /// The text without any `byte`s at its end.
    #[inline]
    pub fn trim_end(&self, byte: u8) -> &Self {
        Self::new(&self.0[..self.0.iter().rposition(|&other| other != byte).map_or(0, |last| last + 1)])
    }

    /// Whether the text is empty or only spaces.
    #[inline]
    pub fn is_blank(&self) -> bool {
        self.0.iter().all(|&byte| byte == b' ')
    }

    /// The text as a `str`, if it is UTF-8.
    #[inline]
    pub fn to_str(&self) -> Option<&str> {
        std::str::from_utf8(&self.0).ok()
    }

    /// The text parsed as a number or any other `FromStr` type.
    #[inline(always)]
    pub fn parse<T: FromStr + 'static>(&self) -> Option<T> {
        let signed = self.whole::<i64, T>().or_else(|| self.whole::<i32, T>());
        let whole = signed.or_else(|| self.whole::<u64, T>()).or_else(|| self.whole::<u32, T>());
        whole.or_else(|| self.to_str()?.parse().ok())
    }

    /// A quick way to most numbers, if `T` is the integer type `I`. For any other `T` it compiles to nothing.
    #[inline(always)]
    fn whole<I: TryFrom<i64> + 'static, T: 'static>(&self) -> Option<T> {
        if TypeId::of::<I>() != TypeId::of::<T>() {
            return None;
        }
        let number: &mut dyn Any = &mut I::try_from(short::decimal(&self.0)?).ok();
        number.downcast_mut::<Option<T>>()?.take()
    }
}

impl Deref for TextRef {
    type Target = [u8];
    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Deref for Text {
    type Target = TextRef;
    #[inline]
    fn deref(&self) -> &TextRef {
        TextRef::new(&self.0)
    }
}

impl Borrow<TextRef> for Text {
    fn borrow(&self) -> &TextRef {
        self
    }
}

impl ToOwned for TextRef {
    type Owned = Text;
    fn to_owned(&self) -> Text {
        Text(self.0.to_vec())
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for TextRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        String::from_utf8_lossy(&self.0).fmt(f)
    }
}

impl fmt::Debug for TextRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.to_str() {
            Some(text) => fmt::Debug::fmt(text, f),
            None => write!(f, "\"{}\"", self.0.escape_ascii()),
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&**self, f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl Serialize for TextRef {
    #[inline(always)]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl Serialize for Text {
    #[inline(always)]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl Serialize for Bytes {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(BYTES_MARK, TextRef::new(&self.0))
    }
}

struct Refill<'a>(&'a mut Text);

impl Visitor<'_> for Refill<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text or bytes")
    }

    #[inline]
    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<(), E> {
        self.0.set(bytes);
        Ok(())
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<(), E> {
        self.visit_bytes(text.as_bytes())
    }
}

impl<'de> Deserialize<'de> for Text {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut text = Self::default();
        Self::deserialize_in_place(deserializer, &mut text)?;
        Ok(text)
    }

    #[inline]
    fn deserialize_in_place<D: Deserializer<'de>>(deserializer: D, place: &mut Self) -> Result<(), D::Error> {
        deserializer.deserialize_bytes(Refill(place))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text: Text = deserializer.deserialize_newtype_struct(BYTES_MARK, Marked(std::marker::PhantomData))?;
        Ok(Self(text.0))
    }
}
