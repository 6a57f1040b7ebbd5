//! The addresses that a node gives out.

use std::net::{IpAddr, SocketAddr, UdpSocket};

use anyhow::{Result, bail};
use dfs_protocol::{Context, resolve};

/// The `HOST:PORT` that a node gives out. Without `advertised`, one that listens on every interface names the one that
/// leads to `towards`, or else its first that is not loopback.
pub fn public_address(advertised: Option<&str>, bound: SocketAddr, towards: Option<&str>) -> Result<String> {
    if let Some(address) = advertised {
        let Some((host, Ok(port))) = address.rsplit_once(':').map(|(host, port)| (host, port.parse::<u16>())) else {
            bail!("--advertise takes HOST:PORT, not {address}");
        };
        if host.is_empty() || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_unspecified()) {
            bail!("--advertise takes an address that others can dial, not {address}");
        }
        return Ok(format!("{host}:{}", if port == 0 { bound.port() } else { port }));
    }
    let candidates = addresses_of(bound)?;
    let routed = towards.and_then(route_to).filter(|ip| candidates.contains(ip));
    let ip = routed.into_iter().chain(candidates).min_by_key(IpAddr::is_loopback).unwrap_or(bound.ip());
    Ok(SocketAddr::new(ip, bound.port()).to_string())
}

/// The first of a node's addresses that other machines can reach, or else its first.
pub fn widest(bound: &[SocketAddr]) -> SocketAddr {
    *bound.iter().min_by_key(|address| address.ip().is_loopback()).expect("a node listens somewhere")
}

/// Every `HOST:PORT` by which a client may dial these sockets.
pub fn names_of(bound: &[SocketAddr]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for socket in bound {
        for ip in addresses_of(*socket)? {
            names.push(SocketAddr::new(ip, socket.port()).to_string());
            let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
            names.push(format!("{}:{}", if ip.is_loopback() { "localhost" } else { &machine }, socket.port()));
        }
    }
    Ok(names)
}

/// This machine's addresses that a socket answers on, IPv4 first.
fn addresses_of(socket: SocketAddr) -> Result<Vec<IpAddr>> {
    if !socket.ip().is_unspecified() {
        return Ok(vec![socket.ip()]);
    }
    let interfaces = if_addrs::get_if_addrs().about("cannot list this machine's addresses")?;
    let mut ips: Vec<_> = interfaces.iter().map(|it| it.ip()).filter(|ip| ip.is_ipv4() || socket.is_ipv6()).collect();
    ips.sort_by_key(IpAddr::is_ipv6);
    Ok(ips)
}

/// Connecting a UDP socket picks the route and sends nothing.
fn route_to(address: &str) -> Option<IpAddr> {
    let address = resolve(address).ok()?;
    let socket = UdpSocket::bind(if address.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).ok()?;
    socket.connect(address).and_then(|()| socket.local_addr()).ok().map(|local| local.ip())
}
