//! Hadoop's trash: `~/.Trash/Current` takes deleted things, becomes a dated checkpoint, and later expires.

use std::time::Duration;

use dfs_protocol::proto::Rename2Request;
use dfs_protocol::{Error, ErrorKind, Result, now_ms};
use futures_util::TryStreamExt;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime, civil};

use crate::{FileStatus, FileSystem, path};

const TRASH: &str = ".Trash";
const CURRENT: &str = "Current";
/// Checkpoints are named by local time, as Hadoop names them.
const CHECKPOINT_FORMAT: &str = "%y%m%d%H%M%S";
/// How many other names are tried when one is taken.
const MAX_CLASHES: usize = 1000;

impl FileSystem {
    /// This user's trash directory. It need not exist.
    pub fn trash_root(&self) -> String {
        path::join(&self.home_directory(), TRASH)
    }

    /// The trash directories that exist: this user's, or every user's.
    pub async fn trash_roots(&self, all_users: bool) -> Result<Vec<FileStatus>> {
        let home = if all_users { self.cluster.home_of("") } else { self.home_directory() };
        let users = if all_users { "/*" } else { "" };
        let roots = self.glob(&format!("{}{users}/{TRASH}", crate::glob::escape(&home))).await?;
        Ok(roots.into_iter().filter(|root| root.is_dir).collect())
    }

    /// How long the trash keeps things: the namenode's `fs.trash.interval`, or else this client's. Zero means off.
    pub async fn trash_interval(&self) -> Result<Duration> {
        let servers = self.server_defaults().await?.trash_interval;
        Ok(if servers.is_zero() { self.settings().trash_interval } else { servers })
    }

    /// Moves `path` to the trash and returns where it went. Does nothing and returns `None` if the trash is off or
    /// already holds `path`.
    pub async fn move_to_trash(&self, path: &str) -> Result<Option<String>> {
        if self.trash_interval().await?.is_zero() {
            return Ok(None);
        }
        let (src, root) = (self.status(path).await?.path, self.trash_root());
        if path::is_within(&src, &root) {
            return Ok(None);
        }
        if path::is_within(&root, &src) {
            let url = self.url();
            return Err(Error::io(format!("Cannot move \"{url}{src}\" to the trash, as it contains the trash")));
        }
        let mut dst = path::join(&path::join(&root, CURRENT), &src);
        for _ in 0..MAX_CLASHES {
            let request =
                Rename2Request { src: src.clone(), dst: dst.clone(), overwrite_dest: false, move_to_trash: Some(true) };
            let moving = async {
                self.mkdirs_with(path::parent(&dst).unwrap_or("/"), 0o700).await?;
                self.call(&request).await
            };
            match moving.await.map_err(|error| (error.kind(), error)) {
                Ok(_) => return Ok(Some(dst)),
                Err((ErrorKind::AlreadyExists | ErrorKind::ParentNotDirectory, error)) => {
                    dst = self.sidestep(&dst, &root).await?.ok_or(error)?;
                }
                // A checkpoint took `Current` away between the two calls.
                Err((ErrorKind::NotFound, _)) if self.exists(&src).await? => {}
                Err((_, error)) => return Err(error),
            }
        }
        Err(Error::io(format!("Failed to move {src} to trash {dst}")))
    }

    /// `path` with the time added to the name that is in the way, if that lies below `root`.
    async fn sidestep(&self, path: &str, root: &str) -> Result<Option<String>> {
        let ancestors = std::iter::successors(Some(path), |path| path::parent(path));
        for taken in ancestors.take_while(|ancestor| *ancestor != root) {
            // HDFS refuses to look below a file, and calls that a lack of permission.
            if self.exists(taken).await.unwrap_or(false) {
                return Ok(Some(format!("{taken}{}{}", now_ms(), &path[taken.len()..])));
            }
        }
        Ok(None)
    }

    /// Starts the clock on what is in this user's trash, by renaming `Current` to the present time.
    pub async fn checkpoint_trash(&self) -> Result<()> {
        self.checkpoint(&self.trash_root()).await
    }

