//! A reducer's side of the shuffle: gets its segment of each map's output as the maps finish.

use std::collections::{HashSet, VecDeque};
use std::io::{self, Read};
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::{Buf, Bytes};
use dfs_client::Credentials;
use dfs_client::blocking::block_on;
use dfs_protocol::{Error, ErrorKind, http};
use parking_lot::{Condvar, Mutex};

use super::channel::Message;
use super::child::Uplink;
use super::serve::SHUFFLE_ROUTE;
use crate::Task;
use crate::coordinator::orders::MapOutput;
use crate::scheduler::PoolId;
use crate::sort::{AcceptError, SegmentSink, Shuffle};

const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// The map outputs that have been announced and not yet tried.
pub(super) struct Offers {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    queue: VecDeque<MapOutput>,
    missing: HashSet<u32>,
}

impl Offers {
    pub fn new(maps: u32) -> Self {
        let state = State { queue: VecDeque::new(), missing: (0..maps).collect() };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn add(&self, outputs: Vec<MapOutput>) {
        self.change(|state| state.queue.extend(outputs));
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }

    /// Waits for an output that is still missing. Gives nothing once none is.
    fn next(&self) -> Option<MapOutput> {
        let mut state = self.state.lock();
        while !state.missing.is_empty() {
            match state.queue.pop_front() {
                Some(output) if state.missing.contains(&output.attempt.task) => return Some(output),
                Some(_) => {}
                None => self.changed.wait(&mut state),
            }
        }
        None
    }
}

pub(super) struct Fetcher<'a> {
    task: &'a Task,
    offers: &'a Offers,
    uplink: &'a Uplink,
    pool: PoolId,
    patience: Duration,
    copies: u32,
    credentials: Credentials,
    http: OnceLock<http::Client>,
}

impl<'a> Fetcher<'a> {
    pub fn new(
        task: &'a Task,
        offers: &'a Offers,
        uplink: &'a Uplink,
        pool: PoolId,
        patience: Duration,
        credentials: Credentials,
    ) -> Result<Self> {
        let copies = task.config().value::<u32>("mapreduce.reduce.shuffle.parallelcopies")?.clamp(1, 64);
        Ok(Self { task, offers, uplink, pool, patience, copies, credentials, http: OnceLock::new() })
    }

    /// An output that cannot be read is reported, upon which its map runs again and is announced again.
    fn copy_until_done(&self, sink: &SegmentSink) -> Result<()> {
        while let Some(output) = self.offers.next() {
            let fetched = self.fetch(&output, sink).or_else(|error| match error {
                AcceptError::Source(_) => {
                    thread::sleep(RETRY_PAUSE);
                    self.fetch(&output, sink)
                }
                AcceptError::Sink(_) => Err(error),
            });
            match fetched {
                Ok(()) => self.offers.change(|state| _ = state.missing.remove(&output.attempt.task)),
                Err(AcceptError::Source(error)) => {
                    self.uplink.send(&Message::Unreadable { attempt: output.attempt, cause: format!("{error:#}") })?;
                }
                Err(AcceptError::Sink(error)) => return Err(error),
            }
        }
        Ok(())
    }

    fn fetch(&self, output: &MapOutput, sink: &SegmentSink) -> Result<(), AcceptError> {
        let (map, partition) = (output.attempt.task, self.task.spec().attempt.task);
        if output.pool == self.pool {
            return sink.accept_file(map, &output.path, partition);
        }
        let (len, mut body) = self.request(output, partition).map_err(AcceptError::Source)?;
        sink.accept(map, len, &mut body)
    }

    fn request(&self, output: &MapOutput, partition: u32) -> Result<(u64, Body)> {
        let MapOutput { address, attempt, .. } = output;
        let http = self.http.get_or_init(|| http::Client::new(&self.credentials));
        let path = format!("{SHUFFLE_ROUTE}/{}/{attempt}/{partition}", self.task.spec().job_id);
        let response = within(self.patience, http.send(http.get(address, &path)))?;
        let len = response.content_length().context("the answer states no length")?;
        Ok((len, Body { response, chunk: Bytes::new(), patience: self.patience }))
    }
}

impl Shuffle for Fetcher<'_> {
    fn fetch_all(&mut self, sink: &SegmentSink) -> Result<()> {
        /// However a copier ends, the others must not wait for more.
        struct Release<'a>(&'a Offers);
        impl Drop for Release<'_> {
            fn drop(&mut self) {
                self.0.change(|state| state.missing.clear());
            }
        }
        let copier = || {
            let _release = Release(self.offers);
            self.copy_until_done(sink)
        };
        thread::scope(|scope| {
            let others: Vec<_> = (1..self.copies.min(self.task.spec().maps)).map(|_| scope.spawn(copier)).collect();
            let ends =
                others.into_iter().map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            ends.fold(copier(), Result::and)
        })
    }
}

fn within<T>(patience: Duration, step: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let silent = |_| Error::new(ErrorKind::Disconnected, format!("its worker has been silent for {patience:?}"));
    block_on(async { tokio::time::timeout(patience, step).await.map_err(silent)? })
}

struct Body {
    response: reqwest::Response,
    chunk: Bytes,
    patience: Duration,
}

impl Read for Body {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            match within(self.patience, async { Ok(self.response.chunk().await?) })? {
                Some(chunk) => self.chunk = chunk,
                None => break,
            }
        }
        (&mut self.chunk).reader().read(out)
    }
}
