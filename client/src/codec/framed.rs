//! Hadoop's framing of snappy and lz4.
//!
//! A stream is a run of blocks. A block is its plain length, then chunks until that length is reached. A chunk is its
//! compressed length, then its bytes. Lengths are 32-bit and big-endian.

use std::io::{self, BufRead, ErrorKind, Read, Write};

/// The largest chunk that is read, compressed or plain. Hadoop's are 256 KiB unless configured otherwise.
const MAX_CHUNK: usize = 64 << 20;
/// The plain size of the blocks written. Even incompressible ones fit the 256 KiB buffers of Hadoop's readers.
const BLOCK: usize = 128 << 10;
/// No byte of an lz4 block stands for more plain bytes than this.
const MAX_LZ4_RATIO: usize = 255;

#[derive(Clone, Copy)]
pub(super) enum BlockFormat {
    Snappy,
    Lz4,
}

pub(super) struct FramedReader<R> {
    format: BlockFormat,
    input: R,
    packed: Vec<u8>,
    plain: Vec<u8>,
    unread: std::ops::Range<usize>,
    /// Plain bytes that the current block's remaining chunks must supply.
    owed: usize,
    /// The plain length of the current block.
    block_len: usize,
}

impl<R: BufRead> FramedReader<R> {
    pub(super) fn new(format: BlockFormat, input: R) -> Self {
        Self { format, input, packed: Vec::new(), plain: Vec::new(), unread: 0..0, owed: 0, block_len: 0 }
    }

    fn read_len(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.input.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes) as usize)
    }

    fn start_block(&mut self) -> io::Result<()> {
        let had_several_chunks = self.unread.end < self.block_len;
        let len = self.read_len()?;
        // After a block of several chunks, Hadoop may end the stream by repeating that block's length.
        let is_trailer = had_several_chunks && len == self.block_len && self.input.fill_buf()?.is_empty();
        (self.block_len, self.owed) = (len, if is_trailer { 0 } else { len });
        Ok(())
    }

    fn expand_chunk(&mut self) -> io::Result<()> {
        let len = self.read_len()?;
        if len > MAX_CHUNK {
            return Err(invalid(format!("a chunk claims {len} bytes, over the limit of {MAX_CHUNK}")));
        }
        self.packed.resize(len, 0);
        self.input.read_exact(&mut self.packed)?;
        let most = match self.format {
            BlockFormat::Snappy => snap::raw::decompress_len(&self.packed).map_err(invalid)?,
            BlockFormat::Lz4 => len.saturating_mul(MAX_LZ4_RATIO),
        };
        let room = most.min(self.owed).min(MAX_CHUNK);
        if self.plain.len() < room {
            self.plain.resize(room, 0);
        }
        let plain = &mut self.plain[..room];
        let expanded = match self.format {
            BlockFormat::Snappy => snap::raw::Decoder::new().decompress(&self.packed, plain).map_err(invalid)?,
            BlockFormat::Lz4 => lz4_flex::block::decompress_into(&self.packed, plain).map_err(invalid)?,
        };
        self.owed -= expanded;
        self.unread = 0..expanded;
        Ok(())
    }
}

impl<R: BufRead> Read for FramedReader<R> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            if self.owed > 0 {
                self.expand_chunk()?;
            } else if self.input.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.start_block()?;
            }
        }
        let read = (&self.plain[self.unread.clone()]).read(buf)?;
        self.unread.start += read;
        Ok(read)
    }
}

fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.to_string())
}

pub(super) struct FramedWriter<W> {
    format: BlockFormat,
    output: W,
    plain: Vec<u8>,
    packed: Vec<u8>,
    started: bool,
}

impl<W: Write> FramedWriter<W> {
    pub(super) fn new(format: BlockFormat, output: W) -> Self {
        Self { format, output, plain: Vec::new(), packed: Vec::new(), started: false }
    }

    fn write_block(&mut self) -> io::Result<()> {
        if self.plain.is_empty() {
            return Ok(());
        }
        let room = match self.format {
            BlockFormat::Snappy => snap::raw::max_compress_len(self.plain.len()),
            BlockFormat::Lz4 => lz4_flex::block::get_maximum_output_size(self.plain.len()),
        };
        self.packed.resize(8 + room, 0);
        let (lengths, chunk) = self.packed.split_at_mut(8);
        let len = match self.format {
            BlockFormat::Snappy => snap::raw::Encoder::new().compress(&self.plain, chunk).map_err(invalid)?,
            BlockFormat::Lz4 => lz4_flex::block::compress_into(&self.plain, chunk).map_err(invalid)?,
        };
        lengths[..4].copy_from_slice(&(self.plain.len() as u32).to_be_bytes());
        lengths[4..].copy_from_slice(&(len as u32).to_be_bytes());
        self.plain.clear();
        self.started = true;
        self.output.write_all(&self.packed[..8 + len])
    }

    pub(super) fn finish(mut self) -> io::Result<W> {
        self.write_block()?;
        if !self.started {
            // An empty block ends the stream for Hadoop's reader, so it is written only when there is no other.
            self.output.write_all(&[0; 4])?;
        }
        Ok(self.output)
    }
}

impl<W: Write> Write for FramedWriter<W> {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        if self.plain.len() == BLOCK {
            self.write_block()?;
        }
        let taken = buf.len().min(BLOCK - self.plain.len());
        self.plain.extend_from_slice(&buf[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_block()?;
        self.output.flush()
    }
}
