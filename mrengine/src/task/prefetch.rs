//! Fetches the small files of a split before their turn, so that a map does not wait out each one's round trips.

use std::collections::VecDeque;

use bytes::Bytes;
use dfs_client::FileSystem;
use dfs_client::blocking::block_on;
use tokio_util::task::AbortOnDropHandle;

use crate::Piece;

const LARGEST_FILE: u64 = 256 << 10;
const AT_ONCE: usize = 16;

#[derive(Default)]
pub(super) struct Prefetch {
    /// The first piece that has not been looked at.
    next: usize,
    /// The number of each piece that is on its way, and its file.
    started: VecDeque<(usize, AbortOnDropHandle<Option<Bytes>>)>,
}

impl Prefetch {
    /// The whole file at `path`, if it is the next small one of `pieces`. One that could not be read is left to the
    /// caller, who then meets the error.
    pub fn take(&mut self, fs: &FileSystem, pieces: &[Piece], path: &str) -> Option<Bytes> {
        if pieces.len() < 2 {
            return None;
        }
        block_on(async {
            while self.started.len() < AT_ONCE
                && let Some(piece) = pieces.get(self.next)
            {
                if piece.end() <= LARGEST_FILE {
                    let fetching = tokio::spawn(fetch(fs.clone(), piece.path.clone()));
                    self.started.push_back((self.next, AbortOnDropHandle::new(fetching)));
                }
                self.next += 1;
            }
            let (_, fetching) = self.started.pop_front_if(|(number, _)| pieces[*number].path == path)?;
            fetching.await.ok()?
        })
    }
}

async fn fetch(fs: FileSystem, path: String) -> Option<Bytes> {
    // It may have grown since the job was planned.
    let file = fs.open(&path).await.ok().filter(|file| file.len() <= LARGEST_FILE)?;
    file.read_at(0, usize::MAX).await.ok()
}
