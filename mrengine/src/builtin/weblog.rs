//! `weblog`: page views for each province, and on request its distinct visitors, visits and addresses.

use crate::{Emit, Group, Job, JobArgs, Lines, Mapper, Reducer, Result, Text, TextRef};

const COUNTERS: &str = "WEB_PV_MAPPER_COUNTERS";
const FIELDS: usize = 30;
const URL: usize = 1;
const PROVINCE: usize = 23;
/// The fields whose distinct values are counted: the visitor's id (UV), the session's id (VV) and the address (IP).
const DISTINCT: [usize; 3] = [5, 10, 13];

/// A province, an output column, and the value that is counted in that column. Column 0 counts page views.
type Sighting = (i32, u8, Text);

pub(super) fn job(args: &JobArgs) -> Result<Job> {
    let sum = |total: &mut u64, count| *total += count;
    Ok(match args.config.flag("mapreduce.weblog.visitors")? {
        false => Job::map(&args.inputs, Views).fold(sum).write(),
        true => Job::map(&args.inputs, Sightings::default()).fold(sum).group_by_fields(1).reduce(Columns),
    })
}

/// A good row's province and fields. A bad row is counted.
#[inline]
fn parse<'a, K>(line: &'a TextRef, out: &impl Emit<K, u64>) -> Option<(i32, [&'a TextRef; FIELDS])> {
    match line.first_fields::<FIELDS>(b'\t') {
        None => out.skip(COUNTERS, "LENGTH_LT_30", "fewer than 30 tab-separated fields"),
        Some(fields) if fields[URL].is_blank() => out.skip(COUNTERS, "URL_BLANK", "the URL is blank"),
        Some(fields) if fields[PROVINCE].is_blank() => {
            out.skip(COUNTERS, "PROVINCE_ID_BLANK", "the province id is blank")
        }
        Some(fields) => match fields[PROVINCE].parse() {
            Some(province) => return Some((province, fields)),
            None => {
                let reason = format_args!("the province id is not a 32-bit whole number: {:?}", fields[PROVINCE]);
                out.skip(COUNTERS, "PROVINCE_ID_NOT_NUMBER", reason);
            }
        },
    }
    None
}

#[derive(Clone)]
struct Views;

impl Mapper for Views {
    type In = Lines;
    type Key = i32;
    type Value = u64;

    fn map(&mut self, line: &TextRef, out: &mut impl Emit<i32, u64>) -> Result<()> {
        if let Some((province, _)) = parse(line, out) {
            out.emit(&province, 1);
        }
        Ok(())
    }
}

#[derive(Clone, Default)]
struct Sightings(Sighting);

impl Mapper for Sightings {
    type In = Lines;
    type Key = Sighting;
    type Value = u64;

    fn map(&mut self, line: &TextRef, out: &mut impl Emit<Sighting, u64>) -> Result<()> {
        let Some((province, fields)) = parse(line, out) else { return Ok(()) };
        out.emit(&(province, 0, Text::default()), 1);
        for (column, value) in (1..).zip(DISTINCT.map(|at| fields[at])).filter(|(_, value)| !value.is_blank()) {
            (self.0.0, self.0.1) = (province, column);
            self.0.2.set(value);
            out.emit(&self.0, 1);
        }
        Ok(())
    }
}

/// The fold has left one record for each distinct value, so counting them takes no memory.
#[derive(Clone)]
struct Columns;

impl Reducer<Sighting, u64> for Columns {
    type Key = i32;
    type Value = [u64; 4];

    fn reduce(&mut self, group: &mut Group<Sighting, u64>, out: &mut impl Emit<i32, [u64; 4]>) -> Result<()> {
        let mut columns = [0; 4];
        while let Some((&(_, column, _), &count)) = group.next() {
            columns[usize::from(column)] += if column == 0 { count } else { 1 };
        }
        out.emit(&group.key().0, columns);
        Ok(())
    }
}
