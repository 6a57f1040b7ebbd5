//! Uploads a job's program and its local side files, unless the cluster has them already.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::path::Path;

use dfs_client::Location;
use dfs_protocol::{Config, Context, ErrorKind, Result};
use reqwest::{Body, Method};
use sha2::{Digest as _, Sha256};
use tokio_util::io::ReaderStream;

use super::{Digest, JobClient};
use crate::side_files::{ARCHIVES, FILES, SHIPPED_FILE, SHIPPED_FOLDER, SideFile, Source};

const CHUNK_BYTES: usize = 1 << 20;

impl JobClient {
    pub(super) fn ship_program(&self) -> Result<Digest> {
        let program = std::env::current_exe().and_then(File::open).map_err(Into::into);
        program.and_then(|program| self.ship(program)).about("cannot ship this program")
    }

    /// Replaces each `file:` URL among the side files in `config` by the name of its copy on the cluster.
    pub(super) fn ship_listed_files(&self, config: &mut Config) -> Result<()> {
        for key in [FILES, ARCHIVES] {
            let entries: Vec<_> = config.list(key).map(|entry| self.ship_if_local(entry)).collect::<Result<_>>()?;
            config.extend((!entries.is_empty()).then(|| (key, entries.join(","))));
        }
        Ok(())
    }

    pub(super) fn ship_if_local(&self, entry: &str) -> Result<String> {
        let SideFile { source: Source::Path(path), name, .. } = SideFile::parse(entry, false)? else {
            return Ok(entry.to_owned());
        };
        let Location::Local(path) = Location::parse(&path)? else { return Ok(entry.to_owned()) };
        let (kind, file) =
            if path.is_dir() { (SHIPPED_FOLDER, pack(&path)) } else { (SHIPPED_FILE, File::open(&path)) };
        let digest = self.ship(file.about(format_args!("side file {}", path.display()))?)?;
        Ok(format!("{kind}{digest}#{name}"))
    }

    fn ship(&self, mut file: File) -> Result<Digest> {
        file.rewind()?;
        let (mut reader, mut hasher) = (BufReader::with_capacity(CHUNK_BYTES, &file), Sha256::new());
        while let chunk @ [_, ..] = reader.fill_buf()? {
            hasher.update(chunk);
            let len = chunk.len();
            reader.consume(len);
        }
        let digest = Digest::of(hasher);
        let route = format!("/api/v1/job-files/{digest}");
        match self.send(Method::POST, &route, Ok) {
            Err(error) if error.kind() == ErrorKind::NotFound => self.send(Method::PUT, &route, |put| {
                (&file).rewind()?;
                let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(file.try_clone()?), CHUNK_BYTES);
                Ok(put.body(Body::wrap_stream(chunks)))
            }),
            kept => kept,
        }?;
        Ok(digest)
    }
}

fn pack(dir: &Path) -> io::Result<File> {
    let mut archive = tar::Builder::new(tempfile::tempfile()?);
    archive.append_dir_all(".", dir)?;
    archive.into_inner()
}
