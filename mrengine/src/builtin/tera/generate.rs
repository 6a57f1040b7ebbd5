//! `teragen`: the rows of the sort benchmark's `gensort`. Each map skips to its place in one sequence.

use std::io::Write;
use std::ops::Range;

use serde::Deserialize;

use super::{KEY, ROW, ROWS_PER_READ};
use crate::counters::{MAP_OUTPUT_RECORDS, TASK};
use crate::{Context, Job, JobArgs, OutputFile, Result, Source, Split, Task, bail};

/// The generator's step is `x * MULTIPLIER + INCREMENT`, from 0.
const MULTIPLIER: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
const INCREMENT: u128 = 0x4a69_6d47_7261_7952_4950_2020_2020_2001;
/// Fewer rows than this are not worth a map of their own.
const MIN_ROWS_PER_MAP: u64 = 50_000;

pub(in crate::builtin) fn job(args: &JobArgs) -> Result<Job> {
    let [count] = &args.inputs[..] else { bail!("teragen takes a number of rows, and an output") };
    let rows = parse_count(count).with_context(|| format!("{count} is not a number of rows, such as 5000 or 10m"))?;
    let maps = args.config.parse::<u16>("mapreduce.job.maps")?.map(u64::from);
    let splits = move |_: &_, slots: usize| {
        let maps = maps.unwrap_or((rows / MIN_ROWS_PER_MAP).min(slots as u64)).max(1);
        let start = |map: u64| (u128::from(rows) * u128::from(map)).div_ceil(maps.into()) as u64;
        (0..maps)
            .map(|map| Ok(Split { data: serde_json::to_value(start(map)..start(map + 1))?, ..Split::default() }))
            .collect()
    };
    Ok(Job::default().raw_input(Source::Splits(Box::new(splits)), generate))
}

fn parse_count(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let power = ["", "k", "m", "b", "t"].iter().position(|unit| text[digits.len()..].eq_ignore_ascii_case(unit))?;
    digits.parse::<u64>().ok()?.checked_mul(1000u64.pow(power as u32))
}

fn generate(task: &Task, split: &Split) -> Result<()> {
    let Range { start, end } = Range::<u64>::deserialize(&split.data)?;
    let (mut file, mut random) = (OutputFile::create(task, &task.file_name("part"))?, after(start));
    let mut rows = vec![[0; ROW]; ROWS_PER_READ as usize];
    for first in (start..end).step_by(rows.len()) {
        rows.truncate((end - first) as usize);
        for (number, row) in (first..).zip(&mut rows) {
            random = random.wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT);
            fill(row, number, random);
        }
        file.write_all(rows.as_flattened())?;
        task.set_fraction((first - start) as f32 / (end - start) as f32);
    }
    task.count(TASK, MAP_OUTPUT_RECORDS, end - start);
    file.finish()
}

/// The generator's state after so many steps. Each round doubles the stride.
fn after(steps: u64) -> u128 {
    let (mut state, mut multiplier, mut increment) = (0u128, MULTIPLIER, INCREMENT);
    for bit in 0..u64::BITS {
        if steps >> bit & 1 == 1 {
            state = state.wrapping_mul(multiplier).wrapping_add(increment);
        }
        (multiplier, increment) =
            (multiplier.wrapping_mul(multiplier), multiplier.wrapping_add(1).wrapping_mul(increment));
    }
    state
}

#[inline]
fn fill(row: &mut [u8; ROW], number: u64, random: u128) {
    let digit = |value: u64, place: usize| b"0123456789ABCDEF"[(value >> (4 * place)) as usize & 15];
    row[..KEY].copy_from_slice(&random.to_be_bytes()[..KEY]);
    row[10..28].copy_from_slice(b"\x00\x110000000000000000");
    (0..16).for_each(|at| row[28 + at] = digit(number, 15 - at));
    row[44..48].copy_from_slice(b"\x88\x99\xaa\xbb");
    (0..12).for_each(|at| row[48 + 4 * at..][..4].fill(digit(random as u64, 11 - at)));
    row[96..].copy_from_slice(b"\xcc\xdd\xee\xff");
}
