//! One file of the log: making it, appending to it, and telling a torn tail from damage.

use std::io;
use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes};

use super::record::{HEADER, Record, Site};
use crate::store::disk::{self, Dir, File, damaged};

const MAGIC: &[u8; 8] = b"dfs-log\n";
const VERSION: u32 = 1;
/// Magic, version, salt, base, CRC.
const PREAMBLE: usize = 28;

#[derive(Clone)]
pub struct Segment {
    /// The place of its first byte. Places count the bytes of all segments that there have been.
    pub base: u64,
    salt: u32,
    file: Arc<dyn File>,
}

pub fn name(base: u64) -> String {
    format!("log-{base:016x}")
}

pub fn base_of(name: &str) -> Option<u64> {
    u64::from_str_radix(name.strip_prefix("log-").filter(|hex| hex.len() == 16)?, 16).ok()
}

impl Segment {
    fn site(&self, offset: usize) -> Site {
        Site { salt: self.salt, offset }
    }

    /// The records at `places`, which ascend and all end before `end`.
    pub fn read(&self, places: &[u64], end: u64) -> io::Result<Vec<Record>> {
        let Some(&start) = places.first() else { return Ok(Vec::new()) };
        let mut bytes = vec![0; (end - start) as usize];
        self.file.read(start - self.base, &mut bytes)?;
        let bytes = Bytes::from(bytes);
        let parse = |&place: &u64| {
            let offset = (place - self.base) as usize;
            let parsed = Record::parse(self.site(offset), &bytes, (place - start) as usize);
            parsed
                .map(|it| it.record)
                .ok_or_else(|| damaged(format!("{} is damaged at byte {offset}", name(self.base))))
        };
        places.iter().map(parse).collect()
    }
}

/// A segment read whole, at start-up.
pub struct Scan {
    pub segment: Segment,
    bytes: Bytes,
    /// Where the sound records end.
    end: usize,
    /// How much the last of them says was synced.
    vouched: usize,
}

impl Scan {
    pub fn open(dir: &dyn Dir, base: u64) -> io::Result<Self> {
        let file = dir.open(&name(base))?;
        let mut bytes = vec![0; file.size()? as usize];
        file.read(0, &mut bytes)?;
        let mut fields = bytes.strip_prefix(MAGIC).filter(|_| bytes.len() >= PREAMBLE).ok_or_else(|| damage_at(0))?;
        let (version, salt) = (fields.get_u32_le(), fields.get_u32_le());
        if fields.get_u64_le() != base || fields.get_u32_le() != crc_fast::crc32_iscsi(&bytes[..PREAMBLE - 4]) {
            return Err(damage_at(0));
        }
        if version != VERSION {
            return Err(io::Error::other(format!("it has format {version}, which needs a newer dfs")));
        }
        Ok(Self { segment: Segment { base, salt, file }, bytes: bytes.into(), end: PREAMBLE, vouched: PREAMBLE })
    }

    /// Hands each record to `each` with its place. `next` is the base of the following segment, if there is one.
    pub fn replay(
        &mut self,
        next: Option<u64>,
        mut each: impl FnMut(&Record, u64) -> io::Result<()>,
    ) -> io::Result<()> {
        let place = |end: usize, segment: &Segment| segment.base + end as u64;
        while next != Some(place(self.end, &self.segment)) {
            let Some(parsed) = Record::parse(self.segment.site(self.end), &self.bytes, self.end) else {
                return if next.is_some() || self.synced_past_end() { Err(damage_at(self.end)) } else { Ok(()) };
            };
            if parsed.record == Record::End {
                return Err(damaged(format!("the next segment, {}, is missing", name(place(self.end, &self.segment)))));
            }
            each(&parsed.record, place(self.end, &self.segment))?;
            self.vouched = parsed.synced.max(PREAMBLE);
            self.end += parsed.len;
        }
        Ok(())
    }

    /// The sectors of an unsynced group reach the disk in any order, so a sound record after a bad one proves
    /// nothing. One that was written after the bad one had been synced does.
    fn synced_past_end(&self) -> bool {
        (self.end + 1..self.written())
            .filter_map(|offset| Record::parse(self.segment.site(offset), &self.bytes, offset))
            .any(|parsed| parsed.synced > self.end)
    }

    fn written(&self) -> usize {
        const STEP: usize = 256;
        let last = self.bytes.chunks(STEP).rposition(|chunk| chunk != &[0; STEP][..chunk.len()]);
        last.map_or(0, |last| self.bytes.len().min((last + 1) * STEP)).max(self.end)
    }

