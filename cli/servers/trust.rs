//! The flags that say whom a node trusts.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use dfs_protocol::{Config, Guard, GuardOptions, ServerTls};

#[derive(Args, Default)]
pub struct TrustArgs {
    /// The cluster's secret: a copy of the namenode's DIR/secret, or any 32 bytes or more that all nodes are given
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// A certificate chain in PEM form. Every port then answers TLS too, and nodes use it between themselves
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM form
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The other nodes' certificates, or the authority that signed them [default: they show the same one]
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_ca: Option<PathBuf>,
}

/// How a namenode knows its callers.
#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Auth {
    /// By their OS user on loopback, and by a token from anywhere
    #[default]
    Token,
    /// Also believe any name that a caller gives, as Hadoop does. For files only
    Trust,
}

impl TrustArgs {
    pub fn guard(&self, auth: Auth, config: &Config) -> Result<Guard> {
        let files = self.tls_cert.as_ref().zip(self.tls_key.as_ref());
        let tls =
            files.map(|(certificate, key)| ServerTls::load(certificate, key, self.tls_ca.as_deref())).transpose()?;
        let believe_names = auth == Auth::Trust;
        if believe_names {
            tracing::warn!("--auth trust: whoever can reach this namenode can read and delete every file");
        }
        Ok(Guard::new(config, GuardOptions { secret_file: self.secret_file.clone(), tls, believe_names })?)
    }
}
