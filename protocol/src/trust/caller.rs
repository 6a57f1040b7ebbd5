//! Turns the owner of a socket, and the name that it claims, into a [`Caller`].

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::socket_owner::socket_owner;
use crate::{Config, Context, Error, ErrorKind, Result};

/// How long a user's groups are remembered, and for how many users.
const GROUPS_LIFETIME: Duration = Duration::from_mins(5);
const MAX_REMEMBERED: usize = 10_000;
const MAX_NAME_LEN: usize = 255;

/// The user that a request acts as.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Caller {
    pub user: String,
    pub groups: Vec<String>,
    /// The server's own user, or a member of `dfs.permissions.superusergroup`.
    pub superuser: bool,
}

/// The name of the OS user that this process runs as.
pub fn os_user() -> String {
    user_name(uzers::get_effective_uid())
}

/// A uid that has no name, as is common in containers, goes by its number.
fn user_name(uid: u32) -> String {
    uzers::get_user_by_uid(uid).map_or_else(|| uid.to_string(), |user| user.name().to_string_lossy().into_owned())
}

fn os_groups(user: &str) -> Vec<String> {
    let groups = uzers::get_user_by_name(user).and_then(|user| user.groups()).unwrap_or_default();
    groups.iter().map(|group| group.name().to_string_lossy().into_owned()).collect()
}

/// What a server knows of users and their groups.
#[derive(Debug)]
pub(crate) struct Accounts {
    own_uid: u32,
    own_name: String,
    supergroup: String,
    static_groups: HashMap<String, Vec<String>>,
    remembered: Mutex<HashMap<String, (Instant, Arc<Caller>)>>,
}

impl Accounts {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        const MAPPING: &str = "hadoop.user.group.static.mapping.overrides";
        let entries = config.get(MAPPING).unwrap_or_default().split(';').filter(|entry| !entry.trim().is_empty());
        let static_groups = entries.map(|entry| {
            let (user, groups) = (entry.split_once('='))
                .ok_or_else(|| Error::illegal(format!("bad setting {MAPPING}: expected USER=GROUP,GROUP;...")))?;
            let groups = groups.split(',').map(str::trim).filter(|group| !group.is_empty());
            Ok((user.trim().to_owned(), groups.map(str::to_owned).collect()))
        });
        Ok(Self {
            own_uid: uzers::get_effective_uid(),
            own_name: os_user(),
            supergroup: config.parse_or("dfs.permissions.superusergroup", "supergroup".to_owned())?,
            static_groups: static_groups.collect::<Result<_>>()?,
            remembered: Mutex::default(),
        })
    }

    /// The caller of that name, whose right to it has been checked.
    pub(crate) fn caller(&self, user: &str) -> Arc<Caller> {
        if let Some((since, caller)) = self.remembered.lock().get(user)
            && since.elapsed() < GROUPS_LIFETIME
        {
            return caller.clone();
        }
        let groups = self.static_groups.get(user).cloned().unwrap_or_else(|| os_groups(user));
        let superuser = user == self.own_name || groups.contains(&self.supergroup);
        let caller = Arc::new(Caller { user: user.to_owned(), groups, superuser });
        let mut remembered = self.remembered.lock();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(user.to_owned(), (Instant::now(), caller.clone()));
        caller
    }
}

/// The local OS user at the other end of a connection. An HTTP handler takes it as an argument.
#[derive(Clone, Debug)]
pub struct Peer {
    address: SocketAddr,
    uid: u32,
    accounts: Arc<Accounts>,
}

fn denied(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::AccessControl, message)
}

impl Peer {
    pub(crate) fn identify(address: SocketAddr, local: SocketAddr, accounts: Arc<Accounts>) -> Result<Self> {
        let owner = socket_owner(address, local).about("cannot ask the kernel who is calling")?;
        match owner.filter(|_| address.ip().is_loopback()) {
            Some(uid) => Ok(Self { address, uid, accounts }),
            None => Err(denied(format!("{address} is not a process on this machine; dfs serves local users only"))),
        }
    }

    /// Where the connection comes from.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Whether this is the OS user that the server runs as.
    pub fn is_server_user(&self) -> bool {
        self.uid == self.accounts.own_uid
    }

    /// Whom the peer acts as. Only the server's own user may claim a name other than its own.
    pub fn caller(&self, claimed: Option<&str>) -> Result<Arc<Caller>> {
        let own = if self.is_server_user() { self.accounts.own_name.clone() } else { user_name(self.uid) };
        match claimed.filter(|name| !name.is_empty()).unwrap_or(&own) {
            name if name.len() > MAX_NAME_LEN || name.contains(char::is_control) => {
                Err(denied(format!("a user name has at most {MAX_NAME_LEN} bytes and no control characters")))
            }
            name if name == own || self.is_server_user() => Ok(self.accounts.caller(name)),
            name => Err(denied(format!(
                "OS user {own} may not act as {name}: only {} may choose a name. Unset HADOOP_USER_NAME or user.name",
                self.accounts.own_name
            ))),
        }
    }

    /// Refuses all but the cluster's own nodes, which run as the server's OS user.
    pub fn require_node(&self) -> Result<()> {
        match self.is_server_user() {
            true => Ok(()),
            false => Err(denied(format!("only the cluster's nodes, run by {}, may do this", self.accounts.own_name))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn peer(uid: u32) -> Peer {
        let config = Config::default().with("hadoop.user.group.static.mapping.overrides", "etl=a, supergroup;web=");
        Peer { address: "127.0.0.1:1".parse().unwrap(), uid, accounts: Arc::new(Accounts::new(&config).unwrap()) }
    }

    #[test]
    fn the_servers_user_may_act_under_any_name_with_that_names_rights() {
        let own = peer(uzers::get_effective_uid());
        assert!(own.caller(None).unwrap().superuser && own.require_node().is_ok());
        assert_eq!(*own.caller(Some("web")).unwrap(), Caller { user: "web".into(), groups: vec![], superuser: false });
        assert!(own.caller(Some("etl")).unwrap().superuser);
    }

    #[test]
    fn another_user_acts_only_as_itself() {
        let other = peer(54_321);
        assert_eq!(*other.caller(None).unwrap(), Caller { user: "54321".into(), groups: vec![], superuser: false });
        assert_eq!(other.caller(Some(&os_user())).unwrap_err().kind(), ErrorKind::AccessControl);
        assert_eq!(other.require_node().unwrap_err().kind(), ErrorKind::AccessControl);
    }
}
