//! Hadoop's standard Writables: their bytes, and the text that Java prints for them.

use std::fmt::{Display, LowerExp};
use std::io::{self, ErrorKind, Write};

use dfs_protocol::vint;

use super::wire::write_piece;

/// One of the standard key and value classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writable {
    /// `NullWritable`
    Null,
    /// `Text`
    Text,
    /// `BytesWritable`
    Bytes,
    /// `BooleanWritable`
    Boolean,
    /// `ByteWritable`
    Byte,
    /// `ShortWritable`
    Short,
    /// `IntWritable`
    Int,
    /// `LongWritable`
    Long,
    /// `VIntWritable`
    VInt,
    /// `VLongWritable`
    VLong,
    /// `FloatWritable`
    Float,
    /// `DoubleWritable`
    Double,
}

/// In the order of the variants.
const CLASSES: [(Writable, &str); 12] = [
    (Writable::Null, "org.apache.hadoop.io.NullWritable"),
    (Writable::Text, "org.apache.hadoop.io.Text"),
    (Writable::Bytes, "org.apache.hadoop.io.BytesWritable"),
    (Writable::Boolean, "org.apache.hadoop.io.BooleanWritable"),
    (Writable::Byte, "org.apache.hadoop.io.ByteWritable"),
    (Writable::Short, "org.apache.hadoop.io.ShortWritable"),
    (Writable::Int, "org.apache.hadoop.io.IntWritable"),
    (Writable::Long, "org.apache.hadoop.io.LongWritable"),
    (Writable::VInt, "org.apache.hadoop.io.VIntWritable"),
    (Writable::VLong, "org.apache.hadoop.io.VLongWritable"),
    (Writable::Float, "org.apache.hadoop.io.FloatWritable"),
    (Writable::Double, "org.apache.hadoop.io.DoubleWritable"),
];

impl Writable {
    /// The type with this full Java class name.
    pub fn from_class(class: &str) -> Option<Self> {
        CLASSES.iter().find(|(_, name)| *name == class).map(|(writable, _)| *writable)
    }

    /// The full Java class name.
    pub fn class_name(self) -> &'static str {
        CLASSES[self as usize].1
    }

    /// The value that `bytes`, all of them, serialize.
    pub fn decode(self, bytes: &[u8]) -> io::Result<Value<'_>> {
        self.parse(bytes).ok_or_else(|| {
            let message = format!("{} bytes are not a valid {}", bytes.len(), self.class_name());
            io::Error::new(ErrorKind::InvalidData, message)
        })
    }

    fn parse(self, mut bytes: &[u8]) -> Option<Value<'_>> {
        Some(match self {
            Self::Null => bytes.is_empty().then_some(Value::Null)?,
            Self::Text => (vint::read(&mut bytes).ok()? == bytes.len() as i64).then_some(Value::Text(bytes))?,
            Self::Bytes => {
                let (len, rest) = bytes.split_first_chunk()?;
                (u32::from_be_bytes(*len) as usize == rest.len()).then_some(Value::Bytes(rest))?
            }
            Self::Boolean => Value::Boolean(u8::from_be_bytes(bytes.try_into().ok()?) != 0),
            Self::Byte => Value::Byte(i8::from_be_bytes(bytes.try_into().ok()?)),
            Self::Short => Value::Short(i16::from_be_bytes(bytes.try_into().ok()?)),
            Self::Int => Value::Int(i32::from_be_bytes(bytes.try_into().ok()?)),
            Self::Long => Value::Long(i64::from_be_bytes(bytes.try_into().ok()?)),
            Self::VInt => Value::VInt(whole_vint(bytes)?.try_into().ok()?),
            Self::VLong => Value::VLong(whole_vint(bytes)?),
            Self::Float => Value::Float(f32::from_be_bytes(bytes.try_into().ok()?)),
            Self::Double => Value::Double(f64::from_be_bytes(bytes.try_into().ok()?)),
        })
    }
}

fn whole_vint(mut bytes: &[u8]) -> Option<i64> {
    vint::read(&mut bytes).ok().filter(|_| bytes.is_empty())
}

