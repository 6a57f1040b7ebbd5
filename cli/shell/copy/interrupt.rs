//! Deletes half-written files when the user presses Ctrl-C, the terminal closes, or SIGTERM arrives.
//!
//! A thread of its own does that, because the writers may be blocked on their input.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, RwLock};
use std::thread;
use std::time::Duration;

use dfs_client::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::shell::place::Place;
use crate::shell::session::lock;

/// How long a cluster that does not answer may delay the exit.
const PATIENCE: Duration = Duration::from_secs(3);

static UNFINISHED: Mutex<BTreeMap<String, Place>> = Mutex::new(BTreeMap::new());
/// Shared from a file's creation until it is listed in `UNFINISHED`; the clean-up takes it and never lets go.
static CREATING: RwLock<()> = RwLock::new(());
/// Set by the signal handler itself, so it is visible before any effect of the same Ctrl-C on other processes.
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(watch);

/// A file that is deleted if this is dropped, or an interrupt arrives, before [`Unfinished::keep`].
pub struct Unfinished(String);

impl Unfinished {
    /// Runs `create`, which returns a new file and its place.
    pub fn create<T>(create: impl FnOnce() -> Result<(T, Place)>) -> Result<(T, Self)> {
        halt_if_interrupted();
        let _creating = CREATING.read();
        let (file, place) = create()?;
        let key = place.url();
        lock(&UNFINISHED).insert(key.clone(), place);
        Ok((file, Self(key)))
    }

    pub fn keep(self) {
        lock(&UNFINISHED).remove(&self.0);
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        // The writer of a file that was just deleted has no failure to report.
        halt_if_interrupted();
        let abandoned = lock(&UNFINISHED).remove(&self.0);
        if let Some(place) = abandoned {
            let _ = place.delete(false);
        }
    }
}

/// Never returns after an interrupt. Ctrl-C also ends the producer of a pipe, which must not pass for the end of input.
pub fn halt_if_interrupted() {
    while INTERRUPTED.load(Ordering::SeqCst) {
        thread::park();
    }
}

/// A bit for each signal that `nohup`, or a script's `&`, has told this process to ignore. A handler would undo that.
fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok()).unwrap_or(0)
}

fn watch() -> Arc<AtomicBool> {
    let interrupted = Arc::new(AtomicBool::new(false));
    let ignored = ignored_signals();
    let watched = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|signal| ignored & 1 << (signal - 1) == 0);
    // Without handlers the default ends the process, and only the clean-up is lost.
    let Ok(mut signals) = Signals::new(watched.clone()) else { return interrupted };
    for signal in watched {
        let _ = signal_hook::flag::register(signal, interrupted.clone());
    }
    thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        thread::spawn(move || {
            thread::sleep(PATIENCE);
            emulate_default_handler(signal)
        });
        let _no_new_files = CREATING.write();
        for place in lock(&UNFINISHED).values() {
            let _ = place.delete(false);
        }
        // Dying of the signal, rather than exiting, also stops the script that runs this command.
        let _ = emulate_default_handler(signal);
    });
    interrupted
}
