//! From a job's name and arguments to its list of tasks.

mod inputs;
mod older_names;
mod splits;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use dfs_protocol::Config;
use serde::{Deserialize, Serialize};

pub use splits::{Piece, Split};

use crate::commit::refuse_existing;
use crate::sort::{MAX_REDUCERS, Tuning};
use crate::{AttemptId, Committer, Job, Source, Storage, TaskKind, TaskSpec};

/// What a job is run on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobArgs {
    /// Files, directories or globs.
    pub inputs: Vec<String>,
    /// A directory that does not exist yet.
    pub output: String,
    /// The job's settings, `-D` included.
    pub config: Config,
}

impl JobArgs {
    /// Arguments with no settings.
    pub fn new(inputs: impl IntoIterator<Item: Into<String>>, output: impl Into<String>) -> Self {
        Self { inputs: inputs.into_iter().map(Into::into).collect(), output: output.into(), config: Config::default() }
    }

    /// Reads the words `INPUT... OUTPUT`.
    pub fn parse(mut words: Vec<String>, config: Config) -> Result<Self> {
        if let Some(flag) = words.iter().find(|word| word.starts_with('-')) {
            bail!("{flag} is not an option of this job; write a path of that name as ./{flag}");
        }
        let output = words.pop().filter(|_| !words.is_empty()).context("the job needs an input and an output")?;
        Ok(Self { inputs: words, output, config })
    }
}

/// A named way to build a [`Job`]. Each task builds the job anew, so `build` must depend only on its arguments.
#[derive(Clone, Copy, Debug)]
pub struct Definition {
    /// Distinct among the jobs of one program.
    pub name: &'static str,
    /// The words that follow the name on a command line.
    pub usage: &'static str,
    /// Builds the job.
    pub build: fn(&JobArgs) -> Result<Job>,
    /// Reads the words of `usage`.
    pub arguments: fn(Vec<String>, Config) -> Result<JobArgs>,
}

impl Definition {
    /// A job that takes `INPUT... OUTPUT`.
    pub const fn new(name: &'static str, build: fn(&JobArgs) -> Result<Job>) -> Self {
        Self { name, usage: "INPUT... OUTPUT", build, arguments: JobArgs::parse }
    }

    /// The same job with another command line.
    #[must_use]
    pub const fn with_arguments(
        self,
        usage: &'static str,
        arguments: fn(Vec<String>, Config) -> Result<JobArgs>,
    ) -> Self {
        Self { usage, arguments, ..self }
    }

    /// Checks the settings and paths, and cuts the input into enough splits for `slots` tasks at once.
    pub fn plan(&self, args: &JobArgs, storage: &Storage, slots: usize) -> Result<Plan> {
        let mut args = args.clone();
        older_names::adopt(&mut args.config);
        Tuning::from_config(&args.config)?;
        crate::task::output_codec(&args.config)?;
        let job = (self.build)(&args)?;
        let reducers = match job.reduce {
            Some(_) => args.config.parse_or("mapreduce.job.reduces", job.reducers)?,
            None => 0,
        };
        ensure!(reducers <= MAX_REDUCERS, "the job has {reducers} reducers, and the limit is {MAX_REDUCERS}");
        if job.commits {
            args.output = storage.resolve(&args.output)?;
            refuse_existing(storage, &args.output)?;
        }

        let mut splits = Vec::new();
        for (number, input) in job.inputs.iter().enumerate() {
            let own = match &input.source {
                Source::Splits(make) => make(storage, slots)?,
                Source::Files { paths, splittable } => {
                    let files = inputs::list(storage, paths, &args.config)?;
                    let rules = splits::Rules::new(&args.config, &files, slots, &job, reducers)?;
                    rules.split(&files, *splittable)?
                }
            };
            splits.extend(own.into_iter().map(|split| Split { input: number as u32, ..split }));
        }
        let side_files = job.side_files.clone();
        let mut plan = Plan { job: self.name.into(), args, splits, reducers, commits: job.commits, side_files };
        if reducers > 1 {
            crate::job::choose_bounds(job, &mut plan, storage)?;
        }
        Ok(plan)
    }
}

/// A checked job: all that a scheduler needs, and all that its tasks are told.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The name of its [`Definition`].
    pub job: String,
    /// Its arguments, with the output made absolute and with the settings that planning adds.
    pub args: JobArgs,
    /// One for each map.
    pub splits: Vec<Split>,
    /// Zero for a map-only job.
    pub reducers: u32,
    /// Whether its output goes through a [`Committer`].
    pub commits: bool,
    /// The side files that the job's code asks for.
    pub side_files: Vec<String>,
}

impl Plan {
    /// The orders for one attempt.
    pub fn task(
        &self,
        job_id: &str,
        attempt: AttemptId,
        committer: &Committer,
        scratch: PathBuf,
        side_dir: PathBuf,
    ) -> TaskSpec {
        let split = match attempt.kind {
            TaskKind::Map => self.splits[attempt.task as usize].clone(),
            TaskKind::Reduce => Split::default(),
        };
        let (maps, staging) = (self.splits.len() as u32, committer.staging().into());
        TaskSpec { job_id: job_id.into(), attempt, maps, reducers: self.reducers, split, staging, scratch, side_dir }
    }
}
