//! Builds a [`Job`] from typed parts, by wrapping each in a function on bytes.

use std::cmp::Ordering;
use std::sync::Arc;

use anyhow::Result;

use super::group::{Fold, Grouping, Rules};
use super::map::{MapOutput, Shuffling, run_mapper};
use super::partition::Partitioning;
use super::{Input, Sample, reduce};
use crate::datum::decode;
use crate::sort::{Comparator, FoldTable};
use crate::{ConfiguredOutput, Datum, Format, Job, Mapper, OutputFormat, Reducer, Source, Split, Task};

type TypedMap<K, V> = Arc<dyn Fn(&Split, &mut MapOutput<K, V>) -> Result<()> + Send + Sync>;
/// Adds the combiner to a job, once it is known whether there is a fold too.
type AddCombiner<K, V> = Box<dyn FnOnce(Job, Rules<K, V>) -> Job>;

/// A job up to its shuffle, whose mappers emit keys `K` and values `V`. See [`Job::map`].
///
/// [`reduce`](Self::reduce), [`write`](Self::write) or [`map_only`](Self::map_only) makes it a [`Job`].
#[must_use]
pub struct Mapped<K, V> {
    inputs: Vec<(Source, TypedMap<K, V>)>,
    shuffling: Shuffling<K, V>,
    fold: Option<Fold<V>>,
    combiner: Option<AddCombiner<K, V>>,
    order: Option<Comparator>,
    grouping: Option<Grouping<K>>,
}

impl<K: Datum, V: Datum> Mapped<K, V> {
    pub(super) fn new() -> Self {
        let shuffling = Shuffling { partitioning: Partitioning::Hash(usize::MAX), table: None };
        Self { inputs: Vec::new(), shuffling, fold: None, combiner: None, order: None, grouping: None }
    }

    /// Adds another input, with a mapper of its own. This is how a join reads its two sides.
    pub fn input<M>(self, paths: &[impl AsRef<str>], mapper: M) -> Self
    where
        M: Mapper<Key = K, Value = V> + Clone + Send + Sync + 'static,
    {
        self.input_with(paths, move || mapper.clone())
    }

