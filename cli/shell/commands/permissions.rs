//! `chmod`, `chown` and `chgrp`.

use crate::shell::failure::{Outcome, misuse};
use crate::shell::flags::Flags;
use crate::shell::session::Shell;

const STICKY: u16 = 0o1000;

pub fn chmod(shell: &Shell, args: &[String]) -> Outcome {
    // A mode such as `-w` looks like a flag.
    let flags = Flags::parse_anywhere(args, "-R")?.expect(2..)?;
    let text = flags.operands[0];
    let clauses = parse_mode(text)
        .ok_or_else(|| misuse(format!("chmod : mode '{text}' does not match the expected pattern.")))?;
    shell.walk(&flags.operands[1..], flags.has("-R"), |entry| {
        let mode = apply(&clauses, entry.status.permission, entry.status.is_dir);
        if mode != entry.status.permission {
            let subject = format!("changing permissions of '{}'", entry.place);
            entry.place.set_mode(mode).map_err(|error| error.context(subject))?;
        }
        Ok(())
    })
}

/// One part of a mode, such as `go-w`.
struct Clause {
    /// The bits that it may touch. The sticky bit goes with "others".
    whose: u16,
    operator: char,
    bits: u16,
    /// `X`: execute, but only for a directory or a file that someone may execute already.
    search: bool,
}

fn parse_mode(text: &str) -> Option<Vec<Clause>> {
    let digits = text.trim().strip_prefix('+').unwrap_or(text.trim());
    if matches!(digits.as_bytes(), [b'0'..=b'7', _, _] | [b'0' | b'1', _, _, _]) {
        let bits = u16::from_str_radix(digits, 8).ok()?;
        return Some(vec![Clause { whose: 0o1777, operator: '=', bits, search: false }]);
    }
    text.trim().trim_end_matches(',').split(',').map(|clause| parse_clause(clause.trim())).collect()
}

fn parse_clause(text: &str) -> Option<Clause> {
    let (who, rest) = text.split_at(text.find(['+', '-', '='])?);
    let (operators, rights) = rest.split_at(rest.rfind(['+', '-', '='])? + 1);
    let union = |letters: &str, table: &[(char, u16)]| {
        letters.chars().try_fold(0, |bits, letter| Some(bits | table.iter().find(|row| row.0 == letter)?.1))
    };
    let whose =
        union(if who.is_empty() { "a" } else { who }, &[('u', 0o700), ('g', 0o70), ('o', 0o1007), ('a', 0o1777)])?;
    let bits = union(rights, &[('r', 0o444), ('w', 0o222), ('x', 0o111), ('X', 0), ('t', STICKY)])?;
    let operator = operators.chars().last().filter(|_| operators.chars().all(|c| "+-=".contains(c)))?;
    (operator == '=' || !rights.is_empty()).then_some(Clause { whose, operator, bits, search: rights.contains('X') })
}

fn apply(clauses: &[Clause], old: u16, is_dir: bool) -> u16 {
    let searchable = is_dir || old & 0o111 != 0;
    clauses.iter().fold(old, |mode, clause| {
        let bits = (clause.bits | if clause.search && searchable { 0o111 } else { 0 }) & clause.whose;
        match clause.operator {
            '+' => mode | bits,
            '-' => mode & !bits,
            _ => mode & !clause.whose | bits,
        }
    })
}

fn is_name(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || "-+_./@".contains(c))
}

pub fn chown(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-R", 2..)?;
    let text = flags.operands[0];
    let (owner, group) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
    if !is_name(owner) || !is_name(group) {
        Err(misuse(format!("'{text}' does not match expected pattern for [owner][:group].")))
    } else if owner.is_empty() && group.is_empty() {
        Err(misuse(format!("'{text}' does not specify owner or group.")))
    } else {
        set_owners(shell, &flags, owner, group)
    }
}

pub fn chgrp(shell: &Shell, args: &[String]) -> Outcome {
    let flags = Flags::parse(args, "-R", 2..)?;
    match flags.operands[0].trim() {
        group if is_name(group) && !group.is_empty() => set_owners(shell, &flags, "", group),
        text => Err(misuse(format!("'{text}' does not match expected pattern for group"))),
    }
}

/// An empty name leaves that part as it is.
fn set_owners(shell: &Shell, flags: &Flags, owner: &str, group: &str) -> Outcome {
    shell.walk(&flags.operands[1..], flags.has("-R"), |entry| {
        let owner = Some(owner).filter(|name| !name.is_empty() && *name != entry.status.owner);
        let group = Some(group).filter(|name| !name.is_empty() && *name != entry.status.group);
        if owner.is_some() || group.is_some() {
            let subject = format!("changing ownership of '{}'", entry.place);
            entry.place.set_owner(owner, group).map_err(|error| error.context(subject))?;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_change_as_they_do_in_unix() {
        let cases = [
            ("1750", 0o644, false, 0o1750),
            ("755", 0o1777, true, 0o755),
            ("u+x,go-r", 0o644, false, 0o700),
            ("a-w,u+r", 0o666, false, 0o444),
            ("+t", 0o777, true, 0o1777),
            ("o+r", 0o1770, true, 0o1774),
            ("go=", 0o755, false, 0o700),
            ("a+X", 0o600, false, 0o600),
            ("a+X", 0o700, false, 0o711),
            ("g=rX", 0o620, true, 0o650),
        ];
        for (text, old, is_dir, new) in cases {
            assert_eq!(apply(&parse_mode(text).unwrap(), old, is_dir), new, "{text}");
        }
    }

    #[test]
    fn malformed_modes_are_refused() {
        for text in ["", "999", "75", "2755", "7a5", "rdef", "r+def", "u+", "u+r-w", "u+x g+x"] {
            assert!(parse_mode(text).is_none(), "{text}");
        }
    }
}
