//! Chooses each key's reducer: by Hadoop's hash, by the job's own function, or by sampled ranges.

use std::cmp::Ordering;
use std::sync::Arc;

use anyhow::{Context, Result};
use dfs_client::codec::Codec;
use serde::Serialize;

use crate::datum::{decode_into, hash_fields};
use crate::sort::{Comparator, Head};
use crate::{Datum, Job, Piece, Plan, Source, Split, Storage, Task, TaskSpec, partition_of};

/// The first key of each range but the first, encoded, in hex and followed by a comma. Planning sets it.
const BOUNDS: &str = "mapreduce.totalorderpartitioner.bounds";
const KEYS_PER_PLACE: usize = 512;
const BYTES_PER_PLACE: u64 = 64 << 10;
/// In the order of bytes, the start of a key is as good a bound as the whole.
const LONGEST_BOUND: usize = 256;

type PartitionFn<K> = Arc<dyn Fn(&K, u32) -> u32 + Send + Sync>;

/// A job's choice of partitioner.
pub(super) enum Partitioning<K> {
    /// The hash of so many leading fields.
    Hash(usize),
    Custom(PartitionFn<K>),
    Ranges,
}

/// A map's partitioner.
pub(super) struct Partitioner<K> {
    rule: Rule<K>,
    reducers: u32,
    decoded: Option<K>,
}

enum Rule<K> {
    Only,
    Hash(usize),
    Custom(PartitionFn<K>),
    /// The bounds, each with its rank.
    Ranges(Vec<(u128, Vec<u8>)>, Option<Comparator>),
}

fn compare(order: Option<&Comparator>, a: &[u8], b: &[u8]) -> Ordering {
    order.map_or_else(|| a.cmp(b), |order| order(a, b))
}

impl<K: Datum> Partitioner<K> {
    pub fn new(task: &Task, partitioning: &Partitioning<K>) -> Result<Self> {
        let reducers = task.spec().reducers;
        let rule = match partitioning {
            _ if reducers == 1 => Rule::Only,
            Partitioning::Hash(fields) => Rule::Hash(*fields),
            Partitioning::Custom(partition) => Rule::Custom(partition.clone()),
            Partitioning::Ranges => {
                let bounds = task.config().get(BOUNDS).context("the job's ranges have not been planned")?;
                let ranked = |bound| hex::decode(bound).map(|bound| (Head::of(&bound).rank(), bound));
                let bounds = bounds.split_terminator(',').map(ranked).collect::<Result<_, _>>()?;
                Rule::Ranges(bounds, task.job().order.clone())
            }
        };
        Ok(Self { rule, reducers, decoded: None })
    }

    /// The partition of a key that is at hand both as it was emitted and encoded.
    #[inline]
    pub fn of<Q: Serialize + ?Sized>(&mut self, key: &Q, encoded: &[u8]) -> Result<u32> {
        match self.rule {
            Rule::Only => Ok(0),
            Rule::Hash(fields) => Ok(partition_of(hash_fields(key, fields)?, self.reducers)),
            _ => self.of_encoded(encoded),
        }
    }

    pub fn of_encoded(&mut self, key: &[u8]) -> Result<u32> {
        Ok(match &self.rule {
            Rule::Only => 0,
            Rule::Hash(fields) => {
                partition_of(hash_fields(decode_into(key, &mut self.decoded)?, *fields)?, self.reducers)
            }
            Rule::Custom(partition) => partition(decode_into(key, &mut self.decoded)?, self.reducers),
            Rule::Ranges(bounds, Some(order)) => bounds.partition_point(|(_, bound)| order(bound, key).is_le()) as u32,
            Rule::Ranges(bounds, None) => {
                let rank = Head::of(key).rank();
                let passed =
                    |(other, bound): &(u128, Vec<u8>)| if *other == rank { **bound <= *key } else { *other < rank };
                bounds.partition_point(passed) as u32
            }
        })
    }
}

/// If the job asks for a total order, samples its keys at evenly spaced places and records the ranges in `plan`.
pub(crate) fn choose_bounds(job: Job, plan: &mut Plan, storage: &Storage) -> Result<()> {
    if job.inputs.iter().all(|input| input.sample.is_none()) {
        return Ok(());
    }
    let spec = TaskSpec { reducers: plan.reducers, ..TaskSpec::default() };
    let task = Task::of(job, Arc::new(plan.args.clone()), spec, storage.clone())?;
    let order = task.job().order.as_ref();
    let pieces = || plan.splits.iter().flat_map(|split| split.pieces.iter().map(|piece| (split.input, piece)));
    let total: u64 = pieces().map(|(_, piece)| piece.len).sum();
    let step = (total / (8 * u64::from(plan.reducers)).min(200)).max(BYTES_PER_PLACE / 16);

    let (mut keys, mut before) = (Vec::new(), 0_u64);
    for (number, piece) in pieces() {
        let input = &task.job().inputs[number as usize];
        let Some(sample) = &input.sample else { continue };
        let places: Vec<u64> = (before.next_multiple_of(step) - before..piece.len).step_by(step as usize).collect();
        before += piece.len;
        let split = |piece| Split { pieces: vec![piece], ..Split::default() };
        if matches!(input.source, Source::Files { splittable: true, .. }) && Codec::from_path(&piece.path).is_none() {
            for at in places {
                let len = (piece.len - at).min(step).min(BYTES_PER_PLACE);
                keys.extend(sample(
                    &task,
                    &split(Piece { start: piece.start + at, len, ..piece.clone() }),
                    KEYS_PER_PLACE,
                )?);
            }
        } else if !places.is_empty() {
            keys.extend(sample(&task, &split(piece.clone()), places.len() * KEYS_PER_PLACE)?);
        }
    }

    keys.sort_unstable_by(|a, b| compare(order, a, b));
    let bound = |range: u32| {
        let key = keys.get(keys.len() * range as usize / plan.reducers as usize)?;
        Some(hex::encode(&key[..if order.is_some() { key.len() } else { key.len().min(LONGEST_BOUND) }]))
    };
    let bounds: Vec<String> = (1..plan.reducers).filter_map(bound).collect();
    plan.args.config.set(BOUNDS, bounds.iter().flat_map(|bound| [bound, ","]).collect::<String>());
    Ok(())
}
