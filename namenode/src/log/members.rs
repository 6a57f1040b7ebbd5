//! The leader's care of its group: taking members in and out, and handing the lead over.
//!
//! A new member is a learner first. [`Log::tend`] makes it a voter once it has caught up, in the place of any earlier
//! member at its address. So whichever member leads finishes a change that another began.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use dfs_protocol::group::{GroupReport, Member, MemberReport, MemberState, standby};
use dfs_protocol::{Context, Error, ErrorKind, Result};
use futures_util::future::{join_all, select_ok};
use openraft::async_runtime::watch::WatchReceiver;
use openraft::{BasicNode, ChangeMembers};
use tokio::time::{Instant, sleep, timeout};

use super::journal::Health;
use super::network::Greeting;
use super::standing::members_of;
use super::{Log, failure};

pub const MAX_MEMBERS: usize = 7;
/// A member that lacks no more entries than this can vote, or lead, without holding others up.
const CAUGHT_UP: u64 = 1000;
const TENDING: Duration = Duration::from_millis(200);
/// How long a namenode that is being added may take to find the cluster.
const ARRIVAL: Duration = Duration::from_secs(5);
const HAND_OVER: Duration = Duration::from_secs(2);

type Edit = ChangeMembers<u64, BasicNode>;

/// Another member, as the leader finds it.
struct Found {
    member: Member,
    /// From whoever has its address.
    greeting: Result<Greeting>,
    /// None until it is known to hold any entry.
    behind: Option<u64>,
}

impl Found {
    fn answers(&self) -> bool {
        self.greeting.as_ref().is_ok_and(|greeting| greeting.member == self.member.id)
    }

    fn has_caught_up(&self) -> bool {
        self.answers() && self.behind.is_some_and(|behind| behind <= CAUGHT_UP)
    }
}

impl Log {
    /// The members that count now, whether or not their entry is committed.
    fn current_members(&self) -> Vec<Member> {
        members_of(&self.0.raft.server_metrics().borrow_watched().membership_config).list
    }

    fn others(&self) -> impl Iterator<Item = Member> {
        self.current_members().into_iter().filter(|member| member.id != self.0.options.member)
    }

    async fn find(&self, member: Member) -> Found {
        let greeting = self.0.options.wire.greet(&member.address).await;
        let metrics = self.0.raft.metrics().borrow_watched().clone();
        let matched = metrics.replication.and_then(|all| *all.get(&member.id)?);
        let behind = matched.map(|id| metrics.last_log_index.unwrap_or(0).saturating_sub(id.index));
        Found { member, greeting, behind }
    }

    async fn find_all(&self, members: Vec<Member>) -> Vec<Found> {
        join_all(members.into_iter().map(|member| self.find(member))).await
    }

    pub async fn report(&self) -> Result<GroupReport> {
        self.read(|_| ()).await?;
        let (term, options) = (self.0.standing.leadership.borrow().ok_or_else(|| standby(None))?, &self.0.options);
        let agreed = self.members().borrow().list.clone();
        let (mut own, others): (Vec<_>, Vec<_>) = agreed.into_iter().partition(|member| member.id == options.member);
        let own = own.pop().filter(|_| !self.is_alone());
        let line = |id: u64, address, state, behind| MemberReport { address, id: format!("{id:016x}"), state, behind };
        let own = own.map_or_else(|| options.address.clone(), |member| member.address);
        let mut namenodes = vec![line(options.member, own, MemberState::Leader, 0)];
        for found in self.find_all(others).await {
            let state = match (found.answers(), found.member.votes) {
                (false, _) => MemberState::Unreachable,
                (true, false) => MemberState::Learner,
                (true, true) => MemberState::Follower,
            };
            let behind = found.behind.unwrap_or(self.0.journal.indexes().end);
            namenodes.push(line(found.member.id, found.member.address, state, behind));
        }
        namenodes.sort_by(|a, b| a.address.cmp(&b.address));
        Ok(GroupReport { term, namenodes })
    }

