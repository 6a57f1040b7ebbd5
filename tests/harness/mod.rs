//! Starts real `dfs` processes for tests, and ends them.

mod cluster;
mod command;
mod group;
mod relay;
mod replicas;
mod server;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use cluster::Cluster;
pub use command::{Outcome, Run, dfs, terminal};
pub use group::Group;
pub use relay::{Flow, Relay};
pub use replicas::{Replica, replicas};
pub use server::Server;

/// How long any one condition may take to come true on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Asks `check` until it gives a value. Panics, naming `what`, if that takes longer than [`PATIENCE`].
#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(200)));
    }
}

/// Waits until `check` holds.
#[track_caller]
pub fn wait_until(what: &str, mut check: impl FnMut() -> bool) {
    wait_for(what, || check().then_some(()));
}

/// `len` bytes that are the same for the same seed.
pub fn random_bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Every file at or below `dir`, sorted. Files that vanish meanwhile are left out.
pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// The folder of golden cases.
pub fn cases() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases"))
}