/// A value of one of the standard classes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// A `NullWritable`.
    Null,
    /// A `Text`. Its bytes are not checked as UTF-8, and never altered.
    Text(&'a [u8]),
    /// A `BytesWritable`.
    Bytes(&'a [u8]),
    /// A `BooleanWritable`.
    Boolean(bool),
    /// A `ByteWritable`.
    Byte(i8),
    /// A `ShortWritable`.
    Short(i16),
    /// An `IntWritable`.
    Int(i32),
    /// A `LongWritable`.
    Long(i64),
    /// A `VIntWritable`.
    VInt(i32),
    /// A `VLongWritable`.
    VLong(i64),
    /// A `FloatWritable`.
    Float(f32),
    /// A `DoubleWritable`.
    Double(f64),
}

impl Value<'_> {
    /// The value's class.
    pub fn writable(&self) -> Writable {
        match self {
            Self::Null => Writable::Null,
            Self::Text(_) => Writable::Text,
            Self::Bytes(_) => Writable::Bytes,
            Self::Boolean(_) => Writable::Boolean,
            Self::Byte(_) => Writable::Byte,
            Self::Short(_) => Writable::Short,
            Self::Int(_) => Writable::Int,
            Self::Long(_) => Writable::Long,
            Self::VInt(_) => Writable::VInt,
            Self::VLong(_) => Writable::VLong,
            Self::Float(_) => Writable::Float,
            Self::Double(_) => Writable::Double,
        }
    }

    /// Appends the serialized form.
    pub fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Null => {}
            Self::Text(text) => write_piece(out, text),
            Self::Bytes(bytes) => {
                out.extend((bytes.len() as u32).to_be_bytes());
                out.extend_from_slice(bytes);
            }
            Self::Boolean(value) => out.push(value.into()),
            Self::Byte(value) => out.extend(value.to_be_bytes()),
            Self::Short(value) => out.extend(value.to_be_bytes()),
            Self::Int(value) => out.extend(value.to_be_bytes()),
            Self::Long(value) => out.extend(value.to_be_bytes()),
            Self::VInt(value) => vint::write(out, value.into()),
            Self::VLong(value) => vint::write(out, value),
            Self::Float(value) => out.extend(value.to_be_bytes()),
            Self::Double(value) => out.extend(value.to_be_bytes()),
        }
    }

    /// Appends what Java's `toString` gives: `(null)`, `0a ff` for bytes, `1.0E7` for floats.
    pub fn write_text(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Null => out.extend(b"(null)"),
            Self::Text(text) => out.extend_from_slice(text),
            Self::Bytes(bytes) => {
                for (index, byte) in bytes.iter().enumerate() {
                    print(out, format_args!("{}{byte:02x}", if index == 0 { "" } else { " " }));
                }
            }
            Self::Boolean(value) => print(out, value),
            Self::Byte(value) => print(out, value),
            Self::Short(value) => print(out, value),
            Self::Int(value) | Self::VInt(value) => print(out, value),
            Self::Long(value) | Self::VLong(value) => print(out, value),
            Self::Float(value) => print_java_float(out, value),
            Self::Double(value) => print_java_float(out, value),
        }
    }
}

fn print(out: &mut Vec<u8>, value: impl Display) {
    write!(out, "{value}").expect("a Vec takes every write");
}

/// Prints the shortest digits that read back as `value`, but at least two, as Java specifies.
fn print_java_float<F: Copy + Display + LowerExp + Into<f64>>(out: &mut Vec<u8>, value: F) {
    let wide: f64 = value.into();
    let start = out.len();
    if wide.is_nan() {
        out.extend(b"NaN");
    } else if wide.is_infinite() {
        print(out, if wide < 0.0 { "-Infinity" } else { "Infinity" });
    } else if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        print(out, value);
        if !out[start..].contains(&b'.') {
            out.extend(b".0");
        }
    } else {
        print(out, format_args!("{value:e}"));
        if !out[start..].contains(&b'.') {
            out.truncate(start);
            print(out, format_args!("{value:.1e}"));
        }
        out[start..].make_ascii_uppercase();
    }
}
