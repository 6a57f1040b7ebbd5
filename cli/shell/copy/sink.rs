//! A file being written, which takes its name only when it is whole.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use dfs_client::blocking::FileWriter;
use dfs_client::{CreateOptions, ErrorKind, Result};
use dfs_protocol::checksum::{Checksum, ChecksumKind};
use tempfile::TempPath;

use super::interrupt::{Unfinished, halt_if_interrupted};
use crate::shell::failure::EXISTS;
use crate::shell::place::{Entry, Place, Store, pump};

const CRC_MAGIC: [u8; 4] = *b"crc\0";

#[derive(Clone, Copy, Default)]
pub struct WriteOptions {
    pub overwrite: bool,
    /// On a cluster, write under the final name, so that others can read along.
    pub direct: bool,
    /// The mode, if not the default.
    pub mode: Option<u16>,
    /// Sync a local file, as a cluster always does.
    pub durable: bool,
}

/// Dropped before [`Sink::commit`], a new file vanishes.
pub struct Sink {
    target: Place,
    options: WriteOptions,
    output: Output,
    /// Last, so that the writer has stopped by the time that its file is deleted.
    unfinished: Option<Unfinished>,
}

enum Output {
    Cluster(Box<FileWriter>),
    /// A local file, its temporary name, and the name that it will take.
    Staged(File, TempPath, PathBuf),
    /// A local file that is appended to, or a pipe or device.
    InPlace(File),
}

impl Sink {
    /// A new file at `target`. A local link there is replaced, not followed.
    pub fn create(target: &Place, options: WriteOptions) -> Result<Self> {
        let Store::Cluster(fs) = &target.store else { return Self::stage(target, target.path.as_ref(), options) };
        let create = CreateOptions { overwrite: options.overwrite, permission: options.mode, ..Default::default() };
        let (writer, unfinished) = Unfinished::create(|| {
            let writer =
                if options.direct { fs.create(&target.path, &create) } else { fs.create_atomic(&target.path, &create) };
            let writer = writer.map_err(|error| name_conflict(target, error))?;
            let place = target.elsewhere(writer.stored_path());
            Ok((Box::new(writer), place))
        })?;
        Ok(Self { target: target.clone(), options, output: Output::Cluster(writer), unfinished: Some(unfinished) })
    }

    /// New content for something that the user named. Links lead on, and the likes of `/dev/stdout` stay what they are.
    pub fn replace(existing: &Entry, options: WriteOptions) -> Result<Self> {
        let target = &existing.place;
        if existing.is_special
            || existing.is_link && (target.path.starts_with("/dev/") || target.path.starts_with("/proc/"))
        {
            Self::append(target, false)
        } else if existing.is_link {
            Self::stage(target, &target.named(fs::canonicalize(&target.path))?, options)
        } else {
            Self::create(target, options)
        }
    }

    /// The end of the existing file at `target`.
    pub fn append(target: &Place, new_block: bool) -> Result<Self> {
        let output = match &target.store {
            Store::Local => Output::InPlace(target.named(File::options().append(true).open(&target.path))?),
            Store::Cluster(fs) if new_block => Output::Cluster(Box::new(fs.append_new_block(&target.path)?)),
            Store::Cluster(fs) => Output::Cluster(Box::new(fs.append(&target.path)?)),
        };
        Ok(Self { target: target.clone(), options: WriteOptions::default(), output, unfinished: None })
    }

    fn stage(target: &Place, path: &Path, options: WriteOptions) -> Result<Self> {
        let (output, unfinished) = Unfinished::create(|| {
            let mut builder = tempfile::Builder::new();
            builder.prefix(".").suffix("._COPYING_");
            builder.permissions(Permissions::from_mode(options.mode.unwrap_or(0o666).into()));
            let created = builder.tempfile_in(path.parent().unwrap_or(path));
            // tempfile's own message names the temporary file, which the user never typed.
            let (file, temporary) = target.named(created.map_err(|error| error.kind().into()))?.into_parts();
            let place = target.elsewhere(&temporary.to_string_lossy());
            Ok((Output::Staged(file, temporary, path.to_owned()), place))
        })?;
        Ok(Self { target: target.clone(), options, output, unfinished: Some(unfinished) })
    }

    /// Writes all of `input`.
    pub fn fill(&mut self, mut input: impl BufRead) -> Result<()> {
        match &mut self.output {
            Output::Cluster(writer) => writer.copy_from(&mut input).map(drop),
            Output::Staged(file, ..) | Output::InPlace(file) => {
                pump(&mut input, |error| error, |piece| self.target.named(file.write_all(piece)))
            }
        }
    }

    pub fn commit(self) -> Result<()> {
        let Self { target, options, output, unfinished } = self;
        if unfinished.is_some() {
            halt_if_interrupted();
        }
        let is_staged = matches!(output, Output::Staged(..));
        match output {
            Output::Cluster(writer) => writer.close().map_err(|error| name_conflict(&target, error))?,
            Output::InPlace(_) => {}
            Output::Staged(file, temporary, path) => {
                if options.durable {
                    target.named(file.sync_all())?;
                }
                let renamed =
                    if options.overwrite { temporary.persist(&path) } else { temporary.persist_noclobber(&path) };
                target.named(renamed.map_err(io::Error::from))?;
                if options.durable {
                    dfs_protocol::sync_directory(path.parent().unwrap_or(&path))?;
                }
            }
        }
        unfinished.into_iter().for_each(Unfinished::keep);
        // Hadoop would hold the new content against the sums of the old, and refuse to read it.
        if is_staged && has_crc_file(&target)? {
            write_crc_file(&target)?;
        }
        Ok(())
    }
}

fn name_conflict(target: &Place, error: dfs_client::Error) -> dfs_client::Error {
    if error.kind() == ErrorKind::AlreadyExists { target.error(EXISTS) } else { error }
}

fn crc_file_of(file: &Place) -> Result<Place> {
    file.parent().child(&format!(".{}.crc", file.name()))
}

/// Whether a local file has a `.NAME.crc` in Hadoop's format.
fn has_crc_file(file: &Place) -> Result<bool> {
    let (path, mut magic) = (crc_file_of(file)?.path, [0u8; 4]);
    Ok(fs::symlink_metadata(&path).is_ok_and(|found| found.is_file())
        && File::open(&path).and_then(|mut sums| sums.read_exact(&mut magic)).is_ok()
        && magic == CRC_MAGIC)
}

/// Writes `.NAME.crc` beside a local file, which Hadoop then checks whenever it reads that file.
pub fn write_crc_file(file: &Place) -> Result<()> {
    const CHUNK: u32 = 512;
    let checksum = Checksum::new(ChecksumKind::Crc32, CHUNK)?;
    let place = crc_file_of(file)?;
    let mut sink = Sink::create(&place, WriteOptions { overwrite: true, ..Default::default() })?;
    let mut input = file.named(File::open(&file.path))?;
    let (mut data, mut sums) = (Vec::new(), [CRC_MAGIC, CHUNK.to_be_bytes()].concat());
    while !sums.is_empty() {
        sink.fill(&sums[..])?;
        data.clear();
        file.named(Read::by_ref(&mut input).take(1 << 20).read_to_end(&mut data))?;
        sums.resize(checksum.sums_len(data.len()), 0);
        checksum.compute(&data, &mut sums);
    }
    sink.commit()
}
