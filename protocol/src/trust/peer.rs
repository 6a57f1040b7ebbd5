//! The one check behind every way in: who is at the other end, whom it may act as, and what else it may do.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::HeaderMap;

use super::audit::{Event, Line};
use super::caller::user_name;
use super::node_proof::clocks_differ;
use super::token::{self, Identifier, Origin};
use super::{Caller, Guard, browser, socket_owner};
use crate::proto::Token;
use crate::{Context, Error, ErrorKind, Result, now_ms};

/// Where the coordinator keeps jobs and their programs. Whoever could write there could run code as anyone.
const JOBS_FOLDER: &str = ".jobs";
/// How much of its path a caller that has proved nothing gets into the audit log.
const MAX_REFUSED_PATH: usize = 200;

/// The other end of a connection, with whatever it has proved. An HTTP handler takes it as an argument.
#[derive(Clone, Debug)]
pub struct Peer {
    address: SocketAddr,
    secure: bool,
    standing: Standing,
    guard: Guard,
}

#[derive(Clone, Debug)]
enum Standing {
    /// A process on this machine, and its uid.
    Local(u32),
    /// It knows the cluster's secret.
    Node,
    /// It holds this genuine token, which may have lapsed.
    Holder(Arc<Identifier>),
    /// It has proved nothing. The text says why it does not count as local.
    Stranger(&'static str),
}

fn denied(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::AccessControl, message)
}

/// How a peer is told apart.
impl Peer {
    pub(crate) fn identify(address: SocketAddr, local: SocketAddr, secure: bool, guard: Guard) -> Result<Self> {
        let owner = address.ip().is_loopback().then(|| socket_owner(address, local));
        let owner = owner.transpose().about("cannot ask the kernel who is calling")?.flatten();
        let standing = owner.map_or(Standing::Stranger("it did not come over loopback"), Standing::Local);
        Ok(Self { address, secure, standing, guard })
    }

    /// The sender of a request that shows no proof of its own. A browser or a proxy does not speak for its OS user.
    pub(crate) fn sending(self, headers: &HeaderMap) -> Result<Self> {
        browser::refuse_other_sites(headers)?;
        // A caller from another machine keeps that cause, as no header would let it in.
        let cause = browser::relayed(headers).filter(|_| !matches!(self.standing, Standing::Stranger(_)));
        Ok(cause.map_or(self.clone(), |cause| Self { standing: Standing::Stranger(cause), ..self }))
    }

    /// The peer, which has proved that it knows the secret.
    pub(crate) fn into_node(self) -> Self {
        Self { standing: Standing::Node, ..self }
    }

    /// The peer, which has sent a token's URL form.
    pub(crate) fn showing(self, token: &str) -> Result<Self> {
        let token = Token::from_url(token)?;
        self.guard.check_signature(&token)?;
        match Identifier::decode(&token.identifier)? {
            Identifier { origin: Origin::Node, .. } => Err(token::foreign()),
            identifier => Ok(Self { standing: Standing::Holder(Arc::new(identifier)), ..self }),
        }
    }

    /// The peer, which has proved by SASL that it knows a token's password, and whom it acts as.
    pub(crate) fn holding(self, identifier: &[u8]) -> Result<(Self, Arc<Caller>)> {
        let token = Identifier::decode(identifier)?;
        if token.origin == Origin::Node {
            let (peer, user) = (self.into_node(), Some(token.user.as_str()));
            return if token.last_date < now_ms() {
                Err(clocks_differ())
            } else {
                Ok((peer.clone(), peer.caller(user)?))
            };
        }
        let caller = self.guard.accounts().caller(&token.user)?;
        let peer = Self { standing: Standing::Holder(Arc::new(token)), ..self };
        match peer.require_current().inspect_err(|error| peer.record_bad_token(error, "")) {
            // A follower lets the connection open, and then sends each call on to the leader.
            Err(error) if error.kind() != ErrorKind::Standby => Err(error),
            _ => Ok((peer, caller)),
        }
    }

    pub(crate) fn guard(&self) -> &Guard {
        &self.guard
    }
}

