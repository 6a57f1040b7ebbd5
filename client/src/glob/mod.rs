//! Hadoop's globs, on a cluster ([`FileSystem::glob`]) and on the local disk ([`local`]).

mod pattern;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use dfs_protocol::{Error, ErrorKind, Result};
use futures_util::{FutureExt, TryStreamExt};
pub use pattern::Pattern;
use pattern::{Name, expand_groups};

use crate::{FileStatus, FileSystem, path};

/// Up to this many literal names in one directory are looked up; for more, listing it is cheaper.
const MAX_LOOKUPS: usize = 8;

/// Whether `glob` can match anything but one fixed path.
pub fn has_wildcards(glob: &str) -> bool {
    let mut chars = glob.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '*' | '?' | '[' | '{' => return true,
            _ => {}
        }
    }
    false
}

/// The glob that matches `path` and nothing else.
pub fn escape(path: &str) -> String {
    path.chars().flat_map(|c| r"\*?[]{},".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// The local paths that match `glob`, sorted. They are relative if `glob` is.
pub fn local(glob: &str) -> Result<Vec<PathBuf>> {
    search(&LocalDisk, &expand_groups(glob)?).now_or_never().expect("the local disk is read without waiting")
}

impl FileSystem {
    /// The files and directories that match `glob` (see [`Pattern`]), sorted by path; empty if none does.
    pub async fn glob(&self, glob: &str) -> Result<Vec<FileStatus>> {
        let base = escape(self.working_directory());
        let globs = expand_groups(&self.strip_url(glob)?)?;
        let absolute = |glob: &String| if glob.starts_with('/') { glob.clone() } else { path::join(&base, glob) };
        search(self, &globs.iter().map(|glob| path::normalize(&absolute(glob))).collect::<Vec<_>>()).await
    }
}

/// What a search asks of a filesystem. Missing paths, and files used as directories, are not errors.
trait Tree {
    type Entry;

    async fn entry(&self, path: &str) -> Result<Option<Self::Entry>>;

    /// Calls `visit` with each child's name, whether it is a directory, and its entry.
    async fn children(&self, directory: &str, visit: impl FnMut(&str, bool, &Self::Entry)) -> Result<()>;
}

async fn search<T: Tree<Entry: Clone>>(tree: &T, globs: &[String]) -> Result<Vec<T::Entry>> {
    let mut found = BTreeMap::new();
    // Each item is a path that may exist, and what remains of the globs that led to it.
    let mut pending: Vec<(String, Vec<&str>)> = Vec::new();
    for (root, absolute) in [("/", true), ("", false)] {
        let globs = globs.iter().filter(|glob| !glob.is_empty() && glob.starts_with('/') == absolute);
        pending.push((root.to_owned(), globs.map(|glob| glob.trim_matches('/')).collect()));
    }
    while let Some((here, globs)) = pending.pop() {
        if globs.contains(&"")
            && let Some(entry) = tree.entry(&here).await?
        {
            found.insert(here.clone(), entry);
        }
        let steps = next_steps(&globs)?;
        let literals: Option<Vec<_>> = steps.iter().map(|(name, rest)| Some((name.literal()?, rest))).collect();
        if let Some(literals) = literals.filter(|literals| literals.len() <= MAX_LOOKUPS) {
            pending.extend(literals.into_iter().map(|(name, rest)| (path::join(&here, &name), rest.clone())));
            continue;
        }
        tree.children(&here, |name, is_dir, entry| {
            let matching = steps.iter().filter(|(pattern, _)| pattern.matches(name));
            let (ends, deeper): (Vec<&str>, _) = matching.flat_map(|(_, rest)| rest).partition(|rest| rest.is_empty());
            if !ends.is_empty() {
                found.insert(path::join(&here, name), entry.clone());
            }
            if is_dir && !deeper.is_empty() {
                pending.push((path::join(&here, name), deeper));
            }
        })
        .await?;
    }
    Ok(found.into_values().collect())
}

/// The distinct first names of `globs`, each with what follows it.
fn next_steps<'a>(globs: &[&'a str]) -> Result<Vec<(Name, Vec<&'a str>)>> {
    let mut steps = BTreeMap::<_, Vec<_>>::new();
    for glob in globs.iter().filter(|glob| !glob.is_empty()) {
        let (first, rest) = glob.split_once('/').unwrap_or((glob, ""));
        steps.entry(first).or_default().push(rest.trim_start_matches('/'));
    }
    steps.into_iter().map(|(first, rest)| Ok((Name::parse(first)?, rest))).collect()
}

impl Tree for FileSystem {
    type Entry = FileStatus;

    async fn entry(&self, path: &str) -> Result<Option<FileStatus>> {
        self.try_status(path).await
    }

    async fn children(&self, directory: &str, mut visit: impl FnMut(&str, bool, &FileStatus)) -> Result<()> {
        let mut listing = self.list_stream(directory);
        loop {
            match listing.try_next().await {
                Ok(Some(child)) if child.path != directory => visit(child.name(), child.is_dir, &child),
                Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ParentNotDirectory) => {
                    return Err(error);
                }
                _ => return Ok(()),
            }
        }
    }
}

struct LocalDisk;

impl LocalDisk {
    fn if_present<T>(path: &str, result: io::Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
            other => other.map(Some).map_err(|error| Error::from(error).context(path)),
        }
    }
}

impl Tree for LocalDisk {
    type Entry = PathBuf;

    async fn entry(&self, path: &str) -> Result<Option<PathBuf>> {
        Ok(Self::if_present(path, std::fs::symlink_metadata(path))?.map(|_| path.into()))
    }

    async fn children(&self, directory: &str, mut visit: impl FnMut(&str, bool, &PathBuf)) -> Result<()> {
        let listing = std::fs::read_dir(if directory.is_empty() { "." } else { directory });
        for child in Self::if_present(directory, listing)?.into_iter().flatten() {
            let name = child?.file_name();
            let path = PathBuf::from(directory).join(&name);
            visit(&name.to_string_lossy(), path.is_dir(), &path);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_span_directories_and_matches_come_once_in_order() {
        let dir = tempfile::tempdir().unwrap();
        for file in ["a/x/1.txt", "a/y/2.txt", "a/y/3.log", "b/[4].txt"] {
            let file = dir.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        let find = |glob: &str| -> Vec<String> {
            let found = local(&format!("{}/{glob}", escape(dir.path().to_str().unwrap()))).unwrap();
            found.iter().map(|path| path.strip_prefix(dir.path()).unwrap().display().to_string()).collect()
        };
        assert_eq!(find("{b,a/*,a/x}/*.txt"), ["a/x/1.txt", "a/y/2.txt", "b/[4].txt"]);
        assert_eq!(find(r"b/\[4\].txt"), ["b/[4].txt"]);
        assert_eq!(find("*/"), ["a", "b"]);
        assert!(find("a/x/1.txt/*").is_empty() && find("missing/*").is_empty());
    }
}
