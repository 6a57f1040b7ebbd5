//! The handle on a cluster: whom it acts as, and how it reads paths. Its operations are in the modules below.

mod attributes;
mod checksum;
mod listing;
mod namespace;
mod trash;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

pub use attributes::XAttrMode;
pub use checksum::{ChecksumMode, FileChecksum};
use dfs_protocol::rpc::{Credentials, Method};
use dfs_protocol::{Config, Error, Result};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::datanodes::Datanodes;
use crate::namenodes::{Group, Namenodes};
use crate::settings::Settings;
use crate::{Location, ServerDefaults, addresses, path};

/// For how many users [`FileSystem::as_user`] keeps a connection.
const MAX_REMEMBERED_USERS: usize = 64;

/// A dfs or HDFS cluster, as one user sees it. Clones are cheap and share their connections.
///
/// A path is absolute, relative to the [working directory](Self::working_directory), or a full URL of this cluster.
///
/// ```
#[doc = include_str!("../../doc/file_system.rs")]
/// ```
#[derive(Clone)]
pub struct FileSystem {
    cluster: Arc<Cluster>,
    namenodes: Arc<Namenodes>,
    working_directory: Arc<str>,
}

/// What does not depend on the user.
struct Cluster {
    url: String,
    config: Config,
    settings: Settings,
    group: Arc<Group>,
    datanodes: Datanodes,
    defaults: OnceCell<ServerDefaults>,
    users: Mutex<HashMap<String, Arc<Namenodes>>>,
}

impl FileSystem {
    /// The cluster at `url`, with the settings and the user that the environment gives. Fails if it does not answer.
    pub async fn connect(url: &str) -> Result<Self> {
        let fs = Self::new(Some(url), &Config::load([])?, Credentials::from_env())?;
        fs.server_defaults().await?;
        Ok(fs)
    }

    /// The cluster at `url`, which is dialled at the first operation.
    ///
    /// `url` is `hdfs://HOST:PORT`, `hdfs://A:PORT,B:PORT,C:PORT` or `hdfs://NAMESERVICE`; the scheme may be left out.
    /// Without a host it stands for `fs.defaultFS`, or else `127.0.0.1:8020`.
    pub fn new(url: Option<&str>, config: &Config, credentials: Credentials) -> Result<Self> {
        let authority = addresses::authority(url, config)?;
        let settings = Settings::new(config)?;
        let addresses = addresses::behind(&authority, config)?;
        let credentials =
            credentials.for_cluster(&Vec::from_iter(addresses.iter().chain([&authority]).map(String::as_str)))?;
        let cluster = Arc::new(Cluster {
            url: format!("hdfs://{authority}"),
            config: config.clone(),
            group: Group::new(addresses),
            datanodes: Datanodes::new(settings.use_datanode_hostname, credentials.tls().cloned()),
            settings,
            defaults: OnceCell::new(),
            users: Mutex::default(),
        });
        Ok(Self::at_home(cluster.log_in(credentials), cluster))
    }

    fn at_home(namenodes: Arc<Namenodes>, cluster: Arc<Cluster>) -> Self {
        let working_directory = cluster.home_of(&namenodes.credentials.user).into();
        Self { cluster, namenodes, working_directory }
    }

    /// The same cluster as another user, in that user's home directory. A dfs namenode grants this only to its own
    /// OS user and to nodes; a token keeps its owner. Connections are kept, so calling it for each request costs little.
    #[must_use]
    pub fn as_user(&self, user: &str) -> Self {
        let mut users = self.cluster.users.lock();
        if users.len() >= MAX_REMEMBERED_USERS {
            users.retain(|name, _| name == user);
        }
        let namenodes =
            users.entry(user.to_owned()).or_insert_with(|| self.cluster.log_in(self.credentials().as_user(user)));
        Self::at_home(namenodes.clone(), self.cluster.clone())
    }

