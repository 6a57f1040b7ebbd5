//! What a worker holds for one job: a folder with its program, side files and map output, and its attempts.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use dfs_client::Token;
use dfs_protocol::{Context, Error, Result};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::confine::TaskUser;
use super::folders::{make_passage, remove_passage, remove_tree, start_afresh};
use super::{Host, attempt};
use crate::coordinator::orders::{Brief, MapOutput, News};
use crate::coordinator::shipped;
use crate::{AttemptId, TaskSpec, side_files};

const TOKEN: &str = "token";
const CERTIFICATES: &str = "certificates.pem";

pub(super) struct HostedJob {
    pub host: Arc<Host>,
    pub brief: Arc<Brief>,
    pub news: mpsc::Sender<News>,
    /// Every map output that has been announced, in order.
    pub outputs: watch::Sender<Vec<MapOutput>>,
    /// Whom its tasks run as, unless that is the worker's own user.
    pub user: Option<TaskUser>,
    /// Where `dir` lies. For a job with a `user`, it is a passage that holds nothing else.
    root: PathBuf,
    dir: PathBuf,
    /// Held for as long as the folder is being filled or removed.
    folder: Mutex<Folder>,
    running: Mutex<HashMap<AttemptId, CancellationToken>>,
    attempts: TaskTracker,
    /// The output of each map that has succeeded here.
    made: Mutex<HashMap<String, PathBuf>>,
    over: CancellationToken,
}

#[derive(Clone, Copy)]
enum Folder {
    Incomplete,
    Ready,
    Removed,
}

impl HostedJob {
    pub fn new(host: &Arc<Host>, brief: Arc<Brief>, news: mpsc::Sender<News>) -> Arc<Self> {
        let user = TaskUser::of(&brief, host.all_are_trusted);
        let root = if user.is_some() { host.folders.passage() } else { host.folders.root() };
        // A job that is run again gets another folder, since the last may still be going.
        let dir = root.join(format!("{}-{:08x}", brief.id, fastrand::u32(..)));
        let (outputs, running, attempts, made, over) = Default::default();
        let folder = Mutex::new(Folder::Incomplete);
        Arc::new(Self {
            host: host.clone(),
            brief,
            news,
            outputs,
            user,
            root,
            dir,
            folder,
            running,
            attempts,
            made,
            over,
        })
    }

    pub fn start(self: &Arc<Self>, spec: TaskSpec) {
        let spec = TaskSpec { scratch: self.dir.clone(), side_dir: self.dir.join("files"), ..spec };
        let (job, stop) = (self.clone(), self.over.child_token());
        self.running.lock().insert(spec.attempt, stop.clone());
        self.attempts.spawn(async move {
            let (attempt, output) = (spec.attempt, spec.map_output());
            let (result, stderr) = attempt::run(&job, spec, stop).await;
            job.running.lock().remove(&attempt);
            if result.is_ok() {
                job.made.lock().insert(attempt.to_string(), output);
            }
            let _ = job.news.send(News::Exited { job: job.brief.id, attempt, result, stderr }).await;
        });
    }

    pub fn stop(&self, attempt: AttemptId) {
        self.running.lock().get(&attempt).map(CancellationToken::cancel);
    }

    pub fn announce(&self, outputs: &[MapOutput]) {
        self.outputs.send_modify(|known| known.extend_from_slice(outputs));
    }

    pub fn output_of(&self, attempt: &str) -> Option<PathBuf> {
        self.made.lock().get(attempt).cloned()
    }

    /// Ends its attempts, and then removes its folder.
    pub fn end(self: Arc<Self>) {
        self.over.cancel();
        self.attempts.close();
        self.host.hosting.clone().spawn(async move {
            self.attempts.wait().await;
            let _ = spawn_blocking(move || {
                *self.folder.lock() = Folder::Removed;
                let removed = if self.user.is_some() { remove_passage(&self.root) } else { remove_tree(&self.dir) };
                removed.inspect_err(|error| tracing::warn!("cannot remove {:?}: {error}", self.dir))
            })
            .await;
        });
    }

    /// The user's program, unless the job is built in.
    pub fn program(&self) -> Option<PathBuf> {
        self.brief.program.as_ref().map(|_| self.dir.join("program"))
    }

    /// The working and temporary directory of its tasks.
    pub fn temporary_dir(&self) -> PathBuf {
        self.dir.join("tmp")
    }

    /// The variables by which a task, and any Hadoop client that it starts, reach the cluster as the submitter.
    pub fn credentials(&self) -> [(&'static str, PathBuf); 2] {
        let certificates = self.host.fs.credentials().tls().map(|_| self.dir.join(CERTIFICATES));
        [("HADOOP_TOKEN_FILE_LOCATION", self.dir.join(TOKEN)), ("DFS_TLS_CA", certificates.unwrap_or_default())]
    }

    fn write_credentials(&self) -> Result<()> {
        let (fs, url) = (&self.host.fs, self.host.coordinator.url());
        let namenodes = url.trim_start_matches("hdfs://").split(',');
        fs::write(self.dir.join(TOKEN), Token::from_url(&self.brief.token)?.to_file(namenodes))?;
        Ok(fs.credentials().tls().map_or(Ok(()), |tls| fs::write(self.dir.join(CERTIFICATES), tls.to_pem()))?)
    }

    fn fetch_program(&self) -> Result<()> {
        let Some((digest, program)) = self.brief.program.as_ref().zip(self.program()) else { return Ok(()) };
        let fetch = || side_files::download(&self.host.fs.clone().into(), &shipped::path(digest), &program, 0);
        if self.user.is_some() { fetch() } else { self.host.programs.place(digest, &self.root, &program, fetch) }
    }

    /// Fills the folder, unless an earlier attempt has. Blocks.
    pub fn prepare(&self) -> Result<()> {
        let mut folder = self.folder.lock();
        match *folder {
            Folder::Ready => return Ok(()),
            Folder::Removed => return Err(Error::io("the job has ended")),
            Folder::Incomplete => {}
        }
        if self.user.is_some() {
            make_passage(&self.root).about(self.root.display())?;
        }
        start_afresh(&self.dir).and_then(|_| fs::create_dir(self.temporary_dir())).about(self.dir.display())?;
        self.fetch_program().about("cannot fetch the job's program")?;
        let files = side_files::parse(&self.brief.side_files, &self.brief.args.config)?;
        side_files::fetch(&files, Some((&self.host.fs.clone().into(), &self.brief.user)), &self.dir.join("files"))?;
        self.write_credentials().about(self.dir.display())?;
        self.user.map_or(Ok(()), |user| user.hand_over(&self.dir))?;
        *folder = Folder::Ready;
        Ok(())
    }
}
