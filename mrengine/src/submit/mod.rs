//! The submitter's side: a job program's command line, the coordinator's client, and what is shown meanwhile.

mod client;
mod command_line;
mod console;
mod interrupt;
mod program;
mod runner;
mod ship;
mod status;

pub use client::JobClient;
pub use command_line::CommandLine;
pub use console::{Style, printable};
pub use program::{main, main_with};
pub use runner::Runner;
pub use status::{AttemptLog, JobId, JobState, JobStatus, TaskCounts};
pub(crate) use status::{Capacity, Digest, OwnJob, Request};
