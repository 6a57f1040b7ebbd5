//! `wordcount`: how often each word occurs.

use crate::{Emit, Job, JobArgs, Lines, Mapper, Result, Text, TextRef};

pub(super) fn job(args: &JobArgs) -> Result<Job> {
    Ok(Job::map(&args.inputs, Words).fold(|total, count| *total += count).write())
}

/// The mapper of `wordcount`, which emits each word with a count of one.
#[derive(Clone)]
pub struct Words;

impl Mapper for Words {
    type In = Lines;
    type Key = Text;
    type Value = u64;

    fn map(&mut self, line: &TextRef, out: &mut impl Emit<Text, u64>) -> Result<()> {
        for word in line.words() {
            out.emit(word, 1);
        }
        Ok(())
    }
}
