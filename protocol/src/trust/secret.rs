//! The cluster's secret, from which its keys are derived.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::{BlockKey, Context, Error, Result, write_synced};

const MIN_LEN: usize = 32;

/// Random bytes that only the cluster's nodes know.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(Arc<[u8]>);

impl Secret {
    /// A new secret, which is text so that it can be pasted.
    pub fn random() -> Result<Self> {
        Ok(Self(hex::encode(random_bytes::<MIN_LEN>()?).as_bytes().into()))
    }

    /// The secret in `file`. Blanks and line ends around it do not count.
    pub fn load(file: &Path) -> Result<Self> {
        let about = format!("the secret file {}", file.display());
        let bytes = fs::read(file).about(&about)?;
        if fs::metadata(file).about(&about)?.permissions().mode() & 0o077 != 0 {
            tracing::warn!("other users can read {about}, and with it act as the superuser; run `chmod 600` on it");
        }
        // Of 32 random bytes, the first or last may happen to be a blank.
        let trimmed = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        match bytes.len() >= MIN_LEN && trimmed.len() >= MIN_LEN - 4 {
            true => Ok(Self(trimmed.into())),
            false => Err(Error::illegal(format!("{about}: a secret needs at least {MIN_LEN} bytes"))),
        }
    }

    /// The secret in `file`, which is first filled with a new one if it does not exist.
    pub fn load_or_create(file: &Path) -> Result<Self> {
        if !file.try_exists().about(file.display())? {
            Self::random()?.save(file)?;
        }
        Self::load(file)
    }

    /// Replaces `file` with one that only its owner can read.
    pub fn save(&self, file: &Path) -> Result<()> {
        write_synced(file, &self.0)
    }

    /// The key that signs block tokens.
    pub fn block_key(&self) -> BlockKey {
        BlockKey::from(sign(&self.0, b"block tokens"))
    }

    /// Signs with a key that serves this purpose only.
    pub(super) fn sign(&self, purpose: &str, message: &[u8]) -> [u8; 32] {
        sign(&sign(&self.0, purpose.as_bytes()), message)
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
