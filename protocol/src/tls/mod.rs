//! TLS for every protocol, on the port that also answers them in the clear.

mod bridge;
mod verifier;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, server};

pub(crate) use self::bridge::bridge;
use self::verifier::Verifier;
use crate::{Context, Error, ErrorKind, Result};

/// What a client's hello starts with.
pub(crate) const FIRST_BYTE: u8 = 0x16;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);

/// The client's side: which servers it trusts.
#[derive(Clone)]
pub struct Tls {
    config: Arc<ClientConfig>,
    trusted: Arc<[CertificateDer<'static>]>,
}

/// A node's side: its certificate, and which other nodes it trusts.
pub struct ServerTls {
    acceptor: TlsAcceptor,
    pub client: Tls,
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but the other provider needs cmake to build")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let pem = std::fs::read(file).about(file.display())?;
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
    let found = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().filter(|all| !all.is_empty());
    found.ok_or_else(|| Error::illegal(format!("{}: it holds no certificate in PEM form", file.display())))
}

impl Tls {
    /// Trusts a server that shows one of the certificates in the PEM `file`, or one that they signed for its name.
    pub fn trusting(file: &Path) -> Result<Self> {
        certificates(file).map(Self::new)
    }

    pub(crate) fn trusting_nobody() -> Self {
        Self::new(Vec::new())
    }

    fn new(trusted: Vec<CertificateDer<'static>>) -> Self {
        let (trusted, provider) = (Arc::<[_]>::from(trusted), provider());
        let verifier = Arc::new(Verifier::new(trusted.clone(), provider.clone()));
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.expect("ring has both versions").dangerous().with_custom_certificate_verifier(verifier);
        Self { config: Arc::new(builder.with_no_client_auth()), trusted }
    }

    pub(crate) fn config(&self) -> ClientConfig {
        ClientConfig::clone(&self.config)
    }

    /// The trusted certificates, as a file for [`trusting`](Self::trusting). It holds no key.
    pub fn to_pem(&self) -> String {
        let entry = |der| format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64.encode(der));
        self.trusted.iter().map(entry).collect()
    }
}

impl ServerTls {
    /// Reads PEM files. Other nodes are trusted if they show the same certificate, or one that `ca` vouches for.
    pub fn load(certificate: &Path, key: &Path, ca: Option<&Path>) -> Result<Self> {
        let chain = certificates(certificate)?;
        // Only the node's own: the rest of a chain may be a public authority's, which signs for anyone.
        let trusted = [chain[..1].to_vec(), ca.map_or(Ok(Vec::new()), certificates)?].concat();
        let private = PrivateKeyDer::from_pem_slice(&std::fs::read(key).about(key.display())?);
        let private =
            private.map_err(|_| Error::illegal("it holds no unencrypted key in PEM form")).about(key.display())?;
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let config = builder.and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private));
        let config = config.map_err(|cause| {
            Error::illegal(format!("cannot use {} with {}: {cause}", certificate.display(), key.display()))
        })?;
        Ok(Self { acceptor: Arc::new(config).into(), client: Tls::new(trusted) })
    }

    pub(crate) async fn accept(&self, stream: TcpStream) -> Result<server::TlsStream<TcpStream>> {
        Ok(self.acceptor.accept(stream).await?)
    }
}

/// `stream` itself, or with `tls` a socket whose bytes reach the server at `address` encrypted.
pub(crate) async fn secure(stream: TcpStream, address: &str, tls: Option<&Tls>) -> Result<TcpStream> {
    let Some(tls) = tls else { return Ok(stream) };
    let failed = |cause: &dyn fmt::Display| Error::new(ErrorKind::Unreachable, format!("TLS failed: {cause}"));
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
    let name = ServerName::try_from(host.to_owned()).map_err(|cause| failed(&cause))?;
    let handshake = Box::pin(TlsConnector::from(tls.config.clone()).connect(name, stream));
    let stream = tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake).await.map_err(|_| failed(&"no answer"))?;
    let (plain, carrier) = bridge(stream.map_err(|cause| match cause.kind() {
        std::io::ErrorKind::InvalidData => failed(&cause),
        _ => failed(&"the server hung up, as one without --tls-cert does"),
    })?)?;
    tokio::spawn(carrier);
    Ok(plain)
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Tls(..)")
    }
}

impl fmt::Debug for ServerTls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ServerTls(..)")
    }
}
