//! `/metrics` and `/healthz`, and the timing of a node's HTTP requests.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use dfs_protocol::metrics::{CONTENT_TYPE, Latencies, Observed, Scrape};
use serde_json::json;

use crate::refusals;

/// The routes that are timed, by the start of their paths. The long polls between nodes would only show their length.
const TIMED: [(&str, &str); 3] = [("/webhdfs/", "webhdfs"), ("/api/", "api"), ("/internal/shuffle/", "shuffle")];

struct Node {
    parts: Vec<Arc<dyn Observed>>,
    requests: Latencies,
}

/// All the routes of a node that is made of `parts`: these and the two of monitoring, timed and with errors in JSON.
pub fn monitored(routes: Router, parts: Vec<Arc<dyn Observed>>) -> Router {
    let node = Arc::new(Node { parts, requests: Latencies::default() });
    let own = Router::new().route("/metrics", get(metrics)).route("/healthz", get(health)).with_state(node.clone());
    routes.merge(own).layer(from_fn(refusals::as_json)).layer(from_fn_with_state(node, time))
}

async fn metrics(State(node): State<Arc<Node>>) -> impl IntoResponse {
    let mut scrape = Scrape::default();
    for part in &node.parts {
        part.measure(&mut scrape).await;
    }
    scrape.histograms("http_duration_seconds", "The time to the head of an HTTP response", &node.requests);
    ([(header::CONTENT_TYPE, CONTENT_TYPE)], scrape.encode())
}

async fn health(State(node): State<Arc<Node>>) -> Response {
    match node.parts.iter().try_for_each(|part| part.health()) {
        Ok(()) => Json(json!({ "status": "ok" })).into_response(),
        Err(error) => error.with_status(StatusCode::SERVICE_UNAVAILABLE),
    }
}

async fn time(State(node): State<Arc<Node>>, request: Request, next: Next) -> Response {
    let waits = request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair.starts_with("wait=")));
    let timed = TIMED.iter().find(|(prefix, _)| !waits && request.uri().path().starts_with(prefix));
    let started = Instant::now();
    let response = next.run(request).await;
    if let Some((_, op)) = timed {
        node.requests.record(op, response.status().as_u16() < 400, started);
    }
    response
}
