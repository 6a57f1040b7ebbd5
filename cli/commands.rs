//! The commands that clap reads, and the help that lists all the others too.

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use dfs_protocol::Config;

use crate::config::{self, ConfigArgs, Sources};
use crate::demo::{self, DemoArgs};
use crate::output::print;
use crate::servers::{self, ClusterArgs, DatanodeArgs, NamenodeArgs};
use crate::{completions, examples};

const OTHER_COMMANDS: &str = "\
Files, with the flags of `hdfs dfs` (`dfs help` lists them all):
  put, get, cat, text, ls, mkdir, rm, mv, cp, du, chmod, ...

Jobs:
  job run NAME INPUT... OUTPUT, job stream, job list, job status, job logs, job kill

Administration:
  fsck PATH, admin report, admin decommission, admin balance, admin backup, ...
  token create USER --out FILE, token list, token renew, token revoke

Every command takes:
  -D KEY=VALUE  A setting, under Hadoop's name for it
  -fs URI       The cluster [default: $DFS_URL, fs.defaultFS, hdfs://127.0.0.1:8020]

Example:
  dfs cluster --dir data &
  dfs put books /books
  dfs job run wordcount /books /counts
  dfs cat '/counts/part-*'";

/// HDFS and MapReduce in one binary
#[derive(Parser)]
#[command(name = "dfs", version, after_help = OTHER_COMMANDS, disable_help_subcommand = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs a whole cluster in one process
    Cluster(ClusterArgs),
    /// Runs a namenode, with the job coordinator beside it
    Namenode(NamenodeArgs),
    /// Runs a datanode, with a task worker beside it
    Datanode(DatanodeArgs),
    /// Stores text on a throw-away cluster, and counts its words there
    Demo(DemoArgs),
    /// Shows each setting, its value and where that came from
    Config(ConfigArgs),
    /// Prints a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
}

pub fn tree() -> clap::Command {
    Arguments::command()
}

pub fn run(args: &[String], config: Config, sources: &Sources) -> Result<ExitCode> {
    let Arguments { command } = examples::parse(args.iter().cloned());
    match command {
        Command::Cluster(args) => servers::cluster(args, config)?,
        Command::Namenode(args) => servers::namenode(args, config)?,
        Command::Datanode(args) => servers::datanode(args, config)?,
        Command::Demo(args) => return demo::run(args, config),
        Command::Config(args) => print(config::describe(args, &config, sources)?)?,
        Command::Completions { shell } => print(completions::script(shell))?,
    }
    Ok(ExitCode::SUCCESS)
}
