//! Carries an HTTP request to whichever namenode's coordinator leads. Workers and submitters both use it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use dfs_client::FileSystem;
use dfs_protocol::{Error, ErrorKind, Result, http};
use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder, Response};

const UNKNOWN: usize = usize::MAX;
/// How often a namenode that owes an answer is asked for a sign of life, and how long it has to give one.
const PROBE: Duration = Duration::from_secs(2);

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
            let request = fill(self.http.request(method.clone(), &addresses[index], path))?;
            let outcome = tokio::select! {
                biased;
                outcome = self.http.send(request) => outcome,
                silence = self.hung(&addresses[index]), if count > 1 => Err(silence),
            };
            match outcome {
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

    /// Ends when the namenode stops answering. A hung one closes no connection, and a sound one may take long to plan.
    async fn hung(&self, address: &str) -> Error {
        loop {
            tokio::time::sleep(PROBE).await;
            let probe = self.http.get(address, "/healthz").timeout(PROBE).send().await;
            if probe.is_err_and(|error| error.is_timeout()) {
                return Error::new(ErrorKind::Disconnected, format!("{address} has stopped answering"));
            }
        }
    }
}
