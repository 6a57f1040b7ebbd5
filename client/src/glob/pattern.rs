//! The syntax of Hadoop's globs, and matching one name against it.

use std::ops::RangeInclusive;
use std::str::Chars;

use dfs_protocol::{Error, ErrorKind, Result};

/// The most that one glob's `{a,b}` groups may spell out, in bytes.
const MAX_EXPANSION: usize = 16 << 20;

/// A glob for one name: `*`, `?`, `[a-c]`, `[^a-c]` or `[!a-c]`, `{a,b}`, and `\` to quote.
///
/// ```
/// let pattern = dfs_client::glob::Pattern::new("part-?-*.{gz,bz2}")?;
/// assert!(pattern.matches("part-r-00000.gz"));
/// # Ok::<(), dfs_client::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pattern(Vec<Name>);

impl Pattern {
    /// Parses `glob`.
    pub fn new(glob: &str) -> Result<Self> {
        expand_groups(glob)?.iter().map(|name| Name::parse(name)).collect::<Result<_>>().map(Self)
    }

    /// Whether the whole of `name` matches.
    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|alternative| alternative.matches(name))
    }
}

/// A glob without groups.
#[derive(Clone, Debug)]
pub(super) struct Name(Vec<Token>);

#[derive(Clone, Debug)]
enum Token {
    Char(char),
    Star,
    Class { negated: bool, ranges: Vec<RangeInclusive<char>> },
}

impl Name {
    pub(super) fn parse(glob: &str) -> Result<Self> {
        let mut chars = glob.chars();
        let mut tokens = Vec::new();
        while let Some(c) = chars.next() {
            tokens.push(match c {
                '\\' => Token::Char(chars.next().ok_or_else(|| illegal("Missing escaped character", glob))?),
                '*' => Token::Star,
                '?' => Token::Class { negated: true, ranges: Vec::new() },
                '[' => parse_class(&mut chars).map_err(|why| illegal(why, glob))?,
                c => Token::Char(c),
            });
        }
        Ok(Self(tokens))
    }

    /// The only name that matches, if there are no wildcards.
    pub(super) fn literal(&self) -> Option<String> {
        self.0.iter().map(|token| if let Token::Char(c) = token { Some(*c) } else { None }).collect()
    }

    // Only the latest star ever needs to take more, so the cost is at most tokens times characters.
    pub(super) fn matches(&self, name: &str) -> bool {
        let (mut next, mut rest) = (0, name.chars());
        let mut star: Option<(usize, Chars)> = None;
        loop {
            let token = self.0.get(next);
            next += 1;
            if let Some(Token::Star) = token {
                star = Some((next, rest.clone()));
                continue;
            }
            let matched = match (token, rest.next()) {
                (None, None) => return true,
                (Some(Token::Char(expected)), Some(c)) => *expected == c,
                (Some(Token::Class { negated, ranges }), Some(c)) => ranges.iter().any(|r| r.contains(&c)) != *negated,
                _ => false,
            };
            if !matched {
                let Some((after, from)) = &mut star else { return false };
                if from.next().is_none() {
                    return false;
                }
                (next, rest) = (*after, from.clone());
            }
        }
    }
}

fn parse_class(chars: &mut Chars) -> Result<Token, &'static str> {
    fn member(chars: &mut Chars) -> Result<char, &'static str> {
        match chars.next() {
            Some('\\') => chars.next(),
            other => other,
        }
        .ok_or("Unclosed character class")
    }
    let negated = chars.as_str().starts_with(['^', '!']) && chars.next().is_some();
    let mut ranges = Vec::new();
    while ranges.is_empty() || !chars.as_str().starts_with(']') {
        let first = member(chars)?;
        let is_range = chars.as_str().starts_with('-') && !chars.as_str().starts_with("-]") && chars.next().is_some();
        let last = if is_range { member(chars)? } else { first };
        if last < first {
            return Err("Illegal character range");
        }
        ranges.push(first..=last);
    }
    chars.next();
    Ok(Token::Class { negated, ranges })
}

