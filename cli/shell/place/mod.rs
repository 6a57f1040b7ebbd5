//! A path on a cluster or on the local disk, and the operations that both have.

mod local;
mod operand;

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek};

use dfs_client::blocking::FileSystem;
use dfs_client::{Access, Capacity, ContentSummary, Error, FileStatus, Result, path};

use super::failure::{IS_DIRECTORY, NOT_FOUND, path_error};
pub use operand::{Operand, expand, literal, local_operand, no_match};

#[derive(Clone)]
pub enum Store {
    Local,
    Cluster(FileSystem),
}

impl Store {
    pub fn url(&self) -> &str {
        match self {
            Self::Local => "file://",
            Self::Cluster(fs) => fs.url(),
        }
    }
}

/// Where a file is or would be. It displays as the user wrote it.
#[derive(Clone)]
pub struct Place {
    pub store: Store,
    /// Absolute and normalised.
    pub path: String,
    shown: String,
}

/// A place where something exists.
#[derive(Clone)]
pub struct Entry {
    pub place: Place,
    /// For a link, that of what it points to.
    pub status: FileStatus,
    /// A symbolic link on the local disk.
    pub is_link: bool,
    /// A pipe, device or socket on the local disk.
    pub is_special: bool,
}

/// An open file.
pub trait Input: BufRead + Seek {}

impl<T: BufRead + Seek> Input for T {}

impl Entry {
    fn on_cluster(place: Place, status: FileStatus) -> Self {
        Self { place, status, is_link: false, is_special: false }
    }

    /// Fails for a directory.
    pub fn require_file(&self) -> Result<()> {
        if self.status.is_dir { Err(self.place.error(IS_DIRECTORY)) } else { Ok(()) }
    }

    /// Opens the file. Without `verify`, bytes that fail their checksum are read as they are.
    pub fn open(&self, verify: bool) -> Result<Box<dyn Input>> {
        self.require_file()?;
        Ok(match &self.place.store {
            // Smaller than a packet, so that `put` reads past it straight into its packets.
            Store::Local => {
                Box::new(BufReader::with_capacity(32 << 10, self.place.named(File::open(&self.place.path))?))
            }
            Store::Cluster(fs) if verify => Box::new(fs.open(&self.place.path)?),
            Store::Cluster(fs) => Box::new(fs.open_unverified(&self.place.path)?),
        })
    }

    pub fn summary(&self) -> Result<ContentSummary> {
        match &self.place.store {
            Store::Local => local::summary(self),
            Store::Cluster(fs) => fs.content_summary(&self.place.path),
        }
    }
}

impl Place {
    pub fn name(&self) -> &str {
        path::name(&self.path)
    }

    /// The full URL.
    pub fn url(&self) -> String {
        format!("{}{}", self.store.url(), self.path)
    }

    /// Another absolute path in the same store, shown as its URL.
    pub fn elsewhere(&self, path: &str) -> Place {
        Place { store: self.store.clone(), path: path.to_owned(), shown: format!("{}{path}", self.store.url()) }
    }

    pub fn parent(&self) -> Place {
        self.elsewhere(path::parent(&self.path).unwrap_or("/"))
    }

    /// The entry `name` of this directory. No name that a server sends can lead out of it.
    pub fn child(&self, name: &str) -> Result<Place> {
        if matches!(name, "" | "." | "..") || name.contains('/') {
            return Err(self.error(format_args!("{name:?} is not a valid name for an entry")));
        }
        let shown = match self.shown.as_str() {
            "." => name.to_owned(),
            shown if shown.ends_with('/') => format!("{shown}{name}"),
            shown => format!("{shown}/{name}"),
        };
        Ok(Place { store: self.store.clone(), path: path::join(&self.path, name), shown })
    }

    pub fn error(&self, cause: impl Display) -> Error {
        path_error(&self.shown, cause)
    }

    /// `result`, with this place named in its error.
    pub fn named<T>(&self, result: io::Result<T>) -> Result<T> {
        result.map_err(|error| self.error(Error::from(error)))
    }

    /// The cluster, for an `operation` that the local disk lacks.
    pub fn cluster(&self, operation: &str) -> Result<&FileSystem> {
        match &self.store {
            Store::Local => Err(self.error(format_args!("the local filesystem doesn't support {operation}"))),
            Store::Cluster(fs) => Ok(fs),
        }
    }

    pub fn look_up(self) -> Result<Operand> {
        let found = match &self.store {
            Store::Local => local::entry(&self)?,
            Store::Cluster(fs) => fs.try_status(&self.path)?.map(|status| Entry::on_cluster(self.clone(), status)),
        };
        Ok(found.map_or(Operand::Missing(self), Operand::Found))
    }

    /// Fails unless a new file here would have a directory to be in.
    pub fn require_parent(&self) -> Result<()> {
        let names_directory = matches!(self.shown.rsplit('/').next(), Some("" | "." | ".."));
        if !names_directory && self.parent().look_up()?.entry().is_some() {
            Ok(())
        } else if self.shown == self.url() {
            Err(self.error(NOT_FOUND))
        } else {
            Err(self.error(format_args!("{NOT_FOUND}: `{}'", self.url())))
        }
    }

