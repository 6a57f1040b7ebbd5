//! Where this member stands: whether it leads, who else does, and who is in the group.

use std::collections::BTreeSet;
use std::time::Duration;

use dfs_protocol::group::{Member, Members};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use openraft::ServerState;
use openraft::async_runtime::watch::WatchReceiver;
use openraft::type_config::alias::StoredMembershipOf;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::types::Types;
use super::{Log, Raft, Term};

/// How often a leader looks whether a majority still answers it.
const CHECK: Duration = Duration::from_millis(100);
/// The pause between two rounds of asking who leads.
const ASKING: Duration = Duration::from_millis(15);

/// Raft's state, in the forms that the rest of the namenode waits on.
#[derive(Clone, Default)]
pub struct Standing {
    pub elected: watch::Sender<Option<Term>>,
    pub leadership: watch::Sender<Option<Term>>,
    pub members: watch::Sender<Members>,
    pub stopped: watch::Sender<bool>,
}

/// The last round of asking who leads: when it began, and what it found.
pub type Inquiry = tokio::sync::Mutex<Option<(Instant, Option<String>)>>;

fn update<T: PartialEq>(sender: &watch::Sender<T>, value: T) -> bool {
    sender.send_if_modified(|known| std::mem::replace(known, value) != *known)
}

fn since(membership: &StoredMembershipOf<Types>) -> Option<(u64, u64)> {
    membership.log_id().map(|id| (id.leader_id.term, id.index))
}

pub fn members_of(membership: &StoredMembershipOf<Types>) -> Members {
    let votes = |id| membership.get_joint_config().iter().all(|voters| voters.contains(&id));
    let list = membership.nodes().map(|(&id, node)| Member { id, address: node.addr.clone(), votes: votes(id) });
    Members { since: since(membership), list: list.collect() }
}

impl Standing {
    /// Follows `raft` until it stops. A leader that no majority has answered for `patience` stops acting as one.
    pub async fn follow(self, raft: Raft, mut applied_term: watch::Receiver<Term>, patience: Duration) {
        let mut server = raft.server_metrics();
        loop {
            let (term, has_peers) = {
                let server = server.borrow_and_update();
                if self.members.borrow().since != since(&server.committed_membership_config) {
                    self.members.send_replace(members_of(&server.committed_membership_config));
                }
                let elected = server.state == ServerState::Leader && server.vote.committed;
                let term = Some(server.vote.leader_id.term).filter(|term| *term == *applied_term.borrow_and_update());
                (term.filter(|_| elected), elected && server.membership_config.voter_ids().any(|id| id != server.id))
            };
            let answered = || raft.metrics().borrow_watched().last_quorum_acked;
            let cut_off = has_peers && answered().is_some_and(|when| openraft::Instant::elapsed(&*when) > patience);
            let (leading, was_elected) = (term.filter(|_| !cut_off), self.elected.borrow().is_some());
            update(&self.elected, term);
            if update(&self.leadership, leading) {
                match leading {
                    Some(term) if has_peers => tracing::info!("this namenode leads in term {term}"),
                    None if cut_off => {
                        tracing::warn!("no majority answers this namenode; refusing calls until it does")
                    }
                    None if was_elected && self.members.borrow().list.len() > 1 => {
                        tracing::info!("this namenode no longer leads");
                    }
                    _ => {}
                }
            }
            tokio::select! {
                changed = server.changed() => if changed.is_err() { break },
                Ok(()) = applied_term.changed() => {}
                () = sleep(CHECK), if has_peers => {}
            }
        }
        self.elected.send_replace(None);
        self.leadership.send_replace(None);
        self.stopped.send_replace(true);
    }
}

impl Log {
    /// Holds a term while this member leads in it, has applied everything from earlier ones, and hears from a majority.
    pub fn leadership(&self) -> watch::Receiver<Option<Term>> {
        self.0.standing.leadership.subscribe()
    }

    /// Like [`leadership`](Self::leadership), but it outlasts a majority's silence, and so holds each term only once.
    pub fn elected(&self) -> watch::Receiver<Option<Term>> {
        self.0.standing.elected.subscribe()
    }

    pub fn leads(&self) -> bool {
        self.0.standing.leadership.borrow().is_some()
    }

    /// The group, as far as this member knows it to be agreed.
    pub fn members(&self) -> watch::Receiver<Members> {
        self.0.standing.members.subscribe()
    }

    /// Ends when an election has been won since this call.
    pub fn next_election(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut server = self.0.raft.server_metrics();
        let mut vote = server.borrow_and_update().vote;
        let last = vote;
        async move {
            while vote == last || !vote.committed {
                if server.changed().await.is_err() {
                    return std::future::pending().await;
                }
                vote = server.borrow_and_update().vote;
            }
        }
    }

    /// Waits until another member says that it leads, and gives its address.
    ///
    /// Raft's own belief will not do: it names a dead leader for a while, and a caller sent there would back off.
    pub async fn other_leader(&self) -> String {
        loop {
            let asked = Instant::now();
            // All who wait share one round at a time.
            let mut last = self.0.inquiry.lock().await;
            if last.as_ref().is_none_or(|(began, _)| *began < asked) {
                let began = Instant::now();
                let found = timeout(self.0.options.election_timeout / 2, self.ask_who_leads()).await;
                *last = Some((began, found.ok().flatten()));
            }
            if let Some((_, Some(leader))) = &*last {
                return leader.clone();
            }
            drop(last);
            sleep(ASKING).await;
        }
    }

    async fn ask_who_leads(&self) -> Option<String> {
        let options = &self.0.options;
        let members = members_of(&self.0.raft.server_metrics().borrow_watched().membership_config).list;
        let others = members.into_iter().filter(|member| member.id != options.member).map(|member| member.address);
        let addresses: BTreeSet<_> = others.chain(options.peers.iter().cloned()).collect();
        let ask = |address: String| async move { (options.wire.greet(&address).await, address) };
        let mut answers: FuturesUnordered<_> = addresses.into_iter().map(ask).collect();
        while let Some((answer, address)) = answers.next().await {
            if answer.is_ok_and(|it| it.leads && it.cluster == Some(options.cluster) && it.member != options.member) {
                return Some(address);
            }
        }
        None
    }
}
