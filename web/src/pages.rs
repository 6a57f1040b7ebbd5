//! The web pages: the static files of `ui/`, which ask the same routes as any other client and so have no rights.

use axum::Router;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

/// Nothing from elsewhere, nothing inline, and no string ever parsed as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
    connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! embed {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../ui/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embed![
    "api.js",
    "chart.js",
    "cluster.js",
    "controls.css",
    "directory.js",
    "dom.js",
    "figures.css",
    "file.js",
    "format.js",
    "icon.svg",
    "index.html",
    "job.js",
    "jobs.js",
    "main.js",
    "nodes.js",
    "paths.js",
    "session.js",
    "style.css",
    "submit.js",
    "timeline.js",
];

/// `/`, and the files that it loads.
pub fn pages() -> Router {
    Router::new()
        .route("/", get(async || file("index.html")))
        .route("/ui/{file}", get(async |Path(name): Path<String>| file(&name)))
}

fn file(name: &str) -> Response {
    let Some(&(_, text)) = FILES.iter().find(|file| file.0 == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, text).into_response()
}