    /// As [`input`](Self::input), for a mapper that cannot be cloned: each map calls `make`.
    pub fn input_with<M>(mut self, paths: &[impl AsRef<str>], make: impl Fn() -> M + Send + Sync + 'static) -> Self
    where
        M: Mapper<Key = K, Value = V>,
    {
        let paths = paths.iter().map(|path| path.as_ref().to_owned()).collect();
        let source = Source::Files { paths, splittable: M::In::SPLITTABLE };
        self.inputs.push((source, Arc::new(move |split, out| run_mapper(make(), split, out))));
        self
    }

    /// Merges the values of equal keys into one, in a hash table as they are emitted and again at every merge.
    ///
    /// The reducer then sees one value for each key. `fold` must be associative and commutative, as a sum is.
    pub fn fold(mut self, fold: impl Fn(&mut V, V) + Clone + Send + Sync + 'static) -> Self {
        self.fold = Some(Arc::new(fold.clone()));
        self.shuffling.table = Some(Arc::new(move |budget| Box::new(FoldTable::new(budget, fold.clone()))));
        self
    }

    /// Runs a reducer on sorted map output, any number of times, to shrink it. It must keep its keys.
    ///
    /// A [`fold`](Self::fold) is much faster where it will do.
    pub fn combiner<R>(mut self, combiner: R) -> Self
    where
        R: Reducer<K, V, Key = K, Value = V> + Clone + Send + Sync + 'static,
    {
        self.combiner = Some(Box::new(move |job, rules| {
            job.raw_combine(move |task, records, sink| reduce::combine(combiner.clone(), task, &rules, records, sink))
        }));
        self
    }

    /// Chooses each key's reducer, given how many there are. With one reducer it is not asked.
    pub fn partition_by(mut self, partition: impl Fn(&K, u32) -> u32 + Send + Sync + 'static) -> Self {
        self.shuffling.partitioning = Partitioning::Custom(Arc::new(partition));
        self
    }

    /// Gives each reducer a range of keys, so that the part files are in order from one to the next.
    ///
    /// The ranges come from running the mappers on a sample of the input, without side files, before the job starts.
    pub fn total_order(mut self) -> Self {
        self.shuffling.partitioning = Partitioning::Ranges;
        self
    }

    /// Sorts keys by `order`. It decodes two keys for each comparison, so prefer the order of the key's own fields,
    /// with [`Desc`](crate::Desc). Keys that it finds equal form one group, and must go to the same reducer.
    pub fn sort_by(mut self, order: impl Fn(&K, &K) -> Ordering + Send + Sync + 'static) -> Self {
        let key = |bytes: &[u8]| decode::<K>(bytes).unwrap_or_else(|error| panic!("{error}"));
        self.order = Some(Arc::new(move |a, b| order(&key(a), &key(b))));
        self
    }

    /// Groups keys by their first `fields` fields, comparing bytes. The default partitioner then hashes only those.
    pub fn group_by_fields(mut self, fields: usize) -> Self {
        if let Partitioning::Hash(hashed) = &mut self.shuffling.partitioning {
            *hashed = fields;
        }
        self.grouping = Some(Grouping::Fields(fields));
        self
    }

    /// Keeps a key in the group for as long as `same` holds between it and the key before.
    ///
    /// Use [`partition_by`](Self::partition_by) as well, so that a group's keys meet in one reducer.
    pub fn group_by(mut self, same: impl Fn(&K, &K) -> bool + Send + Sync + 'static) -> Self {
        self.grouping = Some(Grouping::Custom(Arc::new(same)));
        self
    }

    /// Ends the job with `reducer`, of which each reduce task has its own clone.
    pub fn reduce(self, reducer: impl Reducer<K, V> + Clone + Send + Sync + 'static) -> Job {
        self.reduce_to(reducer, ConfiguredOutput)
    }

    /// As [`reduce`](Self::reduce), into part files of the given format.
    pub fn reduce_to<R>(self, reducer: R, format: impl OutputFormat<R::Key, R::Value>) -> Job
    where
        R: Reducer<K, V> + Clone + Send + Sync + 'static,
    {
        self.reduce_with(move || reducer.clone(), format)
    }

    /// As [`reduce_to`](Self::reduce_to), for a reducer that cannot be cloned: each reduce task calls `make`.
    pub fn reduce_with<R: Reducer<K, V>>(
        self,
        make: impl Fn() -> R + Send + Sync + 'static,
        format: impl OutputFormat<R::Key, R::Value>,
    ) -> Job {
        let (job, rules) = self.into_job(Arc::new(ConfiguredOutput));
        job.raw_reduce(move |task, records| reduce::reduce(make(), task, &rules, records, &format))
    }

    /// Ends the job by writing each record as it comes out of the shuffle: sorted, and folded if there is a fold.
    pub fn write(self) -> Job {
        self.write_to(ConfiguredOutput)
    }

    /// As [`write`](Self::write), into part files of the given format.
    pub fn write_to(self, format: impl OutputFormat<K, V>) -> Job {
        let format = Arc::new(format);
        let (job, rules) = self.into_job(format.clone());
        job.raw_reduce(move |task, records| reduce::copy(task, &rules, records, &*format))
    }

    /// Ends the job without a shuffle: each map writes what it emits to a part file of its own.
    pub fn map_only(self) -> Job {
        self.map_only_to(ConfiguredOutput)
    }

    /// As [`map_only`](Self::map_only), into part files of the given format.
    pub fn map_only_to(self, format: impl OutputFormat<K, V>) -> Job {
        self.into_job(Arc::new(format)).0
    }

    /// The job without its reducer, and how that is to group. `direct` stores map output if there are no reducers.
    fn into_job(self, direct: Arc<dyn OutputFormat<K, V>>) -> (Job, Rules<K, V>) {
        let mut job = Job { order: self.order.clone(), folds: self.fold.is_some(), ..Job::default() };
        let ranges = matches!(self.shuffling.partitioning, Partitioning::Ranges);
        let shuffling = Arc::new(self.shuffling);
        for (source, map) in self.inputs {
            let (shuffling, direct, sampled) = (shuffling.clone(), direct.clone(), map.clone());
            let run = move |task: &Task, split: &Split| {
                let mut out = MapOutput::new(task, &shuffling, &*direct)?;
                map(split, &mut out)?;
                out.finish().map(drop)
            };
            let sample = move |task: &Task, split: &Split, keys| {
                let mut out = MapOutput::sampling(task, keys);
                sampled(split, &mut out)?;
                out.finish()
            };
            job.inputs.push(Input {
                source,
                map: Box::new(run),
                sample: ranges.then(|| Box::new(sample) as Box<Sample>),
            });
        }

        let by_key =
            || Rules { grouping: self.order.clone().map_or(Grouping::Key, Grouping::Order), fold: self.fold.clone() };
        let rules = by_key();
        let job = match self.combiner {
            Some(add) => add(job, rules),
            None if self.fold.is_some() => job.raw_combine(move |_, records, sink| reduce::fold(&rules, records, sink)),
            None => job,
        };
        (job, self.grouping.map_or_else(by_key, |grouping| Rules { grouping, fold: self.fold.clone() }))
    }
}
