//! Reads a request's URL into a path, an operation and its parameters, and writes the URL of its second step.

use std::fmt::Display;
use std::str::FromStr;

use axum::Json;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use dfs_client::FileSystem;
use dfs_protocol::{Error, ErrorKind, Peer, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::json;

pub(super) const PREFIX: &str = "/webhdfs/v1";
/// Marks the second step of an upload, as in Hadoop's HttpFS.
pub(super) const DATA: &str = "data";

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Parts of the names of Hadoop's operations, and the features that those need.
const MISSING_FEATURES: [(&str, &str); 10] = [
    ("SNAPSHOT", "snapshots"),
    ("SETQUOTA", "quotas"),
    ("STORAGEPOLICY", "storage policies"),
    ("ECPOLIC", "erasure coding"),
    ("ECCODECS", "erasure coding"),
    ("SYMLINK", "symbolic links"),
    ("LINKTARGET", "symbolic links"),
    ("RENEWDELEGATIONTOKEN", "this way to manage tokens; use `dfs token`"),
    ("CANCELDELEGATIONTOKEN", "this way to manage tokens; use `dfs token`"),
    ("GET_BLOCK_LOCATIONS", "the private form of GETFILEBLOCKLOCATIONS"),
];

/// One request, with the filesystem as its sender sees it.
pub(super) struct Call {
    pub fs: FileSystem,
    pub method: Method,
    /// In upper case.
    pub op: String,
    pub path: String,
    pub params: Params,
    /// The scheme and the host that the request came by.
    origin: String,
}

impl Call {
    pub(super) fn new(fs: &FileSystem, peer: &Peer, head: &Parts) -> Result<Self> {
        let params = Params::parse(head.uri.query().unwrap_or_default())?;
        let mut caller = peer.file_caller(params.get("user.name"))?;
        if let Some(other) = params.get("doas") {
            caller = peer.impersonate(&caller, other)?;
        }
        let host = head.headers.get(header::HOST).and_then(|host| host.to_str().ok());
        let call = Self {
            fs: fs.as_user(&caller.user),
            method: head.method.clone(),
            op: params.require("op")?.to_ascii_uppercase(),
            path: fs.resolve(&format!("/{}", decode(head.uri.path().strip_prefix(PREFIX).unwrap_or_default())?))?,
            origin: format!("{}://{}", peer.scheme(), host.or(fs.namenodes().next()).unwrap_or_default()),
            params,
        };
        // The namenode hears these calls from a node, and cannot tell that the sender's name was only believed.
        if peer.is_believed() {
            let others = ["destination", "sources"].iter().filter_map(|name| call.params.get(name));
            for path in others.flat_map(|list| list.split(',').chain([list])).chain([call.path.as_str()]) {
                peer.check_path(&caller, &call.fs.resolve(path)?, call.op == "RENAME")?;
            }
        }
        Ok(call)
    }

    /// Sends the client to the second step, which is this request again with [`DATA`] set.
    pub(super) fn redirect(&self) -> Result<Response> {
        let kept = self.params.0.iter().filter(|(name, _)| !["op", "noredirect", DATA].contains(&name.as_str()));
        let query: String = kept.map(|(name, value)| format!("&{}={}", encode(name), encode(value))).collect();
        let url = format!("{}{PREFIX}{}?op={}{query}&{DATA}=true", self.origin, encode(&self.path), self.op);
        Ok(match self.params.flag("noredirect", false)? {
            true => Json(json!({ "Location": url })).into_response(),
            false => (StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, url)]).into_response(),
        })
    }

    /// The refusal of an operation that no handler knows.
    pub(super) fn unknown(&self) -> Error {
        match MISSING_FEATURES.iter().find(|(part, _)| self.op.contains(part)) {
            Some((_, feature)) => {
                Error::new(ErrorKind::Unsupported, format!("{} is not supported: dfs lacks {feature}", self.op))
            }
            None => invalid("op", format_args!("{} is not a valid {} operation.", self.op, self.method)),
        }
    }
}

