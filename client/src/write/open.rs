//! The ways to open a file for writing.

use dfs_protocol::acl::Access;
use dfs_protocol::proto::{AppendRequest, CreateFlag, CreateRequest, FsPermission};
use dfs_protocol::{Error, ErrorKind, Result};

use super::lease::{Lease, Publication, Step, lease_holder};
use super::streamer::Start;
use crate::{FileSystem, FileWriter, path};

/// HDFS creates a file in an encryption zone only for clients that name this version, and otherwise says little.
const ENCRYPTION_ZONES: u32 = 2;
/// How much of a file's name goes into its temporary name, which must stay within the limit on names.
const MAX_TEMPORARY_STEM: usize = 100;

/// How to create a file. The default refuses an existing file and makes missing parents.
///
/// ```
/// let options = dfs_client::CreateOptions { overwrite: true, replication: Some(2), ..Default::default() };
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CreateOptions {
    /// Replace an existing file.
    pub overwrite: bool,
    /// Copies of each block. By default `dfs.replication`, or else the namenode's.
    pub replication: Option<u16>,
    /// In bytes. By default `dfs.blocksize`, or else the namenode's.
    pub block_size: Option<u64>,
    /// The mode, whatever the umask. By default `0o666` less the umask.
    pub permission: Option<u16>,
    /// The mode to start from instead, if the directory has a default ACL. By default `permission`, or else `0o666`.
    pub unmasked_permission: Option<u16>,
    /// Fail if the parent directory is missing.
    pub require_parent: bool,
}

impl FileSystem {
    /// Creates a file, which others see at once. It is whole only after [`FileWriter::close`].
    pub async fn create(&self, path: &str, options: &CreateOptions) -> Result<FileWriter> {
        self.create_as(self.resolve(path)?, options, None).await
    }

    /// Creates a file that appears at `path`, whole, when [`FileWriter::close`] succeeds, and otherwise never.
    ///
    /// Until then it is a hidden file beside `path`, named `.NAME.RANDOM._COPYING_`. A writer that fails, aborts or is
    /// dropped deletes it; one whose process is killed leaves it.
    pub async fn create_atomic(&self, path: &str, options: &CreateOptions) -> Result<FileWriter> {
        let target = self.resolve(path)?;
        // The rename decides; this only spares the caller an upload that is bound to be refused.
        let exists = |how| Error::new(ErrorKind::AlreadyExists, format!("{target} already exists{how}"));
        let refusal = match self.try_status(&target).await {
            Ok(Some(existing)) if existing.is_dir => Some(exists(" as a directory")),
            Ok(Some(_)) if !options.overwrite => Some(exists("")),
            Ok(Some(_)) => self.check_access(&target, Access::WRITE).await.err(),
            Err(error) if error.kind() != ErrorKind::AccessControl => return Err(error),
            // What cannot be looked up cannot be created either, and `create` tells the cause better.
            Ok(None) | Err(_) => None,
        };
        if let Some(refusal) = refusal {
            // A namenode asks this first.
            self.check_access(path::parent(&target).unwrap_or("/"), Access::WRITE).await?;
            return Err(refusal);
        }
        self.create_hidden(target, options, Step::Rename { overwrite: options.overwrite }).await
    }

    /// Opens a writer whose bytes join the end of a file all at once, when [`FileWriter::close`] succeeds, or never.
    ///
    /// They go to a hidden file as with [`create_atomic`](Self::create_atomic), so the directory must be writable.
    /// They start a new block.
    pub async fn append_atomic(&self, path: &str) -> Result<FileWriter> {
        let target = self.status(path).await?;
        if target.is_dir {
            return Err(Error::new(ErrorKind::NotFound, format!("Path is not a file: {}", target.path)));
        }
        self.check_access(&target.path, Access::WRITE).await?;
        let options = CreateOptions {
            replication: Some(target.replication),
            block_size: Some(target.block_size),
            permission: Some(0o600),
            require_parent: true,
            ..Default::default()
        };
        self.create_hidden(target.path, &options, Step::Concat).await
    }

    /// Replaces or creates a file with `data`, atomically.
    pub async fn write(&self, path: &str, data: &[u8]) -> Result<()> {
        let mut writer = self.create_atomic(path, &CreateOptions { overwrite: true, ..Default::default() }).await?;
        writer.write_all(data).await?;
        writer.close().await
    }

    /// Opens a file to write at its end.
    pub async fn append(&self, path: &str) -> Result<FileWriter> {
        self.append_to(path, false).await
    }

    /// As [`append`](Self::append), but leaves the last block as it is, so none of its nodes need be alive.
    pub async fn append_new_block(&self, path: &str) -> Result<FileWriter> {
        self.append_to(path, true).await
    }

    async fn create_hidden(&self, target: String, options: &CreateOptions, step: Step) -> Result<FileWriter> {
        let name = path::name(&target);
        let stem = &name[..name.floor_char_boundary(MAX_TEMPORARY_STEM)];
        let hidden = format!(".{stem}.{:016x}._COPYING_", uuid::Uuid::new_v4().as_u64_pair().1);
        let temporary = path::join(path::parent(&target).unwrap_or("/"), &hidden);
        let created = self.create_as(temporary, options, Some(Publication { target: target.clone(), step })).await;
        created.map_err(|error| Error::new(error.kind(), error.message().replace(&hidden, name)))
    }

    async fn create_as(&self, src: String, options: &CreateOptions, then: Option<Publication>) -> Result<FileWriter> {
        let settings = self.settings();
        let replication = match options.replication.or(settings.replication) {
            Some(replication) => replication,
            None => self.server_defaults().await?.replication,
        };
        let block_size = match options.block_size.or(settings.block_size) {
            Some(block_size) => block_size,
            None => self.server_defaults().await?.block_size,
        };
        let chunk = settings.checksum.chunk() as u64;
        if block_size == 0 || !block_size.is_multiple_of(chunk) {
            let message =
                format!("Invalid values: dfs.bytes-per-checksum (={chunk}) must divide block size (={block_size}).");
            return Err(Error::illegal(message));
        }
        let request = CreateRequest {
            src,
            masked: FsPermission { perm: options.permission.unwrap_or(0o666 & !self.umask()).into() },
            unmasked: Some(FsPermission {
                perm: options.unmasked_permission.or(options.permission).unwrap_or(0o666).into(),
            }),
            client_name: lease_holder(),
            create_flag: CreateFlag::Create as u32
                | CreateFlag::ShouldReplicate as u32
                | if options.overwrite { CreateFlag::Overwrite as u32 } else { 0 },
            create_parent: !options.require_parent,
            replication: replication.into(),
            block_size,
            crypto_protocol_version: vec![ENCRYPTION_ZONES],
            ..Default::default()
        };
        let status = self.call(&request).await?.fs;
        let lease = Lease::new(self, request.src, request.client_name, status, then);
        FileWriter::start(lease, Start::NewBlock { previous: None }).await
    }

    async fn append_to(&self, path: &str, new_block: bool) -> Result<FileWriter> {
        let flag = CreateFlag::Append as u32 | if new_block { CreateFlag::NewBlock as u32 } else { 0 };
        let request = AppendRequest { src: self.resolve(path)?, client_name: lease_holder(), flag: Some(flag) };
        let reply = self.call(&request).await?;
        let lease = Lease::new(self, request.src, request.client_name, reply.stat, None);
        let start = match reply.block {
            Some(last) if !new_block && last.b.num_bytes() < lease.block_size() => Start::Within(last.into()),
            last => Start::NewBlock { previous: last.map(|last| last.b) },
        };
        FileWriter::start(lease, start).await
    }
}
