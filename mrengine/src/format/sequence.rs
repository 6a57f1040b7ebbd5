//! SequenceFiles of typed keys and values, in and out.

use std::io::BufReader;
use std::marker::PhantomData;

use anyhow::{Context, Result, bail};
use dfs_client::sequence_file::{Compression, Header, Reader, Writable, Writer};

use super::{Format, RecordWriter};
use crate::datum::{from_writable, to_writable, writable_of};
use crate::task::output_codec;
use crate::{Datum, InputFile, OutputFile, Piece, Task};

/// Hadoop's `SequenceFileInputFormat`, for keys and values of the standard Writable classes.
///
/// It also reads the structs that [`SequenceFileOutput`](crate::SequenceFileOutput) has written.
pub struct SequenceFile<K, V> {
    reader: Reader<BufReader<InputFile>>,
    classes: [Writable; 2],
    types: PhantomData<(K, V)>,
}

impl<K: Datum, V: Datum> Format for SequenceFile<K, V> {
    type Record<'a> = (K, V);

    fn open(task: &Task, piece: &Piece) -> Result<Self> {
        let mut file = InputFile::open(task, &piece.path)?;
        file.stop_near(piece.end());
        let reader = Reader::split(BufReader::with_capacity(64 << 10, file), piece.start..piece.end())?;
        let classes = reader.header().writables()?;
        Ok(Self { reader, classes, types: PhantomData })
    }

    fn next(&mut self) -> Result<Option<(u64, (K, V))>> {
        let offset = self.reader.position();
        let Some((key, value)) = self.reader.next_record()? else { return Ok(None) };
        let [key_class, value_class] = self.classes;
        let key = from_writable(key_class.decode(key)?).with_context(|| mismatch::<K>("key", key_class))?;
        let value = from_writable(value_class.decode(value)?).with_context(|| mismatch::<V>("value", value_class))?;
        Ok(Some((offset, (key, value))))
    }
}

fn mismatch<T>(what: &str, class: Writable) -> String {
    format!("a {what} of class {} cannot be read as {}", class.class_name(), std::any::type_name::<T>())
}

pub(super) struct SequenceWriter {
    writer: Writer<OutputFile>,
    classes: [Writable; 2],
    key: Vec<u8>,
    value: Vec<u8>,
}

impl SequenceWriter {
    pub fn create<K: Datum, V: Datum>(task: &Task, name: &str) -> Result<Self> {
        const TYPE: &str = "mapreduce.output.fileoutputformat.compress.type";
        let kind = task.config().value::<String>(TYPE)?.to_ascii_uppercase();
        let compression = match (output_codec(task.config())?, kind.as_str()) {
            (None, _) | (_, "NONE") => Compression::None,
            (Some(codec), "RECORD") => Compression::Record(codec),
            (Some(codec), "BLOCK") => Compression::Block(codec),
            _ => bail!("{TYPE} is {kind}; it must be NONE, RECORD or BLOCK"),
        };
        let classes = [writable_of::<K>(), writable_of::<V>()];
        let header = Header::new(classes[0].class_name(), classes[1].class_name(), compression);
        let writer = Writer::new(OutputFile::create(task, name)?, header)?;
        Ok(Self { writer, classes, key: Vec::new(), value: Vec::new() })
    }
}

impl<K: Datum, V: Datum> RecordWriter<K, V> for SequenceWriter {
    fn write(&mut self, key: &K, value: &V) -> Result<()> {
        to_writable(key, self.classes[0], &mut self.key)?;
        to_writable(value, self.classes[1], &mut self.value)?;
        Ok(self.writer.append(&self.key, &self.value)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.writer.finish()?.finish()
    }
}
