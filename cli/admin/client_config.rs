//! `dfs admin client-config`: the settings with which stock clients know a group as one nameservice.

use anyhow::{Result, ensure};
use dfs_protocol::group::{GroupReport, NAMENODES};

use super::{Out, Remote};

pub async fn print(remote: &Remote, name: &str, out: Out<'_>) -> Result<()> {
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    ensure!(is_name, "a nameservice is named with letters, digits and dashes, unlike {name:?}");
    let report: GroupReport = remote.get(NAMENODES).await?;
    let mut addresses: Vec<_> = report.namenodes.into_iter().map(|member| member.address).collect();
    addresses.dedup();
    let ids: Vec<_> = (1..=addresses.len()).map(|number| format!("nn{number}")).collect();

    writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<configuration>")?;
    let mut set =
        |key: &str, value: &str| writeln!(out, "  <property><name>{key}</name><value>{value}</value></property>");
    set("fs.defaultFS", &format!("hdfs://{name}"))?;
    set("dfs.nameservices", name)?;
    set(&format!("dfs.ha.namenodes.{name}"), &ids.join(","))?;
    for (id, address) in ids.iter().zip(&addresses) {
        set(&format!("dfs.namenode.rpc-address.{name}.{id}"), address)?;
        set(&format!("dfs.namenode.http-address.{name}.{id}"), address)?;
    }
    let provider = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider";
    set(&format!("dfs.client.failover.proxy.provider.{name}"), provider)?;
    // Hadoop's own pauses between namenodes, of up to 15 s, suit a failover that takes a minute.
    for (key, value) in [("sleep.base.millis", "10"), ("sleep.max.millis", "1000"), ("max.attempts", "120")] {
        set(&format!("dfs.client.failover.{key}"), value)?;
    }
    // And it would wait two minutes for a leader that has hung, and 20 s for one whose machine is gone.
    set("ipc.client.rpc-timeout.ms", "15000")?;
    set("ipc.client.connect.timeout", "3000")?;
    Ok(writeln!(out, "</configuration>")?)
}
