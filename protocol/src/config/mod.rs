//! Settings, under Hadoop's key names.

pub mod catalog;
mod site_file;
mod values;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
pub use values::{parse_duration, parse_size};

use crate::{Error, Result};

/// A set of settings. Clones are cheap and independent.
///
/// ```
/// let config = dfs_protocol::Config::default().with("dfs.blocksize", "64m");
/// assert_eq!(config.size("dfs.blocksize")?, 64 << 20);
/// assert_eq!(config.value::<u16>("dfs.replication")?, 3);
/// # Ok::<(), dfs_protocol::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Config(Arc<BTreeMap<String, String>>);

impl Config {
    /// The site files in `$HADOOP_CONF_DIR`; over them `$DFS_URL`, as `fs.defaultFS`; and over that `overrides`.
    pub fn load(overrides: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        let mut config = Self::default();
        if let Some(dir) = std::env::var_os("HADOOP_CONF_DIR") {
            Self::site_files(Path::new(&dir)).try_for_each(|file| config.read_file(&file))?;
        }
        config.extend(std::env::var("DFS_URL").ok().filter(|url| !url.is_empty()).map(|url| ("fs.defaultFS", url)));
        config.extend(overrides);
        Ok(config)
    }

    /// Whichever of `core-site.xml`, `hdfs-site.xml` and `mapred-site.xml` are in `dir`, in that order.
    pub fn site_files(dir: &Path) -> impl Iterator<Item = PathBuf> {
        let files = ["core-site.xml", "hdfs-site.xml", "mapred-site.xml"].map(|name| dir.join(name));
        files.into_iter().filter(|file| file.exists())
    }

    /// Adds the settings in one of Hadoop's XML files.
    pub fn read_file(&mut self, file: &Path) -> Result<()> {
        site_file::read(file, self)
    }

    /// Sets `key`.
    pub fn set(&mut self, key: impl Into<String>, value: impl Display) {
        Arc::make_mut(&mut self.0).insert(key.into(), value.to_string());
    }

    /// These settings with `key` set.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl Display) -> Self {
        self.set(key, value);
        self
    }

    /// The value of `key`, exactly as given.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Every setting, in key order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The value of `key` as a `T`, if it is set and not blank.
    pub fn parse<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        self.parse_with(key, str::parse)
    }

    /// The value of `key` as a `T`, or `default`.
    pub fn parse_or<T: FromStr<Err: Display>>(&self, key: &str, default: T) -> Result<T> {
        Ok(self.parse(key)?.unwrap_or(default))
    }

    /// The value of one of dfs's own settings, or else its default in the [`catalog`].
    pub fn value<T: FromStr<Err: Display>>(&self, key: &str) -> Result<T> {
        self.or_default(key, str::parse)
    }

    /// As [`value`](Self::value), for a number of bytes such as `4096` or `128m`.
    pub fn size(&self, key: &str) -> Result<u64> {
        self.or_default(key, parse_size)
    }

    /// A number of bytes, if it is set and not blank.
    pub fn given_size(&self, key: &str) -> Result<Option<u64>> {
        self.parse_with(key, parse_size)
    }

    /// As [`value`](Self::value), for a time such as `30s` or `5m`. A bare number counts `bare_unit`s.
    pub fn duration(&self, key: &str, bare_unit: Duration) -> Result<Duration> {
        self.or_default(key, |text| parse_duration(text, bare_unit))
    }

    /// A time, if it is set and not blank.
    pub fn given_duration(&self, key: &str, bare_unit: Duration) -> Result<Option<Duration>> {
        self.parse_with(key, |text| parse_duration(text, bare_unit))
    }

    /// As [`value`](Self::value), for `true` or `false` in either case.
    pub fn flag(&self, key: &str) -> Result<bool> {
        self.or_default(key, |text| text.to_ascii_lowercase().parse())
    }

    /// The items of a comma-separated value.
    pub fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        self.get(key).unwrap_or_default().split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    fn or_default<T, E: Display>(&self, key: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<T> {
        let value = self.parse_with(key, &parse)?.or_else(|| parse(catalog::default_of(key)?).ok());
        value.ok_or_else(|| Error::illegal(format!("{key} is not set")))
    }

    fn parse_with<T, E: Display>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<Option<T>> {
        let text = self.get(key).map(str::trim).filter(|text| !text.is_empty());
        text.map(|text| parse(text).map_err(|cause| Error::illegal(format!("bad setting {key}={text}: {cause}"))))
            .transpose()
    }
}

impl<K: Into<String>, V: Display> Extend<(K, V)> for Config {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, settings: I) {
        settings.into_iter().for_each(|(key, value)| self.set(key, value));
    }
}

impl<K: Into<String>, V: Display> FromIterator<(K, V)> for Config {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(settings: I) -> Self {
        let mut config = Self::default();
        config.extend(settings);
        config
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_value_names_its_key() {
        let error = Config::default().with("dfs.replication", "three").parse_or("dfs.replication", 3u16).unwrap_err();
        assert!(error.message().starts_with("bad setting dfs.replication=three"), "{error}");
    }

    #[test]
    fn blanks_around_a_value_do_not_count() {
        let config = Config::from_iter([("a", "\n  TRUE\n"), ("dfs.blocksize", " ")]);
        assert_eq!((config.flag("a"), config.size("dfs.blocksize")), (Ok(true), Ok(128 << 20)));
    }
}
