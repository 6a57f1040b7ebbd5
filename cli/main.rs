//! The `dfs` binary: picks the command, and reports its failure.

mod admin;
mod commands;
mod completions;
mod config;
mod demo;
mod examples;
mod getconf;
mod invocation;
mod job;
mod output;
mod servers;
mod shell;
mod spelling;

use std::process::ExitCode;

use anyhow::Result;
use invocation::Invocation;
use output::print;

/// The release of Hadoop whose protocols and shell dfs follows. Tools read it from the first line of `hadoop version`.
const HADOOP_VERSION: &str = "3.5.0";

fn main() -> ExitCode {
    dfs_mrengine::worker::run_if_task(dfs_mrengine::builtin::ALL);
    Invocation::parse(std::env::args_os()).and_then(dispatch).unwrap_or_else(|error| {
        eprintln!("dfs: {error:#}");
        ExitCode::FAILURE
    })
}

fn dispatch(Invocation { mut args, config, sources }: Invocation) -> Result<ExitCode> {
    // `help` is a file command, and knows only those.
    if let [help, topic, ..] = &args[..]
        && help == "help"
        && !shell::is_command(topic)
        && completions::tree().find_subcommand(topic).is_some()
    {
        args = [&args[1..], &["--help".to_owned()]].concat();
    }
    let name = args.first().map_or("", String::as_str);
    // A job gives these among its own warnings.
    if !["job", "jar", "distcp"].contains(&name) {
        dfs_protocol::catalog::typos(&config).iter().for_each(|typo| eprintln!("dfs: warning: {typo}"));
    }
    if !shell::is_command(name) && !["fs", "jar", "dfsadmin", "balancer", "debug"].contains(&name) {
        spelling::check_command(&completions::tree(), &args)?;
    }
    let done = match name {
        "version" | "getconf" if args.iter().any(|word| word == "--help") => {
            let usage = if name == "getconf" { getconf::USAGE } else { "usage: dfs version" };
            print(format!("{usage}\n\n{}", examples::of(&format!("dfs {name}"))))
        }
        "version" => print(format!("Hadoop {HADOOP_VERSION}\nprovided by dfs {}\n", env!("CARGO_PKG_VERSION"))),
        "getconf" => getconf::run(&args[1..], &config),
        "job" => job::run(&args[1..], config),
        "jar" => job::hadoop_jar(&args[1..], config),
        "distcp" => job::distcp(&args[1..], config),
        "fsck" | "token" | "admin" | "dfsadmin" | "balancer" | "debug" => return admin::run(&args, &config),
        "fs" => return Ok(shell::run_as_hadoop(&args[1..], &config)),
        name if shell::is_command(name) => return Ok(shell::run(&args, &config)),
        _ => return commands::run(&args, config, &sources),
    };
    done.map(|()| ExitCode::SUCCESS)
}
