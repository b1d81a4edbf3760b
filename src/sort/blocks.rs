//! Reading a segment block by block, each checked against the sidecar before it is used.

use std::io::{ErrorKind, Read};

use anyhow::{Result, bail, ensure};

use super::segment::Seekable;
use super::{Progress, SegmentInfo};
use crate::format::Damaged;
use crate::format::ifile::{END_MARKER, Frame, Source};

/// Gives the frames of a segment's range, and then an end marker.
pub(super) struct BlockSource<'a> {
    /// Dropped after the last block, which closes the file.
    stored: Option<Box<dyn Read + Send>>,
    info: &'a SegmentInfo,
    seekable: &'a Seekable,
    progress: Progress<'a>,
    next: usize,
    /// Blocks before this one have no key past the range.
    first_to_cut: usize,
    compressed: Vec<u8>,
}

impl<'a> BlockSource<'a> {
    pub fn new(
        stored: Box<dyn Read + Send>,
        info: &'a SegmentInfo,
        seekable: &'a Seekable,
        progress: Progress<'a>,
    ) -> Self {
        let first_to_cut =
            info.range.end.as_ref().map_or(usize::MAX, |end| seekable.first_reaching(end));
        let stored = Some(stored);
        Self { stored, info, seekable, progress, next: 0, first_to_cut, compressed: Vec::new() }
    }

    /// Appends the frames of the next block.
    fn read_block(&mut self, stored: &mut dyn Read, buffer: &mut Vec<u8>) -> Result<()> {
        let (start, end) =
            (self.seekable.position(self.next), self.seekable.position(self.next + 1));
        let damaged = |what: &str| {
            Damaged(format!("{what} in bytes {} to {} of the segment", start.stored, end.stored))
        };
        let mut read_exact = |bytes: &mut [u8]| match stored.read_exact(bytes) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => bail!(damaged("cut off")),
            read => Ok(read?),
        };

        let from = buffer.len();
        self.compressed.clear();
        let target = if self.info.codec.is_some() { &mut self.compressed } else { &mut *buffer };
        let target_from = target.len();
        target.reserve_exact((end.stored - start.stored) as usize + END_MARKER.len());
        target.resize(target_from + (end.stored - start.stored) as usize, 0);
        read_exact(&mut target[target_from..])?;
        let mut checksum = crc32fast::Hasher::new_with_initial(start.checksum);
        checksum.update(&target[target_from..]);
        ensure!(checksum.finalize() == end.checksum, damaged("the checksum is wrong"));

        let raw_len = end.raw - start.raw;
        if let Some(codec) = self.info.codec {
            codec.decoder(&self.compressed[..])?.take(raw_len + 1).read_to_end(buffer)?;
        }
        ensure!((buffer.len() - from) as u64 == raw_len, damaged("the length is wrong"));

        self.next += 1;
        if self.seekable.reaches_end && self.next == self.seekable.blocks.ends().len() {
            let mut trailer = [0; 4];
            read_exact(&mut trailer)?;
            ensure!(trailer == end.checksum.to_be_bytes(), damaged("the checksum is wrong"));
            ensure!(buffer[from..].ends_with(&END_MARKER), damaged("no end marker"));
            buffer.truncate(buffer.len() - END_MARKER.len());
        }
        (self.progress)(end.stored - start.stored)
    }

    /// Removes the frames after `from` that are outside the range.
    fn trim(&self, buffer: &mut Vec<u8>, from: usize) {
        let range = &self.info.range;
        let start = first_not_below(buffer, from, &range.start);
        if let Some(end) = range.end.as_ref().filter(|_| self.next > self.first_to_cut) {
            buffer.truncate(first_not_below(buffer, start, end));
        }
        buffer.drain(from..start);
    }
}

impl Source for BlockSource<'_> {
    fn fill(&mut self, buffer: &mut Vec<u8>) -> Result<()> {
        let Some(mut stored) = self.stored.take() else {
            return Ok(());
        };
        let (from, blocks) = (buffer.len(), self.seekable.blocks.ends().len());
        while buffer.len() == from && self.next < blocks {
            self.read_block(&mut stored, buffer)?;
            self.trim(buffer, from);
        }
        if self.next < blocks {
            self.stored = Some(stored);
        } else {
            buffer.extend(END_MARKER);
        }
        Ok(())
    }
}

/// The start of the first frame from `at` on whose key is not less than `key`.
fn first_not_below(frames: &[u8], mut at: usize, key: &[u8]) -> usize {
    while let Some(frame) = Frame::at(frames, at)
        && frame.end <= frames.len()
        && frame.key(frames) < key
    {
        at = frame.end;
    }
    at
}
