//! The commands that take datanodes out of service, put them back, and even out their loads.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use dfs_protocol::NodeId;
use dfs_protocol::admin::{self, Balanced, Balancing, Decision, NodeReport, NodeState};
use reqwest::Method;

use super::report::bytes;
use super::{Out, Remote};

/// How often `--wait` asks how far the nodes have come.
const PROGRESS: Duration = Duration::from_millis(250);

pub async fn decommission(remote: &Remote, names: &[String], wait: bool, out: Out<'_>) -> Result<()> {
    let nodes = decide(remote, names, Decision::Decommission).await?;
    for node in &nodes {
        writeln!(out, "Decommissioning {}", node.address)?;
    }
    let staying = all(remote).await?.iter().filter(|node| node.state == NodeState::Live).count();
    if staying < usize::from(remote.fs.server_defaults().await?.replication) {
        eprintln!(
            "dfs: {staying} datanodes stay in service. Files with more replicas hold this up until nodes are added"
        );
    }
    for node in nodes.iter().filter(|_| wait) {
        out.flush()?;
        await_decommissioned(remote, node).await?;
        writeln!(out, "{} is decommissioned, and can be switched off", node.address)?;
    }
    Ok(())
}

async fn await_decommissioned(remote: &Remote, node: &NodeReport) -> Result<()> {
    loop {
        match all(remote).await?.iter().find(|other| other.id == node.id).map(|node| node.state) {
            Some(NodeState::Decommissioned) => return Ok(()),
            Some(NodeState::Decommissioning | NodeState::Awaited) => tokio::time::sleep(PROGRESS).await,
            Some(NodeState::Live) => bail!("{} has been recommissioned", node.address),
            Some(NodeState::Dead) | None => bail!("{} is dead; `dfs fsck` shows what depends on it", node.address),
        }
    }
}

pub async fn recommission(remote: &Remote, names: &[String], out: Out<'_>) -> Result<()> {
    let nodes = decide(remote, names, Decision::Recommission).await?;
    Ok(nodes.iter().try_for_each(|node| writeln!(out, "{} is in service", node.address))?)
}

pub async fn forget(remote: &Remote, names: &[String], out: Out<'_>) -> Result<()> {
    for node in decide(remote, names, Decision::Forget).await? {
        let note = if node.live { "; if it is still running, it will register again" } else { "" };
        writeln!(out, "Forgot {}{note}", node.address)?;
    }
    Ok(())
}

/// Hadoop's way: the file lists a `HOST` or `HOST:PORT` for each node that is to leave.
pub async fn refresh(remote: &Remote, out: Out<'_>) -> Result<()> {
    const KEY: &str = "dfs.hosts.exclude";
    let file =
        remote.fs.config().get(KEY).with_context(|| format!("{KEY} is not set; see `dfs admin decommission`"))?;
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
    let lines = text.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split('#').next());
    let (nodes, mut excluded) = (all(remote).await?, Vec::new());
    for name in lines.flat_map(str::split_whitespace) {
        let named = named(&nodes, name).await;
        if named.is_empty() {
            eprintln!("dfs: {file}: no datanode is known as {name}");
        }
        excluded.extend(named.iter().map(|node| node.id));
    }
    for node in &nodes {
        let decision = if excluded.contains(&node.id) { Decision::Decommission } else { Decision::Recommission };
        post(remote, decision(node.id)).await?;
    }
    Ok(writeln!(out, "Refresh nodes successful")?)
}

pub async fn balance(remote: &Remote, threshold: f64, out: Out<'_>) -> Result<()> {
    let response = remote.send(Method::POST, admin::BALANCE, |request| request.json(&Balancing { threshold })).await?;
    let Balanced { balanced, moved_blocks, moved_bytes, failed_moves } = response.json().await?;
    writeln!(out, "Moved {moved_blocks} replicas. Bytes moved: {}", bytes(moved_bytes))?;
    ensure!(balanced || failed_moves == 0, "{failed_moves} moves failed; see the datanodes' logs, and run it again");
    let verdict = if balanced { "The cluster is balanced" } else { "No further move would bring the nodes closer" };
    Ok(writeln!(out, "{verdict}")?)
}

async fn all(remote: &Remote) -> Result<Vec<NodeReport>> {
    Ok(remote.list(admin::DATANODES).await?)
}

async fn post(remote: &Remote, decision: Decision) -> Result<()> {
    remote.send(Method::POST, admin::DATANODES, |request| request.json(&decision)).await?;
    Ok(())
}

/// Sends a decision for each named node, or for none if a name is unknown.
async fn decide(remote: &Remote, names: &[String], decision: fn(NodeId) -> Decision) -> Result<Vec<NodeReport>> {
    let (nodes, mut chosen) = (all(remote).await?, Vec::new());
    for name in names {
        let mut named = named(&nodes, name).await;
        ensure!(!named.is_empty(), "no datanode is known as {name}; `dfs admin report` lists them");
        ensure!(named.iter().all(|node| node.address == named[0].address), "{name} has several datanodes; add a port");
        // A node that came back with an empty directory shares its address with its dead self.
        let meant = |node: &NodeReport| node.live != matches!(decision(node.id), Decision::Forget(_));
        if named.iter().any(meant) {
            named.retain(meant);
        }
        chosen.extend(named);
    }
    for node in &chosen {
        post(remote, decision(node.id)).await?;
    }
    Ok(chosen)
}

/// The nodes that go by `name`, which is a `HOST:PORT` or a `HOST`.
async fn named(nodes: &[NodeReport], name: &str) -> Vec<NodeReport> {
    let goes_by = |node: &NodeReport, name: &str| {
        let (ip, port) = node.address.rsplit_once(':').unwrap_or_default();
        [&node.address, ip, &node.host, &format!("{}:{port}", node.host)].contains(&name)
    };
    let mut names = vec![name.to_owned()];
    if !nodes.iter().any(|node| goes_by(node, name)) {
        names.extend(tokio::net::lookup_host(name).await.into_iter().flatten().map(|address| address.to_string()));
    }
    nodes.iter().filter(|node| names.iter().any(|name| goes_by(node, name))).cloned().collect()
}
