//! A struct as the key: the highest readings of each sensor. `top_readings [-D top=3] [--local] INPUT... OUTPUT`
//!
//! A row is `sensor, reading`. The shuffle sorts each sensor's readings, so the reducer only takes the first few.

use dfs_mrengine::{Desc, Emit, Group, Job, JobArgs, KeyValueLines, Mapper, Reducer, Result, Text, TextRef};
use serde::{Deserialize, Serialize};

/// Ordered field by field: by sensor, then from the highest value down.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Reading {
    sensor: Text,
    value: Desc<i64>,
}

/// Holds one key to reuse, so that a row costs no allocation.
#[derive(Clone, Default)]
struct Parse(Reading);

impl Mapper for Parse {
    type In = KeyValueLines;
    type Key = Reading;
    type Value = ();

    fn map(&mut self, (sensor, value): (&TextRef, &TextRef), out: &mut impl Emit<Reading, ()>) -> Result<()> {
        let Some(value) = value.parse() else {
            out.skip("Readings", "NOT_NUMBER", "the text after the first tab is not a whole number");
            return Ok(());
        };
        self.0.sensor.set(sensor);
        self.0.value = Desc(value);
        out.emit(&self.0, ());
        Ok(())
    }
}

#[derive(Clone)]
struct Top(usize);

impl Reducer<Reading, ()> for Top {
    type Key = Reading;
    type Value = ();

    fn reduce(&mut self, group: &mut Group<Reading, ()>, out: &mut impl Emit<Reading, ()>) -> Result<()> {
        for _ in 0..self.0 {
            let Some((reading, ())) = group.next() else { break };
            out.emit(reading, ());
        }
        Ok(())
    }
}

pub fn job(args: &JobArgs) -> Result<Job> {
    Ok(Job::map(&args.inputs, Parse::default()).group_by_fields(1).reduce(Top(args.config.parse_or("top", 3)?)))
}

fn main() -> std::process::ExitCode {
    dfs_mrengine::main(job)
}
