//! Where a member with an empty directory waits, until it finds its peers' cluster or all of them prove empty too.

use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::routing::post;
use axum::{Json, Router};
use dfs_protocol::http::FromNode;
use dfs_protocol::rpc::{Call, NAMENODE_PROTOCOL, RpcService};
use dfs_protocol::{ClusterId, Context, DataDir, Error, ErrorKind, Guard, Peer, Result, Secret, Services};
use futures_util::future::{BoxFuture, join_all};
use tokio::time::{Instant, sleep};

use super::checked;
use crate::admin::Tokens;
use crate::log::{self, GREETING, Greeting, LogOptions, MAX_MEMBERS, Wire, member_id};
use crate::{FORMAT, NamenodeOptions, ROLE};

/// On a namenode: gives the cluster's secret to a process that could read its file anyway.
const SECRET: &str = "/internal/v1/group/secret";
const PAUSE: Duration = Duration::from_millis(25);
/// How often the log says who is being waited for.
const REMINDER: Duration = Duration::from_secs(5);

/// An empty directory that is to hold a member of a group.
pub struct Lobby<'a> {
    options: &'a NamenodeOptions,
    dir: DataDir,
    /// Sorted. The first founds the group.
    peers: Vec<String>,
    wire: Wire,
}

/// What the peers' answers call for.
#[derive(Debug, PartialEq)]
enum Step {
    Join(ClusterId, String),
    Found(Vec<(u64, String)>),
    Wait(String),
}

impl<'a> Lobby<'a> {
    /// None unless the namenode has peers and has yet to join them.
    pub fn enter(options: &'a NamenodeOptions) -> Result<Option<Self>> {
        let mut peers = options.peers.iter().map(|peer| Ok(checked(peer)?.to_owned())).collect::<Result<Vec<_>>>()?;
        peers.sort();
        if peers.len() > MAX_MEMBERS || peers.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Error::illegal(format!("--peers names at most {MAX_MEMBERS} namenodes, each once")));
        }
        if peers.is_empty() {
            return Ok(None);
        }
        let dir = DataDir::open(&options.dir, ROLE, FORMAT)?;
        Ok(dir.cluster().is_none().then(|| Self {
            options,
            dir,
            peers,
            wire: Wire::new(&options.guard, &options.address),
        }))
    }

    /// What to answer meanwhile: greetings, and a refusal for all else.
    pub fn services(&self) -> Services {
        let (member, peers) = (member_id(self.dir.node()), self.peers.clone());
        let greeting = Greeting { member, peers, blank: true, ..Greeting::default() };
        let greet = move |_: FromNode| std::future::ready(Json(greeting.clone()));
        // With no tokens to consult, it sends their holders on to the other members.
        self.options.guard.consult(Weak::<Tokens>::new());
        let http = Router::new().route(GREETING, post(greet)).fallback(async || waiting());
        Services { rpc: Arc::new(Refusing), transfer: None, http }
    }

    /// Returns when the directory belongs to the peers' cluster, and a namenode can start on it.
    pub async fn wait(mut self) -> Result<()> {
        let mut reminder = Instant::now() + REMINDER / 5;
        loop {
            let answers = join_all(self.peers.iter().map(|peer| self.wire.greet(peer))).await;
            match next_step(member_id(self.dir.node()), &self.peers, &answers)? {
                Step::Join(cluster, peer) => {
                    self.take_secret_of(&peer).await.about(format_args!("cannot join the cluster of {peer}"))?;
                    tracing::info!("joining cluster {cluster}, of which {peer} is a member");
                    return self.format(cluster, log::join);
                }
                Step::Found(members) => {
                    tracing::info!("every peer is empty; forming a new cluster");
                    return self.format(ClusterId::random(), |options| log::found(options, members));
                }
                Step::Wait(cause) if Instant::now() >= reminder => {
                    tracing::warn!("waiting to form or join a group: {cause}");
                    reminder += REMINDER;
                }
                Step::Wait(_) => sleep(PAUSE).await,
            }
        }
    }

    async fn take_secret_of(&self, peer: &str) -> Result<()> {
        if self.options.guard.secret_was_given() {
            return Ok(());
        }
        let secret: Option<Secret> = self.wire.http.json(self.wire.post(peer, SECRET, REMINDER)).await?;
        let secret = secret.ok_or_else(|| Error::illegal("it keeps its secret; give --secret-file a copy of it"))?;
        secret.save(&self.dir.path().join("secret"))
    }

    fn format(&mut self, cluster: ClusterId, seed: impl FnOnce(&LogOptions) -> std::io::Result<()>) -> Result<()> {
        let (path, node) = (self.dir.path(), self.dir.node());
        // What an earlier attempt left before it was cut short. Nothing in it was ever acknowledged.
        for part in ["metadata", "sled"].map(|part| path.join(part)).iter().filter(|part| part.exists()) {
            std::fs::remove_dir_all(part).about(part.display())?;
        }
        seed(&LogOptions::new(path, cluster, node, self.options.address.clone(), &self.options.config)?)?;
        self.dir.join(cluster, node)
    }
}

