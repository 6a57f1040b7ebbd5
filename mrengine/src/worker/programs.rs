//! The latest programs that a worker has fetched, so that a job that runs again fetches nothing.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use dfs_protocol::Result;
use parking_lot::Mutex;

use crate::submit::Digest;

const KEPT: usize = 4;

/// Each is a second link to a job's `program`, beside the job's folder. The one used longest ago comes first.
#[derive(Default)]
pub(super) struct Programs(Mutex<VecDeque<PathBuf>>);

impl Programs {
    /// Puts the program at `target` in a folder under `root`, by `fetch` unless it is kept there.
    ///
    /// Jobs then share one file, so this is only for tasks that may do all that the worker may.
    pub fn place(&self, digest: &Digest, root: &Path, target: &Path, fetch: impl FnOnce() -> Result<()>) -> Result<()> {
        let link = root.join(format!("program-{digest}"));
        if fs::hard_link(&link, target).is_err() {
            fetch()?;
            // Another job may have been first.
            _ = fs::hard_link(target, &link);
        }
        let mut links = self.0.lock();
        links.retain(|other| *other != link);
        links.push_back(link);
        if links.len() > KEPT {
            links.pop_front().map(fs::remove_file);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use sha2::{Digest as _, Sha256};

    use super::*;

    #[test]
    fn only_a_program_that_is_not_among_the_latest_is_fetched() {
        let (root, programs, mut fetched) = (tempfile::tempdir().unwrap(), Programs::default(), Vec::new());
        let target = root.path().join("program");
        for program in [1, 2, 1, 3, 4, 5, 1, 2] {
            let digest = Digest::of(Sha256::new_with_prefix([program]));
            let fetch = || Ok(fs::write(&target, [program]).map(|()| fetched.push(program))?);
            programs.place(&digest, root.path(), &target, fetch).unwrap();
            assert_eq!(fs::read(&target).unwrap(), [program]);
            fs::remove_file(&target).unwrap();
        }
        assert_eq!(fetched, [1, 2, 3, 4, 5, 2]);
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), KEPT);
    }
}
