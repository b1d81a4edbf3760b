//! The file beside a run that holds what IFile cannot say. `docs/formats.md` gives its bytes.

use std::ops::Range;

use anyhow::{Result, ensure};
use byteorder::{BigEndian, ByteOrder};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cursor::{Cursor, push_text};
use super::{Damaged, vint};

/// How every sidecar starts.
pub const MAGIC: &[u8] = b"MRKITRUN";
const VERSION: u64 = 1;

/// The most bytes of a key that a block is listed under.
pub const MAX_SEEK_KEY: usize = 512;

/// A place between two records of a segment, given by all that precedes it there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// Bytes in the file.
    pub stored: u64,
    /// Bytes before compression.
    pub raw: u64,
    /// Records.
    pub records: u64,
    /// The CRC-32 of the bytes in the file.
    pub checksum: u32,
}

/// Stretches of whole records that can each be read and checked alone.
///
/// A block's key is no greater than its first record's, and no less than the first
/// [`MAX_SEEK_KEY`] bytes of any earlier record's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocks {
    ends: Vec<Position>,
    key_ends: Vec<u32>,
    keys: bstr::BString,
}

impl Blocks {
    /// Adds a block at the end.
    pub fn push(&mut self, key: &[u8], end: Position) {
        self.keys.extend_from_slice(key);
        self.key_ends.push(self.keys.len() as u32);
        self.ends.push(end);
    }

    /// Where each block ends.
    pub fn ends(&self) -> &[Position] {
        &self.ends
    }

    /// The key of one block.
    pub fn key(&self, block: usize) -> &[u8] {
        let start = block.checked_sub(1).map_or(0, |previous| self.key_ends[previous]);
        &self.keys[start as usize..self.key_ends[block] as usize]
    }

    /// The number of leading blocks whose keys are less than `key`, in a single segment.
    pub fn count_below(&self, key: &[u8]) -> usize {
        let index_of = |end: &Position| self.ends.element_offset(end).unwrap_or_default();
        self.ends.partition_point(|end| self.key(index_of(end)) < key)
    }

    /// A copy of some of the blocks.
    pub fn slice(&self, blocks: Range<usize>) -> Self {
        let mut slice = Self::default();
        blocks.for_each(|block| slice.push(self.key(block), self.ends[block]));
        slice
    }

    /// Gives back the room that growing left over.
    pub fn shrink_to_fit(&mut self) {
        self.ends.shrink_to_fit();
        self.key_ends.shrink_to_fit();
        self.keys.shrink_to_fit();
    }
}

/// The contents of a sidecar, whose header is an `H`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sidecar<H> {
    /// What the records mean and where they came from.
    pub header: H,
    /// The blocks of all segments, in the file's order.
    pub blocks: Blocks,
    /// For each segment, the number of blocks up to its end.
    pub segment_ends: Vec<usize>,
    /// Sampled keys, each after the number that got it chosen.
    pub sample: Vec<(u64, Vec<u8>)>,
}

impl<H: Serialize + DeserializeOwned> Sidecar<H> {
    /// Where one segment's blocks are among [`blocks`](Self::blocks).
    pub fn blocks_of(&self, segment: usize) -> Range<usize> {
        let start = segment.checked_sub(1).map_or(0, |previous| self.segment_ends[previous]);
        start..self.segment_ends[segment]
    }

    /// The bytes of the file.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut out = MAGIC.to_vec();
        let push_count = |out: &mut Vec<u8>, count: u64| vint::push(out, count as i64);
        push_count(&mut out, VERSION);
        push_text(&mut out, &serde_json::to_vec(&self.header)?);
        push_count(&mut out, self.segment_ends.len() as u64);
        for segment in 0..self.segment_ends.len() {
            push_count(&mut out, self.blocks_of(segment).len() as u64);
            for block in self.blocks_of(segment) {
                let Position { stored, raw, records, checksum } = self.blocks.ends[block];
                push_text(&mut out, self.blocks.key(block));
                [stored, raw, records].into_iter().for_each(|count| push_count(&mut out, count));
                out.extend(checksum.to_be_bytes());
            }
        }
        push_count(&mut out, self.sample.len() as u64);
        for (priority, key) in &self.sample {
            out.extend(priority.to_be_bytes());
            push_text(&mut out, key);
        }
        out.extend(crc32fast::hash(&out).to_be_bytes());
        Ok(out)
    }

    /// Reads a whole file.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (body, checksum) = bytes.split_at(bytes.len().saturating_sub(4));
        ensure!(body.starts_with(MAGIC), Damaged("not a sidecar of mrkit's".into()));
        ensure!(
            BigEndian::read_u32(checksum) == crc32fast::hash(body),
            Damaged("the sidecar's checksum is wrong".into())
        );
        let mut cursor = Cursor::new(body);
        cursor.bytes(MAGIC.len())?;
        let version = cursor.count()?;
        ensure!(version == VERSION, "the sidecar has version {version}; it needs a newer mrkit");
        let header = serde_json::from_slice(cursor.text()?);
        let header = header.map_err(|error| Damaged(format!("the sidecar's header: {error}")))?;

        let mut sidecar =
            Self { header, blocks: Blocks::default(), segment_ends: vec![], sample: vec![] };
        for _ in 0..cursor.count()? {
            decode_segment(&mut cursor, &mut sidecar.blocks)?;
            sidecar.segment_ends.push(sidecar.blocks.ends.len());
        }
        for _ in 0..cursor.count()? {
            sidecar.sample.push((cursor.long()? as u64, cursor.text()?.to_vec()));
        }
        ensure!(cursor.is_empty(), cursor.damaged("the sidecar should have ended"));
        Ok(sidecar)
    }
}

fn decode_segment(cursor: &mut Cursor, blocks: &mut Blocks) -> Result<(), Damaged> {
    let mut start = Position::default();
    // Even an empty segment has a block, for its end marker.
    for _ in 0..cursor.count()?.max(1) {
        let key = cursor.text()?;
        let (stored, raw, records) = (cursor.count()?, cursor.count()?, cursor.count()?);
        if stored <= start.stored || raw <= start.raw || records < start.records || records > raw {
            return Err(cursor.damaged("an impossible block ends"));
        }
        start = Position { stored, raw, records, checksum: cursor.int()? as u32 };
        blocks.push(key, start);
    }
    Ok(())
}
