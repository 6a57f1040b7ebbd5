//! Tests that run the real binary. They share one target, so that linking stays quick.

pub mod harness;
mod namespace;
