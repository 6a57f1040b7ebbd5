//! Counters by group and name, and the names of Hadoop's built-in ones.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The group of the counters that the engine keeps for every task.
pub const TASK: &str = "Map-Reduce Framework";
/// Records that mappers were given.
pub const MAP_INPUT_RECORDS: &str = "Map input records";
/// Records that mappers emitted.
pub const MAP_OUTPUT_RECORDS: &str = "Map output records";
/// Encoded bytes that entered the sort buffer, which is after a fold.
pub const MAP_OUTPUT_BYTES: &str = "Map output bytes";
/// Bytes in the maps' output files.
pub const MAP_OUTPUT_MATERIALIZED_BYTES: &str = "Map output materialized bytes";
/// Records that went into a fold or a combiner.
pub const COMBINE_INPUT_RECORDS: &str = "Combine input records";
/// Records that came out of a fold or a combiner.
pub const COMBINE_OUTPUT_RECORDS: &str = "Combine output records";
/// Records written to local disks, once for each time.
pub const SPILLED_RECORDS: &str = "Spilled Records";
/// Segments of map output that reducers took.
pub const SHUFFLED_MAPS: &str = "Shuffled Maps";
/// Bytes of map output that reducers took.
pub const REDUCE_SHUFFLE_BYTES: &str = "Reduce shuffle bytes";
/// Calls of `reduce`.
pub const REDUCE_INPUT_GROUPS: &str = "Reduce input groups";
/// Records that reducers read.
pub const REDUCE_INPUT_RECORDS: &str = "Reduce input records";
/// Records in the reducers' part files.
pub const REDUCE_OUTPUT_RECORDS: &str = "Reduce output records";
/// The group of [`BYTES_READ`].
pub const INPUT: &str = "File Input Format Counters";
/// Bytes read from input files, as they are stored.
pub const BYTES_READ: &str = "Bytes Read";
/// The group of [`BYTES_WRITTEN`].
pub const OUTPUT: &str = "File Output Format Counters";
/// Bytes written to output files, as they are stored.
pub const BYTES_WRITTEN: &str = "Bytes Written";

/// Sums by group and name. They print as `Name=value` lines under each group.
///
/// ```
/// let mut counters = dfs_mrengine::Counters::default();
/// counters.add("Rows", "BLANK", 2);
/// assert_eq!(counters.get("Rows", "BLANK"), 2);
/// assert_eq!(counters.to_string(), "Counters: 1\n\tRows\n\t\tBLANK=2");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Counters(BTreeMap<String, BTreeMap<String, u64>>);

impl Counters {
    /// Adds to a counter, which starts at zero.
    pub fn add(&mut self, group: &str, name: &str, amount: u64) {
        if !self.add_to_existing(group, name, amount) {
            self.0.entry(group.into()).or_default().insert(name.into(), amount);
        }
    }

    pub(crate) fn add_to_existing(&mut self, group: &str, name: &str, amount: u64) -> bool {
        let counter = self.0.get_mut(group).and_then(|group| group.get_mut(name));
        counter.map(|value| *value = value.saturating_add(amount)).is_some()
    }

    /// Adds each of `other`.
    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(group, name, value)| self.add(group, name, value));
    }

    /// A counter's value; zero if it was never added to.
    pub fn get(&self, group: &str, name: &str) -> u64 {
        self.0.get(group).and_then(|group| group.get(name)).copied().unwrap_or(0)
    }

    /// Each group, name and value, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, u64)> {
        self.0
            .iter()
            .flat_map(|(group, names)| names.iter().map(|(name, &value)| (group.as_str(), name.as_str(), value)))
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Counters: {}", self.iter().count())?;
        for (group, names) in &self.0 {
            write!(f, "\n\t{group}")?;
            names.iter().try_for_each(|(name, value)| write!(f, "\n\t\t{name}={value}"))?;
        }
        Ok(())
    }
}
