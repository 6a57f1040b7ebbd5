//! The commands of `hdfs dfs`, with Hadoop's flags, output and exit codes.

mod catalog;
mod commands;
mod copy;
mod failure;
mod flags;
mod format;
mod place;
mod session;

use std::process::ExitCode;

use dfs_client::Config;

pub use catalog::summaries;
use failure::Failure;
use session::Shell;

/// Hadoop's exit code for a command line that it cannot parse: Java's -1.
const MISUSE: u8 = 255;

/// Whether `name`, with or without its dash, is a shell command, even one that is only refused.
pub fn is_command(name: &str) -> bool {
    catalog::find(name).is_some()
}

/// As [`run`], for `hadoop fs` and `hdfs dfs`, whose commands start with a dash.
pub fn run_as_hadoop(args: &[String], config: &Config) -> ExitCode {
    match args.first() {
        Some(typed) if !typed.starts_with('-') && is_command(typed) => {
            eprintln!("{typed}: Unknown command\nDid you mean -{typed}?  This command begins with a dash.");
            MISUSE.into()
        }
        _ => run(args, config),
    }
}

/// Runs the command `args[0]` with the rest as its arguments.
pub fn run(args: &[String], config: &Config) -> ExitCode {
    let Some((typed, args)) = args.split_first() else {
        eprint!("{}", catalog::overview());
        return MISUSE.into();
    };
    let Some(command) = catalog::find(typed) else {
        eprint!("{typed}: Unknown command\n{}", catalog::overview());
        return MISUSE.into();
    };
    let shell = Shell::new(command.name, config);
    let outcome = match args {
        [only] if only == "--help" => shell.write(command.help().as_bytes()),
        _ => (command.run)(&shell, args),
    };
    match outcome.and(shell.flush()) {
        Ok(()) => {}
        Err(Failure::Usage(problem)) => {
            shell.tell(format_args!("-{}: {problem}\n{}", command.name, command.usage()));
            return MISUSE.into();
        }
        Err(Failure::Output(error)) if crate::output::reader_has_left(&error) => {}
        Err(Failure::Output(error)) => shell.report(&dfs_client::Error::from(error).context("cannot write to stdout")),
        Err(Failure::Error(error)) => shell.report(&error),
    }
    if shell.has_failed() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