    /// Returns once the namenode at `address` has caught up and votes. A member that has moved there is readdressed.
    pub async fn add_member(&self, address: &str) -> Result<()> {
        self.read(|_| ()).await?;
        let greeting = self.await_arrival(address).await.about(format_args!("cannot add {address}"))?;
        let id = greeting.member;
        {
            let _changing = self.0.changing.lock().await;
            let members = self.current_members();
            match members.iter().find(|member| member.id == id) {
                Some(known) if known.address == address => {}
                // Its log may hold entries that this group has since replaced.
                None if !greeting.blank => {
                    let cause = "it has been a member before. Empty its directory, and start it again";
                    return Err(Error::illegal(format!("cannot add {address}: {cause}")));
                }
                None if members.iter().filter(|member| member.address != address).count() >= MAX_MEMBERS => {
                    return Err(Error::illegal(format!("a group has at most {MAX_MEMBERS} namenodes")));
                }
                _ => self.enrol(id, address).await?,
            }
        }
        // The agreed list lags, so one that it lacks may only have been enrolled a moment ago.
        let mut agreed = self.members();
        while !agreed.borrow_and_update().list.iter().any(|member| member.id == id && member.votes) {
            if self.current_members().iter().all(|member| member.id != id) {
                return Err(Error::io(format!("{address} was removed before it had caught up")));
            }
            self.while_leading(agreed.changed()).await?.map_err(failure)?;
        }
        Ok(())
    }

    async fn await_arrival(&self, address: &str) -> Result<Greeting> {
        let deadline = Instant::now() + ARRIVAL;
        loop {
            let greeting = self.0.options.wire.greet(address).await;
            let cause = match greeting.as_ref().map(|greeting| greeting.cluster) {
                Ok(Some(cluster)) if cluster == self.0.options.cluster => return greeting,
                Ok(Some(_)) => {
                    let advice = "Start it on an empty directory, with --peers naming it and this group's members";
                    return Err(Error::illegal(format!("it serves another cluster. {advice}")));
                }
                Ok(None) => "its --peers name no member of this group that it can reach",
                Err(error) => error.message(),
            };
            if Instant::now() >= deadline {
                return Err(Error::io(cause));
            }
            sleep(TENDING / 4).await;
        }
    }

    async fn enrol(&self, id: u64, address: &str) -> Result<()> {
        let mut nodes = BTreeMap::from([(id, BasicNode::new(address))]);
        // While it was alone, nothing depended on its address, which may have changed.
        if self.is_alone() {
            nodes.entry(self.0.options.member).or_insert_with(|| BasicNode::new(&self.0.options.address));
        }
        self.edit(Edit::SetNodes(nodes)).await?;
        tracing::info!("namenode {address} has joined the group");
        Ok(())
    }

    pub async fn remove_member(&self, address: &str) -> Result<()> {
        self.read(|_| ()).await?;
        let _changing = self.0.changing.lock().await;
        if self.is_alone() {
            return Err(Error::illegal(format!("cannot remove {address}: the group has only one namenode")));
        }
        let (leaving, staying): (Vec<_>, Vec<_>) =
            self.current_members().into_iter().partition(|member| member.address == address);
        if leaving.is_empty() {
            return Err(Error::illegal(format!("{address} is no member; `dfs admin namenode list` names them")));
        }
        let voters = self.find_all(staying.into_iter().filter(|member| member.votes).collect()).await;
        let answering = voters.iter().filter(|it| it.answers() || it.member.id == self.0.options.member).count();
        if 2 * answering <= voters.len() {
            return Err(Error::illegal(format!(
                "cannot remove {address}: {answering} of the {} namenodes that would stay answer, which is no majority",
                voters.len()
            )));
        }
        self.edit(Edit::Batch(removal(&leaving))).await?;
        tracing::info!("namenode {address} has left the group");
        Ok(())
    }

