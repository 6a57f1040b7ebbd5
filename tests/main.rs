//! Tests that run the real binary. They share one target, so that linking stays quick.

mod admin;
mod chaos;
mod client;
mod datanode;
mod group;
pub mod harness;
mod job_cases;
mod jobs;
mod namespace;
mod repair;
mod security;
mod servers;
mod shell;
mod usability;
mod webhdfs;
