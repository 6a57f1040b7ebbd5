//! `CREATE` and `APPEND`: a request's body becomes part of a file whole, or not at all.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use dfs_client::{CreateOptions, FileWriter};
use dfs_protocol::{Error, Result};
use futures_util::TryStreamExt;

use super::call::{Call, DATA, encode};

/// The most of an `APPEND` that waits in memory for the body's end. A longer one waits in a hidden file.
const MAX_HELD: usize = 8 << 20;
/// How long the rest of a body is still read after the answer.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(30);
/// All but `OVERWRITE` are hints, or what dfs does anyway.
const CREATE_FLAGS: [&str; 7] =
    ["CREATE", "OVERWRITE", "SYNC_BLOCK", "NEW_BLOCK", "NO_LOCAL_WRITE", "SHOULD_REPLICATE", "IGNORE_CLIENT_LOCALITY"];

/// A request's body.
pub(super) struct Upload {
    chunks: BodyDataStream,
    /// False once it has ended, and while the client awaits `100 Continue`, which the first read sends.
    is_flowing: bool,
}

impl Upload {
    pub(super) fn new(headers: &HeaderMap, body: Body) -> Self {
        let is_flowing = !body.is_end_stream() && !headers.contains_key(header::EXPECT);
        Self { chunks: body.into_data_stream(), is_flowing }
    }

    /// Reads on in the background. Most clients send all before they read, and would see a reset and not the answer.
    pub(super) fn discard_rest(mut self) {
        if self.is_flowing {
            let discard = async move { while let Ok(Some(_)) = self.next().await {} };
            tokio::spawn(tokio::time::timeout(DISCARD_TIMEOUT, discard));
        }
    }

    async fn next(&mut self) -> Result<Option<Bytes>> {
        let next = self.chunks.try_next().await;
        self.is_flowing = matches!(next, Ok(Some(_)));
        next.map_err(|error| Error::io(format!("the upload broke off: {error}")))
    }

    async fn finish(&mut self, mut writer: FileWriter) -> Result<()> {
        while let Some(chunk) = self.next().await? {
            writer.write_all(&chunk).await?;
        }
        writer.close().await
    }
}

pub(super) async fn create(call: &Call, upload: &mut Upload) -> Result<Response> {
    let Call { fs, path, params, .. } = call;
    let options = CreateOptions {
        overwrite: params.words("createflag", &CREATE_FLAGS)?.contains(&"OVERWRITE")
            | params.flag("overwrite", false)?,
        replication: params.value("replication")?,
        block_size: params.value("blocksize")?,
        permission: params.mode("permission")?,
        unmasked_permission: params.mode("unmaskedpermission")?,
        require_parent: !params.flag("createparent", true)?,
    };
    if !params.flag(DATA, false)? {
        return call.redirect();
    }
    upload.finish(fs.create_atomic(path, &options).await?).await?;
    Ok((StatusCode::CREATED, [(header::LOCATION, format!("{}{}", fs.url(), encode(path)))]).into_response())
}

pub(super) async fn append(call: &Call, upload: &mut Upload) -> Result<Response> {
    let (fs, path) = (call.fs.clone(), call.path.clone());
    if !call.params.flag(DATA, false)? {
        fs.status(&path).await?;
        return call.redirect();
    }
    let mut held = Vec::new();
    while let Some(chunk) = upload.next().await? {
        if held.len() + chunk.len() > MAX_HELD {
            let mut writer = fs.append_atomic(&path).await?;
            writer.write_all(&std::mem::take(&mut held)).await?;
            writer.write_all(&chunk).await?;
            return upload.finish(writer).await.map(IntoResponse::into_response);
        }
        held.extend_from_slice(&chunk);
    }
    // A task of its own, because a client that hangs up cancels this one.
    let appending = tokio::spawn(async move {
        let mut writer = fs.append(&path).await?;
        writer.write_all(&held).await?;
        writer.close().await
    });
    appending.await?.map(IntoResponse::into_response)
}
