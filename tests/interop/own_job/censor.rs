//! Drops the words that the side file `banned` lists, and panics at the word in the setting `censor.fatal`.

use dfs_mrengine::{Emit, Job, Lines, Mapper, Result, Task, TextRef};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Word {
    len: usize,
    text: String,
}

#[derive(Clone, Default)]
struct Censor {
    banned: Vec<String>,
}

impl Mapper for Censor {
    type In = Lines;
    type Key = Word;
    type Value = u32;

    fn setup(&mut self, task: &Task) -> Result<()> {
        self.banned = std::fs::read_to_string(task.side_file("banned"))?.lines().map(String::from).collect();
        Ok(())
    }

    fn map(&mut self, line: &TextRef, out: &mut impl Emit<Word, u32>) -> Result<()> {
        for text in line.words().map(|word| word.to_string()) {
            assert!(out.task().config().get("censor.fatal") != Some(&text), "met {text}");
            if self.banned.contains(&text) {
                out.count("Censor", "Dropped", 1);
            } else {
                out.emit(&Word { len: text.len(), text }, 1);
            }
        }
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    dfs_mrengine::main(|args| Ok(Job::map(&args.inputs, Censor::default()).fold(|sum, one| *sum += one).write()))
}
