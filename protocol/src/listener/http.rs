//! Serves one HTTP connection. No route sees a request before its sender is known.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::http::parameter;
use crate::trust::node_proof::{self, Proof};
use crate::trust::{Event, browser};
use crate::{Error, ErrorKind, Peer, Result};

/// How long the next request's head may take. It is longer than clients keep an idle connection, so they close first.
const HEAD_TIMEOUT: Duration = Duration::from_secs(120);
/// What anyone may ask for. None of it tells of a file, a job or a user.
const OPEN: [&str; 2] = ["/healthz", "/api/v1/openapi.json"];
const METRICS: &str = "/metrics";
/// Only for nodes, and for the tasks whose token a worker checks itself.
const INTERNAL: &str = "/internal/";
const SHUFFLE: &str = "/internal/shuffle/";
const FILES: &str = "/webhdfs/v1";
const PAGES: &str = "/ui/";

pub(super) async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer, routes: Router) -> Result<()> {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |request: hyper::Request<Incoming>| {
        let (peer, routes) = (peer.clone(), routes.clone());
        async move {
            let answer = answer(peer, request.map(Body::new), &routes).await;
            Ok::<_, !>(answer.unwrap_or_else(IntoResponse::into_response))
        }
    });
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).title_case_headers(true);
    server.serve_connection(TokioIo::new(stream), service).await.map_err(|error| Error::io(error.to_string()))
}

async fn answer(connection: Peer, request: Request, routes: &TowerToHyperService<Router>) -> Result<Response> {
    // The pages hold nothing of the cluster's, and must load before their reader can sign in. They get no `Peer`.
    if request.uri().path() == "/" || request.uri().path().starts_with(PAGES) {
        let Ok(page) = routes.call(request).await;
        return Ok(page);
    }
    let (mut head, mut body) = request.into_parts();
    if head.method == Method::POST && head.uri.path().starts_with(FILES) && opens(&head) {
        browser::unpack_download(&mut head, std::mem::take(&mut body)).await?;
    }
    let (proof, receipt) = prove_node(&connection, &head)?.unzip();
    if let Some(proof) = &proof {
        body = proof.check_body(body).await?;
    }
    let path = head.uri.path();
    let identified = identify(connection.clone(), &head, proof.is_some());
    let peer = identified.inspect_err(|error| connection.record_bad_token(error, path))?;
    admit(&peer, path).inspect_err(|error| peer.record_bad_token(error, path))?;
    let audited = is_audited(&head).then(|| {
        (head.method.clone(), head.uri.clone(), peer.file_caller(parameter(&head.uri, "user.name").as_deref()))
    });
    head.extensions.insert(peer.clone());
    let Ok(mut response) = routes.call(Request::from_parts(head, body)).await;
    response
        .headers_mut()
        .extend(receipt.map(|receipt| (header::HeaderName::from_static(node_proof::HEADER), receipt)));
    if let Some((method, uri, Ok(caller))) = audited {
        // Never the query, which may hold a token.
        let (status, op, path) = (response.status(), method.as_str(), uri.path());
        let result = if status.as_u16() < 400 { "ok" } else { status.as_str() };
        peer.record(&Event { user: &caller.user, op, path, other_paths: &[], result });
    }
    Ok(response)
}

/// Whether a user changes or opens something.
fn is_audited(head: &Parts) -> bool {
    !head.uri.path().starts_with(INTERNAL) && (!head.method.is_safe() || opens(head))
}

fn opens(head: &Parts) -> bool {
    parameter(&head.uri, "op").is_some_and(|op| op.eq_ignore_ascii_case("OPEN"))
}

/// The proof of a node that knows the secret, and the receipt for it.
fn prove_node(connection: &Peer, head: &Parts) -> Result<Option<(Proof, HeaderValue)>> {
    let Some(proof) = head.headers.get(node_proof::HEADER).map(Proof::received) else { return Ok(None) };
    let target = head.uri.path_and_query().map_or("", |target| target.as_str());
    let secret = connection.guard().secret().ok_or_else(node_proof::other_secret);
    match secret.and_then(|secret| proof.check(&secret, head.method.as_str(), target).map(|()| proof.receipt(&secret)))
    {
        Ok(receipt) => Ok(Some((proof, receipt))),
        // Nodes on one machine that were given no secret know each other by their OS user, and then share one.
        Err(_) if connection.is_server_user() && !proof.secret_was_given() => Ok(None),
        Err(error) => Err(error),
    }
}

/// A token that is shown decides who the sender is, even if it is bad, and even if a node passes it on.
fn identify(connection: Peer, head: &Parts, is_node: bool) -> Result<Peer> {
    if let Some(token) = parameter(&head.uri, "delegation") {
        return connection.showing(&token);
    }
    let Some(shown) = head.headers.get(header::AUTHORIZATION) else {
        return if is_node { Ok(connection.into_node()) } else { connection.sending(&head.headers) };
    };
    connection.showing(shown.to_str().unwrap_or_default().split_once(' ').unwrap_or_default().1)
}

/// The least that any route under `path` asks, so that one which forgets to check is not open to all.
fn admit(peer: &Peer, path: &str) -> Result<()> {
    if let Some(rest) = path.strip_prefix(SHUFFLE) {
        peer.require_job(rest.split('/').next().unwrap_or_default())
    } else if path.starts_with(INTERNAL) {
        peer.require_node()
    } else if OPEN.contains(&path)
        || path == METRICS && !peer.guard().judges_tokens()
        || path.starts_with(FILES) && peer.is_believed()
    {
        Ok(())
    } else {
        match peer.require_known() {
            // A follower passes the request on, and the leader judges the token.
            Err(error) if error.kind() == ErrorKind::Standby && path != METRICS => Ok(()),
            judged => judged,
        }
    }
}
