//! From a URL and the settings to the addresses of a cluster's namenodes.

use dfs_protocol::{Config, Error, Result};

use crate::Location;

const DEFAULT_PORT: u16 = 8020;

/// The `HOST:PORT` of each namenode of the cluster that `url` names. See [`FileSystem::new`](crate::FileSystem::new).
pub fn namenode_addresses(url: Option<&str>, config: &Config) -> Result<Vec<String>> {
    behind(&authority(url, config)?, config)
}

/// The authority in `url`, or else that of the default cluster.
pub(crate) fn authority(url: Option<&str>, config: &Config) -> Result<String> {
    let configured = config.get("fs.defaultFS").or(config.get("fs.default.name"));
    for url in [url, configured].into_iter().flatten() {
        match url.trim() {
            "" => {}
            url if !url.contains('/') => return Ok(url.to_owned()),
            url => match Location::parse(url)? {
                Location::Cluster { authority: Some(authority), .. } => return Ok(authority),
                Location::Cluster { authority: None, .. } => {}
                Location::Local(_) => return Err(Error::illegal(format!("{url} is the local disk, not a cluster"))),
            },
        }
    }
    authority(Some(&Config::default().value::<String>("fs.defaultFS")?), config)
}

/// The addresses behind a nameservice or a list of hosts.
pub(crate) fn behind(authority: &str, config: &Config) -> Result<Vec<String>> {
    let key = format!("dfs.namenode.rpc-address.{authority}");
    let member = |id| {
        let key = format!("{key}.{id}");
        with_port(config.get(&key).ok_or_else(|| Error::illegal(format!("nameservice {authority} lacks {key}")))?)
    };
    let group: Vec<_> = config.list(&format!("dfs.ha.namenodes.{authority}")).map(member).collect::<Result<_>>()?;
    if group.is_empty() { config.get(&key).unwrap_or(authority).split(',').map(with_port).collect() } else { Ok(group) }
}

fn with_port(address: &str) -> Result<String> {
    let address = address.trim().to_ascii_lowercase();
    match address.rsplit_once(':').filter(|_| !address.ends_with(']')) {
        Some((host, port)) if !host.is_empty() && port.parse::<u16>().is_ok() => Ok(address),
        None if !address.is_empty() => Ok(format!("{address}:{DEFAULT_PORT}")),
        _ => Err(Error::illegal(format!("{address:?} is not a namenode's HOST:PORT"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_wins_over_the_default_which_may_be_a_nameservice() {
        let config = Config::from_iter([
            ("fs.defaultFS", "hdfs://Prod/"),
            ("dfs.ha.namenodes.Prod", "one, two"),
            ("dfs.namenode.rpc-address.Prod.one", "a:1"),
            ("dfs.namenode.rpc-address.Prod.two", "b"),
        ]);
        let resolve = |url| namenode_addresses(url, &config).unwrap();
        assert_eq!(resolve(None), ["a:1", "b:8020"]);
        assert_eq!(resolve(Some("hdfs:///x")), resolve(None));
        assert_eq!(resolve(Some("hdfs://c:3,[::1]/x")), ["c:3", "[::1]:8020"]);
        assert_eq!(resolve(Some("c:3")), ["c:3"]);
        assert_eq!(namenode_addresses(None, &Config::default()).unwrap(), ["127.0.0.1:8020"]);
    }

    #[test]
    fn what_names_no_namenode_is_refused() {
        let config = Config::default().with("dfs.ha.namenodes.ns", "one");
        for url in ["hdfs://a:port", "hdfs://a:1,", "hdfs://:1", "file:///", "hdfs://ns"] {
            assert!(namenode_addresses(Some(url), &config).is_err(), "{url}");
        }
    }
}
