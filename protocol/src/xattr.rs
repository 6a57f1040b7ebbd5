//! Names and values of extended attributes, with their text and wire forms.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};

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

/// How a value is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Text,
    Hex,
    Base64,
}

impl Encoding {
    /// `value` as `"text"`, `0xHEX` or `0sBASE64`.
    pub fn encode(self, value: &[u8]) -> Vec<u8> {
        match self {
            Self::Text => [b"\"", value, b"\""].concat(),
            Self::Hex => format!("0x{}", hex::encode(value)).into(),
            Self::Base64 => format!("0s{}", BASE64_STANDARD.encode(value)).into(),
        }
    }
}

impl FromStr for Encoding {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "text" => Ok(Self::Text),
            "hex" => Ok(Self::Hex),
            "base64" => Ok(Self::Base64),
            _ => Err(Error::illegal(format!("Invalid/unsupported encoding option specified: {name}"))),
        }
    }
}

/// Reads a value in any [`Encoding`], or else as plain text.
pub fn decode_value(text: &str) -> Result<Vec<u8>> {
    let invalid = |encoding| Error::illegal(format!("{text} is not valid {encoding}; put text in double quotes"));
    match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => hex::decode(digits).map_err(|_| invalid("hexadecimal")),
        Some(("0s" | "0S", digits)) => {
            BASE64_STANDARD_NO_PAD.decode(digits.trim_end_matches('=')).map_err(|_| invalid("base64"))
        }
        _ => Ok(text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text).into()),
    }
}
