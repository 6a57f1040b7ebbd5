//! The commands, in families. Each is a function of the shell and its arguments; `catalog` lists them.

pub mod acl;
pub mod edit;
pub mod find;
pub mod ls;
pub mod permissions;
pub mod read;
pub mod remove;
pub mod space;
pub mod status;
pub mod transfer;
pub mod xattr;
