//! SASL DIGEST-MD5 (RFC 2831), by which a client proves that it holds a token without sending its password.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

use crate::trust::random_bytes;
use crate::{Error, ErrorKind, Result, proto};

pub(super) const REALM: &str = "default";
const NONCE_COUNT: &str = "00000001";

fn invalid(cause: &str) -> Error {
    Error::new(ErrorKind::InvalidToken, format!("token authentication failed: {cause}"))
}

/// The `name=value` pairs of a message. Hadoop's values are base64 or fixed words, so none holds a comma or a quote.
struct Fields<'a>(HashMap<&'a str, &'a str>);

impl<'a> Fields<'a> {
    fn parse(message: &'a [u8]) -> Result<Self> {
        let text = str::from_utf8(message).map_err(|_| invalid("a message is not UTF-8"))?;
        let pairs = text.split(',').filter_map(|pair| pair.split_once('='));
        Ok(Self(pairs.map(|(name, value)| (name.trim(), value.trim().trim_matches('"'))).collect()))
    }

    fn get(&self, name: &str) -> Result<&'a str> {
        self.0.get(name).copied().ok_or_else(|| invalid(&format!("a message lacks {name}")))
    }
}

/// What both sides' proofs are computed from.
struct Exchange<'a> {
    user: &'a str,
    realm: &'a str,
    password: &'a str,
    nonce: &'a str,
    client_nonce: &'a str,
    uri: &'a str,
}

impl Exchange<'_> {
    fn client_proof(&self) -> String {
        self.proof("AUTHENTICATE")
    }

    fn server_proof(&self) -> String {
        format!("rspauth={}", self.proof(""))
    }

    fn proof(&self, method: &str) -> String {
        let Self { user, realm, password, nonce, client_nonce, uri } = self;
        let credentials = Md5::digest(format!("{user}:{realm}:{password}"));
        let session = Md5::new().chain_update(credentials).chain_update(format!(":{nonce}:{client_nonce}")).finalize();
        let (session, request) = (hex::encode(session), hex::encode(Md5::digest(format!("{method}:{uri}"))));
        hex::encode(Md5::digest(format!("{session}:{nonce}:{NONCE_COUNT}:{client_nonce}:auth:{request}")))
    }
}

pub(super) fn nonce() -> Result<String> {
    Ok(BASE64.encode(random_bytes::<24>()?))
}

pub(super) fn challenge(nonce: &str) -> Vec<u8> {
    format!(r#"realm="{REALM}",nonce="{nonce}",qop="auth",charset=utf-8,algorithm=md5-sess"#).into_bytes()
}

/// The client's response to a challenge, and the proof that the server must answer it with.
pub(super) fn respond(challenge: &[u8], token: &proto::Token) -> Result<(Vec<u8>, Vec<u8>)> {
    let fields = Fields::parse(challenge)?;
    let (user, password, client_nonce) =
        (&BASE64.encode(&token.identifier), &BASE64.encode(&token.password), &nonce()?);
    let (realm, nonce, uri) = (fields.get("realm")?, fields.get("nonce")?, &format!("/{REALM}"));
    let exchange = Exchange { user, realm, password, nonce, client_nonce, uri };
    let response = format!(
        "charset=utf-8,username=\"{user}\",realm=\"{realm}\",nonce=\"{nonce}\",nc={NONCE_COUNT},\
         cnonce=\"{client_nonce}\",digest-uri=\"{uri}\",response={},qop=auth",
        exchange.client_proof()
    );
    Ok((response.into_bytes(), exchange.server_proof().into_bytes()))
}

/// Checks a response to the challenge made with `nonce`. Gives the token's identifier and the server's own proof.
pub(super) fn verify(
    response: &[u8],
    nonce: &str,
    password_of: impl FnOnce(&[u8]) -> Result<Vec<u8>>,
) -> Result<(Vec<u8>, Vec<u8>)> {
    let fields = Fields::parse(response)?;
    let (user, client_nonce, uri) = (fields.get("username")?, fields.get("cnonce")?, fields.get("digest-uri")?);
    let identifier = BASE64.decode(user).map_err(|_| invalid("the identifier is not base64"))?;
    let password = &BASE64.encode(password_of(&identifier)?);
    let exchange = Exchange { user, realm: REALM, password, nonce, client_nonce, uri };
    match exchange.client_proof().as_bytes().ct_eq(fields.get("response")?.as_bytes()).into() {
        true => Ok((identifier, exchange.server_proof().into_bytes())),
        false => Err(crate::token::foreign()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_right_password_and_nonce_pass() {
        let token = proto::Token { identifier: b"id".to_vec(), password: b"right".to_vec(), ..Default::default() };
        let (response, proof) = respond(&challenge("n1"), &token).unwrap();
        assert_eq!(verify(&response, "n1", |_| Ok(b"right".to_vec())), Ok((token.identifier, proof)));
        assert!(verify(&response, "n1", |_| Ok(b"wrong".to_vec())).is_err());
        assert!(verify(&response, "n2", |_| Ok(b"right".to_vec())).is_err());
    }

    #[test]
    fn a_mangled_response_passes_for_no_other_token() {
        let token = proto::Token { identifier: b"id".to_vec(), password: b"right".to_vec(), ..Default::default() };
        let (response, mut rng) = (respond(&challenge("n"), &token).unwrap().0, fastrand::Rng::with_seed(1));
        for _ in 0..2000 {
            let (mut mangled, at) = (response.clone(), rng.usize(..response.len()));
            let noise: Vec<_> = (0..rng.usize(..4)).map(|_| rng.u8(..)).collect();
            mangled.splice(at..response.len().min(at + rng.usize(..9)), noise);
            if let Ok((identifier, _)) = verify(&mangled, "n", |_| Ok(token.password.clone())) {
                assert_eq!(identifier, token.identifier);
            }
            assert!(verify(&mangled, "n", |_| Ok(b"wrong".to_vec())).is_err());
        }
    }
}
