//! The records of a log segment, and their bytes.

use bytes::{Buf, BufMut, Bytes};

/// CRC, length of the body, synced length of the segment, kind.
pub const HEADER: usize = 13;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EntryId {
    pub index: u64,
    pub term: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub id: EntryId,
    pub payload: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vote {
    pub term: u64,
    pub member: u64,
    pub committed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Entry(Entry),
    Vote(Vote),
    /// Entries from this index on are void.
    Truncate(u64),
    /// Entries up to this one are in an image.
    Purge(EntryId),
    /// Follows the last group, to vouch that it was synced.
    Mark,
    /// A later segment exists.
    End,
}

/// A record as it was found.
pub struct Parsed {
    pub record: Record,
    /// How much of the segment was synced when this record was written.
    pub synced: usize,
    pub len: usize,
}

/// Where a record lies. Its CRC depends on this, so no bytes within a payload can pass for a record.
#[derive(Clone, Copy)]
pub struct Site {
    pub salt: u32,
    pub offset: usize,
}

impl Site {
    fn crc(self, bytes: &[u8]) -> u32 {
        crc_fast::crc32_iscsi(bytes) ^ self.salt.wrapping_add(self.offset as u32)
    }
}

impl Record {
    pub fn encode(&self, site: Site, synced: usize, out: &mut Vec<u8>) {
        let start = out.len();
        out.put_bytes(0, HEADER);
        let mut put = |words: &[u64]| words.iter().for_each(|&word| out.put_u64_le(word));
        let kind = match self {
            Record::Entry(Entry { id, payload }) => {
                put(&[id.index, id.term]);
                out.put_slice(payload);
                1
            }
            Record::Vote(vote) => {
                put(&[vote.term, vote.member, vote.committed.into()]);
                2
            }
            Record::Truncate(from) => {
                put(&[*from]);
                3
            }
            Record::Purge(id) => {
                put(&[id.index, id.term]);
                4
            }
            Record::Mark => 5,
            Record::End => 6,
        };
        let record = &mut out[start..];
        let body_len = (record.len() - HEADER) as u32;
        let mut header = &mut record[4..];
        header.put_u32_le(body_len);
        header.put_u32_le(synced as u32);
        header.put_u8(kind);
        let crc = site.crc(&record[4..]);
        record[..4].copy_from_slice(&crc.to_le_bytes());
    }

    /// The record at `bytes[start..]`, if a whole and sound one is there.
    pub fn parse(site: Site, bytes: &Bytes, start: usize) -> Option<Parsed> {
        let mut header = bytes.get(start..start + HEADER)?;
        let (crc, body_len, synced) = (header.get_u32_le(), header.get_u32_le() as usize, header.get_u32_le() as usize);
        let (kind, end) = (header.get_u8(), start + HEADER + body_len);
        if !(1..=6).contains(&kind) || synced > site.offset || site.crc(bytes.get(start + 4..end)?) != crc {
            return None;
        }
        let mut body = &bytes[start + HEADER..end];
        let mut word = || body.try_get_u64_le().ok();
        let record = match kind {
            1 => {
                let id = EntryId { index: word()?, term: word()? };
                Record::Entry(Entry { id, payload: bytes.slice(start + HEADER + 16..end) })
            }
            2 => Record::Vote(Vote { term: word()?, member: word()?, committed: word()? != 0 }),
            3 => Record::Truncate(word()?),
            4 => Record::Purge(EntryId { index: word()?, term: word()? }),
            5 => Record::Mark,
            _ => Record::End,
        };
        Some(Parsed { record, synced, len: end - start })
    }
}
