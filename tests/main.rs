//! Tests that run the real binary. They share one target, so that linking stays quick.

mod client;
mod datanode;
pub mod harness;
mod namespace;
mod webhdfs;
mod shell;
mod chaos;
mod servers;
