//! Our client library as a store.

use anyhow::Result;
use bytes::Bytes;
use dfs_client::{FileReader, FileSystem};
use futures_util::{Stream, stream};

use crate::operations::{Store, require};

impl Store for FileSystem {
    type Open = FileReader;

    async fn write(&self, path: &str, piece: &'static [u8], times: usize) -> Result<()> {
        let mut writer = self.create(path, &Default::default()).await?;
        for _ in 0..times {
            writer.write_all(piece).await?;
        }
        writer.close().await?;
        Ok(())
    }

    async fn read(&self, path: &str) -> Result<impl Stream<Item = Result<Bytes>> + Send> {
        Ok(stream::try_unfold(self.open(path).await?, |mut reader| async move {
            Ok(reader.next_chunk().await?.map(|chunk| (chunk, reader)))
        }))
    }

    async fn open(&self, path: &str) -> Result<FileReader> {
        Ok(FileSystem::open(self, path).await?)
    }

    async fn read_at(&self, file: &FileReader, offset: usize, length: usize) -> Result<Bytes> {
        Ok(file.read_at(offset as u64, length).await?)
    }

    async fn length(&self, path: &str) -> Result<usize> {
        Ok(self.status(path).await?.len as usize)
    }

    async fn make_directory(&self, path: &str) -> Result<()> {
        Ok(self.mkdirs(path).await?)
    }

    async fn move_to(&self, from: &str, to: &str) -> Result<()> {
        require(self.rename_classic(from, to).await?)
    }

    async fn remove(&self, path: &str, recursive: bool) -> Result<()> {
        require(self.delete(path, recursive).await?)
    }
}
