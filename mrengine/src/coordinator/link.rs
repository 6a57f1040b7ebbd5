//! Carries an HTTP request to whichever namenode's coordinator leads. Workers and submitters both use it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dfs_client::FileSystem;
use dfs_protocol::{Error, ErrorKind, Result, http};
use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder, Response};

const UNKNOWN: usize = usize::MAX;

pub(crate) struct Link {
    addresses: Mutex<Vec<String>>,
    leader: AtomicUsize,
    http: http::Client,
}

impl Link {
    /// A link to the cluster of `fs`, which shows the same credentials.
    pub fn new(fs: &FileSystem) -> Self {
        let (addresses, http) = (fs.namenodes().map(str::to_owned).collect(), http::Client::new(fs.credentials()));
        Self { addresses: Mutex::new(addresses), leader: AtomicUsize::new(UNKNOWN), http }
    }

    pub fn set_addresses(&self, addresses: Vec<String>) {
        *self.addresses.lock() = addresses;
    }

    /// The cluster's URL, with the namenode that last answered first.
    pub fn url(&self) -> String {
        let mut addresses = self.addresses.lock().clone();
        let first = self.leader.load(Relaxed) % addresses.len();
        addresses.rotate_left(first);
        format!("hdfs://{}", addresses.join(","))
    }

    /// Asks each namenode at most once, and goes on to the next only when the request is known to have done nothing.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        fill: impl Fn(RequestBuilder) -> Result<RequestBuilder>,
    ) -> Result<Response> {
        let addresses = self.addresses.lock().clone();
        if self.leader.load(Relaxed) == UNKNOWN {
            self.leader.store(self.http.quickest(&addresses).await, Relaxed);
        }
        let (first, count) = (self.leader.load(Relaxed) % addresses.len(), addresses.len());
        let mut refusal: Option<Error> = None;
        for index in (first..count).chain(0..first) {
            let request = self.http.request(method.clone(), &addresses[index], path);
            match self.http.send(fill(request)?).await {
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
