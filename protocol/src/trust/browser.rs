//! What browsers and proxies change about who sends an HTTP request.
//!
//! A browser runs as its user but obeys any page, and a proxy obeys anyone. The owner of such a socket is not the caller.

use std::net::IpAddr;

use axum::body::{Body, to_bytes};
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method};

use crate::{Error, ErrorKind, Result};

const PROXY_HEADERS: [&str; 5] = ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"];
/// Room for the token of a user with the longest name.
const MAX_FORM: usize = 1024;

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Why the owner of the socket may not be the author of the request.
pub(super) fn relayed(headers: &HeaderMap) -> Option<&'static str> {
    if PROXY_HEADERS.iter().any(|name| headers.contains_key(*name)) {
        return Some("it came through a proxy");
    }
    // A page can point its own name at 127.0.0.1, and then passes for the same origin.
    header(headers, "host").filter(|host| !is_loopback(host)).map(|_| "its Host is not localhost or a loopback address")
}

/// A page must not borrow the OS user of its browser.
pub(super) fn refuse_other_sites(headers: &HeaderMap) -> Result<()> {
    let is_ours =
        |origin: &str| origin.split_once("://").is_some_and(|(_, host)| Some(host) == header(headers, "host"));
    if header(headers, "origin").is_none_or(is_ours)
        && matches!(header(headers, "sec-fetch-site"), None | Some("none" | "same-origin"))
    {
        return Ok(());
    }
    let message = "this request is not from a local user: a browser sent it from another site";
    Err(Error::new(ErrorKind::AccessControl, message))
}

/// A link can carry no header, and a URL ends up in histories and logs. So the pages download by posting the form
/// `token=TOKEN`, which this turns into the GET that any other client would send.
pub(crate) async fn unpack_download(head: &mut Parts, form: Body) -> Result<()> {
    refuse_other_sites(&head.headers)?;
    let form = to_bytes(form, MAX_FORM).await.unwrap_or_default();
    let shown = form.strip_prefix(b"token=").map(|token| HeaderValue::from_bytes(&[b"Bearer ", token].concat()));
    let Some(Ok(shown)) = shown else { return Err(Error::illegal("OPEN takes GET, or a POST of token=TOKEN")) };
    head.headers.insert(AUTHORIZATION, shown);
    head.headers.remove(CONTENT_LENGTH);
    head.method = Method::GET;
    Ok(())
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(name: &'static str, value: &'static str) -> bool {
        let mut headers = HeaderMap::new();
        headers.insert("host", "localhost:9870".parse().unwrap());
        headers.insert(name, value.parse().unwrap());
        refuse_other_sites(&headers).is_ok() && relayed(&headers).is_none()
    }

    #[test]
    fn local_programs_and_our_own_pages_pass() {
        assert!(passes("host", "127.0.0.1:8020") && passes("host", "[::1]:8020"));
        assert!(passes("origin", "http://localhost:9870") && passes("sec-fetch-site", "none"));
    }

    #[test]
    fn other_sites_and_proxies_are_refused() {
        for (name, value) in [
            ("host", "localhost.example.com:9870"),
            ("origin", "http://localhost:3000"),
            ("origin", "null"),
            ("sec-fetch-site", "same-site"),
            ("sec-fetch-site", "cross-site"),
            ("x-forwarded-for", "127.0.0.1"),
        ] {
            assert!(!passes(name, value), "{name}: {value}");
        }
    }
}
