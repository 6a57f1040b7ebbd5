//! The commands that are calls of Hadoop's protocol, and so work on HDFS too: safe mode, open files and leases.

use std::time::Duration;

use anyhow::{Result, bail};
use dfs_client::FileSystem;
use dfs_protocol::Config;
use dfs_protocol::proto::{ListOpenFilesRequest, OpenFilesType, SafeModeAction, SetSafeModeRequest};

use super::{Out, Remote};

/// The rest before a namenode is asked again.
const REST: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum SafeMode {
    Get,
    Enter,
    #[value(alias = "forceExit")]
    Leave,
    /// Return when it is off
    Wait,
}

pub async fn safe_mode(fs: &FileSystem, asked: SafeMode, out: Out<'_>) -> Result<()> {
    let action = match asked {
        SafeMode::Get | SafeMode::Wait => SafeModeAction::Get,
        SafeMode::Enter => SafeModeAction::Enter,
        SafeMode::Leave => SafeModeAction::Leave,
    };
    loop {
        let on = fs.call(&SetSafeModeRequest { action: action.into(), checked: None }).await?.result;
        if !on || asked != SafeMode::Wait {
            return Ok(writeln!(out, "Safe mode is {}", if on { "ON" } else { "OFF" })?);
        }
        tokio::time::sleep(REST).await;
    }
}

#[derive(clap::Args)]
pub struct OpenFiles {
    /// Only those under this path
    #[arg(long, default_value = "/")]
    path: String,
    /// Only those that hold up a decommissioning
    #[arg(long, alias = "blockingDecommission")]
    blocking_decommission: bool,
}

pub async fn open_files(fs: &FileSystem, args: OpenFiles, out: Out<'_>) -> Result<()> {
    let kind =
        if args.blocking_decommission { OpenFilesType::BlockingDecommission } else { OpenFilesType::AllOpenFiles };
    let mut request = ListOpenFilesRequest { id: 0, types: vec![kind.into()], path: Some(fs.resolve(&args.path)?) };
    let mut page = fs.call(&request).await?;
    writeln!(out, "{:20}\t{:20}\tOpen File Path", "Client Host", "Client Name")?;
    loop {
        for file in &page.entries {
            writeln!(out, "{:20}\t{:20}\t{}", file.client_machine, file.client_name, file.path)?;
        }
        let Some(last) = page.entries.last().filter(|_| page.has_more) else { return Ok(()) };
        request.id = last.id;
        page = fs.call(&request).await?;
    }
}

#[derive(clap::Args)]
pub struct RecoverLease {
    #[arg(required_unless_present = "flagged")]
    path: Option<String>,
    #[arg(long = "path", hide = true, conflicts_with = "path")]
    flagged: Option<String>,
    /// How many times to ask before giving up
    #[arg(long, value_name = "N", default_value_t = 5)]
    retries: u32,
}

pub async fn recover_lease(args: RecoverLease, config: &Config, out: Out<'_>) -> Result<()> {
    let path = args.path.or(args.flagged).unwrap_or_default();
    let fs = Remote::new(Some(&path), config)?.fs;
    for _ in 0..args.retries.max(1) {
        if fs.recover_lease(&path).await? {
            return Ok(writeln!(out, "recoverLease SUCCEEDED on {path}")?);
        }
        tokio::time::sleep(REST).await;
    }
    bail!("{path} is not closed yet. The namenode goes on trying until a datanode with its last block answers")
}
