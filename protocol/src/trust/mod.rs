//! Who is calling, and the proofs that callers and nodes show. `docs/security.md` gives the threat model.

mod audit;
mod block_token;
pub(crate) mod browser;
mod caller;
mod credentials;
mod guard;
pub(crate) mod node_proof;
mod peer;
mod secret;
mod socket_owner;
pub mod token;

pub(crate) use audit::Event;
pub use block_token::{BlockAccess, BlockKey};
pub use caller::{Caller, check_user_name, not_superuser, os_user};
pub use credentials::Credentials;
pub use guard::{Guard, GuardOptions, Loan, TokenRegistry};
pub use peer::Peer;
pub use secret::Secret;
pub(crate) use secret::random_bytes;
pub(crate) use socket_owner::socket_owner;
