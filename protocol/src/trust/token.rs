//! Delegation tokens in Hadoop's layouts, so that stock clients carry them: the identifier, the URL form and the file.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::proto::Token;
use crate::{Context, Error, ErrorKind, Result, vint};

/// Lists tokens (GET) and creates one (POST). `/ID` revokes one (DELETE), and `/ID/renew` renews it (POST).
pub const ROUTE: &str = "/api/v1/tokens";
/// The kind that RPC clients look for.
pub const KIND: &str = "HDFS_DELEGATION_TOKEN";
/// Each of Java's clients looks for a kind of its own, and spells a nameservice with its own scheme.
const KINDS: [(&str, &str); 3] =
    [(KIND, "hdfs"), ("WEBHDFS delegation", "webhdfs"), ("SWEBHDFS delegation", "swebhdfs")];
const FILE_MAGIC: &[u8] = b"HDTS\0";
/// The last date that an identifier gives, in the year 2200. Clients drop a token then, so it must outlast renewals.
pub(super) const NEVER: u64 = 7_258_118_400_000;

/// What the namenode records of a token that it has issued. Nothing in it is secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Grant {
    pub id: u32,
    pub user: String,
    /// In milliseconds since 1970, as is `expires`.
    pub issued: u64,
    pub expires: u64,
    /// Whether its holder may run jobs.
    pub jobs: bool,
}

/// Asks for a token.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Application {
    pub user: String,
    #[serde(default)]
    pub jobs: bool,
    #[serde(flatten)]
    pub lifetime: Lifetime,
}

/// How long a token lasts from now.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Lifetime {
    pub ttl_ms: u64,
}

/// A new token.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Issued {
    #[serde(flatten)]
    pub grant: Grant,
    /// In its URL form.
    pub token: String,
    /// Each `HOST:PORT` that the namenode knows itself by.
    pub services: Vec<String>,
}

/// Who vouches for a token. It stands where Hadoop has the id of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// A [`Grant`] in the namespace.
    Grant = 1,
    /// A node, which signs one for each RPC connection that it opens.
    Node = 2,
    /// The coordinator, for as long as one job runs.
    Job = 3,
}

/// The signed part of a token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Identifier {
    pub user: String,
    /// The job's id, where Hadoop has the renewer.
    pub job: String,
    pub issued: u64,
    pub last_date: u64,
    pub id: u32,
    pub origin: Origin,
}

impl Identifier {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = vec![0];
        [&self.user[..], &self.job, ""].iter().for_each(|text| put(&mut out, text.as_bytes()));
        let numbers = [self.issued as i64, self.last_date as i64, self.id.into(), self.origin as i64];
        numbers.into_iter().for_each(|number| vint::write(&mut out, number));
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let read = || {
            let input = &mut bytes.strip_prefix(&[0])?;
            let (user, job, _real_user) = (take_text(input)?, take_text(input)?, take(input)?);
            let (issued, last_date, id) = (take_number(input)?, take_number(input)?, take_number(input)?);
            let origin =
                *[Origin::Grant, Origin::Node, Origin::Job].get(take_number::<usize>(input)?.checked_sub(1)?)?;
            input.is_empty().then_some(Self { user, job, issued, last_date, id, origin })
        };
        read().ok_or_else(foreign)
    }
}

/// The refusal of a token, with the way to get another.
pub(crate) fn invalid(cause: &str) -> Error {
    Error::new(ErrorKind::InvalidToken, format!("the token {cause}; the superuser makes one with `dfs token create`"))
}

pub(crate) fn foreign() -> Error {
    invalid("was not issued by this cluster, or has been altered")
}

fn put(out: &mut Vec<u8>, bytes: &[u8]) {
    vint::write(out, bytes.len() as i64);
    out.extend(bytes);
}

fn take_number<T: TryFrom<i64>>(input: &mut &[u8]) -> Option<T> {
    vint::read(input).ok()?.try_into().ok()
}

fn take<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len: usize = take_number(input)?;
    input.split_off(..len)
}

fn take_text(input: &mut &[u8]) -> Option<String> {
    String::from_utf8(take(input)?.to_vec()).ok()
}

impl Token {
    fn put(&self, out: &mut Vec<u8>) {
        let fields = [&self.identifier[..], &self.password, self.kind.as_bytes(), self.service.as_bytes()];
        fields.iter().for_each(|field| put(out, field));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let (identifier, password) = (take(input)?.to_vec(), take(input)?.to_vec());
        Some(Self { identifier, password, kind: take_text(input)?, service: take_text(input)? })
    }

