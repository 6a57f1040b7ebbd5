//! A datanode's standing with one namenode: it registers, reports, and carries out orders.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dfs_protocol::reports::{self, CopyOutcome, FullReport, Heartbeat, Order, Orders, Registration, Report, Welcome};
use dfs_protocol::{Error, ErrorKind, Result, group};
use serde::Serialize;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::Shared;
use crate::store::Feed;

/// The pause before trying a namenode again. It is short because a namenode serves reads only once nodes are back.
const RETRY_PAUSE: Duration = Duration::from_millis(100);
const REFUSED_PAUSE: Duration = Duration::from_secs(2);
/// How long a namenode may take over a call, beyond holding a heartbeat.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// A call that got no answer is repeated this often before the node starts over, which costs a full report.
const ATTEMPTS: usize = 3;
/// Routine changes gather for this long. Nothing waits for them: a namenode trusts the pipelines that it logged.
const GATHER: Duration = Duration::from_millis(100);

/// How a datanode stands with a namenode.
#[derive(Clone, Debug)]
pub enum Standing {
    /// The first attempt is under way.
    Trying,
    Failed,
    /// The namenode has had a full report.
    Registered {
        leads: bool,
    },
    /// It serves another cluster, or does not trust this node.
    Refused(Error),
}

/// Keeps a link to each of the `namenodes`, and to every other member of their group. It never returns.
pub async fn keep_links(shared: Arc<Shared>, namenodes: watch::Sender<Vec<String>>) {
    let (mut wanted, mut links) = (namenodes.subscribe(), HashMap::new());
    let start = |namenode: &String| {
        AbortOnDropHandle::new(tokio::spawn(Link { shared: shared.clone(), namenode: namenode.clone() }.run()))
    };
    tokio::join!(group::follow(shared.http.clone(), namenodes), async {
        loop {
            let addresses = wanted.borrow_and_update().clone();
            links.retain(|address, _| addresses.contains(address));
            shared.standings.send_modify(|standings| standings.retain(|address, _| addresses.contains(address)));
            for address in addresses {
                links.entry(address).or_insert_with_key(start);
            }
            if wanted.changed().await.is_err() {
                return;
            }
        }
    });
}

struct Link {
    shared: Arc<Shared>,
    namenode: String,
}

struct Session<'a> {
    link: &'a Link,
    welcome: Welcome,
    feed: Arc<Feed>,
    /// The namenode's term as a leader, once this node refuses orders from earlier ones.
    term: watch::Sender<Option<u64>>,
}

impl Link {
    async fn run(self) {
        let mut last_error = None;
        loop {
            let Err(error) = self.serve(&mut last_error).await;
            let error = error.context(format_args!("namenode {}", self.namenode));
            if last_error.as_ref() != Some(&error) {
                tracing::warn!("{error}; trying again");
            }
            let refused = matches!(error.kind(), ErrorKind::IllegalArgument | ErrorKind::AccessControl);
            self.stand(if refused { Standing::Refused(error.clone()) } else { Standing::Failed });
            last_error = Some(error);
            sleep(if refused { REFUSED_PAUSE } else { RETRY_PAUSE }).await;
        }
    }

    fn stand(&self, standing: Standing) {
        self.shared.standings.send_modify(|standings| drop(standings.insert(self.namenode.clone(), standing)));
    }

    async fn serve(&self, last_error: &mut Option<Error>) -> Result<!> {
        let cluster = self.shared.identity.lock().cluster;
        let registration = Registration { node: self.shared.node.clone(), cluster, load: self.shared.load() };
        let welcome: Welcome = self.shared.http.json(self.post(reports::REGISTER, &registration, CALL_TIMEOUT)).await?;
        let shared = self.shared.clone();
        spawn_blocking(move || shared.identity.lock().join(welcome.cluster)).await??;
        welcome.secret.iter().for_each(|secret| self.shared.guard.adopt(secret.clone()));
        let secret = self.shared.guard.secret().ok_or_else(|| Error::illegal("this datanode needs --secret-file"))?;
        self.shared.server.set_key(secret.block_key());
        *last_error = None;

        let feed = self.shared.server.store.subscribe();
        let session = Session { link: self, welcome, feed, term: watch::Sender::new(None) };
        session.learn(session.welcome.term).await?;
        let ended = tokio::select! { ended = session.report() => ended, ended = session.obey() => ended };
        // A deletion from this session must not land after the next one has reported the replica.
        drop(self.shared.deleting.lock().await);
        ended
    }

