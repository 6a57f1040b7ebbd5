//! What members send each other, and the sending half. The receiving half is in `routes`.

use std::time::Duration;

use dfs_protocol::{ClusterId, Error, Guard, Result, http};
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{RPCOption, stream_append_sequential};
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendResult, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::{SnapshotOf, VoteOf};
use openraft::{AnyError, BasicNode, RaftNetworkFactory, RaftNetworkV2};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::types::Types;
use crate::store::Image;

/// Takes an [`Addressee`] and a [`Message`], and gives the answer, all in postcard's encoding.
pub const MESSAGE: &str = "/internal/v1/group/message";
/// Takes an image, with an [`Addressee`] and a [`Sender`] in the query.
pub const IMAGE: &str = "/internal/v1/group/image";
/// Gives a [`Greeting`].
pub const GREETING: &str = "/internal/v1/group/greeting";

/// How long a message may take, without entries and with them. The next heartbeat waits for the last.
const BRIEF: Duration = Duration::from_secs(1);
const LONG: Duration = Duration::from_secs(10);
/// An image may take this long, and a second more for each MiB.
const IMAGE_TIME: Duration = Duration::from_secs(60);
/// How long the news of a commit waits for entries to travel with.
const LINGER: Duration = Duration::from_millis(5);

/// An address may pass to another namenode, which must not answer in the name of the last.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Addressee {
    pub cluster: ClusterId,
    pub member: u64,
}

/// The leader that sends an image.
#[derive(Serialize, Deserialize)]
pub struct Sender {
    pub term: u64,
    pub leader: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    Append(AppendEntriesRequest<Types>),
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    HandOver(TransferLeaderRequest<Types>),
}

/// Who answers at an address, and in what state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Greeting {
    pub member: u64,
    /// None until its group has formed.
    pub cluster: Option<ClusterId>,
    /// Its `--peers`, sorted.
    pub peers: Vec<String>,
    /// It has never held an entry.
    pub blank: bool,
    pub leads: bool,
    /// Its disk takes writes.
    pub writable: bool,
}

/// The way to other namenodes.
#[derive(Clone)]
pub struct Wire {
    pub http: http::Client,
    /// This namenode's address. Requests name it, so that whatever lies between members can tell them apart.
    from: String,
}

impl Wire {
    pub fn new(guard: &Guard, from: &str) -> Self {
        Self { http: http::Client::new(&guard.credentials()), from: from.to_owned() }
    }

    pub fn post(&self, address: &str, path: &str, limit: Duration) -> reqwest::RequestBuilder {
        self.http.post(address, path).header("dfs-from", &self.from).timeout(limit)
    }

    pub async fn send(&self, request: reqwest::RequestBuilder) -> Result<bytes::Bytes> {
        Ok(self.http.send(request).await?.bytes().await?)
    }

    pub async fn greet(&self, address: &str) -> Result<Greeting> {
        self.http.json(self.post(address, GREETING, BRIEF)).await
    }
}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_vec(value).map_err(|error| Error::io(format!("cannot encode a message: {error}")))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| Error::illegal(format!("not a namenode's message: {error}")))
}

pub struct Network {
    pub wire: Wire,
    pub cluster: ClusterId,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Link;

    async fn new_client(&mut self, member: u64, node: &BasicNode) -> Link {
        Link { wire: self.wire.clone(), address: node.addr.clone(), to: Addressee { cluster: self.cluster, member } }
    }
}

/// The way to one member.
pub struct Link {
    wire: Wire,
    address: String,
    to: Addressee,
}

impl Link {
    async fn call<T: DeserializeOwned>(&self, message: Message, limit: Duration) -> Result<T, RPCError<Types>> {
        let answer = async {
            let request = self.wire.post(&self.address, MESSAGE, limit).body(encode(&(self.to, message))?);
            decode(&self.wire.send(request).await?)
        };
        answer.await.map_err(unreachable)
    }
}

/// Raft pauses before it tries again only after this kind of failure.
fn unreachable<E: From<Unreachable<Types>>>(error: Error) -> E {
    Unreachable::new(&AnyError::error(error.to_string())).into()
}

/// Leaves out each request that has no entries and is soon followed by another, which says all that it did. Otherwise
/// every commit would cost a round trip, and the next entries would wait for it.
fn without_bare_commits(
    requests: impl Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
) -> BoxStream<'static, AppendEntriesRequest<Types>> {
    let thinned = stream::unfold(requests.fuse(), |mut requests| async {
        let mut request = requests.next().await?;
        while request.entries.is_empty()
            && let Ok(Some(next)) = timeout(LINGER, requests.next()).await
        {
            request = next;
        }
        Some((request, requests))
    });
    thinned.boxed()
}

type Answers<'a> = BoxStream<'a, Result<AppendResult<Types>, RPCError<Types>>>;

impl RaftNetworkV2<Types> for Link {
    type SnapshotData = Image;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        let limit = if request.entries.is_empty() { BRIEF } else { LONG };
        let answer: StreamAppendResult<Types> = self.call(Message::Append(request), limit).await?;
        Ok(answer.map_err(Into::into))
    }

    fn stream_append<'s, S>(
        &'s mut self,
        requests: S,
        option: RPCOption,
    ) -> BoxFuture<'s, Result<Answers<'s>, RPCError<Types>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        stream_append_sequential(self, without_bare_commits(requests), option)
    }

    async fn vote(&mut self, ask: VoteRequest<Types>, _: RPCOption) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call(Message::Vote(ask), BRIEF).await
    }

    async fn pre_vote(
        &mut self,
        ask: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call(Message::PreVote(ask), BRIEF).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        self.call(Message::HandOver(request), BRIEF).await
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        snapshot: SnapshotOf<Types, Image>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        let (image, sender) =
            (snapshot.snapshot, Sender { term: vote.leader_id.term, leader: vote.leader_id.voted_for });
        let sent = async {
            let request = self.wire.post(&self.address, IMAGE, IMAGE_TIME + Duration::from_secs(image.size >> 20));
            let request = request.query(&self.to).query(&sender).body(reqwest::Body::wrap_stream(image.pieces()?));
            decode(&self.wire.send(request).await?)
        };
        tokio::select! {
            answer = sent => answer.map_err(unreachable),
            closed = cancel => Err(closed.into()),
        }
    }
}
