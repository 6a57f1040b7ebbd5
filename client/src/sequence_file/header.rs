//! What a SequenceFile says about itself before its first record.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};

use super::Writable;
use super::wire::{SyncMark, checked_len, damaged, read_array, read_piece, read_vint_len, write_piece};
use crate::codec::Codec;

const VERSION: u8 = 6;
/// The most bytes in a header, its metadata included.
const MAX_HEADER: usize = 64 << 20;

/// Whether a file that starts with `head` (four bytes or more) is a SequenceFile, of any version.
pub fn is_sequence_file(head: &[u8]) -> bool {
    matches!(head, [b'S', b'E', b'Q', 1..=VERSION, ..])
}

/// How a file's records are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// Not at all.
    None,
    /// Each value by itself; keys stay plain.
    Record(Codec),
    /// The keys and the values of many records together.
    Block(Codec),
}

/// The types, compression and metadata of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    /// The Java class of the keys.
    pub key_class: String,
    /// The Java class of the values.
    pub value_class: String,
    /// How records are compressed.
    pub compression: Compression,
    /// The writer's own notes.
    pub metadata: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Header {
    /// A header without metadata.
    pub fn new(key_class: impl Into<String>, value_class: impl Into<String>, compression: Compression) -> Self {
        Self { key_class: key_class.into(), value_class: value_class.into(), compression, metadata: BTreeMap::new() }
    }

    /// The types of the keys and of the values. It fails for a class that only Java could read.
    pub fn writables(&self) -> io::Result<[Writable; 2]> {
        let standard = |class: &str| {
            let unknown = || io::Error::new(ErrorKind::Unsupported, format!("{class:?} is not a standard Writable"));
            Writable::from_class(class).ok_or_else(unknown)
        };
        Ok([standard(&self.key_class)?, standard(&self.value_class)?])
    }

    pub(super) fn read(input: &mut impl Read) -> io::Result<(Self, SyncMark)> {
        let input = &mut input.take(MAX_HEADER as u64);
        match read_array(input)? {
            [b'S', b'E', b'Q', VERSION] => {}
            [b'S', b'E', b'Q', version] => {
                let message = format!("SequenceFile version {version} is not supported, only {VERSION}");
                return Err(io::Error::new(ErrorKind::Unsupported, message));
            }
            _ => return Err(io::Error::new(ErrorKind::InvalidData, "not a SequenceFile")),
        }
        let (key_class, value_class) = (read_class(input)?, read_class(input)?);
        let compression = match read_array(input)? {
            [0, 0] => Compression::None,
            [1, 0] => Compression::Record(read_codec(input)?),
            [1, 1] => Compression::Block(read_codec(input)?),
            _ => return Err(damaged("unknown kind of compression")),
        };
        let entries = checked_len(i32::from_be_bytes(read_array(input)?).into(), MAX_HEADER)?;
        let metadata = (0..entries).map(|_| Ok((read_text(input)?, read_text(input)?))).collect::<io::Result<_>>()?;
        Ok((Self { key_class, value_class, compression, metadata }, read_array(input)?))
    }

    pub(super) fn encode(&self, sync: &SyncMark) -> Vec<u8> {
        let mut out = vec![b'S', b'E', b'Q', VERSION];
        write_piece(&mut out, self.key_class.as_bytes());
        write_piece(&mut out, self.value_class.as_bytes());
        out.push((self.compression != Compression::None).into());
        out.push(matches!(self.compression, Compression::Block(_)).into());
        if let Compression::Record(codec) | Compression::Block(codec) = self.compression {
            write_piece(&mut out, codec.class_name().as_bytes());
        }
        out.extend((self.metadata.len() as u32).to_be_bytes());
        for (name, value) in &self.metadata {
            write_piece(&mut out, name);
            write_piece(&mut out, value);
        }
        out.extend(sync);
        out
    }
}

fn read_text(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let len = read_vint_len(input, MAX_HEADER)?;
    let mut text = Vec::new();
    read_piece(input, len, &mut text)?;
    Ok(text)
}

fn read_class(input: &mut impl Read) -> io::Result<String> {
    String::from_utf8(read_text(input)?).map_err(|_| damaged("a class name is not UTF-8"))
}

fn read_codec(input: &mut impl Read) -> io::Result<Codec> {
    let class = read_class(input)?;
    Codec::from_name(&class)
        .ok_or_else(|| io::Error::new(ErrorKind::Unsupported, format!("the codec {class:?} is not supported")))
}
