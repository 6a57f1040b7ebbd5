//! The settings that the client reads, checked once.

use std::time::Duration;

use dfs_protocol::checksum::{Checksum, ChecksumKind};
use dfs_protocol::{Config, Error, Result};

use crate::ChecksumMode;

const MAX_PACKET_SIZE: u64 = 4 << 20;
const SOCKET_TIMEOUT: &str = "dfs.client.socket-timeout";
const MILLISECOND: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub(crate) struct Settings {
    pub replication: Option<u16>,
    pub block_size: Option<u64>,
    pub checksum: Checksum,
    pub checksum_mode: ChecksumMode,
    /// A whole number of checksum chunks.
    pub packet_size: usize,
    /// How much of a file one call to the namenode locates.
    pub locate_ahead: u64,
    pub umask: u16,
    pub home_prefix: String,
    pub trash_interval: Duration,
    pub trash_checkpoint_interval: Duration,
    pub use_datanode_hostname: bool,
    pub socket_timeout: Duration,
    pub rpc_timeout: Option<Duration>,
    pub failover_timeout: Duration,
}

impl Settings {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let kind =
            choice(config, "dfs.checksum.type", [("CRC32C", ChecksumKind::Crc32c), ("CRC32", ChecksumKind::Crc32)]);
        let checksum = Checksum::new(kind?, config.value("dfs.bytes-per-checksum")?)?;
        let packet_size = config.size("dfs.client-write-packet-size")?.min(MAX_PACKET_SIZE) as usize;
        let modes = [("MD5MD5CRC", ChecksumMode::Md5), ("COMPOSITE_CRC", ChecksumMode::CompositeCrc)];
        // To Hadoop a timeout of zero means none. Here it means the default.
        let timeout = |key| config.given_duration(key, MILLISECOND).map(|time| time.filter(|time| !time.is_zero()));
        Ok(Self {
            replication: config.parse("dfs.replication")?,
            block_size: config.given_size("dfs.blocksize")?,
            checksum,
            checksum_mode: choice(config, "dfs.checksum.combine.mode", modes)?,
            packet_size: (packet_size / checksum.chunk().max(4)).max(1) * checksum.chunk(),
            locate_ahead: config.size("dfs.client.read.prefetch.size")?.max(1),
            umask: config.value::<Umask>("fs.permissions.umask-mode")?.0,
            home_prefix: config.value("dfs.user.home.dir.prefix")?,
            trash_interval: minutes(config, "fs.trash.interval")?,
            trash_checkpoint_interval: minutes(config, "fs.trash.checkpoint.interval")?,
            use_datanode_hostname: config.flag("dfs.client.use.datanode.hostname")?,
            socket_timeout: timeout(SOCKET_TIMEOUT)?
                .unwrap_or(Config::default().duration(SOCKET_TIMEOUT, MILLISECOND)?),
            rpc_timeout: timeout("ipc.client.rpc-timeout.ms")?,
            failover_timeout: config.duration("dfs.client.failover.timeout", MILLISECOND)?,
        })
    }
}

/// One of two named values.
fn choice<T: Copy>(config: &Config, key: &str, choices: [(&str, T); 2]) -> Result<T> {
    let given: String = config.value(key)?;
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&given));
    let [(first, _), (second, _)] = choices;
    Ok(chosen.ok_or_else(|| Error::illegal(format!("bad setting {key}={given}: expected {first} or {second}")))?.1)
}

/// Hadoop counts trash intervals in minutes, with fractions.
fn minutes(config: &Config, key: &str) -> Result<Duration> {
    match config.value::<f64>(key) {
        Ok(minutes) => Ok(Duration::try_from_secs_f64(minutes * 60.0).unwrap_or_default()),
        Err(_) => config.duration(key, Duration::from_mins(1)),
    }
}

/// The bits to clear. In text it is those bits in octal, or the bits to keep as `u=rwx,g=rx,o=`.
struct Umask(u16);

impl std::str::FromStr for Umask {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a umask, such as 022 or u=rwx,g=rx,o=";
        if let Ok(bits @ ..=0o777) = u16::from_str_radix(text, 8) {
            return Ok(Self(bits));
        }
        let bits = |letters: &str, known: &str, values: &[u16]| {
            letters.chars().try_fold(0, |bits, letter| known.find(letter).map(|at| bits | values[at]).ok_or(EXPECTED))
        };
        let mut kept = 0;
        for clause in text.split(',').map(str::trim) {
            let (who, rest) = clause.split_at(clause.find(['=', '+', '-']).ok_or(EXPECTED)?);
            let who = bits(if who.is_empty() { "a" } else { who }, "ugoa", &[0o700, 0o070, 0o007, 0o777])?;
            let access = who & bits(&rest[1..], "rwx", &[0o444, 0o222, 0o111])?;
            kept = match &rest[..1] {
                "=" => kept & !who | access,
                "+" => kept | access,
                _ => kept & !access,
            };
        }
        Ok(Self(!kept & 0o777))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(key: &str, value: &str) -> Result<Settings> {
        Settings::new(&Config::default().with(key, value))
    }

    #[test]
    fn a_umask_is_octal_or_symbolic() {
        let umask = |text| with("fs.permissions.umask-mode", text).map(|settings| settings.umask).ok();
        assert_eq!(["027", "u=rwx,g=rx,o=", "a+rwx,g-w,o-rwx"].map(umask), [Some(0o027); 3]);
        assert_eq!(["999", "7777", "u=q"].map(umask), [None; 3]);
    }

    #[test]
    fn writing_without_checksums_is_refused_by_name() {
        assert!(with("dfs.checksum.type", "NULL").unwrap_err().message().contains("dfs.checksum.type=NULL"));
    }
}
