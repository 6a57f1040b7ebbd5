//! Runs one attempt in a process group of its own, relays what it says, and ends the whole group.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::Arc;

use dfs_protocol::{Context, Error, Result};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::channel::{self, Assignment, Message, TASK_FLAG, VERSION};
use super::hosted_job::HostedJob;
use crate::coordinator::orders::{News, Success};
use crate::task::CANCEL_GRACE;
use crate::{AttemptId, Report, TaskKind, TaskSpec, spawn};

/// How much of the end of an attempt's stdout and stderr is kept.
const LOG_BYTES: usize = 64 << 10;
const MAX_MESSAGE_BYTES: u64 = 16 << 20;
const STOPPED: &str = "it was stopped";

/// The attempt's result, and the end of its output.
pub(super) async fn run(
    job: &Arc<HostedJob>,
    spec: TaskSpec,
    stop: CancellationToken,
) -> (Result<Success, String>, String) {
    let (map_output, log) = (spec.map_output(), Mutex::default());
    let result = supervise(job, spec, &log, stop).await.map(|report| Success { report, map_output });
    (result.map_err(|error| error.to_string()), log.into_inner().text())
}

async fn supervise(job: &Arc<HostedJob>, spec: TaskSpec, log: &Mutex<Log>, stop: CancellationToken) -> Result<Report> {
    let (preparing, attempt) = (job.clone(), spec.attempt);
    let prepared = stop.run_until_cancelled(spawn_blocking(move || preparing.prepare()));
    prepared.await.ok_or_else(|| Error::io(STOPPED))???;

    let ((socket, their_socket), (output, their_output)) = (std::os::unix::net::UnixStream::pair()?, io::pipe()?);
    socket.set_nonblocking(true)?;
    let (from_task, to_task) = UnixStream::from_std(socket)?.into_split();
    let output = pipe::Receiver::from_owned_fd(output.into())?;
    let mut command = command(job, attempt);
    command.stdin(OwnedFd::from(their_socket)).stdout(their_output.try_clone()?).stderr(their_output);
    let mut child =
        spawn_blocking(move || spawn::patiently(&mut command)).await?.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => cannot_run(job, "the dynamic loader that it names is missing"),
            _ => cannot_run(job, Error::from(error).message()),
        })?;

    let until_stopped = async {
        stop.run_until_cancelled(instruct(job, spec, to_task)).await;
        tokio::time::sleep(CANCEL_GRACE).await;
    };
    let mut started = false;
    let result = tokio::select! {
        result = listen(job, attempt, from_task, log, &mut started) => result,
        never = keep_output(&output, log) => never,
        () = until_stopped => None,
    };
    // The child has not been waited for, so its number cannot have passed to another group.
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    let exit = spawn_blocking(move || child.wait());
    // A report does not wait for the kernel to take the process's memory apart.
    let result = match result {
        _ if stop.is_cancelled() => Err(Error::io(STOPPED)),
        Some(result) => result,
        None => Err(died(job, started, exit.await??)),
    };
    for _ in 0..16 {
        if !log.lock().read(|buffer| Ok(rustix::io::read(&output, buffer)?)).is_ok_and(|len| len > 0) {
            break;
        }
    }
    result
}

fn command(job: &HostedJob, attempt: AttemptId) -> Command {
    // Unlike the path that the worker was started by, this stays valid when a new release is installed over it.
    let mut command = Command::new(job.program().unwrap_or_else(|| "/proc/self/exe".into()));
    command.arg0("dfs").args([TASK_FLAG, VERSION, &job.brief.id.to_string(), &attempt.to_string()]);
    job.user.inspect(|user| user.confine(&mut command, &job.temporary_dir()));
    command.envs(job.credentials()).env("DFS_URL", job.host.coordinator.url()).env("HADOOP_USER_NAME", &job.brief.user);
    command.env("TMPDIR", job.temporary_dir()).current_dir(job.temporary_dir()).process_group(0);
    command
}

