//! One reader and one writer over every codec's own.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

use super::Codec;
use super::framed::{BlockFormat, FramedReader, FramedWriter};

/// Reads the plain bytes of a compressed stream, in memory that does not grow with its length.
pub struct Decoder<R: BufRead> {
    codec: Codec,
    stream: Expanding<Source<R>>,
}

enum Expanding<R: BufRead> {
    Empty,
    Gzip(Box<MultiGzDecoder<R>>),
    Bzip2(bzip2::bufread::MultiBzDecoder<R>),
    Deflate(JoinedZlib<R>),
    Framed(FramedReader<R>),
    Zstd(zstd::Decoder<'static, R>),
}

impl<R: BufRead> Decoder<R> {
    pub(super) fn new(codec: Codec, mut input: R) -> io::Result<Self> {
        let empty = input.fill_buf()?.is_empty();
        let input = Source(input);
        let stream = match codec {
            _ if empty => Expanding::Empty,
            Codec::Gzip => Expanding::Gzip(Box::new(MultiGzDecoder::new(input))),
            Codec::Bzip2 => Expanding::Bzip2(bzip2::bufread::MultiBzDecoder::new(input)),
            Codec::Deflate => Expanding::Deflate(JoinedZlib(Some(ZlibDecoder::new(input)))),
            Codec::Snappy => Expanding::Framed(FramedReader::new(BlockFormat::Snappy, input)),
            Codec::Lz4 => Expanding::Framed(FramedReader::new(BlockFormat::Lz4, input)),
            Codec::Zstd => Expanding::Zstd(zstd::Decoder::with_buffer(input)?),
        };
        Ok(Self { codec, stream })
    }

    fn explain(&self, error: io::Error) -> io::Error {
        match error.downcast::<SourceFailed>() {
            Ok(SourceFailed(cause)) => cause,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                io::Error::new(ErrorKind::InvalidData, format!("truncated {} data", self.codec))
            }
            Err(error) => io::Error::new(ErrorKind::InvalidData, format!("damaged {} data: {error}", self.codec)),
        }
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        if buf.is_empty() {
            return Ok(0);
        }
        match &mut self.stream {
            Expanding::Empty => Ok(0),
            Expanding::Gzip(stream) => stream.read(buf),
            Expanding::Bzip2(stream) => stream.read(buf),
            Expanding::Deflate(stream) => stream.read(buf),
            Expanding::Framed(stream) => stream.read(buf),
            Expanding::Zstd(stream) => stream.read(buf),
        }
        .map_err(|error| self.explain(error))
    }
}

/// Reads on into the next zlib stream, as files joined by `getmerge` or `concat` need.
struct JoinedZlib<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> Read for JoinedZlib<R> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            let read = stream.read(buf)?;
            if read > 0 {
                return Ok(read);
            }
            let more = !stream.get_mut().fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| more).map(|ended| ZlibDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

/// Marks the input's own errors, so that a dead datanode is not reported as damaged data.
struct Source<R>(R);

#[derive(Debug)]
struct SourceFailed(io::Error);

impl std::fmt::Display for SourceFailed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for SourceFailed {}

fn mark(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), SourceFailed(error))
}

impl<R: Read> Read for Source<R> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        self.0.read(buf).map_err(mark)
    }
}

impl<R: BufRead> BufRead for Source<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.0.fill_buf().map_err(mark)
    }

    fn consume(&mut self, amount: usize) {
        self.0.consume(amount);
    }
}

/// Compresses what is written to it.
pub struct Encoder<W: Write>(Packing<W>);

enum Packing<W: Write> {
    Gzip(Box<flate2::write::GzEncoder<W>>),
    Bzip2(bzip2::write::BzEncoder<W>),
    Deflate(Box<flate2::write::ZlibEncoder<W>>),
    Framed(FramedWriter<W>),
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Encoder<W> {
    pub(super) fn new(codec: Codec, output: W) -> io::Result<Self> {
        let level = flate2::Compression::default();
        Ok(Self(match codec {
            Codec::Gzip => Packing::Gzip(Box::new(flate2::write::GzEncoder::new(output, level))),
            Codec::Bzip2 => Packing::Bzip2(bzip2::write::BzEncoder::new(output, bzip2::Compression::best())),
            Codec::Deflate => Packing::Deflate(Box::new(flate2::write::ZlibEncoder::new(output, level))),
            Codec::Snappy => Packing::Framed(FramedWriter::new(BlockFormat::Snappy, output)),
            Codec::Lz4 => Packing::Framed(FramedWriter::new(BlockFormat::Lz4, output)),
            Codec::Zstd => {
                let mut encoder = zstd::Encoder::new(output, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Packing::Zstd(encoder)
            }
        }))
    }

    /// Ends the stream and returns the output, which is neither flushed nor closed.
    pub fn finish(self) -> io::Result<W> {
        match self.0 {
            Packing::Gzip(stream) => stream.finish(),
            Packing::Bzip2(stream) => stream.finish(),
            Packing::Deflate(stream) => stream.finish(),
            Packing::Framed(stream) => stream.finish(),
            Packing::Zstd(stream) => stream.finish(),
        }
    }

    fn stream(&mut self) -> &mut dyn Write {
        match &mut self.0 {
            Packing::Gzip(stream) => stream,
            Packing::Bzip2(stream) => stream,
            Packing::Deflate(stream) => stream,
            Packing::Framed(stream) => stream,
            Packing::Zstd(stream) => stream,
        }
    }
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, buf: &[u8]) -> io::Result<usize> {
        self.stream().write(buf)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream().flush()
    }
}
