//! One server process, which a test can kill, pause and start again on the same address.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;

use rustix::process::{Pid, Signal, kill_process};

use super::{PATIENCE, dfs};

/// A `dfs namenode`, `dfs datanode` or `dfs cluster`. Dropping it kills it.
pub struct Server {
    /// Its `--dir`.
    pub dir: PathBuf,
    /// Its `HOST:PORT`, which stays the same across restarts.
    pub address: String,
    /// The command and its arguments, but for `--dir` and `--listen`.
    pub args: Vec<String>,
    /// Added to its environment.
    pub variables: Vec<(&'static str, &'static str)>,
    child: Option<Child>,
}

/// A loopback address of the server's own, so that nothing takes its port while it is down.
fn private_ip() -> Ipv4Addr {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let [_, _, high, low] = NEXT.fetch_add(1, Ordering::Relaxed).to_be_bytes();
    Ipv4Addr::new(127, 1 + (std::process::id() % 250) as u8, high, low)
}

impl Server {
    /// Runs `dfs ARGS --dir DIR` on a free port, and waits until it is ready.
    pub fn new(dir: &Path, args: &[impl AsRef<str>]) -> Self {
        let mut server = Self::at(format!("{}:0", private_ip()), dir, args);
        server.start();
        server
    }

    /// A server that is not started yet, but whose address is known.
    pub fn planned(dir: &Path, args: &[impl AsRef<str>]) -> Self {
        Self::at(TcpListener::bind((private_ip(), 0)).unwrap().local_addr().unwrap().to_string(), dir, args)
    }

    fn at(address: String, dir: &Path, args: &[impl AsRef<str>]) -> Self {
        let args = args.iter().map(|arg| arg.as_ref().to_owned()).collect();
        Self { dir: dir.to_owned(), address, args, variables: Vec::new(), child: None }
    }

    /// Starts it again, and waits until it is ready.
    pub fn start(&mut self) {
        self.spawn();
        self.wait_ready();
    }

    /// Starts it again without waiting: a datanode is not ready until it has found its namenode.
    pub fn spawn(&mut self) {
        assert!(self.child.is_none(), "{} is running", self.dir.display());
        let log = File::options().create(true).append(true).open(self.log_file()).unwrap();
        let mut command = dfs(&self.args);
        command.arg("--dir").arg(&self.dir).args(["--listen", &self.address]).envs(self.variables.clone());
        self.child = Some(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn().unwrap());
    }

    /// Waits for the `ready` line that follows [`spawn`](Self::spawn).
    pub fn wait_ready(&mut self) {
        let stdout = self.child.as_mut().and_then(|child| child.stdout.take()).expect("it was just spawned");
        let (sender, first_line) = mpsc::channel();
        std::thread::spawn(move || sender.send(BufReader::new(stdout).lines().next()));
        let line = first_line.recv_timeout(PATIENCE).ok().flatten().and_then(Result::ok).unwrap_or_default();
        let Some(address) = line.strip_prefix("ready ") else {
            panic!("{:?} did not start: {}", self.args, self.log())
        };
        self.address = address.trim_start_matches("hdfs://").to_owned();
    }

    /// Whether it has been started and not ended by this test.
    pub fn is_up(&self) -> bool {
        self.child.is_some()
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.as_ref().expect("it is running").id()
    }

    /// Sends it a signal, such as `STOP` or `CONT`.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.child.as_ref().expect("it is running")), signal).unwrap();
    }

    /// `kill -9`, if it is running.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    /// Asks it to stop, and waits until it has.
    pub fn stop(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        let child = self.child.as_mut().unwrap();
        let status = super::wait_for("a server to stop", || child.try_wait().unwrap());
        self.child = None;
        status
    }

    /// `kill -9`, and a new start.
    pub fn restart(&mut self) {
        self.kill();
        self.start();
    }

    /// All that it has written to stderr.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_file()).unwrap_or_default()).into_owned()
    }

    fn log_file(&self) -> PathBuf {
        self.dir.with_added_extension("log")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- {} at {}\n{}",
                self.args[0],
                self.address,
                lines[lines.len().saturating_sub(20)..].join("\n")
            );
        }
    }
}
