//! Makes a job's output appear whole or not at all.
//!
//! Attempts write into a hidden sibling of the output, each file under its attempt's name. The winners' files then
//! move into `result` there, and one rename that cannot overwrite makes that the output.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, ensure};
use dfs_client::path;
use dfs_protocol::{Error, ErrorKind};

use crate::{AttemptId, Storage};

/// Stands for `/` in the name of a staged file.
const SLASH: &str = "%2F";

/// The staging directory of one run of a job.
#[derive(Clone, Debug)]
pub struct Committer {
    storage: Storage,
    output: String,
    staging: String,
}

impl Committer {
    /// `output` is absolute. Runs with different tags cannot touch each other's files.
    pub fn new(storage: Storage, output: &str, tag: &str) -> Self {
        let name = path::name(output);
        let hidden = format!(".{}.{tag}._TEMPORARY_", &name[..name.floor_char_boundary(128)]);
        Self { storage, output: output.into(), staging: path::join(path::parent(output).unwrap_or("/"), &hidden) }
    }

    /// Makes the staging directory. Fails if the output exists.
    pub fn setup(&self) -> Result<()> {
        refuse_existing(&self.storage, &self.output)?;
        self.storage.mkdirs(&self.result_dir())
    }

    /// The directory that becomes the output.
    pub fn result_dir(&self) -> String {
        path::join(&self.staging, "result")
    }

    /// Publishes the files of these attempts, and removes the rest.
    pub fn publish(&self, winners: &[AttemptId]) -> Result<()> {
        self.gather(winners)?;
        self.reveal()
    }

    /// Completes the directory that becomes the output. No one can see it yet.
    pub(crate) fn gather(&self, winners: &[AttemptId]) -> Result<()> {
        let winners: HashSet<String> = winners.iter().map(AttemptId::to_string).collect();
        let (result, mut folders) = (self.result_dir(), BTreeSet::new());
        self.storage.create_empty(&path::join(&result, "_SUCCESS"))?;
        for file in self.storage.list(&self.staging, |_| true)? {
            let Some((_, name)) = file.name().split_once('.').filter(|(attempt, _)| winners.contains(*attempt)) else {
                continue;
            };
            let name = name.replace(SLASH, "/").replace("%25", "%");
            if let Some((folder, _)) = name.rsplit_once('/')
                && folders.insert(folder.to_owned())
            {
                self.storage.mkdirs(&path::join(&result, folder))?;
            }
            let moved = self.storage.rename(&file.path, &path::join(&result, &name));
            moved.with_context(|| format!("cannot publish {name}; no two tasks may write the same name"))?;
        }
        Ok(())
    }

    /// Makes what has been gathered the output, and removes the rest.
    pub(crate) fn reveal(&self) -> Result<()> {
        self.storage.rename(&self.result_dir(), &self.output)?;
        self.abort()
    }

    /// Removes the staging directory. Attempts that still run can create no more files.
    pub fn abort(&self) -> Result<()> {
        self.storage.delete(&self.staging)
    }

    pub(crate) fn staging(&self) -> &str {
        &self.staging
    }
}

/// Where an attempt writes the output file `name`.
pub(crate) fn staged_path(staging: &str, attempt: AttemptId, name: &str) -> Result<String> {
    let inside = name.split('/').all(|part| !matches!(part, "" | "." | ".."));
    ensure!(inside, "{name:?} is not the name of a file within the output directory");
    Ok(path::join(staging, &format!("{attempt}.{}", name.replace('%', "%25").replace('/', SLASH))))
}

pub(crate) fn refuse_existing(storage: &Storage, output: &str) -> Result<()> {
    match storage.exists(output)? {
        true => Err(Error::new(ErrorKind::AlreadyExists, format!("Output directory {output} already exists")).into()),
        false => Ok(()),
    }
}
