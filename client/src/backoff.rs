//! Pauses between tries that grow, and stop at a deadline.

use std::time::Duration;

use tokio::time::{Instant, sleep};

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(crate) struct Backoff {
    started: Instant,
    limit: Duration,
    pause: Duration,
}

impl Backoff {
    pub(crate) fn new(limit: Duration) -> Self {
        Self { started: Instant::now(), limit, pause: FIRST_PAUSE }
    }

    /// Waits and returns true, or returns false at once if the time is up.
    pub(crate) async fn pause(&mut self) -> bool {
        if self.started.elapsed() >= self.limit {
            return false;
        }
        // The jitter keeps clients that failed together from returning together.
        sleep(self.pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        true
    }
}
