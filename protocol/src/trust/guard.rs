//! All that a node needs to tell who is calling, and to prove itself to others.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use parking_lot::{Mutex, RwLock};
use subtle::ConstantTimeEq;

use super::audit::{Audit, Line};
use super::caller::Accounts;
use super::node_proof::CLOCK_SLACK_MS;
use super::token::{self, Grant, Identifier, KIND, NEVER, Origin};
use super::{Credentials, Secret};
use crate::proto::Token;
use crate::tls::ServerTls;
use crate::{Config, Error, ErrorKind, Result, now_ms};

/// How a node is told to trust.
#[derive(Debug, Default)]
pub struct GuardOptions {
    /// Holds the cluster's secret. Without it a namenode keeps its own, and a datanode asks a namenode on its machine.
    pub secret_file: Option<PathBuf>,
    pub tls: Option<ServerTls>,
    /// Whether to believe any name that a caller gives, for files only.
    pub believe_names: bool,
}

/// The namenode's record of the tokens that it has issued.
pub trait TokenRegistry: Send + Sync {
    /// The grant with that id, as far as this namenode knows.
    fn grant(&self, id: u32) -> Option<Grant>;

    /// Whether it leads, and so knows them all.
    fn leads(&self) -> bool;
}

/// A node's accounts, secret, certificate and audit log. Clones share them.
#[derive(Clone)]
pub struct Guard(Arc<Shared>);

struct Shared {
    accounts: Accounts,
    secret: RwLock<Option<Secret>>,
    options: GuardOptions,
    registry: RwLock<Option<Weak<dyn TokenRegistry>>>,
    /// The issue time and id of each running job's token.
    loans: Mutex<HashSet<(u64, u32)>>,
    audit: OnceLock<Arc<Audit>>,
}

/// A token with which one job's tasks act as its submitter. It is void once this is dropped.
pub struct Loan {
    guard: Guard,
    key: (u64, u32),
    pub token: Token,
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.guard.0.loans.lock().remove(&self.key);
    }
}

impl Guard {
    /// Reads the secret file, if there is one.
    pub fn new(config: &Config, options: GuardOptions) -> Result<Self> {
        let secret = RwLock::new(options.secret_file.as_deref().map(Secret::load).transpose()?);
        let (registry, loans, audit) = Default::default();
        Ok(Self(Arc::new(Shared { accounts: Accounts::new(config)?, secret, options, registry, loans, audit })))
    }

    /// The cluster's secret, once this node has it.
    pub fn secret(&self) -> Option<Secret> {
        self.0.secret.read().clone()
    }

    /// Whether the operator named the secret, so that no other will do.
    pub fn secret_was_given(&self) -> bool {
        self.0.options.secret_file.is_some()
    }

    /// Takes `secret` for the cluster's, unless the operator named one.
    pub fn adopt(&self, secret: Secret) {
        if !self.secret_was_given() {
            *self.0.secret.write() = Some(secret);
        }
    }

    /// The secret that the operator named, or else the one in `file`, which is made if need be.
    pub fn secret_or_create(&self, file: &Path) -> Result<Secret> {
        if !self.secret_was_given() {
            self.adopt(Secret::load_or_create(file)?);
        }
        self.known_secret()
    }

    /// Makes this a namenode's guard, which can judge users' tokens.
    pub fn consult(&self, registry: Weak<dyn TokenRegistry>) {
        *self.0.registry.write() = Some(registry);
    }

    /// Starts recording who changes or opens what.
    pub fn audit_to(&self, file: PathBuf, config: &Config) -> Result<()> {
        if let Some(audit) = Audit::open(file, config)? {
            self.0.audit.set(audit).ok();
        }
        Ok(())
    }

    /// Writes out what the audit log still holds in memory.
    pub fn flush_audit(&self) {
        self.0.audit.get().inspect(|audit| audit.flush());
    }

    /// What this node shows when it calls another. It acts as the superuser.
    pub fn credentials(&self) -> Credentials {
        Credentials::node(self.clone())
    }

    /// This node's certificate, if it has one.
    pub fn tls(&self) -> Option<&ServerTls> {
        self.0.options.tls.as_ref()
    }

