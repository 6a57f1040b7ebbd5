//! The HTTP routes that operators call.

mod backup;
mod fsck;
mod health;
mod metrics;
mod overview;
mod report;
mod tokens;

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use dfs_protocol::admin::{self, Balanced, Balancing, Decision, Finding, FsckQuery, NodeFilter, NodeReport, Report};
use dfs_protocol::http::{Page, Paging, Superuser, User};
use dfs_protocol::{Error, ErrorKind, Result};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use self::backup::{restore, verify_backup};
use self::overview::{Overview, Readings};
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
    pub readings: Readings,
}

impl Admin {
    pub fn routes(self: Arc<Self>) -> OpenApiRouter {
        OpenApiRouter::new()
            .routes(routes!(cluster))
            .routes(routes!(fsck))
            .routes(routes!(report))
            .routes(routes!(datanodes, decide))
            .routes(routes!(balance))
            .routes(routes!(backup))
            .routes(routes!(discard_newer))
            .with_state(self)
    }
}

type Shared = State<Arc<Admin>>;

/// The cluster at a glance.
#[utoipa::path(get, path = "/api/v1/cluster", responses((status = 200, body = Overview)))]
async fn cluster(State(admin): Shared, _: User) -> Result<Json<Overview>> {
    admin.overview().await.map(Json)
}

/// Checks the blocks under a path. Each line of the answer is one finding.
#[utoipa::path(
    get, path = admin::FSCK, params(FsckQuery),
    responses((status = 200, body = Finding, content_type = "application/x-ndjson")),
)]
async fn fsck(State(admin): Shared, User(caller): User, Query(query): Query<FsckQuery>) -> Result<Response> {
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], admin.fsck(&caller, query).await?).into_response())
}

/// Counts every block, and lists the datanodes.
#[utoipa::path(get, path = admin::REPORT, responses((status = 200, body = Report)))]
async fn report(State(admin): Shared, _: Superuser) -> Result<Json<Report>> {
    admin.report().await.map(Json)
}

/// Lists the datanodes, in order of address.
#[utoipa::path(
    get, path = admin::DATANODES, params(NodeFilter, Paging), responses((status = 200, body = Page<NodeReport>)),
)]
async fn datanodes(
    State(admin): Shared,
    _: User,
    Query(filter): Query<NodeFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<NodeReport>>> {
    let nodes = admin.datanodes().await?.into_iter().filter(|node| filter.admits(node));
    // The slash sorts before every digit, so these keys are in the order of the nodes.
    paging.page(nodes.map(|node| (format!("{}/{}", node.address, node.id), node)), String::gt).map(Json)
}

/// Decommissions, recommissions or forgets a datanode.
#[utoipa::path(post, path = admin::DATANODES, request_body = Decision, responses((status = 200)))]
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

/// Moves replicas until each datanode holds its share. Closing the connection stops it.
#[utoipa::path(post, path = admin::BALANCE, request_body = Balancing, responses((status = 200, body = Balanced)))]
async fn balance(State(admin): Shared, _: Superuser, Json(it): Json<Balancing>) -> Result<Json<Balanced>> {
    if !(1.0..=100.0).contains(&it.threshold) {
        return Err(Error::illegal(format!("the threshold is a percentage from 1 to 100, not {}", it.threshold)));
    }
    if admin.clients.in_safe_mode() {
        return Err(Error::new(ErrorKind::SafeMode, "no replica is moved in safe mode"));
    }
    admin.repair.balance(it.threshold / 100.0).await.map(Json)
}

/// Gives an image of the metadata.
#[utoipa::path(post, path = admin::BACKUP, responses((status = 200, content_type = "application/octet-stream")))]
async fn backup(State(admin): Shared, _: Superuser) -> Result<Response> {
    let image = Body::from_stream(admin.log.image().await?.pieces()?);
    Ok(([(CONTENT_TYPE, "application/octet-stream")], image).into_response())
}

/// After a restore, deletes the replicas written since the backup, and gives their number.
#[utoipa::path(
    post, path = admin::DISCARD_NEWER,
    responses((status = 200, body = usize, content_type = "application/json")),
)]
async fn discard_newer(State(admin): Shared, _: Superuser) -> Result<Json<usize>> {
    admin.log.read(|_| Json(admin.cluster.state().discard_foreign())).await
}
