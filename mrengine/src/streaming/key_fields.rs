//! The options of `KeyFieldBasedPartitioner` and `KeyFieldBasedComparator`, which are those of `sort`: `-k2,2nr`.

use std::cmp::Ordering;

use anyhow::{Context, Result, bail};

/// Parts of a key, in the order in which they count.
#[derive(Debug, Clone)]
pub(super) struct KeyFields {
    separator: Vec<u8>,
    parts: Vec<Part>,
}

/// A field and a byte in it, each counted from 1. In the end of a part, 0 means the last.
#[derive(Debug, Clone, Copy)]
struct Position {
    field: usize,
    byte: usize,
}

#[derive(Debug, Clone, Copy)]
struct Part {
    start: Position,
    end: Position,
    manner: Manner,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Manner {
    numeric: bool,
    reverse: bool,
}

impl Manner {
    /// Takes the letters off the end of `text`.
    fn read<'a>(&mut self, text: &'a str) -> &'a str {
        let rest = text.trim_end_matches(['n', 'r']);
        self.numeric |= text[rest.len()..].contains('n');
        self.reverse |= text[rest.len()..].contains('r');
        rest
    }
}

impl Part {
    fn parse(text: &str) -> Option<Self> {
        let mut manner = Manner::default();
        let mut position = |text: &str, default_byte| {
            let text = manner.read(text);
            let (field, byte) = text.split_once('.').map_or((text, None), |(field, byte)| (field, Some(byte)));
            let byte = byte.map_or(Ok(default_byte), str::parse::<u32>).ok()?;
            Some(Position { field: field.parse::<u32>().ok()? as usize, byte: byte as usize })
        };
        let (start, end) = text.split_once(',').unwrap_or((text, "0"));
        let (start, end) = (position(start, 1)?, position(end, 0)?);
        (start.field > 0 && start.byte > 0).then_some(Self { start, end, manner })
    }
}

impl KeyFields {
    pub fn parse(options: &str, separator: &[u8]) -> Result<Self> {
        let (mut parts, mut usual) = (Vec::new(), Manner::default());
        let mut words = options.split_whitespace();
        while let Some(word) = words.next() {
            if let Some(text) = word.strip_prefix("-k") {
                let text = if text.is_empty() { words.next().unwrap_or_default() } else { text };
                parts.push(Part::parse(text).with_context(|| format!("-k{text} is not -kF[.C][nr][,F[.C][nr]]"))?);
            } else if usual.read(word) != "-" {
                bail!("{word} is none of -k, -n and -r");
            }
        }
        if parts.is_empty() {
            parts.extend(Part::parse("1"));
        }
        parts.iter_mut().filter(|part| part.manner == Manner::default()).for_each(|part| part.manner = usual);
        Ok(Self { separator: separator.to_vec(), parts })
    }

    /// Hadoop's hash of these parts.
    pub fn hash(&self, key: &[u8]) -> i32 {
        let bytes = self.parts.iter().filter_map(|part| self.cut(key, part)).flatten();
        bytes.fold(0, |hash: i32, &byte| hash.wrapping_mul(31).wrapping_add((byte as i8).into()))
    }

    /// A key that lacks a part comes before every key that has it.
    pub fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        let orders = self.parts.iter().map(|part| {
            let order = match (self.cut(a, part), self.cut(b, part)) {
                (Some(a), Some(b)) if part.manner.numeric => Number::read(a).compare(&Number::read(b)),
                (a, b) => a.cmp(&b),
            };
            if part.manner.reverse { order.reverse() } else { order }
        });
        orders.into_iter().find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    fn cut<'a>(&self, key: &'a [u8], Part { start, end, .. }: &Part) -> Option<&'a [u8]> {
        let field_start = |field: usize| match field {
            1 => Some(0),
            _ => super::nth_separator(key, &self.separator, field - 1).map(|at| at + self.separator.len()),
        };
        let from = Some(field_start(start.field)? + start.byte - 1).filter(|&from| from < key.len())?;
        let to = match end {
            Position { field: 0, .. } => None,
            Position { field, byte: 0 } => super::nth_separator(key, &self.separator, *field),
            Position { field, byte } => field_start(*field).map(|at| at + byte),
        };
        Some(&key[from..to.unwrap_or(key.len()).clamp(from, key.len())])
    }
}

/// The decimal number that a text starts with, of any length and without its idle zeros. Other text is zero.
struct Number<'a> {
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
}

impl<'a> Number<'a> {
    fn read(text: &'a [u8]) -> Self {
        let digits = |text: &'a [u8]| text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let (whole, rest) = digits(text.strip_prefix(b"-").unwrap_or(text));
        let fraction = digits(rest.strip_prefix(b".").unwrap_or_default()).0;
        let whole = &whole[whole.iter().take_while(|&&digit| digit == b'0').count()..];
        let fraction = &fraction[..fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)];
        Self { negative: text.starts_with(b"-") && whole.len() + fraction.len() > 0, whole, fraction }
    }

    fn compare(&self, other: &Self) -> Ordering {
        let size = (self.whole.len(), self.whole, self.fraction).cmp(&(other.whole.len(), other.whole, other.fraction));
        other.negative.cmp(&self.negative).then(if self.negative { size.reverse() } else { size })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sorted(options: &str, keys: &str) -> String {
        let fields = KeyFields::parse(options, b":").unwrap();
        let mut keys: Vec<_> = keys.split(' ').collect();
        keys.sort_by(|a, b| fields.compare(a.as_bytes(), b.as_bytes()));
        keys.join(" ")
    }

    #[test]
    fn keys_sort_as_the_options_say() {
        assert_eq!(sorted("-k2,2nr -k1,1", "b:9 a:10 c a:9 d:-1"), "a:10 a:9 b:9 d:-1 c");
        assert_eq!(sorted("-n", "10 -2.5 x 2 -10 .5"), "-10 -2.5 x .5 2 10");
        assert_eq!(sorted("-r -k 1.2,1.2", "az:1 bx ay"), "az:1 ay bx");
        assert_eq!(sorted("-k2", "a:b:z b:b:a"), "b:b:a a:b:z");
    }

    #[test]
    fn the_hash_is_javas_string_hash_of_the_parts() {
        assert_eq!(KeyFields::parse("-k2,2", b".").unwrap().hash(b"x.hello.y"), 99_162_322);
    }

    #[test]
    fn options_that_mean_nothing_are_refused() {
        for options in ["-k", "-k0", "-k1.0", "-k1,x", "-u", "2,2"] {
            assert!(KeyFields::parse(options, b"\t").is_err(), "{options}");
        }
    }

    proptest! {
        #[test]
        fn numbers_compare_by_value(a in -99_999..99_999, b in -99_999..99_999) {
            let text = |number| format!("{:09.2}", f64::from(number) / 100.0);
            let fields = KeyFields::parse("-n", b"\t").unwrap();
            prop_assert_eq!(fields.compare(text(a).as_bytes(), text(b).as_bytes()), i32::cmp(&a, &b));
        }

        #[test]
        fn any_options_order_any_keys(options in "-k[1-3](\\.[1-4])?n?,[0-3](\\.[0-4])?r?", a in "[-1.:a]{0,6}", b in "[-1.:a]{0,6}") {
            let (fields, a, b) = (KeyFields::parse(&options, b":").unwrap(), a.as_bytes(), b.as_bytes());
            prop_assert_eq!(fields.compare(a, b), fields.compare(b, a).reverse());
        }
    }
}
