//! Job records, which are private files in the filesystem. `docs/formats/jobs.md` describes them.

use std::collections::BTreeMap;
use std::time::Duration;

use dfs_client::{FileStatus, FileSystem};
use dfs_protocol::{Context, Error, ErrorKind, InodeId, Result};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::private_files::{create_private, list, make_private, older_than};
use super::submission::Submission;
use super::timeline::Span;
use crate::{AttemptLog, JobId, JobStatus};

const VERSION: u32 = 1;
const RUNNING: &str = "/.jobs/running";
const HISTORY: &str = "/.jobs/history";
/// How many finished jobs are listed. Older ones can still be asked for by id.
const MAX_LISTED: usize = 1000;

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub status: JobStatus,
    pub logs: Vec<AttemptLog>,
    pub attempts: Vec<Span>,
    /// Every term that has worked on the job, and so may have left a staging directory.
    pub terms: Vec<u64>,
    /// The directory that becomes the output. The job has succeeded once the output is this inode.
    pub result: Option<InodeId>,
    pub submission: Submission,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    record: T,
}

pub(super) struct Records {
    fs: FileSystem,
    /// The statuses of the latest finished jobs, so that listing them reads no files.
    latest: Mutex<BTreeMap<JobId, JobStatus>>,
}

impl Records {
    pub fn new(fs: FileSystem) -> Self {
        Self { fs, latest: Mutex::default() }
    }

    /// Writes the record of an unfinished job, whole or not at all.
    pub async fn save(&self, record: &Record) -> Result<()> {
        let bytes = serde_json::to_vec(&Versioned { version: VERSION, record })?;
        let mut file = create_private(&self.fs, &format!("{RUNNING}/{}", record.status.id)).await?;
        file.write_all(&bytes).await?;
        file.close().await
    }

    pub async fn discard(&self, id: JobId) -> Result<()> {
        self.fs.delete(&format!("{RUNNING}/{id}"), false).await.map(drop)
    }

    /// Moves a saved record to the history, after which no coordinator runs the job again.
    pub async fn archive(&self, status: &JobStatus) -> Result<()> {
        let (from, to) = (format!("{RUNNING}/{}", status.id), format!("{HISTORY}/{}", status.id));
        match self.fs.rename_overwrite(&from, &to).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                make_private(&self.fs, HISTORY).await?;
                if self.fs.exists(&from).await? {
                    self.fs.rename_overwrite(&from, &to).await?;
                }
            }
            moved => moved?,
        }
        self.remember(status.clone());
        Ok(())
    }

    pub fn remembered(&self, id: JobId) -> Option<JobStatus> {
        self.latest.lock().get(&id).cloned()
    }

    pub async fn is_unfinished(&self, id: JobId) -> Result<bool> {
        self.fs.exists(&format!("{RUNNING}/{id}")).await
    }

    /// A record says what code to run, so one that another user made is no record.
    pub async fn unfinished(&self) -> Result<Vec<JobId>> {
        let files = list(&self.fs, RUNNING).await?;
        Ok(files.iter().filter(|file| file.owner == self.fs.user()).filter_map(id_of).collect())
    }

    pub async fn read_unfinished(&self, id: JobId) -> Result<Record> {
        self.read(RUNNING, id).await
    }

    pub async fn read_finished(&self, id: JobId) -> Result<Record> {
        self.read(HISTORY, id).await
    }

    pub async fn latest_finished(&self) -> Result<Vec<JobStatus>> {
        let mut ids: Vec<JobId> = list(&self.fs, HISTORY).await?.iter().filter_map(id_of).collect();
        ids.sort_unstable();
        let statuses = stream::iter(ids.into_iter().rev().take(MAX_LISTED)).map(|id| async move {
            if let Some(status) = self.remembered(id) {
                return Some(status);
            }
            let record = self.read_finished(id).await.inspect_err(|error| tracing::warn!("{error}")).ok()?;
            self.remember(record.status.clone());
            Some(record.status)
        });
        Ok(statuses.buffered(16).filter_map(std::future::ready).collect().await)
    }

    /// Deletes history older than `age`.
    pub async fn expire(&self, age: Duration) -> Result<()> {
        for file in older_than(&self.fs, HISTORY, age).await? {
            self.fs.delete(&file.path, false).await?;
            id_of(&file).map(|id| self.latest.lock().remove(&id));
        }
        Ok(())
    }

    /// Deletes the records that earlier terms were still writing. It must come before this term saves any of their jobs.
    pub async fn delete_halves(&self, term: u64) -> Result<()> {
        for file in list(&self.fs, RUNNING).await? {
            if id_of(&file).is_none() && !file.name().contains(&format!("job_{term}_")) {
                self.fs.delete(&file.path, false).await?;
            }
        }
        Ok(())
    }

    fn remember(&self, status: JobStatus) {
        let mut latest = self.latest.lock();
        latest.insert(status.id, status);
        if latest.len() > MAX_LISTED {
            latest.pop_first();
        }
    }

    async fn read(&self, dir: &str, id: JobId) -> Result<Record> {
        let path = format!("{dir}/{id}");
        match self.fs.read(&path).await {
            Ok(bytes) => decode(&bytes).about(path),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(Error::new(ErrorKind::NotFound, format!("there is no job {id}, or its history has expired")))
            }
            Err(error) => Err(error),
        }
    }
}

fn decode(bytes: &[u8]) -> Result<Record> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    let unreadable = |cause: String| Error::new(ErrorKind::Unsupported, cause);
    let damaged = |error| unreadable(format!("the job record is damaged: {error}"));
    match serde_json::from_slice::<Header>(bytes).map_err(damaged)?.version {
        VERSION => serde_json::from_slice(bytes).map_err(damaged),
        version => Err(unreadable(format!("the job record has format {version}; this dfs reads format {VERSION}"))),
    }
}

fn id_of(file: &FileStatus) -> Option<JobId> {
    file.name().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn record_of_a_later_format_is_refused_by_number() {
        let error = decode(br#"{"version": 2}"#).err().unwrap();
        assert_eq!(error.message(), "the job record has format 2; this dfs reads format 1");
    }
}
