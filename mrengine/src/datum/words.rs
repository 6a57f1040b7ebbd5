//! Iterators over words and fields that find separators 64 bytes at a time, as a bit mask.

use super::TextRef;
use crate::short::{any_of, last_position, picked};

const WINDOW: usize = 64;

/// A bit for each separator in the window at `base`. Whatever lies past the text counts as separators.
#[inline(always)]
fn separators_from<const N: usize>(text: &[u8], base: usize, separators: [u8; N]) -> u64 {
    picked::<4>(&text[base..], any_of(separators))
}

/// The tokens of a text. See [`TextRef::words`] and [`TextRef::tokens`].
#[derive(Clone)]
pub struct Words<'a, const N: usize> {
    text: &'a [u8],
    separators: [u8; N],
    /// Where the window begins. No token crosses this point.
    base: usize,
    /// Where the next window begins, unless a token is open at the end of this one.
    next: usize,
    /// A bit for the first byte of each token in the window that has not been returned.
    starts: u64,
    /// A bit for the byte after each such token, if that byte is in the window.
    ends: u64,
}

impl<'a, const N: usize> Words<'a, N> {
    #[inline]
    pub(super) fn new(text: &'a [u8], separators: [u8; N]) -> Self {
        Self { text, separators, base: 0, next: 0, starts: 0, ends: 0 }
    }

    /// Moves the window to `base`, which is within the text.
    #[inline(always)]
    fn load(&mut self, base: usize) {
        let gaps = separators_from(self.text, base, self.separators);
        let after_token = !gaps << 1;
        (self.base, self.next) = (base, base + WINDOW);
        (self.starts, self.ends) = (!gaps & !after_token, gaps & after_token);
    }
}

/// The token that starts `text` and fills a window.
#[inline(never)]
fn long_token<const N: usize>(text: &[u8], separators: [u8; N]) -> &[u8] {
    let mut base = WINDOW;
    loop {
        match separators_from(text, base, separators) {
            0 => base += WINDOW,
            gaps => return &text[..base + gaps.trailing_zeros() as usize],
        }
    }
}

impl<'a, const N: usize> Iterator for Words<'a, N> {
    type Item = &'a TextRef;

    #[inline(always)]
    fn next(&mut self) -> Option<&'a TextRef> {
        while self.ends == 0 {
            if self.starts == 1 {
                let token = long_token(&self.text[self.base..], self.separators);
                (self.starts, self.next) = (0, self.base + token.len());
                return Some(TextRef::new(token));
            }
            let base = if self.starts == 0 { self.next } else { self.base + self.starts.trailing_zeros() as usize };
            if base >= self.text.len() {
                return None;
            }
            self.load(base);
        }
        let start = self.base + self.starts.trailing_zeros() as usize;
        let end = self.base + self.ends.trailing_zeros() as usize;
        self.starts &= self.starts - 1;
        self.ends &= self.ends - 1;
        Some(TextRef::new(&self.text[start..end]))
    }
}

/// The fields of a text, from either end. See [`TextRef::fields`].
#[derive(Clone)]
pub struct Fields<'a> {
    /// Without the fields that were taken from the back.
    text: &'a [u8],
    separator: u8,
    /// Where the next field starts; past the text after the last.
    start: usize,
    /// Where the window begins, and a bit for each separator in it that has not been passed.
    base: usize,
    ends: u64,
}

impl<'a> Fields<'a> {
    #[inline]
    pub(super) fn new(text: &'a [u8], separator: u8) -> Self {
        Self { text, separator, start: 0, base: 0, ends: separators_from(text, 0, [separator]) }
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = &'a TextRef;

    #[inline(always)]
    fn next(&mut self) -> Option<&'a TextRef> {
        let rest = self.text.get(self.start..)?;
        while self.ends == 0 {
            self.base = (self.base + WINDOW).min(self.text.len());
            self.ends = separators_from(self.text, self.base, [self.separator]);
        }
        let len = (self.base + self.ends.trailing_zeros() as usize - self.start).min(rest.len());
        self.ends &= self.ends - 1;
        self.start += len + 1;
        Some(TextRef::new(&rest[..len]))
    }
}

impl<'a> DoubleEndedIterator for Fields<'a> {
    #[inline]
    fn next_back(&mut self) -> Option<&'a TextRef> {
        let rest = self.text.get(self.start..)?;
        let Some(at) = last_position(rest, self.separator) else {
            self.start = usize::MAX;
            return Some(TextRef::new(rest));
        };
        self.text = &self.text[..self.start + at];
        Some(TextRef::new(&rest[at + 1..]))
    }
}
