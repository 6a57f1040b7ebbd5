//! Runs a user's command with lines going in and coming out, on one thread, so that neither side can block the other.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use crate::{Storage, Task, short, side_files, spawn};

const PIPE_BYTES: usize = 256 << 10;
const MAX_LINE_BYTES: usize = 1 << 30;
/// A longer line of stderr is passed on in parts.
const MAX_STDERR_LINE_BYTES: usize = 64 << 10;
/// How often a silent script is checked for having failed while a child of its holds its pipes.
const CHECK_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// Splits a command into words as Hadoop Streaming does: quotes group, and nothing else is special.
pub(super) fn words(command: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for c in command.chars() {
        match (quote, c) {
            (None, '\'' | '"') => (quote, word) = (Some(c), word.or(Some(String::new()))),
            (None, _) if c.is_ascii_whitespace() => words.extend(word.take()),
            (Some(open), _) if open == c => quote = None,
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    ensure!(quote.is_none() && !words.is_empty(), "the command `{command}` is empty or has an open quote");
    Ok(words)
}

/// A running command. Each line of its stdout goes to `on_line`, without its line end.
pub(super) struct Script<'a, F> {
    task: &'a Task,
    command: &'a str,
    child: Child,
    stdin: Option<ChildStdin>,
    unsent: Vec<u8>,
    stdout: Incoming<ChildStdout>,
    stderr: Incoming<ChildStderr>,
    on_line: F,
    _dir: TempDir,
}

impl<'a, F: FnMut(&[u8]) -> Result<()>> Script<'a, F> {
    /// Starts `command` in a new folder that shows the side files.
    pub fn start(task: &'a Task, command: &'a str, environment: Vec<(String, String)>, on_line: F) -> Result<Self> {
        let dir = tempfile::Builder::new().prefix("work-").tempdir_in(&task.spec().scratch)?;
        let path = std::path::absolute(dir.path())?;
        side_files::link(&task.spec().side_dir, &path)?;
        let words = words(command)?;
        let beside = path.join(&words[0]);
        let program = if beside.is_file() { beside.as_path() } else { Path::new(&words[0]) };
        let mut process = Command::new(program);
        process.args(&words[1..]).current_dir(&path).envs(environment).env("PWD", &path);
        process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if leads_group(task) {
            process.process_group(0);
        }
        let mut child = spawn::patiently(&mut process).map_err(|error| cannot_start(&words[0], program, error))?;

        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (stdout, stderr) = (Incoming::new(stdout), Incoming::new(stderr));
        let script = Self { task, command, child, stdin, unsent: Vec::new(), stdout, stderr, on_line, _dir: dir };
        if let (Some(stdin), Some(stdout)) = (&script.stdin, &script.stdout.pipe) {
            rustix::io::ioctl_fionbio(stdin, true)?;
            // Larger pipes mean fewer switches between the two processes. Past a user's quota they stay as they are.
            let _ = rustix::pipe::fcntl_setpipe_size(stdin, 2 * PIPE_BYTES);
            let _ = rustix::pipe::fcntl_setpipe_size(stdout, 2 * PIPE_BYTES);
        }
        Ok(script)
    }

    /// Sends the line that is made of `parts`. A script may stop reading, as `head` does; its exit status decides.
    #[inline]
    pub fn feed<const N: usize>(&mut self, parts: [&[u8]; N]) -> Result<()> {
        for part in parts {
            short::append(&mut self.unsent, part);
        }
        self.unsent.push(b'\n');
        if self.unsent.len() >= PIPE_BYTES { self.flush() } else { Ok(()) }
    }

    /// Ends the script's input, takes the rest of its output, and fails if it did.
    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.stdin = None;
        while self.stdout.pipe.is_some() || self.stderr.pipe.is_some() {
            self.exchange()?;
        }
        let status = self.child.wait()?;
        self.judge(status)
    }

    fn flush(&mut self) -> Result<()> {
        let mut sent = 0;
        while let Some(stdin) = self.stdin.as_mut().filter(|_| sent < self.unsent.len()) {
            match stdin.write(&self.unsent[sent..]) {
                Ok(len) => sent += len,
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(error) if error.kind() == ErrorKind::BrokenPipe => self.stdin = None,
                Err(error) => return Err(error.into()),
            }
            if sent < self.unsent.len() && self.stdin.is_some() {
                self.exchange()?;
            }
        }
        self.unsent.clear();
        self.task.tick()
    }

    /// Waits until the script has room for input or has written something, and takes what it has written.
    fn exchange(&mut self) -> Result<()> {
        let pipes = [
            self.stdout.pipe.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN)),
            self.stderr.pipe.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN)),
            self.stdin.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::OUT)),
        ];
        let mut open: Vec<_> = pipes.iter().flatten().cloned().collect();
        if rustix::io::retry_on_intr(|| poll(&mut open, Some(&CHECK_INTERVAL)))? == 0 {
            self.task.check_wanted()?;
            let Some(status) = self.child.try_wait()? else { return Ok(()) };
            // Whoever still holds stdout may have records to write. Whoever holds only stderr has none.
            if self.stdout.pipe.is_none() && self.stdin.is_none() {
                self.stderr.pipe = None;
            }
            return self.judge(status);
        }
        let mut events = open.iter().map(|pipe| !pipe.revents().is_empty());
        let [has_output, has_errors, _] = pipes.map(|pipe| pipe.is_some() && events.next() == Some(true));
        if has_output {
            self.stdout.read(&mut self.on_line)?;
            ensure!(self.stdout.held <= MAX_LINE_BYTES, "`{}` wrote a line of over 1 GiB", self.command);
        }
        if has_errors {
            let mut on_line = |line: &[u8]| report(self.task, line);
            self.stderr.read(&mut on_line)?;
            if self.stderr.held > MAX_STDERR_LINE_BYTES {
                self.stderr.end_line(&mut on_line)?;
            }
        }
        self.task.tick()
    }

    fn judge(&self, status: std::process::ExitStatus) -> Result<()> {
        let tolerated = !self.task.config().flag("stream.non.zero.exit.is.failure")?;
        ensure!(status.success() || tolerated, "`{}` ended with {status}", self.command);
        Ok(())
    }
}

