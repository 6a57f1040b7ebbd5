//! `sort`: whole lines, unchanged, in the order of their bytes from the first part file to the last.

use crate::{Emit, Job, JobArgs, Lines, Mapper, Result, Text, TextRef};

pub(super) fn job(args: &JobArgs) -> Result<Job> {
    Ok(Job::map(&args.inputs, WholeLines).total_order().write())
}

#[derive(Clone)]
struct WholeLines;

impl Mapper for WholeLines {
    type In = Lines;
    type Key = Text;
    type Value = ();

    fn map(&mut self, line: &TextRef, out: &mut impl Emit<Text, ()>) -> Result<()> {
        out.emit(line, ());
        Ok(())
    }
}
