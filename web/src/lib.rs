//! The HTTP face of a cluster: WebHDFS, the pages, the OpenAPI document, metrics and health.

mod monitoring;
mod openapi;
mod pages;
mod refusals;
mod webhdfs;

pub use monitoring::monitored;
pub use openapi::documented;
pub use pages::pages;
pub use webhdfs::routes;
