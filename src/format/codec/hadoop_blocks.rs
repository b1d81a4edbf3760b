//! The framing that Hadoop puts around raw Snappy and raw LZ4.
//!
//! ```text
//! stream = block*
//! block  = u32 raw length, then chunks until that length is reached
//! chunk  = u32 stored length, stored bytes
//! ```
//!
//! Integers are big-endian. An empty stream is one block of length 0.

use std::io::{self, BufRead, Read, Write};

use byteorder::{BigEndian, ReadBytesExt, WriteBytesExt};

/// Hadoop's reader has buffers of 256 KiB, which must hold a chunk that did not compress.
const WRITTEN_CHUNK_BYTES: usize = 128 << 10;

/// Far above any buffer size in use; keeps a damaged length from claiming all memory.
const MAX_CHUNK_BYTES: usize = 64 << 20;

/// Neither format can expand a stored byte to more raw ones.
const MAX_EXPANSION: usize = 255;

/// The compression of each chunk.
#[derive(Clone, Copy)]
pub(super) enum Chunks {
    Snappy,
    Lz4,
}

impl Chunks {
    fn compress(self, raw: &[u8]) -> io::Result<Vec<u8>> {
        Ok(match self {
            Self::Snappy => snap::raw::Encoder::new().compress_vec(raw)?,
            Self::Lz4 => lz4_flex::block::compress(raw),
        })
    }

    fn decompress(self, stored: &[u8], raw: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Snappy => Ok(snap::raw::Decoder::new().decompress(stored, raw)?),
            Self::Lz4 => lz4_flex::block::decompress_into(stored, raw).map_err(io::Error::other),
        }
    }
}

/// Writes blocks of one chunk each.
pub(super) struct BlockEncoder {
    chunks: Chunks,
    raw: Vec<u8>,
    started: bool,
    pub(super) stored: Vec<u8>,
}

impl BlockEncoder {
    pub(super) fn new(chunks: Chunks) -> Self {
        Self { chunks, raw: Vec::new(), started: false, stored: Vec::new() }
    }

    pub(super) fn finish(mut self) -> io::Result<Vec<u8>> {
        self.flush()?;
        if !self.started {
            self.stored.write_u32::<BigEndian>(0)?;
        }
        Ok(self.stored)
    }
}

impl Write for BlockEncoder {
    fn write(&mut self, raw: &[u8]) -> io::Result<usize> {
        let count = raw.len().min(WRITTEN_CHUNK_BYTES - self.raw.len());
        self.raw.extend_from_slice(&raw[..count]);
        if self.raw.len() == WRITTEN_CHUNK_BYTES {
            self.flush()?;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.raw.is_empty() {
            let chunk = self.chunks.compress(&self.raw)?;
            self.stored.write_u32::<BigEndian>(self.raw.len() as u32)?;
            self.stored.write_u32::<BigEndian>(chunk.len() as u32)?;
            self.stored.extend_from_slice(&chunk);
            self.raw.clear();
            self.started = true;
        }
        Ok(())
    }
}

/// Reads blocks until the input ends.
pub(super) struct BlockDecoder<R> {
    chunks: Chunks,
    source: R,
    /// Raw bytes that the current block's remaining chunks must hold.
    owed: usize,
    stored: Vec<u8>,
    raw: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> BlockDecoder<R> {
    pub(super) fn new(chunks: Chunks, source: R) -> Self {
        Self { chunks, source, owed: 0, stored: Vec::new(), raw: io::Cursor::default() }
    }

    /// Returns false at the end of the input.
    fn next_chunk(&mut self) -> io::Result<bool> {
        while self.owed == 0 {
            if self.source.fill_buf()?.is_empty() {
                return Ok(false);
            }
            self.owed = self.source.read_u32::<BigEndian>()? as usize;
        }
        let length = self.source.read_u32::<BigEndian>()? as usize;
        if length > MAX_CHUNK_BYTES {
            return Err(io::Error::other(format!("a chunk claims {length} bytes")));
        }
        // The buffer grows only as bytes really arrive.
        self.stored.clear();
        if self.source.by_ref().take(length as u64).read_to_end(&mut self.stored)? < length {
            return Err(io::Error::other("a chunk is cut short"));
        }

        let raw = self.raw.get_mut();
        let room = self.owed.min(length.saturating_mul(MAX_EXPANSION));
        raw.resize(room.min(MAX_CHUNK_BYTES), 0);
        let count = self.chunks.decompress(&self.stored, raw)?;
        raw.truncate(count);
        self.raw.set_position(0);
        self.owed -= count;
        Ok(true)
    }
}

impl<R: BufRead> Read for BlockDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.raw.fill_buf()?.is_empty() && self.next_chunk()? {}
        self.raw.read(buffer)
    }
}
