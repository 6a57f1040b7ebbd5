//! Cuts a sorted stream into the groups that a reducer sees.

use std::sync::Arc;

use anyhow::{Context, Error, Result};

use crate::Datum;
use crate::datum::{decode, decode_into, leading_fields_len};
use crate::short::{assign, equal, shared_len};
use crate::sort::{Comparator, Records};

pub(super) type Fold<V> = Arc<dyn Fn(&mut V, V) + Send + Sync>;
type SameGroup<K> = Arc<dyn Fn(&K, &K) -> bool + Send + Sync>;

/// Which neighbouring keys belong together.
pub(super) enum Grouping<K> {
    Key,
    Order(Comparator),
    Fields(usize),
    Custom(SameGroup<K>),
}

pub(super) struct Rules<K, V> {
    pub grouping: Grouping<K>,
    pub fold: Option<Fold<V>>,
}

/// The records of one call of [`Reducer::reduce`](crate::Reducer::reduce), in the order of their keys.
///
/// They are read as they are asked for, so a group of any size needs no more memory.
pub struct Group<'a, K, V> {
    records: &'a mut Records,
    rules: &'a Rules<K, V>,
    /// Whether `records` is at a record that has yet to be handed out.
    more: bool,
    /// The group has handed out nothing yet, so that record is its first.
    fresh: bool,
    /// That record belongs to the next group.
    ended: bool,
    /// The latest key, in both forms.
    key: Option<K>,
    encoded: Vec<u8>,
    /// How many bytes encode the fields that the group's keys share.
    shared: usize,
    value: Option<V>,
    error: Option<Error>,
}

impl<'a, K: Datum, V: Datum> Group<'a, K, V> {
    pub(super) fn new(records: &'a mut Records, rules: &'a Rules<K, V>) -> Result<Self> {
        let more = records.advance()?;
        let (key, encoded, value, error) = Default::default();
        Ok(Self { records, rules, more, fresh: false, ended: true, key, encoded, shared: 0, value, error })
    }

    /// The key of the latest record read from the group, or before that of its first.
    pub fn key(&self) -> &K {
        self.key.as_ref().expect("a group has a record")
    }

    /// Lends the next value, with its full key.
    #[inline]
    #[expect(clippy::should_implement_trait, reason = "an iterator cannot lend")]
    pub fn next(&mut self) -> Option<(&K, &V)> {
        if !self.step() {
            return None;
        }
        self.key.as_ref().zip(self.value.as_ref())
    }

    /// The values that are left.
    #[inline]
    pub fn values(&mut self) -> impl Iterator<Item = V> {
        std::iter::from_fn(|| self.step().then(|| self.value.take()).flatten())
    }

    /// Passes what is left of this group, and starts the next. Fails if anything could not be read.
    #[inline]
    pub(super) fn next_group(&mut self) -> Result<bool> {
        while self.step() {}
        self.error.take().map_or(Ok(()), Err)?;
        if !self.more {
            return Ok(false);
        }
        self.load_key()?;
        if let Grouping::Fields(fields) = self.rules.grouping {
            let shared = leading_fields_len::<K>(&self.encoded, fields)?;
            self.shared =
                shared.with_context(|| format!("the key is not a struct or tuple of {fields} fields or more"))?;
        }
        (self.fresh, self.ended) = (true, false);
        Ok(true)
    }

    /// The next record of any group, with its key encoded too.
    #[inline]
    pub(super) fn next_record(&mut self) -> Result<Option<(&K, &V, &[u8])>> {
        if !self.more {
            return Ok(None);
        }
        self.load_key()?;
        self.load_value()?;
        Ok(self.key.as_ref().zip(self.value.as_ref()).map(|(key, value)| (key, value, self.encoded.as_slice())))
    }

    #[inline]
    fn step(&mut self) -> bool {
        if !self.ended {
            self.ended = !self.try_step().unwrap_or_else(|error| {
                self.error = Some(error);
                false
            });
        }
        !self.ended
    }

    #[inline]
    fn try_step(&mut self) -> Result<bool> {
        if !std::mem::take(&mut self.fresh) {
            if !self.more {
                return Ok(false);
            }
            let next = self.records.key();
            if !equal(next, &self.encoded) {
                let same = match &self.rules.grouping {
                    Grouping::Key => false,
                    Grouping::Order(order) => order(&self.encoded, next).is_eq(),
                    Grouping::Fields(_) => shared_len(next, &self.encoded) >= self.shared,
                    Grouping::Custom(same) => same(self.key(), &decode(next)?),
                };
                if !same {
                    return Ok(false);
                }
                self.load_key()?;
            }
        }
        self.load_value().map(|()| true)
    }

    #[inline]
    fn load_key(&mut self) -> Result<()> {
        assign(&mut self.encoded, self.records.key());
        decode_into(&self.encoded, &mut self.key)?;
        Ok(())
    }

    /// Takes the current record's value, and folds into it those that follow with the same key.
    #[inline]
    fn load_value(&mut self) -> Result<()> {
        let value = decode_into(self.records.value(), &mut self.value)?;
        self.more = self.records.advance()?;
        if let Some(fold) = &self.rules.fold {
            while self.more && equal(self.records.key(), &self.encoded) {
                fold(value, decode(self.records.value())?);
                self.more = self.records.advance()?;
            }
        }
        Ok(())
    }
}
