//! The same clients on a group of three namenodes, which are killed, paused, wiped and parted from each other.

use std::collections::BTreeMap;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::Signal;

use super::clients::Clients;
use super::registers::Registers;
use super::{Closer, Gate, setting};
use crate::harness::{Flow, Group, Relay, wait_until};

const MEMBERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Pause,
    Stop,
    /// Nothing passes between it and the other members. Clients and datanodes still reach it.
    Isolate,
    /// What it sends them is held up, and what they send it arrives.
    Mute,
    /// The other way round.
    Deafen,
    KillAll,
    LoseDirectory,
}

const DECK: [Fault; 8] = {
    use Fault::*;
    [Kill, Pause, Stop, Isolate, Mute, Deafen, KillAll, LoseDirectory]
};

/// A group whose members reach each other through one relay in front of each.
struct Victims {
    group: Group,
    relays: Vec<Relay>,
}

impl Victims {
    fn start(datanodes: usize, variables: &[(&'static str, &'static str)]) -> Self {
        let settings = ["dfs.namenode.fs-limits.min-block-size=64k", "dfs.namenode.checkpoint.min-log-size=16k"];
        let (mut group, relays) =
            (Group::planned(MEMBERS, &settings), Vec::from_iter((0..MEMBERS).map(|_| Relay::unconnected())));
        for (member, relay) in relays.iter().enumerate() {
            relay.lead_to(&group.namenodes[member].address);
            group.advertised[member] = relay.address.clone();
            group.namenodes[member].variables = variables.to_vec();
        }
        group.form(datanodes);
        group.fs().mkdirs("/registers").unwrap();
        Self { group, relays }
    }

    /// Holds up all that goes from one member to another: its requests, and its answers to the other's.
    fn cut(&self, from: usize, to: usize) {
        self.relays[to].hold(&self.group.namenodes[from].address, Flow::Requests);
        self.relays[from].hold(&self.group.namenodes[to].address, Flow::Answers);
    }

    fn strike(&mut self, fault: Fault, victim: usize) {
        for other in (0..MEMBERS).filter(|other| *other != victim) {
            if matches!(fault, Fault::Isolate | Fault::Mute) {
                self.cut(victim, other);
            }
            if matches!(fault, Fault::Isolate | Fault::Deafen) {
                self.cut(other, victim);
            }
        }
        let namenodes = &mut self.group.namenodes;
        match fault {
            Fault::Kill => namenodes[victim].kill(),
            Fault::Pause => namenodes[victim].signal(Signal::STOP),
            Fault::Stop => assert!(namenodes[victim].stop().success()),
            Fault::KillAll => {
                namenodes.iter_mut().for_each(|node| node.kill());
                namenodes.iter_mut().for_each(|node| node.spawn());
            }
            Fault::LoseDirectory => self.group.wipe(victim),
            Fault::Isolate | Fault::Mute | Fault::Deafen => {}
        }
    }

    fn mend(&mut self) {
        self.relays.iter().for_each(Relay::release);
        for node in &mut self.group.namenodes {
            if node.is_up() { node.signal(Signal::CONT) } else { node.spawn() }
        }
        self.group.wait_for_members(MEMBERS);
    }

    /// Starts two clients that change the registers, and one that reads them from each member.
    fn contend<'a>(&self, scope: &'a Scope<'a, '_>, gate: &'a Gate, registers: &'a Registers, seeds: &mut Rng) {
        for _ in 0..2 {
            let (fs, mut rng) = (self.group.fs(), seeds.fork());
            scope.spawn(move || gate.repeat(|| registers.change(&fs, &mut rng)));
        }
        for node in &self.group.namenodes {
            let (reader, mut rng) = (Registers::reader(&node.address), seeds.fork());
            scope.spawn(move || gate.repeat(|| registers.read(&reader, &mut rng)));
        }
    }
}

#[test]
fn histories_are_linearizable_and_nothing_is_lost_while_namenodes_fail() {
    let (seed, faults) = (setting("DFS_CHAOS_SEED", 1), setting("DFS_CHAOS_FAULTS", DECK.len() as u64));
    println!("seed {seed}");
    let (mut rng, mut victims) = (Rng::with_seed(seed), Victims::start(3, &[]));
    let (clients, gate, registers) = (&Clients::new(&victims.group.url()), &Gate::default(), &Registers::default());
    let (mut deck, mut tally) = (DECK, BTreeMap::<_, u64>::new());

    thread::scope(|scope| {
        let _closer = Closer(gate);
        victims.contend(scope, gate, registers, &mut rng);
        for writer in 0..2 {
            let mut rng = rng.fork();
            scope.spawn(move || gate.repeat(|| clients.change_a_file(writer, &mut rng)));
        }
        let mut reading = rng.fork();
        scope.spawn(move || gate.repeat(|| clients.read_a_file(&mut reading)));
        scope.spawn(move || gate.repeat(|| clients.run_a_job()));

        for turn in (0..faults as usize).take_while(|_| gate.is_open()) {
            if turn % DECK.len() == 0 {
                rng.shuffle(&mut deck);
            }
            // The first time through the deck, every fault strikes the leader.
            let victim = if turn < DECK.len() || rng.bool() { victims.group.leader() } else { rng.usize(..MEMBERS) };
            let fault = deck[turn % DECK.len()];
            println!("{fault:?} {}", victims.group.namenodes[victim].address);
            *tally.entry(fault).or_default() += 1;
            victims.strike(fault, victim);
            // The two that are left must serve while the fault lasts.
            let (served, struck) = (registers.count() + 30, Instant::now());
            wait_until("the others to serve", || registers.count() >= served || !gate.is_open());
            println!("30 calls were served within {:.1?}", struck.elapsed());
            thread::sleep(Duration::from_millis(rng.u64(..300)));
            victims.mend();
        }
        wait_until("every kind of operation to succeed", || clients.has_done_everything() || !gate.is_open());
    });

    clients.check_everything();
    assert_eq!(registers.violation(), None);
    for node in victims.group.namenodes.iter().chain(&victims.group.datanodes) {
        assert_eq!(node.log().lines().find(|line| line.contains("panicked")), None);
    }
    println!(
        "faults: {tally:?}\ncalls checked: {}\noperations: {:?}",
        registers.count(),
        clients.tally.lock().unwrap()
    );
}

/// The switch that it needs is not in release builds.
#[cfg(debug_assertions)]
#[test]
fn the_check_fails_when_followers_serve_reads() {
    let mut victims = Victims::start(0, &[("DFS_TEST_STALE_READS", "1")]);
    let (gate, registers) = (&Gate::default(), &Registers::default());
    thread::scope(|scope| {
        let _closer = Closer(gate);
        victims.strike(Fault::Isolate, (victims.group.leader() + 1) % MEMBERS);
        victims.contend(scope, gate, registers, &mut Rng::with_seed(1));
        wait_until("a history that is not linearizable", || registers.violation().is_some());
    });
}
