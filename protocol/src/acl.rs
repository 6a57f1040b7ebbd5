//! Access rights and ACL entries, with their text and wire forms.

use std::fmt;
use std::ops::{BitAnd, BitOr};
use std::str::FromStr;

use crate::{Error, Result, proto};

/// A set of the rights to read, write and execute: the three bits of one digit of a mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Access(u8);

impl Access {
    pub const NONE: Self = Self(0);
    pub const EXECUTE: Self = Self(1);
    pub const WRITE: Self = Self(2);
    pub const WRITE_EXECUTE: Self = Self(3);
    pub const READ: Self = Self(4);
    pub const READ_EXECUTE: Self = Self(5);
    pub const READ_WRITE: Self = Self(6);
    pub const ALL: Self = Self(7);

    const SYMBOLS: [&str; 8] = ["---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"];

    /// The rights in the lowest three bits of `bits`.
    pub fn from_bits(bits: impl Into<u32>) -> Self {
        Self((bits.into() & 7) as u8)
    }

    /// The octal digit.
    pub fn bits(self) -> u8 {
        self.0
    }

    /// Whether every right in `other` is here too.
    pub fn contains(self, other: Self) -> bool {
        self & other == other
    }

    /// The name in Hadoop's "Permission denied" messages.
    pub fn name(self) -> &'static str {
        ["NONE", "EXECUTE", "WRITE", "WRITE_EXECUTE", "READ", "READ_EXECUTE", "READ_WRITE", "ALL"][usize::from(self.0)]
    }
}

impl BitAnd for Access {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Access {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::SYMBOLS[usize::from(self.0)])
    }
}

impl FromStr for Access {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bits = Self::SYMBOLS.iter().position(|symbol| *symbol == text);
        bits.map(|bits| Self(bits as u8)).ok_or_else(|| Error::illegal(format!("{text:?} is not of the form rwx")))
    }
}

/// A mode as `ls` shows it, without the type letter: `rwxr-xr-t` for 0o1755.
pub fn symbolic_mode(mode: u16) -> String {
    let mut text: String = [6, 3, 0].iter().map(|shift| Access::from_bits(mode >> shift).to_string()).collect();
    if mode & 0o1000 != 0 {
        text.replace_range(8.., if mode & 1 == 0 { "T" } else { "t" });
    }
    text
}

/// Whether an entry guards its own inode or is handed down to new children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AclScope {
    Access,
    Default,
}

/// Whom an entry is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AclKind {
    User,
    Group,
    Mask,
    Other,
}

impl AclKind {
    const ALL: [Self; 4] = [Self::User, Self::Group, Self::Mask, Self::Other];

    /// The word for it in an ACL's text form.
    pub fn name(self) -> &'static str {
        ["user", "group", "mask", "other"][self as usize]
    }
}

/// One line of an ACL, such as `default:user:etl:r-x`. Entries sort in the order that HDFS keeps them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AclEntry {
    pub scope: AclScope,
    pub kind: AclKind,
    /// `None` for the owner, the owning group, the mask and others.
    pub name: Option<String>,
    pub access: Access,
}

impl AclEntry {
    /// Parses comma-separated entries. Those that name what to remove come without rights: `with_access` is false.
    pub fn parse_spec(spec: &str, with_access: bool) -> Result<Vec<Self>> {
        spec.split(',').filter(|entry| !entry.is_empty()).map(|entry| Self::parse(entry, with_access)).collect()
    }

    fn parse(text: &str, with_access: bool) -> Result<Self> {
        let invalid = |what: &str| Error::illegal(format!("Invalid {what}<aclSpec> : {text}"));
        let mut fields = text.trim_end_matches(':').split(':').peekable();
        let scope = fields.next_if_eq(&"default").map_or(AclScope::Access, |_| AclScope::Default);
        let kind = fields.next().filter(|kind| !kind.is_empty()).ok_or_else(|| invalid(""))?;
        let kind = (AclKind::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(kind)))
            .ok_or_else(|| Error::illegal(format!("Invalid type of acl in <aclSpec> :{text}")))?;
        let name = fields.next().filter(|name| !name.is_empty()).map(str::to_owned);
        let access = match with_access {
            true => fields.next().ok_or_else(|| invalid(""))?.parse().map_err(|_| invalid("permission in "))?,
            false => Access::NONE,
        };
        match fields.next() {
            None => Ok(Self { scope, kind, name, access }),
            Some(_) => Err(invalid("")),
        }
    }
}

impl fmt::Display for AclEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scope = if self.scope == AclScope::Default { "default:" } else { "" };
        write!(f, "{scope}{}:{}:{}", self.kind.name(), self.name.as_deref().unwrap_or_default(), self.access)
    }
}

impl From<&AclEntry> for proto::AclEntry {
    fn from(entry: &AclEntry) -> Self {
        Self {
            kind: entry.kind as u32,
            scope: entry.scope as u32,
            permissions: entry.access.bits().into(),
            name: entry.name.clone(),
        }
    }
}

impl TryFrom<&proto::AclEntry> for AclEntry {
    type Error = Error;

    fn try_from(entry: &proto::AclEntry) -> Result<Self> {
        let scope = [AclScope::Access, AclScope::Default].get(entry.scope as usize).copied();
        match (scope, AclKind::ALL.get(entry.kind as usize)) {
            (Some(scope), Some(&kind)) if entry.permissions <= 7 => {
                let name = entry.name.clone().filter(|name| !name.is_empty());
                Ok(Self { scope, kind, name, access: Access::from_bits(entry.permissions) })
            }
            _ => Err(Error::illegal("an ACL entry has an unknown scope, type or permission")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_print_as_they_were_typed() {
        let spec = "user::rwx,default:group:etl:r-x,mask::---";
        let entries = AclEntry::parse_spec(spec, true).unwrap();
        assert_eq!(entries.iter().map(AclEntry::to_string).collect::<Vec<_>>().join(","), spec);
        for entry in entries {
            assert_eq!(AclEntry::try_from(&proto::AclEntry::from(&entry)), Ok(entry));
        }
    }

    #[test]
    fn malformed_entries_are_refused() {
        for (spec, with_access) in [("user:a", true), ("user:a:rwz", true), ("usr:a:rwx", true), ("user:a:rwx", false)]
        {
            assert!(AclEntry::parse_spec(spec, with_access).unwrap_err().message().ends_with(spec));
        }
    }

    #[test]
    fn sticky_bit_replaces_the_last_letter() {
        assert_eq!([0o1777, 0o1770, 0o640].map(symbolic_mode), ["rwxrwxrwt", "rwxrwx--T", "rw-r-----"]);
    }
}
