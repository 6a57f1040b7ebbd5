//! `grep`: how often each match of a regular expression occurs, the most frequent first.

use regex::bytes::Regex;

use crate::{Config, ConfiguredOutput, Context, Desc, Emit, Group, Job, JobArgs, Lines, Mapper, Reducer, Result};
use crate::{Sorter, Text, TextRef, ensure};

pub(super) const USAGE: &str = "INPUT OUTPUT REGEX [GROUP]";
const REGEX: &str = "mapreduce.mapper.regex";
const GROUP: &str = "mapreduce.mapper.regexmapper..group";

/// With the expression in a setting, the words are `INPUT... OUTPUT` as for any job.
pub(super) fn arguments(mut words: Vec<String>, mut config: Config) -> Result<JobArgs> {
    if config.get(REGEX).is_none() {
        ensure!(matches!(words.len(), 3 | 4), "grep takes {USAGE}");
        config.extend([REGEX, GROUP].into_iter().zip(words.split_off(2)));
    }
    JobArgs::parse(words, config)
}

pub(super) fn job(args: &JobArgs) -> Result<Job> {
    let regex = Regex::new(args.config.get(REGEX).with_context(|| format!("grep needs an expression in {REGEX}"))?)?;
    let group: usize = args.config.value(GROUP)?;
    ensure!(group < regex.captures_len(), "the expression {regex} has no group {group}");
    let counted = Job::map(&args.inputs, Matches { regex, group }).fold(|total, count| *total += count);
    Ok(counted.reduce_with(|| ByCount(None), ConfiguredOutput))
}

#[derive(Clone)]
struct Matches {
    regex: Regex,
    group: usize,
}

impl Mapper for Matches {
    type In = Lines;
    type Key = Text;
    type Value = u64;

    fn map(&mut self, line: &TextRef, out: &mut impl Emit<Text, u64>) -> Result<()> {
        let emit = |found: regex::bytes::Match| out.emit(TextRef::new(found.as_bytes()), 1);
        match self.group {
            0 => self.regex.find_iter(line).for_each(emit),
            group => self.regex.captures_iter(line).filter_map(|groups| groups.get(group)).for_each(emit),
        }
        Ok(())
    }
}

struct ByCount(Option<Sorter<Desc<u64>, Text>>);

impl Reducer<Text, u64> for ByCount {
    type Key = u64;
    type Value = Text;

    fn reduce(&mut self, group: &mut Group<Text, u64>, out: &mut impl Emit<u64, Text>) -> Result<()> {
        let count = Desc(group.values().sum());
        self.0.get_or_insert_with(|| Sorter::new(out.task())).push(&count, group.key())
    }

    fn cleanup(&mut self, out: &mut impl Emit<u64, Text>) -> Result<()> {
        self.0.take().map_or(Ok(()), |sorter| sorter.for_each(|Desc(count), found| out.emit(&count, found)))
    }
}
