//! The byte engine: sorts, spills and merges encoded records within a memory budget.
//!
//! A *run* is a sorted sequence of records, stored as checksummed frames. A *spill* holds one run for each partition.

mod ahead;
mod buffer;
mod collector;
mod fold;
mod frame;
mod head;
pub mod map_output;
mod merge;
mod records;
mod scratch;
mod segments;

use std::cmp::Ordering;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use dfs_client::codec::Codec;
use dfs_protocol::Config;

pub use collector::Collector;
pub(crate) use fold::{Batch, FoldTable, Table};
pub(crate) use head::Head;
pub use records::Records;
pub use segments::{AcceptError, SegmentSink, Shuffle};

/// An order of encoded keys other than that of their bytes.
pub(crate) type Comparator = Arc<dyn Fn(&[u8], &[u8]) -> Ordering + Send + Sync>;

/// The most reducers that a job may have: a sort entry gives at most two bytes to the partition.
pub const MAX_REDUCERS: u32 = 1 << 16;

/// Takes encoded records.
pub trait RecordSink: Send {
    /// Takes one record.
    fn write(&mut self, key: &[u8], value: &[u8]) -> Result<()>;
}

/// The settings that size the shuffle.
#[derive(Clone, Copy)]
pub(crate) struct Tuning {
    /// The bytes that a map may hold.
    pub map_budget: usize,
    /// The bytes of map output that a reduce may hold.
    pub reduce_budget: usize,
    pub spill_fraction: f64,
    /// The most runs on disk that one merge reads.
    pub factor: usize,
    pub codec: Option<Codec>,
}

impl Tuning {
    pub fn from_config(config: &Config) -> Result<Self> {
        let megabytes: usize = config.value("mapreduce.task.io.sort.mb")?;
        ensure!((1..=2047).contains(&megabytes), "mapreduce.task.io.sort.mb is {megabytes}; it must be 1 to 2047");
        let spill_fraction: f64 = config.value("mapreduce.map.sort.spill.percent")?;
        ensure!(
            spill_fraction > 0.0 && spill_fraction <= 1.0,
            "mapreduce.map.sort.spill.percent is {spill_fraction}; it must be above 0 and at most 1"
        );
        let factor: usize = config.value("mapreduce.task.io.sort.factor")?;
        ensure!(factor >= 2, "mapreduce.task.io.sort.factor is {factor}; it must be at least 2");
        let map_budget = megabytes << 20;
        Ok(Self {
            map_budget,
            reduce_budget: config
                .given_size("mapreduce.reduce.memory.totalbytes")?
                .map_or(map_budget, |it| it as usize),
            spill_fraction,
            // Up to twice this many files are open at once, and a process may have as few as 1024.
            factor: factor.min(256),
            codec: configured_codec(config, "mapreduce.map.output.compress")?,
        })
    }
}

/// The codec that `KEY.codec` names, if the flag `KEY` is set.
pub(crate) fn configured_codec(config: &Config, key: &str) -> Result<Option<Codec>> {
    if !config.flag(key)? {
        return Ok(None);
    }
    let name: String = config.value(&format!("{key}.codec"))?;
    let known = "gzip, bzip2, deflate, snappy, lz4 or zstd";
    Codec::from_name(&name).map(Some).with_context(|| format!("{key}.codec is {name}; it must be {known}"))
}