/// A query. Names are case-blind and may repeat; an empty value is no value; unknown names are ignored.
pub(super) struct Params(Vec<(String, String)>);

impl Params {
    fn parse(query: &str) -> Result<Self> {
        let pairs = query.split('&').filter_map(|pair| pair.split_once('=')).filter(|(_, value)| !value.is_empty());
        let field = |text: &str| decode(&text.replace('+', " "));
        let pairs = pairs.map(|(name, value)| Ok((field(name)?.to_ascii_lowercase(), field(value)?)));
        pairs.collect::<Result<_>>().map(Self)
    }

    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |pair| pair.0 == name).map(|pair| pair.1.as_str())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub(super) fn require(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| missing(name))
    }

    /// Hadoop's word for an absent number is `null`.
    pub(super) fn value<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let text = self.get(name).filter(|text| *text != "null");
        text.map(|text| text.parse().map_err(|error| invalid(name, format_args!("\"{text}\": {error}")))).transpose()
    }

    pub(super) fn flag(&self, name: &str, default: bool) -> Result<bool> {
        match self.get(name).map(str::to_ascii_lowercase) {
            Some(text) => text.parse().map_err(|_| invalid(name, format_args!("\"{text}\" is not true or false"))),
            None => Ok(default),
        }
    }

    pub(super) fn mode(&self, name: &str) -> Result<Option<u16>> {
        let octal = |text: String| match u16::from_str_radix(&text, 8) {
            Ok(mode @ ..=0o1777) => Ok(mode),
            _ => Err(invalid(name, format_args!("\"{text}\" is not an octal mode from 0 to 1777"))),
        };
        self.value(name)?.map(octal).transpose()
    }

    /// Which of `known` a comma-separated list holds. Any other word is refused.
    pub(super) fn words(&self, name: &str, known: &[&'static str]) -> Result<Vec<&'static str>> {
        let word = |word: &str| {
            let found = known.iter().copied().find(|known| known.eq_ignore_ascii_case(word.trim()));
            found.ok_or_else(|| invalid(name, format_args!("\"{word}\" is not one of {}", known.join(", "))))
        };
        self.get(name).into_iter().flat_map(|list| list.split(',')).map(word).collect()
    }
}

pub(super) fn missing(name: &str) -> Error {
    invalid(name, "it is required")
}

pub(super) fn invalid(name: &str, cause: impl Display) -> Error {
    Error::new(ErrorKind::JavaIllegalArgument, format!("Invalid value for webhdfs parameter \"{name}\": {cause}"))
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| Error::new(ErrorKind::JavaIllegalArgument, format!("{text} is not UTF-8")))
}

pub(super) fn encode(text: &str) -> String {
    // fsspec makes its APPEND URL by replacing every CREATE in ours.
    utf8_percent_encode(text, ESCAPED).to_string().replace("CREATE", "%43REATE")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_query_is_read_as_leniently_as_clients_write_it() {
        let params = Params::parse("OverWrite=True&user.name=a+b%2B&user.name=c&length=null&group=&bare").unwrap();
        assert_eq!((params.flag("overwrite", false), params.get("user.name")), (Ok(true), Some("a b+")));
        assert_eq!((params.value::<u64>("length"), params.get("group")), (Ok(None), None));
        assert!(Params::parse("destination=%ff").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_survives_a_redirect(text in "(\\PC|[%+&=;#? \r\n]|CREATE){1,20}") {
            let encoded = encode(&text);
            assert!(encoded.bytes().all(|byte| byte.is_ascii_graphic()) && !encoded.contains("CREATE"));
            assert_eq!(decode(&encoded).unwrap(), text);
            assert_eq!(Params::parse(&format!("a={encoded}")).unwrap().get("a"), Some(text.as_str()));
        }
    }
}
