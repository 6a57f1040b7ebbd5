//! The shell's commands, on a real cluster.

mod copies;
mod golden;
mod streams;
