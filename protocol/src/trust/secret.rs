//! The cluster's secret, from which its keys are derived.

use std::path::Path;
use std::{fmt, fs};

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::{BlockKey, Context, Error, Result, write_synced};

const MIN_LEN: usize = 32;

/// Random bytes that only the cluster's nodes know.
#[derive(Clone)]
pub struct Secret(Vec<u8>);

impl Secret {
    /// The secret in `file`, which is first filled with a new one if it does not exist.
    pub fn load_or_create(file: &Path) -> Result<Self> {
        if !file.try_exists().about(file.display())? {
            write_synced(file, hex::encode(random_bytes::<MIN_LEN>()?).as_bytes())?;
        }
        match fs::read(file).about(file.display())? {
            bytes if bytes.len() >= MIN_LEN => Ok(Self(bytes)),
            _ => Err(Error::illegal(format!("{}: a secret needs at least {MIN_LEN} bytes", file.display()))),
        }
    }

    /// The key that signs block tokens.
    pub fn block_key(&self) -> BlockKey {
        BlockKey::from(sign(&self.0, b"block tokens"))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// HMAC-SHA-256.
pub(super) fn sign(key: &[u8], message: &[u8]) -> [u8; 32] {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(message).finalize().into_bytes().into()
}

/// Bytes that nobody can guess.
pub(crate) fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|cause| Error::io(format!("cannot get random bytes: {cause}")))?;
    Ok(bytes)
}
