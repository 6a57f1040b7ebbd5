//! One open client connection: a task that writes calls and hands each reply to whoever waits for it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::Credentials;
use super::frame::{self, Frames, MAX_RESPONSE_LEN};
use super::handshake::Link;
use crate::{Error, ErrorKind, Result, socket, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Callers wait once this many calls, or bytes, are yet to be written.
const MAX_QUEUED: usize = 256;
const MAX_UNSENT: usize = 1 << 20;

struct Request {
    call_id: i32,
    frame: Vec<u8>,
    reply: oneshot::Sender<Result<Bytes>>,
}

/// A handle on the connection's task, which ends when the last handle is dropped.
#[derive(Clone, Debug)]
pub(super) struct Connection(mpsc::Sender<Request>, Ending);

/// Why the connection ended. A refusal may arrive before the first call is sent, which must still learn of it.
type Ending = Arc<OnceLock<Error>>;

impl Connection {
    pub(super) async fn open(address: &str, client: &[u8], protocol: &str, credentials: &Credentials) -> Result<Self> {
        let opening = async {
            let stream = TcpStream::connect(address).await;
            let stream = stream.map_err(|cause| unreachable(&Error::from(cause).message().to_lowercase()))?;
            socket::tune(&stream)?;
            let (input, output) = tls::secure(stream, address, credentials.tls()).await?.into_split();
            let mut link = Link { frames: Frames::new(input, MAX_RESPONSE_LEN), output };
            link.open(client, protocol, credentials).await.map(|()| link)
        };
        let link = timeout(CONNECT_TIMEOUT, opening).await.map_err(|_| unreachable("connection timed out"))??;
        let (requests, queue) = mpsc::channel(MAX_QUEUED);
        let ending = Ending::default();
        tokio::spawn(run(link, queue, ending.clone()));
        Ok(Self(requests, ending))
    }

    pub(super) fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }

    pub(super) async fn call(&self, call_id: i32, frame: Vec<u8>) -> Result<Bytes> {
        let unexplained = || Error::new(ErrorKind::Disconnected, "the connection was closed");
        let closed = || self.1.get().cloned().unwrap_or_else(unexplained);
        let (reply, outcome) = oneshot::channel();
        self.0.send(Request { call_id, frame, reply }).await.map_err(|_| closed())?;
        // A request that is queued just as the task ends is never taken out, so its reply would never be dropped.
        tokio::select! {
            biased;
            outcome = outcome => outcome.map_err(|_| closed())?,
            () = self.0.closed() => Err(closed()),
        }
    }
}

fn unreachable(cause: &str) -> Error {
    Error::new(ErrorKind::Unreachable, cause)
}

async fn run(mut link: Link, mut queue: mpsc::Receiver<Request>, ending: Ending) {
    let mut waiting = HashMap::<i32, oneshot::Sender<Result<Bytes>>>::new();
    let mut unsent = Vec::new();
    let exchange = async {
        loop {
            tokio::select! {
                biased;
                frame = link.frames.next() => {
                    let (call_id, outcome) = frame::read_response(frame?)?;
                    if let Some(reply) = waiting.remove(&call_id) {
                        reply.send(outcome).ok();
                    }
                }
                request = queue.recv(), if unsent.len() < MAX_UNSENT => {
                    let Some(request) = request else { return Ok(()) };
                    unsent.extend(request.frame);
                    waiting.insert(request.call_id, request.reply);
                }
                written = link.output.write(&unsent), if !unsent.is_empty() => drop(unsent.drain(..written?)),
            }
        }
    };
    let Err(error): Result<()> = exchange.await else { return };
    // A refusal of the connection keeps its kind. After anything else, nobody knows what became of the calls.
    let refused = matches!(error.kind(), ErrorKind::AccessControl | ErrorKind::InvalidToken | ErrorKind::Standby);
    let error = if refused { error } else { Error::new(ErrorKind::Disconnected, error.message()) };
    ending.set(error.clone()).ok();
    queue.close();
    let queued = std::iter::from_fn(|| queue.try_recv().ok()).map(|request| request.reply);
    for reply in waiting.into_values().chain(queued) {
        reply.send(Err(error.clone())).ok();
    }
}
