//! Who gets in, on real processes. `interop/test_across_machines.py` does the same from other network namespaces.

mod audit;
mod jobs;
mod methods;
mod nodes;
mod table;
mod tls;
mod tokens;

use std::path::PathBuf;

use dfs_client::blocking::block_on;
use dfs_client::{Credentials, Token};
use reqwest::header::HeaderMap;

use crate::harness::{Cluster, Outcome, Run, wait_until};

/// Makes a request on loopback count as one from elsewhere.
const THROUGH_A_PROXY: (&str, &str) = ("via", "1.1 proxy");

/// A token, as its holder has it.
struct Pass {
    url: String,
    file: PathBuf,
}

impl Pass {
    fn new(cluster: &Cluster, user: &str, flags: &[&str]) -> Self {
        let file = cluster.local().join(format!("{}.token", fastrand::u64(..)));
        let url = cluster.command(&["token", "create", user, "--out"]).arg(&file).args(flags).run().text();
        Self { url: url.trim_end().to_owned(), file }
    }

    fn token(&self) -> Token {
        Token::from_url(&self.url).unwrap()
    }

    fn id(&self) -> String {
        self.token().id().unwrap().to_string()
    }

    fn credentials(&self) -> Credentials {
        Credentials::user("root").with_token(self.token())
    }

    /// Runs a `dfs` command with this token.
    fn dfs(&self, cluster: &Cluster, args: &[&str]) -> Outcome {
        cluster.command(args).env("HADOOP_TOKEN_FILE_LOCATION", &self.file).run()
    }

    fn revoke(&self, cluster: &Cluster) {
        cluster.dfs(&["token", "revoke", &self.id()]).ok();
    }

    fn expire(&self, cluster: &Cluster) {
        cluster.dfs(&["token", "renew", &self.id(), "--ttl", "1ms"]).ok();
        wait_until("the token to expire", || self.dfs(cluster, &["ls", "/"]).stderr.contains("has expired"));
    }

    /// The token with one letter of its owner's name changed.
    fn altered(&self) -> Token {
        let mut token = self.token();
        token.identifier[2] ^= 1;
        token
    }
}

struct Reply {
    status: u16,
    headers: HeaderMap,
    text: String,
}

fn send(method: &str, url: &str, headers: &[(&str, &str)]) -> Reply {
    let request = dfs_protocol::http::client().request(method.parse().unwrap(), url);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    block_on(async {
        let reply = request.send().await.unwrap();
        let (status, headers) = (reply.status().as_u16(), reply.headers().clone());
        Reply { status, headers, text: String::from_utf8_lossy(&reply.bytes().await.unwrap()).into_owned() }
    })
}

fn send_with(token: &str, method: &str, url: &str) -> Reply {
    send(method, url, &[("authorization", &format!("Bearer {token}"))])
}
