//! Runs a typed reducer on sorted records: at the end of a job, or as its combiner.

use std::borrow::Borrow;
use std::marker::PhantomData;

use anyhow::{Context, Error, Result};
use serde::Serialize;

use super::group::Rules;
use crate::counters::{REDUCE_INPUT_GROUPS, REDUCE_OUTPUT_RECORDS, TASK};
use crate::datum::{encode, encode_pair, print_line};
use crate::sort::{RecordSink, Records};
use crate::task::guarded;
use crate::{Datum, Emit, Group, OutputFormat, Reducer, Task, TextRef, Writer};

/// How much of a key an error quotes.
const QUOTED_BYTES: usize = 200;

pub(super) fn reduce<K: Datum, V: Datum, R: Reducer<K, V>>(
    reducer: R,
    task: &Task,
    rules: &Rules<K, V>,
    records: &mut Records,
    format: &dyn OutputFormat<R::Key, R::Value>,
) -> Result<()> {
    let mut out = format.create(task, &task.file_name("part"))?;
    let groups = run_reducer(reducer, Group::new(records, rules)?, &mut out, Writer::check)?;
    task.count(TASK, REDUCE_INPUT_GROUPS, groups);
    task.count(TASK, REDUCE_OUTPUT_RECORDS, out.finish()?);
    Ok(())
}

/// The reducer of a job that has none of its own.
pub(super) fn copy<K: Datum, V: Datum>(
    task: &Task,
    rules: &Rules<K, V>,
    records: &mut Records,
    format: &dyn OutputFormat<K, V>,
) -> Result<()> {
    let mut out = format.create(task, &task.file_name("part"))?;
    let (mut group, mut groups) = (Group::new(records, rules)?, 0);
    while group.next_group()? {
        groups += 1;
        while let Some((key, value)) = group.next() {
            out.write_owned(key, value)?;
        }
    }
    task.count(TASK, REDUCE_INPUT_GROUPS, groups);
    task.count(TASK, REDUCE_OUTPUT_RECORDS, out.finish()?);
    Ok(())
}

pub(super) fn combine<K: Datum, V: Datum>(
    combiner: impl Reducer<K, V, Key = K, Value = V>,
    task: &Task,
    rules: &Rules<K, V>,
    records: &mut Records,
    sink: &mut dyn RecordSink,
) -> Result<()> {
    let mut out = Encoding { task, sink, buffer: Vec::new(), error: None, types: PhantomData };
    let check = |out: &mut Encoding<K, V>| out.error.take().map_or(Ok(()), Err);
    run_reducer(combiner, Group::new(records, rules)?, &mut out, check).map(drop).context("the combiner failed")
}

/// The combiner of a job that has only a fold.
pub(super) fn fold<K: Datum, V: Datum>(
    rules: &Rules<K, V>,
    records: &mut Records,
    sink: &mut dyn RecordSink,
) -> Result<()> {
    let (mut group, mut encoded) = (Group::new(records, rules)?, Vec::new());
    while let Some((_, value, key)) = group.next_record()? {
        encoded.clear();
        encode(value, &mut encoded)?;
        sink.write(key, &encoded)?;
    }
    Ok(())
}

/// Returns the number of groups.
fn run_reducer<K: Datum, V: Datum, R: Reducer<K, V>, E: Emit<R::Key, R::Value>>(
    mut reducer: R,
    mut group: Group<K, V>,
    out: &mut E,
    check: impl Fn(&mut E) -> Result<()>,
) -> Result<u64> {
    reducer.setup(out.task())?;
    let mut groups = 0;
    while group.next_group()? {
        groups += 1;
        let reduced = guarded(|| reducer.reduce(&mut group, out)).and_then(|()| check(out));
        reduced.map_err(|error| at_key(group.key(), error))?;
        out.task().tick()?;
    }
    reducer.cleanup(out)?;
    check(out).map(|()| groups)
}

#[cold]
fn at_key(key: &impl Serialize, error: Error) -> Error {
    let mut text = Vec::new();
    _ = print_line(key, &(), b"", &mut text);
    text.pop();
    text.truncate(QUOTED_BYTES);
    error.context(format!("at the key {:?}", TextRef::new(&text).to_string()))
}

/// The [`Emit`] that a combiner is given.
struct Encoding<'a, K, V> {
    task: &'a Task,
    sink: &'a mut dyn RecordSink,
    buffer: Vec<u8>,
    error: Option<Error>,
    types: PhantomData<(K, V)>,
}

impl<K, V> Emit<K, V> for Encoding<'_, K, V> {
    fn emit_ref<Q: Serialize + ?Sized, W: Serialize + ?Sized>(&mut self, key: &Q, value: &W)
    where
        K: Borrow<Q>,
        V: Borrow<W>,
    {
        if self.error.is_none() {
            self.error =
                encode_pair(key, value, &mut self.buffer).and_then(|(key, value)| self.sink.write(key, value)).err();
        }
    }

    fn task(&self) -> &Task {
        self.task
    }
}
