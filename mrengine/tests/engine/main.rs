//! Runs jobs on local files, through the public API.

mod bad_input;
mod builtin;
mod examples;
mod formats;
mod model;
mod shuffle;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use dfs_mrengine::builtin::Words;
use dfs_mrengine::{Definition, Emit, Job, JobArgs, Lines, Mapper, Report, Result, Text, TextRef, local};

const SPLIT_SIZE: &str = "mapreduce.input.fileinputformat.split.maxsize";

/// A directory with an `in` folder, in which jobs write `out`.
struct Bench(tempfile::TempDir);

impl Bench {
    fn with(content: impl AsRef<[u8]>) -> Self {
        Self(tempfile::tempdir().unwrap()).and("a.txt", content)
    }

    fn and(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.path("in").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `settings` are `key=value`, with spaces between.
    fn args(&self, settings: &str) -> JobArgs {
        let mut args = JobArgs::new(self.path("in").to_str(), self.path("out").to_str().unwrap());
        args.config.set("mapreduce.cluster.local.dir", self.path("scratch").display());
        args.config.extend(settings.split_whitespace().map(|setting| setting.split_once('=').unwrap()));
        args
    }

    /// Runs a job afresh, and checks that it leaves nothing but its output.
    fn try_run(&self, build: fn(&JobArgs) -> Result<Job>, settings: &str) -> Result<Report> {
        _ = fs::remove_dir_all(self.path("out"));
        let result = local::run_job(&Definition::new("test", build), &self.args(settings));
        let names = |dir| fs::read_dir(self.path(dir)).into_iter().flatten().map(|entry| entry.unwrap().file_name());
        let left: Vec<_> = names("").chain(names("scratch")).filter(|name| name != "in" && name != "scratch").collect();
        assert_eq!(left, if result.is_ok() { &["out"][..] } else { &[] });
        result
    }

    #[track_caller]
    fn run(&self, build: fn(&JobArgs) -> Result<Job>, settings: &str) -> Report {
        self.try_run(build, settings).unwrap()
    }

    #[track_caller]
    fn fails(&self, build: fn(&JobArgs) -> Result<Job>, settings: &str, causes: &[&str]) {
        let error = format!("{:#}", self.try_run(build, settings).unwrap_err());
        assert!(causes.iter().all(|cause| error.contains(cause)), "not all of {causes:?} are in: {error}");
    }

    fn parts(&self) -> Vec<Vec<u8>> {
        let mut paths: Vec<_> = fs::read_dir(self.path("out")).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.file_name().unwrap().to_str().unwrap().starts_with("part-"));
        paths.sort();
        paths.iter().map(|path| fs::read(path).unwrap()).collect()
    }

    /// The part files, one after another.
    fn output(&self) -> String {
        String::from_utf8(self.parts().concat()).unwrap()
    }

    /// Makes the last job's output the next one's input.
    fn pass_on(&self) {
        fs::remove_dir_all(self.path("in")).unwrap();
        fs::rename(self.path("out"), self.path("in")).unwrap();
    }
}

fn built_in(name: &str) -> fn(&JobArgs) -> Result<Job> {
    dfs_mrengine::builtin::require(name).unwrap().build
}

/// What WordCount must give with one reducer.
fn counted(text: &str) -> String {
    let mut counts = BTreeMap::<&str, u64>::new();
    text.split_ascii_whitespace().for_each(|word| *counts.entry(word).or_default() += 1);
    counts.iter().map(|(word, count)| format!("{word}\t{count}\n")).collect()
}
