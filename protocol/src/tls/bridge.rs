//! Presents a TLS session as a plain socket, so that the code which polls, splices and `sendfile`s has one form.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};

const BUFFER_BYTES: usize = 64 << 10;
/// Room for a packet, so that the two ends of the pair do not wake each other for every record.
const SOCKET_BYTES: usize = 1 << 20;
/// How long the other side is still heard once this one has finished.
const LINGER: Duration = Duration::from_secs(5);

/// One end of a socket pair, and the work that carries bytes between its other end and `session`.
///
/// The end is typed as a `TcpStream` for its users' sake. It has no address and no TCP options.
pub(crate) fn bridge<S: AsyncRead + AsyncWrite>(session: S) -> io::Result<(TcpStream, impl Future<Output = ()>)> {
    let (near, far) = UnixStream::pair()?;
    for end in [&near, &far] {
        rustix::net::sockopt::set_socket_send_buffer_size(end, SOCKET_BYTES)?;
    }
    let near = TcpStream::from_std(OwnedFd::from(near.into_std()?).into())?;
    let (from_session, to_session) = tokio::io::split(session);
    let carrier = async move {
        let (from_socket, to_socket) = far.into_split();
        let (inward, outward) = (carry(from_session, to_socket), carry(from_socket, to_session));
        tokio::pin!(inward, outward);
        tokio::select! {
            () = &mut inward => outward.await,
            () = &mut outward => drop(tokio::time::timeout(LINGER, inward).await),
        }
    };
    Ok((near, carrier))
}

/// Every protocol frames its own messages, so a session that breaks can be passed on as one that ends.
async fn carry(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    while let Ok(1..) = from.read_buf(&mut buffer).await {
        if to.write_all(&buffer).await.is_err() || to.flush().await.is_err() {
            break;
        }
        buffer.clear();
    }
    to.shutdown().await.ok();
}
