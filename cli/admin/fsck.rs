//! `dfs fsck`: prints the namenode's findings as they come.

use std::process::ExitCode;

use anyhow::{Result, bail};
use dfs_protocol::Config;
use dfs_protocol::admin::{self, BlockCheck, FileCheck, Finding, FsckQuery, Health, Totals};
use futures_util::TryStreamExt;
use reqwest::Method;
use serde::Serialize;
use tokio::io::AsyncBufReadExt;
use tokio_util::io::StreamReader;

use super::{Out, Remote, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// The file or directory to check
    #[arg(default_value = "/")]
    path: String,
    /// Print the totals and the files at risk as JSON
    #[arg(long)]
    json: bool,
    /// List every file, and not only those at risk
    #[arg(long)]
    files: bool,
    /// List every file with its blocks
    #[arg(long)]
    blocks: bool,
    /// List every block with its datanodes
    #[arg(long)]
    locations: bool,
    /// List every block with its datanodes and their racks
    #[arg(long)]
    racks: bool,
    /// List the files that are open for writing too
    #[arg(long)]
    openforwrite: bool,
    /// List only the blocks that cannot be read, each with its file
    #[arg(long, conflicts_with = "json")]
    list_corruptfileblocks: bool,
}

#[derive(Serialize)]
struct Json<'a> {
    path: &'a str,
    healthy: bool,
    #[serde(flatten)]
    totals: Totals,
    listed: Vec<FileCheck>,
}

impl Args {
    fn lists_blocks(&self) -> bool {
        self.blocks || self.locations || self.racks
    }

    fn lists_files(&self) -> bool {
        self.files || self.lists_blocks()
    }
}

pub async fn run(args: Args, config: &Config, out: Out<'_>) -> Result<ExitCode> {
    let remote = Remote::new(Some(&args.path), config)?;
    let query = FsckQuery { path: remote.fs.resolve(&args.path)?, all: args.lists_files() || args.openforwrite };
    let response = remote.send(Method::GET, admin::FSCK, |request| request.query(&query)).await?;
    let mut lines = StreamReader::new(response.bytes_stream().map_err(std::io::Error::other)).lines();
    let mut listed = Vec::new();
    let totals = loop {
        let Some(line) = lines.next_line().await? else { bail!("the namenode did not finish the check") };
        match serde_json::from_str(&line)? {
            Finding::File(file) if args.list_corruptfileblocks => {
                let mut lost = file.blocks.iter().filter(|block| block.health.is_lost());
                lost.try_for_each(|block| writeln!(out, "{}\t{}", block.name, file.path))?;
            }
            Finding::File(file) if !(args.lists_files() || file.open || file.health.is_at_risk()) => {}
            Finding::File(file) if args.json => listed.push(file),
            Finding::File(file) => print_file(&file, &args, out)?,
            Finding::Totals(totals) => break totals,
            Finding::Failure(cause) => bail!(cause),
        }
    };
    let (path, lost) = (query.path.as_str(), totals.counts.missing + totals.counts.corrupt);
    if args.json {
        print_json(&Json { path, healthy: lost == 0, totals, listed }, out)?;
    } else if args.list_corruptfileblocks {
        writeln!(out, "The filesystem under path '{path}' has {lost} CORRUPT blocks")?;
    } else {
        print_totals(path, &totals, if lost == 0 { "HEALTHY" } else { "CORRUPT" }, out)?;
    }
    Ok(if lost == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn print_file(file: &FileCheck, args: &Args, out: Out) -> Result<()> {
    let FileCheck { path, length, replication, blocks, .. } = file;
    if args.lists_files() || args.openforwrite && file.open {
        let open = if file.open { ", OPENFORWRITE" } else { "" };
        let verdict = if file.health.is_at_risk() { "" } else { "  OK" };
        let count = blocks.len();
        writeln!(
            out,
            "{path} {length} bytes, replicated: replication={replication}, {count} block(s){open}:{verdict}"
        )?;
    }
    for BlockCheck { name, length, health, replicas, .. } in blocks {
        match health {
            Health::Healthy | Health::OverReplicated => {}
            Health::MisReplicated => writeln!(out, "{path}: Mis-replicated {name}: every replica is in one rack")?,
            Health::UnderReplicated => {
                let found = replicas.len();
                writeln!(out, "{path}: Under replicated {name}: {found} live replica(s) of {replication}")?;
            }
            Health::Corrupt => writeln!(out, "{path}: CORRUPT {name} of {length} B: every replica is damaged")?,
            Health::Missing => writeln!(out, "{path}: MISSING {name} of {length} B")?,
        }
    }
    for BlockCheck { name, index, length, replicas, .. } in blocks.iter().filter(|_| args.lists_blocks()) {
        write!(out, "{index}. {name} len={length} Live_repl={}", replicas.len())?;
        if args.locations || args.racks {
            let place = |it: &admin::Holder| match args.racks {
                true => format!("{}/{}", it.rack, it.address),
                false => it.address.clone(),
            };
            write!(out, "  [{}]", Vec::from_iter(replicas.iter().map(place)).join(", "))?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn print_totals(path: &str, totals: &Totals, status: &str, out: Out) -> Result<()> {
    writeln!(out, "\nStatus: {status}\n Total size:\t{} B", totals.bytes)?;
    for (label, count) in [
        ("Total dirs", totals.directories),
        ("Total files", totals.files),
        ("Files currently being written", totals.open_files),
        ("Total blocks (validated)", totals.counts.blocks),
        ("Over-replicated blocks", totals.counts.over_replicated),
        ("Under-replicated blocks", totals.counts.under_replicated),
        ("Mis-replicated blocks", totals.counts.mis_replicated),
        ("Missing blocks", totals.counts.missing),
        ("Corrupt blocks", totals.counts.corrupt),
    ] {
        writeln!(out, " {label}:\t{count}")?;
    }
    if totals.awaiting_datanodes {
        writeln!(out, "\nSome datanodes have yet to report, so blocks may look worse than they are.")?;
    }
    Ok(writeln!(out, "\nThe filesystem under path '{path}' is {status}")?)
}
