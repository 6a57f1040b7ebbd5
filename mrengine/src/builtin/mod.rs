//! The jobs that `dfs job run` knows. Each is written on the public API, and can be read as an example of it.

mod distcp;
mod flow;
mod grep;
mod secondarysort;
mod sort;
mod tera;
mod weblog;
mod wordcount;

use dfs_protocol::Error;
pub use wordcount::Words;

use crate::{Definition, JobArgs, streaming};

/// Every built-in job.
pub const ALL: &[Definition] = &[
    Definition::new("wordcount", wordcount::job),
    Definition::new("secondarysort", secondarysort::job),
    Definition::new("flow", flow::job),
    Definition::new("weblog", weblog::job),
    Definition::new("sort", sort::job),
    Definition::new("grep", grep::job).with_arguments(grep::USAGE, grep::arguments),
    Definition::new("teragen", tera::generate::job).with_arguments("ROWS OUTPUT", JobArgs::parse),
    Definition::new("terasort", tera::sort),
    Definition::new("teravalidate", tera::validate::job),
    distcp::DISTCP,
    streaming::STREAMING,
];

/// The built-in job called `name`.
pub fn require(name: &str) -> dfs_protocol::Result<&'static Definition> {
    ALL.iter().find(|job| job.name == name).ok_or_else(|| {
        let names: Vec<&str> = ALL.iter().map(|job| job.name).collect();
        Error::illegal(format!("there is no built-in job {name:?}; the jobs are {}", names.join(", ")))
    })
}
