//! Records in memory: framed as they will be on disk, and sorted by way of small entries.

mod entry;
mod order;
mod pages;
mod radix;

use anyhow::Result;

pub use pages::Pages;

use super::RunWriter;
use crate::format::ifile::{END_MARKER, Frame, KeyMark, Reader, Record};
use crate::job::Partition;
use crate::scan;
use entry::Entry;
use order::{LOOKAHEAD, Round};
use radix::Stretch;

/// A record's place is the number of its block and, in this many bits, its offset there.
const OFFSET_BITS: u32 = 21;

/// The largest block that holds more than one record.
pub const MAX_BLOCK: usize = 1 << OFFSET_BITS;

/// What a record takes besides its frame: its entry, and room to sort that.
pub const ENTRY_BYTES: usize = 2 * size_of::<Entry>();

/// The records of one spill.
pub struct Load {
    blocks: Vec<Pages<u8>>,
    /// Where the next frame goes in the last block.
    offset: usize,
    entries: Pages<Entry>,
    len: usize,
    first: entry::First,
    partitions: u32,
    mark: KeyMark,
}

impl Load {
    /// An empty load that will hold at most `capacity` records.
    pub fn new(capacity: usize, partitions: u32, mark: KeyMark) -> Result<Self> {
        let (entries, first) = (Pages::new(capacity)?, entry::First::new(partitions));
        Ok(Self { blocks: Vec::new(), offset: 0, entries, len: 0, first, partitions, mark })
    }

    /// Whether it has no records.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The memory that it has touched.
    pub fn bytes(&self) -> usize {
        let full = self.blocks.iter().rev().skip(1).map(|block| block.len());
        full.sum::<usize>() + self.offset + self.len * ENTRY_BYTES
    }

    /// The bytes that are free for frames in the last block.
    #[inline(always)]
    pub fn free(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.len().min(MAX_BLOCK).saturating_sub(self.offset))
    }

    /// Puts later records in `block`. A block larger than [`MAX_BLOCK`] is for one record.
    pub fn add_block(&mut self, block: Pages<u8>) {
        self.blocks.push(block);
        self.offset = 0;
    }

    /// Adds a record, for which the last block must have room, and returns its frame's length.
    #[inline(always)]
    pub fn push(&mut self, partition: Partition, record: Record) -> usize {
        let last = self.blocks.len() - 1;
        let len = record.write_frame(&mut self.blocks[last][self.offset..], self.mark);
        let place = (last << OFFSET_BITS | self.offset) as u32;
        self.entries[self.len] = self.first.entry(partition, record.key, place);
        self.len += 1;
        self.offset += len;
        len
    }

    /// Sorts the records, and gives those of each partition in turn to `each`.
    pub fn sort(
        &mut self,
        parallel: bool,
        mut each: impl FnMut(Sorted) -> Result<()>,
    ) -> Result<()> {
        let blocks: Vec<&[u8]> = self.blocks.iter().map(|block| &block[..]).collect();
        let records = Records(&blocks);
        let round = Round { records: &records, next: self.first.key_bytes(), number: 0 };
        let (mut entries, spare) = (&mut self.entries[..self.len], &mut Pages::new(self.len)?[..]);
        Stretch { entries, spare, parallel }.sort();
        for partition in (0..self.partitions).map(Partition) {
            let own;
            let len = entries.partition_point(|&entry| self.first.partition(entry) == partition);
            (own, entries) = entries.split_at_mut(len);
            round.settle_ties(Stretch { entries: own, spare: &mut spare[..len], parallel });
            each(Sorted { records, entries: own })?;
        }
        Ok(())
    }

    /// Gives up the blocks, for the next load to use.
    pub fn into_blocks(self) -> Vec<Pages<u8>> {
        self.blocks
    }
}

/// Finds the records that entries stand for.
#[derive(Clone, Copy)]
struct Records<'a>(&'a [&'a [u8]]);

impl<'a> Records<'a> {
    /// The bytes from a record's frame to the end of its block.
    #[inline(always)]
    fn from(&self, entry: Entry) -> &'a [u8] {
        let place = entry::place(entry) as usize;
        &self.0[place >> OFFSET_BITS][place % MAX_BLOCK..]
    }

    #[inline(always)]
    fn key(&self, entry: Entry) -> &'a [u8] {
        let bytes = self.from(entry);
        Frame::at(bytes, 0).map_or(&[], |frame| frame.key(bytes))
    }

    #[inline(always)]
    fn prefetch_key(&self, entry: Entry, offset: usize) {
        let bytes = self.from(entry);
        scan::prefetch(bytes, 0);
        scan::prefetch(bytes, offset + 16);
    }
}

/// The sorted records of one partition of a [`Load`].
#[derive(Clone, Copy)]
pub struct Sorted<'a> {
    records: Records<'a>,
    entries: &'a [Entry],
}

impl<'a> Sorted<'a> {
    /// The number of records.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are no records.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Appends the records to the writer's open segment.
    pub fn write(mut self, writer: &mut RunWriter) -> Result<()> {
        while let Some(frame) = self.next_frame() {
            writer.frame(frame)?;
        }
        Ok(())
    }

    /// Reads the records as those of a segment are read.
    pub fn reader(mut self) -> Reader<'a> {
        let mut ended = false;
        let source = move |buffer: &mut Vec<u8>| {
            let full = buffer.len() + (32 << 10);
            while !ended && buffer.len() < full {
                let frame = self.next_frame();
                ended = frame.is_none();
                buffer.extend_from_slice(frame.unwrap_or(&END_MARKER));
            }
            Ok(())
        };
        Reader::new(source, u64::MAX)
    }

    #[inline(always)]
    fn next_frame(&mut self) -> Option<&'a [u8]> {
        let bytes = self.records.from(*self.entries.split_off_first()?);
        let len = Frame::at(bytes, 0)?.end;
        if let Some(&ahead) = self.entries.get(LOOKAHEAD) {
            // Records tend to be about as long as each other.
            let ahead = self.records.from(ahead);
            [0, len / 2, len].into_iter().for_each(|offset| scan::prefetch(ahead, offset));
        }
        Some(&bytes[..len])
    }
}
