//! The work that goes on during the faults. Any call may fail; none may give a wrong answer or undo an earlier one.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::sleep;
use std::time::Duration;

use dfs_client::blocking::{FileSystem, FileWriter};
use dfs_client::{Config, CreateOptions, Credentials, Result};
use fastrand::Rng;

use super::model::{Model, assert_starts_with};
use crate::harness::{Run, dfs, random_bytes, wait_for};

pub const ROOT: &str = "/chaos";
const FILES: &str = "/chaos/files";
const TEXT: &str = "/chaos/text";
const OUTPUTS: &str = "/chaos/counts";
const FILES_PER_WRITER: usize = 12;
const MAX_APPENDED_LEN: usize = 300_000;
const TEXT_LINES: usize = 20_000;
const SOCKET_TIMEOUT: (&str, &str) = ("dfs.client.socket-timeout", "3s");
/// Keeps the clients from taking all the processor from the servers.
const PACE: Duration = Duration::from_millis(20);

pub struct Clients {
    pub fs: FileSystem,
    pub tally: Mutex<BTreeMap<&'static str, u64>>,
    model: Model,
    finished_jobs: Mutex<BTreeSet<String>>,
    /// No path is used twice.
    names: AtomicU64,
}

/// Repeats a call that must succeed once the faults have passed.
#[track_caller]
fn insist<T>(what: &str, mut call: impl FnMut() -> Result<T>) -> T {
    wait_for(what, || call().inspect_err(|error| println!("{what}: {error}")).ok())
}

impl Clients {
    pub fn new(url: &str) -> Self {
        let config = Config::from_iter([("dfs.blocksize", "64k"), SOCKET_TIMEOUT]);
        let fs = FileSystem::new(Some(url), &config, Credentials::from_env()).unwrap();
        fs.write(TEXT, "b a b c b a\n".repeat(TEXT_LINES).as_bytes()).unwrap();
        for dir in [FILES, OUTPUTS] {
            fs.mkdirs(dir).unwrap();
        }
        Self { fs, tally: Mutex::default(), model: Model::default(), finished_jobs: Mutex::default(), names: 0.into() }
    }

    fn count(&self, what: &'static str) {
        *self.tally.lock().unwrap().entry(what).or_default() += 1;
    }

    fn new_name(&self, prefix: &str) -> String {
        format!("{prefix}{}", self.names.fetch_add(1, Ordering::Relaxed))
    }

    /// Creates, appends to, renames or deletes one of this writer's own files, and learns the outcome.
    pub fn change_a_file(&self, writer: u64, rng: &mut Rng) {
        sleep(PACE);
        let prefix = format!("{FILES}/{writer}-");
        let files = self.model.files(&prefix);
        let full = files.len() >= FILES_PER_WRITER;
        match (rng.choice(&files), rng.u8(..10)) {
            (Some((path, bytes)), 0..5) if bytes.len() < MAX_APPENDED_LEN => {
                self.write("append", path, bytes.to_vec(), self.fs.append(path), rng);
            }
            (Some((path, bytes)), 5..7) => {
                let target = self.new_name(&prefix);
                if self.unlink("rename", path, self.fs.rename(path, &target)) {
                    self.model.acknowledge(&target, bytes);
                }
            }
            (Some((path, bytes)), _) if full => {
                self.check_file(path, bytes);
                self.unlink("delete", path, self.fs.delete(path, false).map(|existed| assert!(existed, "{path}")));
            }
            _ => {
                let path = self.new_name(&prefix);
                self.write("create", &path, Vec::new(), self.fs.create(&path, &CreateOptions::default()), rng);
            }
        }
    }

    /// Records a call that takes `path` away. Gives whether it did.
    fn unlink(&self, what: &'static str, path: &str, outcome: Result<()>) -> bool {
        self.count(if outcome.is_ok() { what } else { "failed change" });
        let gone = outcome.is_ok() || !insist(path, || self.fs.exists(path));
        if gone {
            self.model.remove(path);
        }
        gone
    }

