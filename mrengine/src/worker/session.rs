//! The worker's end of the long poll. All that a session started ends with it, since the coordinator has given it up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dfs_protocol::Result;
use reqwest::Method;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::hosted_job::HostedJob;
use super::{Host, STOP_GRACE};
use crate::coordinator::orders::{Bulletin, NEWS_ROUTE, News, Order, Orders, POLL_ROUTE, Poll};
use crate::scheduler::WorkerId;

/// Attempts wait for room here, except to report progress.
const MAX_QUEUED_NEWS: usize = 256;
/// Twice as long as a poll is held. After that the coordinator may have hung, and another may lead.
const POLL_LIMIT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

struct Session {
    host: Arc<Host>,
    id: WorkerId,
    received: u64,
    news: mpsc::Sender<News>,
    _stops_herald: DropGuard,
}

/// Takes orders until `shutdown`, and then tells the coordinator not to wait for this worker.
pub(super) async fn attend(host: &Arc<Host>, shutdown: CancellationToken) {
    let mut session = None;
    shutdown.run_until_cancelled(take_orders(host, &mut session)).await;
    if let Some(id) = session.take().map(|session| session.id) {
        let _ = post(host, &Bulletin { session: id, news: vec![News::Leaving] }, STOP_GRACE).await;
    }
}

async fn take_orders(host: &Arc<Host>, session: &mut Option<Session>) {
    let (mut last_heard, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        match poll(host, session.as_ref()).await {
            Ok(Orders { session: id, orders }) => {
                session.take_if(|session| session.id != id);
                let session = session.get_or_insert_with(|| Session::begin(host, id));
                orders.into_iter().for_each(|order| session.obey(order));
                (last_heard, pause) = (Instant::now(), FIRST_PAUSE);
            }
            Err(error) => {
                if session.take_if(|_| last_heard.elapsed() > host.dead_after).is_some() {
                    tracing::warn!("worker {} ends its tasks, as no coordinator answers: {error}", host.node.address);
                }
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(2 * pause);
            }
        }
    }
}

async fn poll(host: &Host, session: Option<&Session>) -> Result<Orders> {
    let received = session.map_or(0, |session| session.received);
    let poll = Poll { node: host.node.clone(), session: session.map(|session| session.id), received };
    let limit = host.dead_after.min(POLL_LIMIT);
    let answer = host.coordinator.send(Method::POST, POLL_ROUTE, |post| Ok(post.json(&poll).timeout(limit)));
    Ok(answer.await?.json().await?)
}

async fn post(host: &Host, bulletin: &Bulletin, limit: Duration) -> Result<()> {
    host.coordinator.send(Method::POST, NEWS_ROUTE, |post| Ok(post.json(bulletin).timeout(limit))).await.map(drop)
}

/// Posts news in order, each bulletin until it has arrived.
async fn herald(host: Arc<Host>, session: WorkerId, mut queue: mpsc::Receiver<News>) {
    let mut bulletin = Bulletin { session, news: Vec::new() };
    while queue.recv_many(&mut bulletin.news, MAX_QUEUED_NEWS).await > 0 {
        while post(&host, &bulletin, host.dead_after).await.is_err() {
            sleep(LONGEST_PAUSE).await;
        }
        bulletin.news.clear();
    }
}

impl Session {
    fn begin(host: &Arc<Host>, id: WorkerId) -> Self {
        let ((news, queue), over) = (mpsc::channel(MAX_QUEUED_NEWS), CancellationToken::new());
        tokio::spawn(over.clone().run_until_cancelled_owned(herald(host.clone(), id, queue)));
        host.registered.send_replace(true);
        Self { host: host.clone(), id, received: 0, news, _stops_herald: over.drop_guard() }
    }

    fn obey(&mut self, order: Order) {
        self.received += 1;
        let mut jobs = self.host.jobs.lock();
        match order {
            Order::Prepare(brief) => drop(jobs.insert(brief.id, HostedJob::new(&self.host, brief, self.news.clone()))),
            Order::Start(id, spec) => jobs.get(&id).into_iter().for_each(|job| job.start((*spec).clone())),
            Order::Stop(id, attempt) => jobs.get(&id).into_iter().for_each(|job| job.stop(attempt)),
            Order::Fetch(id, outputs) => jobs.get(&id).into_iter().for_each(|job| job.announce(&outputs)),
            Order::Forget(id) => jobs.remove(&id).into_iter().for_each(|job| job.end()),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.host.jobs.lock().drain().for_each(|(_, job)| job.end());
    }
}
