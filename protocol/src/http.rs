//! HTTP between nodes and from our own commands, with errors that keep their kind across it.

use std::time::Duration;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Peer, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// Hadoop's JSON form of an error, which every route of ours uses.
#[derive(Serialize, Deserialize)]
enum ErrorBody {
    #[serde(rename = "RemoteException", rename_all = "camelCase")]
    Exception { exception: String, java_class_name: String, message: String },
}

impl Error {
    /// A response that carries this error under the given status.
    pub fn with_status(self, status: StatusCode) -> Response {
        let class = self.kind().java_class();
        let body = ErrorBody::Exception {
            exception: class.rsplit(['.', '$']).next().unwrap_or(class).to_owned(),
            java_class_name: class.to_owned(),
            message: self.to_string(),
        };
        (status, Json(body)).into_response()
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        use ErrorKind::*;
        let status = match self.kind() {
            NotFound | ReplicaNotFound => StatusCode::NOT_FOUND,
            AccessControl | InvalidToken => StatusCode::FORBIDDEN,
            AlreadyExists | AlreadyBeingCreated | DirectoryNotEmpty => StatusCode::CONFLICT,
            IllegalArgument | JavaIllegalArgument | InvalidPath | ParentNotDirectory | Unsupported => {
                StatusCode::BAD_REQUEST
            }
            Standby | Retriable | SafeMode | Unreachable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        self.with_status(status)
    }
}

impl<S: Sync> FromRequestParts<S> for Peer {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let peer = parts.extensions.get::<Self>().cloned();
        peer.ok_or_else(|| Error::new(ErrorKind::AccessControl, "the caller is not known"))
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let server = error.url().map_or("the server", |url| url.authority());
        let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
        let cause = cause.map(ToString::to_string).unwrap_or_default();
        let cause = cause.split(" (os error ").next().unwrap_or_default().to_lowercase();
        match error.is_connect() {
            true => Self::new(ErrorKind::Unreachable, format!("cannot reach {server}: {cause}")),
            false => Self::new(ErrorKind::Disconnected, format!("no answer from {server}: {cause}")),
        }
    }
}

/// A client for the cluster's own routes. It pools connections, so keep it. It never goes through a proxy.
pub fn client() -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy().connect_timeout(CONNECT_TIMEOUT);
    builder.redirect(reqwest::redirect::Policy::none()).build().expect("a client without TLS has nothing to fail on")
}

/// Sends a request, and turns a refusal back into the [`Error`] that the server gave.
pub async fn send(request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
    let response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let server = response.url().authority().to_owned();
    let text = response.text().await?;
    Err(match serde_json::from_str(&text) {
        Ok(ErrorBody::Exception { java_class_name, message, .. }) => {
            Error::new(ErrorKind::from_java_class(&java_class_name), message)
        }
        Err(_) => Error::io(format!("{server} answered {status}: {}", text.lines().next().unwrap_or_default())),
    })
}

/// Sends a request and decodes its JSON answer.
pub async fn json<T: DeserializeOwned>(request: reqwest::RequestBuilder) -> Result<T> {
    Ok(serde_json::from_slice(&send(request).await?.bytes().await?)?)
}
