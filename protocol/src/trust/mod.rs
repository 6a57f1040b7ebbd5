//! Who is calling, and the proofs that let a caller at a block.

mod block_token;
mod browser;
mod caller;
mod secret;
mod socket_owner;

pub use block_token::{BlockAccess, BlockKey};
pub(crate) use browser::refuse_relayed;
pub(crate) use caller::Accounts;
pub use caller::{Caller, Peer, os_user};
pub use secret::Secret;
pub(crate) use secret::random_bytes;
