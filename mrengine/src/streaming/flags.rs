//! Turns Hadoop Streaming's flags into a job's inputs, output and settings.

use anyhow::{Context, Result, bail, ensure};
use dfs_protocol::Config;

use super::environment::CMDENV;
use super::{COMBINER, INPUT_FORMAT, MAPPER, PARTITIONER, REDUCER};
use crate::side_files::{ARCHIVES, FILES};
use crate::{CommandLine, ConfiguredOutput, JobArgs};

pub(super) const USAGE: &str = "-input PATH... -output DIR -mapper CMD [-combiner CMD] [-reducer CMD|NONE] \
    [-numReduceTasks N] [-partitioner CLASS] [-inputformat CLASS] [-outputformat CLASS] \
    [-cmdenv NAME=VALUE]... [-file FILE]...";

pub(super) fn parse(words: Vec<String>, config: Config) -> Result<JobArgs> {
    let mut line = CommandLine::parse([], config)?;
    let (mut inputs, mut output) = (Vec::new(), None);
    let mut words = words.into_iter().peekable();
    while let Some(flag) = words.next() {
        let mut value = || words.next().with_context(|| format!("{flag} needs a value"));
        match flag.trim_start_matches('-') {
            _ if !flag.starts_with('-') => bail!("{flag} follows no flag; quote a command that has several words"),
            "input" => {
                inputs.push(value()?);
                inputs.extend(std::iter::from_fn(|| words.next_if(|word| !word.starts_with('-'))));
            }
            "output" => ensure!(output.replace(value()?).is_none(), "-output is given twice"),
            "mapper" => line.config.set(MAPPER, value()?),
            "combiner" => line.config.set(COMBINER, value()?),
            "reducer" => line.config.set(REDUCER, value()?),
            "numReduceTasks" => line.set_reducers(&value()?)?,
            "partitioner" => line.config.set(PARTITIONER, value()?),
            "inputformat" => line.config.set(INPUT_FORMAT, value()?),
            "outputformat" => line.config.set(ConfiguredOutput::CLASS, value()?),
            "cmdenv" => line.define(&format!("{CMDENV}{}", value()?))?,
            "jobconf" => line.define(&value()?)?,
            "file" | "cacheFile" => line.add_side_files(FILES, &value()?)?,
            "cacheArchive" => line.add_side_files(ARCHIVES, &value()?)?,
            "io" => ensure!(value()? == "text", "-io takes only text"),
            "verbose" => {}
            _ => bail!("{flag} is not a flag of streaming that dfs has; it takes {USAGE}"),
        }
    }
    let mut config = line.config;
    if let Some(fields) = config.parse::<u32>("num.key.fields.for.partition")? {
        config.set(super::PARTITIONER_OPTIONS, format!("-k1,{fields}"));
    }
    ensure!(!inputs.is_empty(), "streaming needs -input");
    Ok(JobArgs {
        inputs: inputs.iter().flat_map(|list| split_list(list)).collect(),
        output: output.context("streaming needs -output")?,
        config,
    })
}

/// Splits at the commas that are neither in a glob's braces nor in a URL's list of namenodes.
fn split_list(list: &str) -> Vec<String> {
    let mut paths: Vec<String> = Vec::new();
    for part in list.split(',') {
        let is_open = |path: &&mut String| {
            path.matches('{').count() > path.matches('}').count()
                || path.split_once("://").is_some_and(|(_, rest)| !rest.contains('/'))
        };
        match paths.last_mut().filter(is_open) {
            Some(path) => path.extend([",", part]),
            None => paths.push(part.to_owned()),
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    fn args(line: &str) -> Result<JobArgs> {
        parse(line.split(' ').map(str::to_owned).collect(), Config::default())
    }

    #[test]
    fn inputs_come_by_flags_words_and_commas() {
        let args = args("-input a,b{1,2} c -input hdfs://x:1,y:2/d,e -output o -cmdenv A=b=c").unwrap();
        assert_eq!(args.inputs, ["a", "b{1,2}", "c", "hdfs://x:1,y:2/d", "e"]);
        assert_eq!(args.config.get("stream.env.A"), Some("b=c"));
    }

    #[test]
    fn what_is_missing_or_unknown_is_named() {
        for (line, cause) in [("-input a", "-output"), ("-mapper wc l", "quote"), ("-lazyOutput", "-lazyOutput")] {
            assert!(args(line).err().unwrap().to_string().contains(cause), "{line}");
        }
    }
}
