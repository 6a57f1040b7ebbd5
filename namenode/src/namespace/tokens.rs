//! The tokens that have been issued and not revoked. Their passwords are derived from the secret, and not stored.

use dfs_protocol::token::Grant;
use dfs_protocol::{Error, ErrorKind, Result};

use super::command::StoredToken;
use super::edit::Edit;
use super::rows::Key;
use super::{Namespace, Reply};

const MAX_TOKENS: usize = 100_000;

impl From<&StoredToken> for Grant {
    fn from(token: &StoredToken) -> Self {
        let StoredToken { id, user, issued, expires, jobs } = token.clone();
        Self { id, user, issued, expires, jobs }
    }
}

impl Namespace {
    pub fn token(&self, id: u32) -> Result<Grant> {
        self.tokens.get(&id).map(Grant::from).ok_or_else(|| no_such_token(id))
    }

    pub fn tokens(&self) -> impl Iterator<Item = Grant> {
        self.tokens.values().map(Grant::from)
    }
}

fn no_such_token(id: u32) -> Error {
    Error::new(ErrorKind::NotFound, format!("no token has the id {id}"))
}

impl Edit<'_> {
    pub(super) fn issue_token(&mut self, token: &StoredToken) -> Result<Reply> {
        if self.ns.tokens.contains_key(&token.id) {
            return Err(Error::new(ErrorKind::Retriable, "the token's id is taken; try again"));
        }
        if self.ns.tokens.len() >= MAX_TOKENS {
            return Err(Error::illegal(format!("a cluster has at most {MAX_TOKENS} tokens; revoke the expired ones")));
        }
        self.ns.tokens.insert(token.id, token.clone());
        Ok(self.token_changed(token.id))
    }

    pub(super) fn renew_token(&mut self, &StoredToken { id, expires, .. }: &StoredToken) -> Result<Reply> {
        self.ns.tokens.get_mut(&id).ok_or_else(|| no_such_token(id))?.expires = expires;
        Ok(self.token_changed(id))
    }

    pub(super) fn revoke_token(&mut self, id: u32) -> Result<Reply> {
        self.ns.tokens.remove(&id).ok_or_else(|| no_such_token(id))?;
        Ok(self.token_changed(id))
    }

    fn token_changed(&mut self, id: u32) -> Reply {
        self.touch(Key::Token(id));
        Reply::Done
    }
}
