//! The thread that writes the log: one sync for all that queued up during the last.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::record::Record;
use super::segment::{self, Tail};
use super::{Done, Health, Shared, Sizes};
use crate::store::disk::Dir;

/// How long a disk that has failed is left alone.
const RETRY: Duration = Duration::from_millis(100);
/// The longest that a sync waits for more appends. On a quick disk, a sync for each few costs more CPU than they do.
const GATHER: Duration = Duration::from_micros(500);

pub struct Writer {
    pub shared: Arc<Shared>,
    pub dir: Arc<dyn Dir>,
    pub sizes: Sizes,
    pub health: watch::Sender<Health>,
    pub tail: Tail,
    /// The segment before `tail`, until the name of `tail` is synced.
    pub previous: Option<Tail>,
}

impl Writer {
    pub fn run(mut self) {
        let (mut records, mut waiters) = (Vec::new(), Vec::new());
        while self.take(&mut records, &mut waiters) {
            if !waiters.is_empty() {
                let result = self.commit(&records, waiters.len());
                let purged = records.iter().any(|record| matches!(record, Record::Purge(_)));
                records.clear();
                let outcome = || result.as_ref().map_err(|error| io::Error::other(error.to_string())).copied();
                waiters.drain(..).for_each(|done| done(outcome()));
                if result.is_err() {
                    break;
                }
                self.mark_if_idle();
                if purged && let Err(error) = self.remove_spent_segments() {
                    tracing::warn!("cannot remove an old log segment: {error}");
                }
            }
            self.make_room();
        }
        if *self.health.borrow() == Health::Good {
            // Only the mark is at stake, which sharpens the next start's check and holds no change.
            let _ = self.tail.commit();
        }
        let mut state = self.shared.state.lock();
        state.closed = true;
        state.waiters.drain(..).for_each(|done| done(Err(super::closed())));
    }

    /// Waits for work, or for the time to try a full disk again. False when there will be no more.
    fn take(&self, records: &mut Vec<Record>, waiters: &mut Vec<Done>) -> bool {
        let mut state = self.shared.state.lock();
        if state.waiters.is_empty() && !state.closed {
            if *self.health.borrow() == Health::Good {
                self.shared.wake.wait(&mut state);
            } else {
                self.shared.wake.wait_for(&mut state, RETRY);
            }
        }
        if (1..state.expected).contains(&state.waiters.len()) && !state.closed {
            self.shared.wake.wait_for(&mut state, GATHER);
        }
        std::mem::swap(records, &mut state.queue);
        std::mem::swap(waiters, &mut state.waiters);
        !(state.closed && waiters.is_empty())
    }

    /// Makes `records` durable. To Raft a storage error is final, so this tries until the disk works or the log closes.
    fn commit(&mut self, records: &[Record], appends: usize) -> io::Result<()> {
        let places: Vec<u64> = records.iter().map(|record| self.tail.push(record)).collect();
        while let Err(error) = self.sync_name().and_then(|()| self.tail.commit()) {
            self.report(Health::Stalled(self.describe(&error)));
            if self.shared.state.lock().closed {
                return Err(error);
            }
            std::thread::sleep(RETRY);
        }
        let state = &mut *self.shared.state.lock();
        state.expected = (appends + state.waiters.len()) * 4 / 5;
        let contents = &mut state.contents;
        contents.end = self.tail.end();
        records.iter().zip(places).try_for_each(|(record, place)| contents.apply(record, place))?;
        contents.trim(self.sizes.cache);
        Ok(())
    }

    fn sync_name(&mut self) -> io::Result<()> {
        if self.previous.is_some() {
            self.dir.sync()?;
        }
        // Without its end record a segment is still whole.
        let _ = self.previous.take().map(Tail::finish);
        Ok(())
    }

    /// A group is vouched for by the next. With none in sight a mark does it, and needs no sync of its own.
    fn mark_if_idle(&mut self) {
        if self.shared.state.lock().waiters.is_empty() {
            self.tail.push(&Record::Mark);
            // If this fails, so does the next group, which writes the mark again.
            let _ = self.tail.write();
        }
    }

    /// Keeps zeroed space ahead of the writes. When the disk fills up, that space still takes the deletes that free it.
    fn make_room(&mut self) {
        let step = self.sizes.growth;
        let grown = match self.tail.room() {
            room if room >= step / 2 => Ok(()),
            _ if self.tail.synced_len() >= self.sizes.segment && self.previous.is_none() => self.start_segment(),
            _ => self.tail.grow(step),
        };
        self.report(match grown {
            Err(error) if self.tail.room() < step / 16 => Health::Full(self.describe(&error)),
            _ => Health::Good,
        });
    }

    fn start_segment(&mut self) -> io::Result<()> {
        let standing = self.shared.state.lock().contents.standing_records();
        let tail = Tail::create(&*self.dir, self.tail.end(), &standing, self.sizes.growth)?;
        let contents = &mut self.shared.state.lock().contents;
        contents.segments.push_back(tail.segment.clone());
        contents.end = tail.end();
        self.previous = Some(std::mem::replace(&mut self.tail, tail));
        Ok(())
    }

    /// Oldest first and one at a time, so that a power cut leaves no gap.
    fn remove_spent_segments(&self) -> io::Result<()> {
        loop {
            let Some(base) = self.shared.state.lock().contents.spent_segment() else { return Ok(()) };
            self.dir.sync()?;
            self.dir.remove(&segment::name(base))?;
            // Closing the file frees its blocks, which is too slow to do under the lock.
            let spent = self.shared.state.lock().contents.segments.pop_front();
            drop(spent);
        }
    }

    fn describe(&self, error: &io::Error) -> String {
        format!("cannot write the log {}: {error}", self.dir.path(&segment::name(self.tail.segment.base)).display())
    }

    fn report(&self, health: Health) {
        if *self.health.borrow() != health {
            match &health {
                Health::Good => tracing::info!("the log can be written again"),
                Health::Full(cause) | Health::Stalled(cause) => {
                    tracing::error!("{cause}; refusing changes until it can")
                }
            }
            self.health.send_replace(health);
        }
    }
}
