//! Reads every replica now and then, so that rot is found while there are still good copies.

use std::time::{Duration, Instant};

use dfs_protocol::{Config, Result};

use crate::store::Store;
use crate::throttle::Throttle;

/// What opening a replica is charged, so that a pass over small ones does not keep a disk seeking.
const SEEK_COST: usize = 128 << 10;
/// The first pass leaves the start of a node alone for this long.
const FIRST_PAUSE: Duration = Duration::from_mins(1);

pub struct Scrub {
    throttle: Throttle,
    /// The least time from the start of one pass to the start of the next.
    period: Duration,
}

impl Scrub {
    /// `None` if it is switched off.
    pub fn new(config: &Config, dirs: usize) -> Result<Option<Self>> {
        let rate = config.size("dfs.block.scanner.volume.bytes.per.second")?.saturating_mul(dirs as u64);
        let period = config.duration("dfs.datanode.scan.period.hours", Duration::from_hours(1))?;
        let period = period.clamp(Duration::from_millis(100), Duration::from_hours(24 * 365));
        Ok((rate > 0).then(|| Self { throttle: Throttle::new(rate), period }))
    }

    /// Returns once stopped. Each pass takes a new order, so a node that restarts often still covers all replicas.
    pub fn run(&self, store: &Store) {
        let mut next_pass = Instant::now() + self.period.min(FIRST_PAUSE);
        while self.throttle.sleep_until(next_pass) {
            next_pass = Instant::now() + self.period;
            let mut blocks = store.blocks();
            fastrand::shuffle(&mut blocks);
            for block in blocks.into_iter().take_while(|_| self.throttle.take(SEEK_COST)) {
                store.verify(block, |len| self.throttle.take(len));
            }
        }
    }

    pub fn stop(&self) {
        self.throttle.stop();
    }
}
