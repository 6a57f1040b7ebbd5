//! Runs a typed mapper, and routes what it emits: through a fold, into the sort buffer, or straight to a part file.

use std::borrow::Borrow;
use std::sync::Arc;

use anyhow::{Context, Error, Result};
use serde::Serialize;

use super::partition::{Partitioner, Partitioning};
use crate::counters::{COMBINE_INPUT_RECORDS, COMBINE_OUTPUT_RECORDS, MAP_INPUT_RECORDS, MAP_OUTPUT_RECORDS, TASK};
use crate::datum::{decode, encode, encode_or_pack};
use crate::sort::{Batch, Collector, Table};
use crate::task::guarded;
use crate::{Datum, Emit, Format, Mapper, Origin, OutputFormat, Piece, Split, Task, Writer};

/// How many input records pass between updates of their counter.
const COUNT_EVERY: u64 = 1 << 14;

type MakeTable<V> = Arc<dyn Fn(usize) -> Box<dyn Table<V>> + Send + Sync>;

/// What the job says of the way from a mapper to the sort buffer.
pub(super) struct Shuffling<K, V> {
    pub partitioning: Partitioning<K>,
    pub table: Option<MakeTable<V>>,
}

pub(super) fn run_mapper<M: Mapper>(mut mapper: M, split: &Split, out: &mut MapOutput<M::Key, M::Value>) -> Result<()> {
    mapper.setup(&out.task)?;
    out.task.count(TASK, MAP_INPUT_RECORDS, 0);
    for piece in &split.pieces {
        (out.piece, out.rows) = (Some(piece.clone()), 0);
        let mut reading = true;
        guarded(|| map_piece(&mut mapper, piece, out, &mut reading)).with_context(|| match out.origin() {
            Some(origin) if !reading => format!("at {origin}"),
            Some(origin) if out.rows > 0 => format!("cannot read {} past byte {}", origin.file, origin.offset),
            _ => format!("cannot read {}", piece.path),
        })?;
        out.task.count(TASK, MAP_INPUT_RECORDS, out.rows % COUNT_EVERY);
    }
    out.piece = None;
    mapper.cleanup(out)
}

fn map_piece<M: Mapper>(
    mapper: &mut M,
    piece: &Piece,
    out: &mut MapOutput<M::Key, M::Value>,
    reading: &mut bool,
) -> Result<()> {
    let mut input = M::In::open(&out.task, piece)?;
    while let Some((offset, record)) = input.next()? {
        (out.offset, *reading) = (offset, false);
        out.rows += 1;
        mapper.map(record, out)?;
        if out.halted {
            return out.error.take().map_or(Ok(()), Err);
        }
        out.task.tick()?;
        if out.rows.is_multiple_of(COUNT_EVERY) {
            out.task.count(TASK, MAP_INPUT_RECORDS, COUNT_EVERY);
        }
        *reading = true;
    }
    Ok(())
}

/// The [`Emit`] that a mapper is given.
pub(super) struct MapOutput<K, V> {
    task: Task,
    /// Records on their way to the fold's table, if there is one.
    batch: Option<Batch<V>>,
    route: Route<K, V>,
    /// Empty between records.
    key: Vec<u8>,
    value: Vec<u8>,
    piece: Option<Piece>,
    offset: u64,
    rows: u64,
    /// No more input is wanted, because of `error` or because the sample is full.
    halted: bool,
    error: Option<Error>,
}

enum Route<K, V> {
    Sort(Sorting<K>),
    Fold(Box<dyn Table<V>>, Sorting<K>),
    Direct(Writer<K, V>),
    Sample { keys: Vec<Vec<u8>>, wanted: usize },
}

struct Sorting<K> {
    partitioner: Partitioner<K>,
    collector: Collector,
}

impl<K: Datum, V: Datum> MapOutput<K, V> {
    pub fn new(task: &Task, shuffling: &Shuffling<K, V>, direct: &dyn OutputFormat<K, V>) -> Result<Self> {
        let (reducers, budget) = (task.spec().reducers, task.tuning().map_budget);
        if reducers == 0 {
            return Ok(Self::with_route(task, Route::Direct(direct.create(task, &task.file_name("part"))?)));
        }
        let partitioner = Partitioner::new(task, &shuffling.partitioning)?;
        let route = match &shuffling.table {
            None => Route::Sort(Sorting { partitioner, collector: task.collector() }),
            Some(table) => {
                let collector = Collector::new(task, reducers, budget / 2, true);
                Route::Fold(table(budget / 2), Sorting { partitioner, collector })
            }
        };
        Ok(Self::with_route(task, route))
    }

    /// Keeps the first `wanted` keys, and nothing else.
    pub fn sampling(task: &Task, wanted: usize) -> Self {
        Self::with_route(task, Route::Sample { keys: Vec::new(), wanted })
    }

