//! Output formats, and the writer that a task emits into.

use std::borrow::Borrow;
use std::io::Write;

use anyhow::{Error, Result, bail};
use serde::Serialize;

use super::sequence::SequenceWriter;
use crate::datum::{decode_into, encode_pair, print_line};
use crate::{Config, Datum, Emit, OutputFile, Task};

/// How much text is gathered before it goes to the file.
const TEXT_BYTES: usize = 128 << 10;

/// A way to store records in a file.
pub trait OutputFormat<K, V>: Send + Sync + 'static {
    /// Starts the file `name` in the job's output. A format of your own returns [`Writer::custom`].
    fn create(&self, task: &Task, name: &str) -> Result<Writer<K, V>>;
}

/// Stores records in an [`OutputFile`], for a format of your own.
pub trait RecordWriter<K, V> {
    /// Stores one record.
    fn write(&mut self, key: &K, value: &V) -> Result<()>;

    /// Called once, after the last record. It must finish the file.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// Hadoop's `TextOutputFormat`: a line for each record, with tabs between the fields of its key and value.
#[derive(Clone, Copy, Debug)]
pub struct TextOutput;

/// Hadoop's `SequenceFileOutputFormat`. A type with no standard Writable is stored encoded, in a `BytesWritable`.
#[derive(Clone, Copy, Debug)]
pub struct SequenceFileOutput;

/// The default: [`TextOutput`], or [`SequenceFileOutput`] if `mapreduce.job.outputformat.class` names that.
#[derive(Clone, Copy, Debug)]
pub struct ConfiguredOutput;

impl TextOutput {
    pub(crate) const SEPARATOR: &str = "mapreduce.output.textoutputformat.separator";
}

impl<K: Datum, V: Datum> OutputFormat<K, V> for TextOutput {
    fn create(&self, task: &Task, name: &str) -> Result<Writer<K, V>> {
        let separator = task.config().get(Self::SEPARATOR).unwrap_or("\t").into();
        Ok(Writer::new(task, Sink::Text { file: OutputFile::compressed(task, name)?, separator }))
    }
}

impl<K: Datum, V: Datum> OutputFormat<K, V> for SequenceFileOutput {
    fn create(&self, task: &Task, name: &str) -> Result<Writer<K, V>> {
        Ok(Writer::custom(task, SequenceWriter::create::<K, V>(task, name)?))
    }
}

impl ConfiguredOutput {
    pub(crate) const CLASS: &str = "mapreduce.job.outputformat.class";

    /// Fails if the settings name a class that dfs does not have.
    pub(crate) fn is_sequence_file(config: &Config) -> Result<bool> {
        match config.get(Self::CLASS).and_then(|class| class.trim().rsplit('.').next()) {
            None | Some("TextOutputFormat") => Ok(false),
            Some("SequenceFileOutputFormat") => Ok(true),
            Some(other) => bail!("{} is {other}; it must be TextOutputFormat or SequenceFileOutputFormat", Self::CLASS),
        }
    }
}

impl<K: Datum, V: Datum> OutputFormat<K, V> for ConfiguredOutput {
    fn create(&self, task: &Task, name: &str) -> Result<Writer<K, V>> {
        match Self::is_sequence_file(task.config())? {
            true => SequenceFileOutput.create(task, name),
            false => TextOutput.create(task, name),
        }
    }
}

/// One output file, to [`Emit`] records into. See [`Writer::named`].
pub struct Writer<K, V> {
    task: Task,
    sink: Sink<K, V>,
    buffer: Vec<u8>,
    records: u64,
    error: Option<Error>,
}

enum Sink<K, V> {
    Text {
        file: OutputFile,
        separator: Vec<u8>,
    },
    /// With places for the owned forms of a borrowed key and value.
    Custom(Box<dyn RecordWriter<K, V> + Send>, Option<K>, Option<V>),
}

impl<K: Datum, V: Datum> Writer<K, V> {
    /// A named output, beside the part files: `errors` becomes `errors-r-00003`, and `2027/may` a file in `2027`.
    ///
    /// The task fails unless the writer is [finished](Self::finish), at the latest in `cleanup`.
    pub fn named(task: &Task, name: &str, format: impl OutputFormat<K, V>) -> Result<Self> {
        format.create(task, &task.file_name(name))
    }

    /// The writer of a format of your own.
    pub fn custom(task: &Task, writer: impl RecordWriter<K, V> + Send + 'static) -> Self {
        Self::new(task, Sink::Custom(Box::new(writer), None, None))
    }

    fn new(task: &Task, sink: Sink<K, V>) -> Self {
        Self { task: task.clone(), sink, buffer: Vec::new(), records: 0, error: None }
    }

    /// Ends the file, and returns how many records it holds. Fails if any of them could not be written.
    pub fn finish(mut self) -> Result<u64> {
        self.check()?;
        match self.sink {
            Sink::Custom(writer, ..) => writer.finish()?,
            Sink::Text { mut file, .. } => {
                file.write_all(&self.buffer)?;
                file.finish()?;
            }
        }
        Ok(self.records)
    }

    #[inline]
    pub(crate) fn check(&mut self) -> Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// Writes a record that is at hand in its owned types.
    #[inline]
    pub(crate) fn write_owned(&mut self, key: &K, value: &V) -> Result<()> {
        let Sink::Custom(writer, ..) = &mut self.sink else { return self.write(key, value) };
        self.records += 1;
        writer.write(key, value)
    }

    #[inline]
    pub(crate) fn write<Q: Serialize + ?Sized, W: Serialize + ?Sized>(&mut self, key: &Q, value: &W) -> Result<()> {
        self.records += 1;
        let buffer = &mut self.buffer;
        match &mut self.sink {
            Sink::Text { file, separator } => {
                print_line(key, value, separator, buffer)?;
                if buffer.len() >= TEXT_BYTES {
                    file.write_all(buffer)?;
                    buffer.clear();
                }
                Ok(())
            }
            Sink::Custom(writer, owned_key, owned_value) => {
                let (key, value) = encode_pair(key, value, buffer)?;
                writer.write(decode_into(key, owned_key)?, decode_into(value, owned_value)?)
            }
        }
    }
}

impl<K: Datum, V: Datum> Emit<K, V> for Writer<K, V> {
    #[inline]
    fn emit_ref<Q: Serialize + ?Sized, W: Serialize + ?Sized>(&mut self, key: &Q, value: &W)
    where
        K: Borrow<Q>,
        V: Borrow<W>,
    {
        if self.error.is_none() {
            self.error = self.write(key, value).err();
        }
    }

    fn task(&self) -> &Task {
        &self.task
    }
}
