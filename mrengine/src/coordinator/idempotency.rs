//! Lets a submitter who got no answer send the request again without starting a second job.
//!
//! A key's file is written before the job's record. So a file that names no job is left from a request that failed.

use std::sync::Arc;
use std::time::Duration;

use dfs_client::FileSystem;
use dfs_protocol::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::orders::Author;
use super::private_files::{create_private, older_than};
use super::term::Term;
use crate::submit::{Digest, Request};
use crate::{JobId, JobStatus};

const KEYS: &str = "/.jobs/keys";

/// One user's `Idempotency-Key`, and the request that it came with.
pub(super) struct Key {
    path: String,
    request: Digest,
}

#[derive(Serialize, Deserialize)]
struct Use {
    job: JobId,
    request: Digest,
}

impl Key {
    pub fn new(user: &str, key: &[u8], request: &Request) -> Result<Self> {
        if key.is_empty() {
            return Err(Error::illegal("Idempotency-Key is empty"));
        }
        let name = Digest::of(Sha256::new().chain_update(user).chain_update([0]).chain_update(key));
        let request = Digest::of(Sha256::new().chain_update(serde_json::to_vec(request)?));
        Ok(Self { path: format!("{KEYS}/{name}"), request })
    }

    pub async fn bind(&self, fs: &FileSystem, job: JobId) -> Result<()> {
        let mut file = create_private(fs, &self.path).await?;
        file.write_all(&serde_json::to_vec(&Use { job, request: self.request.clone() })?).await?;
        file.close().await
    }
}

impl Term {
    /// The job that `key` has started, or else a new one.
    pub async fn submit_once(
        self: Arc<Self>,
        user: String,
        author: Author,
        request: Request,
        key: Key,
    ) -> Result<JobStatus> {
        let _turn = self.keyed_submissions.lock().await;
        let earlier = async {
            let used: Use = serde_json::from_slice(&self.fs.read(&key.path).await?)?;
            Ok::<_, Error>((self.status(used.job, Duration::ZERO).await?, used.request))
        };
        match earlier.await {
            Ok((status, request)) if request == key.request => Ok(status),
            Ok((status, _)) => {
                Err(Error::illegal(format!("this Idempotency-Key came with another request, which is {}", status.id)))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.clone().submit(user, author, request, Some(key)).await
            }
            Err(error) => Err(error),
        }
    }
}

pub(super) async fn expire(fs: &FileSystem, age: Duration) -> Result<()> {
    for file in older_than(fs, KEYS, age).await? {
        fs.delete(&file.path, false).await?;
    }
    Ok(())
}
