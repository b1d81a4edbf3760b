//! Fetching from another worker.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use anyhow::Result;

use super::connection::{Connection, Pool, connect};
use super::{Address, Peer, Request, Timeouts};
use crate::job::Monitor;
use crate::schedule::WorkerId;
use crate::sort::SegmentInfo;
use crate::wire::{Channel, Fault, Tls, receive, send};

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
    fn new(infos: Vec<SegmentInfo>, bytes: impl Read + Send + 'static) -> Self {
        Self { infos, bytes: Box::new(bytes), broke_off: false }
    }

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
    pool: Pool,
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
        let (pool, reached_any, unreachable) = Default::default();
        Self { tls, timeouts, relay: Box::new(relay), pool, reached_any, unreachable }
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
            let direct = self.fetch_directly(peer, address, request, monitor);
            monitor.tick()?;
            if let Ok(answer) = direct {
                self.reached_any.store(true, Relaxed);
                return Ok(answer?);
            }
            self.unreachable.fetch_add(peer.give_up_address().into(), Relaxed);
        }
        let mut channel = (self.relay)(request.holder)?;
        Ok(Delivery::new(exchange(&mut channel, request)??, channel))
    }

    fn fetch_directly(
        &self,
        peer: &Arc<Peer>,
        address: &Address,
        request: &Request,
        monitor: &Arc<Monitor>,
    ) -> io::Result<Result<Delivery, Refusal>> {
        let ask = |mut connection: Connection| {
            Ok(exchange(&mut connection, request)?.map(|infos| {
                let bytes = infos.iter().map(|info| info.stored_len).sum();
                Delivery::new(infos, self.pool.lend(connection, bytes))
            }))
        };
        match self.pool.take(peer, monitor).map(ask) {
            Some(answer @ Ok(_)) => answer,
            _ => ask(connect(&self.tls, peer, address, self.timeouts, monitor)?),
        }
    }
}

fn exchange(
    stream: &mut (impl Read + Write),
    request: &Request,
) -> io::Result<Result<Vec<SegmentInfo>, Refusal>> {
    send(stream, request)?;
    Ok(receive::<Result<_, Fault>>(stream)?.map_err(Refusal))
}
