//! Runs jobs to their end, on a cluster or in this process, and shows how they go.

use anyhow::{Context, Result, bail};
use dfs_client::Credentials;
use dfs_protocol::{Config, catalog};

use super::console::{Console, printable};
use super::interrupt::Interrupt;
use super::{JobClient, JobState, JobStatus, Style};
use crate::{Counters, Definition, JobArgs, Storage, builtin, local, side_files};

/// Runs one job after another, all in the same place.
///
/// ```
/// use dfs_mrengine::{JobArgs, Runner, Style};
///
/// let dir = tempfile::tempdir()?;
/// let path = |name| dir.path().join(name).display().to_string();
/// std::fs::write(path("in"), "to be or not to be")?;
/// let args = JobArgs { inputs: vec![path("in")], output: path("out"), config: Default::default() };
/// Runner::new(&args.config, true, Style::Quiet)?.run_builtin("wordcount", &args)?;
/// assert!(std::fs::read_to_string(path("out/part-r-00000"))?.starts_with("be\t2\n"));
/// # anyhow::Ok(())
/// ```
pub struct Runner {
    cluster: Option<JobClient>,
    storage: Storage,
    style: Style,
}

impl Runner {
    /// A runner on local files if `local`, and else on the default cluster in `config`.
    pub fn new(config: &Config, local: bool, style: Style) -> Result<Self> {
        let cluster = (!local).then(|| JobClient::new(config, Credentials::from_env())).transpose()?;
        let storage = cluster.as_ref().map_or(Storage::Local, |jobs| Storage::Cluster(jobs.filesystem().clone()));
        Ok(Self { cluster, storage, style })
    }

    /// Where its jobs' paths lie.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// Runs one of the jobs that this program gave to [`main_with`](crate::main_with).
    pub fn run(&self, definition: &Definition, args: &JobArgs) -> Result<Counters> {
        match &self.cluster {
            Some(jobs) => self.follow(jobs, &jobs.submit(definition, args)?),
            None => self.run_here(definition, args),
        }
    }

    /// Runs a built-in job.
    pub fn run_builtin(&self, name: &str, args: &JobArgs) -> Result<Counters> {
        match &self.cluster {
            Some(jobs) => self.follow(jobs, &jobs.submit_builtin(name, args)?),
            None => self.run_here(builtin::require(name)?, args),
        }
    }

    fn follow(&self, jobs: &JobClient, submitted: &JobStatus) -> Result<Counters> {
        let (mut console, id) = (Console::new(self.style), submitted.id);
        console.say(&format!("Running job: {id}"));
        let ended = jobs.wait(id, |job| {
            console.warn(&job.warnings);
            console.progress(job.maps.progress, (job.reducers.total > 0).then_some(job.reducers.progress));
        })?;
        match ended.state {
            JobState::Succeeded => console.warn(&ended.warnings),
            JobState::Killed => bail!("{id} was killed"),
            _ => bail!("{id} failed: {}", printable(&ended.error.unwrap_or_default())),
        }
        console.succeeded(&format!("Job {id}"), &ended.counters);
        Ok(ended.counters)
    }

    fn run_here(&self, definition: &Definition, args: &JobArgs) -> Result<Counters> {
        let plan = definition.plan(args, &Storage::Local, local::slots())?;
        let (mut console, interrupt) = (Console::new(self.style), Interrupt::catch());
        console.warn(&catalog::typos(&args.config));
        let side_dir = tempfile::Builder::new().prefix("dfs-files-").tempdir().context("cannot make a folder")?;
        side_files::fetch(&side_files::parse(&plan.side_files, &plan.args.config)?, None, side_dir.path())?;
        let report = local::run(definition, &plan, side_dir.path(), &mut |progress| {
            console.progress(progress.maps, (plan.reducers > 0).then_some(progress.reducers));
            !interrupt.received()
        })?;
        console.warn(&report.warnings());
        console.succeeded("Job", &report.counters);
        Ok(report.counters)
    }
}