    /// The id that `dfs token list` shows for it, if it is a token of dfs.
    pub fn id(&self) -> Option<u32> {
        Identifier::decode(&self.identifier).ok().map(|identifier| identifier.id)
    }

    /// The form that follows `?delegation=` or `Bearer`.
    pub fn to_url(&self) -> String {
        let mut bytes = Vec::new();
        self.put(&mut bytes);
        BASE64.encode(bytes)
    }

    /// Reads the URL form.
    pub fn from_url(text: &str) -> Result<Self> {
        let bytes = BASE64.decode(text.trim().trim_end_matches('=')).map_err(|_| foreign())?;
        let input = &mut &bytes[..];
        let known = |token: &Self| KINDS.iter().any(|(kind, _)| *kind == token.kind);
        Self::take(input).filter(known).filter(|_| input.is_empty()).ok_or_else(foreign)
    }

    /// A token file in which every client finds this token under each of `services`: `HOST:PORT` or a nameservice.
    pub fn to_file<'a>(&self, services: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
        let services: Vec<_> = services.into_iter().collect();
        let mut out = FILE_MAGIC.to_vec();
        vint::write(&mut out, (services.len() * KINDS.len()) as i64);
        for (name, (kind, scheme)) in services.iter().flat_map(|name| KINDS.map(|kind| (name, kind))) {
            let service = service(scheme, name);
            put(&mut out, format!("{scheme}://{name}").as_bytes());
            Self { kind: kind.to_owned(), service, ..self.clone() }.put(&mut out);
        }
        out.push(0);
        out
    }

    /// The tokens in a token file.
    pub fn read_file(path: &Path) -> Result<Vec<Self>> {
        let about = format!("the token file {}", path.display());
        let bytes = std::fs::read(path).about(&about)?;
        Self::parse_file(&bytes)
            .ok_or_else(|| Error::illegal("it is not one that `dfs token create --out` wrote"))
            .about(about)
    }

    fn parse_file(bytes: &[u8]) -> Option<Vec<Self>> {
        let input = &mut bytes.strip_prefix(FILE_MAGIC)?;
        (0..take_number::<u32>(input)?).map(|_| take(input).and_then(|_alias| Self::take(input))).collect()
    }
}

/// What a client of `scheme` calls the cluster that goes by `name`.
pub(super) fn service(scheme: &str, name: &str) -> String {
    if name.contains(':') { name.to_owned() } else { format!("ha-{scheme}:{name}") }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_identifier_has_hadoops_layout() {
        let (user, job) = ("al".to_owned(), String::new());
        let identifier = Identifier { user, job, issued: 256, last_date: 1, id: 7, origin: Origin::Grant };
        assert_eq!(identifier.encode(), [0, 2, b'a', b'l', 0, 0, 0x8e, 1, 0, 1, 7, 1]);
    }

    #[test]
    fn a_file_has_an_entry_for_each_client_and_name() {
        let token = Token { identifier: vec![1], password: vec![2], ..Token::default() };
        let entries = Token::parse_file(&token.to_file(["a:1", "prod"])).unwrap();
        let services: Vec<_> = entries.iter().map(|entry| entry.service.as_str()).collect();
        assert_eq!(services, ["a:1", "a:1", "a:1", "ha-hdfs:prod", "ha-webhdfs:prod", "ha-swebhdfs:prod"]);
        assert!(entries.iter().all(|entry| entry.password == [2]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_token_survives_its_forms_and_no_part_of_one_passes(user in "\\PC{0,200}", id: u32, cut in 1..40usize) {
            let identifier = Identifier { user, job: "j".into(), issued: 1 << 41, last_date: NEVER, id, origin: Origin::Job };
            let token = Token { identifier: identifier.encode(), password: vec![9; 32], kind: KIND.into(), service: String::new() };
            let (url, file) = (token.to_url(), token.to_file(["a:1"]));
            assert_eq!(Identifier::decode(&Token::from_url(&url).unwrap().identifier).unwrap(), identifier);
            assert!(Identifier::decode(&token.identifier[..token.identifier.len().saturating_sub(cut)]).is_err());
            assert!(Token::from_url(&url[..url.len() - cut]).is_err());
            assert!(Token::parse_file(&file[..file.len() - cut - 1]).is_none());
        }
    }
}
