//! Unpacks a zip or tar archive, of which nothing lands outside its folder.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};

use dfs_client::codec::Codec;
use dfs_protocol::{Context, Error, Result};

const MAX_BYTES: u64 = 16 << 30;
const MAX_ENTRIES: u64 = 1_000_000;

/// The kind of archive is told by its first bytes, since a shipped file has no name of its own.
pub(super) fn unpack(archive: File, dir: &Path) -> Result<()> {
    fs::create_dir(dir)?;
    let mut archive = BufReader::new(archive);
    let head = archive.fill_buf()?;
    let unpacked = match (head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06"), Codec::sniff(head)) {
        (true, _) => unzip(archive, dir),
        (_, Some(codec)) => untar(codec.decoder(archive)?, dir),
        _ => untar(archive, dir),
    };
    unpacked.about("cannot unpack it as a zip or tar archive")
}

#[derive(Default)]
struct Budget {
    entries: u64,
    bytes: u64,
}

impl Budget {
    fn admit(&mut self, path: &Path, len: u64) -> Result<()> {
        if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(Error::illegal(format!("its entry {path:?} would land outside the task's folder")));
        }
        (self.entries, self.bytes) = (self.entries + 1, self.bytes.saturating_add(len));
        match self.entries <= MAX_ENTRIES && self.bytes <= MAX_BYTES {
            true => Ok(()),
            false => Err(Error::illegal(format!("an archive holds at most {MAX_ENTRIES} entries and 16 GiB"))),
        }
    }
}

/// Links are kept, as a Python environment needs them. `unpack_in` refuses to write through one that leads out.
fn untar(archive: impl Read, dir: &Path) -> Result<()> {
    let mut budget = Budget::default();
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        budget.admit(&path, entry.size())?;
        entry.unpack_in(dir)?;
        // A folder comes before its files, so it must be writable.
        if dir.join(&path).components().as_path().symlink_metadata().is_ok_and(|made| made.is_dir()) {
            fs::set_permissions(dir.join(&path), Permissions::from_mode(0o700))?;
        }
    }
    Ok(())
}

/// No link is made, so none can be written through.
fn unzip(archive: BufReader<File>, dir: &Path) -> Result<()> {
    let (mut archive, mut budget) = (zip::ZipArchive::new(archive).map_err(io::Error::from)?, Budget::default());
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(io::Error::from)?;
        let (name, len) = (String::from_utf8_lossy(entry.name_raw()).into_owned(), entry.size());
        budget.admit(Path::new(&name), len)?;
        let path = dir.join(&name);
        if entry.is_dir() {
            fs::create_dir_all(path)?;
        } else {
            fs::create_dir_all(path.parent().unwrap_or(dir))?;
            let copied = io::copy(&mut entry.take(len + 1), &mut super::create(&path).about(&name)?).about(&name)?;
            if copied != len {
                return Err(Error::illegal(format!("{name} does not have the length that the archive states")));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Write};

    use tar::EntryType;

    use super::*;

    /// Writes names into the header as they are, which the builder would refuse to.
    fn tar_of(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for &(kind, name, link) in entries {
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
            header.set_entry_type(kind);
            header.set_mode(0o500);
            header.set_size(0);
            header.set_cksum();
            builder.append(&header, io::empty()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    fn zip_of(name: &str) -> Vec<u8> {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(b"text").unwrap();
        zip.finish().unwrap().into_inner()
    }

    fn unpack_in(root: &Path, archive: &[u8]) -> Result<()> {
        fs::write(root.join("archive"), archive).unwrap();
        unpack(File::open(root.join("archive")).unwrap(), &root.join("task"))
    }

    #[test]
    fn zip_and_tar_unpack_even_into_a_read_only_folder() {
        let tar = tar_of(&[(EntryType::Directory, "lib/", ""), (EntryType::Regular, "lib/a", "")]);
        for archive in [tar, zip_of("lib/a")] {
            let root = tempfile::tempdir().unwrap();
            unpack_in(root.path(), &archive).unwrap();
            assert!(root.path().join("task/lib/a").is_file());
        }
    }

    #[test]
    fn nothing_lands_outside_the_folder() {
        let root = tempfile::tempdir().unwrap();
        let outside = root.path().join("outside").to_str().unwrap().to_owned();
        let archives = [
            zip_of("../outside"),
            zip_of(&outside),
            tar_of(&[(EntryType::Regular, "../outside", "")]),
            tar_of(&[(EntryType::Symlink, "up", ".."), (EntryType::Regular, "up/outside", "")]),
            tar_of(&[(EntryType::Link, "twin", "../archive")]),
            b"no archive at all".to_vec(),
        ];
        for archive in archives {
            assert!(unpack_in(root.path(), &archive).is_err());
            assert!(!Path::new(&outside).exists());
            fs::remove_dir_all(root.path().join("task")).unwrap();
        }
    }
}
