//! The job API. A [`Job`] works on bytes; [`Mapped`] builds one from typed mappers and reducers.

mod api;
mod group;
mod map;
mod mapped;
mod partition;
mod reduce;
mod sorter;

use std::cmp::Ordering;
use std::sync::Arc;

use anyhow::Result;

pub use api::{Emit, Mapper, Origin, Reducer};
pub use group::Group;
pub use mapped::Mapped;
pub(crate) use partition::choose_bounds;
pub use sorter::Sorter;

use crate::sort::{Comparator, RecordSink, Records};
use crate::{Split, Storage, Task};

type MakeSplits = dyn Fn(&Storage, usize) -> Result<Vec<Split>> + Send + Sync;
type RawMap = dyn Fn(&Task, &Split) -> Result<()> + Send + Sync;
type RawReduce = dyn Fn(&Task, &mut Records) -> Result<()> + Send + Sync;
type RawCombine = dyn Fn(&Task, &mut Records, &mut dyn RecordSink) -> Result<()> + Send + Sync;
/// Maps the start of a split, and returns about so many encoded keys.
type Sample = dyn Fn(&Task, &Split, usize) -> Result<Vec<Vec<u8>>> + Send + Sync;

/// Where the splits of one input come from.
pub enum Source {
    /// From files.
    Files {
        /// Files, directories or globs.
        paths: Vec<String>,
        /// Whether a file may be cut into pieces.
        splittable: bool,
    },
    /// From a function of the storage and of how many tasks can run at once.
    Splits(Box<MakeSplits>),
}

pub(crate) struct Input {
    pub source: Source,
    pub map: Box<RawMap>,
    /// Present if the job asks for a total order.
    sample: Option<Box<Sample>>,
}

/// A whole job: its inputs, its code and its defaults. Most start with [`Job::map`].
///
/// The `raw_` methods build a job on encoded bytes instead, as streaming does, from `Job::default()`.
#[must_use]
pub struct Job {
    pub(crate) inputs: Vec<Input>,
    pub(crate) reduce: Option<Box<RawReduce>>,
    pub(crate) combine: Option<Box<RawCombine>>,
    pub(crate) order: Option<Comparator>,
    pub(crate) reducers: u32,
    pub(crate) packs: bool,
    pub(crate) folds: bool,
    pub(crate) commits: bool,
    pub(crate) side_files: Vec<String>,
}

impl Default for Job {
    fn default() -> Self {
        let (inputs, side_files) = Default::default();
        let (reduce, combine, order) = (None, None, None);
        Self { inputs, reduce, combine, order, reducers: 1, packs: true, folds: false, commits: true, side_files }
    }
}

impl Job {
    /// Starts a job whose `mapper` reads `paths`: files, directories or globs. Each map has its own clone of it.
    pub fn map<M: Mapper + Clone + Send + Sync + 'static>(
        paths: &[impl AsRef<str>],
        mapper: M,
    ) -> Mapped<M::Key, M::Value> {
        Mapped::new().input(paths, mapper)
    }

    /// As [`map`](Self::map), for a mapper that cannot be cloned: each map calls `make`.
    pub fn map_with<M: Mapper>(
        paths: &[impl AsRef<str>],
        make: impl Fn() -> M + Send + Sync + 'static,
    ) -> Mapped<M::Key, M::Value> {
        Mapped::new().input_with(paths, make)
    }

    /// How many reducers to use, unless `--reducers` or `mapreduce.job.reduces` says otherwise. The default is one.
    pub fn reducers(self, reducers: u32) -> Self {
        Self { reducers, ..self }
    }

    /// Ships a file to every task, as `-files` does. See [`Task::side_file`].
    pub fn side_file(mut self, uri: impl Into<String>) -> Self {
        self.side_files.push(uri.into());
        self
    }

    /// Gives each map one piece of one file, however small.
    pub fn unpacked(self) -> Self {
        Self { packs: false, ..self }
    }

    /// For a job whose tasks put their results in place themselves. It has no output directory.
    pub fn without_commit(self) -> Self {
        Self { commits: false, ..self }
    }

    /// Adds an input whose maps run `map`. With reducers, that must finish a [`Task::collector`].
    pub fn raw_input(
        mut self,
        source: Source,
        map: impl Fn(&Task, &Split) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.inputs.push(Input { source, map: Box::new(map), sample: None });
        self
    }

    /// Gives the job reducers, each of which runs `reduce` once, on its whole partition.
    pub fn raw_reduce(self, reduce: impl Fn(&Task, &mut Records) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { reduce: Some(Box::new(reduce)), ..self }
    }

    /// Runs `combine` on sorted runs as they are spilled and merged. It must keep their order.
    pub fn raw_combine(
        self,
        combine: impl Fn(&Task, &mut Records, &mut dyn RecordSink) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { combine: Some(Box::new(combine)), ..self }
    }

    /// Sorts keys by `order` instead of by their bytes, which is several times slower.
    pub fn raw_order(self, order: impl Fn(&[u8], &[u8]) -> Ordering + Send + Sync + 'static) -> Self {
        Self { order: Some(Arc::new(order)), ..self }
    }
}
