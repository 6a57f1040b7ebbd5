//! Whom a client says it is, how it proves that, and which servers it trusts.

use std::path::PathBuf;
use std::{env, fmt};

use super::token::{self, Identifier, KIND};
use super::{Guard, os_user};
use crate::proto::Token;
use crate::tls::Tls;
use crate::{Result, resolve};

/// What a client shows to a cluster.
#[derive(Clone)]
pub struct Credentials {
    /// Whom it acts as.
    pub user: String,
    proof: Proof,
    tls: Option<Tls>,
    /// Read by [`for_cluster`](Self::for_cluster), as is `ca_file`.
    token_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
}

#[derive(Clone)]
enum Proof {
    /// Only the name, which the server checks against the owner of the socket.
    Name,
    Token(Token),
    /// The cluster's secret. Unless it is `named`, the caller is the superuser, whatever the server calls it.
    Node {
        guard: Guard,
        named: bool,
    },
}

impl Credentials {
    /// The named user, with no token.
    pub fn user(name: impl Into<String>) -> Self {
        Self { user: name.into(), proof: Proof::Name, tls: None, token_file: None, ca_file: None }
    }

    /// The owner of the cluster's token in `$HADOOP_TOKEN_FILE_LOCATION`, or else `$HADOOP_USER_NAME`, or else the OS
    /// user of this process. With `$DFS_TLS_CA`, every connection uses TLS and trusts the certificates in that file.
    pub fn from_env() -> Self {
        let file = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let user = env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty()).unwrap_or_else(os_user);
        Self { token_file: file("HADOOP_TOKEN_FILE_LOCATION"), ca_file: file("DFS_TLS_CA"), ..Self::user(user) }
    }

    /// These credentials, showing `token` instead. [`Token::from_url`] reads what `dfs token create` prints.
    #[must_use]
    pub fn with_token(self, token: Token) -> Self {
        let user = Identifier::decode(&token.identifier).map_or(self.user, |identifier| identifier.user);
        Self { user, proof: Proof::Token(token), token_file: None, ..self }
    }

    /// These credentials, for use over TLS only.
    #[must_use]
    pub fn with_tls(self, tls: Tls) -> Self {
        Self { tls: Some(tls), ca_file: None, ..self }
    }

    pub(super) fn node(guard: Guard) -> Self {
        let (tls, user) = (guard.tls().map(|tls| tls.client.clone()), guard.accounts().own_name.clone());
        Self { tls, proof: Proof::Node { guard, named: false }, ..Self::user(user) }
    }

    /// The same proof under another name, which only a node or the server's OS user is granted. A token keeps its owner.
    #[must_use]
    pub fn as_user(&self, name: &str) -> Self {
        let proof = match &self.proof {
            Proof::Name => Proof::Name,
            Proof::Token(_) => return self.clone(),
            Proof::Node { guard, .. } => Proof::Node { guard: guard.clone(), named: true },
        };
        Self { user: name.to_owned(), proof, ..self.clone() }
    }

    /// Reads the files that the environment names, and picks the token of the cluster that goes by `names`: each
    /// `HOST:PORT`, and its nameservice. A token for any other name is not shown, so no other cluster learns it.
    pub fn for_cluster(mut self, names: &[&str]) -> Result<Self> {
        if let Some(file) = self.ca_file.take() {
            self.tls = Some(Tls::trusting(&file)?);
        }
        let tokens = self.token_file.take().map_or(Ok(Vec::new()), |file| Token::read_file(&file))?;
        let find = |name: &str| {
            let service = token::service("hdfs", name);
            tokens.iter().find(|token| token.kind == KIND && token.service.eq_ignore_ascii_case(&service))
        };
        let by_address = || names.iter().find_map(|name| find(&resolve(name).ok()?.to_string()));
        Ok(match tokens.first().and_then(|_| names.iter().copied().find_map(find).or_else(by_address)) {
            Some(token) => self.with_token(token.clone()),
            None => self,
        })
    }

    /// How it secures its connections, if it does.
    pub fn tls(&self) -> Option<&Tls> {
        self.tls.as_ref()
    }

    /// The token to open an RPC connection with.
    pub(crate) fn rpc_token(&self) -> Option<Token> {
        match &self.proof {
            Proof::Node { guard, named } => guard.vouch(if *named { &self.user } else { "" }),
            _ => self.token().cloned(),
        }
    }

    /// HDFS without block tokens hands out empty ones, which count as none.
    pub(crate) fn token(&self) -> Option<&Token> {
        match &self.proof {
            Proof::Token(token) if !token.identifier.is_empty() => Some(token),
            _ => None,
        }
    }

    /// The name that an HTTP request must claim.
    pub(crate) fn claim(&self) -> Option<&str> {
        matches!(self.proof, Proof::Name | Proof::Node { named: true, .. }).then_some(self.user.as_str())
    }

    /// The guard of the node that these belong to.
    pub(crate) fn guard(&self) -> Option<&Guard> {
        match &self.proof {
            Proof::Node { guard, .. } => Some(guard),
            _ => None,
        }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").field("user", &self.user).finish_non_exhaustive()
    }
}
