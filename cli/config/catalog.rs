//! Reads `catalog.txt`, the list of the settings that dfs knows.

pub struct Setting {
    pub section: &'static str,
    pub key: &'static str,
    /// Empty if there is none, or if it is no single value.
    pub default: &'static str,
    pub about: &'static str,
}

pub fn settings() -> impl Iterator<Item = Setting> {
    let mut section = "";
    include_str!("catalog.txt").lines().filter(|line| !line.starts_with('#')).filter_map(move |line| {
        if line.starts_with('[') {
            section = line.trim_matches(['[', ']']);
        }
        let mut fields = line.split('|').map(str::trim);
        Some(Setting { section, key: fields.next()?, default: fields.next()?, about: fields.next()? })
    })
}

pub fn find(key: &str) -> Option<Setting> {
    settings().find(|it| it.key.strip_suffix('*').map_or(it.key == key, |prefix| key.starts_with(prefix)))
}
