//! Hadoop's older names of settings, which its own manuals and many scripts still use.

use dfs_protocol::Config;

use crate::{ConfiguredOutput, TextOutput, streaming};

/// Each older name, and the setting that it stands for.
const NAMES: [(&str, &str); 12] = [
    ("mapred.reduce.tasks", "mapreduce.job.reduces"),
    ("mapred.job.name", "mapreduce.job.name"),
    ("mapred.task.timeout", "mapreduce.task.timeout"),
    ("mapred.output.compress", "mapreduce.output.fileoutputformat.compress"),
    ("mapred.output.compression.codec", "mapreduce.output.fileoutputformat.compress.codec"),
    ("mapred.compress.map.output", "mapreduce.map.output.compress"),
    ("mapred.textoutputformat.separator", TextOutput::SEPARATOR),
    ("mapred.output.format.class", ConfiguredOutput::CLASS),
    ("map.output.key.field.separator", streaming::KEY_FIELD_SEPARATOR),
    ("mapred.output.key.comparator.class", streaming::COMPARATOR),
    ("mapred.text.key.comparator.options", streaming::COMPARATOR_OPTIONS),
    ("mapred.text.key.partitioner.options", streaming::PARTITIONER_OPTIONS),
];

/// Gives each setting the value of its older name, unless it has one of its own.
pub(super) fn adopt(config: &mut Config) {
    for (older, name) in NAMES {
        if let Some(value) = config.get(older).filter(|_| config.get(name).is_none()).map(str::to_owned) {
            config.set(name, value);
        }
    }
}
