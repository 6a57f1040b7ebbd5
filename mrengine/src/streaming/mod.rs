//! Hadoop Streaming: a job whose mapper, combiner and reducer are commands that read and write lines.

mod environment;
mod flags;
mod key_fields;
mod script;
mod stages;

use std::cmp::Ordering;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use dfs_protocol::Config;

use self::key_fields::KeyFields;
use crate::{ConfiguredOutput, Definition, Job, JobArgs, Source, short};

pub(crate) const MAPPER: &str = "stream.map.streamprocessor";
pub(crate) const COMBINER: &str = "stream.combine.streamprocessor";
pub(crate) const REDUCER: &str = "stream.reduce.streamprocessor";
const INPUT_FORMAT: &str = "mapred.input.format.class";
const PARTITIONER: &str = "mapred.partitioner.class";
pub(crate) const PARTITIONER_OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
pub(crate) const COMPARATOR: &str = "mapreduce.job.output.key.comparator.class";
pub(crate) const COMPARATOR_OPTIONS: &str = "mapreduce.partition.keycomparator.options";
pub(crate) const KEY_FIELD_SEPARATOR: &str = "mapreduce.map.output.key.field.separator";

/// The job that `dfs job stream` runs.
pub const STREAMING: Definition = Definition::new("streaming", build).with_arguments(flags::USAGE, flags::parse);

/// A job's settings, read and checked.
struct Streaming {
    input: Input,
    /// A missing mapper or reducer passes its lines on.
    mapper: Option<String>,
    reducer: Option<String>,
    map_output: KeySplit,
    reduce_output: KeySplit,
    /// What stands between a key and its value for the mapper and for the reducer.
    map_separator: Vec<u8>,
    reduce_separator: Vec<u8>,
    partitioner: Option<KeyFields>,
    order: Option<KeyFields>,
}

#[derive(Clone, Copy, PartialEq)]
enum Input {
    Lines,
    KeyValueLines,
    SequenceFile,
}

/// How a line of a script's output divides into key and value.
struct KeySplit {
    separator: Vec<u8>,
    fields: usize,
}

fn build(args: &JobArgs) -> Result<Job> {
    let (config, settings) = (&args.config, Arc::new(Streaming::new(&args.config)?));
    let (files, maps) = (Source::Files { paths: args.inputs.clone(), splittable: true }, settings.clone());
    let mut job = Job::default().unpacked().raw_input(files, move |task, split| maps.map(task, split));
    if config.get(REDUCER) == Some("NONE") {
        return Ok(job);
    }
    if let Some(order) = settings.order.clone() {
        job = job.raw_order(move |a, b| order.compare(a, b));
    }
    if let Some(combiner) = command(config, COMBINER)? {
        let settings = settings.clone();
        job = job.raw_combine(move |task, records, sink| settings.combine(task, &combiner, records, sink));
    }
    Ok(job.raw_reduce(move |task, records| settings.reduce(task, records)))
}

impl Streaming {
    fn new(config: &Config) -> Result<Self> {
        let key_fields = |class_key: &str, class: &str, usual: &str, options: &str| -> Result<_> {
            let wanted = one_of(config, class_key, &[(usual, false), (class, true)])?;
            let separator = separator(config, KEY_FIELD_SEPARATOR)?;
            let parse = || KeyFields::parse(config.get(options).unwrap_or_default(), &separator);
            wanted.then(parse).transpose().with_context(|| format!("bad setting {options}"))
        };
        let key_split = |stage: &str| -> Result<_> {
            let fields = config.value::<usize>(&format!("stream.num.{stage}.output.key.fields"))?.max(1);
            Ok(KeySplit { separator: separator(config, &format!("stream.{stage}.output.field.separator"))?, fields })
        };
        let inputs = [
            ("TextInputFormat", Input::Lines),
            ("KeyValueTextInputFormat", Input::KeyValueLines),
            ("SequenceFileAsTextInputFormat", Input::SequenceFile),
            ("SequenceFileInputFormat", Input::SequenceFile),
        ];
        ConfiguredOutput::is_sequence_file(config)?;
        Ok(Self {
            input: one_of(config, INPUT_FORMAT, &inputs)?,
            mapper: command(config, MAPPER)?,
            reducer: command(config, REDUCER)?,
            map_output: key_split("map")?,
            reduce_output: key_split("reduce")?,
            map_separator: separator(config, "stream.map.input.field.separator")?,
            reduce_separator: separator(config, "stream.reduce.input.field.separator")?,
            partitioner: key_fields(PARTITIONER, "KeyFieldBasedPartitioner", "HashPartitioner", PARTITIONER_OPTIONS)?,
            order: key_fields(COMPARATOR, "KeyFieldBasedComparator", "Text$Comparator", COMPARATOR_OPTIONS)?,
        })
    }

    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        self.order.as_ref().map_or_else(|| short::compare(a, b), |order| order.compare(a, b))
    }
}

impl KeySplit {
    /// A line with too few fields is all key.
    #[inline]
    fn split<'a>(&self, line: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        let at = nth_separator(line, &self.separator, self.fields);
        at.map_or((line, &[]), |at| (&line[..at], &line[at + self.separator.len()..]))
    }
}

/// Where the `n`th separator starts, counting from 1.
#[inline]
fn nth_separator(text: &[u8], separator: &[u8], n: usize) -> Option<usize> {
    match *separator {
        [byte] if n == 1 => short::position(text, short::any_of([byte])),
        [byte] => memchr::memchr_iter(byte, text).nth(n - 1),
        _ => memchr::memmem::find_iter(text, separator).nth(n - 1),
    }
}

fn separator(config: &Config, key: &str) -> Result<Vec<u8>> {
    let separator = config.get(key).unwrap_or("\t");
    ensure!(!separator.is_empty(), "{key} is empty");
    Ok(separator.into())
}

fn command(config: &Config, key: &str) -> Result<Option<String>> {
    match config.get(key).map(str::trim) {
        None | Some("org.apache.hadoop.mapred.lib.IdentityMapper" | "org.apache.hadoop.mapred.lib.IdentityReducer") => {
            Ok(None)
        }
        Some(class) if class.starts_with("org.apache.hadoop.") || class == "aggregate" => {
            bail!("{class} is Java code, which dfs does not run; give a command in its place")
        }
        Some(command) => script::words(command).map(|_| Some(command.to_owned())),
    }
}

/// What stands for the Java class that the setting names. The first is the default.
fn one_of<T: Copy>(config: &Config, key: &str, classes: &[(&str, T)]) -> Result<T> {
    let Some(given) = config.get(key) else { return Ok(classes[0].1) };
    let found = classes.iter().find(|(class, _)| given.trim().rsplit('.').next() == Some(class));
    let known = || classes.iter().map(|(class, _)| *class).collect::<Vec<_>>().join(", ");
    found
        .map(|(_, value)| *value)
        .with_context(|| format!("dfs runs no Java class, such as {given}; it has {}", known()))
}
