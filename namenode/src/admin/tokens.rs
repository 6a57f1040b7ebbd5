//! Creates, lists, renews and revokes tokens, and tells the listener which are still good.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use dfs_protocol::http::{Page, Paging, Superuser, User};
use dfs_protocol::token::{Application, Grant, Issued, Lifetime, ROUTE};
use dfs_protocol::{Caller, Error, Guard, Result, TokenRegistry, check_user_name, now_ms};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::log::Log;
use crate::namespace::Command;
use crate::namespace::command::{Op, StoredToken};

const MAX_TTL_DAYS: u64 = 36_500;

pub struct Tokens {
    pub log: Log,
    pub guard: Guard,
    /// Each `HOST:PORT` at which clients may know this namenode.
    pub names: Vec<String>,
}

impl TokenRegistry for Tokens {
    fn grant(&self, id: u32) -> Option<Grant> {
        self.log.local(|namespace| namespace.token(id).ok())
    }

    fn leads(&self) -> bool {
        self.log.leads()
    }
}

impl Tokens {
    /// The guard judges tokens for as long as these routes last.
    pub fn routes(self) -> OpenApiRouter {
        let tokens = Arc::new(self);
        tokens.guard.consult(Arc::<Self>::downgrade(&tokens));
        OpenApiRouter::new()
            .routes(routes!(list, create))
            .routes(routes!(revoke))
            .routes(routes!(renew))
            .with_state(tokens)
    }

    /// Safe mode does not stop this: a token that has leaked must be revocable at any time.
    async fn change(&self, caller: &Caller, op: Op) -> Result<()> {
        self.log.propose(Command::new(caller, op, now_ms())).await.map(drop)
    }
}

type Shared = State<Arc<Tokens>>;

fn expiry(Lifetime { ttl_ms }: Lifetime) -> Result<u64> {
    match (1..=MAX_TTL_DAYS * 86_400_000).contains(&ttl_ms) {
        true => Ok(now_ms() + ttl_ms),
        false => Err(Error::illegal(format!("a token lasts from 1 ms to {MAX_TTL_DAYS} days"))),
    }
}

/// Makes a token.
#[utoipa::path(post, path = ROUTE, request_body = Application, responses((status = 201, body = Issued)))]
async fn create(
    State(tokens): Shared,
    Superuser(caller): Superuser,
    Json(Application { user, jobs, lifetime }): Json<Application>,
) -> Result<(StatusCode, Json<Issued>)> {
    check_user_name(&user).map_err(|error| Error::illegal(error.message()))?;
    // Java reads the id as a signed number.
    let token = StoredToken { id: fastrand::u32(1..1 << 31), user, issued: now_ms(), expires: expiry(lifetime)?, jobs };
    let grant = Grant::from(&token);
    tokens.change(&caller, Op::IssueToken(token)).await?;
    let token = tokens.guard.issue(grant.clone())?.to_url();
    let mut services = tokens.names.clone();
    if !tokens.log.is_alone() {
        services.extend(tokens.log.members().borrow().list.iter().map(|member| member.address.clone()));
    }
    services.push(dfs_protocol::group::NAMESERVICE.to_owned());
    Ok((StatusCode::CREATED, Json(Issued { grant, token, services })))
}

/// Lists the caller's tokens, in order of id. The superuser sees everyone's.
#[utoipa::path(get, path = ROUTE, params(Paging), responses((status = 200, body = Page<Grant>)))]
async fn list(State(tokens): Shared, User(caller): User, Query(paging): Query<Paging>) -> Result<Json<Page<Grant>>> {
    let visible = |grant: &Grant| caller.superuser || grant.user == caller.user;
    let page =
        tokens.log.read(|namespace| paging.page(namespace.tokens().filter(visible).map(|it| (it.id, it)), u32::gt));
    page.await?.map(Json)
}

/// Sets when a token expires. Not for the holder, or a stolen token would never expire.
#[utoipa::path(
    post, path = "/api/v1/tokens/{id}/renew", params(("id" = u32, Path)), request_body = Lifetime,
    responses((status = 200, body = Grant)),
)]
async fn renew(
    State(tokens): Shared,
    Superuser(caller): Superuser,
    Path(id): Path<u32>,
    Json(lifetime): Json<Lifetime>,
) -> Result<Json<Grant>> {
    tokens
        .change(&caller, Op::RenewToken(StoredToken { id, expires: expiry(lifetime)?, ..Default::default() }))
        .await?;
    tokens.log.read(|namespace| namespace.token(id)).await?.map(Json)
}

/// Voids a token.
#[utoipa::path(delete, path = "/api/v1/tokens/{id}", params(("id" = u32, Path)), responses((status = 200)))]
async fn revoke(State(tokens): Shared, User(caller): User, Path(id): Path<u32>) -> Result<()> {
    if !tokens.log.read(|namespace| namespace.token(id).is_ok_and(|grant| grant.user == caller.user)).await? {
        caller.require_superuser()?;
    }
    tokens.change(&caller, Op::RevokeToken(id)).await
}
