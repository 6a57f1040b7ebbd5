//! Names of extended attributes, with their text and wire forms.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result, proto};

/// The part of an attribute's name before the first dot, which decides who may use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum XAttrNamespace {
    User,
    Trusted,
    Security,
    System,
    Raw,
}

impl XAttrNamespace {
    const ALL: [Self; 5] = [Self::User, Self::Trusted, Self::Security, Self::System, Self::Raw];

    fn prefix(self) -> &'static str {
        ["user", "trusted", "security", "system", "raw"][self as usize]
    }
}

/// The full name of an extended attribute, such as `user.origin`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct XAttrName {
    pub namespace: XAttrNamespace,
    pub name: String,
}

impl XAttrName {
    /// The wire form of this attribute with the given value.
    pub fn to_proto(&self, value: Option<Vec<u8>>) -> proto::XAttr {
        proto::XAttr { namespace: self.namespace as u32, name: self.name.clone(), value }
    }
}

fn unknown_namespace() -> Error {
    Error::illegal("An XAttr name must be prefixed with user/trusted/security/system/raw, followed by a '.'")
}

impl FromStr for XAttrName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (prefix, name) = text.split_once('.').ok_or_else(unknown_namespace)?;
        let namespace = XAttrNamespace::ALL.into_iter().find(|known| known.prefix().eq_ignore_ascii_case(prefix));
        match namespace.ok_or_else(unknown_namespace)? {
            _ if name.is_empty() => Err(Error::illegal("XAttr name cannot be empty.")),
            namespace => Ok(Self { namespace, name: name.to_owned() }),
        }
    }
}

impl TryFrom<&proto::XAttr> for XAttrName {
    type Error = Error;

    fn try_from(xattr: &proto::XAttr) -> Result<Self> {
        let namespace = *XAttrNamespace::ALL.get(xattr.namespace as usize).ok_or_else(unknown_namespace)?;
        Ok(Self { namespace, name: xattr.name.clone() })
    }
}

impl fmt::Display for XAttrName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.namespace.prefix(), self.name)
    }
}
