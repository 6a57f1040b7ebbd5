//! `dfs admin report`, in the lines of `hdfs dfsadmin -report`.

use anyhow::Result;
use dfs_protocol::admin::{self, NodeReport, NodeState, Report};
use dfs_protocol::reports::Usage;

use super::{Out, Remote, date, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// Print it as JSON
    #[arg(long, conflicts_with_all = ["live", "dead", "decommissioning"])]
    json: bool,
    /// List the live datanodes only
    #[arg(long)]
    live: bool,
    /// List the dead datanodes only
    #[arg(long)]
    dead: bool,
    /// List only the datanodes that are being decommissioned
    #[arg(long)]
    decommissioning: bool,
}

pub async fn run(remote: &Remote, args: Args, out: Out<'_>) -> Result<()> {
    let report: Report = remote.get(admin::REPORT).await?;
    if args.json {
        return print_json(&report, out);
    }
    print_cluster(&report, out)?;
    let all = !(args.live || args.dead || args.decommissioning);
    let mut list = |title: &str, asked: bool, belongs: fn(&NodeReport) -> bool| {
        let nodes: Vec<_> = report.datanodes.iter().filter(|node| belongs(node)).collect();
        if asked || all && !nodes.is_empty() {
            writeln!(out, "{title} datanodes ({}):\n", nodes.len())?;
            nodes.into_iter().try_for_each(|node| print_node(node, out))?;
        }
        anyhow::Ok(())
    };
    list("Live", args.live || all, |node| node.live)?;
    list("Awaited", false, |node| node.state == NodeState::Awaited)?;
    list("Dead", args.dead, |node| !node.live && node.state != NodeState::Awaited)?;
    list("Decommissioning", args.decommissioning, |node| node.state == NodeState::Decommissioning)
}

fn print_cluster(report: &Report, out: Out) -> Result<()> {
    let (Usage { capacity, used, remaining }, counts) = (report.usage, report.counts);
    if report.safe_mode {
        writeln!(out, "Safe mode is ON")?;
    }
    let present = used.saturating_add(remaining);
    writeln!(out, "Configured Capacity: {}\nPresent Capacity: {}", bytes(capacity), bytes(present))?;
    writeln!(out, "DFS Remaining: {}\nDFS Used: {}", bytes(remaining), bytes(used))?;
    writeln!(out, "DFS Used%: {}\nReplicated Blocks:", percent(used, present))?;
    writeln!(out, "\tUnder replicated blocks: {}", counts.under_replicated)?;
    writeln!(out, "\tBlocks with only corrupt replicas: {}", counts.corrupt)?;
    writeln!(out, "\tMissing blocks: {}", counts.missing + counts.corrupt)?;
    writeln!(out, "\tBlocks being copied: {}\nLeader: {}", report.copying, report.leader)?;
    if report.awaiting_datanodes {
        writeln!(out, "Repair is waiting for datanodes to report.")?;
    }
    Ok(writeln!(out, "\n{}", "-".repeat(49))?)
}

fn print_node(node: &NodeReport, out: Out) -> Result<()> {
    let NodeReport { address, host, rack, usage: Usage { capacity, used, remaining }, .. } = node;
    let status = match node.state {
        NodeState::Decommissioning => "Decommission in progress",
        NodeState::Decommissioned => "Decommissioned",
        NodeState::Live | NodeState::Awaited | NodeState::Dead => "Normal",
    };
    writeln!(out, "Name: {address} ({host})\nHostname: {host}\nRack: {rack}\nDecommission Status : {status}")?;
    if let Some(count) = node.blocks_to_move {
        writeln!(out, "Blocks left to move: {count}")?;
    }
    if let Some(contact) = node.last_contact_ms {
        let other = capacity.saturating_sub(*used).saturating_sub(*remaining);
        writeln!(out, "Configured Capacity: {}\nDFS Used: {}", bytes(*capacity), bytes(*used))?;
        writeln!(out, "Non DFS Used: {}\nDFS Remaining: {}", bytes(other), bytes(*remaining))?;
        writeln!(out, "DFS Used%: {}\nDFS Remaining%: {}", percent(*used, *capacity), percent(*remaining, *capacity))?;
        writeln!(out, "Xceivers: {}\nFailed directories: {}", node.transfers, node.failed_dirs)?;
        writeln!(out, "Last contact: {}\nNum of Blocks: {}", date(contact), node.replicas)?;
    }
    if node.newer_replicas > 0 {
        writeln!(out, "Replicas newer than the metadata: {}", node.newer_replicas)?;
    }
    Ok(writeln!(out)?)
}

/// `1536 (1.50 KB)`.
pub fn bytes(count: u64) -> String {
    match count.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{count} ({count} B)"),
        power => {
            let (scaled, prefix) = (count as f64 / 1024u64.pow(power) as f64, b" KMGTPE"[power as usize]);
            format!("{count} ({scaled:.2} {}B)", char::from(prefix))
        }
    }
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.2}%", 100.0 * part as f64 / whole.max(1) as f64)
}
