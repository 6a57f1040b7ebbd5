//! Two jobs in one program: counts words, then orders them by count. `chain [--local] INPUT... OUTPUT`

use dfs_mrengine::{Definition, Desc, Emit, Job, JobArgs, Lines, Mapper, Result};
use dfs_mrengine::{SequenceFile, SequenceFileOutput, Text, TextRef};

const COUNT: Definition = Definition::new("count", |args| {
    Ok(Job::map(&args.inputs, Words).fold(|total, count| *total += count).write_to(SequenceFileOutput))
});
const RANK: Definition = Definition::new("rank", |args| Ok(Job::map(&args.inputs, Swap).total_order().write()));

#[derive(Clone)]
struct Words;

impl Mapper for Words {
    type In = Lines;
    type Key = Text;
    type Value = u64;

    fn map(&mut self, line: &TextRef, out: &mut impl Emit<Text, u64>) -> Result<()> {
        line.words().for_each(|word| out.emit(word, 1));
        Ok(())
    }
}

#[derive(Clone)]
struct Swap;

impl Mapper for Swap {
    type In = SequenceFile<Text, u64>;
    type Key = (Desc<u64>, Text);
    type Value = ();

    fn map(&mut self, (word, count): (Text, u64), out: &mut impl Emit<Self::Key, ()>) -> Result<()> {
        out.emit(&(Desc(count), word), ());
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    dfs_mrengine::main_with(&[COUNT, RANK], |runner, args| {
        let counts = format!("{}-counts", args.output.trim_end_matches('/'));
        runner.run(&COUNT, &JobArgs { output: counts.clone(), ..args.clone() })?;
        let ranked = runner.run(&RANK, &JobArgs { inputs: vec![counts.clone()], ..args });
        ranked.and(runner.storage().delete(&counts))
    })
}
