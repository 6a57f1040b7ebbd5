//! What a path or URL typed by a user names.

use std::path::PathBuf;

use dfs_protocol::{Error, ErrorKind, Result};

/// A place on the local disk or on a cluster.
///
/// As with Hadoop's `Path`, the text is taken literally: `%20` is three characters.
///
/// ```
/// use dfs_client::Location;
///
/// assert_eq!(Location::parse("file:///tmp/a")?, Location::Local("/tmp/a".into()));
/// assert_eq!(Location::parse("logs/a")?, Location::Cluster { authority: None, path: "logs/a".into() });
/// # Ok::<(), dfs_client::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// A `file:` URL.
    Local(PathBuf),
    /// An `hdfs:` URL, or a bare path.
    Cluster {
        /// `HOST:PORT`, a list of those, or a nameservice; `None` for the default cluster.
        authority: Option<String>,
        /// Absolute, or relative to the working directory.
        path: String,
    },
}

impl Location {
    /// Reads a bare path, an `hdfs:` URL or a `file:` URL, and refuses any other scheme.
    pub fn parse(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Err(Error::new(ErrorKind::IllegalArgument, "Can not create a Path from an empty string"));
        }
        let Some((scheme, rest)) = split_scheme(text) else {
            return Ok(Self::Cluster { authority: None, path: text.to_owned() });
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", rest),
        };
        let path = if path.is_empty() { "/" } else { path };
        match (scheme.to_ascii_lowercase().as_str(), authority) {
            ("hdfs", _) => {
                Ok(Self::Cluster { authority: (!authority.is_empty()).then(|| authority.into()), path: path.into() })
            }
            ("file", "" | "localhost") => Ok(Self::Local(path.into())),
            ("file", _) => Err(Error::new(ErrorKind::IllegalArgument, format!("Wrong FS: {text}, expected: file:///"))),
            _ => Err(Error::new(ErrorKind::Unsupported, format!("No FileSystem for scheme \"{scheme}\""))),
        }
    }
}

fn split_scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once(':').filter(|(scheme, rest)| {
        rest.starts_with('/')
            && scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cluster(authority: Option<&str>, path: &str) -> Location {
        Location::Cluster { authority: authority.map(Into::into), path: path.into() }
    }

    #[test]
    fn urls_split_into_authority_and_literal_path() {
        assert_eq!(Location::parse("hdfs://a:1,b:2/x y%20?#").unwrap(), cluster(Some("a:1,b:2"), "/x y%20?#"));
        assert_eq!(Location::parse("hdfs://a:1").unwrap(), cluster(Some("a:1"), "/"));
        assert_eq!(Location::parse("hdfs:///x").unwrap(), cluster(None, "/x"));
        assert_eq!(Location::parse("/a:/b").unwrap(), cluster(None, "/a:/b"));
        assert_eq!(Location::parse("file:/x").unwrap(), Location::Local("/x".into()));
    }

    #[test]
    fn other_schemes_are_refused_by_name() {
        assert!(Location::parse("s3a://bucket/x").unwrap_err().to_string().contains("\"s3a\""));
        assert!(Location::parse("").is_err());
    }
}
