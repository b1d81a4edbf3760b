//! Fetching from another worker.

use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Address, Peer, Request, Timeouts};
use crate::job::Monitor;
use crate::schedule::WorkerId;
use crate::sort::SegmentInfo;
use crate::wire::{Channel, Fault, Tls, receive, send};

/// How often a silent connection asks whether it is still wanted.
const GLANCE: Duration = Duration::from_millis(200);
/// If this many peers cannot be reached and none can, the network allows no direct way.
const HOPELESS: usize = 3;

/// The holder answered that it cannot give the output.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(Fault);

/// The answer to a [`Request`]. Reading it gives the segments' stored bytes, one after another.
pub struct Delivery {
    /// The segments, in input order.
    pub infos: Vec<SegmentInfo>,
    bytes: Box<dyn Read + Send>,
    broke_off: bool,
}

impl Delivery {
    /// Whether a read has failed or come up empty.
    pub fn broke_off(&self) -> bool {
        self.broke_off
    }
}

impl Read for Delivery {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.bytes.read(buffer);
        self.broke_off |= !matches!(read, Ok(1..));
        read
    }
}

/// Reaches the other workers of a job.
pub struct Client {
    tls: Tls,
    timeouts: Timeouts,
    relay: Box<dyn Fn(WorkerId) -> io::Result<Channel> + Send + Sync>,
    reached_any: AtomicBool,
    unreachable: AtomicUsize,
}

impl Client {
    /// `relay` opens a channel to a worker by way of the driver.
    pub fn new(
        tls: Tls,
        timeouts: Timeouts,
        relay: impl Fn(WorkerId) -> io::Result<Channel> + Send + Sync + 'static,
    ) -> Self {
        let (reached_any, unreachable) = Default::default();
        Self { tls, timeouts, relay: Box::new(relay), reached_any, unreachable }
    }

    /// Asks `peer` directly; once that has failed, always through the driver.
    pub fn fetch(
        &self,
        peer: &Arc<Peer>,
        request: &Request,
        monitor: &Arc<Monitor>,
    ) -> Result<Delivery> {
        let hopeless =
            !self.reached_any.load(Relaxed) && self.unreachable.load(Relaxed) >= HOPELESS;
        if let Some(address) = peer.address().filter(|_| !hopeless) {
            let direct = self.connect(address).and_then(|socket| {
                let (peer, monitor, patience) = (peer.clone(), monitor.clone(), self.timeouts.read);
                let socket = BufReader::with_capacity(128 << 10, socket);
                exchange(self.tls.connect(Watched { socket, peer, monitor, patience })?, request)
            });
            monitor.tick()?;
            if let Ok(answer) = direct {
                self.reached_any.store(true, Relaxed);
                return Ok(answer?);
            }
            self.unreachable.fetch_add(peer.give_up_address().into(), Relaxed);
        }
        Ok(exchange((self.relay)(request.holder)?, request)??)
    }

    fn connect(&self, address: &Address) -> io::Result<TcpStream> {
        let mut addresses = (&*address.host, address.port).to_socket_addrs()?;
        let connect = |address| TcpStream::connect_timeout(&address, self.timeouts.connect).ok();
        let socket = addresses.find_map(connect).ok_or(ErrorKind::HostUnreachable)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(GLANCE))?;
        Ok(socket)
    }
}

fn exchange(
    mut stream: impl Read + Write + Send + 'static,
    request: &Request,
) -> io::Result<Result<Delivery, Refusal>> {
    send(&mut stream, request)?;
    let answer: Result<_, Fault> = receive(&mut stream)?;
    Ok(answer
        .map(|infos| Delivery { infos, bytes: Box::new(stream), broke_off: false })
        .map_err(Refusal))
}

/// A socket that is given up when its peer is lost, its attempt is stopped or it stays silent.
struct Watched {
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
