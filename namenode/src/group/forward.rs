//! Lets HTTP callers ask any member: a follower passes their requests on to the leader.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use dfs_protocol::group::standby;
use dfs_protocol::{Error, ErrorKind, Peer, Result};
use tokio::time::{Instant, timeout_at};

use super::HOLD;
use crate::log::{Log, Wire};

/// What each member answers itself.
const OWN: [&str; 4] = ["/internal/", "/healthz", "/metrics", "/api/v1/openapi.json"];
/// And this too, through a client that outlives a change of leader. But only the leader can judge a token.
const FILES: &str = "/webhdfs/";
/// Marks a request that has been passed on, so that it is not passed on again.
const PASSED_ON: &str = "dfs-passed-on";
const AFTER_FAILURE: Duration = Duration::from_millis(20);

pub fn forwarding(routes: Router, log: Log, wire: Wire) -> Router {
    routes.layer(from_fn_with_state((log, wire), route))
}

async fn route(State((log, wire)): State<(Log, Wire)>, request: Request, next: Next) -> Response {
    let (path, peer) = (request.uri().path(), request.extensions().get::<Peer>());
    let is_own = OWN.iter().any(|prefix| path.starts_with(prefix))
        || path.starts_with(FILES) && !peer.is_some_and(Peer::shows_token);
    let Some(peer) = peer.filter(|_| !is_own && !log.leads()).cloned() else { return next.run(request).await };
    let (head, body) = request.into_parts();
    let mut deadline = Instant::now() + HOLD;
    while !head.headers.contains_key(PASSED_ON) {
        let mut leadership = log.leadership();
        let leader = tokio::select! {
            Ok(()) = async { leadership.wait_for(Option::is_some).await.map(drop) } => {
                return next.run(Request::from_parts(head, body)).await;
            }
            leader = timeout_at(deadline, log.other_leader()) => leader,
        };
        let Ok(leader) = leader else { break };
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        // The leader would take anyone else for this node, so they have to call it themselves.
        if !peer.is_server_user() && !peer.shows_token() {
            let location = [(header::LOCATION, format!("{}://{leader}{target}", peer.scheme()))];
            return (location, standby(Some(&leader)).with_status(StatusCode::TEMPORARY_REDIRECT)).into_response();
        }
        let request = wire.http.request(head.method.clone(), &leader, target);
        if head.method != Method::GET {
            let request = request.body(reqwest::Body::wrap_stream(body.into_data_stream()));
            let answer = tokio::select! {
                biased;
                answer = pass_on(&wire, &peer, request, &head) => answer,
                // Not `Standby`, which promises that nothing was done.
                () = replaced(&log, &leader) => Err(Error::new(
                    ErrorKind::Disconnected,
                    format!("{leader} lost the lead before it answered; the request may have taken effect"),
                )),
            };
            return answer.into_response();
        }
        // A question changes nothing, so it can be put again to the next leader.
        let asked = Instant::now();
        tokio::select! {
            answer = pass_on(&wire, &peer, request, &head) => if let Ok(response) = answer { return response },
            () = log.next_election() => {}
        }
        deadline += asked.elapsed();
        tokio::time::sleep(AFTER_FAILURE).await;
    }
    standby(None).into_response()
}

/// Ends when a member other than `leader` has won an election. A leader that has hung closes no connection.
async fn replaced(log: &Log, leader: &str) {
    let mut leadership = log.leadership();
    let another = async {
        loop {
            log.next_election().await;
            if log.other_leader().await != leader {
                return;
            }
        }
    };
    tokio::select! {
        Ok(()) = async { leadership.wait_for(Option::is_some).await.map(drop) } => {}
        () = another => {}
    }
}

async fn pass_on(wire: &Wire, peer: &Peer, request: reqwest::RequestBuilder, head: &Parts) -> Result<Response> {
    let mut headers = end_to_end(head.headers.clone());
    // This member's listener has judged these, against its own address.
    for name in [header::HOST, header::ORIGIN, header::EXPECT] {
        headers.remove(name);
    }
    let request = request.headers(headers).header(PASSED_ON, "1");
    // With `Via`, the leader cannot take the holder of a token for this process's OS user.
    let answer = match peer.shows_token() {
        true => request.header(header::VIA, "1.1 dfs").send().await?,
        false => wire.http.relay(request).await?,
    };
    let (status, headers) = (answer.status(), end_to_end(answer.headers().clone()));
    Ok((status, headers, Body::from_stream(answer.bytes_stream())).into_response())
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in [header::CONNECTION, header::TRANSFER_ENCODING, header::UPGRADE] {
        headers.remove(name);
    }
    headers
}
