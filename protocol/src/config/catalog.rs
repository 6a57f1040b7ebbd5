//! The settings that dfs knows, and their defaults. `catalog.txt` is the one place that states them.

use super::Config;
use crate::spelling::closest;

const CATALOG: &str = include_str!("catalog.txt");

/// A line of the catalog.
pub struct Setting {
    pub section: &'static str,
    pub key: &'static str,
    /// A value, or in brackets what stands in for one.
    pub default: &'static str,
    pub about: &'static str,
}

/// All of them.
pub fn settings() -> impl Iterator<Item = Setting> {
    let mut section = "";
    CATALOG.lines().filter(|line| !line.starts_with('#')).filter_map(move |line| {
        if line.starts_with('[') {
            section = line.trim_matches(['[', ']']);
        }
        let mut fields = line.split('|').map(str::trim);
        Some(Setting { section, key: fields.next()?, default: fields.next()?, about: fields.next()? })
    })
}

/// The line that describes `key`.
pub fn find(key: &str) -> Option<Setting> {
    settings().find(|it| it.key.strip_suffix('*').map_or(it.key == key, |prefix| key.starts_with(prefix)))
}

/// A warning for each near miss in `config`. Others pass: Hadoop's site files hold hundreds that dfs has no use for.
pub fn typos(config: &Config) -> Vec<String> {
    let warning = |key: &str| {
        let meant = closest(key, settings().map(|setting| setting.key))?;
        Some(format!("{} is not a setting; did you mean {meant}?", key.escape_debug()))
    };
    config.iter().filter(|(key, _)| find(key).is_none()).filter_map(|(key, _)| warning(key)).collect()
}

/// The value that `key` has when nothing sets it, if that is a fixed one.
pub fn default_of(key: &str) -> Option<&'static str> {
    // Each task asks for dozens as it starts, so this takes no other line apart.
    let rest = CATALOG.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(" | "))?;
    rest.split(" | ").next().filter(|default| !default.starts_with('('))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_setting_has_one_line_and_a_default_that_is_found() {
        for Setting { key, default, .. } in settings() {
            assert_eq!(settings().filter(|other| other.key == key).count(), 1, "{key}");
            assert!(!default.is_empty() && (default.starts_with('(') || default_of(key) == Some(default)), "{key}");
        }
    }
}
