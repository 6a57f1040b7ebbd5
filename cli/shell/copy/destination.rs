//! Hadoop's rules for the last operand of `put`, `get`, `cp` and `mv`.

use dfs_client::Result;

use crate::shell::failure::{EXISTS, NOT_DIRECTORY, NOT_FOUND, Outcome, path_error};
use crate::shell::place::{self, Entry, Operand, Place};
use crate::shell::session::Shell;

/// Where the sources go: into it if it is a directory, else to its very name.
pub struct Destination(pub Operand);

impl Destination {
    /// The one path that `glob` names.
    pub fn expand(shell: &Shell, glob: &str) -> Outcome<Self> {
        let mut matches = place::expand(shell, glob)?;
        match (matches.pop(), matches.is_empty()) {
            (Some(only), true) => Ok(Self(only)),
            (Some(_), false) => Err(path_error(glob, "Too many matches").into()),
            (None, _) => Err(place::no_match(glob)),
        }
    }

    /// Fails unless this can take that many sources.
    pub fn admit(&self, sources: usize, overwrite: bool) -> Result<()> {
        match &self.0 {
            _ if self.0.is_dir() => Ok(()),
            Operand::Missing(place) if sources > 1 => Err(place.error(NOT_FOUND)),
            Operand::Found(entry) if sources > 1 => Err(entry.place.error(NOT_DIRECTORY)),
            Operand::Found(entry) if !overwrite => Err(entry.place.error(EXISTS)),
            Operand::Found(_) => Ok(()),
            Operand::Missing(place) => place.require_parent(),
        }
    }

    /// Where `source` ends up. A directory may not end up in itself.
    pub fn target_of(&self, source: &Entry) -> Result<Place> {
        let place = self.0.place();
        let name = source.place.name();
        let target = if self.0.is_dir() && !name.is_empty() { place.child(name)? } else { place.clone() };
        if source.status.is_dir && target.is_within(source)? {
            let (target, problem) = match target.path == source.place.path {
                true => (target.url(), "are identical"),
                false => (target.to_string(), "is a subdirectory of itself"),
            };
            return Err(path_error(&format!("{}' to `{target}", source.place), problem));
        }
        Ok(target)
    }
}
