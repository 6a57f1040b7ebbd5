//! Hadoop's SequenceFile, version 6: binary key-value records with sync marks to split at.
//!
//! Records cross this API in their serialized form. [`Writable`] and [`Value`] convert the standard types.
//!
//! ```
//! use dfs_client::sequence_file::{Compression, Header, Reader, Value, Writable, Writer};
//!
//! let header = Header::new(Writable::Text.class_name(), Writable::Null.class_name(), Compression::None);
//! let mut writer = Writer::new(Vec::new(), header)?;
//! let mut key = Vec::new();
//! Value::Text(b"word").encode(&mut key);
//! writer.append(&key, &[])?;
//! let file = writer.finish()?;
//!
//! let mut reader = Reader::new(&file[..])?;
//! let (key, _) = reader.next_record()?.unwrap();
//! assert_eq!(Writable::Text.decode(key)?, Value::Text(b"word"));
//! # std::io::Result::Ok(())
//! ```

mod header;
mod reader;
#[cfg(test)]
mod tests;
mod wire;
mod writable;
mod writer;

pub use header::{Compression, Header, is_sequence_file};
pub use reader::Reader;
pub use writable::{Value, Writable};
pub use writer::Writer;
