//! How two nodes show each other over HTTP that they know the cluster's secret, without sending it.
//!
//! A request carries a signature of its method, target, body and time. Its answer carries a signature of that one, so a
//! process that has taken a stopped node's port can neither give orders nor turn what it hears into another request.

use axum::body::Body;
use axum::http::HeaderValue;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{Secret, random_bytes};
use crate::{Error, ErrorKind, Result, now_ms};

pub(crate) const HEADER: &str = "dfs-node";
/// How far two nodes' clocks may differ.
pub(super) const CLOCK_SLACK_MS: u64 = 5 * 60_000;
/// Stands for the length and digest of a body that is streamed.
const STREAM: &str = "-.-";

/// The header of a request: `TIME.NONCE.GIVEN.LENGTH.DIGEST.SIGNATURE`.
pub(crate) struct Proof(String);

impl Proof {
    /// `given` says that the operator named the secret, so that the sender must not get in by any other means.
    pub fn new(secret: &Secret, given: bool, method: &str, target: &str, body: Option<&[u8]>) -> Result<Self> {
        let nonce = hex::encode(random_bytes::<12>()?);
        let claims = format!("{}.{nonce}.{given}.{}", now_ms(), body.map_or(STREAM.to_owned(), summary));
        Ok(Self(format!("{claims}.{}", signature(secret, method, target, &claims))))
    }

    pub fn received(header: &HeaderValue) -> Self {
        Self(header.to_str().unwrap_or_default().to_owned())
    }

    pub fn header(&self) -> HeaderValue {
        let mut header = HeaderValue::from_str(&self.0).expect("it is printable");
        header.set_sensitive(true);
        header
    }

    fn field(&self, index: usize) -> &str {
        self.0.split('.').nth(index).unwrap_or_default()
    }

    pub fn secret_was_given(&self) -> bool {
        self.field(2) != "false"
    }

    /// Checks all but the body.
    pub fn check(&self, secret: &Secret, method: &str, target: &str) -> Result<()> {
        let (claims, signed) = self.0.rsplit_once('.').unwrap_or_default();
        if !bool::from(signature(secret, method, target, claims).as_bytes().ct_eq(signed.as_bytes())) {
            return Err(other_secret());
        }
        match self.field(0).parse().is_ok_and(|time| now_ms().abs_diff(time) <= CLOCK_SLACK_MS) {
            true => Ok(()),
            false => Err(clocks_differ()),
        }
    }

    /// Reads the body that was signed, and refuses any other.
    pub async fn check_body(&self, body: Body) -> Result<Body> {
        let Ok(len) = self.field(3).parse() else { return Ok(body) };
        let bytes = axum::body::to_bytes(body, len).await.ok();
        let bytes = bytes.filter(|bytes| summary(bytes).split_once('.') == Some((self.field(3), self.field(4))));
        bytes
            .map(Body::from)
            .ok_or_else(|| Error::new(ErrorKind::AccessControl, "the body is not the one that was signed"))
    }

    /// What the answer must carry.
    pub fn receipt(&self, secret: &Secret) -> HeaderValue {
        HeaderValue::from_str(&hex::encode(secret.sign("node answer", self.0.as_bytes()))).expect("it is hexadecimal")
    }
}

pub(crate) fn other_secret() -> Error {
    let message = "the two nodes do not share a secret; give --secret-file a copy of the namenode's DIR/secret";
    Error::new(ErrorKind::AccessControl, message)
}

pub(super) fn clocks_differ() -> Error {
    Error::new(ErrorKind::AccessControl, "the two nodes' clocks differ by more than five minutes")
}

fn summary(body: &[u8]) -> String {
    format!("{}.{}", body.len(), hex::encode(Sha256::digest(body)))
}

fn signature(secret: &Secret, method: &str, target: &str, claims: &str) -> String {
    hex::encode(secret.sign("node request", format!("{method} {target} {claims}").as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_proof_fits_only_its_own_request_secret_and_time() {
        let (secret, other) = (Secret::random().unwrap(), Secret::random().unwrap());
        let proof = Proof::new(&secret, true, "POST", "/a", Some(b"body")).unwrap();
        assert!(proof.check(&secret, "POST", "/a").is_ok() && proof.check_body("body".into()).await.is_ok());
        assert!(proof.check(&secret, "POST", "/b").is_err() && proof.check(&secret, "GET", "/a").is_err());
        assert!(proof.check(&other, "POST", "/a").is_err() && proof.receipt(&secret) != proof.receipt(&other));
        for body in ["bodz", "bod", "body and more"] {
            assert!(proof.check_body(body.into()).await.is_err());
        }
        let claims = format!("{}.0.true.{STREAM}", now_ms() - 2 * CLOCK_SLACK_MS);
        let old = Proof(format!("{claims}.{}", signature(&secret, "GET", "/a", &claims)));
        assert_eq!(old.check(&secret, "GET", "/a"), Err(clocks_differ()));
    }
}
