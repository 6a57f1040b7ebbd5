//! The store on a simulated disk.

mod faults;
mod packs;
mod power_loss;
mod versions;

use std::path::Path;
use std::sync::Arc;

use dfs_protocol::checksum::{Checksum, ChecksumKind};
use dfs_protocol::{Block, BlockId, Config, Generation, Result};

use super::{Caching, Intent, Limits, Piece, Store, Writer};
use crate::disk::Disk;
use crate::disk::simulated::SimulatedDisk;

pub const ID: BlockId = BlockId(7);

pub fn version(stamp: u64, len: usize) -> Block {
    Block { id: ID, stamp: Generation(stamp), len: len as u64 }
}

pub fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes
}

pub fn open_with(disks: &[&SimulatedDisk], config: &Config) -> Store {
    let dirs = disks.iter().map(|disk| (Arc::new((*disk).clone()) as Arc<dyn Disk>, Path::new("/data")));
    Store::open(&Vec::from_iter(dirs), Limits::new(config).unwrap()).unwrap()
}

pub fn open(disk: &SimulatedDisk) -> Store {
    open_with(&[disk], &Config::default())
}

/// The replica's version and its verified bytes.
pub fn contents(store: &Store, id: BlockId) -> Result<(Block, Vec<u8>)> {
    let ((reader, _), mut bytes) = (store.find(id)?, Vec::new());
    reader.verify(0..reader.extent.block.len, |data, _| {
        bytes.extend_from_slice(data);
        Ok(())
    })?;
    Ok((reader.extent.block, bytes))
}

/// Short chunks, so that 14 KiB fill a stripe, and a replica of over 1,920 bytes gets a file of its own.
fn checksum() -> Checksum {
    Checksum::new(ChecksumKind::Crc32c, 16).unwrap()
}

/// Opens the replica at version `from`, to write under `stamp`.
fn writer(store: &Store, from: Block, stamp: u64) -> Result<Writer<'_>> {
    let (stamps, lens) = (from.stamp..=Generation(stamp), from.len..=from.len);
    store
        .write(&Intent { block: from.id, stamps, lens, checksum: checksum(), caching: Caching::Evict }, Box::new(|| ()))
}

fn append(writer: &mut Writer, data: &[u8]) -> Result<()> {
    writer.append([Piece { offset: writer.block().len, data, sums: None }].into_iter())
}

/// Writes and seals a new replica, whose bytes are `noise(block.len)`.
pub fn put(store: &Store, block: Block) -> Result<()> {
    let mut writer = writer(store, Block { len: 0, ..block }, block.stamp.0)?;
    append(&mut writer, &noise(block.len as usize))?;
    writer.seal()
}

/// Takes in a copy whose bytes are `noise(block.len)`.
fn copy_in(store: &Store, block: Block) -> Result<()> {
    let mut writer = store.receive_copy(block, checksum())?;
    append(&mut writer, &noise(block.len as usize))?;
    writer.seal()
}
