//! Paths as text: `/` separates names, and nothing else is special.

/// `name` inside `directory`.
///
/// ```
/// assert_eq!(dfs_client::path::join("/", "a"), "/a");
/// assert_eq!(dfs_client::path::join("/a", "b/c"), "/a/b/c");
/// ```
pub fn join(directory: &str, name: &str) -> String {
    match (directory, name.trim_start_matches('/')) {
        ("", _) => name.to_owned(),
        (_, "") => directory.to_owned(),
        (_, name) => format!("{}/{name}", directory.trim_end_matches('/')),
    }
}

/// The directory that holds `path`; `None` for the root and for a bare name.
pub fn parent(path: &str) -> Option<&str> {
    let (parent, _) = path.trim_end_matches('/').rsplit_once('/')?;
    Some(if parent.is_empty() { "/" } else { parent })
}

/// The last name of `path`; empty for the root.
pub fn name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

/// `path` without empty names, `.`, or a `..` that follows a name.
///
/// A `..` that would leave the root stays, so that the namenode refuses it.
pub fn normalize(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            name => names.push(name),
        }
    }
    match (path.starts_with('/'), names.join("/")) {
        (true, names) => format!("/{names}"),
        (false, names) if names.is_empty() => ".".to_owned(),
        (false, names) => names,
    }
}

/// Whether `path` is `ancestor` or lies below it. Both must be normalised.
pub fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalize_resolves_dots_but_never_leaves_the_root() {
        for (given, expected) in
            [("/a//b/./c/", "/a/b/c"), ("/a/../b", "/b"), ("/..", "/.."), ("a/..", "."), ("../../a", "../../a")]
        {
            assert_eq!(normalize(given), expected);
        }
    }

    #[test]
    fn the_root_has_no_parent_and_no_name() {
        assert_eq!((parent("/"), name("/")), (None, ""));
        assert_eq!((parent("/a"), name("/a")), (Some("/"), "a"));
        assert_eq!((parent("/a/b/"), name("/a/b/")), (Some("/a"), "b"));
    }

    #[test]
    fn within_compares_whole_names() {
        assert!(is_within("/a/b", "/a") && is_within("/a", "/a") && is_within("/a", "/"));
        assert!(!is_within("/ab", "/a"));
    }
}
