//! Records and frames: the bytes of a run, in memory, on disk and on the wire. See `docs/formats/map-output.md`.

use std::io::Write;
use std::ops::Range;

use anyhow::{Result, ensure};
use dfs_client::codec::Codec;

use crate::short::append;

/// A frame ends with the record that takes it past this size.
pub(super) const FRAME_BYTES: usize = 64 << 10;
pub(super) const HEADER_BYTES: usize = 8;
/// The largest key and value, together.
pub(super) const MAX_RECORD_BYTES: usize = 1 << 30;
/// A length byte that says that four bytes of length follow.
const LONG: u8 = u8::MAX;

#[inline(always)]
pub(super) fn put_record(out: &mut Vec<u8>, key: &[u8], value: &[u8]) {
    if key.len().max(value.len()) < LONG.into() {
        out.extend_from_slice(&[key.len() as u8, value.len() as u8]);
    } else {
        put_long_lengths(out, [key.len(), value.len()]);
    }
    append(out, key);
    append(out, value);
}

#[inline(never)]
fn put_long_lengths(out: &mut Vec<u8>, lengths: [usize; 2]) {
    for len in lengths {
        if len < LONG.into() {
            out.push(len as u8);
        } else {
            out.push(LONG);
            out.extend_from_slice(&(len as u32).to_le_bytes());
        }
    }
}

/// Where the key of the record at `at` lies, and where the record ends. Its value lies between the two.
#[inline(always)]
pub(super) fn record_at(data: &[u8], mut at: usize) -> (Range<usize>, usize) {
    let (key, value) = (take_length(data, &mut at), take_length(data, &mut at));
    (at..at + key, at + key + value)
}

#[inline(always)]
fn take_length(data: &[u8], at: &mut usize) -> usize {
    *at += 1;
    if data[*at - 1] != LONG {
        return usize::from(data[*at - 1]);
    }
    *at += 4;
    u32::from_le_bytes([data[*at - 4], data[*at - 3], data[*at - 2], data[*at - 1]]) as usize
}

pub(super) fn check_record_size(bytes: usize) -> Result<()> {
    ensure!(bytes <= MAX_RECORD_BYTES, "a record of {bytes} bytes is over the limit of 1 GiB");
    Ok(())
}

/// What comes before the body of a frame.
pub(super) struct Header {
    pub len: usize,
    crc: u32,
}

impl Header {
    /// `left` is the number of bytes in the run from this header on.
    pub fn parse(bytes: [u8; HEADER_BYTES], left: u64) -> Result<Self> {
        let both = u64::from_le_bytes(bytes);
        let header = Self { len: both as u32 as usize, crc: (both >> 32) as u32 };
        let fits = header.len > 0 && (HEADER_BYTES + header.len) as u64 <= left;
        ensure!(fits, "map output is damaged: a frame has an impossible length");
        Ok(header)
    }

    pub fn verify(&self, body: &[u8]) -> Result<()> {
        ensure!(crc_fast::crc32_iscsi(body) == self.crc, "map output is damaged: a frame fails its checksum");
        Ok(())
    }
}

/// Writes runs, one after another.
pub(super) struct FrameWriter<'a> {
    out: &'a mut (dyn Write + Send),
    codec: Option<Codec>,
    /// Room for a header, then the records of the open frame.
    plain: Vec<u8>,
    packed: Vec<u8>,
    pub bytes: u64,
    pub records: u64,
}

impl<'a> FrameWriter<'a> {
    pub fn new(out: &'a mut (dyn Write + Send), codec: Option<Codec>) -> Self {
        Self { out, codec, plain: vec![0; HEADER_BYTES], packed: vec![0; HEADER_BYTES], bytes: 0, records: 0 }
    }

    #[inline]
    pub fn write(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        put_record(&mut self.plain, key, value);
        self.records += 1;
        if self.plain.len() >= FRAME_BYTES { self.end_frame() } else { Ok(()) }
    }

    /// Writes a frame of the records that `fill` appends and counts. Returns false if there were none.
    pub fn write_frame(&mut self, fill: impl FnOnce(&mut Vec<u8>) -> usize) -> Result<bool> {
        let records = fill(&mut self.plain);
        self.records += records as u64;
        self.end_frame().map(|()| records > 0)
    }

    pub fn end_frame(&mut self) -> Result<()> {
        if self.plain.len() == HEADER_BYTES {
            return Ok(());
        }
        let mut frame = &mut self.plain;
        if let Some(codec) = self.codec {
            self.packed.truncate(HEADER_BYTES);
            codec.compress(&frame[HEADER_BYTES..], &mut self.packed)?;
            frame = &mut self.packed;
        }
        let (header, body) = frame.split_at_mut(HEADER_BYTES);
        header.copy_from_slice(&(u64::from(crc_fast::crc32_iscsi(body)) << 32 | body.len() as u64).to_le_bytes());
        self.out.write_all(frame)?;
        self.bytes += frame.len() as u64;
        self.plain.truncate(HEADER_BYTES);
        Ok(())
    }
}
