//! What a handler takes as an argument to say who may call it. Each is checked before the request's body is read.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::Uri;
use axum::http::request::Parts;
use percent_encoding::percent_decode_str;

use crate::{Caller, Error, ErrorKind, Peer, Result};

/// Whom a request acts as.
pub struct User(pub Arc<Caller>);

/// A request that acts as a superuser. Any other is refused.
pub struct Superuser(pub Arc<Caller>);

/// A request from one of the cluster's nodes. Any other is refused.
pub struct FromNode;

/// The first value of a query's parameter. As in WebHDFS, names are case-blind and an empty value is no value.
pub(crate) fn parameter(uri: &Uri, name: &str) -> Option<String> {
    let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let mut pairs = uri.query()?.split('&').filter_map(|pair| pair.split_once('='));
    pairs
        .find(|(key, value)| !value.is_empty() && decode(key).eq_ignore_ascii_case(name))
        .map(|(_, value)| decode(value))
}

impl<S: Sync> FromRequestParts<S> for Peer {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let peer = parts.extensions.get::<Self>().cloned();
        peer.ok_or_else(|| Error::new(ErrorKind::AccessControl, "the caller is not known"))
    }
}

impl<S: Sync> FromRequestParts<S> for User {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        Peer::from_request_parts(parts, state).await?.caller(parameter(&parts.uri, "user.name").as_deref()).map(Self)
    }
}

impl<S: Sync> FromRequestParts<S> for Superuser {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let User(caller) = User::from_request_parts(parts, state).await?;
        caller.require_superuser().map(|()| Self(caller))
    }
}

impl<S: Sync> FromRequestParts<S> for FromNode {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        Peer::from_request_parts(parts, state).await?.require_node().map(|()| Self)
    }
}
