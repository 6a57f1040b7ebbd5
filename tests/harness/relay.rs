//! A piece of network that a test can cut.

use std::collections::HashMap;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

/// Passes connections on to a server. While it is cut nothing passes and nothing is refused, as in a real partition.
pub struct Relay {
    /// The `HOST:PORT` that leads to the server.
    pub address: String,
    wire: Arc<Wire>,
}

#[derive(Default)]
struct Wire {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    target: String,
    passing: bool,
    dropped: bool,
    /// The processes whose connections are held up in one direction.
    held: Vec<(u32, Flow)>,
}

/// A direction within a connection.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Requests,
    Answers,
}

/// The calling end of a connection. Finding its owner is slow, so each answer is kept.
struct Caller<'a> {
    stream: &'a TcpStream,
    owners: Mutex<HashMap<u32, bool>>,
}

impl Caller<'_> {
    fn is(&self, pid: u32) -> bool {
        let owns = || {
            let (from, to) = (self.stream.peer_addr().ok()?.port(), self.stream.local_addr().ok()?.port());
            let ends = format!(":{from:04X} 0100007F:{to:04X} ");
            // The table changes as it is read, and a line can then be missed.
            let find = |_| {
                let table = BufReader::new(fs::File::open("/proc/net/tcp").ok()?);
                table.lines().map_while(Result::ok).find(|line| line.contains(&ends))
            };
            let socket = format!("socket:[{}]", (0..3).find_map(find)?.split_whitespace().nth(9)?);
            let mut open = fs::read_dir(format!("/proc/{pid}/fd")).ok()?.flatten();
            let is_open = open.any(|file| fs::read_link(file.path()).is_ok_and(|target| target == Path::new(&socket)));
            // Nobody has a socket that its caller has closed. What it sent must not slip through for that.
            Some(is_open || socket == "socket:[0]")
        };
        *self.owners.lock().unwrap().entry(pid).or_insert_with(|| owns().unwrap_or(true))
    }
}

impl Relay {
    /// A relay that is cut until it is told where to [`lead`](Self::lead_to).
    pub fn unconnected() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap().to_string(), wire: Arc::default() };
        let wire = relay.wire.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten().take_while(|_| !wire.state.lock().unwrap().dropped) {
                let wire = wire.clone();
                thread::spawn(move || wire.carry(&near));
            }
        });
        relay
    }

    /// Passes connections to `target` from now on.
    pub fn lead_to(&self, target: &str) {
        self.change(|state| (state.target, state.passing) = (target.to_owned(), true));
    }

    /// Cuts it, or mends it. What was sent meanwhile then arrives late.
    pub fn set_cut(&self, cut: bool) {
        self.change(|state| state.passing = !cut);
    }

    /// Cuts it for one calling process, in one direction.
    pub fn hold(&self, pid: u32, flow: Flow) {
        self.change(|state| state.held.push((pid, flow)));
    }

    /// Mends all of those cuts.
    pub fn release(&self) {
        self.change(|state| state.held.clear());
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.wire.state.lock().unwrap());
        self.wire.changed.notify_all();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.release();
        self.change(|state| (state.dropped, state.passing) = (true, true));
        // Wakes the thread that accepts, so that it ends.
        TcpStream::connect(&self.address).ok();
    }
}

impl Wire {
    /// Waits until the relay is whole, and gives its target.
    fn pass(&self) -> String {
        self.changed.wait_while(self.state.lock().unwrap(), |state| !state.passing).unwrap().target.clone()
    }

    fn carry(&self, near: &TcpStream) -> io::Result<()> {
        let far = TcpStream::connect(self.pass())?;
        let caller = &Caller { stream: near, owners: Mutex::default() };
        thread::scope(|scope| {
            for (from, to, flow) in [(near, &far, Flow::Requests), (&far, near, Flow::Answers)] {
                let is_held = move |cut: &(u32, Flow)| cut.1 == flow && caller.is(cut.0);
                scope.spawn(move || match self.pump(from, to, is_held) {
                    Ok(()) => to.shutdown(Shutdown::Write),
                    Err(_) => to.shutdown(Shutdown::Both).and(from.shutdown(Shutdown::Both)),
                });
            }
        });
        Ok(())
    }

    fn pump(&self, mut from: &TcpStream, mut to: &TcpStream, is_held: impl Fn(&(u32, Flow)) -> bool) -> io::Result<()> {
        to.set_nodelay(true)?;
        let mut buffer = vec![0; 64 << 10];
        loop {
            let read = from.read(&mut buffer);
            self.pass();
            let cuts = self.state.lock().unwrap().held.clone();
            if let Some(cut) = cuts.iter().find(|cut| is_held(cut)) {
                drop(self.changed.wait_while(self.state.lock().unwrap(), |state| state.held.contains(cut)));
            }
            match read? {
                0 => return Ok(()),
                len => to.write_all(&buffer[..len])?,
            }
        }
    }
}
