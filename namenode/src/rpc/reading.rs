//! The calls that read the tree: statuses, listings, block locations and summaries.

use dfs_protocol::acl::Access;
use dfs_protocol::proto::*;
use dfs_protocol::rpc::Call;
use dfs_protocol::{Error, ErrorKind, Result};

use super::ClientService;
use super::locating::Layout;
use crate::namespace::{Entry, Listing, RESERVED, Status, Summary, Walk};

/// Hadoop's -1.
const NO_QUOTA: u64 = u64::MAX;

impl ClientService {
    pub(super) async fn get_file_info(&self, call: &Call, request: GetFileInfoRequest) -> Result<StatusResponse> {
        let status = self.gate.read(|ns| Ok(ns.stat(&call.caller, &request.src)?.map(|it| self.status(it)))).await?;
        let reserved = || (request.src == RESERVED).then(|| self.reserved_status("", 0o1770));
        Ok(StatusResponse { fs: status.map(|status| wire_status(&status, "")).or_else(reserved) })
    }

    pub(super) async fn get_file_link_info(
        &self,
        call: &Call,
        request: GetFileLinkInfoRequest,
    ) -> Result<StatusResponse> {
        self.get_file_info(call, GetFileInfoRequest { src: request.src }).await
    }

    pub(super) async fn get_located_file_info(
        &self,
        call: &Call,
        request: GetLocatedFileInfoRequest,
    ) -> Result<StatusResponse> {
        let (path, tokens) = (request.src(), request.need_block_token());
        let read = self.read_located(call, tokens, |ns, layouts| {
            let Some(entry) = ns.stat(&call.caller, path)? else { return Ok(None) };
            if !entry.is_directory() {
                // A token opens the data, so it takes the right to read. HDFS does not ask for that here.
                ns.existing_file(&call.caller, path, if tokens { Access::READ } else { Access::NONE })?;
                layouts.push(Layout::new(entry, 0..u64::MAX));
            }
            Ok(Some(wire_status(&self.status(entry), "")))
        });
        let (status, mut located) = read.await?;
        Ok(StatusResponse { fs: status.map(|status| HdfsFileStatus { locations: located.pop(), ..status }) })
    }

    pub(super) async fn get_block_locations(
        &self,
        call: &Call,
        GetBlockLocationsRequest { src, offset, length }: GetBlockLocationsRequest,
    ) -> Result<GetBlockLocationsResponse> {
        if let Some((what, _)) = [("offset", offset), ("length", length)].iter().find(|(_, it)| it.cast_signed() < 0) {
            let message = format!("Negative {what} is not supported. File: {src}");
            return Err(Error::new(ErrorKind::JavaIllegalArgument, message));
        }
        let read = self.read_located(call, true, |ns, layouts| {
            let file = ns.existing_file(&call.caller, &src, Access::READ)?;
            self.note_read(file);
            layouts.push(Layout::new(file, offset..offset + length));
            Ok(())
        });
        Ok(GetBlockLocationsResponse { locations: read.await?.1.pop() })
    }

    pub(super) async fn get_listing(&self, call: &Call, request: GetListingRequest) -> Result<GetListingResponse> {
        let GetListingRequest { src, start_after, need_location } = request;
        let read = self.read_located(call, false, |ns, layouts| {
            let mut describe = |entry: Entry, name: &str| {
                layouts.extend((need_location && !entry.is_directory()).then(|| Layout::new(entry, 0..u64::MAX)));
                wire_status(&self.status(entry), name)
            };
            Ok(match ns.list(&call.caller, &src, &start_after, need_location)? {
                Some(Listing::File(file)) => Some((vec![describe(file, "")], 0)),
                Some(Listing::Directory { page, remaining }) => {
                    Some((page.into_iter().map(|entry| describe(entry, entry.name())).collect(), remaining))
                }
                None if src == RESERVED => {
                    Some(([".inodes", "raw"].map(|it| self.reserved_status(it, 0o770)).into(), 0))
                }
                None => None,
            })
        });
        let (listing, located) = read.await?;
        let dir_list = listing.map(|(mut partial_listing, remaining)| {
            let files = partial_listing.iter_mut().filter(|status| status.file_type() == FileType::IsFile);
            files.zip(located).for_each(|(status, blocks)| status.locations = Some(blocks));
            DirectoryListing { partial_listing, remaining_entries: remaining.min(i32::MAX as usize) as u32 }
        });
        Ok(GetListingResponse { dir_list })
    }

