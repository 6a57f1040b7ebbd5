//! The calls that a datanode answers besides data transfer: one RPC for readers, and a leader's steps of recovery.

use std::pin::Pin;
use std::sync::Arc;

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use dfs_protocol::proto::{GetReplicaVisibleLengthRequest, GetReplicaVisibleLengthResponse};
use dfs_protocol::reports::{self, Fence, Fenced};
use dfs_protocol::rpc::{Call, DATANODE_PROTOCOL, Method, RpcService, TokenAuthority};
use dfs_protocol::{Block, BlockAccess, BlockKey, Error, ErrorKind, Peer, Result};
use prost::Message;
use tokio::task::spawn_blocking;

use crate::transfer::Server;

pub struct Calls(pub Arc<Server>);

impl RpcService for Calls {
    fn protocol(&self) -> &'static str {
        DATANODE_PROTOCOL
    }

    fn call(&self, call: Call) -> Pin<Box<dyn Future<Output = Result<Vec<u8>>> + Send + '_>> {
        Box::pin(async move {
            if call.method != GetReplicaVisibleLengthRequest::NAME {
                return Err(call.no_such_method());
            }
            let block = Block::from(&call.request::<GetReplicaVisibleLengthRequest>()?.block);
            match &call.token {
                Some(identifier) => BlockKey::check_identifier(identifier, block.id, BlockAccess::Read)?,
                None if call.caller.superuser => {}
                None => {
                    return Err(Error::new(ErrorKind::AccessControl, format!("{} needs its block token", block.id)));
                }
            }
            let server = self.0.clone();
            let (_, length) = spawn_blocking(move || server.store.read(block)).await??;
            Ok(GetReplicaVisibleLengthResponse { length }.encode_to_vec())
        })
    }

    fn tokens(&self) -> Option<&dyn TokenAuthority> {
        Some(self)
    }
}

impl TokenAuthority for Calls {
    fn password(&self, identifier: &[u8]) -> Result<Vec<u8>> {
        Ok(self.0.key()?.password(identifier))
    }
}

pub fn routes(server: Arc<Server>) -> Router {
    Router::new().route(reports::FENCE, post(fence)).route(reports::SETTLE, post(settle)).with_state(server)
}

async fn fence(
    State(server): State<Arc<Server>>,
    peer: Peer,
    Json(fence): Json<Fence>,
) -> Result<Json<Option<Fenced>>> {
    peer.require_node()?;
    spawn_blocking(move || server.store.fence(fence)).await?.map(Json)
}

async fn settle(State(server): State<Arc<Server>>, peer: Peer, Json(block): Json<Block>) -> Result<()> {
    peer.require_node()?;
    spawn_blocking(move || server.store.settle(block)).await?
}
