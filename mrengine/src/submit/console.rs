//! Shows a job's progress, warnings and counters on stderr.

use std::io::{self, IsTerminal, Write};

use indicatif::{ProgressBar, ProgressStyle};

use crate::Counters;

/// How a [`Runner`](crate::Runner) reports on stderr.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// A progress bar on a terminal, and plain lines otherwise.
    Plain,
    /// The log lines of `hadoop jar`, even on a terminal: tools such as mrjob give it one and parse them.
    Hadoop,
    /// Nothing at all.
    Quiet,
}

/// `text` without the characters that a terminal would obey, other than tabs and line ends.
pub fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

pub(super) struct Console {
    style: Style,
    bar: Option<ProgressBar>,
    percent: [u32; 2],
    warnings: Vec<String>,
}

impl Console {
    pub fn new(style: Style) -> Self {
        Self { style, bar: None, percent: [0, 0], warnings: Vec::new() }
    }

    pub fn say(&self, message: &str) {
        self.print("INFO", message);
    }

    /// Each share runs from 0 to 1. A job without reducers has none for them.
    pub fn progress(&mut self, maps: f32, reducers: Option<f32>) {
        let percent = [maps, reducers.unwrap_or(0.0)].map(|share| (100.0 * share) as u32);
        let text = format!("map {}% reduce {}%", percent[0], percent[1]);
        if self.style == Style::Plain && io::stderr().is_terminal() {
            let bar = self.bar.get_or_insert_with(|| {
                let look = ProgressStyle::with_template("{wide_bar} {msg:20} {elapsed}");
                ProgressBar::new(1000).with_style(look.expect("the template is valid"))
            });
            bar.set_position((500.0 * (maps + reducers.unwrap_or(maps))) as u64);
            bar.set_message(text);
        } else if std::mem::replace(&mut self.percent, percent) != percent {
            self.say(&text);
        }
    }

    /// Prints those of `warnings` that are new.
    pub fn warn(&mut self, warnings: &[String]) {
        for warning in warnings {
            if !self.warnings.contains(warning) {
                self.print("WARN", warning);
                self.warnings.push(warning.clone());
            }
        }
    }

    pub fn succeeded(mut self, job: &str, counters: &Counters) {
        self.clear();
        self.say(&format!("{job} completed successfully"));
        self.say(&counters.to_string());
    }

    fn clear(&mut self) {
        self.bar.take().inspect(|bar| bar.finish_and_clear());
    }

    fn print(&self, level: &str, message: &str) {
        let prefix = match (self.style, level) {
            (Style::Quiet, _) => return,
            (Style::Hadoop, _) => {
                format!("{} {level} mapreduce.Job: ", jiff::ZonedDateTime::now().strftime("%F %T,%3f"))
            }
            (Style::Plain, "WARN") => "warning: ".to_owned(),
            (Style::Plain, _) => String::new(),
        };
        // A job does not fail because nobody reads of it.
        let write = || drop(io::stderr().write_all(format!("{prefix}{}\n", printable(message)).as_bytes()));
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.clear();
    }
}
