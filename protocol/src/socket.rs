//! How every TCP connection is set up, and how bytes are held back on one.

use std::os::fd::AsFd;

use rustix::io::retry_on_intr;
use rustix::net::{SendFlags, SocketAddrAny, getpeername, getsockname, sockopt};

use crate::Result;

/// Readies a new connection.
pub fn tune(socket: impl AsFd) -> Result<()> {
    sockopt::set_tcp_nodelay(&socket, true)?;
    if stays_on_this_machine(&socket) {
        // There is no network to share, and BBR, where it is the default, paces such a connection to half its speed.
        // Reno is the one that every kernel has and lets anyone choose.
        let _ = sockopt::set_tcp_congestion(&socket, "reno");
    }
    Ok(())
}

/// Whether both ends of a connection have the same address.
pub fn stays_on_this_machine(socket: impl AsFd) -> bool {
    let ip = |end: SocketAddrAny| std::net::SocketAddr::try_from(end).ok().map(|end| end.ip());
    getpeername(&socket)
        .ok()
        .flatten()
        .and_then(ip)
        .is_some_and(|peer| getsockname(&socket).ok().and_then(ip) == Some(peer))
}

/// Sends all of `bytes`, and has the kernel hold them back for a moment, to leave with what follows.
pub fn send_more(socket: impl AsFd, mut bytes: &[u8]) -> Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[retry_on_intr(|| rustix::net::send(&socket, bytes, SendFlags::MORE | SendFlags::NOSIGNAL))?..];
    }
    Ok(())
}
