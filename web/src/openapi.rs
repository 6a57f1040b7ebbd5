//! `/api/v1/openapi.json`: the operations that the handlers declare, and what holds for all of them.

use axum::routing::get;
use axum::{Json, Router};
use dfs_protocol::http::ErrorBody;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, Response};
use utoipa_axum::router::OpenApiRouter;

#[derive(OpenApi)]
#[openapi(
    info(title = "dfs", description = "Jobs and administration. Files are under /webhdfs/v1, as in Hadoop."),
    components(schemas(ErrorBody)),
    security((), ("token" = [])),
)]
struct Outline;

/// The routes of `api`, and one that describes them.
pub fn documented(api: OpenApiRouter) -> Router {
    let (router, mut document) = OpenApiRouter::with_openapi(Outline::openapi()).merge(api).split_for_parts();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    let error = Content::new(Some(Ref::from_schema_name("Error")));
    let refusal = Response::builder().description("The cause of a failure.").content("application/json", error).build();
    let paths = document.paths.paths.values_mut();
    for operation in paths.flat_map(|it| [&mut it.get, &mut it.post, &mut it.put, &mut it.delete]).flatten() {
        operation.responses.responses.insert("default".to_owned(), refusal.clone().into());
    }
    router.route("/api/v1/openapi.json", get(Json(document)))
}
