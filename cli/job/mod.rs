//! `dfs job`, and the `hadoop jar` and `hadoop distcp` that stand for it.

mod inspect;

use anyhow::{Context, Result, bail};
use dfs_mrengine::{CommandLine, Counters, Definition, JobArgs, Runner, Style, builtin, streaming};
use dfs_protocol::Config;

use crate::examples;
use crate::output::print;

const USAGE: &str = "\
Usage:
  dfs job run NAME [OPTION]... INPUT... OUTPUT   run a built-in job, and wait for it
  dfs job stream [OPTION]... -input PATH -output DIR -mapper CMD [-reducer CMD]
                                                 run commands as mapper and reducer
  dfs job list [--json]                          running and recent jobs
  dfs job status ID [--json]                     a job's progress and counters
  dfs job logs ID [--json]                       what its tasks wrote, and why they failed
  dfs job kill ID";

/// Runs what follows `dfs job`.
pub fn run(args: &[String], config: Config) -> Result<()> {
    let is_help = |word: &str| matches!(word, "help" | "--help" | "-help" | "-h");
    let Some((command, rest)) = args.split_first() else { bail!("job needs a command\n{}", help()) };
    match (command.trim_start_matches('-'), rest) {
        ("run", [name, rest @ ..]) if !name.starts_with('-') => {
            launch(builtin::require(name)?, &format!("dfs job run {name}"), rest, config, Style::Plain)
        }
        ("stream", _) => launch(&streaming::STREAMING, "dfs job stream", rest, config, Style::Plain),
        _ if args.iter().any(|word| is_help(word)) => {
            let example = Some(examples::of(&format!("dfs job {command}"))).filter(|example| !example.is_empty());
            print(format!("{}\n\n{}", help(), example.unwrap_or_else(|| examples::of("dfs job"))))
        }
        ("run", _) => bail!("job run needs the name of a job first\n{}", help()),
        (command @ ("list" | "status" | "logs" | "kill"), _) => inspect::run(command, rest, &config),
        _ => bail!("job has no command {command}\n{USAGE}"),
    }
}

/// Runs what follows `hadoop jar`. The jar need not exist: only its name counts.
pub fn hadoop_jar(args: &[String], config: Config) -> Result<()> {
    let (jar, rest) = args.split_first().context("usage: hadoop jar JAR [ARGUMENT]...")?;
    match (dfs_client::path::name(jar), rest) {
        (name, _) if name.starts_with("hadoop") && name.contains("streaming") => {
            launch(&streaming::STREAMING, "hadoop jar hadoop-streaming.jar", rest, config, Style::Hadoop)
        }
        (name, _) if name.starts_with("hadoop") && name.contains("examples") => {
            let (job, rest) = rest.split_first().with_context(|| format!("name one of these jobs:\n{}", jobs()))?;
            launch(builtin::require(job)?, &format!("hadoop jar {name} {job}"), rest, config, Style::Hadoop)
        }
        _ => bail!(
            "{jar}: dfs runs no Java code, only streaming and its built-in jobs\n  \
             Hadoop's own runner can run the jar on data in dfs: see \"Java jobs\" in docs/compatibility.md"
        ),
    }
}

/// Runs what follows `hadoop distcp`.
pub fn distcp(args: &[String], config: Config) -> Result<()> {
    launch(builtin::require("distcp")?, "hadoop distcp", args, config, Style::Hadoop)
}

/// Runs a built-in job on the cluster, and prints nothing.
pub fn run_builtin(name: &str, inputs: &[&str], output: &str, config: &Config) -> Result<Counters> {
    let args = JobArgs { config: config.clone(), ..JobArgs::new(inputs.iter().copied(), output) };
    Runner::new(config, false, Style::Quiet)?.run_builtin(name, &args)
}

fn launch(job: &Definition, spelled: &str, words: &[String], config: Config, style: Style) -> Result<()> {
    let line = CommandLine::parse(words.iter().cloned(), config)?;
    if line.help {
        let example = examples::of(&spelled.replace("hadoop", "dfs"));
        return print(format!("Usage: {spelled} [OPTION]... {}\n\n{}\n\n{example}", job.usage, CommandLine::OPTIONS));
    }
    let args = (job.arguments)(line.rest, line.config)?;
    Runner::new(&args.config, line.local, style)?.run_builtin(job.name, &args).map(drop)
}

fn help() -> String {
    format!("{USAGE}\n\nBuilt-in jobs:\n{}\nOptions:\n{}", jobs(), CommandLine::OPTIONS)
}

fn jobs() -> String {
    let listed = builtin::ALL.iter().filter(|job| job.name != streaming::STREAMING.name);
    listed.map(|job| format!("  {:14} {}\n", job.name, job.usage)).collect()
}
