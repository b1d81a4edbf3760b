//! Blocked gzip, as `bgzip` writes it: small members that say what they are, and an empty last one.

use std::io::{self, Read};

use crate::job::Codec;

/// How a block starts: as a gzip member that has an extra field.
pub(super) const MAGIC: &[u8] = b"\x1f\x8b\x08\x04";

/// How many bytes [`starts_block`] wants to see.
pub(super) const HEADER_BYTES: usize = 16;

pub(super) const LAST_BLOCK: &[u8] =
    b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0\x1b\0\x03\0\0\0\0\0\0\0\0\0";

pub(super) fn starts_block(stored: &[u8]) -> bool {
    stored.starts_with(MAGIC) && stored.get(10..HEADER_BYTES) == Some(b"\x06\0BC\x02\0")
}

/// Passes stored bytes on, and fails unless they end in the last block. A writer that dies leaves
/// whole blocks, which are valid gzip.
pub(super) struct Complete<R> {
    stored: R,
    tail: Vec<u8>,
}

impl<R> Complete<R> {
    pub(super) fn new(stored: R) -> Self {
        Self { stored, tail: Vec::new() }
    }
}

impl<R: Read> Read for Complete<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stored.read(buffer)?;
        self.tail.extend_from_slice(&buffer[count.saturating_sub(LAST_BLOCK.len())..count]);
        self.tail.drain(..self.tail.len().saturating_sub(LAST_BLOCK.len()));
        if count == 0 && !buffer.is_empty() && self.tail != LAST_BLOCK {
            let detail = "bgzip's end marker is missing (if it is whole, pipe it through zcat)";
            return Err(Codec::Gzip.damaged(detail));
        }
        Ok(count)
    }
}
