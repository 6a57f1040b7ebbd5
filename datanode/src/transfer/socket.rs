//! The few things that a transfer does with a socket beyond plain reads and writes.

use std::io::Write;
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use dfs_protocol::proto::BlockOpResponse;
pub use dfs_protocol::socket::{send_more, stays_on_this_machine, tune};
use dfs_protocol::{Result, delimited};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvFlags, SendFlags};

/// How long a peer has to read why it failed.
const LINGER: Duration = Duration::from_secs(3);

pub fn reply(mut socket: &TcpStream, response: &BlockOpResponse) -> Result<()> {
    let mut bytes = Vec::new();
    delimited::write(&mut bytes, response);
    Ok(socket.write_all(&bytes)?)
}

/// Sends as much as fits without waiting, and says how much.
pub fn send_now(socket: &TcpStream, bytes: &[u8]) -> Result<usize> {
    match rustix::net::send(socket, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL) {
        Err(Errno::AGAIN | Errno::INTR) => Ok(0),
        sent => Ok(sent?),
    }
}

/// Waits for the wanted events on the sockets, and gives what happened on each: nothing at all after `deadline`.
pub fn wait<const N: usize>(sockets: [(&TcpStream, PollFlags); N], deadline: Instant) -> Result<[PollFlags; N]> {
    let mut polled = sockets.map(|(socket, wanted)| PollFd::new(socket, wanted));
    retry_on_intr(|| {
        let left = Timespec::try_from(deadline.saturating_duration_since(Instant::now())).ok();
        poll(&mut polled, left.as_ref())
    })?;
    Ok(polled.map(|socket| socket.revents()))
}

/// Discards input until the peer closes. Closing with input unread resets the connection, and the peer would lose the
/// ack that names the bad node and blame this one.
pub fn linger(socket: &TcpStream) {
    let _ = socket.shutdown(Shutdown::Write);
    let (deadline, mut discarded) = (Instant::now() + LINGER, vec![0; 64 << 10]);
    while Instant::now() < deadline
        && wait([(socket, PollFlags::IN)], deadline).is_ok()
        && matches!(rustix::net::recv(socket, &mut discarded[..], RecvFlags::DONTWAIT), Ok((1.., _)))
    {}
}
