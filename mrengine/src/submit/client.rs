//! Submits, watches and kills jobs on a cluster, through `/api/v1/jobs`.

use std::time::{Duration, Instant};

use dfs_client::Credentials;
use dfs_client::blocking::{FileSystem, block_on};
use dfs_protocol::http::{MAX_LIMIT, Page};
use dfs_protocol::{Config, Error, ErrorKind, Result};
use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;

use super::{AttemptLog, Capacity, JobId, JobStatus, OwnJob, Request};
use crate::coordinator::link::Link;
use crate::{Definition, JobArgs, Storage};

const JOBS: &str = "/api/v1/jobs";
/// How long a request waits for a namenode that is there but does not lead yet.
const ELECTION_PATIENCE: Duration = Duration::from_secs(30);
/// How long [`JobClient::wait`] goes on without a coordinator.
const RESTART_PATIENCE: Duration = Duration::from_mins(5);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const WATCH_INTERVAL: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_millis(25);

/// A cluster's coordinator, as one user sees it. Its calls block. [`Runner`](crate::Runner) adds a display of progress.
///
/// ```no_run
/// use dfs_mrengine::{JobArgs, JobClient};
///
/// let config = dfs_client::Config::load([])?;
/// let jobs = JobClient::new(&config, dfs_client::Credentials::from_env())?;
/// let args = JobArgs { inputs: vec!["/books".into()], output: "/counts".into(), config };
/// let id = jobs.submit_builtin("wordcount", &args)?.id;
/// let ended = jobs.wait(id, |job| println!("{:.0}%", 100.0 * job.progress))?;
/// println!("{}\n{}", ended.state, ended.counters);
/// # anyhow::Ok(())
/// ```
pub struct JobClient {
    fs: FileSystem,
    coordinator: Link,
}

impl JobClient {
    /// A client of the default cluster in `config`, which is dialled at the first call.
    pub fn new(config: &Config, credentials: Credentials) -> Result<Self> {
        let fs = FileSystem::new(None, config, credentials)?;
        Ok(Self { coordinator: Link::new(fs.as_async()), fs })
    }

    /// The cluster's files, as the same user.
    pub fn filesystem(&self) -> &FileSystem {
        &self.fs
    }

    /// Submits a built-in job. Once this returns, the job goes on whatever becomes of the caller.
    pub fn submit_builtin(&self, name: &str, args: &JobArgs) -> Result<JobStatus> {
        let JobArgs { inputs, output, mut config } = args.clone();
        self.ship_listed_files(&mut config)?;
        self.post(&Request { job: name.to_owned(), inputs, output, config, ..Request::default() })
    }

    /// Submits a job of this program's own, and ships the program with it. The program must hand `definition` to
    /// [`main_with`](crate::main_with) or [`run_if_task`](crate::worker::run_if_task) before it does anything else.
    pub fn submit(&self, definition: &Definition, args: &JobArgs) -> anyhow::Result<JobStatus> {
        let Capacity { slots } = self.ask(Method::GET, "/api/v1/slots")?;
        let mut plan = definition.plan(args, &Storage::Cluster(self.fs.clone()), slots)?;
        self.ship_listed_files(&mut plan.args.config)?;
        plan.side_files = plan.side_files.iter().map(|entry| self.ship_if_local(entry)).collect::<Result<_>>()?;
        let program = OwnJob { sha256: self.ship_program()?, plan };
        Ok(self.post(&Request { program: Some(program), ..Request::default() })?)
    }

    /// The caller's running jobs and latest finished ones, the newest first. The superuser sees everyone's.
    pub fn list(&self) -> Result<Vec<JobStatus>> {
        self.every_page(JOBS)
    }

    /// The job as it is now.
    pub fn status(&self, id: JobId) -> Result<JobStatus> {
        self.ask(Method::GET, &format!("{JOBS}/{id}"))
    }

    /// What the job's attempts have written, and why those failed that did.
    pub fn logs(&self, id: JobId) -> Result<Vec<AttemptLog>> {
        self.every_page(&format!("{JOBS}/{id}/logs"))
    }

    /// Ends the job, and returns its last status. A job that had finished stays as it was.
    pub fn kill(&self, id: JobId) -> Result<JobStatus> {
        self.ask(Method::POST, &format!("{JOBS}/{id}/kill"))
    }

    /// Returns the job's last status, and shows it to `watch` a few times a second until then. Waits out a restart
    /// of the namenode.
    pub fn wait(&self, id: JobId, mut watch: impl FnMut(&JobStatus)) -> Result<JobStatus> {
        let path = format!("{JOBS}/{id}?wait={}", WATCH_INTERVAL.as_secs_f64());
        let mut last_heard = Instant::now();
        loop {
            use ErrorKind::*;
            match self.ask::<JobStatus>(Method::GET, &path) {
                Ok(status) if status.state.is_final() => return Ok(status),
                Ok(status) => {
                    watch(&status);
                    last_heard = Instant::now();
                }
                Err(error) if !matches!(error.kind(), Unreachable | Disconnected | Standby | Retriable) => {
                    return Err(error);
                }
                Err(error) if last_heard.elapsed() > RESTART_PATIENCE => {
                    return Err(error.context(format_args!("{id} goes on when the namenode is back")));
                }
                Err(_) => std::thread::sleep(4 * RETRY_PAUSE),
            }
        }
    }

    fn post(&self, request: &Request) -> Result<JobStatus> {
        let key = self.has_group().then(|| format!("{:032x}", fastrand::u128(..)));
        let keyed = |post: RequestBuilder| key.iter().fold(post, |post, key| post.header("idempotency-key", key));
        decode(self.send(Method::POST, JOBS, |post| Ok(keyed(post).json(request)))?)
    }

    /// If so, a request whose answer is lost is sent again, and a submission needs a key to start only one job.
    fn has_group(&self) -> bool {
        self.fs.as_async().namenodes().nth(1).is_some()
    }

    fn every_page<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let (mut all, mut after) = (Vec::new(), String::new());
        loop {
            let page: Page<T> = self.ask(Method::GET, &format!("{path}?limit={MAX_LIMIT}{after}"))?;
            all.extend(page.items);
            let Some(next) = page.next else { return Ok(all) };
            after = format!("&after={next}");
        }
    }

    fn ask<T: DeserializeOwned>(&self, method: Method, path: &str) -> Result<T> {
        decode(self.send(method, path, |request| Ok(request.timeout(ANSWER_TIMEOUT)))?)
    }

    pub(super) fn send(
        &self,
        method: Method,
        path: &str,
        fill: impl Fn(RequestBuilder) -> Result<RequestBuilder>,
    ) -> Result<Response> {
        let start = Instant::now();
        loop {
            let error = match block_on(self.coordinator.send(method.clone(), path, &fill)) {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            match error.kind() {
                ErrorKind::Standby | ErrorKind::Retriable if start.elapsed() < ELECTION_PATIENCE => {
                    std::thread::sleep(RETRY_PAUSE);
                }
                ErrorKind::Disconnected if self.has_group() && start.elapsed() < ELECTION_PATIENCE => {
                    std::thread::sleep(RETRY_PAUSE);
                }
                kind @ ErrorKind::Unreachable => {
                    let way_out = "start a cluster with `dfs cluster --dir DIR`, or name another with DFS_URL";
                    return Err(Error::new(kind, format!("{error}\n  {way_out}")));
                }
                _ => return Err(error),
            }
        }
    }
}

fn decode<T: DeserializeOwned>(response: Response) -> Result<T> {
    Ok(serde_json::from_slice(&block_on(response.bytes())?)?)
}
