//! From the words of a command line to places: URLs, relative paths and globs.

use std::path::Path;

use dfs_client::{Error, ErrorKind, Location, Result, glob, path};

use super::{Entry, Place, Store, local};
use crate::shell::failure::{Failure, NOT_FOUND, Outcome, misuse, path_error};
use crate::shell::session::Shell;

/// A place, and what is there.
pub enum Operand {
    Found(Entry),
    Missing(Place),
}

impl Operand {
    pub fn place(&self) -> &Place {
        match self {
            Self::Found(entry) => &entry.place,
            Self::Missing(place) => place,
        }
    }

    pub fn entry(&self) -> Option<&Entry> {
        match self {
            Self::Found(entry) => Some(entry),
            Self::Missing(_) => None,
        }
    }

    pub fn existing(self) -> Result<Entry> {
        match self {
            Self::Found(entry) => Ok(entry),
            Self::Missing(place) => Err(place.error(NOT_FOUND)),
        }
    }

    pub fn is_dir(&self) -> bool {
        self.entry().is_some_and(|entry| entry.status.is_dir)
    }
}

/// A word taken apart.
struct Word {
    store: Store,
    /// The scheme and authority as typed; empty for a bare path.
    prefix: String,
    path: String,
}

impl Word {
    fn parse(shell: &Shell, text: &str) -> Outcome<Self> {
        let local_default = shell.config.get("fs.defaultFS").is_some_and(|url| url.trim().starts_with("file:"));
        Ok(match location(text)? {
            Location::Local(path) => Self::local("file://", &path),
            Location::Cluster { path, .. } if path == text && local_default => Self::local("", path.as_ref()),
            Location::Cluster { authority, path } => {
                let authority = authority.as_deref();
                let prefix = if path == text { String::new() } else { format!("hdfs://{}", authority.unwrap_or("")) };
                let fs = shell.cluster(authority)?;
                // To Hadoop a URL without a path is an empty relative path.
                let path = if text == prefix { fs.home_directory() } else { path };
                Self { store: Store::Cluster(fs), prefix, path }
            }
        })
    }

    fn local(prefix: &str, path: &Path) -> Self {
        Self { store: Store::Local, prefix: prefix.to_owned(), path: path.to_string_lossy().into_owned() }
    }

    fn resolve(&self, path: &str) -> Result<String> {
        match &self.store {
            Store::Local => local::absolute(path),
            Store::Cluster(fs) => fs.resolve(path),
        }
    }

    fn place(&self, path: &str, shown: &str) -> Result<Place> {
        Ok(Place { store: self.store.clone(), path: self.resolve(path)?, shown: shown.to_owned() })
    }

    /// The match at `absolute`, shown in the manner of the word: as a URL, an absolute path or a relative one.
    fn matched(&self, absolute: &str) -> Result<Place> {
        let shown = match self.path.starts_with('/') {
            true => format!("{}{absolute}", self.prefix),
            false => relative_to(&self.resolve(".")?, absolute),
        };
        Ok(Place { store: self.store.clone(), path: absolute.to_owned(), shown })
    }
}

fn location(text: &str) -> Outcome<Location> {
    Location::parse(text).map_err(|error| match error.kind() {
        ErrorKind::IllegalArgument => misuse(error.message()),
        _ => error.into(),
    })
}

/// What `text` matches. Without wildcards that is one operand, which may be missing.
pub fn expand(shell: &Shell, text: &str) -> Outcome<Vec<Operand>> {
    let word = Word::parse(shell, text)?;
    if !glob::has_wildcards(&word.path) {
        let operand = match word.place(&unescape(&word.path), &unescape(text))?.look_up()? {
            Operand::Found(entry) => Operand::Found(Entry { place: word.matched(&entry.place.path)?, ..entry }),
            missing => missing,
        };
        return Ok(vec![operand]);
    }
    let matches: Result<_> = match &word.store {
        Store::Cluster(fs) => (fs.glob(&word.path)?.into_iter())
            .map(|status| Ok(Operand::Found(Entry::on_cluster(word.matched(&status.path)?, status))))
            .collect(),
        Store::Local => (glob::local(&word.path)?.iter())
            .map(|found| word.matched(&word.resolve(local::utf8(found)?)?)?.look_up())
            .collect(),
    };
    Ok(matches?)
}

/// What `text` names when no character is a wildcard.
pub fn literal(shell: &Shell, text: &str) -> Outcome<Operand> {
    let word = Word::parse(shell, text)?;
    Ok(word.place(&word.path, text)?.look_up()?)
}

/// What `text` names where Hadoop's usage says "local". It is no glob: the user's own shell has expanded those.
pub fn local_operand(text: &str) -> Outcome<Operand> {
    let word = match location(text)? {
        Location::Local(path) => Word::local("", &path),
        Location::Cluster { path, .. } if path == text => Word::local("", path.as_ref()),
        Location::Cluster { .. } => {
            return Err(
                Error::io(format!("`{text}': Not a local path; `cp` copies within and between clusters")).into()
            );
        }
    };
    Ok(word.place(&word.path, text)?.look_up()?)
}

/// The failure of a glob that matches nothing.
pub fn no_match(glob: &str) -> Failure {
    path_error(glob, NOT_FOUND).into()
}

fn unescape(glob: &str) -> String {
    let mut chars = glob.chars();
    std::iter::from_fn(|| chars.next().map(|c| if c == '\\' { chars.next().unwrap_or(c) } else { c })).collect()
}

fn relative_to(mut directory: &str, absolute: &str) -> String {
    let mut up = String::new();
    while let (false, Some(parent)) = (path::is_within(absolute, directory), path::parent(directory)) {
        up.push_str("../");
        directory = parent;
    }
    path::normalize(&(up + absolute[directory.len()..].trim_start_matches('/')))
}