impl<F> Drop for Script<'_, F> {
    fn drop(&mut self) {
        if leads_group(self.task) {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        }
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// On a worker, what a script starts ends with the task's process. A local task has none, so the script leads a group.
fn leads_group(task: &Task) -> bool {
    matches!(task.storage(), Storage::Local)
}

fn cannot_start(name: &str, program: &Path, error: io::Error) -> anyhow::Error {
    let hint = match error.kind() {
        ErrorKind::NotFound if program.is_absolute() && program.is_file() => {
            "the interpreter in its #! line is missing, or that line ends in CRLF"
        }
        ErrorKind::NotFound => "it is neither on the worker's PATH nor shipped with -files",
        _ if error.raw_os_error() == Some(libc::ENOEXEC) => {
            "it is no program for this machine, and does not start with #! (a byte order mark hides that)"
        }
        _ => return anyhow!("cannot run {name}: {error}"),
    };
    anyhow!("cannot run {name}: {hint}")
}

/// Obeys a `reporter:` line, and passes any other on to this process's stderr.
fn report(task: &Task, line: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(line);
    if let Some(status) = text.strip_prefix("reporter:status:") {
        task.set_status(status.trim());
    } else if let Some((group, name, amount)) = text.strip_prefix("reporter:counter:").and_then(counter) {
        task.count(group, name, amount);
    } else {
        let _ = io::stderr().write_all(&[line, b"\n"].concat());
    }
    Ok(())
}

fn counter(text: &str) -> Option<(&str, &str, u64)> {
    let ((group, name), amount) = text.trim().rsplit_once(',').and_then(|(a, b)| Some((a.split_once(',')?, b)))?;
    Some((group, name, amount.trim().parse().ok()?))
}

/// A pipe that is read by lines. It is gone once it has ended.
struct Incoming<P> {
    pipe: Option<P>,
    buffer: Vec<u8>,
    /// The length of the unfinished line at the start of `buffer`.
    held: usize,
}

impl<P: Read> Incoming<P> {
    fn new(pipe: Option<P>) -> Self {
        Self { pipe, buffer: vec![0; 2 * PIPE_BYTES], held: 0 }
    }

    fn read(&mut self, on_line: &mut impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let Some(pipe) = &mut self.pipe else { return Ok(()) };
        if self.held == self.buffer.len() {
            self.buffer.resize(self.held + self.held / 2, 0);
        }
        let end = self.held + pipe.read(&mut self.buffer[self.held..]).context("cannot read a script's output")?;
        if end == self.held {
            self.pipe = None;
            return self.end_line(on_line);
        }
        let mut start = 0;
        for at in memchr::memchr_iter(b'\n', &self.buffer[self.held..end]).map(|at| self.held + at) {
            let line = &self.buffer[start..at];
            on_line(line.strip_suffix(b"\r").unwrap_or(line))?;
            start = at + 1;
        }
        if start > 0 {
            self.buffer.copy_within(start..end, 0);
        }
        self.held = end - start;
        Ok(())
    }

    fn end_line(&mut self, on_line: &mut impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        match std::mem::take(&mut self.held) {
            0 => Ok(()),
            len => on_line(&self.buffer[..len]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_group_and_nothing_else_is_special() {
        assert_eq!(
            words(r#" awk  '{ print $1 }' "" a'b'"'" \d |"#).unwrap(),
            ["awk", "{ print $1 }", "", "ab'", r"\d", "|"]
        );
        assert!(words("sh -c 'open").is_err() && words(" ").is_err());
    }
}
