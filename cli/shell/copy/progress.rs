//! The progress bar of long copies.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::Once;
use std::time::Duration;

use dfs_client::Error;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::shell::place::Place;

/// Copies that end sooner show no bar.
const QUIET: Duration = Duration::from_millis(500);

/// Draws on stderr, and only if that is a terminal.
pub struct Progress {
    bar: Option<ProgressBar>,
    revealed: Once,
}

impl Progress {
    pub fn new() -> Self {
        let bar = io::stderr().is_terminal().then(|| ProgressBar::hidden().with_finish(ProgressFinish::AndClear));
        Self { bar, revealed: Once::new() }
    }

    /// Adds to the bytes that are to be copied.
    pub fn expect(&self, bytes: u64) {
        if let Some(bar) = self.bar.as_ref().filter(|_| bytes > 0) {
            bar.update(|state| state.set_len(state.len().unwrap_or(0) + bytes));
        }
    }

    fn advance(&self, bytes: usize) {
        let Some(bar) = &self.bar else { return };
        bar.inc(bytes as u64);
        if !self.revealed.is_completed() && bar.elapsed() > QUIET {
            self.revealed.call_once(|| {
                let template = match bar.length() {
                    Some(_) => "{wide_bar} {bytes}/{total_bytes}  {bytes_per_sec}  {eta} left",
                    None => "{bytes}  {bytes_per_sec}",
                };
                bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
                bar.set_draw_target(ProgressDrawTarget::stderr());
            });
        }
    }

    /// Takes the bar off the screen while `print` runs.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    /// `input`, counting what is read and naming `source` in its errors.
    pub fn meter<'a, R>(&'a self, input: R, source: &'a Place) -> Metered<'a, R> {
        Metered { input, source, progress: self }
    }
}

pub struct Metered<'a, R> {
    input: R,
    source: &'a Place,
    progress: &'a Progress,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buf: &mut [u8]) -> io::Result<usize> {
        let read = self.source.named(self.input.read(buf))?;
        self.progress.advance(read);
        Ok(read)
    }
}

impl<R: BufRead> BufRead for Metered<'_, R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.source.named(self.input.fill_buf()).map_err(Error::into)
    }

    fn consume(&mut self, amount: usize) {
        self.input.consume(amount);
        self.progress.advance(amount);
    }
}
