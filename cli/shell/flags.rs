//! Hadoop's argument syntax: each flag is a word of its own, and flags come before operands.

use std::ops::Bound::Included;
use std::ops::RangeBounds;
use std::str::FromStr;

use super::failure::{Outcome, misuse};

/// A parsed command line.
pub struct Flags<'a> {
    given: Vec<(&'a str, &'a str)>,
    pub operands: Vec<&'a str>,
}

impl<'a> Flags<'a> {
    /// Parses `args`. `known` lists the flags, separated by spaces; one that takes a value ends in `=`.
    pub fn parse(args: &'a [String], known: &str, operands: impl RangeBounds<usize>) -> Outcome<Self> {
        let flags = Self::scan(args, known, false)?;
        match flags.operands.first() {
            Some(first) if is_flag(first) && !args.iter().any(|arg| arg == "--") => {
                Err(misuse(format!("Illegal option {first}")))
            }
            _ => flags.expect(operands),
        }
    }

    /// For the commands whose flags may stand anywhere. Unknown flags become operands.
    pub fn parse_anywhere(args: &'a [String], known: &str) -> Outcome<Self> {
        Self::scan(args, known, true)
    }

    fn scan(args: &'a [String], known: &str, anywhere: bool) -> Outcome<Self> {
        let mut flags = Self { given: Vec::new(), operands: Vec::new() };
        let mut words = args.iter().map(String::as_str);
        while let Some(word) = words.next().filter(|word| *word != "--") {
            match known.split_whitespace().find(|flag| flag.trim_end_matches('=') == word) {
                Some(flag) if flag.ends_with('=') => {
                    let value = words.next().ok_or_else(|| misuse(format!("option {word} requires 1 argument.")))?;
                    flags.given.push((word, value));
                }
                Some(_) => flags.given.push((word, "")),
                None => {
                    flags.operands.push(word);
                    if !anywhere {
                        break;
                    }
                }
            }
        }
        flags.operands.extend(words);
        Ok(flags)
    }

    /// Checks the number of operands against an inclusive range.
    pub fn expect(self, operands: impl RangeBounds<usize>) -> Outcome<Self> {
        let got = self.operands.len();
        match (operands.start_bound(), operands.end_bound()) {
            (Included(&least), _) if got < least => {
                Err(misuse(format!("Not enough arguments: expected {least} but got {got}")))
            }
            (_, Included(&most)) if got > most => {
                Err(misuse(format!("Too many arguments: expected {most} but got {got}")))
            }
            _ => Ok(self),
        }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.value(flag).is_some()
    }

    pub fn value(&self, flag: &str) -> Option<&'a str> {
        self.given.iter().rev().find(|given| given.0 == flag).map(|given| given.1)
    }

    pub fn number<T: FromStr>(&self, flag: &str) -> Outcome<Option<T>> {
        self.value(flag).map(number).transpose()
    }

    /// The operands, or `default` when there are none.
    pub fn operands_or(&self, default: &'a str) -> Vec<&'a str> {
        if self.operands.is_empty() { vec![default] } else { self.operands.clone() }
    }
}

fn is_flag(word: &str) -> bool {
    word.starts_with('-') && word != "-"
}

pub fn number<T: FromStr>(text: &str) -> Outcome<T> {
    text.parse().map_err(|_| misuse(format!("\"{text}\" is not a number in the allowed range")))
}
