//! The audit log: a line of JSON for each change and each file opened, so that no name can pass for another line.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;

use crate::{Config, Context, Result};

/// Lines gather in memory for this long, so that a call does not pay for a write of its own.
const GATHERING: Duration = Duration::from_millis(100);
/// How many full files are kept beside the current one.
const OLD_FILES: u32 = 4;
/// Anyone can send a bad token, and must not be able to push the other lines out of the log with them.
const BAD_TOKENS_A_MINUTE: u32 = 60;

/// What a caller did, or was refused.
#[derive(Serialize)]
pub(crate) struct Event<'a> {
    pub user: &'a str,
    pub op: &'a str,
    pub path: &'a str,
    /// A rename's target, or a concat's sources.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub other_paths: &'a [String],
    /// `ok`, or the kind of failure.
    pub result: &'a str,
}

#[derive(Serialize)]
pub(super) struct Line<'a> {
    pub time: String,
    pub from: IpAddr,
    /// The id that `dfs token list` shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<u32>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub job: &'a str,
    #[serde(flatten)]
    pub event: &'a Event<'a>,
}

pub(super) struct Audit {
    path: PathBuf,
    max_size: u64,
    state: Mutex<State>,
    /// When the present minute began, and how many bad tokens it has seen.
    bad_tokens: Mutex<(Instant, u32)>,
}

struct State {
    file: BufWriter<File>,
    size: u64,
    flush_due: bool,
    failing: bool,
}

fn open(path: &Path) -> io::Result<(BufWriter<File>, u64)> {
    let file = File::options().create(true).append(true).mode(0o600).open(path)?;
    let size = file.metadata()?.len();
    Ok((BufWriter::with_capacity(64 << 10, file), size))
}

impl Audit {
    /// Gives nothing if the settings turn the log off.
    pub fn open(path: PathBuf, config: &Config) -> Result<Option<Arc<Self>>> {
        let max_size @ 1.. = config.size("dfs.namenode.audit.max-size")? else { return Ok(None) };
        let (file, size) = open(&path).about(path.display())?;
        let state = Mutex::new(State { file, size, flush_due: false, failing: false });
        Ok(Some(Arc::new(Self { path, max_size, state, bad_tokens: Mutex::new((Instant::now(), 0)) })))
    }

    /// Counts a bad token, and says whether there is room for its line.
    pub fn takes_a_bad_token(&self, now: Instant) -> bool {
        let (since, count) = &mut *self.bad_tokens.lock();
        if now.duration_since(*since) >= Duration::from_mins(1) {
            (*since, *count) = (now, 0);
        }
        *count += 1;
        if *count == BAD_TOKENS_A_MINUTE + 1 {
            tracing::warn!("over {BAD_TOKENS_A_MINUTE} bad tokens in a minute; the audit log leaves out the rest");
        }
        *count <= BAD_TOKENS_A_MINUTE
    }

    pub fn record(self: &Arc<Self>, line: &Line) {
        let mut bytes = Vec::with_capacity(256);
        serde_json::to_writer(&mut bytes, line).expect("text and numbers can be written");
        bytes.push(b'\n');
        let mut state = self.state.lock();
        if let Err(error) = self.append(&mut state, &bytes) {
            self.complain(&mut state, &error);
        }
        if !std::mem::replace(&mut state.flush_due, true) {
            let audit = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(GATHERING).await;
                audit.flush();
            });
        }
    }

    pub fn flush(&self) {
        let mut state = self.state.lock();
        state.flush_due = false;
        match state.file.flush() {
            Ok(()) => state.failing = false,
            Err(error) => self.complain(&mut state, &error),
        }
    }

    fn append(&self, state: &mut State, line: &[u8]) -> io::Result<()> {
        if state.size >= self.max_size {
            let aged =
                |age: u32| if age == 0 { self.path.clone() } else { self.path.with_added_extension(age.to_string()) };
            for age in (0..OLD_FILES).rev().filter(|age| aged(*age).exists()) {
                fs::rename(aged(age), aged(age + 1))?;
            }
            (state.file, state.size) = open(&self.path)?;
        }
        state.size += line.len() as u64;
        state.file.write_all(line)
    }

    /// Calls go on: a full disk must not stop the deletions that would make room.
    fn complain(&self, state: &mut State, error: &io::Error) {
        if !std::mem::replace(&mut state.failing, true) {
            tracing::error!("the audit log {} is losing lines: {error}", self.path.display());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_bad_tokens_gets_a_minutes_share_of_lines() {
        let dir = tempfile::tempdir().unwrap();
        let audit = Audit::open(dir.path().join("audit.log"), &Config::default()).unwrap().unwrap();
        for minute in [1, 2].map(|minutes| Instant::now() + Duration::from_mins(minutes)) {
            assert_eq!((0..1000).filter(|_| audit.takes_a_bad_token(minute)).count(), 60);
        }
    }

    #[tokio::test]
    async fn full_files_age_and_the_oldest_go() {
        let dir = tempfile::tempdir().unwrap();
        let config = Config::default().with("dfs.namenode.audit.max-size", 1);
        let audit = Audit::open(dir.path().join("audit.log"), &config).unwrap().unwrap();
        for path in ["/1", "/2", "/3", "/4", "/5", "/6"] {
            let event = &Event { user: "u", op: "delete", path, other_paths: &[], result: "ok" };
            audit.record(&Line { time: String::new(), from: [0; 4].into(), token: None, job: "", event });
        }
        audit.flush();
        let read = |name| fs::read_to_string(dir.path().join(name)).unwrap();
        assert!(read("audit.log").contains("/6") && read("audit.log.4").contains("/2"));
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 5);
    }
}
