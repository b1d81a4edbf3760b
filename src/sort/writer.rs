//! Writing a run: the one place where segments, index entries and blocks are made.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::run::Header;
use super::{KeySample, Origin, Run, RunFile, Sorter};
use crate::format::codec::Compressor;
use crate::format::ifile::{CHECKSUM_LEN, END_MARKER, Frame, KeyMark, Record};
use crate::format::index::Entry;
use crate::format::sidecar::{Blocks, MAX_SEEK_KEY, Position, Sidecar};
use crate::job::{Codec, Counter, Monitor};
use crate::key::Layout;
use crate::scan;

/// The size of a write: large enough to amortise the call, small enough to stay in cache.
const WRITE_BYTES: usize = 256 << 10;

/// Takes sorted records, one segment after another.
pub struct RunWriter {
    file: File,
    name: RunFile,
    layout: Arc<Layout>,
    monitor: Arc<Monitor>,
    codec: Option<Codec>,
    compressor: Option<Compressor>,
    mark: KeyMark,

    /// Stored bytes that are not yet written, and after them the open block's frames.
    buffer: Vec<u8>,
    block_start: usize,
    /// The length of `buffer` past which the open block is closed.
    block_limit: usize,
    block_key: Vec<u8>,
    last_frame: usize,
    /// The segment so far. All but `records` leave out the open block.
    position: Position,

    blocks: Blocks,
    segment_ends: Vec<usize>,
    entries: Vec<Entry>,
    records: u64,
}

impl RunWriter {
    /// Starts a run called `STEMn.out` in the sorter's folder.
    pub fn create(sorter: &Sorter, stem: &str) -> Result<Self> {
        let (file, name) = sorter.folder.create(stem)?;
        let codec = sorter.settings.codec;
        let mut writer = Self {
            file,
            name,
            layout: sorter.layout.clone(),
            monitor: sorter.monitor.clone(),
            codec,
            compressor: codec.map(Codec::fast_compressor),
            mark: sorter.layout.key_mark(),
            buffer: Vec::new(),
            block_start: 0,
            block_limit: 0,
            block_key: Vec::new(),
            last_frame: 0,
            position: Position::default(),
            blocks: Blocks::default(),
            segment_ends: Vec::new(),
            entries: Vec::new(),
            records: 0,
        };
        writer.open_block();
        Ok(writer)
    }

    /// Appends a record that is already framed.
    #[inline(always)]
    pub fn frame(&mut self, frame: &[u8]) -> Result<()> {
        if self.buffer.len() > self.block_limit {
            self.next_block(key_at(frame, 0))?;
        }
        self.last_frame = self.buffer.len();
        self.buffer.extend_from_slice(frame);
        self.position.records += 1;
        Ok(())
    }

    /// Appends a record.
    #[inline]
    pub fn record(&mut self, record: Record) -> Result<()> {
        if self.buffer.len() > self.block_limit {
            self.next_block(record.key)?;
        }
        self.last_frame = self.buffer.len();
        record.push_frame(&mut self.buffer, self.mark);
        self.position.records += 1;
        Ok(())
    }

    /// The number of records so far.
    pub fn records(&self) -> u64 {
        self.records + self.position.records
    }

    /// Ends the segment, which may be empty. Later records go to the next partition.
    pub fn end_segment(&mut self) -> Result<()> {
        self.buffer.extend(END_MARKER);
        self.close_block(true)?;
        let Position { stored, raw, records, checksum } = std::mem::take(&mut self.position);
        self.buffer.extend(checksum.to_be_bytes());
        let offset = self.entries.last().map_or(0, |last| last.offset + last.stored_len);
        self.entries.push(Entry { offset, raw_len: raw, stored_len: stored + CHECKSUM_LEN });
        self.segment_ends.push(self.blocks.ends().len());
        self.records += records;
        self.block_key.clear();
        self.open_block();
        Ok(())
    }

    /// Writes what is left, and then the sidecar and the index.
    pub fn finish(mut self, origin: Origin, sample: Option<KeySample>) -> Result<Run> {
        self.flush()?;
        self.monitor.count(Counter::SpilledRecords, self.records);
        self.blocks.shrink_to_fit();
        let sidecar = Sidecar {
            header: Header { codec: self.codec, layout: self.layout, origin },
            blocks: self.blocks,
            segment_ends: self.segment_ends,
            sample: sample.map(KeySample::into_entries).unwrap_or_default(),
        };
        Run::create(self.name, self.entries, sidecar)
    }

    /// Closes the open block, and lists the next under the shortest key that sets it apart.
    #[cold]
    fn next_block(&mut self, first_key: &[u8]) -> Result<()> {
        let shared = scan::common_prefix(key_at(&self.buffer, self.last_frame), first_key);
        self.close_block(false)?;
        self.block_key = first_key[..first_key.len().min(shared + 1).min(MAX_SEEK_KEY)].to_vec();
        self.open_block();
        Ok(())
    }

    /// Blocks grow with the segment, so that a huge one does not have a huge sidecar.
    fn open_block(&mut self) {
        let least = if self.codec.is_some() { 128 << 10 } else { 32 << 10 };
        self.block_start = self.buffer.len();
        self.block_limit =
            self.block_start + (self.position.raw >> 10).clamp(least, 1 << 20) as usize;
    }

    fn close_block(&mut self, ends_segment: bool) -> Result<()> {
        self.position.raw += (self.buffer.len() - self.block_start) as u64;
        // Hadoop reads only one zlib stream from a segment, so those have a single block.
        let stands_alone = ends_segment || self.codec.is_none_or(Codec::concatenates);
        if let Some(compressor) = &mut self.compressor {
            let raw = self.buffer.split_off(self.block_start);
            compressor.push(&raw, &mut self.buffer)?;
            if stands_alone {
                compressor.end_stream(&mut self.buffer)?;
            }
        }
        let stored = &self.buffer[self.block_start..];
        let mut checksum = crc32fast::Hasher::new_with_initial(self.position.checksum);
        checksum.update(stored);
        self.position.checksum = checksum.finalize();
        self.position.stored += stored.len() as u64;
        if stands_alone {
            self.blocks.push(&self.block_key, self.position);
        }
        if self.buffer.len() >= WRITE_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let written = self.file.write_all(&self.buffer);
        written.with_context(|| format!("cannot write {:?}", self.name.path()))?;
        self.buffer.clear();
        self.buffer.shrink_to(8 * WRITE_BYTES);
        self.monitor.tick()
    }
}

fn key_at(frames: &[u8], at: usize) -> &[u8] {
    Frame::at(frames, at).map_or(&[], |frame| frame.key(frames))
}
