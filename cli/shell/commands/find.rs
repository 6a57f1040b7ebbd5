//! `find`.

use dfs_client::Error;
use dfs_client::glob::Pattern;

use crate::shell::failure::{Outcome, misuse};
use crate::shell::flags::Flags;
use crate::shell::session::Shell;

/// Hadoop's only operator is "and", so an expression is a list that stops at the first test to fail.
enum Term {
    Name(Pattern),
    /// Matched against the name in lower case.
    CaselessName(Pattern),
    /// Prints the path, and this after it.
    Print(char),
}

pub fn find(shell: &Shell, args: &[String]) -> Outcome {
    // -L and -H are about links, which a cluster does not have.
    let mut flags = Flags::parse_anywhere(args, "-L -H")?.expect(1..)?;
    let paths = flags.operands.iter().take_while(|word| !word.starts_with('-')).count();
    let terms = parse(&flags.operands.split_off(paths))?;
    shell.walk(&flags.operands_or("."), true, |entry| {
        for term in &terms {
            match term {
                Term::Name(pattern) if pattern.matches(entry.place.name()) => {}
                Term::CaselessName(pattern) if pattern.matches(&entry.place.name().to_lowercase()) => {}
                Term::Print(end) => shell.write(format!("{}{end}", entry.place).as_bytes())?,
                _ => break,
            }
        }
        Ok(())
    })
}

fn parse(words: &[&str]) -> Outcome<Vec<Term>> {
    let mut terms = Vec::new();
    let mut words = words.iter().copied();
    while let Some(word) = words.next() {
        let mut pattern = || words.next().ok_or_else(|| misuse(format!("{word} needs a pattern")));
        match word {
            "-name" => terms.push(Term::Name(Pattern::new(pattern()?)?)),
            "-iname" => terms.push(Term::CaselessName(Pattern::new(&pattern()?.to_lowercase())?)),
            "-print" => terms.push(Term::Print('\n')),
            "-print0" => terms.push(Term::Print('\0')),
            "-a" | "-and" | "(" | ")" => {}
            _ => return Err(Error::io(format!("Unexpected argument: {word}")).into()),
        }
    }
    if !terms.iter().any(|term| matches!(term, Term::Print(_))) {
        terms.push(Term::Print('\n'));
    }
    Ok(terms)
}
