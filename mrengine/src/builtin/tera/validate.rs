//! `teravalidate`: checks that rows are in order from the first file to the last, and sums their CRC32s.
//!
//! The output is one line, `checksum` and the sum in hex, which sorting leaves as it was. Rows out of order fail the job.

use crc_fast::{CrcAlgorithm, checksum};
use serde::{Deserialize, Serialize};

use super::{KEY, Rows};
use crate::{Emit, Group, Job, JobArgs, Mapper, Reducer, Result, ensure};

pub(in crate::builtin) fn job(args: &JobArgs) -> Result<Job> {
    Ok(Job::map(&args.inputs, Summarize::default()).partition_by(|_, _| 0).reduce(Join::default()).unpacked())
}

/// A file, and an offset in it.
type Place = (String, u64);

/// Rows that are in order.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Stretch {
    first: [u8; KEY],
    last: [u8; KEY],
    /// The low and the high half.
    sum: (u64, u64),
}

impl Stretch {
    fn sum(&self) -> u128 {
        u128::from(self.sum.1) << 64 | u128::from(self.sum.0)
    }
}

#[derive(Clone, Default)]
struct Summarize(Option<(Place, Stretch)>);

impl Mapper for Summarize {
    type In = Rows;
    type Key = Place;
    type Value = Stretch;

    fn map(&mut self, row: &[u8], out: &mut impl Emit<Place, Stretch>) -> Result<()> {
        let key: [u8; KEY] = row[..KEY].try_into()?;
        let (_, stretch) = self.0.get_or_insert_with(|| {
            let place = out.origin().map(|origin| (origin.file.to_owned(), origin.offset));
            (place.unwrap_or_default(), Stretch { first: key, ..Stretch::default() })
        });
        check_order(&stretch.last, &key)?;
        let sum = stretch.sum() + u128::from(checksum(CrcAlgorithm::Crc32IsoHdlc, row));
        (stretch.last, stretch.sum) = (key, (sum as u64, (sum >> 64) as u64));
        Ok(())
    }

    fn cleanup(&mut self, out: &mut impl Emit<Place, Stretch>) -> Result<()> {
        self.0.take().into_iter().for_each(|(place, stretch)| out.emit(&place, stretch));
        Ok(())
    }
}

#[derive(Clone, Default)]
struct Join {
    last: [u8; KEY],
    sum: u128,
}

impl Reducer<Place, Stretch> for Join {
    type Key = String;
    type Value = String;

    fn reduce(&mut self, group: &mut Group<Place, Stretch>, _: &mut impl Emit<String, String>) -> Result<()> {
        while let Some(((file, offset), stretch)) = group.next() {
            check_order(&self.last, &stretch.first).map_err(|error| error.context(format!("{file}, byte {offset}")))?;
            (self.last, self.sum) = (stretch.last, self.sum + stretch.sum());
        }
        Ok(())
    }

    fn cleanup(&mut self, out: &mut impl Emit<String, String>) -> Result<()> {
        if out.task().spec().attempt.task == 0 {
            out.emit("checksum", format!("{:x}", self.sum));
        }
        Ok(())
    }
}

#[inline]
fn check_order(earlier: &[u8; KEY], key: &[u8; KEY]) -> Result<()> {
    ensure!(earlier <= key, "misorder: key {} follows {}", hex::encode(key), hex::encode(earlier));
    Ok(())
}
