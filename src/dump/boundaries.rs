//! What a map output does not say of itself: its codec and, with no index, its segments.
//!
//! Hadoop writes a spill's index to disk only when it is too large to keep in memory.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;

use anyhow::{Result, ensure};

use super::source::Source;
use crate::format::ifile::{CHECKSUM_LEN, END_MARKER, SEGMENT_CODECS};
use crate::format::index::Entry;
use crate::job::{Codec, MAX_PARTITIONS};

const CHUNK: u64 = 256 << 10;

/// Cuts the file after each checksum of all since the last cut. What remains is a damaged segment.
/// The raw lengths are those of a file with no codec.
pub fn find_segments(source: &Source) -> Result<Vec<Entry>> {
    let file = File::open(&source.path)?;
    let (mut ends, mut checksum) = (vec![0], crc32fast::Hasher::new());
    let (mut chunk, mut first_byte) = (Vec::new(), None);
    // The checksum covers the current segment up to here.
    let mut summed = 0;
    for start in (0..source.len).step_by(CHUNK as usize) {
        // A chunk comes with an end marker's room before it, and a checksum and a byte after it.
        let from = start.saturating_sub(END_MARKER.len() as u64);
        let end = source.len.min(start + CHUNK);
        chunk.resize((source.len.min(end + CHECKSUM_LEN + 1) - from) as usize, 0);
        file.read_exact_at(&mut chunk, from)?;
        let first_byte = *first_byte.get_or_insert(chunk[0]);
        let index = |offset: u64| (offset - from) as usize;
        for at in start..end {
            let (before, after) = chunk.split_at(index(at));
            let Some((stored, next)) =
                after.split_first_chunk().filter(|_| at > summed || at == start)
            else {
                continue;
            };
            // Compressed segments end in no set way, but all of a file's start alike.
            if at >= summed
                && (before.ends_with(&END_MARKER)
                    || next.first().is_none_or(|it| *it == first_byte))
            {
                checksum.update(&before[index(summed)..]);
                summed = at;
                if ends.last() != Some(&at) && checksum.clone().finalize().to_be_bytes() == *stored
                {
                    checksum.reset();
                    summed += CHECKSUM_LEN;
                    ends.push(summed);
                }
            }
        }
        if summed < end {
            checksum.update(&chunk[index(summed)..index(end)]);
            summed = end;
        }
        ensure!(ends.len() <= MAX_PARTITIONS as usize + 1, "more than {MAX_PARTITIONS} segments");
    }
    ends.extend((ends.len() == 1 || ends.last() != Some(&source.len)).then_some(source.len));
    let entry = |ends: &[u64]| {
        let (offset, stored_len) = (ends[0], ends[1] - ends[0]);
        Entry { offset, raw_len: stored_len.saturating_sub(CHECKSUM_LEN), stored_len }
    };
    Ok(ends.windows(2).map(entry).collect())
}

/// The codec that reads the start of one of the first segments or, if all of those are damaged,
/// the one that gets furthest.
pub fn find_codec(source: &Source, entries: &[Entry]) -> Option<Codec> {
    const SEGMENTS: usize = 4;
    let trials = entries.iter().take(SEGMENTS).flat_map(|&entry| {
        SEGMENT_CODECS.map(|codec| {
            let (len, is_whole) = decoded_len(source, entry, codec, CHUNK);
            ((is_whole, len), codec)
        })
    });
    let ((is_whole, len), codec) = trials.max_by_key(|&(outcome, _)| outcome)?;
    // Records that are not compressed pass for a few bytes of zlib now and then.
    let looks_plain = entries.iter().all(|it| it.stored_len == it.raw_len + CHECKSUM_LEN);
    (len > 0 && (is_whole || !looks_plain || len > 1000)).then_some(codec)
}

/// How many bytes, up to `limit`, a segment expands to, and whether no damage stopped it.
pub fn decoded_len(source: &Source, entry: Entry, codec: Codec, limit: u64) -> (u64, bool) {
    let mut decoded = 0;
    let mut decode = || -> io::Result<()> {
        let stored = source.read_from(entry.offset)?;
        let stored = stored.take(entry.stored_len.saturating_sub(CHECKSUM_LEN));
        let mut decoder = codec.decoder_within(stored, source.memory)?.take(limit);
        let mut buffer = [0; 8 << 10];
        while let count @ 1.. = decoder.read(&mut buffer)? {
            decoded += count as u64;
        }
        Ok(())
    };
    let is_whole = decode().is_ok();
    (decoded, is_whole)
}
