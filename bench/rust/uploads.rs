//! A user's own job with a struct key: the bytes uploaded to each site from each phone prefix.

use dfs_mrengine::{Context, Emit, Job, JobArgs, Lines, Mapper, Result, Text, TextRef};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Route {
    site: Text,
    prefix: i32,
}

#[derive(Clone, Default)]
struct Calls(Route);

impl Mapper for Calls {
    type In = Lines;
    type Key = Route;
    type Value = i64;

    fn map(&mut self, line: &TextRef, out: &mut impl Emit<Route, i64>) -> Result<()> {
        let [_, phone, _, site, up] = line.first_fields(b'\t').context("fewer than 5 fields")?;
        self.0.site.set(site);
        self.0.prefix = phone.get(..3).and_then(|prefix| TextRef::new(prefix).parse()).context("not a phone")?;
        out.emit(&self.0, up.parse().context("the upload is not a number")?);
        Ok(())
    }
}

fn job(args: &JobArgs) -> Result<Job> {
    Ok(Job::map(&args.inputs, Calls::default()).fold(|total, bytes| *total += bytes).write())
}

fn main() -> std::process::ExitCode {
    dfs_mrengine::main(job)
}
