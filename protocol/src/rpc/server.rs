//! Serves one RPC connection. Its calls run side by side on one task, and replies that are ready together leave together.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::frame::{self, Frames, MAX_REQUEST_LEN, PING_ID};
use super::handshake::{Identity, Link};
use super::subject::Subject;
use super::{CallId, Method};
use crate::proto::{MethodHeader, RpcRequestHeader, RpcStatus};
use crate::{Caller, Error, ErrorKind, Peer, Result};

/// With this many calls under way, or this many bytes of replies unsent, a connection is not read further.
const MAX_CALLS: usize = 256;
const MAX_UNSENT: usize = 1 << 20;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// A connection that neither sends nor receives for this long is closed. Clients ping every minute while they wait.
const IDLE_TIMEOUT: Duration = Duration::from_mins(10);
/// How long a refused client has to read why.
const LINGER: Duration = Duration::from_secs(2);

/// One call, as a service gets it.
#[derive(Clone, Debug)]
pub struct Call {
    /// Nameless and without rights on a connection that showed a token of the service's [own](RpcService::tokens).
    pub caller: Arc<Caller>,
    /// The identifier of the token whose password the client proved it knows.
    pub token: Option<Bytes>,
    pub from: SocketAddr,
    /// The same for every retry of the call. `None` if the client gave no id to tell its calls from others' by.
    pub id: Option<CallId>,
    pub method: String,
    pub body: Bytes,
}

impl Call {
    /// The argument of the call.
    pub fn request<M: Method>(&self) -> Result<M> {
        M::decode(&self.body[..]).map_err(|cause| Error::illegal(format!("{}: {cause}", M::NAME)))
    }

    /// The refusal of a method that the service lacks.
    pub fn no_such_method(&self) -> Error {
        Error::new(ErrorKind::NoSuchMethod, format!("dfs does not support {}", self.method.escape_debug()))
    }
}

/// The server of one RPC protocol.
pub trait RpcService: Send + Sync {
    /// The protocol's name.
    fn protocol(&self) -> &'static str;

    /// Gives the encoded response. The future runs to its end even if the client leaves. It shares a task with the
    /// connection's other calls, so it must not block.
    fn call(&self, call: Call) -> BoxFuture<'_, Result<Vec<u8>>>;

    /// The judge of tokens, if this service takes a kind of its own instead of users' tokens.
    fn tokens(&self) -> Option<&dyn TokenAuthority> {
        None
    }
}

/// Knows the passwords of tokens.
pub trait TokenAuthority: Send + Sync {
    /// The password of the token with that identifier.
    fn password(&self, identifier: &[u8]) -> Result<Vec<u8>>;
}

type Answer<'a> = BoxFuture<'a, (i32, Result<Vec<u8>>)>;

struct Session<'a> {
    service: &'a dyn RpcService,
    identity: Identity,
    calls: FuturesUnordered<Answer<'a>>,
    unsent: Vec<u8>,
}

pub(crate) async fn serve(stream: TcpStream, peer: Peer, service: &dyn RpcService) -> Result<()> {
    let (mut input, output) = stream.into_split();
    let slow = |_| Error::io("the handshake took too long");
    let mut preamble = [0; 7];
    timeout(HANDSHAKE_TIMEOUT, input.read_exact(&mut preamble)).await.map_err(slow)??;
    let mut link = Link { frames: Frames::new(input, MAX_REQUEST_LEN), output };
    let (error, mut unsent) = match timeout(HANDSHAKE_TIMEOUT, link.accept(preamble, peer, service.tokens())).await {
        Ok(Ok(identity)) => {
            let mut session = Session { service, identity, calls: FuturesUnordered::new(), unsent: Vec::new() };
            let Err(error) = session.run(&mut link).await;
            while let Some(answer) = session.calls.next().await {
                session.queue(answer);
            }
            (error, session.unsent)
        }
        Ok(Err(error)) => (error, Vec::new()),
        Err(elapsed) => return Err(slow(elapsed)),
    };
    if error.kind() != ErrorKind::Disconnected {
        frame::write_error(&mut unsent, -1, RpcStatus::Fatal, &error);
    }
    // Closing with requests unread would reset the connection, and the client might lose the reason.
    let farewell = async {
        link.output.write_all(&unsent).await?;
        link.output.shutdown().await?;
        loop {
            link.frames.next().await?;
        }
    };
    let _: Result<Result<()>, _> = timeout(LINGER, farewell).await;
    Err(error)
}

impl Session<'_> {
    async fn run(&mut self, link: &mut Link) -> Result<!> {
        let mut idle_check = tokio::time::interval_at(tokio::time::Instant::now() + IDLE_TIMEOUT, IDLE_TIMEOUT);
        let mut active = false;
        loop {
            // In this order, all that can be answered without waiting is answered by one write.
            tokio::select! {
                biased;
                Some(answer) = self.calls.next() => self.queue(answer),
                frame = link.frames.next(), if self.calls.len() < MAX_CALLS && self.unsent.len() < MAX_UNSENT => {
                    self.start(frame?)?;
                }
                written = link.output.write(&self.unsent), if !self.unsent.is_empty() => {
                    self.unsent.drain(..written?);
                    self.unsent.shrink_to(MAX_UNSENT);
                }
                _ = idle_check.tick() => {
                    if !std::mem::take(&mut active) && self.calls.is_empty() {
                        return Err(Error::new(ErrorKind::Disconnected, "the connection was idle"));
                    }
                    continue;
                }
            }
            active = true;
        }
    }

    fn start(&mut self, mut frame: Bytes) -> Result<()> {
        let RpcRequestHeader { call_id, client_id, .. } = frame::take(&mut frame)?;
        if call_id == PING_ID {
            return Ok(());
        }
        let MethodHeader { method, protocol, .. } = frame::take(&mut frame)?;
        if protocol != self.service.protocol() {
            let message = format!("this node serves {}, not {}", self.service.protocol(), protocol.escape_debug());
            self.queue((call_id, Err(Error::new(ErrorKind::NoSuchProtocol, message))));
            return Ok(());
        }
        let call = Call {
            caller: self.identity.caller.clone(),
            token: self.identity.token.clone(),
            from: self.identity.peer.address(),
            id: client_id.try_into().ok().map(|client| CallId { client, call: call_id }),
            method,
            body: frame::take_bytes(&mut frame)?,
        };
        let Identity { peer, caller, .. } = &self.identity;
        let subject = Subject::of(&call, peer);
        let answer = match peer.require_current().and_then(|()| subject.check(peer, &call)) {
            Ok(()) => self.service.call(call),
            Err(refusal) => std::future::ready(Err(refusal)).boxed(),
        };
        let witness = subject.is_audited().then(|| (peer.clone(), caller.clone()));
        let conclude = move |outcome: Result<Vec<u8>>| {
            witness.inspect(|(peer, caller)| subject.record(peer, caller, &outcome));
            (call_id, outcome)
        };
        self.calls.push(answer.map(conclude).boxed());
        Ok(())
    }

    fn queue(&mut self, (call_id, outcome): (i32, Result<Vec<u8>>)) {
        match outcome {
            Ok(body) => frame::write_success(&mut self.unsent, call_id, &body),
            Err(error) => frame::write_error(&mut self.unsent, call_id, RpcStatus::Error, &error),
        }
    }
}
