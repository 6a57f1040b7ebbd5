//! Reads the options that every job takes.

use anyhow::{Context, Result};
use dfs_protocol::Config;

use crate::side_files::{ARCHIVES, FILES};

/// A job's command line, with the options that all jobs share taken out.
#[derive(Debug)]
pub struct CommandLine {
    /// The other words, in order.
    pub rest: Vec<String>,
    /// The settings, with those that the options stand for.
    pub config: Config,
    /// Whether the job runs in this process, on local files.
    pub local: bool,
    /// Whether `--help` was given.
    pub help: bool,
}

impl CommandLine {
    /// The shared options, as `--help` lists them.
    pub const OPTIONS: &str = "  -D KEY=VALUE         a setting, which tasks can read
  -fs URL              the cluster to run on
  --local              run in this process, on local files
  --reducers N         how many reducers; 0 for none
  -files F[#NAME],...  files for every task; a bare path is local
  -archives A,...      zip or tar files, unpacked for every task";

    /// Reads `words`, whose settings override those in `config`.
    pub fn parse(words: impl IntoIterator<Item = String>, config: Config) -> Result<Self> {
        let mut line = Self { rest: Vec::new(), config, local: false, help: false };
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let (flag, attached) = match word.split_once('=') {
                Some(_) if word.starts_with("-D") => ("-D", Some(&word[2..])),
                Some((flag, value)) if word.starts_with("--") => (flag, Some(value)),
                _ => (word.as_str(), None),
            };
            let mut value = || {
                attached.map(str::to_owned).or_else(|| words.next()).with_context(|| format!("{flag} needs a value"))
            };
            match flag {
                "-D" => line.define(&value()?)?,
                "-fs" | "--fs" => line.config.set("fs.defaultFS", value()?),
                "--reducers" => line.set_reducers(&value()?)?,
                "-files" | "--files" => line.add_side_files(FILES, &value()?)?,
                "-archives" | "--archives" => line.add_side_files(ARCHIVES, &value()?)?,
                "--local" => line.local = true,
                "--help" | "-help" | "-h" => line.help = true,
                "--" => line.rest.extend(&mut words),
                _ => line.rest.push(word),
            }
        }
        Ok(line)
    }

    /// Takes a `KEY=VALUE`.
    pub fn define(&mut self, setting: &str) -> Result<()> {
        let (key, value) = setting.split_once('=').with_context(|| format!("{setting:?} is not KEY=VALUE"))?;
        self.config.set(key, value);
        Ok(())
    }

    /// Sets `mapreduce.job.reduces`.
    pub fn set_reducers(&mut self, count: &str) -> Result<()> {
        let count: u32 = count.parse().ok().with_context(|| format!("{count:?} is not a number of reducers"))?;
        self.config.set("mapreduce.job.reduces", count);
        Ok(())
    }

    /// Adds to the list in the setting `key`. Bare paths are local.
    pub fn add_side_files(&mut self, key: &str, entries: &str) -> Result<()> {
        let mut all: Vec<String> = self.config.list(key).map(str::to_owned).collect();
        for entry in entries.split(',').filter(|entry| !entry.is_empty()) {
            all.push(match entry.contains(":/") {
                true => entry.to_owned(),
                false => format!("file://{}", std::path::absolute(entry)?.display()),
            });
        }
        self.config.set(key, all.join(","));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<CommandLine> {
        CommandLine::parse(line.split(' ').map(str::to_owned), Config::default())
    }

    #[test]
    fn shared_options_count_anywhere_before_a_double_dash() {
        let line = parse("in -Da=b=c --reducers=3 -files /x#y,hdfs:///z -update --local -- --local").unwrap();
        assert_eq!((line.rest, line.local), (["in", "-update", "--local"].map(String::from).to_vec(), true));
        let settings = ["a", "mapreduce.job.reduces", FILES].map(|key| line.config.get(key));
        assert_eq!(settings, ["b=c", "3", "file:///x#y,hdfs:///z"].map(Some));
    }

    #[test]
    fn an_option_without_a_fit_value_is_refused() {
        for line in ["--reducers", "--reducers many", "-D key"] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
