//! Carries an HTTP request to whichever namenode's coordinator leads. Workers and submitters both use it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dfs_client::namenode_addresses;
use dfs_protocol::{Config, Error, ErrorKind, Result, http};
use reqwest::{Method, RequestBuilder, Response};

pub(crate) struct Link {
    addresses: Vec<String>,
    leader: AtomicUsize,
    http: reqwest::Client,
}

impl Link {
    pub fn new(url: Option<&str>, config: &Config) -> Result<Self> {
        Ok(Self { addresses: namenode_addresses(url, config)?, leader: AtomicUsize::new(0), http: http::client() })
    }

    /// Asks each namenode at most once, and goes on to the next only when the request is known to have done nothing.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        fill: impl Fn(RequestBuilder) -> Result<RequestBuilder>,
    ) -> Result<Response> {
        let (first, count) = (self.leader.load(Relaxed), self.addresses.len());
        let mut refusal: Option<Error> = None;
        for index in (first..count).chain(0..first) {
            let request = self.http.request(method.clone(), format!("http://{}{path}", self.addresses[index]));
            match http::send(fill(request)?).await {
                Err(error) if error.kind() == ErrorKind::Standby => refusal = Some(error),
                Err(error) if error.kind() == ErrorKind::Unreachable => refusal = refusal.or(Some(error)),
                answer => {
                    let silent = answer.as_ref().is_err_and(|error| error.kind() == ErrorKind::Disconnected);
                    self.leader.store((index + usize::from(silent)) % count, Relaxed);
                    return answer;
                }
            }
        }
        Err(refusal.expect("a cluster has at least one namenode"))
    }
}
