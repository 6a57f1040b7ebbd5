//! The rows in sled, with their position and a digest that shows whether sled has kept them.
//!
//! sled's time and memory go by the number of its values, so each value is a run of neighbouring rows. A run's key is
//! no lower than its last row's, and lower than every row's of the next run.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use prost::Message;

use super::disk::damaged;
use super::image::Sink;
use super::position::Position;
use super::row::{self, Row};
use crate::namespace::{RowChange, RowChanges};

/// The key of the [`Seal`]. It sorts after every row of the namespace.
const SEAL: [u8; 1] = [0xF0];
/// The highest key that a run can have, which is also above every row's.
const LAST: &[u8] = &[0xEF];
/// A run ends before the row that would take it past this. A change rewrites its whole run.
const RUN: usize = 2048;
/// The namespace is served from memory, so the cache need only hold the pages that are being changed.
const CACHE: u64 = 4 << 20;

/// Written in every batch.
#[derive(Clone, PartialEq, Message)]
struct Seal {
    #[prost(message, required, tag = "1")]
    position: Position,
    /// The wrapping sum of the hashes of all runs.
    #[prost(fixed64, tag = "2")]
    digest: u64,
}

pub struct Table {
    db: sled::Db,
    seal: Seal,
}

impl Table {
    pub fn open(path: &Path) -> io::Result<Self> {
        guarded(|| {
            let db = sled::Config::new().path(path).cache_capacity(CACHE).open()?;
            let seal = db.get(SEAL)?.map(|seal| Seal::decode(&*seal)).transpose()?.unwrap_or_default();
            Ok(Self { db, seal })
        })
    }

    pub fn position(&self) -> &Position {
        &self.seal.position
    }

    /// Writes `changes` as one batch. Of several for one key, the last counts. After an error the table is unusable.
    pub fn write(&mut self, changes: &RowChanges, position: Position) -> io::Result<()> {
        let mut changes = Vec::from_iter(changes.iter());
        changes.sort_by_key(|change| change.0);
        changes.dedup_by(|later, kept| {
            let repeats = later.0 == kept.0;
            *kept = if repeats { *later } else { *kept };
            repeats
        });
        guarded(|| {
            let mut runs = Runs { digest: self.seal.digest, ..Runs::default() };
            let mut rest = &changes[..];
            while let Some(&(first, _)) = rest.first() {
                assert!(first < LAST, "the namespace has no table so high");
                let old = self.db.range(first..=LAST).next().transpose()?;
                let (bound, rows) = old.as_ref().map_or((LAST, &[][..]), |(bound, rows)| (bound, rows));
                let within;
                (within, rest) = rest.split_at(rest.partition_point(|change| change.0 <= bound));
                runs.replace(bound, rows, within)?;
            }
            self.seal = Seal { position, digest: runs.digest };
            runs.batch.insert(&SEAL, self.seal.encode_to_vec());
            Ok(self.db.apply_batch(runs.batch)?)
        })
    }

    /// Hands over every row in key order, then fails if they are not the rows that were written.
    pub fn rows(&self, sink: Sink) -> io::Result<()> {
        guarded(|| {
            let mut digest = 0u64;
            for run in self.db.range(..SEAL) {
                let (bound, run) = run?;
                digest = digest.wrapping_add(hash(&bound, &run));
                let mut rows = &*run;
                while let Some((key, value)) = row::take(&mut rows)? {
                    sink(key, value)?;
                }
            }
            if digest == self.seal.digest { Ok(()) } else { Err(damaged("its rows do not match their digest")) }
        })
    }

    /// Saves the next start some replay. It does not make anything durable.
    pub fn flush(&self) -> io::Result<()> {
        guarded(|| Ok(self.db.flush().map(drop)?))
    }
}

/// The runs of one batch, as they are cut.
#[derive(Default)]
struct Runs {
    batch: sled::Batch,
    digest: u64,
    /// The run that is being filled, and the key of its last row.
    rows: Vec<u8>,
    last: Vec<u8>,
}

impl Runs {
    /// Replaces the run under `bound`, which has the rows `old`, by as many runs as it takes with `changes` made.
    fn replace(&mut self, bound: &[u8], mut old: &[u8], changes: &[RowChange]) -> io::Result<()> {
        if !old.is_empty() {
            self.digest = self.digest.wrapping_sub(hash(bound, old));
            self.batch.remove(bound);
        }
        let (mut kept, mut changes) = (row::take(&mut old)?, changes.iter().copied().peekable());
        loop {
            match (changes.next_if(|(key, _)| kept.is_none_or(|row| *key <= row.0)), kept) {
                (Some((key, value)), _) => {
                    value.iter().for_each(|value| self.push((key, value)));
                    if kept.is_none_or(|row| row.0 != key) {
                        continue;
                    }
                }
                (None, Some(row)) => self.push(row),
                (None, None) => break,
            }
            kept = row::take(&mut old)?;
        }
        bound.clone_into(&mut self.last);
        self.cut();
        Ok(())
    }

    fn push(&mut self, (key, value): Row) {
        if self.rows.len() + key.len() + value.len() > RUN {
            self.cut();
        }
        row::put((key, value), &mut self.rows);
        key.clone_into(&mut self.last);
    }

    fn cut(&mut self) {
        if !self.rows.is_empty() {
            self.digest = self.digest.wrapping_add(hash(&self.last, &self.rows));
            self.batch.insert(&*self.last, &*self.rows);
            self.rows.clear();
        }
    }
}

/// Mixed, because CRCs are linear and their plain sum would miss values that changed places.
fn hash(key: &[u8], value: &[u8]) -> u64 {
    let crcs = u64::from(crc_fast::crc32_iscsi(key)) << 32 | u64::from(crc_fast::crc32_iscsi(value));
    let mixed = (crcs ^ crcs >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

/// sled answers some damage with a panic.
fn guarded<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(damaged("sled panicked")))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn behaves_as_an_ordered_map_while_runs_split_and_vanish() {
        let (dir, mut random, mut model) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1), BTreeMap::new());
        let mut table = Table::open(dir.path()).unwrap();
        for step in 0..60 {
            let change = |_| {
                let (key, longest) = (vec![random.u8(..3), random.u8(..)], [4000, 100, 100, 1][random.usize(..4)]);
                (key, (random.u8(..50) >= step).then(|| vec![step; random.usize(..longest)]))
            };
            let mut changes = RowChanges::default();
            for (key, value) in (0..[1, 30, 400][usize::from(step) % 3]).map(change) {
                changes.push((&key, value.as_deref()));
                model.remove(&key);
                model.extend(value.map(|value| (key, value)));
            }
            table.write(&changes, Position::default()).unwrap();
            let mut rows = Vec::new();
            let mut keep = |key: &[u8], value: &[u8]| {
                rows.push((key.to_vec(), value.to_vec()));
                Ok(())
            };
            table.rows(&mut keep).unwrap();
            assert!(rows.into_iter().eq(model.clone()), "step {step}");
            assert!(table.db.iter().values().all(|run| (1..=4096).contains(&run.unwrap().len())));
        }
    }
}
