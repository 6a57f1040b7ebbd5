//! Serves one HTTP connection. No route sees a request before its sender is known.

use std::convert::Infallible;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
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

pub(super) async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer, routes: Router) -> Result<()> {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |request: hyper::Request<Incoming>| {
        let (peer, routes) = (peer.clone(), routes.clone());
        async move {
            let accepted = request.headers().get(header::ACCEPT).and_then(|types| types.to_str().ok());
            let is_browser = accepted.is_some_and(|types| types.starts_with("text/html,application/xhtml"));
            let answer = answer(peer, request.map(Body::new), &routes).await;
            Ok::<_, Infallible>(answer.unwrap_or_else(|error| refusal(error, is_browser)))
        }
    });
    let mut server = http1::Builder::new();
    server.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).title_case_headers(true);
    server.serve_connection(TokioIo::new(stream), service).await.map_err(|error| Error::io(error.to_string()))
}

async fn answer(connection: Peer, request: Request, routes: &TowerToHyperService<Router>) -> Result<Response> {
    let (mut head, mut body) = request.into_parts();
    let (proof, receipt) = prove_node(&connection, &head)?.unzip();
    if let Some(proof) = &proof {
        body = proof.check_body(body).await?;
    }
    let peer = identify(connection, &head, proof.is_some())?;
    admit(&peer, head.uri.path())?;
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
    let opens = || parameter(&head.uri, "op").is_some_and(|op| op.eq_ignore_ascii_case("OPEN"));
    !head.uri.path().starts_with(INTERNAL) && (!head.method.is_safe() || opens())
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
    let (scheme, value) = shown.to_str().unwrap_or_default().split_once(' ').unwrap_or_default();
    if !scheme.eq_ignore_ascii_case("basic") {
        return connection.showing(value);
    }
    browser::refuse_other_sites(&head.headers)?;
    let login = BASE64.decode(value.trim()).unwrap_or_default();
    connection.showing(String::from_utf8_lossy(&login).rsplit(':').next().unwrap_or_default())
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

/// Hadoop's clients hide the message of a 401, so only a browser gets one. It then asks its user for the token.
fn refusal(error: Error, is_browser: bool) -> Response {
    match error.kind() {
        ErrorKind::AccessControl | ErrorKind::InvalidToken if is_browser => {
            let challenge = [(header::WWW_AUTHENTICATE, r#"Basic realm="dfs: give a token as the password""#)];
            (challenge, error.with_status(StatusCode::UNAUTHORIZED)).into_response()
        }
        _ => error.into_response(),
    }
}
