//! Holds Ctrl-C and SIGTERM back while a local job runs, so that it can remove its files first.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::{SIGINT, SIGTERM, c_int, sighandler_t};

static RECEIVED: AtomicBool = AtomicBool::new(false);

/// Puts the earlier handlers back when it is dropped.
pub(super) struct Interrupt([(c_int, sighandler_t); 2]);

extern "C" fn note(signal: c_int) {
    RECEIVED.store(true, Relaxed);
    // A second signal ends a job whose code never returns.
    set_handler(signal, libc::SIG_DFL);
}

fn set_handler(signal: c_int, handler: sighandler_t) -> sighandler_t {
    // SAFETY: the handler is the default, the earlier one or `note`, which does only what a signal handler may.
    unsafe { libc::signal(signal, handler) }
}

impl Interrupt {
    pub fn catch() -> Self {
        RECEIVED.store(false, Relaxed);
        Self(
            [SIGINT, SIGTERM].map(|signal| (signal, set_handler(signal, note as extern "C" fn(c_int) as sighandler_t))),
        )
    }

    pub fn received(&self) -> bool {
        RECEIVED.load(Relaxed)
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        for (signal, earlier) in self.0 {
            set_handler(signal, earlier);
        }
    }
}
