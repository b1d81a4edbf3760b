//! The two directions of a channel. Only [`Outflow::finish`] ends the other side's reading without
//! an error, so bytes that were cut short never pass for the whole.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use crossbeam_channel::Receiver;

use super::link::{Frame, Link, MAX_FRAME, WINDOW, severed};
use super::{Fault, FaultKind};

/// A two-way byte stream within a [`Link`].
pub struct Channel {
    /// What the other end writes.
    pub inflow: Inflow,
    /// What the other end reads.
    pub outflow: Outflow,
}

impl Read for Channel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inflow.read(buffer)
    }
}

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.outflow.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The reading half of a channel. Dropping it makes the other end's writes fail.
pub struct Inflow {
    link: Link,
    id: u32,
    frames: Receiver<(Frame, Vec<u8>)>,
    bytes: Vec<u8>,
    position: usize,
    /// Bytes taken since the sender was last told.
    uncredited: usize,
    ended: bool,
}

impl Inflow {
    pub(super) fn new(link: Link, id: u32, frames: Receiver<(Frame, Vec<u8>)>) -> Self {
        Self { link, id, frames, bytes: Vec::new(), position: 0, uncredited: 0, ended: false }
    }

    /// Passes everything on, the ending included.
    pub fn forward(mut self, mut outflow: Outflow) {
        let copied = self.copy_to(&mut outflow);
        outflow.conclude(copied);
    }

    /// Writes everything that arrives, a frame at a time.
    pub fn copy_to(&mut self, writer: &mut dyn Write) -> io::Result<()> {
        while let bytes @ [_, ..] = self.fill_buf()? {
            writer.write_all(bytes)?;
            self.position = self.bytes.len();
        }
        Ok(())
    }
}

impl BufRead for Inflow {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.position == self.bytes.len() && !self.ended {
            match self.frames.recv().map_err(|_| severed())? {
                (Frame::Data, bytes) => {
                    self.uncredited += bytes.len();
                    (self.bytes, self.position) = (bytes, 0);
                }
                (Frame::End, _) => self.ended = true,
                (_, why) => {
                    return Err(postcard::from_bytes::<Fault>(&why).map_or(severed(), Fault::into));
                }
            }
            if self.uncredited >= WINDOW / 4 {
                let amount = std::mem::take(&mut self.uncredited) as u32;
                self.link.write_frame(self.id, Frame::Credit, &amount.to_be_bytes())?;
            }
        }
        Ok(&self.bytes[self.position..])
    }

    fn consume(&mut self, amount: usize) {
        self.position += amount;
    }
}

impl Read for Inflow {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl Drop for Inflow {
    fn drop(&mut self) {
        if self.link.forget_inflow(self.id) {
            let _ = self.link.write_frame(self.id, Frame::Refuse, &[]);
        }
    }
}

/// The writing half of a channel. It has no buffer: each write is a frame.
pub struct Outflow {
    link: Link,
    id: u32,
    credits: Receiver<usize>,
    allowance: usize,
    /// What the other end is told when this is dropped; `None` is a clean end.
    fault: Option<Fault>,
}

impl Outflow {
    pub(super) fn new(link: Link, id: u32, credits: Receiver<usize>) -> Self {
        let fault = Fault { kind: FaultKind::Other, message: "the other end gave up".into() };
        Self { link, id, credits, allowance: WINDOW, fault: Some(fault) }
    }

    /// Says that everything has been written.
    pub fn finish(mut self) {
        self.fault = None;
    }

    /// Finishes, or makes the other end's read fail with the error.
    pub fn conclude(mut self, result: Result<(), impl Into<Fault>>) {
        self.fault = result.err().map(Into::into);
    }

    /// Writes all that `reader` has, in full frames.
    pub fn copy_from(&mut self, reader: impl Read) -> io::Result<()> {
        io::copy(&mut io::BufReader::with_capacity(MAX_FRAME, reader), self).map(drop)
    }
}

impl Write for Outflow {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        while self.allowance == 0 {
            let gone = || io::Error::new(ErrorKind::ConnectionReset, "the other end hung up");
            self.allowance += self.credits.recv().map_err(|_| gone())?;
        }
        let count = bytes.len().min(self.allowance).min(MAX_FRAME);
        self.link.write_frame(self.id, Frame::Data, &bytes[..count])?;
        self.allowance -= count;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Outflow {
    fn drop(&mut self) {
        self.link.forget_outflow(self.id);
        let Some(mut fault) = self.fault.take() else {
            let _ = self.link.write_frame(self.id, Frame::End, &[]);
            return;
        };
        fault.message.truncate(fault.message.floor_char_boundary(MAX_FRAME / 2));
        let why = postcard::to_stdvec(&fault).unwrap_or_default();
        let _ = self.link.write_frame(self.id, Frame::Abort, &why);
    }
}
