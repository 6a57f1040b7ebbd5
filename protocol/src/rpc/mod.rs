//! Hadoop RPC, both ends: many calls at once over one connection.

mod client;
mod connection;
mod frame;
mod handshake;
mod methods;
mod sasl;
mod server;

pub use client::{CallId, Credentials, RpcClient};
pub use methods::{DATANODE_PROTOCOL, Method, NAMENODE_PROTOCOL};
pub(crate) use server::serve;
pub use server::{Call, RpcService, TokenAuthority};
