//! The rows in sled, with their position and a digest that shows whether sled has kept them.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use prost::Message;

use super::disk::damaged;
use super::image::Sink;
use super::position::Position;

/// A key with its new value, or with none if the row is deleted.
pub type Change = (Vec<u8>, Option<Vec<u8>>);

/// The key of the [`Seal`]. It sorts after every row of the namespace.
const SEAL: [u8; 1] = [0xF0];
/// The namespace is served from memory, so the cache need only hold the pages that are being changed.
const CACHE: u64 = 16 << 20;

/// Written in every batch.
#[derive(Clone, PartialEq, Message)]
struct Seal {
    #[prost(message, required, tag = "1")]
    position: Position,
    /// The wrapping sum of the hashes of all other rows.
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
    pub fn write(&mut self, mut changes: Vec<Change>, position: Position) -> io::Result<()> {
        changes.reverse();
        changes.sort_by(|a, b| a.0.cmp(&b.0));
        changes.dedup_by(|a, b| a.0 == b.0);
        guarded(|| {
            let mut batch = sled::Batch::default();
            // Ids only grow, so most new rows lie past the end of their table and need no look-up.
            let mut table_end: Option<(u8, Option<sled::IVec>)> = None;
            for (key, value) in changes {
                let table = *key.first().ok_or_else(|| damaged("a row has no key"))?;
                let last = match table_end.take() {
                    Some((known, last)) if known == table => last,
                    _ => self.db.scan_prefix([table]).keys().next_back().transpose()?,
                };
                let old = if last.as_deref() < Some(key.as_slice()) { None } else { self.db.get(&key)? };
                table_end = Some((table, last));
                let hash_of = |value: Option<&[u8]>| value.map_or(0, |value| hash(&key, value));
                let change = hash_of(value.as_deref()).wrapping_sub(hash_of(old.as_deref()));
                self.seal.digest = self.seal.digest.wrapping_add(change);
                match value {
                    Some(value) => batch.insert(key, value),
                    None if old.is_some() => batch.remove(key),
                    None => {}
                }
            }
            self.seal.position = position;
            batch.insert(&SEAL, self.seal.encode_to_vec());
            Ok(self.db.apply_batch(batch)?)
        })
    }

    /// Hands over every row in key order, then fails if they are not the rows that were written.
    pub fn rows(&self, sink: Sink) -> io::Result<()> {
        guarded(|| {
            let mut digest = 0u64;
            for row in self.db.range(..SEAL) {
                let (key, value) = row?;
                digest = digest.wrapping_add(hash(&key, &value));
                sink(&key, &value)?;
            }
            if digest == self.seal.digest { Ok(()) } else { Err(damaged("its rows do not match their digest")) }
        })
    }

    /// Saves the next start some replay. It does not make anything durable.
    pub fn flush(&self) -> io::Result<()> {
        guarded(|| Ok(self.db.flush().map(drop)?))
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
