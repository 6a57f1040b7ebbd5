//! Calls one RPC server, connecting whenever there is no connection. Retrying is the caller's business.

use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use prost::Message;
use tokio::sync::Mutex;

use super::connection::Connection;
use super::{Credentials, Method, frame};
use crate::proto::MethodHeader;
use crate::{Error, ErrorKind, Result, delimited};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// Names a call, so that a server that gets it twice acts on it once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId {
    pub client: [u8; 16],
    pub call: i32,
}

/// A client of one server. Any number of calls share its one connection.
///
/// A call fails as [`ErrorKind::Unreachable`] if it was never sent, and as [`ErrorKind::Disconnected`] if it may have
/// been. Those two messages give the bare cause, for the caller to say what it was calling.
#[derive(Debug)]
pub struct RpcClient {
    address: String,
    protocol: &'static str,
    credentials: Credentials,
    timeout: Duration,
    id: [u8; 16],
    next_call: AtomicI32,
    connection: Mutex<Option<Connection>>,
}

impl RpcClient {
    /// A client of `protocol` at `HOST:PORT`. It connects at the first call.
    pub fn new(address: impl Into<String>, protocol: &'static str, credentials: Credentials) -> Self {
        Self {
            address: address.into(),
            protocol,
            credentials,
            timeout: DEFAULT_TIMEOUT,
            id: uuid::Uuid::new_v4().into_bytes(),
            next_call: AtomicI32::new(0),
            connection: Mutex::default(),
        }
    }

    /// The same client, which gives up on a reply after `timeout` instead of a minute.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// A client of another server of the same group. Take the [`CallId`]s for all of them from this one.
    #[must_use]
    pub fn sibling(&self, address: impl Into<String>) -> Self {
        Self { id: self.id, timeout: self.timeout, ..Self::new(address, self.protocol, self.credentials.clone()) }
    }

    /// The server's `HOST:PORT`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// An id for a new call.
    pub fn next_id(&self) -> CallId {
        CallId { client: self.id, call: self.next_call.fetch_add(1, Ordering::Relaxed) & i32::MAX }
    }

    /// Makes a call, once.
    pub async fn call<M: Method>(&self, request: &M) -> Result<M::Response> {
        self.call_as(self.next_id(), 0, request).await
    }

    /// Makes the call `id`, which has been tried `retry` times before.
    pub async fn call_as<M: Method>(&self, id: CallId, retry: u32, request: &M) -> Result<M::Response> {
        let method = MethodHeader { method: M::NAME.to_owned(), protocol: self.protocol.to_owned(), version: 1 };
        let mut frame = Vec::with_capacity(256);
        frame::write_request(&mut frame, &id.client, id.call, retry as i32, |out| {
            delimited::write(out, &method);
            delimited::write(out, request);
        });
        Ok(M::Response::decode(self.send(id.call, frame).await?)?)
    }

    /// Connects now, unless there is a connection already.
    pub async fn connect(&self) -> Result<()> {
        self.connection().await.map(drop)
    }

    async fn send(&self, call_id: i32, frame: Vec<u8>) -> Result<bytes::Bytes> {
        if frame.len() > frame::MAX_REQUEST_LEN {
            return Err(Error::illegal(format!("the request is over the limit of {} bytes", frame::MAX_REQUEST_LEN)));
        }
        let connection = self.connection().await?;
        if let Ok(outcome) = tokio::time::timeout(self.timeout, connection.call(call_id, frame)).await {
            return outcome;
        }
        self.connection.lock().await.take_if(|current| current.is(&connection));
        Err(Error::new(ErrorKind::Disconnected, format!("no answer within {:?}", self.timeout)))
    }

    async fn connection(&self) -> Result<Connection> {
        let mut current = self.connection.lock().await;
        if let Some(connection) = current.as_ref().filter(|connection| !connection.is_closed()) {
            return Ok(connection.clone());
        }
        let connection = Connection::open(&self.address, &self.id, self.protocol, &self.credentials).await?;
        Ok(current.insert(connection).clone())
    }
}
