//! Carries each call to whichever of a cluster's namenodes leads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use dfs_protocol::group::{leader_named_by, standby};
use dfs_protocol::proto::{GetHaServiceStateRequest, GetHaServiceStateResponse, HaServiceState};
use dfs_protocol::rpc::{Credentials, Method, NAMENODE_PROTOCOL, RpcClient};
use dfs_protocol::{Error, ErrorKind, Result};
use futures_util::future::select_all;
use parking_lot::RwLock;
use tokio::time::sleep;

use crate::backoff::Backoff;
use crate::settings::Settings;

/// How long one namenode may stay silent when there are others to ask, and when there are none.
const GROUP_TIMEOUT: Duration = Duration::from_secs(15);
const SINGLE_TIMEOUT: Duration = Duration::from_secs(60);
/// After this long without an answer, the others are asked whether one of them leads.
const SUSPICION: Duration = Duration::from_secs(1);
/// How many addresses a client takes from the namenodes' word.
const MAX_LEARNT: usize = 64;

/// What all the users of one group of namenodes learn together.
#[derive(Debug, Default)]
pub(crate) struct Group {
    /// The addresses that the user gave.
    pub addresses: Vec<String>,
    /// Those, and then the leaders that followers have named. It only grows, so an index stays good.
    known: RwLock<Vec<String>>,
    leader: AtomicUsize,
    has_answered: AtomicBool,
}

impl Group {
    pub(crate) fn new(addresses: Vec<String>) -> Arc<Self> {
        Arc::new(Self { known: addresses.clone().into(), addresses, ..Self::default() })
    }

    /// The index of `address`, unless it is new and too many have been learnt.
    pub(crate) fn learn(&self, address: &str) -> Option<usize> {
        let mut known = self.known.write();
        known.iter().position(|known| known == address).or_else(|| {
            (known.len() < self.addresses.len() + MAX_LEARNT).then(|| known.push(address.to_owned()))?;
            Some(known.len() - 1)
        })
    }

    fn len(&self) -> usize {
        self.known.read().len()
    }
}

/// One user's connections to a group.
#[derive(Debug)]
pub(crate) struct Namenodes {
    pub credentials: Credentials,
    group: Arc<Group>,
    /// For the first of the group's known addresses, in their order.
    clients: RwLock<Vec<Arc<RpcClient>>>,
    patience: Duration,
}

impl Namenodes {
    pub(crate) fn new(group: Arc<Group>, credentials: Credentials, settings: &Settings) -> Self {
        let timeout = if group.addresses.len() > 1 { GROUP_TIMEOUT } else { SINGLE_TIMEOUT };
        let first = RpcClient::new(&group.addresses[0], NAMENODE_PROTOCOL, credentials.clone())
            .with_timeout(settings.rpc_timeout.unwrap_or(timeout));
        Self { credentials, group, clients: vec![Arc::new(first)].into(), patience: settings.failover_timeout }
    }

    fn client(&self, index: usize) -> Arc<RpcClient> {
        if let Some(client) = self.clients.read().get(index) {
            return client.clone();
        }
        let mut clients = self.clients.write();
        for address in &self.group.known.read()[clients.len()..] {
            let sibling = clients[0].sibling(address);
            clients.push(sibling.into());
        }
        clients[index].clone()
    }

    /// Makes a call. Every try has the same id, so it takes effect once.
    ///
    /// A group that has never answered gets one try per namenode. One that has is given time to elect or restart.
    pub(crate) async fn call<M: Method>(&self, request: &M) -> Result<M::Response> {
        let (id, mut retry, mut backoff) = (self.clients.read()[0].next_id(), 0, Backoff::new(self.patience));
        loop {
            let (mut next, mut failures) = (Some(self.group.leader.load(Relaxed)), Vec::new());
            while let Some(index) = next {
                let client = self.client(index);
                let outcome = tokio::select! {
                    biased;
                    outcome = client.call_as(id, retry, request) => outcome,
                    leader = self.other_leader(index), if self.group.len() > 1 => Err(standby(Some(leader.address()))),
                };
                retry += 1;
                let kind = outcome.as_ref().err().map(Error::kind);
                self.group.has_answered.fetch_or(!kind.is_some_and(is_silence), Relaxed);
                let error = match outcome {
                    Err(error) if is_silence(error.kind()) || is_not_now(error.kind()) => error,
                    outcome => {
                        self.group.leader.store(index, Relaxed);
                        return outcome;
                    }
                };
                let named = leader_named_by(&error).and_then(|leader| self.group.learn(leader));
                failures.push((client, error));
                let mut candidates = named.into_iter().chain(index..self.group.len()).chain(0..index);
                next =
                    candidates.find(|next| failures.iter().all(|(tried, _)| !Arc::ptr_eq(tried, &self.client(*next))));
            }
            if !(self.group.has_answered.load(Relaxed) && backoff.pause().await) {
                return Err(give_up(&failures));
            }
        }
    }

    /// Waits until some namenode but the `silent` one says that it leads. One that has hung closes no connection.
    async fn other_leader(&self, silent: usize) -> Arc<RpcClient> {
        sleep(SUSPICION).await;
        let watch = |client: Arc<RpcClient>| async move {
            let active = |answer: GetHaServiceStateResponse| answer.state() == HaServiceState::Active;
            while !client.call(&GetHaServiceStateRequest {}).await.is_ok_and(active) {
                sleep(SUSPICION / 4).await;
            }
            client
        };
        let others = (0..self.group.len()).filter(|index| *index != silent);
        select_all(others.map(|index| Box::pin(watch(self.client(index))))).await.0
    }
}

fn is_silence(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Unreachable | ErrorKind::Disconnected)
}

fn is_not_now(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::Standby | ErrorKind::Retriable)
}

fn give_up(failures: &[(Arc<RpcClient>, Error)]) -> Error {
    let causes: Vec<_> = failures.iter().map(|(client, error)| format!("{}: {error}", client.address())).collect();
    let causes = causes.join("; at ");
    match failures.iter().map(|(_, error)| error.kind()).find(|kind| *kind != ErrorKind::Unreachable) {
        Some(kind) => Error::new(kind, format!("no service from the namenode at {causes}")),
        None => Error::new(
            ErrorKind::Unreachable,
            format!(
                "cannot reach the namenode at {causes}\n  \
                 start one with `dfs cluster --dir DIR`, or name another with DFS_URL"
            ),
        ),
    }
}
