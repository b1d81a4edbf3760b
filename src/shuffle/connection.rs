//! Direct connections to other workers, and their reuse.

use std::collections::VecDeque;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustls::{ClientConnection, StreamOwned};

use super::{Address, Peer, Timeouts};
use crate::job::Monitor;
use crate::wire::{Tls, lock};

/// How often a silent connection asks whether it is still wanted.
const GLANCE: Duration = Duration::from_millis(200);
/// Each idle connection holds a file here and a thread at its other end.
const MOST_IDLE: usize = 64;

pub(super) type Connection = StreamOwned<ClientConnection, Watched>;

/// Connects on behalf of the attempt that `monitor` watches.
pub(super) fn connect(
    tls: &Tls,
    peer: &Arc<Peer>,
    address: &Address,
    timeouts: Timeouts,
    monitor: &Arc<Monitor>,
) -> io::Result<Connection> {
    let mut addresses = (&*address.host, address.port).to_socket_addrs()?;
    let connect = |address| TcpStream::connect_timeout(&address, timeouts.connect).ok();
    let socket = addresses.find_map(connect).ok_or(ErrorKind::HostUnreachable)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(GLANCE))?;
    let socket = BufReader::with_capacity(64 << 10, socket);
    let (peer, monitor) = (peer.clone(), monitor.clone());
    tls.connect(Watched { socket, peer, monitor, patience: timeouts.read })
}

/// Connections between two fetches, the longest idle first. A large job has very many small
/// segments, and a handshake for each would outweigh them.
#[derive(Clone, Default)]
pub(super) struct Pool(Arc<Mutex<VecDeque<Connection>>>);

impl Pool {
    /// An idle connection to `peer`, who may have closed it meanwhile.
    pub fn take(&self, peer: &Peer, monitor: &Arc<Monitor>) -> Option<Connection> {
        let mut idle = lock(&self.0);
        let latest = idle.iter().rposition(|connection| connection.sock.peer.id == peer.id)?;
        let mut connection = idle.remove(latest)?;
        connection.sock.monitor = monitor.clone();
        Some(connection)
    }

    /// Reads the next `bytes` from a connection, which then comes here.
    pub fn lend(&self, connection: Connection, bytes: u64) -> impl Read + use<> {
        Lent { rest: Some(connection.take(bytes)), pool: self.clone() }
    }
}

struct Lent {
    rest: Option<io::Take<Connection>>,
    pool: Pool,
}

impl Read for Lent {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.rest.as_mut().map_or(Ok(0), |rest| rest.read(buffer))
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let mut idle = lock(&self.pool.0);
        idle.extend(self.rest.take().filter(|rest| rest.limit() == 0).map(io::Take::into_inner));
        if idle.len() > MOST_IDLE {
            idle.pop_front();
        }
    }
}

/// A socket that is given up when its peer is lost, its attempt is stopped or it stays silent.
pub(super) struct Watched {
    socket: BufReader<TcpStream>,
    peer: Arc<Peer>,
    monitor: Arc<Monitor>,
    patience: Duration,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut waiting_since = None;
        loop {
            match self.socket.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
            let waited = waiting_since.get_or_insert_with(Instant::now).elapsed();
            if waited > self.patience || self.peer.is_lost() || self.monitor.is_cancelled() {
                return Err(io::Error::new(ErrorKind::TimedOut, "the host stopped sending"));
            }
        }
    }
}

impl Write for Watched {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
