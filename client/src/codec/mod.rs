//! Hadoop's compression formats, read and written over [`std::io`].
//!
//! Input that ends early or does not parse is an error, never a shorter result. Two things no reader can see: a cut
//! exactly between two members or blocks, and a changed literal in snappy or lz4, which carry no checksum.
//!
//! ```
//! use dfs_client::codec::Codec;
//!
//! let codec = Codec::from_path("/logs/day-1.GZ").unwrap();
//! let (mut packed, mut plain) = (Vec::new(), Vec::new());
//! codec.compress(b"hello", &mut packed)?;
//! codec.decompress(&packed, &mut plain)?;
//! assert_eq!(plain, b"hello");
//! # std::io::Result::Ok(())
//! ```

mod framed;
mod stream;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead, Read, Write};

use serde::{Deserialize, Serialize};

pub use stream::{Decoder, Encoder};

/// How many leading bytes [`Codec::sniff`] needs.
pub const SNIFF_LEN: usize = 10;

/// A compression format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Codec {
    /// gzip, of any number of members.
    Gzip,
    /// bzip2, of any number of streams.
    Bzip2,
    /// zlib streams: Hadoop's `DefaultCodec`.
    Deflate,
    /// Raw snappy in Hadoop's framing.
    Snappy,
    /// lz4 blocks in Hadoop's framing.
    Lz4,
    /// Zstandard frames.
    Zstd,
}

impl Codec {
    /// Every codec.
    pub const ALL: [Codec; 6] = [Self::Gzip, Self::Bzip2, Self::Deflate, Self::Snappy, Self::Lz4, Self::Zstd];

    /// The codec that a file's suffix names, in upper or lower case.
    pub fn from_path(path: &str) -> Option<Codec> {
        let suffix = &path[path.rfind('.')?..];
        Self::ALL.into_iter().find(|codec| suffix.eq_ignore_ascii_case(codec.suffix()))
    }

    /// The codec with this Hadoop class name, or a short form of it such as `GzipCodec` or `gzip`.
    pub fn from_name(name: &str) -> Option<Codec> {
        let name = name.strip_prefix("org.apache.hadoop.io.compress.").unwrap_or(name).to_ascii_lowercase();
        match name.strip_suffix("codec").unwrap_or(&name) {
            "gzip" => Some(Self::Gzip),
            "bzip2" => Some(Self::Bzip2),
            "default" | "deflate" => Some(Self::Deflate),
            "snappy" => Some(Self::Snappy),
            "lz4" => Some(Self::Lz4),
            "zstandard" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// The codec whose signature starts `head`. Only gzip, bzip2 and zstd have one.
    pub fn sniff(head: &[u8]) -> Option<Codec> {
        match head {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            // "BZh9" could open a text, so the mark of the first block, or of the end, must follow.
            [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..]
                if rest.starts_with(b"1AY&SY") || rest.starts_with(b"\x17rE8P\x90") =>
            {
                Some(Self::Bzip2)
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// The suffix of files in this format, with its dot.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Bzip2 => ".bz2",
            Self::Deflate => ".deflate",
            Self::Snappy => ".snappy",
            Self::Lz4 => ".lz4",
            Self::Zstd => ".zst",
        }
    }

    /// The Java class that reads this format in Hadoop.
    pub fn class_name(self) -> &'static str {
        match self {
            Self::Gzip => "org.apache.hadoop.io.compress.GzipCodec",
            Self::Bzip2 => "org.apache.hadoop.io.compress.BZip2Codec",
            Self::Deflate => "org.apache.hadoop.io.compress.DefaultCodec",
            Self::Snappy => "org.apache.hadoop.io.compress.SnappyCodec",
            Self::Lz4 => "org.apache.hadoop.io.compress.Lz4Codec",
            Self::Zstd => "org.apache.hadoop.io.compress.ZStandardCodec",
        }
    }

    /// Expands `input` as it is read. An input of no bytes at all expands to nothing.
    pub fn decoder<R: BufRead>(self, input: R) -> io::Result<Decoder<R>> {
        Decoder::new(self, input)
    }

    /// Compresses into `output`. The stream is whole only after [`Encoder::finish`].
    pub fn encoder<W: Write>(self, output: W) -> io::Result<Encoder<W>> {
        Encoder::new(self, output)
    }

    /// Appends `plain`, as one whole stream, to `packed`.
    pub fn compress(self, plain: &[u8], packed: &mut Vec<u8>) -> io::Result<()> {
        let mut encoder = self.encoder(packed)?;
        encoder.write_all(plain)?;
        encoder.finish().map(drop)
    }

    /// Appends the whole expansion of `packed` to `plain`. For input of unknown origin, bound a [`Codec::decoder`].
    pub fn decompress(self, packed: &[u8], plain: &mut Vec<u8>) -> io::Result<()> {
        self.decoder(packed)?.read_to_end(plain).map(drop)
    }
}

impl std::fmt::Display for Codec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Deflate => "deflate",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        })
    }
}
