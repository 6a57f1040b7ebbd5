//! Turns a request into a planned and checked job, so that what can be refused is refused at once.

use std::sync::Arc;

use dfs_client::FileSystem;
use dfs_protocol::{Config, Context, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::orders::Author;
use super::shipped;
use super::term::Term;
use crate::scheduler::{Place, Policy, Shape};
use crate::side_files::{self, SideFile, Source};
use crate::submit::{Digest, Request};
use crate::{Committer, JobArgs, JobId, MAX_REDUCERS, Plan, Storage, builtin, streaming};

const MAX_MAPS: usize = 1_000_000;

/// All that is needed to run a job from its start.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Submission {
    pub user: String,
    pub author: Author,
    /// The user's program, or none for a built-in job.
    pub program: Option<Digest>,
    pub plan: Arc<Plan>,
}

impl Submission {
    pub async fn new(term: &Term, user: &str, author: Author, mut request: Request) -> Result<Self> {
        let fs = term.fs.as_user(user);
        let with_defaults = |own: &Config| term.settings.job_defaults.iter().chain(own.iter()).collect();
        let (program, plan) = match request.program.take() {
            Some(mut own) => {
                own.plan.args.config = with_defaults(&own.plan.args.config);
                (Some(own.sha256), own.plan)
            }
            None => {
                request.config = with_defaults(&request.config);
                let (slots, fs) = (term.board.lock().slots(), fs.clone());
                (None, tokio::task::spawn_blocking(move || plan_builtin(request, fs, slots)).await??)
            }
        };
        let submission = Self { user: user.to_owned(), author, program, plan: Arc::new(plan) };
        submission.shape()?;
        for file in submission.side_files()? {
            match &file.source {
                Source::Shipped(_) => {}
                Source::Path(path) => fs.status(path).await.map(drop).about("side file")?,
            }
        }
        for digest in submission.shipped_files() {
            shipped::touch(&term.fs, &digest).await.about("a file of the job has not been uploaded")?;
        }
        Ok(submission)
    }

    pub fn shipped_files(&self) -> Vec<Digest> {
        let files = self.side_files().unwrap_or_default().into_iter().filter_map(|file| match file.source {
            Source::Shipped(digest) => Some(digest),
            Source::Path(_) => None,
        });
        files.chain(self.program.clone()).collect()
    }

    /// The committer whose staging directory belongs to this job in that term.
    pub fn committer(&self, fs: &FileSystem, id: JobId, term: u64) -> Committer {
        let storage = Storage::Cluster(fs.as_user(&self.user).into());
        Committer::new(storage, &self.plan.args.output, &format!("{id}-{term}"))
    }

    pub fn shape(&self) -> Result<Shape> {
        let (plan, config) = (&self.plan, &self.plan.args.config);
        if plan.splits.len() > MAX_MAPS || plan.reducers > MAX_REDUCERS {
            let (maps, reducers) = (plan.splits.len(), plan.reducers);
            return Err(Error::illegal(format!(
                "the job has {maps} maps and {reducers} reducers; the limits are {MAX_MAPS} and {MAX_REDUCERS}"
            )));
        }
        let timeout = crate::task::timeout(config)?;
        let policy = |kind: &str| -> Result<Policy> {
            Ok(Policy {
                max_attempts: config.value(&format!("mapreduce.{kind}.maxattempts"))?,
                // Without a commit, two attempts at once would write to the same files.
                duplicate_stragglers: plan.commits && config.flag(&format!("mapreduce.{kind}.speculative"))?,
                timeout,
            })
        };
        let place = |split: &crate::Split| Place { hosts: split.hosts.clone(), racks: split.racks.clone() };
        Ok(Shape {
            maps: plan.splits.iter().map(place).collect(),
            reducers: plan.reducers,
            map_policy: policy("map")?,
            reduce_policy: policy("reduce")?,
            slow_start: config.value("mapreduce.job.reduce.slowstart.completedmaps")?,
        })
    }

    fn side_files(&self) -> Result<Vec<SideFile>> {
        side_files::parse(&self.plan.side_files, &self.plan.args.config)
    }
}

fn plan_builtin(request: Request, fs: FileSystem, slots: usize) -> Result<Plan> {
    let definition = builtin::require(&request.job)?;
    if request.output.is_empty() {
        return Err(Error::illegal("the job has no \"output\""));
    }
    let has_command = request.mapper.is_some() || request.combiner.is_some() || request.reducer.is_some();
    if has_command && definition.name != streaming::STREAMING.name {
        return Err(Error::illegal("only the job \"streaming\" takes a \"mapper\", \"combiner\" or \"reducer\""));
    }
    let list = |items: Vec<String>| Some(items.join(",")).filter(|list| !list.is_empty());
    let short_forms = [
        ("mapreduce.job.reduces", request.reducers.map(|count| count.to_string())),
        (streaming::MAPPER, request.mapper),
        (streaming::COMBINER, request.combiner),
        (streaming::REDUCER, request.reducer),
        (side_files::FILES, list(request.files)),
        (side_files::ARCHIVES, list(request.archives)),
    ];
    let mut config = request.config;
    config.extend(short_forms.into_iter().filter_map(|(key, value)| Some((key, value?))));
    let args = JobArgs { inputs: request.inputs, output: request.output, config };
    definition.plan(&args, &Storage::Cluster(fs.into()), slots).map_err(refusal)
}

/// Keeps the kind of the filesystem's error, if one is the cause. Anything else is wrong with the request.
pub(super) fn refusal(error: anyhow::Error) -> Error {
    let message = format!("{error:#}");
    match error.downcast_ref::<Error>().map(Error::kind) {
        // Another cluster's absence must not pass for this coordinator's, on which the client would look elsewhere.
        Some(ErrorKind::Unreachable | ErrorKind::Standby) => Error::io(message),
        Some(kind) => Error::new(kind, message),
        None => Error::illegal(message),
    }
}
