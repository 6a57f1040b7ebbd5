//! Carries a request to whichever namenode leads.

use std::time::Duration;

use dfs_client::{Credentials, FileSystem};
use dfs_protocol::http::{MAX_LIMIT, Page};
use dfs_protocol::{Config, ErrorKind, Result, http};
use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;

/// How long a namenode may take over an answer that needs no copying.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Remote {
    pub fs: FileSystem,
    http: http::Client,
}

impl Remote {
    /// The cluster that `path` names, or else the default one.
    pub fn new(path: Option<&str>, config: &Config) -> Result<Self> {
        let url = path.filter(|path| path.contains("://"));
        let fs = FileSystem::new(url, config, Credentials::from_env())?;
        Ok(Self { http: http::Client::new(fs.credentials()), fs })
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        Ok(self.send(Method::GET, route, |request| request.timeout(PATIENCE)).await?.json().await?)
    }

    /// The items of every page of a list.
    pub async fn list<T: DeserializeOwned>(&self, route: &str) -> Result<Vec<T>> {
        let (mut all, mut after) = (Vec::new(), None);
        loop {
            let paged = |get: RequestBuilder| get.query(&[("limit", MAX_LIMIT)]).query(&[("after", &after)]);
            let page: Page<T> = self.send(Method::GET, route, |get| paged(get).timeout(PATIENCE)).await?.json().await?;
            all.extend(page.items);
            after = page.next;
            if after.is_none() {
                return Ok(all);
            }
        }
    }

    /// `complete` adds the query or the body.
    pub async fn send(
        &self,
        method: Method,
        route: &str,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let mut addresses: Vec<_> = self.fs.namenodes().map(str::to_owned).collect();
        let first = self.http.quickest(&addresses).await;
        addresses.rotate_left(first);
        let mut namenodes = addresses.iter().peekable();
        loop {
            let address = namenodes.next().expect("a cluster has a namenode");
            let outcome = self.http.send(complete(self.http.request(method.clone(), address, route))).await;
            let elsewhere = |kind| matches!(kind, ErrorKind::Standby | ErrorKind::Unreachable);
            if namenodes.peek().is_none() || !outcome.as_ref().is_err_and(|error| elsewhere(error.kind())) {
                return outcome;
            }
        }
    }
}
