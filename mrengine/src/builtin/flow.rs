//! `flow`: each phone's upload, download and total, in a part file chosen by the phone's prefix.
//!
//! A row is `id, phone, ip, [site, ...] up, down, status`.

use crate::{Emit, Group, Job, JobArgs, Lines, Mapper, Reducer, Result, Text, TextRef};

const COUNTERS: &str = "FLOW_MAP";

/// Bytes up and down. No sum of 64-bit numbers overflows these.
type Traffic = (i128, i128);

pub(super) fn job(args: &JobArgs) -> Result<Job> {
    let sums = Job::map(&args.inputs, Calls).fold(|sum, (up, down)| *sum = (sum.0 + up, sum.1 + down));
    Ok(sums.partition_by(|phone, _| province(phone)).reduce(Totals).reducers(5))
}

fn province(phone: &TextRef) -> u32 {
    match **phone {
        [b'1', b'3', digit @ b'6'..=b'9', ..] => (digit - b'6').into(),
        _ => 4,
    }
}

#[derive(Clone)]
struct Calls;

impl Mapper for Calls {
    type In = Lines;
    type Key = Text;
    type Value = Traffic;

    fn map(&mut self, line: &TextRef, out: &mut impl Emit<Text, Traffic>) -> Result<()> {
        let mut fields = line.trim_end(b'\t').fields(b'\t');
        let (phone, _ip) = (fields.nth(1), fields.next());
        match (phone, fields.nth_back(1), fields.next_back()) {
            (Some(phone), Some(_), Some(_)) if phone.is_blank() => {
                out.skip(COUNTERS, "PHONE_BLANK", "the phone is blank")
            }
            (Some(phone), Some(down), Some(up)) => match (up.parse::<i64>(), down.parse::<i64>()) {
                (Some(up), Some(down)) => out.emit(phone, (up.into(), down.into())),
                _ => {
                    let reason = format_args!("the upload or download is not a 64-bit whole number: {up:?}, {down:?}");
                    out.skip(COUNTERS, "FLOW_NOT_NUMBER", reason)
                }
            },
            _ => out.skip(COUNTERS, "LENGTH_LT_6", "fewer than 6 tab-separated fields"),
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Totals;

impl Reducer<Text, Traffic> for Totals {
    type Key = Text;
    type Value = [i128; 3];

    fn reduce(&mut self, group: &mut Group<Text, Traffic>, out: &mut impl Emit<Text, [i128; 3]>) -> Result<()> {
        while let Some((phone, &(up, down))) = group.next() {
            out.emit(phone, [up, down, up + down]);
        }
        Ok(())
    }
}
