//! One run of one command: its output, its errors, and the loop over its paths.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use dfs_client::blocking::FileSystem;
use dfs_client::{Config, Credentials, Error, ErrorKind, Result};

use super::copy::Progress;
use super::failure::{Failure, Outcome};
use super::place::{self, Entry, Operand};
use crate::output::RawStdout;

/// Shared by all the threads of a command.
pub struct Shell {
    name: &'static str,
    pub config: Config,
    pub progress: Progress,
    out: Mutex<BufWriter<RawStdout>>,
    failed: AtomicBool,
    clusters: Mutex<HashMap<Option<String>, FileSystem>>,
}

impl Shell {
    pub fn new(name: &'static str, config: &Config) -> Self {
        Self {
            name,
            config: config.clone(),
            progress: Progress::new(),
            out: Mutex::new(BufWriter::with_capacity(32 << 10, RawStdout)),
            failed: AtomicBool::new(false),
            clusters: Mutex::default(),
        }
    }

    /// The cluster at `authority`, or the default one. All paths on a cluster share one connection.
    pub fn cluster(&self, authority: Option<&str>) -> Result<FileSystem> {
        let mut clusters = lock(&self.clusters);
        let key = authority.map(str::to_owned);
        if let Some(known) = clusters.get(&key) {
            return Ok(known.clone());
        }
        let cluster = FileSystem::new(authority, &self.config, Credentials::from_env())?;
        Ok(clusters.entry(key).or_insert(cluster).clone())
    }

    pub fn write(&self, bytes: &[u8]) -> Outcome {
        lock(&self.out).write_all(bytes).map_err(Failure::Output)
    }

    /// Prints a line of the command's result.
    pub fn print(&self, line: impl Display) -> Outcome {
        writeln!(lock(&self.out), "{line}").map_err(Failure::Output)
    }

    /// Says on stdout what was changed. A closed pipe must not leave the other changes undone, so this cannot fail.
    pub fn announce(&self, text: impl Display) {
        let mut out = lock(&self.out);
        let _ = write!(out, "{text}").and_then(|()| out.flush());
    }

    pub fn flush(&self) -> Outcome {
        lock(&self.out).flush().map_err(Failure::Output)
    }

    /// Prints a line on stderr, after all that was printed on stdout.
    pub fn tell(&self, line: impl Display) {
        let _ = self.flush();
        let _ = self.progress.suspend(|| io::stderr().write_all(format!("{line}\n").as_bytes()));
    }

    /// Prints a line on stderr under the command's name.
    pub fn warn(&self, message: impl Display) {
        self.tell(format_args!("{}: {message}", self.name));
    }

    /// Prints `error`, and makes the command exit with 1.
    pub fn report(&self, error: &Error) {
        self.fail();
        self.warn(error.message());
    }

    /// Makes the command exit with 1.
    pub fn fail(&self) {
        self.failed.store(true, Ordering::Relaxed);
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    /// Reports a failure that concerns one path, and returns one after which no other path can succeed.
    pub fn carry_on(&self, outcome: Outcome) -> Outcome {
        match outcome {
            Err(Failure::Error(error)) if error.kind() != ErrorKind::Unreachable => {
                self.report(&error);
                Ok(())
            }
            other => other,
        }
    }

    /// Expands every glob before anything is changed. One that matches nothing is reported.
    pub fn expand(&self, globs: &[&str]) -> Outcome<Vec<Operand>> {
        let mut operands = Vec::new();
        for glob in globs {
            self.carry_on(place::expand(self, glob).and_then(|matches| {
                if matches.is_empty() {
                    return Err(place::no_match(glob));
                }
                operands.extend(matches);
                Ok(())
            }))?;
        }
        Ok(operands)
    }

    /// Calls `visit` for each path that `globs` name, whether it exists or not.
    pub fn each_operand(&self, globs: &[&str], mut visit: impl FnMut(Operand) -> Outcome) -> Outcome {
        self.expand(globs)?.into_iter().try_for_each(|operand| self.carry_on(visit(operand)))
    }

    /// Calls `visit` for each path that `globs` name. One that does not exist is reported.
    pub fn each(&self, globs: &[&str], mut visit: impl FnMut(&Entry) -> Outcome) -> Outcome {
        self.each_operand(globs, |operand| visit(&operand.existing()?))
    }

    /// Like [`Shell::each`], and if `recursive` for everything below, parents first.
    pub fn walk(&self, globs: &[&str], recursive: bool, mut visit: impl FnMut(&Entry) -> Outcome) -> Outcome {
        self.each(globs, |entry| if recursive { self.descend(entry, &mut visit) } else { visit(entry) })
    }

    fn descend(&self, entry: &Entry, visit: &mut impl FnMut(&Entry) -> Outcome) -> Outcome {
        visit(entry)?;
        // A link on the local disk could lead a recursive change out of the tree.
        self.each_child(entry, |child| if child.is_link { Ok(()) } else { self.descend(&child, visit) })
    }

    /// Calls `visit` for each entry of `directory`, in order of name. A file has none.
    pub fn each_child(&self, directory: &Entry, mut visit: impl FnMut(Entry) -> Outcome) -> Outcome {
        if !directory.status.is_dir {
            return Ok(());
        }
        directory.place.list()?.try_for_each(|child| self.carry_on(child.map_err(Failure::from).and_then(&mut visit)))
    }
}

/// Locks `mutex`. A panic elsewhere ends the command anyway, so poison means nothing here.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
