//! The HTTP routes that datanodes call.

use std::time::Instant;

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use dfs_protocol::http::FromNode;
use dfs_protocol::reports::{self, Heartbeat, Orders, Registration, Report, Session, Welcome};
use dfs_protocol::{Error, Peer, Result};

use super::Cluster;

impl Cluster {
    /// The routes, for the namenode's port.
    pub fn routes(&self) -> Router {
        Router::new()
            .route(reports::REGISTER, post(register))
            .route(reports::HEARTBEAT, post(heartbeat))
            .route(reports::REPORT, post(report))
            .with_state(self.clone())
    }
}

async fn register(
    State(cluster): State<Cluster>,
    _: FromNode,
    peer: Peer,
    Json(it): Json<Registration>,
) -> Result<Json<Welcome>> {
    let ours = cluster.0.id;
    if let Some(theirs) = it.cluster.filter(|theirs| *theirs != ours) {
        return Err(Error::illegal(format!(
            "the datanode's blocks belong to cluster {theirs}, but this namenode serves cluster {ours}. No block has \
             been touched. Start the namenode on its old directory or restore a backup of it; or, to give those blocks \
             up, start the datanode on an empty directory"
        )));
    }
    let mut state = cluster.state();
    let session = state.register(it.node, it.load, Instant::now())?;
    cluster.0.heard.notify_waiters();
    let secret = cluster.0.guard.secret().filter(|_| peer.is_server_user());
    Ok(Json(Welcome { cluster: ours, secret, session, pulse: state.pulse(), term: state.term() }))
}

async fn heartbeat(State(cluster): State<Cluster>, _: FromNode, Json(beat): Json<Heartbeat>) -> Result<Json<Orders>> {
    let (wake, deadline) = {
        let (mut state, now) = (cluster.state(), Instant::now());
        let slot = state.hear(beat.session, beat.load, now)?;
        let deadline = now + state.pulse();
        let node = state.node_mut(slot);
        (node.polls, node.hung_up) = (node.polls + 1, false);
        (node.wake.clone(), deadline)
    };
    let mut poll = Poll { cluster: &cluster, session: beat.session, answered: false };
    cluster.0.heard.notify_waiters();
    loop {
        let woken = wake.notified();
        let orders = cluster.state().orders(&beat)?;
        if !orders.orders.is_empty() || orders.term != beat.term || Instant::now() >= deadline {
            poll.answered = true;
            return Ok(Json(orders));
        }
        let _ = tokio::time::timeout_at(deadline.into(), woken).await;
    }
}

/// A heartbeat that is being held. It is dropped unanswered when its connection closes, which tells of a killed
/// datanode long before its silence would.
struct Poll<'a> {
    cluster: &'a Cluster,
    session: Session,
    answered: bool,
}

impl Drop for Poll<'_> {
    fn drop(&mut self) {
        let mut state = self.cluster.state();
        if let Ok(slot) = state.session(self.session) {
            let node = state.node_mut(slot);
            node.polls -= 1;
            node.hung_up = !self.answered && node.polls == 0;
        }
    }
}

async fn report(State(cluster): State<Cluster>, _: FromNode, Json(report): Json<Report>) -> Result<()> {
    cluster.0.log.local(|namespace| cluster.state().receive(namespace, &report, Instant::now()))?;
    cluster.0.heard.notify_waiters();
    Ok(())
}
