//! What a namenode needs around its log to be one of several: a way in, routes about the group, and a way out.

mod forward;
mod lobby;

use std::path::Path;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::routing::post;
use dfs_protocol::group::{self, Change, GroupReport, View};
use dfs_protocol::http::{FromNode, Superuser, User};
use dfs_protocol::{Config, Context, DataDir, Error, Guard, NodeId, Result};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use self::forward::forwarding;
pub use self::lobby::Lobby;
use crate::log::{self, Log, LogOptions, member_id};
use crate::{FORMAT, ROLE};

/// Some clients try each namenode only once, so a call outwaits an election before it is refused.
pub const HOLD: Duration = Duration::from_secs(3);

pub fn routes(log: Log, guard: Guard) -> OpenApiRouter {
    let routes = OpenApiRouter::new().route(group::VIEW, post(view)).routes(routes!(report, change));
    routes.with_state(log).merge(lobby::secret_route(guard).into())
}

/// The version of the caller's view, in a list of one; or null if it has no view yet.
type Known = Option<[Option<(u64, u64)>; 1]>;

async fn view(State(log): State<Log>, _: FromNode, Json(known): Json<Known>) -> Result<Json<View>> {
    let mut members = log.members();
    let _ = timeout(group::HOLD, members.wait_for(|members| Some([members.since]) != known)).await.map(drop);
    Ok(Json(View { speaker: log.member(), members: members.borrow().clone() }))
}

/// The namenodes, and which of them leads.
#[utoipa::path(get, path = group::NAMENODES, responses((status = 200, body = GroupReport)))]
async fn report(State(log): State<Log>, _: User) -> Result<Json<GroupReport>> {
    log.report().await.map(Json)
}

/// Adds a namenode to the group, or removes one.
#[utoipa::path(post, path = group::NAMENODES, request_body = Change, responses((status = 200)))]
async fn change(State(log): State<Log>, _: Superuser, Json(change): Json<Change>) -> Result<()> {
    match change {
        Change::Add(address) => log.add_member(checked(&address)?).await,
        Change::Remove(address) => log.remove_member(&address).await,
    }
}

/// An address goes into URLs, so it must be nothing more than `HOST:PORT`.
fn checked(address: &str) -> Result<&str> {
    let is_host =
        |host: &str| !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c));
    match address.rsplit_once(':') {
        Some((host, port)) if is_host(host) && port.parse::<u16>().is_ok_and(|port| port > 0) => Ok(address),
        _ => Err(Error::illegal(format!("{address:?} is not a namenode's HOST:PORT"))),
    }
}

/// Makes the stopped member in `dir` a group of one, after a majority is lost. Gives the number of its log's entries.
pub async fn go_alone(dir: &Path, config: &Config) -> Result<u64> {
    let no_metadata = || Error::illegal(format!("{} holds no namenode's metadata", dir.display()));
    if !dir.join("metadata").exists() {
        return Err(no_metadata());
    }
    let mut dir = DataDir::open(dir, ROLE, FORMAT)?;
    // A new id, so that the lost members can never count it as one of theirs.
    let (cluster, node) = (dir.cluster().ok_or_else(no_metadata)?, NodeId::random());
    let options = LogOptions::new(dir.path(), cluster, dir.node(), String::new(), config)?.founding(false);
    let entries = spawn_blocking(move || log::go_alone(&options, member_id(node))).await?;
    let entries = entries.about(format_args!("cannot recover {}", dir.path().display()))?;
    dir.join(cluster, node).map(|()| entries)
}
