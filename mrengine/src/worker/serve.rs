//! A worker's side of the shuffle: sends one reducer's segment of one map's output.

use std::io::SeekFrom;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::CONTENT_LENGTH;
use axum::response::IntoResponse;
use axum::routing::get;
use dfs_protocol::{Error, ErrorKind, Peer, Result};
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio::task::spawn_blocking;
use tokio_util::io::ReaderStream;

use super::{Host, confine};
use crate::JobId;
use crate::sort::map_output;

pub(super) const SHUFFLE_ROUTE: &str = "/internal/shuffle";
const CHUNK_BYTES: u64 = 512 << 10;

pub(super) fn router(host: Arc<Host>) -> Router {
    Router::new().route(&format!("{SHUFFLE_ROUTE}/{{job}}/{{attempt}}/{{partition}}"), get(segment)).with_state(host)
}

async fn segment(
    peer: Peer,
    State(host): State<Arc<Host>>,
    Path((job, attempt, partition)): Path<(JobId, String, u32)>,
) -> Result<impl IntoResponse> {
    peer.require_job(&job.to_string())?;
    let found = host.jobs.lock().get(&job).and_then(|job| Some((job.output_of(&attempt)?, job.user)));
    let missing = || Error::new(ErrorKind::NotFound, format!("{attempt} of {job} has no output here"));
    let (path, user) = found.ok_or_else(missing)?;
    let opened = spawn_blocking(move || {
        let file = confine::open_written(&path, user)?;
        anyhow::Ok((map_output::read_index(&file, partition)?, file))
    });
    let (bytes, file) =
        opened.await?.map_err(|error| Error::io(format!("cannot read the output of {attempt}: {error:#}")))?;
    let (mut file, len) = (tokio::fs::File::from_std(file), bytes.end.saturating_sub(bytes.start));
    file.seek(SeekFrom::Start(bytes.start)).await?;
    let chunks = ReaderStream::with_capacity(file.take(len), len.clamp(1, CHUNK_BYTES) as usize);
    Ok(([(CONTENT_LENGTH, len)], Body::from_stream(chunks)))
}
