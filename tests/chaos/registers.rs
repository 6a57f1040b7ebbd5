//! Calls that contend for a few names, and the check that their history is linearizable.
//!
//! The checker is todc-utils' implementation of Wing, Gong and Lowe's algorithm.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use dfs_client::blocking::{FileSystem, block_on};
use dfs_protocol::proto::GetFileInfoRequest;
use dfs_protocol::rpc::{Credentials, NAMENODE_PROTOCOL, RpcClient};
use dfs_protocol::{ErrorKind, os_user};
use fastrand::Rng;
use todc_utils::{Action, History, Specification, WGLChecker};

/// Calls move on to a new pair of names after so many, which keeps each search small.
const CALLS_PER_PAIR: usize = 150;
const NEW_MODE: u16 = 0o700;
const PACE: Duration = Duration::from_millis(10);

/// A call on the first or second of a pair of directories. An outcome of `None` is unknown.
#[derive(Clone, Copy, Debug)]
enum Call {
    Make(usize),
    Delete(usize, Option<bool>),
    RenameToOther(usize, Option<bool>),
    SetMode(usize, u16, Option<bool>),
    Read(usize, Option<u16>),
}

/// The model: each directory's mode, if it exists.
struct Pair;

impl Specification for Pair {
    type State = [Option<u16>; 2];
    type Operation = Call;

    fn init() -> Self::State {
        [None; 2]
    }

    fn apply(call: &Call, before: &Self::State) -> (bool, Self::State) {
        let mut after = *before;
        let (outcome, possible) = match *call {
            Call::Make(name) => {
                after[name].get_or_insert(NEW_MODE);
                (None, true)
            }
            Call::Delete(name, outcome) => (outcome, after[name].take().is_some()),
            Call::RenameToOther(name, outcome) => {
                let possible = after[name].is_some() && after[1 - name].is_none();
                if possible {
                    after.reverse();
                }
                (outcome, possible)
            }
            Call::SetMode(name, mode, outcome) => {
                after[name] = after[name].and(Some(mode));
                (outcome, after[name].is_some())
            }
            Call::Read(name, seen) => (Some(true), after[name] == seen),
        };
        (outcome.is_none_or(|outcome| outcome == possible), after)
    }
}

#[derive(Debug)]
struct Record {
    call: Call,
    began: usize,
    /// `usize::MAX` if the call may take effect at any later time.
    ended: usize,
}

#[derive(Default)]
pub struct Registers {
    /// Ticks at each call's beginning and end.
    clock: AtomicUsize,
    histories: Mutex<BTreeMap<usize, Vec<Record>>>,
}

fn path(pair: usize, name: usize) -> String {
    format!("/registers/{pair}-{name}")
}

impl Registers {
    /// Gives the time and the pair in use.
    fn begin(&self) -> (usize, usize) {
        std::thread::sleep(PACE);
        let now = self.clock.fetch_add(1, SeqCst);
        (now, self.count() / CALLS_PER_PAIR)
    }

    fn end(&self, pair: usize, call: Call, began: usize, answered: bool) {
        let ended = if answered { self.clock.fetch_add(1, SeqCst) } else { usize::MAX };
        self.histories.lock().unwrap().entry(pair).or_default().push(Record { call, began, ended });
    }

    pub fn count(&self) -> usize {
        self.histories.lock().unwrap().values().map(Vec::len).sum()
    }

    /// Makes one change through a client, which tries other namenodes as it sees fit.
    pub fn change(&self, fs: &FileSystem, rng: &mut Rng) {
        let ((began, pair), name, mode) = (self.begin(), rng.usize(..2), rng.u16(..0o1000));
        let (own, other) = (path(pair, name), path(pair, 1 - name));
        let known = |result: dfs_client::Result<bool>| match result {
            Err(error) => matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists).then_some(false),
            Ok(done) => Some(done),
        };
        let kind = rng.u8(..6);
        let outcome = known(match kind {
            0 | 1 => fs.mkdirs_with(&own, NEW_MODE).map(|()| true),
            2 => fs.delete(&own, false),
            3 => fs.rename(&own, &other).map(|()| true),
            _ => fs.set_permission(&own, mode).map(|()| true),
        });
        let call = match kind {
            0 | 1 => Call::Make(name),
            2 => Call::Delete(name, outcome),
            3 => Call::RenameToOther(name, outcome),
            _ => Call::SetMode(name, mode, outcome),
        };
        self.end(pair, call, began, outcome.is_some());
    }

    /// A client that asks only the namenode at `address`, whether or not that leads.
    pub fn reader(address: &str) -> RpcClient {
        RpcClient::new(address, NAMENODE_PROTOCOL, Credentials::user(os_user())).with_timeout(Duration::from_secs(5))
    }

    /// A refusal tells nothing, and is left out.
    pub fn read(&self, reader: &RpcClient, rng: &mut Rng) {
        let ((began, pair), name) = (self.begin(), rng.usize(..2));
        if let Ok(answer) = block_on(reader.call(&GetFileInfoRequest { src: path(pair, name) })) {
            self.end(pair, Call::Read(name, answer.fs.map(|status| status.permission.perm as u16)), began, true);
        }
    }

    /// The first history that no order of its calls explains.
    pub fn violation(&self) -> Option<String> {
        let is_linearizable = |records: &[Record]| {
            let events = records.iter().enumerate().flat_map(|(id, record)| {
                [(record.began, (id, Action::Call(record.call))), (record.ended, (id, Action::Response(record.call)))]
            });
            let mut events: Vec<_> = events.collect();
            events.sort_by_key(|(time, _)| *time);
            WGLChecker::<Pair>::is_linearizable(History::from_actions(events.into_iter().map(|it| it.1).collect()))
        };
        let histories = self.histories.lock().unwrap();
        histories.values().find(|records| !is_linearizable(records)).map(|records| format!("{records:?}"))
    }
}
