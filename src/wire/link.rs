//! Many channels over one byte stream.
//!
//! A frame is a `u32` channel, a kind byte, a `u32` length and that many bytes. One thread reads
//! frames and queues their bytes for each channel's [`Inflow`]. It never waits for a consumer,
//! since a sender may have only [`WINDOW`] unread bytes under way; so no channel holds up another.

use std::collections::HashMap;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;

use byteorder::{BigEndian, ReadBytesExt};
use crossbeam_channel::{Receiver, Sender, unbounded};

use super::channel::{Channel, Inflow, Outflow};
use super::lock;

/// The unread bytes that a channel may have under way.
pub(super) const WINDOW: usize = 1 << 20;
/// The most bytes in a frame.
pub(super) const MAX_FRAME: usize = 128 << 10;

/// Which end of a stream a link is on. The two ends must differ.
#[derive(Clone, Copy, Debug)]
pub enum Side {
    /// The process that started the other.
    Driver,
    /// The process that was started.
    Agent,
}

#[derive(Clone, Copy)]
pub(super) enum Frame {
    /// A new channel.
    Open,
    /// Bytes.
    Data,
    /// The sender has sent all its bytes.
    End,
    /// The sender gave up, with a `Fault`.
    Abort,
    /// The receiver has read this many more bytes, as a `u32`.
    Credit,
    /// The receiver has gone.
    Refuse,
}

const FRAMES: [Frame; 6] =
    [Frame::Open, Frame::Data, Frame::End, Frame::Abort, Frame::Credit, Frame::Refuse];

/// One end of a byte stream that carries channels.
#[derive(Clone)]
pub struct Link(Arc<Shared>);

struct Shared {
    writer: Mutex<Box<dyn Write + Send>>,
    /// `None` once the stream has ended, which disconnects every queue.
    routes: Mutex<Option<Routes>>,
    next_channel: AtomicU32,
}

#[derive(Default)]
struct Routes {
    inflows: HashMap<u32, Sender<(Frame, Vec<u8>)>>,
    credits: HashMap<u32, Sender<usize>>,
}

impl Link {
    /// Starts reading frames. The channels that the other end opens arrive in the receiver, which
    /// is disconnected when the stream ends.
    pub fn new(
        reader: impl Read + Send + 'static,
        writer: impl Write + Send + 'static,
        side: Side,
    ) -> (Self, Receiver<Channel>) {
        let link = Self(Arc::new(Shared {
            writer: Mutex::new(Box::new(writer)),
            routes: Mutex::new(Some(Routes::default())),
            next_channel: AtomicU32::new(side as u32),
        }));
        let (accept, incoming) = unbounded();
        let router = link.clone();
        thread::spawn(move || {
            let mut reader = BufReader::new(reader);
            while router.route_frame(&mut reader, &accept).is_ok() {}
            router.sever();
        });
        (link, incoming)
    }

    /// Opens a channel.
    pub fn open(&self) -> io::Result<Channel> {
        let id = self.0.next_channel.fetch_add(2, Relaxed);
        let channel = self.register(id)?;
        self.write_frame(id, Frame::Open, &[])?;
        Ok(channel)
    }

    /// Whether the stream has ended.
    pub fn is_severed(&self) -> bool {
        lock(&self.0.routes).is_none()
    }

    /// Makes every channel fail, except for a write that is already blocked on the stream.
    pub fn sever(&self) {
        lock(&self.0.routes).take();
    }

    /// Severs the link and drops its writer, once no write is blocked.
    pub fn close(&self) {
        self.sever();
        *lock(&self.0.writer) = Box::new(io::sink());
    }

    fn register(&self, id: u32) -> io::Result<Channel> {
        let ((deliver, frames), (grant, credits)) = (unbounded(), unbounded());
        let mut routes = lock(&self.0.routes);
        let routes = routes.as_mut().ok_or_else(severed)?;
        routes.inflows.insert(id, deliver);
        routes.credits.insert(id, grant);
        let inflow = Inflow::new(self.clone(), id, frames);
        Ok(Channel { inflow, outflow: Outflow::new(self.clone(), id, credits) })
    }

    /// Stops queueing frames for an inflow, and returns whether its sender expects to go on.
    pub(super) fn forget_inflow(&self, id: u32) -> bool {
        lock(&self.0.routes).as_mut().and_then(|routes| routes.inflows.remove(&id)).is_some()
    }

    pub(super) fn forget_outflow(&self, id: u32) {
        lock(&self.0.routes).as_mut().and_then(|routes| routes.credits.remove(&id));
    }

    pub(super) fn write_frame(&self, id: u32, frame: Frame, bytes: &[u8]) -> io::Result<()> {
        if self.is_severed() {
            return Err(severed());
        }
        let length = bytes.len() as u32;
        let whole = [&id.to_be_bytes()[..], &[frame as u8], &length.to_be_bytes(), bytes].concat();
        let mut writer = lock(&self.0.writer);
        writer.write_all(&whole).and_then(|()| writer.flush()).map_err(|_| severed())
    }

    fn route_frame(&self, reader: &mut impl Read, accept: &Sender<Channel>) -> io::Result<()> {
        let id = reader.read_u32::<BigEndian>()?;
        let frame = *FRAMES.get(usize::from(reader.read_u8()?)).ok_or(ErrorKind::InvalidData)?;
        let length = reader.read_u32::<BigEndian>()? as usize;
        if length > MAX_FRAME {
            return Err(ErrorKind::InvalidData.into());
        }
        let mut bytes = vec![0; length];
        reader.read_exact(&mut bytes)?;
        if let Frame::Open = frame {
            if let Err(unwanted) = accept.send(self.register(id)?) {
                // Dropping a channel writes to the stream, which this thread must not wait for.
                thread::spawn(move || drop(unwanted));
            }
            return Ok(());
        }
        let mut routes = lock(&self.0.routes);
        let Routes { inflows, credits } = routes.as_mut().ok_or_else(severed)?;
        match frame {
            Frame::Open => {}
            Frame::Data => drop(inflows.get(&id).map(|inflow| inflow.send((frame, bytes)))),
            Frame::End | Frame::Abort => {
                inflows.remove(&id).map(|inflow| inflow.send((frame, bytes)));
            }
            Frame::Credit => {
                let amount = bytes.as_slice().read_u32::<BigEndian>()? as usize;
                credits.get(&id).map(|outflow| outflow.send(amount));
            }
            Frame::Refuse => drop(credits.remove(&id)),
        }
        Ok(())
    }
}

pub(super) fn severed() -> io::Error {
    io::Error::new(ErrorKind::ConnectionAborted, "the connection was lost")
}
