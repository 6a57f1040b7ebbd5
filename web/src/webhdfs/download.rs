//! `OPEN`: a range of a file, sent on as it comes from the datanodes.

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use dfs_protocol::{Error, Result};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::call::Call;

pub(super) async fn open(Call { fs, path, params, .. }: &Call) -> Result<Response> {
    let (offset, length) = (params.value("offset")?.unwrap_or(0), params.value("length")?);
    let mut reader = fs.open(path).await?;
    let Some(available) = reader.len().checked_sub(offset) else {
        return Err(Error::io(format!("Offset={offset} out of the range [0, {}); op=OPEN, path={path}", reader.len())));
    };
    let len = available.min(length.unwrap_or(u64::MAX));
    reader.read_ahead_to(offset + len);
    reader.seek_to(offset)?;
    let mut chunks = Box::pin(stream::try_unfold((reader, len), async |(mut reader, left)| {
        let chunk = if left > 0 { reader.next_chunk().await? } else { None };
        Ok::<_, Error>(chunk.map(|mut chunk| {
            chunk.truncate(left as usize);
            let left = left - chunk.len() as u64;
            (chunk, (reader, left))
        }))
    }));
    // Until the head is sent, a failure can be told. Later it can only leave the body short of its length.
    let first = chunks.try_next().await?.unwrap_or_default();
    let rest = chunks.inspect_err(|error| tracing::warn!("a WebHDFS download broke off: {error}"));
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CONTENT_DISPOSITION, "attachment"),
        (header::CONTENT_LENGTH, &len.to_string()),
    ];
    Ok((headers, Body::from_stream(stream::iter([Ok(first)]).chain(rest))).into_response())
}