/// What a peer may do.
impl Peer {
    /// Where the connection comes from.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `https` or `http`.
    pub fn scheme(&self) -> &'static str {
        if self.secure { "https" } else { "http" }
    }

    /// Whether it is known as the OS user that the server runs as, and by nothing else.
    pub fn is_server_user(&self) -> bool {
        matches!(self.standing, Standing::Local(uid) if uid == self.guard.accounts().own_uid)
    }

    /// Whether it is known by a token.
    pub fn shows_token(&self) -> bool {
        matches!(self.standing, Standing::Holder(_))
    }

    fn is_node(&self) -> bool {
        self.is_server_user() || matches!(self.standing, Standing::Node)
    }

    /// Whom the peer acts as. A token decides that; otherwise only a node or the server's user may choose a name.
    pub fn caller(&self, claimed: Option<&str>) -> Result<Arc<Caller>> {
        self.require_known()?;
        let (accounts, claimed) = (self.guard.accounts(), claimed.filter(|name| !name.is_empty()));
        match &self.standing {
            Standing::Holder(token) => accounts.caller(&token.user),
            Standing::Local(uid) if !self.is_server_user() => match (user_name(*uid), claimed) {
                (own, Some(name)) if name != own => Err(denied(format!(
                    "OS user {own} may not act as {name}: only {} may choose a name. Unset HADOOP_USER_NAME or \
                     user.name, or show a token",
                    accounts.own_name
                ))),
                (own, _) => accounts.caller(&own),
            },
            _ => accounts.caller(claimed.unwrap_or(&accounts.own_name)),
        }
    }

    /// Whom the peer acts as on files. Under `--auth trust` that is anyone it likes.
    pub fn file_caller(&self, claimed: Option<&str>) -> Result<Arc<Caller>> {
        match (self.is_believed(), claimed.filter(|name| !name.is_empty()), &self.standing) {
            (true, Some(name), _) => self.guard.accounts().caller(name),
            (true, None, Standing::Stranger(_)) => self.guard.accounts().caller("dr.who"),
            _ => self.caller(claimed),
        }
    }

    /// The user that a superuser asks to act as.
    pub fn impersonate(&self, caller: &Caller, user: &str) -> Result<Arc<Caller>> {
        match caller.superuser || caller.user == user {
            true => self.guard.accounts().caller(user),
            false => Err(denied(format!("User: {} is not allowed to impersonate {user}", caller.user))),
        }
    }

    /// Whether its name is taken on trust.
    pub fn is_believed(&self) -> bool {
        self.guard.believes_names() && !self.is_node() && !self.shows_token()
    }

    /// Keeps all but a proven superuser from the coordinator's folder, whatever the permissions of the root.
    pub fn check_path(&self, caller: &Caller, path: &str, is_renamed: bool) -> Result<()> {
        let mut names = path.split('/').filter(|name| !name.is_empty());
        // An inode's number can stand for the folder, and a rename can carry its name into the root.
        let leads_there = matches!(names.clone().next(), Some(JOBS_FOLDER | ".reserved"))
            || is_renamed && names.next_back() == Some(JOBS_FOLDER);
        match leads_there && (self.is_believed() || !caller.superuser) {
            true => {
                Err(denied(format!("Permission denied: {path:?} is reserved for the superuser, who must prove it")))
            }
            false => Ok(()),
        }
    }

    /// Refuses a peer that has proved nothing, or whose token has lapsed.
    pub(crate) fn require_known(&self) -> Result<()> {
        match &self.standing {
            Standing::Stranger(cause) => Err(denied(format!(
                "this request needs a token, as it is not from a local user: {cause}. On the namenode's machine, run \
                 `dfs token create USER --out FILE --service HOST:PORT`, with the address that you dial. Then set \
                 HADOOP_TOKEN_FILE_LOCATION=FILE, or send what it prints as `Authorization: Bearer TOKEN`. A node \
                 needs --secret-file"
            ))),
            _ => self.require_current(),
        }
    }

    /// Refuses a peer whose token has lapsed.
    pub(crate) fn require_current(&self) -> Result<()> {
        match &self.standing {
            Standing::Holder(token) => self.guard.check_standing(token).map(drop),
            _ => Ok(()),
        }
    }

    /// Refuses all but the cluster's own nodes.
    pub fn require_node(&self) -> Result<()> {
        if !self.is_node() {
            let owner = &self.guard.accounts().own_name;
            return Err(denied(format!("only a node may do this: one with --secret-file, or run here by {owner}")));
        }
        match self.guard.tls().is_some() && !self.secure {
            true => Err(denied("this node uses TLS, so the others need --tls-cert and --tls-key too")),
            false => Ok(()),
        }
    }

    /// Refuses all but that job's tasks, and nodes.
    pub fn require_job(&self, job: &str) -> Result<()> {
        match &self.standing {
            Standing::Holder(token) if token.origin == Origin::Job && token.job == job => Ok(()),
            _ => self.require_node(),
        }
    }

    /// Refuses a peer that may not run code on the workers.
    pub fn require_jobs_right(&self) -> Result<()> {
        match &self.standing {
            Standing::Holder(token) if self.guard.check_standing(token)? => Ok(()),
            _ if self.is_node() => Ok(()),
            _ => {
                let user = &self.caller(None)?.user;
                Err(denied(format!("{user} may not run jobs without a token from `dfs token create {user} --jobs`")))
            }
        }
    }

    /// Adds a refusal to the audit log if it is for a forged or lapsed token. Only a genuine one has a user.
    pub(crate) fn record_bad_token(&self, refusal: &Error, path: &str) {
        if refusal.kind() == ErrorKind::InvalidToken && self.guard.audits_a_bad_token() {
            let user = if let Standing::Holder(token) = &self.standing { token.user.as_str() } else { "" };
            let path = &path[..path.floor_char_boundary(MAX_REFUSED_PATH)];
            self.record(&Event { user, op: "authenticate", path, other_paths: &[], result: "InvalidToken" });
        }
    }

    /// Adds what the peer did to the audit log.
    pub(crate) fn record(&self, event: &Event) {
        let token = if let Standing::Holder(token) = &self.standing { Some(token) } else { None };
        self.guard.record(|| Line {
            time: format!("{:.3}", jiff::Timestamp::now()),
            from: self.address.ip(),
            token: token.filter(|token| token.origin == Origin::Grant).map(|token| token.id),
            job: token.map_or("", |token| &token.job),
            event,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Config, GuardOptions, os_user};

    fn peer(standing: Standing, believe_names: bool) -> Peer {
        let config = Config::default().with("hadoop.user.group.static.mapping.overrides", "etl=a, supergroup;web=");
        let guard = Guard::new(&config, GuardOptions { believe_names, ..Default::default() }).unwrap();
        Peer { address: "127.0.0.1:1".parse().unwrap(), secure: false, standing, guard }
    }

    #[test]
    fn the_servers_user_may_act_under_any_name_with_that_names_rights() {
        let own = peer(Standing::Local(uzers::get_effective_uid()), false);
        assert!(own.caller(None).unwrap().superuser && own.require_node().is_ok());
        assert_eq!(*own.caller(Some("web")).unwrap(), Caller { user: "web".into(), groups: vec![], superuser: false });
        assert!(own.caller(Some("etl")).unwrap().superuser);
    }

    #[test]
    fn another_user_acts_only_as_itself() {
        let other = peer(Standing::Local(54_321), false);
        assert_eq!(*other.caller(None).unwrap(), Caller { user: "54321".into(), groups: vec![], superuser: false });
        assert_eq!(other.file_caller(Some(&os_user())).unwrap_err().kind(), ErrorKind::AccessControl);
        assert!(other.require_node().is_err() && other.require_jobs_right().is_err());
    }

    #[test]
    fn a_name_that_is_believed_opens_files_and_nothing_else() {
        assert!(peer(Standing::Stranger("test"), false).file_caller(Some("etl")).is_err());
        let believed = peer(Standing::Stranger("test"), true);
        let caller = believed.file_caller(Some("etl")).unwrap();
        assert!(caller.superuser && believed.check_path(&caller, "/a/.jobs", false).is_ok());
        assert!(believed.caller(Some("etl")).is_err() && believed.require_jobs_right().is_err());
        for path in ["/.jobs/files/x", "//.jobs", "/.reserved/.inodes/16386", "/a/.jobs/"] {
            assert!(believed.check_path(&caller, path, true).is_err(), "{path}");
        }
    }
}
