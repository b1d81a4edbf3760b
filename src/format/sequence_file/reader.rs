//! Reads the records of a SequenceFile, or of one split of it.

use std::io::{BufRead, Read};
use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::source::Source;
use super::{Compression, Header, MARK};
use crate::format::{Damaged, vint};
use crate::job::Codec;

/// What zstd asks for at its usual levels, however little it has compressed.
const LEAST_WINDOW: usize = 8 << 20;

/// Gives out serialised keys and values.
pub struct Reader<R> {
    header: Header,
    source: Source<R>,
    /// The first mark at or after this offset ends the reading.
    end: u64,
    /// Whether a mark was the last thing read.
    after_mark: bool,
    is_done: bool,
    /// Where the current record or block starts.
    record_offset: u64,
    stored: Vec<u8>,
    keys: Column,
    values: Column,
    left_in_block: i64,
}

impl<R: BufRead> Reader<R> {
    /// Reads a whole file. No record or block may hold more than `limit` bytes.
    pub fn open(mut bytes: R, limit: usize) -> Result<Self> {
        let (header, length) = Header::read(&mut bytes)?;
        Ok(Self::at(header, Source::new(bytes, length, limit), u64::MAX))
    }

    /// Reads from the first mark in `range` to the first one after it, so that splits laid
    /// end to end give each record once. `open` gives the file from an offset to its end.
    pub fn open_split(
        mut open: impl FnMut(u64) -> Result<R>,
        range: Range<u64>,
        limit: usize,
    ) -> Result<Self> {
        let mut from_start = open(0)?;
        let (header, length) = Header::read(&mut from_start)?;
        if range.start <= length {
            let mut reader = Self::at(header, Source::new(from_start, length, limit), range.end);
            reader.is_done = range.end <= length;
            return Ok(reader);
        }
        let mark = [&MARK.to_be_bytes()[..], &header.sync].concat();
        let mut source = Source::new(open(range.start)?, range.start, limit);
        let found =
            source.skip_through(&mark)? && source.offset() - (mark.len() as u64) < range.end;
        let mut reader = Self::at(header, source, range.end);
        (reader.after_mark, reader.is_done) = (true, !found);
        Ok(reader)
    }

    fn at(header: Header, source: Source<R>, end: u64) -> Self {
        Self {
            header,
            record_offset: source.offset(),
            source,
            end,
            after_mark: false,
            is_done: false,
            stored: Vec::new(),
            keys: Column::default(),
            values: Column::default(),
            left_in_block: 0,
        }
    }

    /// What the file says of itself.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Where the latest record, or its block, starts in the file.
    pub fn offset(&self) -> u64 {
        self.record_offset
    }

    /// The next key and value.
    pub fn next_record(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        match self.header.compression {
            Compression::None => self.next_lone_record(None),
            Compression::Record(codec) => self.next_lone_record(Some(codec)),
            Compression::Block(codec) => self.next_in_block(codec),
        }
    }

    fn next_lone_record(&mut self, codec: Option<Codec>) -> Result<Option<(&[u8], &[u8])>> {
        let length = loop {
            match self.next_length()? {
                None => return Ok(None),
                Some(MARK) => {}
                Some(length) => break length,
            }
        };
        let key_length = self.source.int()?;
        ensure!(
            (0..=length).contains(&key_length),
            damaged(self.record_offset, "its key is longer than itself")
        );
        self.source.field(length.into(), &mut self.stored)?;
        let (key, value) = self.stored.split_at(key_length as usize);
        let Some(codec) = codec else {
            return Ok(Some((key, value)));
        };
        let into = &mut self.values.bytes;
        decompress(codec, value, self.source.limit(), into, self.record_offset)?;
        Ok(Some((key, into)))
    }

    fn next_in_block(&mut self, codec: Codec) -> Result<Option<(&[u8], &[u8])>> {
        while self.left_in_block == 0 {
            let is_used_up = self.keys.is_used_up() && self.values.is_used_up();
            ensure!(is_used_up, damaged(self.record_offset, "it holds more than its count says"));
            if !self.load_block(codec)? {
                return Ok(None);
            }
        }
        self.left_in_block -= 1;
        match self.keys.take().zip(self.values.take()) {
            None => bail!(damaged(self.record_offset, "it holds less than its count says")),
            record => Ok(record),
        }
    }

    fn load_block(&mut self, codec: Codec) -> Result<bool> {
        if self.is_done {
            return Ok(false);
        }
        if !std::mem::take(&mut self.after_mark) {
            match self.next_length()? {
                None => return Ok(false),
                Some(MARK) => {}
                Some(_) => bail!(damaged(self.record_offset, "it starts with no sync mark")),
            }
        }
        self.left_in_block = self.source.vint()?;
        ensure!(self.left_in_block >= 0, damaged(self.record_offset, "its count is negative"));
        let mut room = self.source.limit();
        for column in [&mut self.keys, &mut self.values] {
            *column = Column::default();
            for part in [&mut column.lengths, &mut column.bytes] {
                self.source.counted(&mut self.stored)?;
                decompress(codec, &self.stored, room, part, self.record_offset)?;
                room -= part.len();
            }
        }
        Ok(true)
    }

    /// Reads a record's length or a whole mark, unless the file or the split ends here.
    fn next_length(&mut self) -> Result<Option<i32>> {
        if self.is_done || self.source.is_at_end()? {
            return Ok(None);
        }
        self.record_offset = self.source.offset();
        let length = self.source.int()?;
        if length == MARK {
            let is_ours = self.source.array()? == self.header.sync;
            ensure!(is_ours, damaged(self.record_offset, "its sync mark is not the header's"));
            self.is_done = self.record_offset >= self.end;
        }
        Ok((!self.is_done).then_some(length))
    }
}

/// The keys or the values of a block.
#[derive(Default)]
struct Column {
    lengths: Vec<u8>,
    bytes: Vec<u8>,
    lengths_used: usize,
    bytes_used: usize,
}

impl Column {
    fn take(&mut self) -> Option<&[u8]> {
        let mut lengths = &self.lengths[self.lengths_used..];
        let length = usize::try_from(vint::take(&mut lengths)?).ok()?;
        let taken = self.bytes[self.bytes_used..].get(..length)?;
        self.lengths_used = self.lengths.len() - lengths.len();
        self.bytes_used += length;
        Some(taken)
    }

    fn is_used_up(&self) -> bool {
        (self.lengths_used, self.bytes_used) == (self.lengths.len(), self.bytes.len())
    }
}

fn decompress(
    codec: Codec,
    stored: &[u8],
    limit: usize,
    into: &mut Vec<u8>,
    offset: u64,
) -> Result<(), Damaged> {
    into.clear();
    let decoder = codec.decoder_within(stored, limit.max(LEAST_WINDOW));
    match decoder.and_then(|decoder| decoder.take(limit as u64 + 1).read_to_end(into)) {
        Ok(length) if length <= limit => Ok(()),
        Ok(_) => Err(damaged(offset, &format!("it expands to more than {limit} bytes"))),
        Err(error) => Err(damaged(offset, &error.to_string())),
    }
}

fn damaged(offset: u64, why: &str) -> Damaged {
    Damaged(format!("the record or block at offset {offset} cannot be read: {why}"))
}
