//! WebHDFS on a real cluster. Stock clients drive it in `interop/`.

mod operations;
mod transfers;

use dfs_client::blocking::block_on;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::harness::Cluster;

struct Web {
    base: String,
    client: reqwest::Client,
}

#[derive(Debug)]
struct Reply {
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Web {
    fn new(cluster: &Cluster) -> Self {
        Self { base: cluster.http("/webhdfs/v1"), client: dfs_protocol::http::client() }
    }

    /// Sends `METHOD URL`, where the URL may start after `/webhdfs/v1`. Redirects are not followed.
    fn try_send(&self, line: &str, body: &[u8]) -> reqwest::Result<Reply> {
        let (method, url) = line.split_once(' ').unwrap();
        let url = if url.starts_with("http:") { url.to_owned() } else { format!("{}{url}", self.base) };
        block_on(async {
            let reply = self.client.request(method.parse().unwrap(), url).body(body.to_vec()).send().await?;
            let (status, headers) = (reply.status().as_u16(), reply.headers().clone());
            Ok(Reply { status, headers, body: reply.bytes().await?.into() })
        })
    }

    fn send(&self, line: &str) -> Reply {
        self.try_send(line, b"").unwrap()
    }

    /// The JSON of a request that must succeed, or null if it has no body.
    #[track_caller]
    fn ok(&self, line: &str) -> Value {
        let reply = self.send(line);
        assert_eq!(reply.status, 200, "{line}: {}", String::from_utf8_lossy(&reply.body));
        if reply.body.is_empty() { Value::Null } else { reply.json() }
    }

    /// Both steps of an upload.
    #[track_caller]
    fn upload(&self, line: &str, body: &[u8]) -> Reply {
        let (first, (method, _)) = (self.send(line), line.split_once(' ').unwrap());
        assert_eq!(first.status, 307, "{first:?}");
        self.try_send(&format!("{method} {}", first.header("location")), body).unwrap()
    }
}

impl Reply {
    fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    fn json(&self) -> Value {
        assert_eq!(self.header("content-type"), "application/json");
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    fn is_refusal(&self, status: u16, exception: &str, cause: &str) {
        let error = &self.json()["RemoteException"];
        assert_eq!((self.status, error["exception"].as_str()), (status, Some(exception)), "{error}");
        assert!(error["message"].as_str().unwrap().contains(cause), "{error}");
    }
}