    /// The same cluster and user, with relative paths starting from `directory`.
    #[must_use]
    pub fn with_working_directory(&self, directory: &str) -> Self {
        Self { working_directory: self.absolute(directory).into(), ..self.clone() }
    }

    /// `hdfs://` and the cluster's name, with no path.
    pub fn url(&self) -> &str {
        &self.cluster.url
    }

    /// The `HOST:PORT` of each namenode.
    pub fn namenodes(&self) -> impl Iterator<Item = &str> {
        self.cluster.group.addresses.iter().map(String::as_str)
    }

    /// Tells this handle and its clones of another member of the cluster's group, to try when the others fail.
    pub fn add_namenode(&self, address: &str) {
        self.cluster.group.learn(address);
    }

    /// The user that operations act as.
    pub fn user(&self) -> &str {
        &self.namenodes.credentials.user
    }

    /// What it shows to the cluster.
    pub fn credentials(&self) -> &Credentials {
        &self.namenodes.credentials
    }

    /// The settings that this was made with.
    pub fn config(&self) -> &Config {
        &self.cluster.config
    }

    /// `/user/NAME`. It need not exist.
    pub fn home_directory(&self) -> String {
        self.cluster.home_of(self.user())
    }

    /// Where relative paths start: at first, the home directory.
    pub fn working_directory(&self) -> &str {
        &self.working_directory
    }

    /// The mode bits that new files and directories lack.
    pub fn umask(&self) -> u16 {
        self.settings().umask
    }

    /// The absolute, normalised form of `path`. A URL of another cluster is an error.
    pub fn resolve(&self, path: &str) -> Result<String> {
        Ok(self.absolute(&self.strip_url(path)?))
    }

    fn absolute(&self, path: &str) -> String {
        path::normalize(&path::join(if path.starts_with('/') { "" } else { self.working_directory() }, path))
    }

    /// The path in `url`, which must not name another cluster.
    pub(crate) fn strip_url(&self, url: &str) -> Result<String> {
        let is_ours = |authority: &str| {
            let addresses = addresses::behind(authority, self.config());
            addresses.is_ok_and(|addresses| addresses.iter().all(|one| self.cluster.group.addresses.contains(one)))
        };
        match Location::parse(url)? {
            Location::Cluster { authority, path } if authority.as_deref().is_none_or(is_ours) => Ok(path),
            _ => Err(Error::illegal(format!("Wrong FS: {url}, expected: {}", self.url()))),
        }
    }

    /// Makes any call of Hadoop's `ClientProtocol`, with failover and retries. Paths in it must be absolute.
    pub async fn call<M: Method>(&self, request: &M) -> Result<M::Response> {
        self.namenodes.call(request).await
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.cluster.settings
    }

    pub(crate) fn datanodes(&self) -> &Datanodes {
        &self.cluster.datanodes
    }
}

impl Cluster {
    fn log_in(&self, credentials: Credentials) -> Arc<Namenodes> {
        Arc::new(Namenodes::new(self.group.clone(), credentials, &self.settings))
    }

    fn home_of(&self, user: &str) -> String {
        path::join(&self.settings.home_prefix, user)
    }
}

impl fmt::Debug for FileSystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileSystem").field("url", &self.url()).field("user", &self.user()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_resolve_against_the_home_directory_and_stay_on_this_cluster() {
        let fs = FileSystem::new(Some("hdfs://a:1,b"), &Config::default(), Credentials::user("etl")).unwrap();
        assert_eq!(fs.resolve("x/../y/").unwrap(), "/user/etl/y");
        assert_eq!(fs.as_user("web").resolve(".").unwrap(), "/user/web");
        assert_eq!(fs.with_working_directory("/tmp").resolve("x").unwrap(), "/tmp/x");
        assert_eq!(fs.resolve("hdfs://b:8020/x").unwrap(), "/x");
        assert!(fs.resolve("hdfs://c:1/x").is_err() && fs.resolve("file:///x").is_err());
    }
}
