//! Block tokens: the namenode's signed word that their holder may read or write one block for a while.

use std::fmt;
use std::time::Duration;

use subtle::ConstantTimeEq;

use super::secret::sign;
use crate::{BlockId, Error, ErrorKind, Result, now_ms, proto};

const KIND: &str = "HDFS_BLOCK_TOKEN";
/// As long as Hadoop's: some clients fetch all of a file's tokens when they open it, and never again.
const LIFETIME: Duration = Duration::from_hours(10);

/// What a token allows. Whoever may write a block may read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BlockAccess {
    Read = 1,
    Write = 2,
}

/// The key with which namenodes sign block tokens and datanodes check them.
#[derive(Clone, PartialEq, Eq)]
pub struct BlockKey([u8; 32]);

impl BlockKey {
    /// A token for `block`.
    pub fn mint(&self, block: BlockId, access: BlockAccess) -> proto::Token {
        self.mint_until(block, access, now_ms() + LIFETIME.as_millis() as u64)
    }

    fn mint_until(&self, block: BlockId, access: BlockAccess, expiry: u64) -> proto::Token {
        let identifier = [&block.0.to_be_bytes()[..], &expiry.to_be_bytes(), &[access as u8]].concat();
        proto::Token { password: self.password(&identifier), identifier, kind: KIND.into(), service: String::new() }
    }

    /// Refuses, as [`ErrorKind::InvalidToken`], unless `token` is genuine and allows `access` to `block` now.
    pub fn check(&self, token: Option<&proto::Token>, block: BlockId, access: BlockAccess) -> Result<()> {
        match token {
            Some(token) if self.password(&token.identifier).ct_eq(&token.password).into() => {
                Self::check_identifier(&token.identifier, block, access)
            }
            _ => Err(invalid(block, "is missing or was not issued by this cluster")),
        }
    }

    /// The same check for a token whose holder has proved, by SASL, that it knows the password.
    pub fn check_identifier(identifier: &[u8], block: BlockId, access: BlockAccess) -> Result<()> {
        match identifier.as_chunks() {
            ([id, expiry], [allowed]) if u64::from_be_bytes(*id) == block.0 && *allowed >= access as u8 => {
                if u64::from_be_bytes(*expiry) < now_ms() {
                    Err(invalid(block, "has expired"))
                } else {
                    Ok(())
                }
            }
            _ => Err(invalid(block, "does not allow this")),
        }
    }

    /// The password of the token with that identifier.
    pub fn password(&self, identifier: &[u8]) -> Vec<u8> {
        sign(&self.0, identifier).to_vec()
    }
}

fn invalid(block: BlockId, cause: &str) -> Error {
    Error::new(ErrorKind::InvalidToken, format!("the token for {block} {cause}"))
}

impl From<[u8; 32]> for BlockKey {
    fn from(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }
}

impl fmt::Debug for BlockKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("BlockKey(..)")
    }
}

#[cfg(test)]
mod tests {
    use BlockAccess::{Read, Write};

    use super::*;

    const KEY: BlockKey = BlockKey([1; 32]);
    const BLOCK: BlockId = BlockId(7);

    #[test]
    fn a_token_opens_only_its_block_for_its_purpose_and_time() {
        let allows = |token: proto::Token, access| KEY.check(Some(&token), BLOCK, access).is_ok();
        assert!(allows(KEY.mint(BLOCK, Read), Read) && allows(KEY.mint(BLOCK, Write), Read));
        assert!(!allows(KEY.mint(BLOCK, Read), Write));
        assert!(!allows(KEY.mint(BlockId(8), Write), Read));
        assert!(!allows(KEY.mint_until(BLOCK, Read, now_ms() - 1), Read));
        assert!(!allows(BlockKey([2; 32]).mint(BLOCK, Read), Read));
        assert!(KEY.check(None, BLOCK, Read).is_err());
    }

    #[test]
    fn changing_any_byte_of_the_identifier_voids_a_token() {
        for at in 0..17 {
            let mut token = KEY.mint(BLOCK, Read);
            token.identifier[at] ^= 2;
            assert_eq!(KEY.check(Some(&token), BLOCK, Read).unwrap_err().kind(), ErrorKind::InvalidToken);
        }
    }
}
