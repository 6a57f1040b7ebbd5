//! HTTP between nodes and from our own commands, with errors that keep their kind across it.

mod client;
mod extract;
mod paging;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::client::{Client, client};
pub(crate) use self::extract::parameter;
pub use self::extract::{FromNode, Superuser, User};
pub use self::paging::{MAX_LIMIT, Page, Paging};
use crate::{Error, ErrorKind, Result};

/// Hadoop's JSON form of an error, which every route of ours uses.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Error)]
pub enum ErrorBody {
    /// `exception` is for programs, and `message` for people.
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

/// Sends a request as it stands, and turns a refusal back into the [`Error`] that the server gave.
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
