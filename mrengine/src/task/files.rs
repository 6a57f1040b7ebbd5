//! A task's input and output files, on either storage. They keep its progress and byte counters.

use std::fs::File;
use std::io::{self, BufWriter, Cursor, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use bytes::Bytes;
use dfs_client::CreateOptions;
use dfs_client::blocking::{FileReader, FileWriter};
use dfs_client::codec::{Codec, Encoder};
use dfs_protocol::Config;

use super::Task;
use crate::Storage;
use crate::commit::staged_path;
use crate::counters::{BYTES_READ, BYTES_WRITTEN, INPUT, OUTPUT};
use crate::local_writer::LocalWriter;
use crate::sort::configured_codec;

/// The codec that the settings choose for output, if any.
pub(crate) fn output_codec(config: &Config) -> Result<Option<Codec>> {
    configured_codec(config, "mapreduce.output.fileoutputformat.compress")
}

/// The stored bytes of a file, for a [`Format`](crate::Format) to read. It has no buffer of its own.
pub struct InputFile {
    task: Task,
    source: Source,
}

enum Source {
    Local(File),
    Cluster(Box<FileReader>),
    Fetched(Cursor<Bytes>),
}

impl InputFile {
    /// Opens a file in the job's storage.
    pub fn open(task: &Task, path: &str) -> Result<Self> {
        let source = match task.storage() {
            Storage::Local => Source::Local(File::open(path).with_context(|| format!("cannot open {path}"))?),
            Storage::Cluster(fs) => {
                let fetched = task.state.prefetch.lock().take(fs.as_async(), &task.spec().split.pieces, path);
                match fetched {
                    Some(bytes) => Source::Fetched(Cursor::new(bytes)),
                    None => Source::Cluster(Box::new(fs.open(path)?)),
                }
            }
        };
        Ok(Self { task: task.clone(), source })
    }

    /// Says that reading will stop near `end`, so that no more is fetched. Reading past it still works.
    pub fn stop_near(&mut self, end: u64) {
        if let Source::Cluster(reader) = &mut self.source {
            reader.read_ahead_to(end);
        }
    }

    /// Up to `len` bytes from the start of the file. The position stays.
    pub(crate) fn head(&self, len: usize) -> Result<Vec<u8>> {
        match &self.source {
            Source::Cluster(reader) => Ok(reader.read_at(0, len)?.into()),
            Source::Fetched(file) => Ok(file.get_ref().iter().take(len).copied().collect()),
            Source::Local(file) => {
                let mut head = vec![0; len.min(file.metadata()?.len() as usize)];
                file.read_exact_at(&mut head, 0)?;
                Ok(head)
            }
        }
    }
}

impl Read for InputFile {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = match &mut self.source {
            Source::Local(file) => file.read(out)?,
            Source::Cluster(reader) => reader.read(out)?,
            Source::Fetched(file) => file.read(out)?,
        };
        self.task.tick().map_err(io::Error::other)?;
        self.task.count(INPUT, BYTES_READ, len as u64);
        if let (total @ 1.., read) = &self.task.state.input {
            self.task.set_fraction((read.fetch_add(len as u64, Relaxed) + len as u64) as f32 / *total as f32);
        }
        Ok(len)
    }
}

impl Seek for InputFile {
    fn seek(&mut self, from: SeekFrom) -> io::Result<u64> {
        match &mut self.source {
            Source::Local(file) => file.seek(from),
            Source::Cluster(reader) => reader.seek(from),
            Source::Fetched(file) => file.seek(from),
        }
    }
}

/// A buffered file in the job's output. It appears there if the job succeeds, and must be [finished](Self::finish).
pub struct OutputFile(Packing);

enum Packing {
    Plain(Box<BufWriter<Stored>>),
    Packed(Box<BufWriter<Encoder<Stored>>>),
}

impl OutputFile {
    /// Creates the file `name`, which may lie in a subdirectory. See [`Task::file_name`].
    pub fn create(task: &Task, name: &str) -> Result<Self> {
        Ok(Self(Packing::Plain(Box::new(BufWriter::with_capacity(64 << 10, Stored::create(task, name)?)))))
    }

    /// As [`create`](Self::create), but with the codec and suffix that the job's settings choose, if any.
    pub fn compressed(task: &Task, name: &str) -> Result<Self> {
        let Some(codec) = output_codec(task.config())? else { return Self::create(task, name) };
        let stored = Stored::create(task, &format!("{name}{}", codec.suffix()))?;
        Ok(Self(Packing::Packed(Box::new(BufWriter::with_capacity(64 << 10, codec.encoder(stored)?)))))
    }

    /// Ends the file, and waits until it is on disk.
    pub fn finish(self) -> Result<()> {
        match self.0 {
            Packing::Plain(file) => file.into_inner().map_err(io::IntoInnerError::into_error)?.close(),
            Packing::Packed(file) => file.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?.close(),
        }
    }
}

impl Write for OutputFile {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Packing::Plain(file) => file.write(bytes),
            Packing::Packed(file) => file.write(bytes),
        }
    }

    /// Does nothing: no one can read the file before the job has succeeded.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Stored {
    task: Task,
    name: String,
    sink: Sink,
    written: u64,
}

enum Sink {
    Local(LocalWriter),
    Cluster(Box<FileWriter>),
}

impl Stored {
    fn create(task: &Task, name: &str) -> Result<Self> {
        let path = staged_path(&task.spec().staging, task.spec().attempt, name)?;
        let create = || -> Result<Sink> {
            let Storage::Cluster(fs) = task.storage() else {
                return Ok(Sink::Local(LocalWriter::durable(File::create_new(&path)?)));
            };
            let options = CreateOptions {
                replication: task.config().parse("dfs.replication")?,
                block_size: task.config().given_size("dfs.blocksize")?.filter(|&size| size > 0),
                require_parent: true,
                ..CreateOptions::default()
            };
            Ok(Sink::Cluster(Box::new(fs.create(&path, &options)?)))
        };
        let sink = create().with_context(|| format!("cannot create the output {name}"))?;
        task.state.unfinished.lock().push(name.into());
        Ok(Self { task: task.clone(), name: name.into(), sink, written: 0 })
    }

    fn close(self) -> Result<()> {
        match self.sink {
            Sink::Local(file) => file.finish().map(drop),
            Sink::Cluster(writer) => writer.close().map_err(Into::into),
        }
        .with_context(|| format!("cannot write the output {}", self.name))?;
        self.task.count(OUTPUT, BYTES_WRITTEN, self.written);
        self.task.state.unfinished.lock().retain(|name| *name != self.name);
        self.task.state.report.lock().files += 1;
        Ok(())
    }
}

impl Write for Stored {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.task.tick().map_err(io::Error::other)?;
        let len = match &mut self.sink {
            Sink::Local(file) => file.write(bytes),
            Sink::Cluster(writer) => writer.write(bytes),
        }
        .map_err(|error| io::Error::new(error.kind(), format!("cannot write the output {}: {error}", self.name)))?;
        self.written += len as u64;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
