//! Reading frames from the body of a segment.

use anyhow::{Result, bail, ensure};

use super::{END_MARKER, Frame, Record};
use crate::format::{Damaged, vint};

/// Where the body of a segment comes from.
pub trait Source: Send {
    /// Appends some more of the body to `buffer`, or nothing if there is no more.
    fn fill(&mut self, buffer: &mut Vec<u8>) -> Result<()>;
}

impl<F: FnMut(&mut Vec<u8>) -> Result<()> + Send> Source for F {
    fn fill(&mut self, buffer: &mut Vec<u8>) -> Result<()> {
        self(buffer)
    }
}

/// Steps through the frames of one segment. It keeps the previous frame too, so that neighbours
/// can be compared without copying keys.
pub struct Reader<'a> {
    source: Box<dyn Source + 'a>,
    buffer: Vec<u8>,
    /// Bytes of the body that came before the buffer.
    discarded: u64,
    /// The body's length, which no frame may pass: lengths alone never make the buffer grow.
    body_len: u64,
    previous: Frame,
    current: Frame,
}

impl<'a> Reader<'a> {
    /// A reader before the first frame of a body that has at most `body_len` bytes.
    pub fn new(source: impl Source + 'a, body_len: u64) -> Self {
        let (previous, current) = Default::default();
        Self {
            source: Box::new(source),
            buffer: Vec::new(),
            discarded: 0,
            body_len,
            previous,
            current,
        }
    }

    /// Moves to the next frame. Returns false, once, at the end marker.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        self.previous = self.current;
        match Frame::at(&self.buffer, self.previous.end) {
            Some(frame) if frame.end <= self.buffer.len() => {
                self.current = frame;
                Ok(true)
            }
            _ => self.refill(),
        }
    }

    #[cold]
    fn refill(&mut self) -> Result<bool> {
        self.discard_before_previous();
        let start = self.previous.end;
        loop {
            let rest = &self.buffer[start..];
            let at_marker = rest.starts_with(&END_MARKER);
            let offset = self.discarded + start as u64;
            match Frame::at(&self.buffer, start) {
                Some(frame) if frame.end <= self.buffer.len() => {
                    self.current = frame;
                    return Ok(true);
                }
                Some(frame) if self.discarded + frame.end as u64 <= self.body_len => {}
                None if at_marker && rest.len() > END_MARKER.len() => {
                    bail!(Damaged(format!(
                        "bytes follow the end marker at byte {offset} of the segment"
                    )))
                }
                None if rest.len() < 2 * vint::MAX_LEN => {}
                _ => bail!(Damaged(format!(
                    "impossible record lengths at byte {offset} of the segment"
                ))),
            }
            let filled = self.buffer.len();
            self.source.fill(&mut self.buffer)?;
            if self.buffer.len() == filled {
                ensure!(
                    at_marker,
                    Damaged(format!("cut off in the record at byte {offset} of the segment"))
                );
                return Ok(false);
            }
        }
    }

    fn discard_before_previous(&mut self) {
        let Frame { start, key, value, end } = self.previous;
        self.buffer.drain(..start);
        self.discarded += start as u64;
        self.previous =
            Frame { start: 0, key: key - start, value: value - start, end: end - start };
        self.current = self.previous;
    }

    /// The bytes that [`buffered`](Self::buffered) frames lie in.
    #[inline(always)]
    pub fn buffer(&self) -> &[u8] {
        &self.buffer
    }

    /// The current frame, and those after it that have been read already.
    #[inline(always)]
    pub fn buffered(&self) -> impl Iterator<Item = Frame> {
        let buffer = &self.buffer[..];
        let after = move |frame: &Frame| {
            Frame::at(buffer, frame.end).filter(|next| next.end <= buffer.len())
        };
        std::iter::successors(Some(self.current), after)
    }

    /// Makes one of the [`buffered`](Self::buffered) frames the current one.
    pub fn skip_to(&mut self, frame: Frame) {
        self.current = frame;
    }

    /// The current record, as two `Text`s.
    #[inline(always)]
    pub fn record(&self) -> Record<'_> {
        self.current.record(&self.buffer)
    }

    /// The current key, as a `Text`.
    #[inline(always)]
    pub fn key(&self) -> &[u8] {
        self.current.key(&self.buffer)
    }

    /// The key before the current one, as a `Text`; empty if there was none.
    #[inline]
    pub fn previous_key(&self) -> &[u8] {
        self.previous.key(&self.buffer)
    }

    /// The current key and value as they are stored, whatever their types.
    #[inline]
    pub fn serialised(&self) -> (&[u8], &[u8]) {
        let Frame { key, value, end, .. } = self.current;
        (&self.buffer[key..value], &self.buffer[value..end])
    }

    /// The whole of the current frame.
    #[inline(always)]
    pub fn frame(&self) -> &[u8] {
        &self.buffer[self.current.start..self.current.end]
    }

    /// Whether the current record is two `Text`s, or one and no value.
    pub fn is_text(&self) -> bool {
        self.current.is_text(&self.buffer)
    }

    /// Where the current frame starts in the body.
    pub fn offset(&self) -> u64 {
        self.discarded + self.current.start as u64
    }
}
