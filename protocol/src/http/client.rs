//! Calls the cluster's own routes with a user's or a node's credentials.

use std::fmt::Display;
use std::time::Duration;

use futures_util::future::select_ok;
use hyper_util::client::legacy::connect::HttpInfo;
use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;

use crate::rpc::Credentials;
use crate::trust::node_proof::{self, Proof};
use crate::trust::socket_owner;
use crate::{Error, ErrorKind, Guard, Result, Tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// A client that shows nothing and has no TLS. It never goes through a proxy or follows a redirect.
pub fn client() -> reqwest::Client {
    connector(&Tls::trusting_nobody())
}

fn connector(tls: &Tls) -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy().connect_timeout(CONNECT_TIMEOUT);
    let builder = builder.redirect(reqwest::redirect::Policy::none()).tls_backend_preconfigured(tls.config());
    builder.build().expect("its settings are complete")
}

/// A client of any of the cluster's nodes. It pools connections, so keep it; clones share them.
#[derive(Clone, Debug)]
pub struct Client {
    connections: reqwest::Client,
    credentials: Credentials,
}

impl Client {
    /// A client that shows `credentials` with each request.
    pub fn new(credentials: &Credentials) -> Self {
        Self { connections: credentials.tls().map_or_else(client, connector), credentials: credentials.clone() }
    }

    /// Starts a request to the node at `HOST:PORT`, for [`send`](Self::send) or [`json`](Self::json) to finish.
    pub fn request(&self, method: Method, address: impl Display, path: &str) -> RequestBuilder {
        let scheme = if self.credentials.tls().is_some() { "https" } else { "http" };
        let request = self.connections.request(method, format!("{scheme}://{address}{path}"));
        match (self.credentials.token(), self.credentials.claim()) {
            (Some(token), _) => request.bearer_auth(token.to_url()),
            (None, Some(user)) => request.query(&[("user.name", user)]),
            (None, None) => request,
        }
    }

    /// Starts a GET.
    pub fn get(&self, address: impl Display, path: &str) -> RequestBuilder {
        self.request(Method::GET, address, path)
    }

    /// Starts a POST.
    pub fn post(&self, address: impl Display, path: &str) -> RequestBuilder {
        self.request(Method::POST, address, path)
    }

    /// Sends a request, and turns a refusal back into the error that the server gave.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        match self.credentials.guard() {
            Some(guard) => send_as_node(guard, request, super::send).await,
            None => super::send(request).await,
        }
    }

    /// Sends a request, and gives the answer whatever its status.
    pub async fn relay(&self, request: RequestBuilder) -> Result<Response> {
        let send = |request: RequestBuilder| async { Ok(request.send().await?) };
        match self.credentials.guard() {
            Some(guard) => send_as_node(guard, request, send).await,
            None => send(request).await,
        }
    }

    /// The index of the node that answers first, so that one which has hung is not asked first. Zero if none does.
    pub async fn quickest(&self, addresses: &[String]) -> usize {
        if addresses.len() < 2 {
            return 0;
        }
        let mut probes = Vec::new();
        for (index, address) in addresses.iter().enumerate() {
            let probe = self.get(address, "/healthz").timeout(CONNECT_TIMEOUT).send();
            probes.push(Box::pin(async move { probe.await.map(|_| index) }));
        }
        select_ok(probes).await.map_or(0, |(index, _)| index)
    }

    /// Sends a request and decodes its JSON answer.
    pub async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        Ok(serde_json::from_slice(&self.send(request).await?.bytes().await?)?)
    }
}

/// Proves this node to the other, and takes an answer only from a node.
async fn send_as_node<F: Future<Output = Result<Response>>>(
    guard: &Guard,
    request: RequestBuilder,
    send: impl FnOnce(RequestBuilder) -> F,
) -> Result<Response> {
    let (connections, request) = request.build_split();
    let (mut request, mut receipt) = (request?, None);
    if let Some(secret) = guard.secret() {
        let url = request.url();
        let target = url.query().map_or_else(|| url.path().to_owned(), |query| format!("{}?{query}", url.path()));
        let body = request.body().map_or(Some(&[][..]), reqwest::Body::as_bytes);
        let proof = Proof::new(&secret, guard.secret_was_given(), request.method().as_str(), &target, body)?;
        request.headers_mut().insert(node_proof::HEADER, proof.header());
        receipt = Some(proof.receipt(&secret));
    }
    let response = send(RequestBuilder::from_parts(connections, request)).await?;
    let has_receipt = receipt.is_some() && response.headers().get(node_proof::HEADER) == receipt.as_ref();
    match has_receipt || !guard.secret_was_given() && is_from_own_user(&response)? {
        true => Ok(response),
        false => Err(node_proof::other_secret().context(response.url().authority())),
    }
}

/// A server that has closed its end has no owner to look up, which says nothing against it: the call can be repeated.
fn is_from_own_user(response: &Response) -> Result<bool> {
    let ends = response.extensions().get::<HttpInfo>().filter(|ends| ends.remote_addr().ip().is_loopback());
    let Some((theirs, ours)) = ends.map(|ends| (ends.remote_addr(), ends.local_addr())) else { return Ok(false) };
    let gone = || Error::new(ErrorKind::Disconnected, format!("{theirs} hung up before it could be identified"));
    Ok(socket_owner(theirs, ours)?.ok_or_else(gone)? == uzers::get_effective_uid())
}
