//! The client for programs without tokio. Its calls must not be made from an asynchronous task.

mod streams;

use std::sync::LazyLock;
use std::time::Duration;

use futures_util::StreamExt;
pub use streams::{FileReader, FileWriter};
use tokio::runtime::{Builder, Runtime};

use crate::*;

/// Callers compute checksums on their own threads, so a few more suffice to move everyone's packets.
const MAX_THREADS: usize = 4;

/// Runs `future` on this thread, with the runtime that all blocking calls share behind it.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let threads = std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, MAX_THREADS));
        let runtime =
            Builder::new_multi_thread().worker_threads(threads).thread_name("dfs-client").enable_all().build();
        runtime.expect("cannot start the client's threads")
    });
    RUNTIME.block_on(future)
}

/// The blocking form of [`crate::FileSystem`]. Clones are cheap and share their connections.
///
/// ```
#[doc = include_str!("../../doc/blocking.rs")]
/// ```
#[derive(Clone, Debug)]
pub struct FileSystem(crate::FileSystem);

impl From<crate::FileSystem> for FileSystem {
    fn from(fs: crate::FileSystem) -> Self {
        Self(fs)
    }
}

/// Repeats methods of the asynchronous form. `$run` gets at the result, and `$wrap` converts a success.
macro_rules! forward {
    ($run:path; $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $(=> $wrap:path)?;)*) => {$(
        #[doc = concat!("See [`crate::FileSystem::", stringify!($name), "`].")]
        pub fn $name(&self, $($argument: $type),*) -> $result {
            $run(self.0.$name($($argument),*))$(.map($wrap))?
        }
    )*};
}

impl FileSystem {
    /// See [`crate::FileSystem::connect`].
    pub fn connect(url: &str) -> Result<Self> {
        block_on(crate::FileSystem::connect(url)).map(Self)
    }

    /// See [`crate::FileSystem::new`].
    pub fn new(url: Option<&str>, config: &Config, credentials: Credentials) -> Result<Self> {
        crate::FileSystem::new(url, config, credentials).map(Self)
    }

    /// The asynchronous form, which shares this one's connections.
    pub fn as_async(&self) -> &crate::FileSystem {
        &self.0
    }

    /// See [`crate::FileSystem::list_stream`].
    pub fn list_iter(&self, path: &str) -> impl Iterator<Item = Result<FileStatus>> + Send + use<> {
        let mut entries = self.0.list_stream(path);
        std::iter::from_fn(move || block_on(entries.next()))
    }

    forward! { Self;
        fn as_user(user: &str) -> Self;
        fn with_working_directory(directory: &str) -> Self;
    }

    forward! { std::convert::identity;
        fn url() -> &str;
        fn user() -> &str;
        fn config() -> &Config;
        fn home_directory() -> String;
        fn working_directory() -> &str;
        fn umask() -> u16;
        fn resolve(path: &str) -> Result<String>;
        fn trash_root() -> String;
    }

    forward! { block_on;
        fn open(path: &str) -> Result<FileReader> => FileReader;
        fn open_unverified(path: &str) -> Result<FileReader> => FileReader;
        fn read(path: &str) -> Result<Vec<u8>>;
        fn create(path: &str, options: &CreateOptions) -> Result<FileWriter> => FileWriter;
        fn create_atomic(path: &str, options: &CreateOptions) -> Result<FileWriter> => FileWriter;
        fn append(path: &str) -> Result<FileWriter> => FileWriter;
        fn append_atomic(path: &str) -> Result<FileWriter> => FileWriter;
        fn append_new_block(path: &str) -> Result<FileWriter> => FileWriter;
        fn write(path: &str, data: &[u8]) -> Result<()>;

        fn status(path: &str) -> Result<FileStatus>;
        fn try_status(path: &str) -> Result<Option<FileStatus>>;
        fn exists(path: &str) -> Result<bool>;
        fn list(path: &str) -> Result<Vec<FileStatus>>;
        fn list_located(path: &str) -> Result<Vec<FileStatus>>;
        fn list_page(path: &str, after: &str) -> Result<Page>;
        fn glob(glob: &str) -> Result<Vec<FileStatus>>;
        fn block_locations(path: &str, offset: u64, len: u64) -> Result<Vec<BlockLocation>>;
        fn content_summary(path: &str) -> Result<ContentSummary>;
        fn capacity() -> Result<Capacity>;
        fn server_defaults() -> Result<ServerDefaults>;
        fn checksum(path: &str) -> Result<FileChecksum>;
        fn checksum_with(path: &str, mode: ChecksumMode) -> Result<FileChecksum>;

        fn mkdirs(path: &str) -> Result<()>;
        fn mkdirs_with(path: &str, permission: u16) -> Result<()>;
        fn mkdir(path: &str) -> Result<()>;
        fn delete(path: &str, recursive: bool) -> Result<bool>;
        fn rename(from: &str, to: &str) -> Result<()>;
        fn rename_overwrite(from: &str, to: &str) -> Result<()>;
        fn rename_classic(from: &str, to: &str) -> Result<bool>;
        fn truncate(path: &str, len: u64) -> Result<bool>;
        fn concat(target: &str, sources: &[&str]) -> Result<()>;
        fn recover_lease(path: &str) -> Result<bool>;
        fn is_file_closed(path: &str) -> Result<bool>;

        fn set_replication(path: &str, replication: u16) -> Result<bool>;
        fn set_permission(path: &str, permission: u16) -> Result<()>;
        fn set_owner(path: &str, owner: Option<&str>, group: Option<&str>) -> Result<()>;
        fn set_times(path: &str, modified: Option<u64>, accessed: Option<u64>) -> Result<()>;
        fn check_access(path: &str, access: Access) -> Result<()>;
        fn acl_status(path: &str) -> Result<AclStatus>;
        fn set_acl(path: &str, entries: &[AclEntry]) -> Result<()>;
        fn modify_acl_entries(path: &str, entries: &[AclEntry]) -> Result<()>;
        fn remove_acl_entries(path: &str, entries: &[AclEntry]) -> Result<()>;
        fn remove_default_acl(path: &str) -> Result<()>;
        fn remove_acl(path: &str) -> Result<()>;
        fn set_xattr(path: &str, name: &str, value: &[u8], mode: XAttrMode) -> Result<()>;
        fn xattr(path: &str, name: &str) -> Result<Vec<u8>>;
        fn xattrs(path: &str, names: &[&str]) -> Result<Vec<(String, Vec<u8>)>>;
        fn list_xattrs(path: &str) -> Result<Vec<String>>;
        fn remove_xattr(path: &str, name: &str) -> Result<()>;

        fn trash_roots(all_users: bool) -> Result<Vec<FileStatus>>;
        fn trash_interval() -> Result<Duration>;
        fn move_to_trash(path: &str) -> Result<Option<String>>;
        fn checkpoint_trash() -> Result<()>;
        fn expunge_trash(immediate: bool) -> Result<()>;
        fn expire_all_trash() -> Result<()>;
    }
}
