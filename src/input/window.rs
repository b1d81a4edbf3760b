//! A window that slides over bytes, mapped or streamed.

use std::fs::File;
use std::io::{self, BufRead, ErrorKind, Read};
use std::path::Path;

use super::BATCH_BYTES;
use super::mapping::{ALIGNMENT, Mapping};
use crate::storage::Stamp;

/// How much of a file is mapped at a time. Address space may be limited too.
const MAPPED_BYTES: u64 = 32 << 20;

/// How many mapped bytes are released at a time.
const RELEASED_BYTES: usize = 1 << 20;

/// The bytes that have been fetched and not yet consumed.
pub(super) struct Window<'a> {
    backing: Backing<'a>,
    start: usize,
    end: usize,
}

enum Backing<'a> {
    Mapped(MappedFile),
    Stream { reader: Option<Box<dyn Read + Send + 'a>>, buffer: Vec<u8>, usual_len: usize },
}

struct MappedFile {
    file: File,
    stamp: Stamp,
    mapping: Mapping,
    /// Where in the file the mapping starts.
    offset: u64,
    released: usize,
}

impl<'a> Window<'a> {
    /// An empty window on a stream of about `expected` bytes.
    pub(super) fn stream(reader: Box<dyn Read + Send + 'a>, expected: u64) -> Self {
        let usual_len = expected.saturating_add(1).min(BATCH_BYTES as u64) as usize;
        let backing = Backing::Stream { reader: Some(reader), buffer: Vec::new(), usual_len };
        Self { backing, start: 0, end: 0 }
    }

    /// An empty window at `position`, which is inside the file.
    pub(super) fn mapped(path: &Path, stamp: Stamp, position: u64) -> io::Result<Self> {
        let file = File::open(path)?;
        let (mapping, offset) = map_around(&file, stamp, position, 0)?;
        let start = (position - offset) as usize;
        let backing = Backing::Mapped(MappedFile { file, stamp, mapping, offset, released: 0 });
        Ok(Self { backing, start, end: start })
    }

    pub(super) fn is_mapped(&self) -> bool {
        matches!(self.backing, Backing::Mapped(_))
    }

    #[inline]
    pub(super) fn held(&self) -> &[u8] {
        match &self.backing {
            Backing::Mapped(file) => &file.mapping.bytes()[self.start..self.end],
            Backing::Stream { buffer, .. } => &buffer[self.start..self.end],
        }
    }

    /// Adds bytes, or returns false at the end.
    ///
    /// A long window grows by half, so that searching it again after each call stays linear.
    pub(super) fn fill(&mut self) -> io::Result<bool> {
        self.verify()?;
        let held = self.end - self.start;
        let is_long = held > BATCH_BYTES / 2;
        let wanted = if is_long { held + (held / 2).max(BATCH_BYTES) } else { BATCH_BYTES };
        match &mut self.backing {
            Backing::Mapped(file) => {
                self.start = file.advance(self.start, wanted)?;
                self.end = (self.start + wanted).min(file.mapping.bytes().len());
            }
            Backing::Stream { reader, buffer, usual_len } => {
                buffer.copy_within(self.start..self.end, 0);
                (self.start, self.end) = (0, held);
                buffer.resize(if is_long || held >= *usual_len { wanted } else { *usual_len }, 0);
                buffer.shrink_to(4 * wanted);
                while let Some(stream) = reader
                    && (self.end == held || (is_long && self.end < buffer.len()))
                {
                    match stream.read(&mut buffer[self.end..]) {
                        Ok(0) => *reader = None,
                        Ok(count) => self.end += count,
                        Err(error) if error.kind() == ErrorKind::Interrupted => {}
                        Err(error) => return Err(error),
                    }
                }
            }
        }
        Ok(self.end - self.start > held)
    }

    /// The first `len` bytes, or all if there are fewer.
    pub(super) fn peek(&mut self, len: usize) -> io::Result<&[u8]> {
        while self.held().len() < len && self.fill()? {}
        Ok(&self.held()[..len.min(self.end - self.start)])
    }

    /// Fails unless all bytes seen so far were those of the planned version of the file. Streams
    /// check that as they are read.
    pub(super) fn verify(&self) -> io::Result<()> {
        let Backing::Mapped(mapped) = &self.backing else { return Ok(()) };
        mapped.stamp.verify(Stamp::from(&mapped.file.metadata()?))?;
        if mapped.mapping.faulted() {
            return Err(io::Error::other("part of the file could not be read from its disk"));
        }
        Ok(())
    }
}

impl MappedFile {
    /// Lets go of what lies before `start` and maps `wanted` bytes from there, as far as the file
    /// goes. Returns where `start` is now.
    fn advance(&mut self, start: usize, wanted: usize) -> io::Result<usize> {
        let mapped = self.mapping.bytes().len();
        if start + wanted > mapped && self.offset + (mapped as u64) < self.stamp.size {
            let position = self.offset + start as u64;
            (self.mapping, self.offset) = map_around(&self.file, self.stamp, position, wanted)?;
            self.released = 0;
            return Ok((position - self.offset) as usize);
        }
        let passed = start / RELEASED_BYTES * RELEASED_BYTES;
        if passed > self.released {
            self.mapping.release(self.released..passed)?;
            self.released = passed;
        }
        Ok(start)
    }
}

fn map_around(file: &File, stamp: Stamp, position: u64, len: usize) -> io::Result<(Mapping, u64)> {
    let offset = position / ALIGNMENT * ALIGNMENT;
    let end = stamp.size.min(position + len as u64 + MAPPED_BYTES);
    Ok((Mapping::new(file, offset, (end - offset) as usize)?, offset))
}

impl Read for Window<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl BufRead for Window<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.start == self.end {
            self.fill()?;
        }
        Ok(self.held())
    }

    fn consume(&mut self, count: usize) {
        self.start += count;
    }
}
