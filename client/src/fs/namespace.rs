//! Making, moving, cutting and removing files and directories.

use dfs_protocol::Result;
use dfs_protocol::proto::*;

use crate::FileSystem;
use crate::write::lease_holder;

impl FileSystem {
    /// Makes a directory and its missing parents. It is no error if the directory exists.
    pub async fn mkdirs(&self, path: &str) -> Result<()> {
        self.make_directory(path, 0o777, self.umask(), true).await
    }

    /// As [`mkdirs`](Self::mkdirs), with this mode whatever the umask.
    pub async fn mkdirs_with(&self, path: &str, permission: u16) -> Result<()> {
        self.make_directory(path, permission, 0, true).await
    }

    /// As [`mkdirs`](Self::mkdirs), but the parent must exist.
    pub async fn mkdir(&self, path: &str) -> Result<()> {
        self.make_directory(path, 0o777, self.umask(), false).await
    }

    async fn make_directory(&self, path: &str, mode: u16, umask: u16, create_parent: bool) -> Result<()> {
        let (masked, unmasked) = (FsPermission { perm: (mode & !umask).into() }, FsPermission { perm: mode.into() });
        let request = MkdirsRequest { src: self.resolve(path)?, masked, create_parent, unmasked: Some(unmasked) };
        self.call(&request).await.map(drop)
    }

    /// Deletes a file or an empty directory, or with `recursive` a whole tree. Returns whether there was one.
    pub async fn delete(&self, path: &str, recursive: bool) -> Result<bool> {
        Ok(self.call(&DeleteRequest { src: self.resolve(path)?, recursive }).await?.result)
    }

    /// Renames atomically. Fails if anything is at `to`.
    pub async fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.rename2(from, to, false).await
    }

    /// Renames atomically, replacing a file with a file or an empty directory with a directory.
    pub async fn rename_overwrite(&self, from: &str, to: &str) -> Result<()> {
        self.rename2(from, to, true).await
    }

    pub(crate) async fn rename2(&self, from: &str, to: &str, overwrite_dest: bool) -> Result<()> {
        let (src, dst) = (self.resolve(from)?, self.resolve(to)?);
        self.call(&Rename2Request { src, dst, overwrite_dest, move_to_trash: None }).await.map(drop)
    }

    /// Java's `FileSystem.rename`: moves `from` into `to` if that is a directory, and returns false for most failures.
    pub async fn rename_classic(&self, from: &str, to: &str) -> Result<bool> {
        Ok(self.call(&RenameRequest { src: self.resolve(from)?, dst: self.resolve(to)? }).await?.result)
    }

    /// Cuts a file to `len` bytes. False means that its last block is still being cut; the file takes no writes
    /// until [`is_file_closed`](Self::is_file_closed).
    pub async fn truncate(&self, path: &str, len: u64) -> Result<bool> {
        let request = TruncateRequest { src: self.resolve(path)?, new_length: len, client_name: lease_holder() };
        Ok(self.call(&request).await?.result)
    }

    /// Moves the blocks of `sources` to the end of `target`, and deletes them. All must be in one directory.
    pub async fn concat(&self, target: &str, sources: &[&str]) -> Result<()> {
        let srcs = sources.iter().map(|source| self.resolve(source)).collect::<Result<_>>()?;
        self.call(&ConcatRequest { trg: self.resolve(target)?, srcs }).await.map(drop)
    }

    /// Takes a file from its writer and starts to close it, with all that was flushed. Returns whether it is closed.
    pub async fn recover_lease(&self, path: &str) -> Result<bool> {
        Ok(self.call(&RecoverLeaseRequest { src: self.resolve(path)?, client_name: lease_holder() }).await?.result)
    }

    /// Whether nobody is writing the file.
    pub async fn is_file_closed(&self, path: &str) -> Result<bool> {
        Ok(self.call(&IsFileClosedRequest { src: self.resolve(path)? }).await?.result)
    }
}