    fn with_route(task: &Task, route: Route<K, V>) -> Self {
        let batch = matches!(route, Route::Fold(..)).then(Batch::new);
        let (key, value) = Default::default();
        Self {
            task: task.clone(),
            batch,
            route,
            key,
            value,
            piece: None,
            offset: 0,
            rows: 0,
            halted: false,
            error: None,
        }
    }

    /// Ends the map's output. Returns the sample, if that is what it kept.
    pub fn finish(mut self) -> Result<Vec<Vec<u8>>> {
        self.error.take().map_or(Ok(()), Err)?;
        self.fold_batch(true)?;
        match self.route {
            Route::Sample { keys, .. } => return Ok(keys),
            Route::Direct(writer) => self.task.count(TASK, MAP_OUTPUT_RECORDS, writer.finish()?),
            Route::Sort(sorting) => sorting.collector.finish()?,
            Route::Fold(table, sorting) => {
                drop(table);
                sorting.collector.finish()?;
            }
        }
        Ok(Vec::new())
    }

    #[inline(always)]
    fn note(&mut self, result: Result<()>) {
        if let Err(error) = result {
            self.fail(error);
        }
    }

    #[cold]
    fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
        self.halted = true;
    }

    /// Folds the batch into the table, and empties that into the sort buffer if it is full or the map is at its end.
    #[inline(never)]
    fn fold_batch(&mut self, last: bool) -> Result<()> {
        let (Some(batch), Route::Fold(table, sorting)) = (&mut self.batch, &mut self.route) else { return Ok(()) };
        if table.fold(batch) && !last {
            return Ok(());
        }
        let (encoded, mut kept) = (&mut self.value, 0);
        sorting.collector.wait()?;
        let folded = table.drain(&mut |key, value| {
            encoded.clear();
            encode(&value, encoded)?;
            kept += 1;
            sorting.collector.collect(sorting.partitioner.of_encoded(key)?, key, encoded)
        })?;
        self.task.count(TASK, MAP_OUTPUT_RECORDS, folded);
        self.task.count(TASK, COMBINE_INPUT_RECORDS, folded);
        self.task.count(TASK, COMBINE_OUTPUT_RECORDS, kept);
        if last { Ok(()) } else { sorting.collector.spill() }
    }

    #[inline]
    fn route<Q: Serialize + ?Sized, W: Serialize + ?Sized>(&mut self, key: &Q, value: &W) -> Result<()> {
        if let Route::Direct(writer) = &mut self.route {
            return writer.write(key, value);
        }
        self.value.clear();
        encode(key, &mut self.key)?;
        encode(value, &mut self.value)?;
        let Route::Sort(Sorting { partitioner, collector }) = &mut self.route else { return self.route_encoded() };
        collector.collect(partitioner.of(key, &self.key)?, &self.key, &self.value)
    }

    #[inline(never)]
    fn route_encoded(&mut self) -> Result<()> {
        if let Some(batch) = &mut self.batch {
            if batch.push(&self.key, decode(&self.value)?) {
                self.fold_batch(false)?;
            }
        } else if let Route::Sample { keys, wanted } = &mut self.route {
            keys.extend((keys.len() < *wanted).then(|| self.key.clone()));
            self.halted = keys.len() >= *wanted;
        }
        Ok(())
    }
}

impl<K: Datum, V: Datum> Emit<K, V> for MapOutput<K, V> {
    #[inline(always)]
    fn emit<Q: Serialize + ?Sized>(&mut self, key: &Q, value: V)
    where
        K: Borrow<Q>,
    {
        let Some(batch) = &mut self.batch else { return self.emit_ref::<Q, V>(key, &value) };
        let full = match encode_or_pack(key, &mut self.key) {
            Ok(Some(head)) => batch.push_short(head, value),
            Ok(None) => {
                let full = batch.push(&self.key, value);
                self.key.clear();
                full
            }
            Err(error) => return self.fail(error.into()),
        };
        if full {
            let folded = self.fold_batch(false);
            self.note(folded);
        }
    }

    #[inline(never)]
    fn emit_ref<Q: Serialize + ?Sized, W: Serialize + ?Sized>(&mut self, key: &Q, value: &W)
    where
        K: Borrow<Q>,
        V: Borrow<W>,
    {
        if !self.halted {
            let routed = self.route(key, value);
            self.key.clear();
            self.note(routed);
        }
    }

    fn task(&self) -> &Task {
        &self.task
    }

    fn origin(&self) -> Option<Origin<'_>> {
        let piece = self.piece.as_ref()?;
        Some(Origin { file: &piece.path, offset: self.offset, row: (piece.start == 0).then_some(self.rows) })
    }
}
