//! The one listener: every port of a node answers Hadoop RPC, data transfer and HTTP, told apart by the first byte.
//! With a certificate, it answers each of them inside TLS too.

mod http;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncBufReadExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::rpc::{self, RpcService};
use crate::{Context, Error, Guard, Peer, Result, socket, tls};

/// The RPC and HTTP connections that a node holds at once. One more is closed at once.
const MAX_CONNECTIONS: usize = 16_384;
const BACKLOG: u32 = 4096;
/// How long a new connection may stay silent.
const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(60);
/// The pause after `accept` fails, which it does until a file descriptor is freed.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// The server of Hadoop's data-transfer protocol.
pub trait TransferService: Send + Sync {
    /// Takes over a connection, in blocking mode and with nothing read from it. Must return at once.
    fn accept(self: Arc<Self>, stream: std::net::TcpStream);
}

/// What a node answers.
#[derive(Clone)]
pub struct Services {
    pub rpc: Arc<dyn RpcService>,
    pub transfer: Option<Arc<dyn TransferService>>,
    pub http: axum::Router,
}

/// A node's bound ports. Connections wait in the kernel until [`serve`](Self::serve) is called.
#[derive(Debug)]
pub struct Listener {
    sockets: Vec<TcpListener>,
    bound: Vec<SocketAddr>,
    guard: Guard,
}

impl Listener {
    /// Binds each `HOST:PORT`. Port 0 takes a free port.
    pub fn bind(addresses: &[impl AsRef<str>], guard: &Guard) -> Result<Self> {
        let sockets = (addresses.iter().map(AsRef::as_ref))
            .map(|address| bind(address).about(format_args!("cannot listen on {address}")))
            .collect::<Result<Vec<_>>>()?;
        match sockets.iter().map(TcpListener::local_addr).collect::<Result<Vec<_>, _>>()? {
            none if none.is_empty() => Err(Error::illegal("no address to listen on")),
            bound => Ok(Self { sockets, bound, guard: guard.clone() }),
        }
    }

    /// Each address, with the port that it got.
    pub fn bound(&self) -> &[SocketAddr] {
        &self.bound
    }

    /// Where this machine dials the first address.
    pub fn address(&self) -> SocketAddr {
        match self.bound[0] {
            SocketAddr::V4(any) if any.ip().is_unspecified() => (Ipv4Addr::LOCALHOST, any.port()).into(),
            SocketAddr::V6(any) if any.ip().is_unspecified() => (Ipv6Addr::LOCALHOST, any.port()).into(),
            address => address,
        }
    }

    /// Answers connections until `shutdown` is cancelled, and then closes them.
    pub async fn serve(&self, services: Services, shutdown: CancellationToken) {
        tracing::debug!("{} serves {:?}", self.address(), services.http);
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let ports = self.sockets.iter().map(async |socket| {
            loop {
                let (stream, from) = match socket.accept().await {
                    Ok(accepted) => accepted,
                    Err(error) => {
                        tracing::warn!("cannot accept a connection: {error}");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                        continue;
                    }
                };
                let Ok(slot) = slots.clone().try_acquire_owned() else {
                    tracing::warn!("refused {from}: this node holds its limit of {MAX_CONNECTIONS} connections");
                    continue;
                };
                let connection = answer(stream, from, services.clone(), self.guard.clone());
                tokio::spawn(shutdown.clone().run_until_cancelled_owned(async move {
                    if let Err(error) = connection.await {
                        tracing::debug!("closed the connection from {from}: {error}");
                    }
                    drop(slot);
                }));
            }
        });
        shutdown.run_until_cancelled(futures_util::future::join_all(ports)).await;
    }
}

/// The address that `HOST:PORT` stands for; an IPv4 one if there is a choice.
pub fn resolve(address: &str) -> Result<SocketAddr> {
    address.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| Error::illegal("the name has no address"))
}

fn bind(address: &str) -> Result<TcpListener> {
    let address = resolve(address)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit this. A peer that vanished would otherwise keep its connection and upload for ever.
    socket.set_keepalive(true)?;
    socket.bind(address)?;
    Ok(socket.listen(BACKLOG)?)
}

async fn answer(stream: TcpStream, from: SocketAddr, services: Services, guard: Guard) -> Result<()> {
    socket::tune(&stream)?;
    let silent = |_| Error::io("it sent nothing");
    let mut first = [0xff];
    timeout(FIRST_BYTE_TIMEOUT, stream.peek(&mut first)).await.map_err(silent)??;
    // A socket on `[::]` shows IPv4 peers in IPv6's clothes.
    let [from, local] = [from, stream.local_addr()?].map(|end| SocketAddr::new(end.ip().to_canonical(), end.port()));
    let peer = |secure| Peer::identify(from, local, secure, guard.clone());
    let (Some(certificate), tls::FIRST_BYTE) = (guard.tls(), first[0]) else {
        return dispatch(first[0], stream, || peer(false), services).await;
    };
    let opening = async {
        let mut stream = certificate.accept(stream).await?;
        Ok::<_, Error>((stream.fill_buf().await?.first().copied().unwrap_or(0xff), stream))
    };
    match timeout(FIRST_BYTE_TIMEOUT, Box::pin(opening)).await.map_err(silent)?? {
        (b'A'..=b'Z', stream) => Box::pin(http::serve(stream, peer(true)?, services.http)).await,
        (first, stream) => {
            let (plain, carrier) = tls::bridge(stream)?;
            let both = async { tokio::join!(dispatch(first, plain, || peer(true), services), carrier).0 };
            Box::pin(both).await
        }
    }
}

async fn dispatch(first: u8, stream: TcpStream, peer: impl Fn() -> Result<Peer>, services: Services) -> Result<()> {
    match (first, services.transfer) {
        // Each op carries a block token, so who owns the socket does not matter.
        (0, Some(transfer)) => {
            let stream = stream.into_std()?;
            stream.set_nonblocking(false)?;
            transfer.accept(stream);
            Ok(())
        }
        (b'h', _) => rpc::serve(stream, peer()?, &*services.rpc).await,
        (b'A'..=b'Z', _) => http::serve(stream, peer()?, services.http).await,
        _ => Err(Error::io("it speaks no protocol that this node knows")),
    }
}
