//! Reading a bzip2 file from the middle.
//!
//! ```text
//! stream = "BZh" level block* END u32:crc padding
//! block  = BLOCK u32:crc bits
//! ```
//!
//! Blocks start at any bit and do not say how long they are, so they are found by their 48-bit
//! markers. Each is then wrapped as a stream of its own, which the library decodes and checks.

use std::io::{self, BufRead, Cursor, Read};
use std::ops::Range;

use bzip2::bufread::BzDecoder;

use crate::job::Codec;

const BLOCK: u64 = 0x3141_5926_5359;
const END: u64 = 0x1772_4538_5090;
const MARKER_BITS: usize = 48;
const CRC_BITS: usize = 32;
const HEADER: &[u8] = b"BZh9";

/// 900,000 symbols of at most 20 bits, and their tables.
const MAX_BLOCK_BYTES: usize = 2_400_000;

/// Decodes the blocks whose markers start in a range of a file.
pub struct Bzip2Blocks<R> {
    stored: R,
    /// The stored bytes from the one in which the current marker starts.
    held: Vec<u8>,
    /// The bytes of the range that are in `held` or still to come.
    left: u64,
    next: Next,
    block: Option<BzDecoder<Cursor<Vec<u8>>>>,
}

/// What `held` starts with.
#[derive(Clone, Copy)]
enum Next {
    Stream,
    Unknown,
    MarkerAt(usize),
    Nothing,
}

impl<R: BufRead> Bzip2Blocks<R> {
    /// `stored` runs from the start of `range` to the end of the file.
    pub fn new(stored: R, range: Range<u64>) -> Self {
        let next = if range.start == 0 { Next::Stream } else { Next::Unknown };
        Self { stored, held: Vec::new(), left: range.end - range.start, next, block: None }
    }

    /// The next block of the range, as a stream.
    fn next_block(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            match self.next {
                Next::Nothing => return Ok(None),
                Next::Stream => {
                    let is_header = self.hold(HEADER.len() + MARKER_BITS / 8)?
                        && self.held.starts_with(b"BZh")
                        && matches!(self.bits(32, MARKER_BITS), BLOCK | END);
                    if !is_header {
                        return Err(Codec::Bzip2.damaged("a stream has no header"));
                    }
                    self.move_to(32);
                }
                Next::Unknown => match self.find_marker(0)? {
                    Some(marker) => self.move_to(marker),
                    None => self.next = Next::Nothing,
                },
                Next::MarkerAt(bit) if self.bits(bit, MARKER_BITS) == END => {
                    let len = (bit + MARKER_BITS + CRC_BITS).div_ceil(8);
                    if !self.hold(len)? {
                        return Err(Codec::Bzip2.damaged("the last checksum is cut short"));
                    }
                    self.discard(len);
                    self.next = if self.hold(1)? { Next::Stream } else { Next::Nothing };
                }
                Next::MarkerAt(bit) => {
                    let end = self.find_marker(bit + MARKER_BITS + CRC_BITS)?;
                    let end = end.ok_or_else(|| Codec::Bzip2.damaged("a block has no end"))?;
                    let stream = self.wrap(bit..end);
                    self.move_to(end);
                    return Ok(Some(stream));
                }
            }
        }
    }

    fn move_to(&mut self, marker: usize) {
        self.discard(marker / 8);
        self.next = if self.left > 0 { Next::MarkerAt(marker % 8) } else { Next::Nothing };
    }

    fn discard(&mut self, count: usize) {
        self.held.drain(..count);
        self.left = self.left.saturating_sub(count as u64);
    }

    /// Returns false if the file ends before `len` bytes are held.
    fn hold(&mut self, len: usize) -> io::Result<bool> {
        while self.held.len() < len {
            let more = self.stored.fill_buf()?;
            let count = more.len();
            if count == 0 {
                return Ok(false);
            }
            self.held.extend_from_slice(more);
            self.stored.consume(count);
        }
        Ok(true)
    }

    /// The first marker that starts at or after the bit `from`.
    fn find_marker(&mut self, from: usize) -> io::Result<Option<usize>> {
        let mut recent = 0_u64;
        for index in from / 8..MAX_BLOCK_BYTES {
            if index >= self.held.len() && !self.hold(index + 1)? {
                return Ok(None);
            }
            recent = recent << 8 | u64::from(self.held[index]);
            for spare in (0..8).rev() {
                let end = 8 * (index + 1) - spare;
                let bits = recent >> spare & ((1 << MARKER_BITS) - 1);
                if matches!(bits, BLOCK | END) && end >= from + MARKER_BITS {
                    return Ok(Some(end - MARKER_BITS));
                }
            }
        }
        Err(Codec::Bzip2.damaged("a block has no end"))
    }

    /// `count` held bits, 56 at most, from the bit `from`.
    fn bits(&self, from: usize, count: usize) -> u64 {
        let bytes = &self.held[from / 8..(from + count).div_ceil(8)];
        let word = bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
        word >> (8 * bytes.len() - from % 8 - count) & ((1 << count) - 1)
    }

    /// A stream of one block, whose checksum is therefore the block's.
    fn wrap(&self, block: Range<usize>) -> Vec<u8> {
        let (whole, odd) = (block.len() / 8, block.len() % 8);
        let mut stream = HEADER.to_vec();
        let pairs = self.held.array_windows().take(whole);
        stream.extend(pairs.map(|&pair| (u16::from_be_bytes(pair) >> (8 - block.start)) as u8));

        let mut tail = u128::from(self.bits(block.end - odd, odd));
        tail = tail << MARKER_BITS | u128::from(END);
        tail = tail << CRC_BITS | u128::from(self.bits(block.start + MARKER_BITS, CRC_BITS));
        let tail_bits = odd + MARKER_BITS + CRC_BITS;
        stream.extend(&(tail << (128 - tail_bits)).to_be_bytes()[..tail_bits.div_ceil(8)]);
        stream
    }
}

impl<R: BufRead> Read for Bzip2Blocks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(block) = &mut self.block {
                let count = block.read(buffer).map_err(|error| Codec::Bzip2.damaged(error))?;
                if count > 0 || buffer.is_empty() {
                    return Ok(count);
                }
            }
            self.block = self.next_block()?.map(|stream| BzDecoder::new(Cursor::new(stream)));
            if self.block.is_none() {
                return Ok(0);
            }
        }
    }
}
