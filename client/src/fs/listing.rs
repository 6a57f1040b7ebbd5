//! Questions about paths, directories and the cluster.

use std::time::Duration;

use dfs_protocol::checksum::Checksum;
use dfs_protocol::proto::*;
use dfs_protocol::{Error, ErrorKind, Result};
use futures_util::{Stream, TryStreamExt, stream};

use crate::{BlockLocation, Capacity, ContentSummary, FileStatus, FileSystem, Page, ServerDefaults, path};

pub(crate) fn not_found(path: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("File does not exist: {path}"))
}

impl FileSystem {
    /// What is at `path`. Fails as [`ErrorKind::NotFound`] if nothing is.
    pub async fn status(&self, path: &str) -> Result<FileStatus> {
        let path = self.resolve(path)?;
        self.try_status(&path).await?.ok_or_else(|| not_found(&path))
    }

    /// What is at `path`, if anything.
    pub async fn try_status(&self, path: &str) -> Result<Option<FileStatus>> {
        let request = GetFileInfoRequest { src: self.resolve(path)? };
        match self.call(&request).await {
            Err(error) if error.kind() == ErrorKind::ParentNotDirectory => Ok(None),
            outcome => outcome?.fs.map(|status| FileStatus::new(request.src, status)).transpose(),
        }
    }

    /// Whether anything is at `path`.
    pub async fn exists(&self, path: &str) -> Result<bool> {
        Ok(self.try_status(path).await?.is_some())
    }

    /// The entries of a directory, sorted by name. A file lists as itself.
    pub async fn list(&self, path: &str) -> Result<Vec<FileStatus>> {
        self.entries(path, false).try_collect().await
    }

    /// As [`list`](Self::list), with each file's [`blocks`](FileStatus::blocks).
    pub async fn list_located(&self, path: &str) -> Result<Vec<FileStatus>> {
        self.entries(path, true).try_collect().await
    }

    /// As [`list`](Self::list), fetching a page at a time, for directories of any size.
    pub fn list_stream(&self, path: &str) -> impl Stream<Item = Result<FileStatus>> + Send + Unpin + use<> {
        self.entries(path, false)
    }

    /// The first entries of a directory whose names sort after `after`.
    pub async fn list_page(&self, path: &str, after: &str) -> Result<Page> {
        self.page(path, after, false).await
    }

    fn entries(&self, path: &str, located: bool) -> impl Stream<Item = Result<FileStatus>> + Send + Unpin + use<> {
        let start = Some((self.clone(), path.to_owned(), String::new()));
        let pages = stream::try_unfold(start, move |next| async move {
            let Some((fs, path, after)) = next else { return Ok::<_, Error>(None) };
            let Page { entries, remaining } = fs.page(&path, &after, located).await?;
            let next = entries.last().filter(|_| remaining > 0).map(|last| (fs, path, last.name().to_owned()));
            Ok(Some((stream::iter(entries.into_iter().map(Ok)), next)))
        });
        Box::pin(pages.try_flatten())
    }

    async fn page(&self, path: &str, after: &str, need_location: bool) -> Result<Page> {
        let request = GetListingRequest { src: self.resolve(path)?, start_after: after.into(), need_location };
        let missing = || Error::new(ErrorKind::NotFound, format!("File {} does not exist.", request.src));
        let listing = self.call(&request).await?.dir_list.ok_or_else(missing)?;
        let entries = listing.partial_listing.into_iter().map(|status| {
            // Callers join these names to local paths, so a server must not be able to lead them elsewhere.
            match std::str::from_utf8(&status.path) {
                Ok(name) if !name.contains('/') && name != "." && name != ".." => {
                    FileStatus::new(path::join(&request.src, name), status)
                }
                _ => Err(Error::io(format!("{} lists an invalid name: {}", request.src, status.path.escape_ascii()))),
            }
        });
        Ok(Page { entries: entries.collect::<Result<_>>()?, remaining: listing.remaining_entries.into() })
    }

    /// The blocks of a file that overlap `len` bytes from `offset`.
    pub async fn block_locations(&self, path: &str, offset: u64, len: u64) -> Result<Vec<BlockLocation>> {
        self.locate(&self.resolve(path)?, offset, len).await?.blocks.iter().map(BlockLocation::new).collect()
    }

    pub(crate) async fn locate(&self, path: &str, offset: u64, len: u64) -> Result<LocatedBlocks> {
        // Java adds the two as signed numbers.
        let length = len.min((i64::MAX as u64).saturating_sub(offset));
        let request = GetBlockLocationsRequest { src: path.to_owned(), offset, length };
        self.call(&request).await?.locations.ok_or_else(|| not_found(path))
    }

    /// The totals of the tree at `path`.
    pub async fn content_summary(&self, path: &str) -> Result<ContentSummary> {
        let summary = self.call(&GetContentSummaryRequest { path: self.resolve(path)? }).await?.summary;
        let limit = |quota: u64| (quota.cast_signed() >= 0).then_some(quota);
        Ok(ContentSummary {
            len: summary.length,
            files: summary.file_count,
            directories: summary.directory_count,
            space_consumed: summary.space_consumed,
            quota: limit(summary.quota),
            space_quota: limit(summary.space_quota),
        })
    }

    /// The cluster's disk space.
    pub async fn capacity(&self) -> Result<Capacity> {
        let stats = self.call(&GetFsStatsRequest {}).await?;
        Ok(Capacity { total: stats.capacity, used: stats.used, remaining: stats.remaining })
    }

    /// The namenode's settings. They are fetched once.
    pub async fn server_defaults(&self) -> Result<ServerDefaults> {
        let fetch = || async {
            let defaults = self.call(&GetServerDefaultsRequest {}).await?.server_defaults;
            let kind = defaults.checksum_type().try_into().unwrap_or_default();
            Ok(ServerDefaults {
                block_size: defaults.block_size,
                replication: defaults.replication as u16,
                checksum: Checksum::new(kind, defaults.bytes_per_checksum)?,
                write_packet_size: defaults.write_packet_size,
                trash_interval: Duration::from_secs(defaults.trash_interval().saturating_mul(60)),
            })
        };
        self.cluster.defaults.get_or_try_init(fetch).await.copied()
    }
}
