//! MapReduce for dfs: the job API, tasks, the shuffle and the scheduler.
//!
//! Start at [`Job::map`]. `docs/writing-jobs.md` is the guide.
//!
//! ```
//! use dfs_mrengine::{Definition, Emit, Job, JobArgs, Lines, Mapper, Result, Text, TextRef, local};
//!
//! #[derive(Clone)]
//! struct Words;
//!
//! impl Mapper for Words {
//!     type In = Lines;
//!     type Key = Text;
//!     type Value = u64;
//!
//!     fn map(&mut self, line: &TextRef, out: &mut impl Emit<Text, u64>) -> Result<()> {
//!         line.words().for_each(|word| out.emit(word, 1));
//!         Ok(())
//!     }
//! }
//!
//! fn count(args: &JobArgs) -> Result<Job> {
//!     Ok(Job::map(&args.inputs, Words).fold(|total, count| *total += count).write())
//! }
//!
//! # let dir = tempfile::tempdir()?;
//! # std::env::set_current_dir(&dir)?;
//! std::fs::write("in.txt", "to be or not to be")?;
//! local::run_job(&Definition::new("count", count), &JobArgs::new(["in.txt"], "out"))?;
//! assert_eq!(std::fs::read_to_string("out/part-r-00000")?, "be\t2\nnot\t1\nor\t1\nto\t2\n");
//! # Result::<()>::Ok(())
//! ```

#![warn(missing_docs)]

pub mod builtin;
mod commit;
mod coordinator;
pub mod counters;
mod datum;
mod format;
mod job;
pub mod local;
mod local_writer;
mod memory;
mod plan;
mod report;
mod scheduler;
mod short;
pub mod side_files;
pub mod sort;
mod spawn;
mod storage;
pub mod streaming;
pub mod submit;
pub mod task;
pub mod worker;

pub use anyhow::{Context, Error, Result, anyhow, bail, ensure};
pub use commit::Committer;
pub use coordinator::Coordinator;
pub use counters::Counters;
pub use datum::{Bytes, Datum, Desc, Fields, Text, TextRef, Words, hash_bytes, partition_of};
pub use dfs_protocol::Config;
pub use format::{
    ConfiguredOutput, Format, KeyValueLines, Lines, OutputFormat, RecordWriter, SequenceFile, SequenceFileOutput,
    TextOutput, Writer,
};
pub use job::{Emit, Group, Job, Mapped, Mapper, Origin, Reducer, Sorter, Source};
pub use plan::{Definition, JobArgs, Piece, Plan, Split};
pub use report::{Report, Snapshot};
pub use sort::MAX_REDUCERS;
pub use storage::Storage;
pub use submit::{
    AttemptLog, CommandLine, JobClient, JobId, JobState, JobStatus, Runner, Style, TaskCounts, main, main_with,
};
pub use task::{AttemptId, InputFile, OutputFile, Task, TaskKind, TaskSpec};
