//! Every command as one tree, whoever parses it, and the scripts that complete them in a shell.

use std::collections::BTreeSet;

use clap::{Arg, ArgAction, Command, ValueHint};
use clap_complete::Shell;
use dfs_mrengine::{builtin, streaming};

use crate::{admin, commands, shell};

pub fn script(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut tree(), "dfs", &mut script);
    script
}

pub fn tree() -> Command {
    let others = [
        Command::new("getconf").about("Prints a setting, as `hdfs getconf` does"),
        Command::new("version").about("Prints the release of Hadoop that dfs follows, and its own"),
        with_paths("distcp").about("Copies trees with a job"),
    ];
    let tree = commands::tree().subcommands(admin::tree().get_subcommands().cloned());
    tree.subcommand(jobs()).subcommands(others).subcommands(shell::summaries().map(file_command))
}

fn with_paths(name: &'static str) -> Command {
    Command::new(name).arg(Arg::new("PATH").num_args(1..).value_hint(ValueHint::AnyPath))
}

/// Hadoop's longer flags have one dash too, which the generator cannot write.
fn file_command([name, syntax, about]: [&'static str; 3]) -> Command {
    let flags = syntax.split(['[', ']', '|', ' ']).filter_map(|word| word.strip_prefix('-')).filter(|it| it.len() == 1);
    let flags: BTreeSet<_> = flags.collect();
    let flags = flags.into_iter().map(|flag| Arg::new(flag).short(flag.chars().next()).action(ArgAction::SetTrue));
    with_paths(name).about(about.split(['.', '\n']).next().unwrap_or(about)).disable_help_flag(true).args(flags)
}

fn jobs() -> Command {
    let flag = |name| Arg::new(name).long(name).action(ArgAction::SetTrue);
    let launch = |name| with_paths(name).arg(flag("local")).arg(Arg::new("reducers").long("reducers"));
    let names = builtin::ALL.iter().map(|job| job.name).filter(|name| *name != streaming::STREAMING.name);
    Command::new("job").about("Runs and watches jobs").subcommands([
        Command::new("run").about("Runs a built-in job").subcommands(names.map(launch)),
        launch("stream").about("Runs commands as mapper and reducer"),
        Command::new("list").about("Lists running and recent jobs").arg(flag("json")),
        Command::new("status").about("Shows a job's progress and counters").arg(flag("json")),
        Command::new("logs").about("Shows what a job's tasks wrote").arg(flag("json")),
        Command::new("kill").about("Ends a job"),
    ])
}
