//! `dfs admin namenode`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use dfs_protocol::Config;
use dfs_protocol::group::{Change, GroupReport, NAMENODES};
use reqwest::Method;

use super::remote::Remote;
use super::{Out, print_json};

#[derive(Subcommand)]
pub enum Command {
    /// Shows the members, and which of them leads
    List {
        #[arg(long)]
        json: bool,
    },
    /// Takes in a namenode that was started with --peers on an empty directory, and waits until it has caught up
    Add {
        #[arg(value_name = "HOST:PORT")]
        address: String,
    },
    /// Takes a namenode out of the group, whether or not it is running
    Remove {
        #[arg(value_name = "HOST:PORT")]
        address: String,
    },
    /// After a majority is lost for good, makes a stopped member a group of one. Changes that it lacks are lost
    Recover {
        /// The directory of the survivor with the newest log
        #[arg(long)]
        dir: PathBuf,
    },
}

pub async fn run(command: Command, config: &Config, out: Out<'_>) -> Result<()> {
    let change = async |change: Change| {
        Remote::new(None, config)?.send(Method::POST, NAMENODES, |request| request.json(&change)).await.map(drop)
    };
    match command {
        Command::List { json } => list(&Remote::new(None, config)?.get(NAMENODES).await?, json, out)?,
        Command::Add { address } => {
            change(Change::Add(address.clone())).await?;
            writeln!(out, "{address} is a member. Name it in every namenode's --peers before their next start.")?;
        }
        Command::Remove { address } => {
            change(Change::Remove(address.clone())).await?;
            writeln!(out, "{address} is no longer a member, and can be switched off.")?;
        }
        Command::Recover { dir } => {
            let (entries, dir) = (dfs_namenode::go_alone(&dir, config).await?, dir.display());
            writeln!(out, "{dir} is now a group of one, with its first {entries} log entries.")?;
            writeln!(out, "Empty the other members' directories before any of them starts again.")?;
        }
    }
    Ok(())
}

fn list(report: &GroupReport, json: bool, out: Out) -> Result<()> {
    if json {
        return print_json(report, out);
    }
    let width = report.namenodes.iter().map(|member| member.address.len()).max().unwrap_or(0);
    writeln!(out, "{:width$}  {:11}  {:16}  BEHIND", "NAMENODE", "STATE", "ID")?;
    for member in &report.namenodes {
        let state = format!("{:?}", member.state).to_lowercase();
        writeln!(out, "{:width$}  {state:11}  {}  {}", member.address, member.id, member.behind)?;
    }
    Ok(())
}
