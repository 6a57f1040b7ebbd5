//! Gives the refusals that axum makes by itself the JSON form of all our errors.

use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use dfs_protocol::{Error, ErrorKind};

const MAX_TEXT: usize = 64 << 10;

pub(crate) async fn as_json(request: Request, next: Next) -> Response {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let response = next.run(request).await;
    let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if is_json || !response.status().is_client_error() {
        return response;
    }
    let (head, body) = response.into_parts();
    // Not `NotFound`, which tells our own clients that the route is there and the thing is not.
    let no_route = |text| Error::new(ErrorKind::NoSuchMethod, text);
    let error = match head.status {
        StatusCode::NOT_FOUND => no_route(format!("there is no route {}", uri.path())),
        StatusCode::METHOD_NOT_ALLOWED => no_route(format!("{} does not take {method}", uri.path())),
        _ => Error::illegal(String::from_utf8_lossy(&to_bytes(body, MAX_TEXT).await.unwrap_or_default())),
    };
    error.with_status(head.status)
}