fn next_step(own: u64, peers: &[String], answers: &[Result<Greeting>]) -> Result<Step> {
    let answered = || peers.iter().zip(answers).filter_map(|(peer, answer)| Some((peer, answer.as_ref().ok()?)));
    let mut formed = answered().filter_map(|(peer, greeting)| Some((peer, greeting.cluster?)));
    if let Some((peer, cluster)) = formed.next() {
        return match formed.find(|(_, other)| *other != cluster) {
            Some((other, _)) => Err(Error::illegal(format!("the peers {peer} and {other} serve different clusters"))),
            None => Ok(Step::Join(cluster, peer.clone())),
        };
    }
    // One that is silent may hold the cluster's metadata.
    if let Some(error) = answers.iter().find_map(|answer| answer.as_ref().err()) {
        return Ok(Step::Wait(error.to_string()));
    }
    let members: Vec<_> = answered().map(|(peer, greeting)| (greeting.member, peer.clone())).collect();
    let mentions = |id| members.iter().filter(|(other, _)| *other == id).count();
    if mentions(own) != 1 {
        return Err(Error::illegal("--peers must name this namenode too, and only once"));
    }
    if let Some((peer, greeting)) = answered().find(|(_, it)| it.peers != peers || mentions(it.member) > 1) {
        return Ok(Step::Wait(format!("{peer} was started with --peers {}", greeting.peers.join(","))));
    }
    Ok(if members[0].0 == own { Step::Found(members) } else { Step::Wait(format!("{} is to found it", peers[0])) })
}

fn waiting() -> Error {
    Error::new(ErrorKind::Standby, "this namenode is empty, and waits for all of its peers to form a group")
}

struct Refusing;

impl RpcService for Refusing {
    fn protocol(&self) -> &'static str {
        NAMENODE_PROTOCOL
    }

    fn call(&self, _: Call) -> BoxFuture<'_, Result<Vec<u8>>> {
        Box::pin(async { Err(waiting()) })
    }
}

/// The route from which a peer on this machine takes the secret.
pub fn secret_route(guard: Guard) -> Router {
    let give =
        move |_: FromNode, peer: Peer| std::future::ready(Json(guard.secret().filter(|_| peer.is_server_user())));
    Router::new().route(SECRET, post(give))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(own: u64, answers: [Option<(u64, Option<ClusterId>)>; 3]) -> Result<Step> {
        let peers = ["a:1", "b:1", "c:1"].map(String::from).to_vec();
        let greeting = |(member, cluster)| Greeting { member, cluster, peers: peers.clone(), ..Greeting::default() };
        next_step(own, &peers, &answers.map(|answer| answer.map(greeting).ok_or_else(|| Error::io("silent"))))
    }

    #[test]
    fn only_the_first_peer_founds_and_only_if_all_are_empty() {
        let (empty, cluster) = (|id| Some((id, None)), ClusterId::random());
        std::assert_matches!(step(1, [empty(1), empty(2), empty(3)]), Ok(Step::Found(members)) if members.len() == 3);
        std::assert_matches!(step(2, [empty(1), empty(2), empty(3)]), Ok(Step::Wait(_)));
        std::assert_matches!(step(1, [empty(1), empty(2), None]), Ok(Step::Wait(_)));
        std::assert_matches!(step(1, [empty(1), empty(2), empty(2)]), Ok(Step::Wait(_)));
        assert_eq!(step(1, [empty(1), None, Some((3, Some(cluster)))]), Ok(Step::Join(cluster, "c:1".into())));
        assert!(step(9, [empty(1), empty(2), empty(3)]).is_err());
        assert!(step(1, [empty(1), Some((2, Some(ClusterId::random()))), Some((3, Some(cluster)))]).is_err());
    }
}
