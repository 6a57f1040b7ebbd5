//! Counts words: `wordcount [--local] INPUT... OUTPUT`.

use dfs_mrengine::{Emit, Job, JobArgs, Lines, Mapper, Result, Text, TextRef};

#[derive(Clone)]
struct Words;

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

fn job(args: &JobArgs) -> Result<Job> {
    Ok(Job::map(&args.inputs, Words).fold(|total, count| *total += count).write())
}

fn main() -> std::process::ExitCode {
    dfs_mrengine::main(job)
}
