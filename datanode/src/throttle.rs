//! Holds background work to a number of bytes a second, and wakes it when the node stops.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

pub struct Throttle {
    /// Bytes a second, shared by all callers. 0 is no limit.
    rate: u64,
    /// When the bytes taken so far will have been paid for. `None` once stopped.
    paid_until: Mutex<Option<Instant>>,
    stopped: Condvar,
}

impl Throttle {
    pub fn new(rate: u64) -> Self {
        Self { rate, paid_until: Mutex::new(Some(Instant::now())), stopped: Condvar::new() }
    }

    /// Waits until earlier bytes are paid for, and takes these. False once stopped.
    pub fn take(&self, bytes: usize) -> bool {
        let cost = Duration::try_from_secs_f64(bytes as f64 / self.rate as f64).unwrap_or_default();
        let turn = self.paid_until.lock().as_mut().map(|paid_until| {
            let turn = Instant::now().max(*paid_until);
            *paid_until = turn + cost;
            turn
        });
        turn.is_some_and(|turn| self.sleep_until(turn))
    }

    /// False once stopped.
    pub fn sleep_until(&self, deadline: Instant) -> bool {
        let mut paid_until = self.paid_until.lock();
        self.stopped.wait_while_until(&mut paid_until, |it| it.is_some() && Instant::now() < deadline, deadline);
        paid_until.is_some()
    }

    pub fn stop(&self) {
        *self.paid_until.lock() = None;
        self.stopped.notify_all();
    }
}