    fn post(&self, path: &str, body: &impl Serialize, timeout: Duration) -> reqwest::RequestBuilder {
        self.shared.http.post(&self.namenode, path).json(body).timeout(timeout)
    }
}

impl Session<'_> {
    async fn call(&self, path: &str, body: &(impl Serialize + Sync)) -> Result<bytes::Bytes> {
        let mut attempts = 0;
        loop {
            let request = self.link.post(path, body, self.welcome.pulse + CALL_TIMEOUT);
            attempts += 1;
            match async { Ok::<_, Error>(self.link.shared.http.send(request).await?.bytes().await?) }.await {
                Err(error) if error.kind() == ErrorKind::Disconnected && attempts < ATTEMPTS => {}
                answer => return answer,
            }
        }
    }

    async fn learn(&self, term: Option<u64>) -> Result<()> {
        let shared = self.link.shared.clone();
        if let Some(term) = term.filter(|term| shared.server.store.raise_term(*term)) {
            spawn_blocking(move || shared.identity.lock().record_term(term)).await?;
        }
        self.term.send_if_modified(|known| std::mem::replace(known, term) != term);
        Ok(())
    }

    /// Lists all replicas at first and in each new term, and otherwise those that change.
    async fn report(&self) -> Result<!> {
        let (shared, mut terms, mut sequence) = (&self.link.shared, self.term.subscribe(), 0);
        let mut full = Some(FullReport { term: *terms.borrow_and_update() });
        loop {
            let (changed, mut copies) = self.feed.take();
            let mut blocks = Vec::from_iter(changed);
            if full.is_some() {
                blocks.extend(shared.server.store.blocks());
                // In order of id, the namenode finds them close together.
                blocks.sort_unstable();
            }
            let pages = blocks.len().div_ceil(reports::REPORT_PAGE).max(1);
            for (page, blocks) in (1..=pages).zip(blocks.chunks(reports::REPORT_PAGE).chain([&[][..]])) {
                let mut changes = shared.server.store.describe(blocks);
                changes.copies = std::mem::take(&mut copies);
                sequence += 1;
                let (session, completes) = (self.welcome.session, full.filter(|_| page == pages));
                self.call(reports::REPORT, &Report { session, sequence, load: shared.load(), changes, completes })
                    .await?;
            }
            if let Some(FullReport { term }) = full.take() {
                self.link.stand(Standing::Registered { leads: term.is_some() });
            }
            tokio::select! {
                _ = terms.changed() => full = terms.borrow_and_update().map(|term| FullReport { term: Some(term) }),
                () = self.feed.news.notified() => drop(timeout(GATHER, self.feed.urgent.notified()).await),
            }
        }
    }

    async fn obey(&self) -> Result<!> {
        let mut batch = 0;
        loop {
            let (session, load, term) = (self.welcome.session, self.link.shared.load(), *self.term.borrow());
            let answer = self.call(reports::HEARTBEAT, &Heartbeat { session, load, term, batch }).await?;
            let orders: Orders = serde_json::from_slice(&answer)?;
            self.learn(orders.term).await?;
            batch = orders.batch;
            if let (Some(term), false) = (orders.term, orders.orders.is_empty()) {
                self.carry_out(orders.orders, term).await?;
            }
        }
    }

    async fn carry_out(&self, orders: Vec<Order>, term: u64) -> Result<()> {
        let (shared, feed, cluster) = (self.link.shared.clone(), self.feed.clone(), self.welcome.cluster);
        let (namenode, deleting) = (self.link.namenode.clone(), shared.deleting.clone().lock_owned().await);
        let mut work = spawn_blocking(move || {
            let (_deleting, store) = (deleting, &shared.server.store);
            for order in orders {
                match order {
                    Order::Delete(block) => {
                        if let Err(error) = store.delete(block, term) {
                            tracing::warn!("namenode {namenode} may not delete {block}: {error}");
                        }
                    }
                    Order::Recheck(block) => feed.changed(block),
                    Order::Verify(block) => store.verify(block, |_| true),
                    Order::Copy { block, targets } => {
                        let feed = feed.clone();
                        shared.server.spawn(move |server| {
                            let copied = server.copy(cluster, block, &targets);
                            let stored =
                                copied.inspect_err(|error| tracing::warn!("cannot copy {block}: {error}")).is_ok();
                            feed.copied(CopyOutcome { block, stored });
                        });
                    }
                }
            }
            store.reclaim();
        });
        loop {
            match timeout(self.welcome.pulse, &mut work).await {
                Ok(done) => return Ok(done?),
                // No heartbeat goes out meanwhile, so a report shows that the node is alive.
                Err(_) => self.feed.hurry(),
            }
        }
    }
}
