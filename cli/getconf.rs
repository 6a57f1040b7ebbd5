//! `hdfs getconf`, which scripts use to find the cluster and its settings.

use anyhow::{Context, Result, bail};
use dfs_client::{Credentials, FileSystem};
use dfs_protocol::{Config, catalog};

pub const USAGE: &str = "usage: hdfs getconf -confKey KEY | -namenodes | -nnRpcAddresses";

pub fn run(args: &[String], config: &Config) -> Result<()> {
    let cluster = || FileSystem::new(None, config, Credentials::from_env());
    let args: Vec<_> = args.iter().map(String::as_str).collect();
    let answer = match (args.first().map(|flag| flag.to_ascii_lowercase()).as_deref(), args.get(1..)) {
        (Some("-confkey"), Some(["fs.defaultFS"])) => cluster()?.url().to_owned(),
        (Some("-confkey"), Some([key])) => {
            let default = catalog::default_of(key);
            config.get(key).or(default).with_context(|| format!("Configuration {key} is missing."))?.to_owned()
        }
        (Some("-nnrpcaddresses"), Some([])) => cluster()?.namenodes().collect::<Vec<_>>().join("\n"),
        (Some("-namenodes"), Some([])) => {
            let cluster = cluster()?;
            let hosts = cluster.namenodes().map(|address| address.rsplit_once(':').map_or(address, |(host, _)| host));
            hosts.collect::<Vec<_>>().join(" ")
        }
        _ => bail!(USAGE),
    };
    crate::output::print(answer + "\n")
}
