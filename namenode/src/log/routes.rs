//! The routes that members call on each other.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Query, State};
use axum::routing::post;
use axum::{Json, Router};
use dfs_protocol::http::FromNode;
use dfs_protocol::{Error, ErrorKind, Result};
use futures_util::StreamExt;
use openraft::raft::StreamAppendResult;
use openraft::{Snapshot, Vote};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::journal::Health;
use super::network::{self, Addressee, Greeting, Message, Sender, decode, encode};
use super::types::{Types, snapshot_meta};
use super::{Log, MAX_IN_FLIGHT, failure, stopped};
use crate::store::Image;
use crate::store::disk::{self, File};

const MAX_MESSAGE: usize = 2 * MAX_IN_FLIGHT;
/// How long the sender of an image may fall silent.
const SILENCE: Duration = Duration::from_secs(10);

impl Log {
    pub fn routes(&self) -> Router {
        Router::new()
            .route(network::MESSAGE, post(message))
            .route(network::IMAGE, post(image))
            .route(network::GREETING, post(greeting))
            .with_state(self.clone())
    }

    fn check(&self, to: Addressee) -> Result<()> {
        let options = &self.0.options;
        if to.cluster == options.cluster {
            return (to.member == options.member).then_some(()).ok_or_else(|| Error::illegal("that member is gone"));
        }
        // It has lost its directory and was started without its peers. Clients must not take it for their cluster.
        if self.is_alone() && self.local(|namespace| namespace.block_count() == 0) {
            let _ = self.0.claimed.set(Error::illegal(format!(
                "this namenode has formatted a cluster of its own, but its address belongs to a member of cluster {}. \
                 Empty its directory, and start it with --peers",
                to.cluster
            )));
        }
        Err(Error::illegal(format!("this namenode serves cluster {}", options.cluster)))
    }

    /// Stores an image in a file that has no name, and checks it.
    async fn receive(&self, body: Body) -> Result<Image> {
        let dir = self.0.options.dir.clone();
        let file: Arc<dyn File> = spawn_blocking(move || disk::nameless(&*dir)).await??;
        let (mut pieces, mut size) = (body.into_data_stream(), 0);
        while let Some(piece) = timeout(SILENCE, pieces.next()).await.map_err(failure)? {
            let (piece, file, offset) = (piece.map_err(failure)?, file.clone(), size);
            size += piece.len() as u64;
            spawn_blocking(move || file.write(offset, &piece)).await??;
        }
        // To Raft a failed installation is final, so a damaged image must not get that far.
        let checked = spawn_blocking(move || {
            let image = Image::open(file)?;
            image.verify()?;
            io::Result::Ok(image)
        });
        Ok(checked.await??)
    }
}

async fn message(State(log): State<Log>, _: FromNode, body: Body) -> Result<Vec<u8>> {
    let body: Bytes = axum::body::to_bytes(body, MAX_MESSAGE).await.map_err(failure)?;
    let (to, message) = decode(&body)?;
    log.check(to)?;
    let raft = &log.0.raft;
    match message {
        Message::Append(request) => {
            let answer = raft.append_entries(request).await.map_err(failure)?;
            let answer: StreamAppendResult<Types> = answer.map_err(Into::into);
            encode(&answer)
        }
        Message::Vote(request) => encode(&raft.vote(request).await.map_err(failure)?),
        Message::PreVote(request) => encode(&raft.pre_vote(request).await.map_err(failure)?),
        Message::HandOver(request) => encode(&raft.handle_transfer_leader(request).await.map_err(stopped)?),
    }
}

async fn image(
    State(log): State<Log>,
    _: FromNode,
    Query(to): Query<Addressee>,
    Query(Sender { term, leader }): Query<Sender>,
    body: Body,
) -> Result<Vec<u8>> {
    log.check(to)?;
    let _turn = log.0.receiving.try_lock().map_err(|_| Error::new(ErrorKind::Retriable, "an image is on its way"))?;
    let image = log.receive(body).await.inspect_err(|error| tracing::warn!("cannot receive an image: {error}"))?;
    tracing::info!("catching up from the leader's image of {} bytes", image.size);
    let snapshot = Snapshot { meta: snapshot_meta(&image.header.position)?, snapshot: image };
    encode(&log.0.raft.install_full_snapshot(Vote::new_committed(term, leader), snapshot).await.map_err(stopped)?)
}

async fn greeting(State(log): State<Log>, _: FromNode) -> Result<Json<Greeting>> {
    let (options, journal) = (&log.0.options, &log.0.journal);
    Ok(Json(Greeting {
        member: options.member,
        cluster: Some(options.cluster),
        peers: options.peers.clone(),
        blank: journal.is_blank(),
        leads: log.leads(),
        writable: *journal.health().borrow() == Health::Good,
    }))
}