    /// Erases a torn tail and makes the rest durable, so that appending can go on.
    pub fn into_tail(self) -> io::Result<Tail> {
        // The last group may be in the page cache alone, and after a failed sync not even dirty: write it again.
        let mut unsure = self.bytes[self.vouched..self.written()].to_vec();
        let torn = &mut unsure[self.end - self.vouched..];
        if torn.iter().any(|&byte| byte != 0) {
            tracing::warn!("dropped an unfinished write at byte {} of {}", self.end, name(self.segment.base));
            torn.fill(0);
        }
        self.segment.file.write(self.vouched as u64, &unsure)?;
        self.segment.file.sync()?;
        Ok(Tail { segment: self.segment, synced: self.end, zeroed: self.bytes.len(), unsynced: Vec::new() })
    }
}

fn damage_at(offset: usize) -> io::Error {
    damaged(format!("it is damaged at byte {offset}, within acknowledged changes"))
}

/// The segment being appended to.
pub struct Tail {
    pub segment: Segment,
    synced: usize,
    /// The length of the file. A sync within it need not wait for the filesystem's own journal.
    zeroed: usize,
    /// All that follows `synced`. It is written whole at each attempt, since a failed sync leaves pages clean.
    unsynced: Vec<u8>,
}

impl Tail {
    /// Makes a segment that starts with `records`. The caller syncs the directory.
    pub fn create(dir: &dyn Dir, base: u64, records: &[Record], room: usize) -> io::Result<Self> {
        let salt = fastrand::u32(..);
        let mut bytes = MAGIC.to_vec();
        bytes.put_u32_le(VERSION);
        bytes.put_u32_le(salt);
        bytes.put_u64_le(base);
        bytes.put_u32_le(crc_fast::crc32_iscsi(&bytes));
        // The file has no name until it is synced, so each record may vouch for those before it.
        for record in records.iter().chain([&Record::Mark]) {
            record.encode(Site { salt, offset: bytes.len() }, bytes.len(), &mut bytes);
        }
        let synced = bytes.len();
        let file =
            disk::replace(dir, &name(base), |file| file.write(0, &bytes).and_then(|()| zero(file, synced, room)))?;
        Ok(Self { segment: Segment { base, salt, file }, synced, zeroed: synced + room, unsynced: Vec::new() })
    }

    pub fn synced_len(&self) -> usize {
        self.synced
    }

    /// The place after the last synced byte.
    pub fn end(&self) -> u64 {
        self.segment.base + self.synced as u64
    }

    /// How much can be appended with no new space from the disk.
    pub fn room(&self) -> usize {
        self.zeroed.saturating_sub(self.synced + self.unsynced.len() + HEADER)
    }

    pub fn grow(&mut self, by: usize) -> io::Result<()> {
        let from = self.zeroed.max(self.synced + self.unsynced.len());
        zero(&*self.segment.file, from, by)?;
        self.zeroed = from + by;
        Ok(())
    }

    /// Adds `record` to the next group, and returns its place.
    pub fn push(&mut self, record: &Record) -> u64 {
        let offset = self.synced + self.unsynced.len();
        record.encode(self.segment.site(offset), self.synced, &mut self.unsynced);
        self.segment.base + offset as u64
    }

    pub fn write(&self) -> io::Result<()> {
        self.segment.file.write(self.synced as u64, &self.unsynced)
    }

    pub fn commit(&mut self) -> io::Result<()> {
        self.write()?;
        self.segment.file.sync()?;
        self.synced += self.unsynced.len();
        self.unsynced.clear();
        Ok(())
    }

    /// Notes that a later segment exists. It takes the place of any unsynced mark.
    pub fn finish(mut self) -> io::Result<()> {
        self.unsynced.clear();
        self.push(&Record::End);
        self.commit()
    }
}

/// Writes page by page: one large write leaves large folios in the cache, which each later sync writes back whole.
fn zero(file: &dyn File, from: usize, len: usize) -> io::Result<()> {
    const PAGE: usize = 4096;
    let end = from + len;
    let mut offset = from;
    while offset < end {
        let stop = end.min((offset / PAGE + 1) * PAGE);
        file.write(offset as u64, &[0; PAGE][..stop - offset])?;
        offset = stop;
    }
    Ok(())
}
