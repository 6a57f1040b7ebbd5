//! The HTTP routes that operators call.

mod backup;
mod fsck;
mod health;
mod report;
mod tokens;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use dfs_protocol::admin::{self, Balanced, Balancing, Decision, FsckQuery, NodeReport, Report};
use dfs_protocol::http::{Superuser, User};
use dfs_protocol::{Error, ErrorKind, Result};

pub use self::backup::{restore, verify_backup};
pub(crate) use self::report::count_blocks;
pub use self::tokens::Tokens;
use crate::cluster::Cluster;
use crate::log::Log;
use crate::repair::Repair;
use crate::rpc::ClientService;

/// The parts of a namenode that its operators' routes use.
pub struct Admin {
    pub log: Log,
    pub cluster: Cluster,
    pub repair: Arc<Repair>,
    pub clients: Arc<ClientService>,
    /// This namenode's `HOST:PORT`.
    pub address: String,
}

impl Admin {
    pub fn routes(self) -> Router {
        Router::new()
            .route(admin::FSCK, get(fsck))
            .route(admin::REPORT, get(report))
            .route(admin::DATANODES, get(datanodes).post(decide))
            .route(admin::BALANCE, post(balance))
            .route(admin::BACKUP, post(backup))
            .route(admin::DISCARD_NEWER, post(discard_newer))
            .with_state(Arc::new(self))
    }
}

type Shared = State<Arc<Admin>>;

async fn fsck(State(admin): Shared, User(caller): User, Query(query): Query<FsckQuery>) -> Result<Body> {
    admin.fsck(&caller, query).await
}

async fn report(State(admin): Shared, _: Superuser) -> Result<Json<Report>> {
    admin.report().await.map(Json)
}

async fn datanodes(State(admin): Shared, _: Superuser) -> Result<Json<Vec<NodeReport>>> {
    admin.datanodes().await.map(Json)
}

async fn decide(State(admin): Shared, _: Superuser, Json(decision): Json<Decision>) -> Result<()> {
    let (Decision::Decommission(id) | Decision::Recommission(id) | Decision::Forget(id)) = decision;
    if !admin.datanodes().await?.iter().any(|node| node.id == id) {
        return Err(Error::illegal(format!("no datanode has the id {id}")));
    }
    match decision {
        Decision::Decommission(_) => admin.repair.decommission(id).await,
        Decision::Recommission(_) => admin.repair.recommission(id).await,
        Decision::Forget(_) => admin.repair.forget(id).await,
    }
}

async fn balance(State(admin): Shared, _: Superuser, Json(it): Json<Balancing>) -> Result<Json<Balanced>> {
    if !(1.0..=100.0).contains(&it.threshold) {
        return Err(Error::illegal(format!("the threshold is a percentage from 1 to 100, not {}", it.threshold)));
    }
    if admin.clients.in_safe_mode() {
        return Err(Error::new(ErrorKind::SafeMode, "no replica is moved in safe mode"));
    }
    admin.repair.balance(it.threshold / 100.0).await.map(Json)
}

async fn backup(State(admin): Shared, _: Superuser) -> Result<Body> {
    backup::body(&admin.log.image().await?)
}

async fn discard_newer(State(admin): Shared, _: Superuser) -> Result<Json<usize>> {
    admin.log.read(|_| Json(admin.cluster.state().discard_foreign())).await
}
