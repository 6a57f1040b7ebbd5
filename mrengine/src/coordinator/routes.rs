//! The coordinator's HTTP routes, and who may call each.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::post;
use dfs_protocol::http::{Page, Paging, User};
use dfs_protocol::{Caller, Error, ErrorKind, Peer, Result};
use serde::Deserialize;
use tokio::time::timeout;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::idempotency::Key;
use super::orders::{Author, Bulletin, NEWS_ROUTE, Orders, POLL_ROUTE, Poll};
use super::term::Term;
use super::timeline::{Chart, Span};
use super::{Coordinator, not_leading, shipped};
use crate::scheduler::WorkerId;
use crate::submit::{Capacity, Digest, Request};
use crate::{AttemptLog, JobId, JobStatus};

/// Room for the plan of a job with a million maps.
const MAX_BODY: usize = 256 << 20;
const MAX_WAIT: Duration = Duration::from_mins(10);
const KILL_WAIT: Duration = Duration::from_secs(30);

pub(super) fn router(coordinator: Coordinator) -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(list, submit))
        .routes(routes!(status))
        .routes(routes!(attempts))
        .routes(routes!(timeline))
        .routes(routes!(logs))
        .routes(routes!(kill))
        .routes(routes!(upload, keep_file))
        .routes(routes!(slots))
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
            /// Seconds.
            wait: Option<f64>,
        }
        let Query(Parameters { wait }) =
            Query::try_from_uri(&parts.uri).map_err(|error| Error::illegal(error.body_text()))?;
        let User(caller) = User::from_request_parts(parts, coordinator).await?;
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
        Peer::from_request_parts(parts, state).await?.require_jobs_right().map(|()| Self)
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

/// Submits a job.
#[utoipa::path(
    post, path = "/api/v1/jobs", request_body = Request, responses((status = 201, body = JobStatus)),
    params(("Idempotency-Key" = Option<String>, Header, description = "A repeat under this key gives the first job.")),
)]
async fn submit(_: MayRun, peer: Peer, call: Call, headers: HeaderMap, body: Bytes) -> Result<impl IntoResponse> {
    let request = serde_json::from_slice(&body).map_err(|error| Error::illegal(format!("bad job request: {error}")))?;
    let (term, user) = (call.term.clone(), call.caller.user.clone());
    let author = match (call.caller.superuser, peer.shows_token()) {
        (true, _) => Author::Superuser,
        (false, false) => Author::Operator,
        (false, true) => Author::User,
    };
    let submitted = match headers.get("idempotency-key").map(|key| Key::new(&user, key.as_bytes(), &request)) {
        Some(key) => call.term.spawn(term.submit_once(user, author, request, key?)),
        None => call.term.spawn(term.submit(user, author, request, None)),
    };
    // Not `Standby`, on which a client would send the job again without a key: its record may have been saved.
    let cut_short = || Error::new(ErrorKind::Disconnected, "the leader changed; see whether the job is listed");
    let status = submitted.await?.ok_or_else(cut_short)??;
    Ok((StatusCode::CREATED, [(header::LOCATION, format!("/api/v1/jobs/{}", status.id))], Json(status)))
}

/// Lists the caller's jobs, the newest first. The superuser sees everyone's.
#[utoipa::path(get, path = "/api/v1/jobs", params(Paging), responses((status = 200, body = Page<JobStatus>)))]
async fn list(call: Call, Query(paging): Query<Paging>) -> Result<Json<Page<JobStatus>>> {
    let jobs = call.term.list().await?.into_iter().filter(|job| call.may_see(job));
    paging.page(jobs.map(|job| (job.id, job)), JobId::lt).map(Json)
}

/// Gives a job's state, progress and counters.
#[utoipa::path(
    get, path = "/api/v1/jobs/{id}", responses((status = 200, body = JobStatus)),
    params(("id" = String, Path), ("wait" = Option<f64>, Query, description = "Seconds to wait for the job's end.")),
)]
async fn status(call: Call, Path(id): Path<String>) -> Result<Json<JobStatus>> {
    call.status(id.parse()?, call.wait).await.map(Json)
}

/// Lists a job's attempts, in the order that they started.
#[utoipa::path(
    get, path = "/api/v1/jobs/{id}/attempts", params(("id" = String, Path), Paging),
    responses((status = 200, body = Page<Span>)),
)]
async fn attempts(call: Call, Path(id): Path<String>, Query(paging): Query<Paging>) -> Result<Json<Page<Span>>> {
    let id = call.status(id.parse()?, Duration::ZERO).await?.id;
    paging.page(call.term.attempts(id).await?.into_iter().enumerate(), usize::gt).map(Json)
}

/// Lays a job's attempts out for drawing, in a row for each node.
#[utoipa::path(
    get, path = "/api/v1/jobs/{id}/timeline", params(("id" = String, Path), Paging),
    responses((status = 200, body = Chart)),
)]
async fn timeline(call: Call, Path(id): Path<String>, Query(paging): Query<Paging>) -> Result<Json<Chart>> {
    let id = call.status(id.parse()?, Duration::ZERO).await?.id;
    Chart::of(&call.term.attempts(id).await?, &paging).map(Json)
}

/// Lists what a job's attempts have written, and why those failed that did.
#[utoipa::path(
    get, path = "/api/v1/jobs/{id}/logs", params(("id" = String, Path), Paging),
    responses((status = 200, body = Page<AttemptLog>)),
)]
async fn logs(call: Call, Path(id): Path<String>, Query(paging): Query<Paging>) -> Result<Json<Page<AttemptLog>>> {
    let id = call.status(id.parse()?, Duration::ZERO).await?.id;
    let logs: BTreeMap<_, _> = call.term.logs(id).await?.into_iter().map(|log| (log.attempt.clone(), log)).collect();
    paging.page(logs, String::gt).map(Json)
}

/// Ends a job, and gives its last status.
#[utoipa::path(
    post, path = "/api/v1/jobs/{id}/kill", params(("id" = String, Path)),
    responses((status = 200, body = JobStatus)),
)]
async fn kill(call: Call, Path(id): Path<String>) -> Result<Json<JobStatus>> {
    let id = call.status(id.parse()?, Duration::ZERO).await?.id;
    call.term.board.lock().kill(id);
    call.status(id, KILL_WAIT).await.map(Json)
}

/// Keeps a program or side file that is stored already. 404 means that it must be uploaded.
#[utoipa::path(post, path = "/api/v1/job-files/{sha256}", params(("sha256" = String, Path)), responses((status = 200)))]
async fn keep_file(_: MayRun, call: Call, Path(digest): Path<String>) -> Result<()> {
    shipped::touch(&call.term.fs, &Digest::try_from(digest)?).await
}

/// Stores a program or side file under its SHA-256.
#[utoipa::path(
    put, path = "/api/v1/job-files/{sha256}", params(("sha256" = String, Path)),
    request_body(content_type = "application/octet-stream"), responses((status = 201)),
)]
async fn upload(_: MayRun, call: Call, Path(digest): Path<String>, body: Body) -> Result<StatusCode> {
    shipped::store(&call.term.fs, &Digest::try_from(digest)?, body).await?;
    Ok(StatusCode::CREATED)
}

/// Tells how many tasks can run at once.
#[utoipa::path(get, path = "/api/v1/slots", responses((status = 200, body = Capacity)))]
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
