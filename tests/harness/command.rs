//! Runs one `dfs` command to its end.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::process::{Command, Stdio};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

/// A `dfs` command that none of the developer's own Hadoop settings reach.
pub fn dfs(args: &[impl AsRef<OsStr>]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dfs"));
    for variable in ["DFS_URL", "HADOOP_CONF_DIR", "HADOOP_USER_NAME", "HADOOP_TOKEN_FILE_LOCATION", "DFS_TLS_CA"] {
        command.env_remove(variable);
    }
    command.args(args).env("TZ", "UTC");
    command
}

/// Makes a terminal the command's stderr, and gives its screen, which can be read without blocking.
pub fn terminal(command: &mut Command) -> File {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let screen = openpt(flags).unwrap();
    unlockpt(&screen).unwrap();
    rustix::io::ioctl_fionbio(&screen, true).unwrap();
    command.env("TERM", "xterm").stderr(ioctl_tiocgptpeer(&screen, flags).unwrap());
    screen.into()
}

/// What a command printed, and how it ended.
#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    /// Asserts success.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    /// Asserts success, and gives stdout.
    #[track_caller]
    pub fn text(self) -> String {
        String::from_utf8(self.ok().stdout).unwrap()
    }

    /// Asserts an orderly failure whose message holds `cause`.
    #[track_caller]
    pub fn fails_with(self, cause: &str) -> Self {
        assert!(self.code.is_some_and(|code| code != 0), "ended with {:?}: {}", self.code, self.stderr);
        assert!(self.stderr.contains(cause), "{cause:?} is not in: {}", self.stderr);
        self
    }
}

/// Runs a [`Command`] for its [`Outcome`].
pub trait Run {
    /// Runs it with `input` on stdin.
    fn feed(&mut self, input: &[u8]) -> Outcome;

    /// Runs it with nothing on stdin.
    fn run(&mut self) -> Outcome {
        self.feed(b"")
    }
}

impl Run for Command {
    fn feed(&mut self, input: &[u8]) -> Outcome {
        let mut child = self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            // A command that fails early stops reading, which its outcome will show.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap()
        });
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Outcome { code: output.status.code(), stdout: output.stdout, stderr }
    }
}
