//! A group of namenodes as others see it: who its members are, and which of them leads.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use utoipa::ToSchema;

use crate::{Error, ErrorKind, Result, http};

/// On a namenode, for nodes: the `since` of the [`Members`] that the caller has, if any, gives a [`View`]. The answer
/// is held for up to [`HOLD`] while there is no news.
pub const VIEW: &str = "/internal/v1/group/view";
pub const HOLD: Duration = Duration::from_secs(20);
/// On a namenode, for users: `GET` gives a [`GroupReport`], and `POST` takes a [`Change`] from the superuser.
pub const NAMENODES: &str = "/api/v1/admin/namenodes";

/// What stock clients call a cluster, unless its operator chooses another name.
pub const NAMESERVICE: &str = "dfs";

const RETRY_PAUSE: Duration = Duration::from_millis(250);
const LEADER_IS: &str = "this namenode does not lead its group; the leader is ";

/// A follower's refusal. Hadoop's protocol has no field for the leader, so the message names it.
pub fn standby(leader: Option<&str>) -> Error {
    let unknown = || "this namenode does not lead its group, and knows of none that does".to_owned();
    Error::new(ErrorKind::Standby, leader.map_or_else(unknown, |leader| format!("{LEADER_IS}{leader}")))
}

/// The leader that a [`standby`] error names.
pub fn leader_named_by(error: &Error) -> Option<&str> {
    error.message().strip_prefix(LEADER_IS).filter(|_| error.kind() == ErrorKind::Standby)
}

/// A namenode in a group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub id: u64,
    pub address: String,
    /// False while it is catching up, or on its way out.
    pub votes: bool,
}

/// The members that a group has agreed on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Members {
    /// The term and index of that agreement. A later one is greater.
    pub since: Option<(u64, u64)>,
    pub list: Vec<Member>,
}

/// What one namenode knows of its group.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    /// Its own id.
    pub speaker: u64,
    pub members: Members,
}

/// A group as its leader finds it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct GroupReport {
    /// Rises with each election.
    pub term: u64,
    pub namenodes: Vec<MemberReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct MemberReport {
    pub address: String,
    pub id: String,
    pub state: MemberState,
    /// The entries of the log that it lacks.
    pub behind: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum MemberState {
    Leader,
    Follower,
    /// It is catching up, and does not vote yet.
    Learner,
    Unreachable,
}

/// What an operator asks of a group. Each holds a `HOST:PORT`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Add(String),
    Remove(String),
}

/// Keeps `addresses` at the ones that it starts with, plus those of all other members of their group. It never returns.
pub async fn follow(http: http::Client, addresses: watch::Sender<Vec<String>>) {
    let given = addresses.borrow().clone();
    let http = &http;
    let ask = |address: String, last: Option<Result<View>>| {
        let request = http.post(&address, VIEW).timeout(HOLD + Duration::from_secs(5));
        async move {
            if let Some(Err(_)) = last {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            let known = last.and_then(Result::ok).map(|view| [view.members.since]);
            (address, http.json::<View>(request.json(&known)).await)
        }
    };
    let mut polls: FuturesUnordered<_> = given.iter().map(|address| ask(address.clone(), None)).collect();
    let mut polled: HashSet<_> = given.iter().cloned().collect();
    let (mut newest, mut ids) = (Members::default(), HashMap::new());
    while let Some((address, answer)) = polls.next().await {
        if let Ok(view) = &answer {
            if given.contains(&address) {
                ids.insert(address.clone(), view.speaker);
            }
            if view.members.since > newest.since {
                newest = view.members.clone();
            }
        } else {
            // The member that answered there may have moved, and must then be called at its new address.
            ids.remove(&address);
        }
        let wanted = with_others(&given, &ids, &newest);
        if wanted.contains(&address) {
            polls.push(ask(address, Some(answer)));
        } else {
            polled.remove(&address);
        }
        polls.extend(wanted.iter().filter(|new| polled.insert(new.to_string())).map(|new| ask(new.clone(), None)));
        addresses.send_if_modified(|known| std::mem::replace(known, wanted) != *known);
    }
}

/// A given address may be another name of a member, which only the id that answered there can show.
fn with_others(given: &[String], ids: &HashMap<String, u64>, members: &Members) -> Vec<String> {
    let is_given = |member: &&Member| ids.values().any(|id| *id == member.id);
    let covered: Vec<_> = members.list.iter().filter(is_given).map(|member| &member.address).collect();
    let mut all = given.to_vec();
    for Member { address, .. } in &members.list {
        if !covered.contains(&address) && !all.contains(address) {
            all.push(address.clone());
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_is_listed_once_under_the_name_that_was_given() {
        let member = |id, address: &str| Member { id, address: address.into(), votes: true };
        let list = vec![member(1, "10.0.0.1:1"), member(2, "b:1"), member(3, "c:1"), member(4, "c:1")];
        let (given, ids) = (["a:1".to_owned(), "b:1".to_owned()], HashMap::from([("a:1".to_owned(), 1)]));
        assert_eq!(with_others(&given, &ids, &Members { since: None, list }), ["a:1", "b:1", "c:1"]);
    }

    #[test]
    fn a_refusal_names_the_leader_only_if_it_is_known() {
        assert_eq!(leader_named_by(&standby(Some("[::1]:8020"))), Some("[::1]:8020"));
        assert_eq!(leader_named_by(&standby(None)), None);
    }
}
