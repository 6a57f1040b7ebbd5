//! Hadoop's REST interface to files. Each request becomes calls of `dfs-client`, made as the user who sent it.

mod call;
mod changes;
mod download;
mod json;
mod queries;
mod upload;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::Response;
use axum::routing::any;
use call::{Call, PREFIX};
use dfs_client::{Credentials, FileSystem};
use dfs_protocol::{Config, Error, ErrorKind, Peer, Result};
use upload::Upload;

/// The routes under `/webhdfs/v1`, for the namenode at `namenode`. `node` lets it act as each request's sender.
pub fn routes(namenode: &str, config: &Config, node: Credentials) -> Result<Router> {
    let fs = FileSystem::new(Some(namenode), config, node)?;
    let paths = [PREFIX.to_owned(), format!("{PREFIX}/"), format!("{PREFIX}/{{*path}}")];
    Ok(paths.iter().fold(Router::new(), |router, path| router.route(path, any(serve))).with_state(fs))
}

async fn serve(State(fs): State<FileSystem>, peer: Peer, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let mut upload = Upload::new(&head.headers, body);
    let mut response = answer(&fs, &peer, &head, &mut upload).await.unwrap_or_else(refusal);
    upload.discard_rest();
    // Files and names are users' text. A browser must not run them as a page of this origin, which acts as its user.
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox; default-src 'none'"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

async fn answer(fs: &FileSystem, peer: &Peer, head: &Parts, upload: &mut Upload) -> Result<Response> {
    let call = Call::new(fs, peer, head)?;
    match (&call.method, call.op.as_str()) {
        (&Method::GET, "OPEN" | "GETFILECHECKSUM") if call.params.flag("noredirect", false)? => call.redirect(),
        (&Method::GET, "OPEN") => download::open(&call).await,
        (&Method::GET, _) => queries::answer(&call).await,
        (&Method::PUT, "CREATE") => upload::create(&call, upload).await,
        (&Method::POST, "APPEND") => upload::append(&call, upload).await,
        _ => changes::apply(&call).await,
    }
}

/// The statuses are Hadoop's, which gives 403 for most failures.
fn refusal(error: Error) -> Response {
    use ErrorKind::*;
    let status = match error.kind() {
        NotFound => StatusCode::NOT_FOUND,
        IllegalArgument | JavaIllegalArgument | InvalidPath | Unsupported => StatusCode::BAD_REQUEST,
        _ => StatusCode::FORBIDDEN,
    };
    error.with_status(status)
}
