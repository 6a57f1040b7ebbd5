//! `dfs demo`: WordCount on a throw-away cluster, and a look at where its blocks went.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::BufRead;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use dfs_client::Credentials;
use dfs_client::blocking::FileSystem;
use dfs_mrengine::submit::printable;
use dfs_protocol::Config;

use crate::servers::{ClusterArgs, run_until_signal};
use crate::{job, output, shell};

const INPUT: &str = "/demo/input";
const OUTPUT: &str = "/demo/output";
const LOG_LEVEL: &str = "dfs.log.level";
const TOP_WORDS: usize = 10;
const BLOCKS_SHOWN: usize = 20;

/// The text that is counted when no file is named. It is built in, so the demo runs outside the checkout too.
const OWN_DOCS: [(&str, &str); 2] = [
    ("first-steps.md", include_str!("../docs/first-steps.md")),
    ("architecture.md", include_str!("../docs/architecture.md")),
];

#[derive(Args)]
pub struct DemoArgs {
    /// Local files or folders to count the words of [default: the project's own docs]
    #[arg(value_name = "FILE")]
    files: Vec<String>,
}

pub fn run(args: DemoArgs, config: Config) -> Result<ExitCode> {
    let dir = tempfile::Builder::new().prefix("dfs-demo-").tempdir().context("cannot make a temporary directory")?;
    let quiet = config.clone().with(LOG_LEVEL, config.get(LOG_LEVEL).unwrap_or("error"));
    let finished = run_until_signal(quiet, async |nodes| {
        let started = Instant::now();
        let address = nodes.start_cluster(ClusterArgs::on_free_ports(dir.path().to_owned())).await?;
        say(format!("Started a namenode and three datanodes at hdfs://{address} in {:.0?}.", started.elapsed()))?;
        let config = config
            .with("fs.defaultFS", format!("hdfs://{address}"))
            .with("mapreduce.input.fileinputformat.input.dir.recursive", true);
        tokio::task::spawn_blocking(move || count_words(args.files, &config)).await?
    })?;
    Ok(finished.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn count_words(files: Vec<String>, config: &Config) -> Result<()> {
    let fs = FileSystem::new(None, config, Credentials::from_env())?;
    fs.mkdirs(INPUT)?;
    if files.is_empty() {
        OWN_DOCS.iter().try_for_each(|(name, text)| fs.write(&format!("{INPUT}/{name}"), text.as_bytes()))?;
    } else {
        let put = [vec!["put".to_owned(), "--".to_owned()], files, vec![INPUT.to_owned()]].concat();
        ensure!(shell::run(&put, config) == ExitCode::SUCCESS, "the input could not be stored");
    }
    let stored = fs.content_summary(INPUT)?;
    say(format!(
        "Stored {} bytes in {} file(s), {} bytes with replicas.",
        stored.len, stored.files, stored.space_consumed
    ))?;

    let started = Instant::now();
    let counters = job::run_builtin("wordcount", &[INPUT], OUTPUT, config)?;
    say(format!("Ran wordcount in {:.0?}.\n\nTop words", started.elapsed()))?;
    for Reverse((count, Reverse(word))) in top_words(&fs)? {
        say(format!("{count:>10}  {word}"))?;
    }
    say(format!("\n{}\n\nBlocks", counters.to_string().trim_end()))?;
    print_blocks(&fs)
}

/// Most frequent first, and then in the order of the output.
type Ranked = Reverse<(u64, Reverse<String>)>;

fn top_words(fs: &FileSystem) -> Result<Vec<Ranked>> {
    let mut top = BinaryHeap::new();
    for part in fs.glob(&format!("{OUTPUT}/part-*"))? {
        for line in fs.open(&part.path)?.split(b'\n') {
            let line = line?;
            let line = String::from_utf8_lossy(&line);
            let (word, count) = line.rsplit_once('\t').context("wordcount wrote a line without a count")?;
            // A table's rules and a list's dashes are counted too, but are no words to a reader.
            if word.contains(char::is_alphanumeric) {
                top.push(Reverse((count.parse()?, Reverse(word.to_owned()))));
            }
            if top.len() > TOP_WORDS {
                top.pop();
            }
        }
    }
    Ok(top.into_sorted_vec())
}

fn print_blocks(fs: &FileSystem) -> Result<()> {
    let (mut dirs, mut blocks) = (vec![OUTPUT.to_owned(), INPUT.to_owned()], 0);
    while let Some(dir) = dirs.pop() {
        for entry in fs.list_located(&dir)? {
            for block in entry.blocks.iter().take(BLOCKS_SHOWN.saturating_sub(blocks)) {
                let nodes: Vec<_> = block.nodes.iter().map(|node| node.address().to_string()).collect();
                let range = format!("bytes {}-{}", block.offset, block.offset + block.len);
                say(format!("  {:<30} {range:<16} {}", entry.path, nodes.join(" ")))?;
            }
            blocks += entry.blocks.len();
            dirs.extend(entry.is_dir.then_some(entry.path));
        }
    }
    if blocks > BLOCKS_SHOWN {
        say(format!("  and {} more", blocks - BLOCKS_SHOWN))?;
    }
    Ok(())
}

fn say(line: String) -> Result<()> {
    output::print(printable(&line) + "\n")
}
