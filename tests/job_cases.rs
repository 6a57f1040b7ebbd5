//! The built-in jobs give the part files and counters that Hadoop gave, and keep to their memory budget.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde::Deserialize;

use crate::harness::{Cluster, Run, cases, dfs, files_under, wait_until};

/// The counter groups of the built-in jobs themselves.
const OWN_GROUPS: [&str; 3] = ["SECONDARY_SORT_MAP", "FLOW_MAP", "WEB_PV_MAPPER_COUNTERS"];

type Counters = BTreeMap<String, BTreeMap<String, u64>>;

#[derive(Deserialize)]
struct Case {
    #[serde(skip)]
    dir: PathBuf,
    job: String,
    reducers: u32,
    config: BTreeMap<String, String>,
    counters: BTreeMap<String, u64>,
}

impl Case {
    fn all() -> Vec<Self> {
        let dirs = fs::read_dir(cases()).unwrap().map(|entry| entry.unwrap().path());
        let read = |dir: PathBuf| Self {
            dir: dir.clone(),
            ..serde_json::from_slice(&fs::read(dir.join("case.json")).unwrap()).unwrap()
        };
        let all: Vec<_> = dirs.filter(|dir| dir.join("expected").is_dir()).map(read).collect();
        assert!(all.len() >= 26, "only {} job cases were found", all.len());
        all
    }

    fn name(&self) -> &str {
        self.dir.file_name().unwrap().to_str().unwrap()
    }

    fn command(&self, last: &[&str]) -> Vec<String> {
        let first = ["job", "run", &self.job, &format!("--reducers={}", self.reducers)].map(String::from);
        let settings = self.config.iter().map(|(key, value)| format!("-D{key}={value}"));
        first.into_iter().chain(settings).chain(last.iter().map(|&word| word.into())).collect()
    }

    fn check(&self, output: &Path, stderr: &str) {
        let mut expected = contents(&self.dir.join("expected"));
        expected.insert("_SUCCESS".into(), Vec::new());
        assert!(contents(output) == expected, "{} gave other files than Hadoop did", self.name());
        let own = counters(stderr).into_iter().filter(|(group, _)| OWN_GROUPS.contains(&group.as_str()));
        assert_eq!(
            own.flat_map(|(_, counters)| counters).collect::<BTreeMap<_, _>>(),
            self.counters,
            "{}",
            self.name()
        );
        assert_eq!(stderr.contains("warning: skipped"), !self.counters.is_empty(), "{}: {stderr}", self.name());
    }
}

fn contents(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    files_under(dir).iter().map(|file| (file.strip_prefix(dir).unwrap().into(), fs::read(file).unwrap())).collect()
}

fn counters(stderr: &str) -> Counters {
    let (mut counters, mut group) = (Counters::new(), "");
    for line in stderr.lines().filter_map(|line| line.strip_prefix('\t')) {
        match line.strip_prefix('\t').and_then(|counter| counter.rsplit_once('=')) {
            Some((name, value)) => {
                _ = counters.entry(group.into()).or_default().insert(name.into(), value.parse().unwrap())
            }
            None => group = line,
        }
    }
    counters
}

#[test]
fn every_case_matches_hadoop_on_local_files() {
    for case in Case::all() {
        let dir = tempfile::tempdir().unwrap();
        let command = case.command(&["--local", case.dir.join("input").to_str().unwrap(), "out"]);
        case.check(&dir.path().join("out"), &dfs(&command).current_dir(&dir).run().ok().stderr);
    }
}

#[test]
fn every_case_matches_hadoop_on_a_cluster() {
    let (cluster, all) = (Cluster::start(), Case::all());
    // Blocks this small put their boundaries inside lines and compressed streams.
    cluster.dfs(&["put", "-Ddfs.blocksize=4k", cases().to_str().unwrap(), "/cases"]).ok();
    let run = |case: &Case| {
        let paths = [format!("/cases/{}/input", case.name()), format!("/out/{}", case.name())];
        cluster.command(&case.command(&[&paths[0], &paths[1]])).run().ok().stderr
    };
    let reports: Vec<String> = all.iter().map(run).collect();
    cluster.dfs(&["get", "/out", "out"]).ok();
    for (case, stderr) in all.iter().zip(reports) {
        case.check(&cluster.local().join("out").join(case.name()), &stderr);
    }
}

const BUDGET: usize = 4 << 20;

/// Runs `job` with one task at a time on `rows`, and returns the process's peak resident size and the job's output.
fn measure(job: &str, rows: &[String]) -> (usize, String) {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("in"), rows.concat()).unwrap();
    let budget = format!("-Dmapreduce.task.io.sort.mb={}", BUDGET >> 20);
    let one_map = "-Dmapreduce.input.fileinputformat.split.minsize=1g";
    let mut command = dfs(&["job", "run", job, "--local", "--reducers=1", &budget, one_map, "in", "out"]);
    let mut child = command.current_dir(&dir).stderr(Stdio::null()).spawn().unwrap();
    let (status, mut peak) = (format!("/proc/{}/status", child.id()), 0);
    wait_until("the job to end", || {
        let status = fs::read_to_string(&status).unwrap();
        let kib = status.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
        kib.map(|kib| peak = kib.parse::<usize>().unwrap() << 10).is_none()
    });
    assert!(child.wait().unwrap().success());
    (peak, fs::read_to_string(dir.path().join("out/part-r-00000")).unwrap())
}

#[test]
fn twenty_times_the_budget_is_sorted_within_it_even_under_one_key() {
    const ROWS: usize = 20 * BUDGET / 4000;
    let padding = "x".repeat(4000);
    let shuffled = || (0..ROWS).map(|row| row * 7919 % ROWS);
    // The program's own pages, by a job that runs for long enough to be seen but holds next to nothing.
    let (idle, _) = measure("wordcount", &vec!["a b c\n".to_owned(); 30_000]);
    let check = |job, rows: Vec<String>, expected: &dyn Fn(usize) -> String| {
        let (peak, output) = measure(job, &rows);
        assert!(output.split_inclusive('\n').eq((0..ROWS).map(expected)), "{job} gave a wrong output");
        // The rest is for buffers: of the input, of the output, and a frame for each run that is merged.
        assert!(peak < idle + BUDGET + (5 << 20), "{job} took {peak} bytes, where an idle job takes {idle}");
    };
    let distinct = |row| format!("{row:06}{padding}");
    check("wordcount", shuffled().map(|row| distinct(row) + "\n").collect(), &|row| distinct(row) + "\t1\n");
    let mostly_one = |row: usize| distinct(row.max(ROWS / 10 * 9)) + "\n";
    check("sort", shuffled().map(mostly_one).collect(), &mostly_one);
}
