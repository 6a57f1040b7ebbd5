//! Start-up: the namespace from sled if sled is sound, else from the image.

use std::path::Path;
use std::{fs, io};

use super::disk::damaged;
use super::image::{Image, Sink};
use super::table::Table;
use crate::namespace::Namespace;

/// Builds the namespace from the rows that `rows` yields.
fn namespace_from(rows: impl FnOnce(Sink) -> io::Result<()>) -> io::Result<Namespace> {
    let mut loader = Namespace::loader();
    rows(&mut |key, value| loader.row(key, value).map_err(|error| damaged(error.to_string())))?;
    loader.finish().map_err(|error| damaged(error.to_string()))
}

/// Loads sled, or sets it aside if it cannot stand in for the image and the first `needed` entries of the log.
pub fn from_sled(path: &Path, needed: u64) -> Option<(Table, Namespace)> {
    if !path.exists() {
        return None;
    }
    // Damage can also make sled abort or hang, and the next start must not meet the same end.
    let loading = path.join("loading");
    let loaded = fs::File::create_new(&loading)
        .map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => damaged("the last start did not get through loading it"),
            _ => error,
        })
        .and_then(|_| {
            let table = Table::open(path)?;
            if table.position().next_index() < needed {
                return Err(damaged("it is older than the image"));
            }
            let namespace = match table.position().applied {
                Some(_) => Some(namespace_from(|sink| table.rows(sink))?),
                None => None,
            };
            fs::remove_file(&loading)?;
            Ok(namespace.map(|namespace| (table, namespace)))
        });
    loaded.inspect_err(|cause| set_aside(path, cause)).ok().flatten()
}

pub fn from_image(image: Option<&Image>) -> io::Result<Namespace> {
    namespace_from(|sink| image.map_or(Ok(()), |image| image.rows(sink)))
}

/// Keeps the latest failed copy for inspection, unless room is what is lacking.
pub fn set_aside(path: &Path, cause: &io::Error) {
    let aside = path.with_extension("damaged");
    let _ = fs::remove_dir_all(&aside);
    if cause.kind() != io::ErrorKind::StorageFull && fs::rename(path, &aside).is_ok() {
        let (path, aside) = (path.display(), aside.display());
        tracing::warn!("cannot use {path}: {cause}; moved it to {aside}, and rebuilding it from the image and the log");
    } else {
        tracing::warn!("cannot use {}: {cause}; rebuilding it from the image and the log", path.display());
    }
}
