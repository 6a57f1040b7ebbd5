//! A sort within one task, for more records than fit in memory.

use std::borrow::Borrow;
use std::marker::PhantomData;

use anyhow::Result;
use serde::Serialize;

use crate::datum::{decode, encode_pair};
use crate::sort::Collector;
use crate::{Datum, Task};

/// Sorts records by key, spilling to local disk past `mapreduce.task.io.sort.mb`. Equal keys keep their order.
///
/// A reducer can use one to put its results in another order without a second job, as the built-in `grep` does.
pub struct Sorter<K, V> {
    collector: Collector,
    buffer: Vec<u8>,
    types: PhantomData<(K, V)>,
}

impl<K: Datum, V: Datum> Sorter<K, V> {
    /// An empty sorter.
    pub fn new(task: &Task) -> Self {
        let collector = Collector::new(&task.without_job(), 1, task.tuning().map_budget, false);
        Self { collector, buffer: Vec::new(), types: PhantomData }
    }

    /// Adds a record.
    pub fn push<Q: Serialize + ?Sized, W: Serialize + ?Sized>(&mut self, key: &Q, value: &W) -> Result<()>
    where
        K: Borrow<Q>,
        V: Borrow<W>,
    {
        let (key, value) = encode_pair(key, value, &mut self.buffer)?;
        self.collector.collect(0, key, value)
    }

    /// Hands each record to `visit`, in order.
    pub fn for_each(self, mut visit: impl FnMut(K, V)) -> Result<()> {
        let mut records = self.collector.into_records()?;
        while records.advance()? {
            visit(decode(records.key())?, decode(records.value())?);
        }
        Ok(())
    }
}
