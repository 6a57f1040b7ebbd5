//! The `main` of a user's job program, which is a submitter when a person starts it and a task when a worker does.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use dfs_protocol::Config;

use super::{CommandLine, Runner, Style};
use crate::worker::run_if_task;
use crate::{Definition, Job, JobArgs};

/// The whole `main` of a program with one job. It takes `[OPTION]... INPUT... OUTPUT`; see [`CommandLine::OPTIONS`].
///
/// On a cluster the program ships itself, and each task runs `build` again, so `build` must depend only on its
/// argument.
pub fn main(build: fn(&JobArgs) -> Result<Job>) -> ExitCode {
    let job = Definition::new("main", build);
    main_with(&[job], |runner, args| runner.run(&job, &args).map(drop))
}

/// The whole `main` of a program with several jobs, which `drive` runs in any order. The first reads the command line.
pub fn main_with(jobs: &[Definition], drive: impl FnOnce(&Runner, JobArgs) -> Result<()>) -> ExitCode {
    run_if_task(jobs);
    let mut words = std::env::args_os();
    let path = words.next().unwrap_or_default();
    let name = std::path::Path::new(&path).file_name().unwrap_or_default().to_string_lossy();
    let run = || {
        let first = jobs.first().ok_or_else(|| anyhow!("the program has no job"))?;
        let words = words.map(|word| word.into_string().map_err(|word| anyhow!("the argument {word:?} is not UTF-8")));
        let config = Config::load([("mapreduce.job.name".to_owned(), name.to_string())])?;
        let line = CommandLine::parse(words.collect::<Result<Vec<_>>>()?, config)?;
        if line.help {
            println!("Usage: {name} [OPTION]... {}\n\n{}", first.usage, CommandLine::OPTIONS);
            return Ok(());
        }
        let args = (first.arguments)(line.rest, line.config)?;
        drive(&Runner::new(&args.config, line.local, Style::Plain)?, args)
    };
    run().inspect_err(|error| eprintln!("{name}: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
