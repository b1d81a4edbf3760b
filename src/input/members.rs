//! Compressed files that can be entered in the middle: bgzf, bzip2 and many-frame zstd.
//!
//! bgzf and zstd are cut where a member seems to start. The split before the cut must then decode
//! to exactly that byte, which proves the guess. bzip2 is cut anywhere, and a block belongs to the
//! split in which it starts.

use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::Arc;

use bstr::ByteSlice;

use super::source::{Metered, Progress};
use super::window::Window;
use super::{Split, bgzf};
use crate::format::codec::Bzip2Blocks;
use crate::job::Codec;

/// A zstd file whose first frame is longer than this is not searched for more.
const MAX_FIRST_FRAME: u64 = 8 << 20;

/// How much of a supposed zstd frame is decoded before a cut is made there.
const TRIAL_BYTES: usize = 256 << 10;

const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// Whether `file` has more places than its start at which decoding can begin.
pub(super) fn is_divisible(file: &Split, codec: Codec) -> io::Result<bool> {
    Ok(match codec {
        Codec::Bzip2 => true,
        Codec::Gzip => find_member(file, codec, 0..1)?.is_some(),
        Codec::Zstd => match find_member(file, codec, 0..64)? {
            Some(first) => find_member(file, codec, first + 1..MAX_FIRST_FRAME)?.is_some(),
            None => false,
        },
        _ => false,
    })
}

/// The first offset in `range` at which a divisible file can be cut.
pub(super) fn find_member(
    file: &Split,
    codec: Codec,
    range: Range<u64>,
) -> io::Result<Option<u64>> {
    let (magic, needed) = match codec {
        Codec::Gzip => (bgzf::MAGIC, bgzf::HEADER_BYTES),
        Codec::Zstd => (ZSTD_MAGIC, TRIAL_BYTES),
        _ => return Ok(Some(range.start)),
    };
    let end = file.stamp.size.min(range.end.saturating_add(needed as u64));
    let mut window = Window::stream(file.read(range.start..end)?, end - range.start);
    let mut position = range.start;
    while position < range.end && window.peek(magic.len())?.len() == magic.len() {
        let step = match window.held().find(magic) {
            Some(0) if starts_member(codec, window.peek(needed)?) => return Ok(Some(position)),
            Some(at) => at.max(1),
            None => window.held().len() + 1 - magic.len(),
        };
        window.consume(step);
        position += step as u64;
    }
    Ok(None)
}

fn starts_member(codec: Codec, stored: &[u8]) -> bool {
    match codec {
        Codec::Gzip => bgzf::starts_block(stored),
        _ => codec.decoder(stored).and_then(|mut text| text.read(&mut [0])).is_ok(),
    }
}

/// Decodes a split, notes how long it turned out, and goes on with the rest of its file.
pub(super) struct Members {
    split: Split,
    codec: Codec,
    progress: Arc<Progress>,
    decoder: Box<dyn Read + Send>,
    decoded: u64,
}

impl Members {
    pub(super) fn new(split: &Split, codec: Codec, progress: &Arc<Progress>) -> io::Result<Self> {
        let decoder = decode(split, codec, split.start..split.end(), progress)?;
        Ok(Self { split: split.clone(), codec, progress: progress.clone(), decoder, decoded: 0 })
    }
}

fn decode(
    file: &Split,
    codec: Codec,
    range: Range<u64>,
    progress: &Arc<Progress>,
) -> io::Result<Box<dyn Read + Send>> {
    let stored = |end| {
        let mut stored = file.read(range.start..end)?;
        if codec == Codec::Gzip && end == file.stamp.size {
            stored = Box::new(bgzf::Complete::new(stored));
        }
        let stored = Window::stream(stored, u64::MAX);
        io::Result::Ok(Metered { stored, progress: progress.clone() })
    };
    match codec {
        Codec::Bzip2 => Ok(Box::new(Bzip2Blocks::new(stored(file.stamp.size)?, range))),
        _ => codec.decoder(stored(range.end)?),
    }
}

impl Read for Members {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.decoded += count as u64;
        let rest = self.split.end()..self.split.stamp.size;
        if count > 0 || rest.is_empty() || self.progress.limit.set(self.decoded).is_err() {
            return Ok(count);
        }
        self.decoder = decode(&self.split, self.codec, rest, &self.progress)?;
        self.decoder.read(buffer)
    }
}