    /// The token that goes with `grant`.
    pub fn issue(&self, Grant { id, user, issued, .. }: Grant) -> Result<Token> {
        self.sign(&Identifier { user, job: String::new(), issued, last_date: NEVER, id, origin: Origin::Grant })
    }

    /// A token for the tasks of `user`'s job.
    pub fn lend(&self, user: &str, job: &str) -> Result<Loan> {
        let key @ (issued, id) = (now_ms(), fastrand::u32(..1 << 31));
        let (user, job) = (user.to_owned(), job.to_owned());
        let token = self.sign(&Identifier { user, job, issued, last_date: NEVER, id, origin: Origin::Job })?;
        self.0.loans.lock().insert(key);
        Ok(Loan { guard: self.clone(), key, token })
    }

    /// A token with which this node opens one RPC connection as `user`, or with no name as the superuser.
    pub(super) fn vouch(&self, user: &str) -> Option<Token> {
        let (user, job, issued) = (user.to_owned(), String::new(), now_ms());
        let last_date = issued + CLOCK_SLACK_MS;
        self.sign(&Identifier { user, job, issued, last_date, id: 0, origin: Origin::Node }).ok()
    }

    fn sign(&self, identifier: &Identifier) -> Result<Token> {
        let identifier = identifier.encode();
        Ok(Token { password: self.password(&identifier)?, identifier, kind: KIND.to_owned(), service: String::new() })
    }

    /// The password of the token with that identifier.
    pub(crate) fn password(&self, identifier: &[u8]) -> Result<Vec<u8>> {
        Ok(self.known_secret()?.sign("delegation token", identifier).to_vec())
    }

    /// Refuses a token that was not signed with this cluster's secret.
    pub(super) fn check_signature(&self, token: &Token) -> Result<()> {
        bool::from(self.password(&token.identifier)?.ct_eq(&token.password)).then_some(()).ok_or_else(token::foreign)
    }

    /// Refuses a genuine token that is no longer good. Otherwise says whether it may run jobs.
    pub(super) fn check_standing(&self, token: &Identifier) -> Result<bool> {
        let Some(registry) = self.0.registry.read().clone() else {
            return Err(Error::new(ErrorKind::AccessControl, "a datanode takes no user's token; ask the namenode"));
        };
        let registry = registry.upgrade();
        let cause = match token.origin {
            Origin::Job if self.0.loans.lock().contains(&(token.issued, token.id)) => return Ok(false),
            Origin::Job => "belongs to a job that has ended",
            _ => match registry.as_ref().and_then(|registry| registry.grant(token.id)) {
                Some(grant) if (grant.issued, &grant.user) != (token.issued, &token.user) => "has been revoked",
                Some(grant) if now_ms() < grant.expires => return Ok(grant.jobs),
                Some(_) => "has expired",
                None => "has been revoked",
            },
        };
        match registry.is_some_and(|registry| registry.leads()) {
            true => Err(token::invalid(cause)),
            false => Err(Error::new(ErrorKind::Standby, "this namenode does not lead, so it cannot judge the token")),
        }
    }

    fn known_secret(&self) -> Result<Secret> {
        self.secret().ok_or_else(|| Error::new(ErrorKind::Retriable, "this node has not reached its cluster yet"))
    }

    pub(super) fn accounts(&self) -> &Accounts {
        &self.0.accounts
    }

    /// Whether it can tell a good user's token from a revoked one, as only a namenode can.
    pub(crate) fn judges_tokens(&self) -> bool {
        self.0.registry.read().is_some()
    }

    pub(super) fn believes_names(&self) -> bool {
        self.0.options.believe_names
    }

    pub(super) fn audits_a_bad_token(&self) -> bool {
        self.0.audit.get().is_some_and(|audit| audit.takes_a_bad_token(Instant::now()))
    }

    pub(super) fn record<'a>(&self, line: impl FnOnce() -> Line<'a>) {
        self.0.audit.get().inspect(|audit| audit.record(&line()));
    }
}

impl Default for Guard {
    /// The guard of a node with default settings, and no secret yet.
    fn default() -> Self {
        Self::new(&Config::default(), GuardOptions::default()).expect("there is nothing to read")
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Guard(..)")
    }
}
