//! Reads a command line as far as all commands share it: the name that `dfs` was called by, and the generic options.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use dfs_protocol::Config;

use crate::config::Sources;

/// A command in dfs's own spelling, and the settings to run it with.
#[derive(Debug)]
pub struct Invocation {
    pub args: Vec<String>,
    pub config: Config,
    pub sources: Sources,
}

impl Invocation {
    pub fn parse(command_line: impl IntoIterator<Item = OsString>) -> Result<Self> {
        let mut words = command_line.into_iter();
        let program = words.next().unwrap_or_default();
        let words = words.map(|word| word.into_string().map_err(|word| anyhow!("the argument {word:?} is not UTF-8")));
        let (args, sources) = split_generic_options(words.collect::<Result<_>>()?)?;
        let args = match Path::new(&program).file_name().and_then(|name| name.to_str()) {
            Some(link @ ("hadoop" | "hdfs")) => respell(link, args)?,
            _ => args,
        };
        let mut config = Config::load([])?;
        sources.files.iter().try_for_each(|file| config.read_file(file))?;
        config.extend(sources.given.iter());
        Ok(Self { args, config, sources })
    }
}

/// Takes out `-D`, `-fs`, `-conf` and `--config`, wherever they stand before a `--`.
fn split_generic_options(words: Vec<String>) -> Result<(Vec<String>, Sources)> {
    let (mut args, mut files, mut given) = (Vec::new(), Vec::new(), Config::default());
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let mut value = || words.next().with_context(|| format!("{word} needs a value"));
        let mut define = |setting: &str| {
            let (key, value) = setting.split_once('=').with_context(|| format!("-D needs KEY=VALUE, not {setting}"))?;
            given.set(key, value);
            anyhow::Ok(())
        };
        match word.as_str() {
            "-D" => define(&value()?)?,
            _ if word.starts_with("-D") && word.contains('=') => define(&word[2..])?,
            "-fs" | "--fs" => given.set("fs.defaultFS", value()?),
            "-conf" | "--conf" => files.push(value()?.into()),
            "--config" => {
                let dir = value()?;
                anyhow::ensure!(Path::new(&dir).is_dir(), "--config needs a directory, and {dir} is none");
                files.extend(Config::site_files(Path::new(&dir)));
            }
            "--" => args.extend([word].into_iter().chain(&mut words)),
            _ => args.push(word),
        }
    }
    Ok((args, Sources { files, given }))
}

/// Turns what follows `hadoop` or `hdfs` into what follows `dfs`.
fn respell(link: &str, args: Vec<String>) -> Result<Vec<String>> {
    let known: &[&str] = match link {
        "hadoop" => &["fs", "jar", "distcp", "version"],
        _ => &["dfs", "fsck", "dfsadmin", "balancer", "debug", "getconf", "version"],
    };
    match args.first().map(String::as_str) {
        Some("dfs") if link == "hdfs" => Ok(["fs".to_owned()].into_iter().chain(args.into_iter().skip(1)).collect()),
        Some(command) if known.contains(&command) => Ok(args),
        _ => bail!("as `{link}`, dfs takes these commands: {}", known.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Invocation> {
        Invocation::parse(line.split(' ').map(OsString::from))
    }

    #[test]
    fn generic_options_count_anywhere_before_a_double_dash() {
        let Invocation { args, config, .. } = parse("dfs -D a=1 put -Db=x=y -fs hdfs://h:1 f -- -Dc=3").unwrap();
        assert_eq!(args, ["put", "f", "--", "-Dc=3"]);
        let settings = ["a", "b", "c", "fs.defaultFS"].map(|key| config.get(key));
        assert_eq!(settings, [Some("1"), Some("x=y"), None, Some("hdfs://h:1")]);
    }

    #[test]
    fn link_names_take_hadoops_commands() {
        assert_eq!(parse("/usr/bin/hdfs dfs -ls /").unwrap().args, ["fs", "-ls", "/"]);
        assert_eq!(parse("hadoop fs -ls /").unwrap().args, ["fs", "-ls", "/"]);
        assert!(parse("hdfs namenode -format").unwrap_err().to_string().contains("dfs, fsck"));
    }

    #[test]
    fn a_setting_without_a_value_is_refused() {
        assert_eq!(parse("dfs ls -D x").unwrap_err().to_string(), "-D needs KEY=VALUE, not x");
    }
}
