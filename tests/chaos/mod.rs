//! Real processes under seeded faults, with every acknowledged operation checked against a model.
//!
//! `DFS_CHAOS_SEED` picks the faults and operations, though not their timing. `DFS_CHAOS_FAULTS` says how many faults.

mod clients;
mod faults;
mod group;
mod model;
mod registers;

use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use self::clients::Clients;
use self::faults::Victims;
use crate::harness::wait_until;

const WRITERS: u64 = 6;

/// Lets the faults hold clients between operations, and lets any thread end the run.
#[derive(Default)]
struct Gate {
    operations: RwLock<()>,
    closed: AtomicBool,
}

/// Closes the gate when dropped, so that one thread's failure ends the others.
struct Closer<'a>(&'a Gate);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        self.0.closed.store(true, Ordering::SeqCst);
    }
}

impl Gate {
    fn is_open(&self) -> bool {
        !self.closed.load(Ordering::SeqCst)
    }

    fn repeat(&self, mut operation: impl FnMut()) {
        let _closer = Closer(self);
        while self.is_open() {
            let Ok(_running) = self.operations.read() else { return };
            operation();
        }
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn nothing_acknowledged_is_lost_under_faults() {
    let (seed, faults) = (setting("DFS_CHAOS_SEED", 1), setting("DFS_CHAOS_FAULTS", 30));
    println!("seed {seed}");
    let mut seeds = fastrand::Rng::with_seed(seed);
    let mut victims = Victims::start(seeds.fork());
    let (clients, gate) = (&Clients::new(&victims.url()), &Gate::default());

    thread::scope(|scope| {
        for writer in 0..WRITERS {
            let mut rng = seeds.fork();
            scope.spawn(move || gate.repeat(|| clients.change_a_file(writer, &mut rng)));
        }
        let mut rng = seeds.fork();
        scope.spawn(move || gate.repeat(|| clients.read_a_file(&mut rng)));
        scope.spawn(move || gate.repeat(|| clients.run_a_job()));

        let _closer = Closer(gate);
        for _ in (0..faults).take_while(|_| gate.is_open()) {
            victims.strike(gate, &clients.fs);
        }
        victims.mend_all();
        wait_until("every kind of operation to succeed", || clients.has_done_everything() || !gate.is_open());
    });

    victims.wait_until_whole(&clients.fs);
    clients.check_everything();
    victims.check_logs();
    println!("faults: {:?}\noperations: {:?}", victims.tally, clients.tally.lock().unwrap());
}