    /// The entries of this directory, in order of name. A cluster's arrive a page at a time.
    pub fn list(&self) -> Result<Box<dyn Iterator<Item = Result<Entry>> + '_>> {
        Ok(match &self.store {
            Store::Local => Box::new(local::list(self)?),
            Store::Cluster(fs) => Box::new(fs.list_iter(&self.path).map(|status| {
                let status = status?;
                Ok(Entry::on_cluster(self.child(status.name())?, status))
            })),
        })
    }

    pub fn mkdirs(&self) -> Result<()> {
        match &self.store {
            Store::Local => self.named(fs::create_dir_all(&self.path)),
            Store::Cluster(fs) => fs.mkdirs(&self.path),
        }
    }

    /// Makes an empty file, unless something is here already.
    pub fn create_empty(&self) -> Result<()> {
        match &self.store {
            Store::Local => self.named(File::options().create(true).append(true).open(&self.path)).map(drop),
            Store::Cluster(fs) => match fs.create(&self.path, &Default::default()) {
                Err(error) if error.kind() == dfs_client::ErrorKind::AlreadyExists => Ok(()),
                created => created?.close(),
            },
        }
    }

    /// Returns whether there was something to delete.
    pub fn delete(&self, recursive: bool) -> Result<bool> {
        match &self.store {
            _ if self.path == "/" => Err(self.error("Cannot delete the root directory")),
            Store::Local => self.named(local::delete(&self.path, recursive)),
            Store::Cluster(fs) => fs.delete(&self.path, recursive),
        }
    }

    /// Never overwrites. `target` must be in the same store.
    pub fn rename(&self, target: &Place) -> Result<()> {
        match &self.store {
            Store::Local => self.named(local::rename(&self.path, &target.path)),
            Store::Cluster(fs) => fs.rename(&self.path, &target.path),
        }
    }

    pub fn set_mode(&self, mode: u16) -> Result<()> {
        match &self.store {
            Store::Local => self.named(local::set_mode(&self.path, mode)),
            Store::Cluster(fs) => fs.set_permission(&self.path, mode),
        }
    }

    pub fn set_owner(&self, owner: Option<&str>, group: Option<&str>) -> Result<()> {
        match &self.store {
            Store::Local => self.named(local::set_owner(&self.path, owner, group)),
            Store::Cluster(fs) => fs.set_owner(&self.path, owner, group),
        }
    }

    pub fn set_times(&self, modified: Option<u64>, accessed: Option<u64>) -> Result<()> {
        match &self.store {
            Store::Local => self.named(local::set_times(&self.path, modified, accessed)),
            Store::Cluster(fs) => fs.set_times(&self.path, modified, accessed),
        }
    }

    /// Whether the user has `access` here.
    pub fn allows(&self, access: Access) -> Result<bool> {
        match &self.store {
            Store::Local => Ok(local::allows(&self.path, access)),
            Store::Cluster(fs) => match fs.check_access(&self.path, access) {
                Err(error) if error.kind() == dfs_client::ErrorKind::AccessControl => Ok(false),
                checked => checked.map(|()| true),
            },
        }
    }

    pub fn capacity(&self) -> Result<Capacity> {
        match &self.store {
            Store::Local => self.named(local::capacity(&self.path)),
            Store::Cluster(fs) => fs.capacity(),
        }
    }

    /// Whether this is `other` or lies below it, even if a link or another name of the cluster hides that.
    pub fn is_within(&self, other: &Entry) -> Result<bool> {
        Ok(match (&self.store, &other.place.store) {
            (Store::Local, Store::Local) => {
                local::real_path(&self.path).starts_with(local::real_path(&other.place.path))
            }
            (Store::Cluster(fs), Store::Cluster(others))
                if path::is_within(without_raw(&self.path), without_raw(&other.place.path)) =>
            {
                let fingerprint = |status: &FileStatus| (status.id, status.modified);
                fs.url() == others.url()
                    || fs
                        .try_status(&other.place.path)?
                        .is_some_and(|it| fingerprint(&it) == fingerprint(&other.status))
            }
            (Store::Cluster(fs), Store::Cluster(others))
                if fs.url() == others.url()
                    && [self, &other.place].iter().any(|place| place.path.starts_with("/.reserved/.inodes/")) =>
            {
                fs.try_status(&self.path)?.is_some_and(|it| it.id == other.status.id)
            }
            _ => false,
        })
    }
}

/// `/.reserved/raw/PATH` is another name of `PATH`.
fn without_raw(path: &str) -> &str {
    match path.strip_prefix("/.reserved/raw") {
        Some("") => "/",
        Some(rest) if rest.starts_with('/') => rest,
        _ => path,
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

/// Hands all of `input` to `write`, in the pieces that it arrives in.
pub fn pump<E: From<Error>>(
    input: &mut (impl BufRead + ?Sized),
    explain: impl Fn(Error) -> Error,
    mut write: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    loop {
        let piece = input.fill_buf().map_err(|error| explain(error.into()))?;
        let len = piece.len();
        if len == 0 {
            return Ok(());
        }
        write(piece)?;
        input.consume(len);
    }
}