    /// `hdfs dfs -expunge`: deletes this user's expired checkpoints and makes a new one. With `immediate`, deletes
    /// everything in the trash.
    pub async fn expunge_trash(&self, immediate: bool) -> Result<()> {
        let root = self.trash_root();
        if immediate {
            self.checkpoint(&root).await?;
            return self.delete_checkpoints(&root, None).await;
        }
        self.expire(&root, self.trash_interval().await?).await
    }

    /// Deletes every user's expired checkpoints and makes new ones. Only the superuser can. Does nothing if the trash
    /// is off. A failure with one user's trash is returned after the others have been seen to.
    pub async fn expire_all_trash(&self) -> Result<()> {
        match self.trash_interval().await? {
            Duration::ZERO => Ok(()),
            keep => self.expire_all(keep).await,
        }
    }

    /// As [`expire_all_trash`](Self::expire_all_trash), every `fs.trash.checkpoint.interval` for ever, and by this
    /// client's own `fs.trash.interval`. Returns at once if that is zero.
    pub async fn run_trash_expiry(&self) {
        let (keep, period) = (self.settings().trash_interval, self.settings().trash_checkpoint_interval);
        let period = if period.is_zero() { keep } else { period.min(keep) }.as_millis() as u64;
        if period == 0 {
            return;
        }
        loop {
            // On multiples of the period, so that a server that restarts more often than that still gets there.
            tokio::time::sleep(Duration::from_millis(period - now_ms() % period)).await;
            if let Err(error) = self.expire_all(keep).await {
                tracing::warn!("cannot expire the trash: {error}");
            }
        }
    }

    async fn expire_all(&self, keep: Duration) -> Result<()> {
        let mut outcome = Ok(());
        for root in self.trash_roots(true).await? {
            outcome = outcome.and(self.expire(&root.path, keep).await);
        }
        outcome
    }

    async fn expire(&self, root: &str, keep: Duration) -> Result<()> {
        self.delete_checkpoints(root, Some(keep)).await?;
        self.checkpoint(root).await
    }

    async fn checkpoint(&self, root: &str) -> Result<()> {
        let (current, base) = (path::join(root, CURRENT), ZonedDateTime::now().strftime(CHECKPOINT_FORMAT).to_string());
        for clash in 0..MAX_CLASHES {
            let name = if clash == 0 { base.clone() } else { format!("{base}-{clash}") };
            match self.rename(&current, &path::join(root, &name)).await {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
                outcome => return outcome,
            }
        }
        Err(Error::io(format!("Failed to checkpoint trash: {root}/{base}")))
    }

    /// Deletes the checkpoints older than `keep`, or all of them. Anything else in `root` stays.
    async fn delete_checkpoints(&self, root: &str, keep: Option<Duration>) -> Result<()> {
        if !self.exists(root).await? {
            return Ok(());
        }
        let mut entries = self.list_stream(root);
        while let Some(entry) = entries.try_next().await? {
            let is_expired = |age| keep.is_none_or(|keep| SignedDuration::try_from(keep).is_ok_and(|keep| age > keep));
            if checkpoint_time(entry.name()).is_some_and(|made| is_expired(Timestamp::now().duration_since(made))) {
                self.delete(&entry.path, true).await?;
            }
        }
        Ok(())
    }
}

fn checkpoint_time(name: &str) -> Option<Timestamp> {
    let digits = name.split('-').next()?;
    // Old versions of Hadoop left out the seconds.
    let digits = matches!(digits.len(), 10 | 12).then(|| format!("{digits:0<12}"))?;
    TimeZone::system().to_timestamp(civil::DateTime::strptime(CHECKPOINT_FORMAT, digits).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_dated_names_are_checkpoints() {
        let time = checkpoint_time("270104231500").unwrap();
        assert_eq!([checkpoint_time("270104231500-3"), checkpoint_time("2701042315")], [Some(time); 2]);
        assert_eq!(["Current", "2701", "271304231500", "my-notes"].map(checkpoint_time), [None; 4]);
    }
}
