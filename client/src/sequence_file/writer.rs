//! Writes a SequenceFile.

use std::io::{self, ErrorKind, Write};

use dfs_protocol::vint;

use super::header::{Compression, Header};
use super::wire::{MAX_PIECE, SYNC_ESCAPE, SyncMark, write_piece};
use crate::codec::Codec;

/// Bytes of records between sync marks, as in Hadoop.
const SYNC_INTERVAL: usize = 100 << 10;
/// Plain bytes at which a block is compressed and written, as in Hadoop.
const BLOCK_SIZE: usize = 1_000_000;
/// Leaves a block room for the records before this one, and for a codec that makes them larger.
const MAX_RECORD: usize = MAX_PIECE / 2;

/// Appends records to a new file, which is whole only after [`Writer::finish`].
pub struct Writer<W> {
    output: W,
    compression: Compression,
    sync: SyncMark,
    /// Stored bytes that have not gone to `output`: at most one sync interval, or one block.
    pending: Vec<u8>,
    /// The open block's key lengths, keys, value lengths and values.
    block: [Vec<u8>; 4],
    in_block: i64,
    packed: Vec<u8>,
}

impl<W: Write> Writer<W> {
    /// Writes the header.
    pub fn new(mut output: W, header: Header) -> io::Result<Self> {
        let sync = uuid::Uuid::new_v4().into_bytes();
        output.write_all(&header.encode(&sync))?;
        let (pending, block, packed) = Default::default();
        Ok(Self { output, compression: header.compression, sync, pending, block, in_block: 0, packed })
    }

    /// Appends a record, given its serialized key and value. Together they may take 512 MiB.
    pub fn append(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        if key.len() + value.len() > MAX_RECORD {
            let message = format!("a SequenceFile record may take at most {MAX_RECORD} bytes");
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
        if self.pending.len() >= SYNC_INTERVAL {
            self.write_pending()?;
            self.push_sync();
        }
        let value = match self.compression {
            Compression::None => value,
            Compression::Record(codec) => {
                self.packed.clear();
                codec.compress(value, &mut self.packed)?;
                &self.packed
            }
            Compression::Block(codec) => return self.append_to_block(codec, key, value),
        };
        self.pending.extend(((key.len() + value.len()) as u32).to_be_bytes());
        self.pending.extend((key.len() as u32).to_be_bytes());
        self.pending.extend_from_slice(key);
        self.pending.extend_from_slice(value);
        Ok(())
    }

    /// Writes what is buffered and returns the output, which is neither flushed nor closed.
    pub fn finish(mut self) -> io::Result<W> {
        match self.compression {
            Compression::Block(codec) if self.in_block > 0 => self.write_block(codec)?,
            _ => self.write_pending()?,
        }
        Ok(self.output)
    }

    fn append_to_block(&mut self, codec: Codec, key: &[u8], value: &[u8]) -> io::Result<()> {
        let [key_lengths, keys, value_lengths, values] = &mut self.block;
        vint::write(key_lengths, key.len() as i64);
        keys.extend_from_slice(key);
        vint::write(value_lengths, value.len() as i64);
        values.extend_from_slice(value);
        self.in_block += 1;
        if self.block.iter().map(Vec::len).sum::<usize>() >= BLOCK_SIZE { self.write_block(codec) } else { Ok(()) }
    }

    fn write_block(&mut self, codec: Codec) -> io::Result<()> {
        self.push_sync();
        vint::write(&mut self.pending, std::mem::take(&mut self.in_block));
        for part in &mut self.block {
            self.packed.clear();
            codec.compress(part, &mut self.packed)?;
            write_piece(&mut self.pending, &self.packed);
            part.clear();
        }
        self.write_pending()
    }

    fn push_sync(&mut self) {
        self.pending.extend(SYNC_ESCAPE);
        self.pending.extend(self.sync);
    }

    fn write_pending(&mut self) -> io::Result<()> {
        self.output.write_all(&self.pending)?;
        self.pending.clear();
        Ok(())
    }
}
