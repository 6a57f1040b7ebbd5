//! Users and their groups, from the OS or from a static mapping.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{Config, Error, ErrorKind, Result};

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

impl Caller {
    /// Refuses everyone but a superuser.
    pub fn require_superuser(&self) -> Result<()> {
        if self.superuser { Ok(()) } else { Err(not_superuser(&self.user)) }
    }
}

/// The refusal of `user` where it takes a superuser, in Hadoop's words.
pub fn not_superuser(user: &str) -> Error {
    Error::new(ErrorKind::AccessControl, format!("Access denied for user {user}. Superuser privilege is required"))
}

/// The name of the OS user that this process runs as.
pub fn os_user() -> String {
    user_name(uzers::get_effective_uid())
}

/// A uid that has no name, as is common in containers, goes by its number.
pub(super) fn user_name(uid: u32) -> String {
    uzers::get_user_by_uid(uid).map_or_else(|| uid.to_string(), |user| user.name().to_string_lossy().into_owned())
}

/// Refuses what cannot be a user's name.
pub fn check_user_name(name: &str) -> Result<()> {
    if (1..=MAX_NAME_LEN).contains(&name.len()) && !name.contains(char::is_control) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::AccessControl,
        format!("a user name has 1 to {MAX_NAME_LEN} bytes and no control characters"),
    ))
}

fn os_groups(user: &str) -> Vec<String> {
    let groups = uzers::get_user_by_name(user).and_then(|user| user.groups()).unwrap_or_default();
    groups.iter().map(|group| group.name().to_string_lossy().into_owned()).collect()
}

/// What a server knows of users and their groups.
#[derive(Debug)]
pub(super) struct Accounts {
    pub own_uid: u32,
    pub own_name: String,
    supergroup: String,
    static_groups: HashMap<String, Vec<String>>,
    remembered: Mutex<HashMap<String, (Instant, Arc<Caller>)>>,
}

impl Accounts {
    pub(super) fn new(config: &Config) -> Result<Self> {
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
            supergroup: config.value("dfs.permissions.superusergroup")?,
            static_groups: static_groups.collect::<Result<_>>()?,
            remembered: Mutex::default(),
        })
    }

    /// The caller of that name, whose right to it has been checked.
    pub(super) fn caller(&self, user: &str) -> Result<Arc<Caller>> {
        if let Some((since, caller)) = self.remembered.lock().get(user)
            && since.elapsed() < GROUPS_LIFETIME
        {
            return Ok(caller.clone());
        }
        check_user_name(user)?;
        let groups = self.static_groups.get(user).cloned().unwrap_or_else(|| os_groups(user));
        let superuser = user == self.own_name || groups.contains(&self.supergroup);
        let caller = Arc::new(Caller { user: user.to_owned(), groups, superuser });
        let mut remembered = self.remembered.lock();
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(user.to_owned(), (Instant::now(), caller.clone()));
        Ok(caller)
    }
}