fn cannot_run(job: &HostedJob, cause: &str) -> Error {
    use std::env::consts::{ARCH, OS};
    Error::io(match job.program() {
        Some(_) => format!(
            "the job's program cannot run on this worker: {cause}\n  \
             build it for {ARCH} {OS}, with dfs-mrengine {VERSION} and only libraries that the workers have"
        ),
        None => format!("cannot start the task's process: {cause}"),
    })
}

fn died(job: &HostedJob, started: bool, status: ExitStatus) -> Error {
    let hint = if status.to_string().contains("SIGKILL") { "; the machine may be short of memory" } else { "" };
    match started {
        true => Error::io(format!("its process ended early, with {status}{hint}")),
        false => cannot_run(job, &format!("it ended with {status} before it took its task")),
    }
}

/// Relays the task's messages until its last. Gives nothing if the process ends first.
async fn listen(
    job: &HostedJob,
    attempt: AttemptId,
    socket: OwnedReadHalf,
    log: &Mutex<Log>,
    started: &mut bool,
) -> Option<Result<Report>> {
    let (mut socket, mut line, id) = (BufReader::new(socket), Vec::new(), job.brief.id);
    loop {
        line.clear();
        (&mut socket).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line).await.ok().filter(|&len| len > 0)?;
        match serde_json::from_slice(&line).about("the task's message cannot be read") {
            Ok(Message::Started) => *started = true,
            Ok(Message::Progress(snapshot)) => {
                let stderr = log.lock().news();
                let _ = job.news.try_send(News::Progress { job: id, attempt, snapshot, stderr });
            }
            Ok(Message::Unreadable { attempt, cause }) => {
                let _ = job.news.send(News::Unreadable { job: id, attempt, cause }).await;
            }
            Ok(Message::Finished(result)) => return Some(result.map_err(Error::io)),
            Err(error) => return Some(Err(error)),
        }
    }
}

/// Never returns: the task ends itself when the socket closes, and its death is `listen`'s to notice.
async fn instruct(job: &HostedJob, spec: TaskSpec, mut socket: OwnedWriteHalf) {
    let (brief, host, is_reducer) = (&job.brief, &job.host, spec.attempt.kind == TaskKind::Reduce);
    let (url, pool, patience) = (host.coordinator.url(), host.node.pool, host.dead_after);
    let assignment = Assignment { job: brief.job.clone(), args: brief.args.clone(), spec, url, pool, patience };
    let _: io::Result<()> = async {
        socket.write_all(&channel::line(&assignment)?).await?;
        let (mut outputs, mut told) = (job.outputs.subscribe(), 0);
        while is_reducer && outputs.wait_for(|outputs| outputs.len() > told).await.is_ok() {
            let line = {
                let outputs = outputs.borrow();
                channel::line(&&outputs[std::mem::replace(&mut told, outputs.len())..])?
            };
            socket.write_all(&line).await?;
        }
        Ok(())
    }
    .await;
    std::future::pending().await
}

async fn keep_output<T>(output: &pipe::Receiver, log: &Mutex<Log>) -> T {
    while output.readable().await.is_ok() && !matches!(log.lock().read(|buffer| output.try_read(buffer)), Ok(0)) {
        tokio::task::consume_budget().await;
    }
    std::future::pending().await
}

#[derive(Default)]
struct Log {
    bytes: Vec<u8>,
    has_grown: bool,
}

impl Log {
    fn read(&mut self, read: impl FnOnce(&mut [u8]) -> io::Result<usize>) -> io::Result<usize> {
        let mut buffer = [0; 16 << 10];
        let len = read(&mut buffer)?;
        if self.bytes.len() > 2 * LOG_BYTES {
            self.bytes.drain(..self.bytes.len() - LOG_BYTES);
        }
        self.bytes.extend_from_slice(&buffer[..len]);
        self.has_grown |= len > 0;
        Ok(len)
    }

    fn news(&mut self) -> Option<String> {
        std::mem::take(&mut self.has_grown).then(|| self.text())
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes[self.bytes.len().saturating_sub(LOG_BYTES)..]).into_owned()
    }
}
