//! The one form of a list in the REST API.

use std::fmt::Display;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Error, Result};

const DEFAULT_LIMIT: usize = 100;
/// The most items of a [`Page`].
pub const MAX_LIMIT: usize = 20_000;

/// Which part of a list is wanted.
#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The most items to give.
    #[param(minimum = 1, maximum = 20000, default = 100)]
    limit: Option<usize>,
    /// The `next` of the page before.
    after: Option<String>,
}

/// A part of a list.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// What to pass as `after` for the next page. Null on the last.
    pub next: Option<String>,
}

impl Paging {
    /// The wanted part of `all`, whose keys are in the order that `follows` tests.
    pub fn page<K: FromStr + Display, T>(
        &self,
        all: impl IntoIterator<Item = (K, T)>,
        follows: fn(&K, &K) -> bool,
    ) -> Result<Page<T>> {
        let limit @ 1..=MAX_LIMIT = self.limit.unwrap_or(DEFAULT_LIMIT) else {
            return Err(Error::illegal(format!("limit is a number from 1 to {MAX_LIMIT}")));
        };
        let after: Option<K> = (self.after.as_deref().map(str::parse).transpose())
            .map_err(|_| Error::illegal("after is not the \"next\" of a page of this list"))?;
        let mut rest = all.into_iter().filter(|(key, _)| after.as_ref().is_none_or(|after| follows(key, after)));
        let (keys, items): (Vec<K>, Vec<T>) = rest.by_ref().take(limit).unzip();
        Ok(Page { items, next: rest.next().and(keys.last()).map(K::to_string) })
    }
}
