//! The ways a command goes wrong, and Hadoop's wording for the common ones.

use std::fmt::Display;
use std::io;

use dfs_client::{Error, ErrorKind};

pub const NOT_FOUND: &str = "No such file or directory";
pub const EXISTS: &str = "File exists";
pub const IS_DIRECTORY: &str = "Is a directory";
pub const NOT_DIRECTORY: &str = "Is not a directory";

pub type Outcome<T = ()> = Result<T, Failure>;

/// Split by what the shell does next.
#[derive(Debug)]
pub enum Failure {
    /// The command line is wrong: print the usage and stop.
    Usage(String),
    /// One path failed: say so and go on with the next.
    Error(Error),
    /// Stdout takes no more: stop.
    Output(io::Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub fn misuse(problem: impl Into<String>) -> Failure {
    Failure::Usage(problem.into())
}

/// An error in Hadoop's form: `` `path': cause ``.
pub fn path_error(shown: &str, cause: impl Display) -> Error {
    Error::io(format!("`{shown}': {cause}"))
}

/// The refusal of something that needs a feature which dfs lacks.
pub fn unsupported(feature: &str) -> Failure {
    Error::new(ErrorKind::Unsupported, format!("dfs does not support {feature}")).into()
}
