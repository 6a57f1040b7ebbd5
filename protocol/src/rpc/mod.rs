//! Hadoop RPC, both ends: many calls at once over one connection.

mod client;
mod connection;
mod frame;
mod handshake;
mod methods;
mod sasl;
mod server;
mod subject;

pub use crate::trust::Credentials;
pub use client::{CallId, RpcClient};
pub use methods::{DATANODE_PROTOCOL, METHODS, Method, NAMENODE_PROTOCOL};
pub(crate) use server::serve;
pub use server::{Call, RpcService, TokenAuthority};
