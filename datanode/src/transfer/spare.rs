//! Connections to other datanodes that a pipeline has finished with. Setting one up costs more than a small block does.

use std::collections::VecDeque;
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::PollFlags;

use super::socket;

/// Too short for a machine to vanish and come back unnoticed.
const LIFETIME: Duration = Duration::from_secs(3);
const MAX_SPARE: usize = 64;

/// Oldest first.
#[derive(Default)]
pub struct Spare(Mutex<VecDeque<(SocketAddr, Instant, Arc<TcpStream>)>>);

impl Spare {
    pub fn keep(&self, address: SocketAddr, socket: Arc<TcpStream>) {
        let mut spare = self.0.lock();
        if spare.len() == MAX_SPARE {
            spare.pop_front();
        }
        spare.push_back((address, Instant::now(), socket));
    }

    /// One that the other end has not closed.
    pub fn take(&self, address: SocketAddr) -> Option<Arc<TcpStream>> {
        let mut spare = self.0.lock();
        while spare.pop_front_if(|(_, since, _)| since.elapsed() > LIFETIME).is_some() {}
        let newest = spare.iter().rposition(|(to, ..)| *to == address)?;
        let (.., socket) = spare.remove(newest)?;
        drop(spare);
        socket::wait([(&socket, PollFlags::IN)], Instant::now()).is_ok_and(|[it]| it.is_empty()).then_some(socket)
    }
}
