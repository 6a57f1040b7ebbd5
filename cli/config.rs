//! `dfs config`: each setting, its value, and where that came from.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use dfs_protocol::spelling::closest;
use dfs_protocol::{Config, catalog};
use serde::Serialize;

/// Site files hold other programs' credentials, under names with these words.
const SENSITIVE: [&str; 5] = ["secret", "password", "credential", ".key", "token"];

#[derive(clap::Args)]
pub struct ConfigArgs {
    /// Show only the settings whose keys contain this, and say what they mean
    #[arg(value_name = "TEXT")]
    filter: Option<String>,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
}

/// Where a command line's settings come from, apart from the environment.
#[derive(Debug, Default)]
pub struct Sources {
    /// Those of `-conf` and `--config`, in order.
    pub files: Vec<PathBuf>,
    /// `-D` and `-fs`.
    pub given: Config,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(skip)]
    section: &'a str,
    key: &'a str,
    value: &'a str,
    source: &'a str,
    about: &'a str,
}

pub fn describe(ConfigArgs { filter, json }: ConfigArgs, config: &Config, sources: &Sources) -> Result<String> {
    let origins = sources.origins()?;
    let unset = catalog::settings().filter(|setting| config.get(setting.key).is_none());
    let unset =
        unset.map(|it| Row { section: it.section, key: it.key, value: it.default, source: "default", about: it.about });
    let set = config.iter().map(|(key, value)| {
        let source = origins.get(key).map_or("", String::as_str);
        let (section, about) = catalog::find(key).map_or(("Others", ""), |it| (it.section, it.about));
        let hidden = about.is_empty() && SENSITIVE.iter().any(|word| key.to_lowercase().contains(word));
        Row { section, key, value: if hidden { "(hidden)" } else { value }, source, about }
    });
    let wanted = filter.as_deref().unwrap_or_default();
    let mut rows: Vec<_> = unset.chain(set).filter(|row| row.key.contains(wanted)).collect();
    rows.sort_by_key(|row| (row.about.is_empty(), row.section, row.key));
    if json {
        return Ok(serde_json::to_string_pretty(&rows)? + "\n");
    }
    if rows.is_empty() {
        let meant = closest(wanted, catalog::settings().map(|setting| setting.key));
        let hint = meant.map(|key| format!("; did you mean {key}?")).unwrap_or_default();
        bail!("no setting has {wanted:?} in its key{hint}");
    }
    let (mut text, width) = (String::new(), rows.iter().map(|row| row.key.len()).max().unwrap_or(0));
    for section in rows.chunk_by(|a, b| a.section == b.section) {
        writeln!(text, "{}", section[0].section)?;
        for Row { key, value, source, about, .. } in section {
            writeln!(text, "  {key:width$}  {:24}  {source}", value.replace(char::is_control, " "))?;
            if filter.is_some() && !about.is_empty() {
                writeln!(text, "      {about}")?;
            }
        }
    }
    Ok(text)
}

impl Sources {
    /// The last source of each key.
    fn origins(&self) -> Result<BTreeMap<String, String>> {
        let mut origins = BTreeMap::new();
        let site: Option<Vec<_>> =
            std::env::var_os("HADOOP_CONF_DIR").map(|dir| Config::site_files(Path::new(&dir)).collect());
        for file in site.unwrap_or_default() {
            origins.extend(keys_in(&file)?);
        }
        if std::env::var("DFS_URL").is_ok_and(|url| !url.is_empty()) {
            origins.insert("fs.defaultFS".to_owned(), "$DFS_URL".to_owned());
        }
        for file in &self.files {
            origins.extend(keys_in(file)?);
        }
        origins.extend(self.given.iter().map(|(key, _)| (key.to_owned(), "command line".to_owned())));
        Ok(origins)
    }
}

fn keys_in(file: &Path) -> Result<Vec<(String, String)>> {
    let mut config = Config::default();
    config.read_file(file)?;
    Ok(config.iter().map(|(key, _)| (key.to_owned(), file.display().to_string())).collect())
}
