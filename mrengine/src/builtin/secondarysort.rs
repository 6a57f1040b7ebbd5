//! `secondarysort`: rows of a key and a number, ordered by key and then by number.
//!
//! The number is part of the key that is sorted, but not of the key that is partitioned and grouped. To give the part
//! files that Hadoop gives, keys are ordered and hashed as Java strings, which is by UTF-16 code unit.

use crate::{Emit, Group, Job, JobArgs, Lines, Mapper, Reducer, Result, Text, TextRef, partition_of};

const COUNTERS: &str = "SECONDARY_SORT_MAP";

type Pair = (Text, i32);

pub(super) fn job(args: &JobArgs) -> Result<Job> {
    let pairs = Job::map(&args.inputs, Pairs::default());
    let grouped = pairs.partition_by(|(name, _), reducers| partition_of(java_hash(name), reducers)).group_by_fields(1);
    Ok(grouped.reduce(Rows::default()).reducers(2))
}

/// UTF-16 puts characters beyond U+FFFF before U+E000. Swapping their first bytes gives UTF-8 the same order.
fn to_java_order(byte: u8) -> u8 {
    match byte {
        0xee..=0xef => byte + 5,
        0xf0..=0xf4 => byte - 2,
        _ => byte,
    }
}

fn from_java_order(byte: u8) -> u8 {
    match byte {
        0xee..=0xf2 => byte + 2,
        0xf3..=0xf4 => byte - 5,
        _ => byte,
    }
}

fn java_hash(name: &TextRef) -> i32 {
    let mix = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    if name.is_ascii() {
        return name.iter().map(|&byte| byte.into()).fold(0, mix);
    }
    let bytes: Vec<u8> = name.iter().copied().map(from_java_order).collect();
    String::from_utf8_lossy(&bytes).encode_utf16().fold(0, mix)
}

fn convert(name: &TextRef, into: &mut Text, swap: impl Fn(u8) -> u8) {
    into.set(name);
    if !name.is_ascii() {
        into.0.iter_mut().for_each(|byte| *byte = swap(*byte));
    }
}

/// Reuses one key, so that a row costs no allocation.
#[derive(Clone, Default)]
struct Pairs(Pair);

impl Mapper for Pairs {
    type In = Lines;
    type Key = Pair;
    type Value = ();

    fn map(&mut self, line: &TextRef, out: &mut impl Emit<Pair, ()>) -> Result<()> {
        match line.trim_end(b'\t').cut(b'\t').map(|(name, rest)| (name, rest, rest.parse())) {
            Some((name, _, Some(number))) => {
                convert(name, &mut self.0.0, to_java_order);
                self.0.1 = number;
                out.emit(&self.0, ());
            }
            Some((_, rest, None)) if !rest.contains(&b'\t') => {
                let reason = format_args!("the second field is not a 32-bit whole number: {rest:?}");
                out.skip(COUNTERS, "SECOND_NOT_NUMBER", reason);
            }
            _ => out.skip(COUNTERS, "LENGTH_NOT_2", "not exactly 2 tab-separated fields"),
        }
        Ok(())
    }
}

#[derive(Clone, Default)]
struct Rows(Text);

impl Reducer<Pair, ()> for Rows {
    type Key = Text;
    type Value = i32;

    fn reduce(&mut self, group: &mut Group<Pair, ()>, out: &mut impl Emit<Text, i32>) -> Result<()> {
        convert(&group.key().0, &mut self.0, from_java_order);
        while let Some((&(_, number), ())) = group.next() {
            out.emit(&self.0, number);
        }
        Ok(())
    }
}
