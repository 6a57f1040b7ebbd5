//! The HTTP face of a cluster's files: WebHDFS.

mod webhdfs;

pub use webhdfs::routes;
