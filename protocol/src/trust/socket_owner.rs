//! Asks Linux which user owns the other end of a loopback connection (`NETLINK_SOCK_DIAG`).

use std::io;
use std::net::{IpAddr, SocketAddr};

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
const IPPROTO_TCP: u8 = 6;
const TCP_LISTEN: u8 = 10;
/// The sizes of `nlmsghdr`, `inet_diag_req_v2` and `inet_diag_msg`.
const HEADER: usize = 16;
const REQUEST: usize = 56;
const REPLY: usize = 72;

/// The uid of the socket at `peer` that is connected to `local`, or `None` if no process holds one.
pub(crate) fn socket_owner(peer: SocketAddr, local: SocketAddr) -> io::Result<Option<u32>> {
    let diag = Some(netlink::SOCK_DIAG);
    let socket = rustix::net::socket_with(AddressFamily::NETLINK, SocketType::DGRAM, SocketFlags::CLOEXEC, diag)?;
    rustix::net::send(&socket, &request(peer, local), SendFlags::empty())?;
    // The kernel answers inside `send`, so this never waits.
    let mut reply = [0; 1024];
    let (len, _) = rustix::net::recv(&socket, &mut reply, RecvFlags::DONTWAIT)?;
    if len < HEADER + REPLY || reply[4..6] != SOCK_DIAG_BY_FAMILY.to_ne_bytes() {
        return Ok(None);
    }
    let message = &reply[HEADER..];
    let word = |at: usize| u32::from_ne_bytes([message[at], message[at + 1], message[at + 2], message[at + 3]]);
    let (state, uid, inode) = (message[1], word(64), word(68));
    // A socket that its process has closed has no inode and shows uid 0, which must not pass for root. And when no
    // connection matches, the kernel offers whichever socket listens on the peer's port.
    Ok((inode != 0 && state != TCP_LISTEN).then_some(uid))
}

fn request(peer: SocketAddr, local: SocketAddr) -> Vec<u8> {
    let family = if peer.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let mut bytes = Vec::with_capacity(HEADER + REQUEST);
    bytes.extend(((HEADER + REQUEST) as u32).to_ne_bytes());
    bytes.extend(SOCK_DIAG_BY_FAMILY.to_ne_bytes());
    bytes.extend(NLM_F_REQUEST.to_ne_bytes());
    bytes.extend([0; 8]); // sequence number and port id
    bytes.extend([family.as_raw() as u8, IPPROTO_TCP, 0, 0]);
    bytes.extend(u32::MAX.to_ne_bytes()); // in any state
    bytes.extend(peer.port().to_be_bytes());
    bytes.extend(local.port().to_be_bytes());
    for address in [peer, local] {
        match address.ip() {
            IpAddr::V4(ip) => bytes.extend(ip.octets().into_iter().chain([0; 12])),
            IpAddr::V6(ip) => bytes.extend(ip.octets()),
        }
    }
    bytes.extend([0; 4]); // on any interface
    bytes.extend([0xff; 8]); // with any cookie
    bytes
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_socket_has_an_owner_only_while_its_process_holds_it() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let local = listener.local_addr().unwrap();
        let client = TcpStream::connect(local).unwrap();
        let (_server, peer) = listener.accept().unwrap();
        assert_eq!(socket_owner(peer, local).unwrap(), Some(uzers::get_effective_uid()));
        drop(client);
        assert_eq!(socket_owner(peer, local).unwrap(), None);
    }

    #[test]
    fn a_listener_on_the_peers_port_is_not_taken_for_the_peer() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        assert_eq!(socket_owner(listener.local_addr().unwrap(), "127.0.0.1:1".parse().unwrap()).unwrap(), None);
    }
}
