//! The operators' commands: `fsck`, `admin` and `token`, and their spellings in Hadoop.

mod backup;
mod client_config;
mod datanodes;
mod files;
mod fsck;
mod namenodes;
mod remote;
mod report;
mod tokens;

use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{CommandFactory, Parser, Subcommand};
use dfs_protocol::Config;

use self::remote::Remote;
use crate::output;

/// Where a command prints.
type Out<'a> = &'a mut dyn Write;

#[derive(Parser)]
#[command(bin_name = "dfs")]
enum Tool {
    /// Checks that every block can be read, and names the files at risk
    Fsck(fsck::Args),
    /// Looks after a cluster
    #[command(subcommand)]
    Admin(Command),
    /// Manages the tokens that callers from other machines show
    #[command(subcommand)]
    Token(tokens::TokenCommand),
}

#[derive(Subcommand)]
enum Command {
    /// Shows the cluster's space, blocks and datanodes
    Report(report::Args),
    /// Copies a datanode's blocks elsewhere, so that it can be switched off
    Decommission {
        #[arg(value_name = "HOST:PORT", required = true)]
        nodes: Vec<String>,
        /// Return only when the nodes can be switched off
        #[arg(long)]
        wait: bool,
    },
    /// Puts a datanode back in service, during or after its decommissioning
    Recommission {
        #[arg(value_name = "HOST:PORT", required = true)]
        nodes: Vec<String>,
    },
    /// Decommissions the datanodes in the file that dfs.hosts.exclude names, and recommissions the others
    #[command(alias = "refreshNodes")]
    RefreshNodes,
    /// Gives up a datanode that is gone: its blocks are copied at once, and it leaves the report
    Forget {
        #[arg(value_name = "HOST:PORT", required = true)]
        nodes: Vec<String>,
    },
    /// Moves replicas until each datanode holds its share
    Balance {
        /// How far a node may stay from its share, in percent of that share
        #[arg(long, value_name = "PERCENT", default_value_t = 10.0)]
        threshold: f64,
    },
    /// Shows, or switches, the mode in which files cannot change and repair rests
    Safemode {
        #[arg(default_value = "get")]
        action: files::SafeMode,
    },
    /// Lists the files that are open for writing
    #[command(alias = "listOpenFiles")]
    OpenFiles(files::OpenFiles),
    /// Takes a file from its writer and closes it
    #[command(alias = "recoverLease")]
    RecoverLease(files::RecoverLease),
    /// Saves the metadata of a running cluster, without its blocks, to a local file
    Backup {
        file: PathBuf,
        /// Replace FILE if it exists
        #[arg(long, short)]
        force: bool,
    },
    /// Makes a namenode's directory from a backup
    Restore {
        file: PathBuf,
        /// An empty or missing directory
        #[arg(long)]
        dir: PathBuf,
    },
    /// After a restore, deletes the replicas that were written since the backup
    DiscardNewer,
    /// Shows or changes the group of namenodes
    #[command(subcommand)]
    Namenode(namenodes::Command),
    /// Prints the core-site.xml with which stock clients reach whichever namenode leads
    ClientConfig {
        /// What the clients are to call the cluster, as in hdfs://NAME/path
        #[arg(long, value_name = "NAME", default_value = dfs_protocol::group::NAMESERVICE)]
        nameservice: String,
    },
}

pub fn tree() -> clap::Command {
    Tool::command()
}

/// Runs a command line that starts with `fsck`, `admin` or `token`, or Hadoop's `dfsadmin`, `balancer` or `debug`.
pub fn run(args: &[String], config: &Config) -> Result<ExitCode> {
    let tool = crate::examples::parse(respell(args)?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut out = BufWriter::new(output::Stdout);
    let outcome = runtime.block_on(async {
        match tool {
            Tool::Fsck(args) => fsck::run(args, config, &mut out).await,
            Tool::Admin(command) => admin(command, config, &mut out).await.map(|()| ExitCode::SUCCESS),
            Tool::Token(command) => {
                tokens::run(&Remote::new(None, config)?, command, &mut out).await.map(|()| ExitCode::SUCCESS)
            }
        }
    });
    out.flush()?;
    outcome
}

async fn admin(command: Command, config: &Config, out: Out<'_>) -> Result<()> {
    let remote = || Remote::new(None, config);
    match command {
        Command::Report(args) => report::run(&remote()?, args, out).await,
        Command::Decommission { nodes, wait } => datanodes::decommission(&remote()?, &nodes, wait, out).await,
        Command::Recommission { nodes } => datanodes::recommission(&remote()?, &nodes, out).await,
        Command::RefreshNodes => datanodes::refresh(&remote()?, out).await,
        Command::Forget { nodes } => datanodes::forget(&remote()?, &nodes, out).await,
        Command::Balance { threshold } => datanodes::balance(&remote()?, threshold, out).await,
        Command::Safemode { action } => files::safe_mode(&remote()?.fs, action, out).await,
        Command::OpenFiles(args) => files::open_files(&remote()?.fs, args, out).await,
        Command::RecoverLease(args) => files::recover_lease(args, config, out).await,
        Command::Backup { file, force } => backup::save(&remote()?, &file, force, out).await,
        Command::Restore { file, dir } => backup::restore(&file, &dir, config, out),
        Command::Namenode(command) => namenodes::run(command, config, out).await,
        Command::ClientConfig { nameservice } => client_config::print(&remote()?, &nameservice, out).await,
        Command::DiscardNewer => backup::discard_newer(&remote()?, out).await,
    }
}

/// Hadoop puts one dash before a long option, and one before the commands of `dfsadmin`.
fn respell(args: &[String]) -> Result<Vec<String>> {
    let (mut words, rest) = match args {
        [tool, rest @ ..] if tool == "fsck" || tool == "token" => (vec![tool.clone()], rest),
        [tool, rest @ ..] if tool == "balancer" => (vec!["admin".to_owned(), "balance".to_owned()], rest),
        [tool, typed, rest @ ..] if !["-h", "--help"].contains(&typed.as_str()) => {
            let name = typed.trim_start_matches('-');
            let known = Tool::command().find_subcommand("admin").is_some_and(|it| it.find_subcommand(name).is_some());
            if !known && name != "help" {
                bail!("dfs does not support `{tool} {typed}`; `dfs admin help` lists what it does");
            }
            (vec!["admin".to_owned(), name.to_owned()], rest)
        }
        _ => (vec!["admin".to_owned()], args.get(1..).unwrap_or_default()),
    };
    let options = rest.iter().position(|word| word == "--").unwrap_or(rest.len());
    let is_long = |word: &str| word.len() > 2 && word.starts_with('-') && !word.starts_with("--");
    words.extend(rest[..options].iter().map(|word| if is_long(word) { format!("-{word}") } else { word.clone() }));
    words.extend_from_slice(&rest[options..]);
    Ok(words)
}

fn print_json(value: &impl serde::Serialize, out: Out) -> Result<()> {
    Ok(writeln!(out, "{}", serde_json::to_string_pretty(value)?)?)
}

/// A moment, given in milliseconds since the epoch, as Hadoop's tools write it.
fn date(ms: u64) -> String {
    output::time(ms, &jiff::tz::TimeZone::system(), "%a %b %d %H:%M:%S %Z %Y")
}
