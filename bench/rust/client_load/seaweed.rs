//! SeaweedFS as a store, through its filer's HTTP API on connections that are kept open.

use std::iter::repeat_n;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use reqwest::header::{CONTENT_LENGTH, RANGE};
use reqwest::{Body, Client, Method, RequestBuilder, Response};

use crate::operations::Store;

#[derive(Clone)]
pub struct Filer {
    client: Client,
    url: Arc<str>,
}

impl Filer {
    pub fn new(url: &str) -> Self {
        Self { client: dfs_protocol::http::client(), url: url.into() }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    Ok(request.send().await?.error_for_status()?)
}

/// Reads the answer to its end, which frees the connection for the next request.
async fn fetch(request: RequestBuilder) -> Result<Bytes> {
    Ok(send(request).await?.bytes().await?)
}

impl Store for Filer {
    type Open = String;

    async fn write(&self, path: &str, piece: &'static [u8], times: usize) -> Result<()> {
        let body = Body::wrap_stream(stream::iter(repeat_n(Ok::<_, !>(piece), times)));
        let request = self.request(Method::PUT, path).query(&[("fsync", true)]);
        fetch(request.header(CONTENT_LENGTH, piece.len() * times).body(body)).await.map(drop)
    }

    async fn read(&self, path: &str) -> Result<impl Stream<Item = Result<Bytes>> + Send> {
        Ok(send(self.request(Method::GET, path)).await?.bytes_stream().err_into())
    }

    async fn open(&self, path: &str) -> Result<String> {
        Ok(path.to_owned())
    }

    async fn read_at(&self, path: &String, offset: usize, length: usize) -> Result<Bytes> {
        fetch(self.request(Method::GET, path).header(RANGE, format!("bytes={offset}-{}", offset + length - 1))).await
    }

    async fn length(&self, path: &str) -> Result<usize> {
        let answer = send(self.request(Method::HEAD, path)).await?;
        Ok(answer.headers().get(CONTENT_LENGTH).context("no length")?.to_str()?.parse()?)
    }

    async fn make_directory(&self, path: &str) -> Result<()> {
        fetch(self.request(Method::POST, &format!("{path}/"))).await.map(drop)
    }

    async fn move_to(&self, from: &str, to: &str) -> Result<()> {
        fetch(self.request(Method::POST, to).query(&[("mv.from", from)])).await.map(drop)
    }

    async fn remove(&self, path: &str, recursive: bool) -> Result<()> {
        fetch(self.request(Method::DELETE, path).query(&[("recursive", recursive)])).await.map(drop)
    }
}
