//! `/api/v1/openapi.json`: the operations that the handlers declare, and what holds for all of them.

use axum::routing::get;
use axum::{Json, Router};
use dfs_protocol::http::ErrorBody;
use utoipa::OpenApi;
use utoipa::openapi::path::Operation;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, RefOr, Response};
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
    for (path, item) in &mut document.paths.paths {
        let methods =
            [("get", &mut item.get), ("post", &mut item.post), ("put", &mut item.put), ("delete", &mut item.delete)];
        for (method, operation) in methods {
            operation.iter_mut().for_each(|operation| complete(operation, method, path));
        }
    }
    router.route("/api/v1/openapi.json", get(Json(document)))
}

/// Adds what OpenAPI requires and the handlers leave out.
fn complete(operation: &mut Operation, method: &str, path: &str) {
    // The names of handlers repeat from crate to crate, and an id must not.
    let words = path.trim_start_matches("/api/v1").replace(['/', '-'], "_").replace(['{', '}'], "");
    operation.operation_id = Some(format!("{method}{words}"));
    for response in operation.responses.responses.values_mut() {
        if let RefOr::T(response) = response {
            response.description = "Success.".to_owned();
        }
    }
    let error = Content::new(Some(Ref::from_schema_name("Error")));
    let refusal = Response::builder().description("The cause of a failure.").content("application/json", error);
    operation.responses.responses.insert("default".to_owned(), refusal.build().into());
}