    async fn edit(&self, edit: Edit) -> Result<()> {
        match self.while_leading(Box::pin(self.0.raft.change_membership(edit, false))).await? {
            Ok(_) => Ok(()),
            Err(error) if error.forward_to_leader().is_some() => Err(standby(None)),
            Err(error) => Err(Error::new(ErrorKind::Retriable, format!("cannot change the group now: {error}"))),
        }
    }

    /// Looks after the group whenever this member leads it. It never returns.
    pub async fn tend(self) {
        let mut silent = HashSet::new();
        loop {
            let _ = self.members().wait_for(|members| members.list.len() > 1).await.map(drop);
            let _ = self.leadership().wait_for(Option::is_some).await.map(drop);
            if *self.0.journal.health().borrow() != Health::Good {
                self.hand_over().await;
            }
            let found = self.find_all(self.others().collect()).await;
            for it @ Found { member: Member { id, address, .. }, greeting, .. } in &found {
                if it.answers() && silent.remove(id) {
                    tracing::info!("namenode {address} answers again");
                } else if !it.answers() && silent.insert(*id) {
                    let cause = greeting.as_ref().map_or_else(Error::message, |_| "another namenode has its address");
                    tracing::warn!("namenode {address} does not answer: {cause}");
                }
            }
            if let Err(error) = self.advance(&found).await {
                tracing::debug!("{error}");
            }
            sleep(TENDING).await;
        }
    }

    /// Takes the next step towards a group whose members all vote.
    async fn advance(&self, found: &[Found]) -> Result<()> {
        let _changing = self.0.changing.lock().await;
        let is_joint = self.0.raft.server_metrics().borrow_watched().membership_config.get_joint_config().len() > 1;
        if is_joint {
            return self.edit(Edit::AddVoterIds(BTreeSet::new())).await;
        }
        let members = self.current_members();
        for it in found.iter().filter(|it| members.contains(&it.member)) {
            let Member { id, address, votes } = &it.member;
            if !votes && it.has_caught_up() {
                let replaced = members.iter().filter(|other| other.address == *address && other.id != *id);
                let mut edits = removal(&Vec::from_iter(replaced.cloned()));
                edits.insert(0, Edit::AddVoterIds([*id].into()));
                return self
                    .edit(Edit::Batch(edits))
                    .await
                    .inspect(|()| tracing::info!("namenode {address} now votes"));
            }
            // A member has lost its directory, and is back under a new id.
            if let Ok(Greeting { member: new, cluster: Some(cluster), blank: true, .. }) = it.greeting
                && cluster == self.0.options.cluster
                && members.iter().all(|member| member.id != new)
            {
                return self.enrol(new, address).await;
            }
        }
        Ok(())
    }

    /// Has another member lead at once, if this one leads and another can. That spares the group an election timeout.
    pub async fn hand_over(&self) {
        let candidates = self.others().filter(|member| member.votes && self.leads()).map(|member| {
            Box::pin(async {
                let found = self.find(member).await;
                let fit = found.has_caught_up() && found.greeting.is_ok_and(|greeting| greeting.writable);
                fit.then_some(found.member).ok_or(())
            })
        });
        let candidates: Vec<_> = candidates.collect();
        if candidates.is_empty() {
            return;
        }
        let Ok((successor, _)) = select_ok(candidates).await else { return };
        let handed_over = timeout(HAND_OVER, async {
            let won = self.next_election();
            self.0.raft.trigger().transfer_leader(successor.id).await.map_err(failure)?;
            won.await;
            Ok(())
        });
        match handed_over.await.map_err(failure).flatten() {
            Ok(()) => tracing::info!("handed the lead to {}", successor.address),
            Err(error) => tracing::warn!("cannot hand the lead to {}: {error}", successor.address),
        }
    }
}

fn removal(members: &[Member]) -> Vec<Edit> {
    let ids = |votes| members.iter().filter(|member| member.votes == votes).map(|member| member.id).collect();
    vec![Edit::RemoveVoters(ids(true)), Edit::RemoveNodes(ids(false))]
}