    pub(super) async fn get_content_summary(
        &self,
        call: &Call,
        request: GetContentSummaryRequest,
    ) -> Result<GetContentSummaryResponse> {
        let Summary { directories, files, length, space } = self.summarize(call, &request.path).await?;
        let is_file = directories == 0;
        let summary = ContentSummary {
            length,
            file_count: files,
            directory_count: directories,
            space_consumed: space,
            quota: NO_QUOTA,
            space_quota: NO_QUOTA,
            erasure_coding_policy: Some(if is_file { "Replicated" } else { "" }.to_owned()),
        };
        Ok(GetContentSummaryResponse { summary })
    }

    pub(super) async fn get_quota_usage(
        &self,
        call: &Call,
        request: GetQuotaUsageRequest,
    ) -> Result<GetQuotaUsageResponse> {
        let summary = self.summarize(call, &request.path).await?;
        let usage = QuotaUsage {
            file_and_directory_count: summary.files + summary.directories,
            space_consumed: summary.space,
            quota: NO_QUOTA,
            space_quota: NO_QUOTA,
        };
        Ok(GetQuotaUsageResponse { usage })
    }

    async fn summarize(&self, call: &Call, path: &str) -> Result<Summary> {
        let mut walk = self.gate.read(|ns| ns.walk(&call.caller, path)).await?;
        let mut summary = Summary::default();
        self.finish_walk(&mut walk, |entry| summary.add(entry)).await?;
        Ok(summary)
    }

    /// Other calls are served between the steps.
    pub(super) async fn finish_walk(&self, walk: &mut Walk, mut visit: impl FnMut(Entry)) -> Result<()> {
        while !self.gate.log.local(|ns| ns.resume(walk, &mut visit))? {
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    pub(super) async fn get_preferred_block_size(
        &self,
        call: &Call,
        request: GetPreferredBlockSizeRequest,
    ) -> Result<GetPreferredBlockSizeResponse> {
        let bsize = self.read_file(call, &request.filename, |file| file.attributes().block_size).await?;
        Ok(GetPreferredBlockSizeResponse { bsize })
    }

    pub(super) async fn is_file_closed(&self, call: &Call, request: IsFileClosedRequest) -> Result<BoolResponse> {
        Ok(BoolResponse { result: self.read_file(call, &request.src, |file| !file.is_open()).await? })
    }

    /// Reads the metadata of a file that must exist.
    pub(super) async fn read_file<T>(&self, call: &Call, path: &str, read: impl FnOnce(Entry) -> T) -> Result<T> {
        self.gate.read(|ns| ns.existing_file(&call.caller, path, Access::NONE).map(read)).await
    }

    pub(super) async fn check_access(&self, call: &Call, request: CheckAccessRequest) -> Result<Empty> {
        let CheckAccessRequest { path, mode } = request;
        let found = self.gate.read(|ns| Ok(ns.entry(&call.caller, &path, Access::from_bits(mode))?.map(|_| Empty {})));
        found.await?.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("Path not found: {path}")))
    }

    /// One of the directories that make up `/.reserved`, which have no inodes.
    fn reserved_status(&self, name: &str, perm: u32) -> HdfsFileStatus {
        HdfsFileStatus {
            file_type: FileType::IsDir.into(),
            path: name.into(),
            permission: FsPermission { perm },
            group: self.settings.supergroup.clone(),
            ..Default::default()
        }
    }
}

pub(super) fn wire_status(status: &Status, name: &str) -> HdfsFileStatus {
    let attributes = &status.attributes;
    HdfsFileStatus {
        file_type: if status.children.is_some() { FileType::IsDir } else { FileType::IsFile }.into(),
        path: name.into(),
        length: status.length,
        permission: FsPermission { perm: attributes.mode.into() },
        owner: attributes.owner.clone(),
        group: attributes.group.clone(),
        modification_time: status.modified,
        access_time: status.accessed,
        block_replication: Some(attributes.replication.into()),
        blocksize: Some(attributes.block_size),
        file_id: Some(status.id.0),
        children_num: Some(status.children.unwrap_or(0).try_into().unwrap_or(i32::MAX)),
        storage_policy: Some(0),
        flags: Some(if attributes.acl.is_empty() { 0 } else { StatusFlag::HasAcl as u32 }),
        ..Default::default()
    }
}
