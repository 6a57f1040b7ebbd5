//! A task's process: takes its assignment, runs it, and does not outlive its worker.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result, ensure};
use dfs_client::Credentials;
use dfs_client::blocking::FileSystem;
use parking_lot::Mutex;
use rustix::process::{Signal, kill_current_process_group};

use super::channel::{self, Assignment, Message, TASK_FLAG, VERSION};
use super::fetch::{Fetcher, Offers};
use crate::{Definition, Report, Storage, Task, TaskKind, spawn};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// If a worker has started this process for a task of one of these jobs, runs it and exits. Otherwise returns.
pub fn run_if_task(definitions: &[Definition]) {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_some_and(|flag| flag == TASK_FLAG) {
        let served = serve(definitions, &args.next().unwrap_or_default().to_string_lossy());
        process::exit(served.inspect_err(|error| eprintln!("{error:#}")).map_or(1, |()| 0));
    }
}

/// The task's end of the socket.
pub(super) struct Uplink(Mutex<UnixStream>);

impl Uplink {
    pub fn send(&self, message: &Message) -> io::Result<()> {
        self.0.lock().write_all(&channel::line(message)?)
    }
}

fn serve(definitions: &[Definition], version: &str) -> Result<()> {
    ensure!(version == VERSION, "the program has dfs-mrengine {VERSION}, and the worker has {version}");
    // Neither the job's code nor its children may reach the socket through stdin.
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let uplink = Arc::new(Uplink(Mutex::new(socket.try_clone()?)));
    uplink.send(&Message::Started).context("only a worker starts a task")?;
    spawn::adopt_orphans()?;

    let mut lines = BufReader::new(socket).lines();
    let assignment: Assignment = serde_json::from_str(&lines.next().context("the worker has gone")??)?;
    let offers = Arc::new(Offers::new(assignment.spec.maps));
    let running = Arc::new(OnceLock::new());
    let (heard, unwanted) = (offers.clone(), running.clone());
    thread::spawn(move || {
        lines.map_while(|line| serde_json::from_str(&line.ok()?).ok()).for_each(|outputs| heard.add(outputs));
        unwanted.get().map(Task::cancel);
        spawn::end_descendants();
        kill_current_process_group(Signal::KILL)
    });

    let result = run(definitions, assignment, &offers, &uplink, &running).map_err(|error| format!("{error:#}"));
    spawn::end_descendants();
    io::stdout().flush()?;
    Ok(uplink.send(&Message::Finished(result))?)
}

fn run(
    definitions: &[Definition],
    assignment: Assignment,
    offers: &Offers,
    uplink: &Arc<Uplink>,
    running: &OnceLock<Task>,
) -> Result<Report> {
    let Assignment { job, args, spec, url, pool, patience } = assignment;
    let definition = definitions.iter().find(|definition| definition.name == job);
    let definition = definition.with_context(|| format!("the program does not list a job named {job}"))?;
    let fs = FileSystem::new(Some(&url), &args.config, Credentials::from_env())?;
    let (credentials, storage) = (fs.as_async().credentials().clone(), Storage::Cluster(fs.clone()));
    let task = Task::new(definition, Arc::new(args), spec, storage)?;
    let task = running.get_or_init(|| task);

    let (watched, progress) = (task.clone(), uplink.clone());
    thread::spawn(move || {
        loop {
            thread::sleep(PROGRESS_INTERVAL);
            let _ = progress.send(&Message::Progress(watched.snapshot()));
        }
    });
    match task.spec().attempt.kind {
        TaskKind::Map => task.run_map(),
        TaskKind::Reduce => {
            // Connects while the maps run. Creating the output asks again if this fails, and reports why.
            _ = fs.server_defaults();
            task.run_reduce(&mut Fetcher::new(task, offers, uplink, pool, patience, credentials)?)
        }
    }
}