/// Every way to choose from the `{a,b}` groups of `glob`.
pub(super) fn expand_groups(glob: &str) -> Result<Vec<String>> {
    let (mut pending, mut expanded, mut size) = (vec![glob.to_owned()], Vec::new(), 0);
    while let Some(text) = pending.pop() {
        let marks = first_group(&text).ok_or_else(|| illegal("Unclosed group", glob))?;
        let [open, .., close] = marks[..] else {
            expanded.push(text);
            continue;
        };
        for choice in marks.windows(2).rev() {
            let choice = [&text[..open], &text[choice[0] + 1..choice[1]], &text[close + 1..]].concat();
            size += choice.len() + 1;
            if size > MAX_EXPANSION {
                return Err(illegal("Too many alternatives", glob));
            }
            pending.push(choice);
        }
    }
    Ok(expanded)
}

/// The offsets of the first group's braces and commas: empty if there is no group, `None` if it is not closed.
fn first_group(glob: &str) -> Option<Vec<usize>> {
    let (mut marks, mut depth, mut in_class) = (Vec::new(), 0, false);
    let mut chars = glob.char_indices();
    while let Some((at, c)) = chars.next() {
        match (c, depth) {
            ('\\', _) => drop(chars.next()),
            ('[' | ']', _) => in_class = c == '[',
            _ if in_class => {}
            ('{', 0) | (',', 1) => {
                marks.push(at);
                depth = 1;
            }
            ('}', 1) => {
                marks.push(at);
                return Some(marks);
            }
            ('{', _) => depth += 1,
            ('}', 2..) => depth -= 1,
            _ => {}
        }
    }
    (depth == 0).then_some(marks)
}

fn illegal(why: &str, glob: &str) -> Error {
    Error::new(ErrorKind::Io, format!("Illegal file pattern: {why}: `{glob}`"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn wildcards_match_characters_not_bytes() {
        for (glob, yes, no) in [
            ("a?c", "a中c", "ac"),
            ("*.txt", ".txt", "a.txt.gz"),
            ("a*b*c", "abbcbc", "abcb"),
            ("[a-c中]x", "中x", "dx"),
            ("[!a-c]", "d", "b"),
            ("[^a-]", "b", "-"),
            ("a.{b,{c,d}e,}", "a.de", "a.d"),
            ("[{,]}", ",}", "{"),
            (r"\*\{", "*{", "a{"),
        ] {
            let pattern = Pattern::new(glob).unwrap();
            assert!(pattern.matches(yes) && !pattern.matches(no), "{glob}");
        }
    }

    #[test]
    fn malformed_and_explosive_patterns_are_refused() {
        for glob in ["[a", "{a,b", "a\\", "[b-a]", "[]", &"{a,b}".repeat(40)] {
            assert!(Pattern::new(glob).unwrap_err().to_string().contains("Illegal file pattern"), "{glob}");
        }
    }

    proptest! {
        #[test]
        fn an_escaped_name_matches_itself_only(name in r"[ab中*?\[\]{},\\!^-]{0,8}", other in "[ab中]{0,3}") {
            let pattern = Pattern::new(&crate::glob::escape(&name)).unwrap();
            prop_assert!(pattern.matches(&name));
            prop_assert_eq!(pattern.matches(&other), name == other);
        }

        #[test]
        fn a_leading_star_accepts_any_prefix(glob in r"[ab中*?\[\]{},\\!-]{0,8}", name in "[ab中]{0,4}") {
            if Pattern::new(&glob).is_ok_and(|pattern| pattern.matches(&name)) {
                let (glob, name) = (format!("*{glob}"), format!("ab{name}"));
                prop_assert!(Pattern::new(&glob).unwrap().matches(&name));
            }
        }
    }
}