    fn write(&self, what: &'static str, path: &str, mut sent: Vec<u8>, writer: Result<FileWriter>, rng: &mut Rng) {
        let closed = writer.and_then(|mut writer| {
            self.model.acknowledge(path, &sent);
            for _ in 0..rng.u8(1..5) {
                let limit = if rng.bool() { 700 } else { 70_000 };
                let piece = random_bytes(rng.u64(..), rng.usize(..limit));
                sent.extend(&piece);
                writer.write_all(&piece)?;
                if rng.bool() {
                    writer.hsync()?;
                    self.model.acknowledge(path, &sent);
                    self.count("hsync");
                    sleep(PACE);
                }
            }
            // Some writers die with the file open.
            if rng.u8(..8) == 0 { Ok(false) } else { writer.close().map(|()| true) }
        });
        match closed {
            Ok(true) => {
                self.model.acknowledge(path, &sent);
                return self.count(what);
            }
            Ok(false) => self.count("abandoned write"),
            Err(error) => {
                println!("{what} {path}: {error}");
                self.count("failed write");
            }
        }
        self.recover(path, &sent);
    }

    /// Closes a file whose writer gave up. It must then hold what was acknowledged, and nothing that was not sent.
    fn recover(&self, path: &str, sent: &[u8]) {
        let acknowledged = self.model.files(path).into_iter().find(|(known, _)| known == path);
        if acknowledged.is_none() && !insist(path, || self.fs.exists(path)) {
            return;
        }
        wait_for(&format!("the recovery of {path}"), || self.fs.recover_lease(path).ok().filter(|closed| *closed));
        let read = insist(path, || self.fs.read(path));
        assert_starts_with(path, ("recovered", &read), ("acknowledged", &acknowledged.unwrap_or_default().1));
        assert_starts_with(path, ("sent", sent), ("recovered", &read));
        self.model.acknowledge(path, &read);
    }

    /// Reads anyone's file, which may be open, or renamed meanwhile.
    pub fn read_a_file(&self, rng: &mut Rng) {
        sleep(PACE);
        let Some((path, bytes)) = rng.choice(self.model.files(FILES)) else { return };
        match self.fs.read(&path) {
            Ok(read) => {
                assert_starts_with(&path, ("read", &read), ("acknowledged", &bytes));
                self.count("read");
            }
            Err(_) => self.count("failed read"),
        }
    }

    pub fn run_a_job(&self) {
        sleep(PACE * 10);
        let output = self.new_name(&format!("{OUTPUTS}/"));
        let timeout = format!("-D{}={}", SOCKET_TIMEOUT.0, SOCKET_TIMEOUT.1);
        let args = ["job", "run", "wordcount", &timeout, "--reducers", "2", TEXT, &output];
        let outcome = dfs(&args).env("DFS_URL", self.fs.url()).run();
        if outcome.code == Some(0) {
            self.finished_jobs.lock().unwrap().insert(output);
            self.count("job");
        } else {
            println!("job for {output}: {}", outcome.stderr.lines().last().unwrap_or_default());
            self.count("failed job");
        }
    }

    fn check_file(&self, path: &str, bytes: &[u8]) {
        let read = insist(path, || self.fs.read(path));
        assert_starts_with(path, ("read", &read), ("acknowledged", bytes));
        assert_eq!(read.len(), bytes.len(), "{path}");
    }

    /// The cluster holds the model's files and no others, and every job's output is whole or absent.
    pub fn check_everything(&self) {
        let paths = |glob: &str| self.fs.glob(glob).unwrap().into_iter().map(|file| file.path).collect::<BTreeSet<_>>();
        let files = self.model.files(FILES);
        assert_eq!(paths(&format!("{FILES}/*")), files.iter().map(|(path, _)| path.clone()).collect());
        files.iter().for_each(|(path, bytes)| self.check_file(path, bytes));

        let outputs = paths(&format!("{OUTPUTS}/[0-9]*"));
        assert!(outputs.is_superset(&self.finished_jobs.lock().unwrap()));
        let counts = [("a", 2), ("b", 3), ("c", 1)].map(|(word, each)| format!("{word}\t{}", each * TEXT_LINES));
        for output in outputs {
            let parts = paths(&format!("{output}/*")).into_iter().map(|part| insist(&part, || self.fs.read(&part)));
            let text = String::from_utf8(parts.flatten().collect()).unwrap();
            let mut lines: Vec<_> = text.lines().collect();
            lines.sort_unstable();
            assert_eq!(lines, counts, "{output}");
        }
    }

    pub fn has_done_everything(&self) -> bool {
        let tally = self.tally.lock().unwrap();
        ["create", "append", "hsync", "rename", "read", "job"].iter().all(|done| tally.contains_key(done))
    }
}
