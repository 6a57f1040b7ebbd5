//! The paths that a call is about, read alike from every method, for the audit log and the reserved folder.

use prost::Message;

use super::Call;
use crate::trust::Event;
use crate::{Caller, Error, ErrorKind, Peer, Result};

/// The calls that change or open something. Those that carry a write on, such as `addBlock`, are left out.
const AUDITED: [&str; 23] = [
    "create",
    "getBlockLocations",
    "mkdirs",
    "delete",
    "rename",
    "rename2",
    "concat",
    "append",
    "truncate",
    "getLocatedFileInfo",
    "recoverLease",
    "setReplication",
    "setPermission",
    "setOwner",
    "setTimes",
    "setAcl",
    "modifyAclEntries",
    "removeAclEntries",
    "removeDefaultAcl",
    "removeAcl",
    "setXAttr",
    "removeXAttr",
    "setSafeMode",
];
/// No path that the namespace takes is longer, so a longer one is logged only this far.
const MAX_LOGGED: usize = 32 << 10;

/// Every method that takes a path has it first.
#[derive(Message)]
struct OnePath {
    #[prost(string, tag = "1")]
    path: String,
}

#[derive(Message)]
struct Paths {
    #[prost(string, tag = "1")]
    path: String,
    #[prost(string, repeated, tag = "2")]
    others: Vec<String>,
}

pub(super) struct Subject {
    audited: Option<&'static str>,
    paths: Paths,
}

impl Subject {
    pub fn of(call: &Call, peer: &Peer) -> Self {
        let (audited, body) = (AUDITED.into_iter().find(|name| *name == call.method), &call.body[..]);
        let paths = match audited {
            Some("rename" | "rename2" | "concat") => Paths::decode(body),
            None if !peer.is_believed() => Ok(Paths::default()),
            _ => OnePath::decode(body).map(|OnePath { path }| Paths { path, others: Vec::new() }),
        };
        Self { audited, paths: paths.unwrap_or_default() }
    }

    pub fn check(&self, peer: &Peer, call: &Call) -> Result<()> {
        if peer.is_believed() && matches!(call.method.as_str(), "setSafeMode" | "listOpenFiles") {
            return Err(Error::new(
                ErrorKind::AccessControl,
                "--auth trust is for files only; this call needs a token",
            ));
        }
        peer.check_path(&call.caller, &self.paths.path, self.audited == Some("rename"))?;
        self.paths.others.iter().try_for_each(|path| peer.check_path(&call.caller, path, false))
    }

    pub fn is_audited(&self) -> bool {
        self.audited.is_some()
    }

    pub fn record(&self, peer: &Peer, caller: &Caller, outcome: &Result<Vec<u8>>) {
        let op = self.audited.unwrap_or_default();
        let result: &str = match outcome {
            Err(error) if error.kind() == ErrorKind::Standby => return,
            Err(error) => &format!("{:?}", error.kind()),
            // The encoding of the `false` by which these say that they did nothing.
            Ok(reply) if *reply == [8, 0] && matches!(op, "delete" | "rename" | "setReplication") => "false",
            Ok(_) => "ok",
        };
        let path = &self.paths.path[..self.paths.path.floor_char_boundary(MAX_LOGGED)];
        peer.record(&Event { user: &caller.user, op, path, other_paths: &self.paths.others, result });
    }
}
