//! The coordinator's HTTP routes, and who may call each.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post, put};
use axum::{Json, Router};
use dfs_protocol::{Caller, Error, ErrorKind, Peer, Result, os_user};
use serde::Deserialize;
use tokio::time::timeout;

use super::orders::{Bulletin, NEWS_ROUTE, Orders, POLL_ROUTE, Poll};
use super::term::Term;
use super::{Coordinator, not_leading, shipped};
use crate::scheduler::WorkerId;
use crate::submit::{Capacity, Digest};
use crate::{AttemptLog, JobId, JobStatus};

/// Room for the plan of a job with a million maps.
const MAX_BODY: usize = 256 << 20;
const MAX_WAIT: Duration = Duration::from_mins(10);
const KILL_WAIT: Duration = Duration::from_secs(30);

pub(super) fn router(coordinator: Coordinator) -> Router {
    Router::new()
        .route("/api/v1/jobs", get(list).post(submit))
        .route("/api/v1/jobs/{id}", get(status))
        .route("/api/v1/jobs/{id}/logs", get(logs))
        .route("/api/v1/jobs/{id}/kill", post(kill))
        .route("/api/v1/job-files/{sha256}", put(upload).post(keep_file))
        .route("/api/v1/slots", get(slots))
        .route(POLL_ROUTE, post(poll))
        .route(NEWS_ROUTE, post(news))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .with_state(coordinator)
}

/// A user's request to the leading coordinator.
struct Call {
    term: Arc<Term>,
    caller: Arc<Caller>,
    wait: Duration,
}

impl FromRequestParts<Coordinator> for Call {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, coordinator: &Coordinator) -> Result<Self> {
        #[derive(Deserialize)]
        struct Parameters {
            #[serde(rename = "user.name")]
            user: Option<String>,
            /// Seconds.
            wait: Option<f64>,
        }
        let Query(Parameters { user, wait }) =
            Query::try_from_uri(&parts.uri).map_err(|error| Error::illegal(error.body_text()))?;
        let caller = Peer::from_request_parts(parts, coordinator).await?.caller(user.as_deref())?;
        let wait = Duration::try_from_secs_f64(wait.unwrap_or(0.0))
            .map_err(|_| Error::illegal("wait is a number of seconds"))?;
        Ok(Self { term: coordinator.term()?, caller, wait: wait.min(MAX_WAIT) })
    }
}

impl Call {
    fn may_see(&self, job: &JobStatus) -> bool {
        self.caller.superuser || self.caller.user == job.user
    }

    async fn status(&self, id: JobId, wait: Duration) -> Result<JobStatus> {
        let status = self.term.over.run_until_cancelled(self.term.status(id, wait)).await.ok_or_else(not_leading)??;
        match self.may_see(&status) {
            true => Ok(status),
            false => Err(Error::new(ErrorKind::AccessControl, format!("{id} is another user's job"))),
        }
    }
}

/// Proof that the caller may run code on the workers. It is checked before the request's body is read.
struct MayRun;

impl<S: Sync> FromRequestParts<S> for MayRun {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let peer = Peer::from_request_parts(parts, state).await?;
        peer.require_jobs_right()?;
        match peer.is_server_user() || peer.caller(None)?.superuser {
            true => Ok(Self),
            false => Err(Error::new(ErrorKind::AccessControl, format!("tasks run as {}, who can read every block", os_user()))),
        }
    }
}

/// A worker's request to the leading coordinator.
struct FromNode(Arc<Term>);

impl FromRequestParts<Coordinator> for FromNode {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, coordinator: &Coordinator) -> Result<Self> {
        Peer::from_request_parts(parts, coordinator).await?.require_node()?;
        coordinator.term().map(Self)
    }
}

async fn submit(_: MayRun, call: Call, body: Bytes) -> Result<impl IntoResponse> {
    let request = serde_json::from_slice(&body).map_err(|error| Error::illegal(format!("bad job request: {error}")))?;
    let submitted = call.term.spawn(call.term.clone().submit(call.caller.user.clone(), request));
    // Not `Standby`, on which a client would send the job again: its record may have been saved.
    let status = submitted.await?.ok_or_else(|| Error::io("the leader changed; see whether the job is listed"))??;
    Ok((StatusCode::CREATED, [(header::LOCATION, format!("/api/v1/jobs/{}", status.id))], Json(status)))
}

async fn list(call: Call) -> Result<Json<Vec<JobStatus>>> {
    Ok(Json(call.term.list().await?.into_iter().filter(|job| call.may_see(job)).collect()))
}

async fn status(call: Call, Path(id): Path<String>) -> Result<Json<JobStatus>> {
    call.status(id.parse()?, call.wait).await.map(Json)
}

async fn logs(call: Call, Path(id): Path<String>) -> Result<Json<Vec<AttemptLog>>> {
    let id = call.status(id.parse()?, Duration::ZERO).await?.id;
    call.term.logs(id).await.map(Json)
}

async fn kill(call: Call, Path(id): Path<String>) -> Result<Json<JobStatus>> {
    let id = call.status(id.parse()?, Duration::ZERO).await?.id;
    call.term.board.lock().kill(id);
    call.status(id, KILL_WAIT).await.map(Json)
}

async fn keep_file(_: MayRun, call: Call, Path(digest): Path<String>) -> Result<()> {
    shipped::touch(&call.term.fs, &Digest::try_from(digest)?).await
}

async fn upload(_: MayRun, call: Call, Path(digest): Path<String>, body: Body) -> Result<StatusCode> {
    shipped::store(&call.term.fs, &Digest::try_from(digest)?, body).await?;
    Ok(StatusCode::CREATED)
}

async fn slots(_: MayRun, call: Call) -> Json<Capacity> {
    Json(Capacity { slots: call.term.board.lock().slots() })
}

async fn poll(FromNode(term): FromNode, Json(poll): Json<Poll>) -> Json<Orders> {
    /// A poll that is dropped has lost its connection, which is the first sign of a worker's death.
    struct HangUp<'a>(&'a Term, WorkerId);
    impl Drop for HangUp<'_> {
        fn drop(&mut self) {
            self.0.board.lock().set_listening(self.1, false);
        }
    }

    let (session, mut issued) = term.board.lock().poll(&poll);
    if poll.session != Some(session) {
        return Json(term.board.lock().orders(session, 0));
    }
    let hang_up = HangUp(&term, session);
    let hold = (term.settings.dead_after / 3).min(Duration::from_secs(5));
    let more = async { drop(issued.wait_for(|&issued| issued > poll.received).await) };
    let _ = timeout(hold, term.over.run_until_cancelled(more)).await;
    std::mem::forget(hang_up);
    Json(term.board.lock().orders(session, poll.received))
}

async fn news(FromNode(term): FromNode, Json(bulletin): Json<Bulletin>) {
    term.board.lock().hear(bulletin);
}
