//! The sorted records of one partition of one run, or those of them in a range of keys.

use std::borrow::Borrow;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::blocks::BlockSource;
use super::{KeyRange, Progress, RunFile};
use crate::format::Damaged;
use crate::format::ifile::{CHECKSUM_LEN, END_MARKER, Reader, Source, Stream};
use crate::format::index::Entry;
use crate::format::sidecar::{Blocks, MAX_SEEK_KEY, Position};
use crate::job::{BadData, Codec, excerpt};
use crate::key::Layout;

/// All that is needed to read a segment, given its stored bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentInfo {
    /// What messages call it.
    pub name: String,
    /// What the records mean.
    pub layout: Arc<Layout>,
    /// How it is compressed.
    pub codec: Option<Codec>,
    /// The number of stored bytes.
    pub stored_len: u64,
    /// Their number before compression.
    pub raw_len: u64,
    /// The records in those bytes, in the range or not. Unknown for Hadoop's own files.
    pub records: Option<u64>,
    /// The keys that are wanted; reading passes over any others.
    pub range: KeyRange,
    pub(super) seekable: Option<Seekable>,
}

/// The blocks that make up the stored bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Seekable {
    pub start: Position,
    pub blocks: Blocks,
    /// Whether the last block has the end marker, and the checksum after it.
    pub reaches_end: bool,
}

impl Seekable {
    /// Where a block starts, or the last one ends.
    pub fn position(&self, block: usize) -> Position {
        block.checked_sub(1).map_or(self.start, |previous| self.blocks.ends()[previous])
    }

    /// The first block that may hold a key that is not less than `key`.
    pub fn first_reaching(&self, key: &[u8]) -> usize {
        self.blocks.count_below(&key[..key.len().min(MAX_SEEK_KEY)]).saturating_sub(1)
    }
}

impl SegmentInfo {
    /// The key and the uncompressed length of each block; none if the segment cannot be sought in.
    pub fn seek_points(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.seekable.iter().flat_map(|seekable| {
            (seekable.blocks.ends().iter().enumerate())
                .map(|(at, end)| (seekable.blocks.key(at), end.raw - seekable.position(at).raw))
        })
    }

    /// About the most memory that reading takes.
    pub fn reading_memory(&self) -> usize {
        const STREAM: u64 = 512 << 10;
        let largest_block = self.seek_points().map(|(_, len)| len).max();
        2 * largest_block.unwrap_or(STREAM) as usize
    }
}

/// Where a segment's stored bytes are.
#[derive(Clone, Debug)]
pub enum Data {
    /// In a file, which stays as long as the segment does.
    File {
        /// The file.
        file: Arc<RunFile>,
        /// The first of the bytes.
        offset: u64,
    },
    /// In memory.
    Memory {
        /// The buffer.
        bytes: Arc<Vec<u8>>,
        /// The first of the bytes.
        offset: u64,
    },
}

/// Sorted records that can be read any number of times.
#[derive(Clone, Debug)]
pub struct Segment {
    info: SegmentInfo,
    data: Data,
}

impl Segment {
    /// The segment that `info` describes, with a copy of its [`stored`](Self::stored) bytes.
    pub fn new(info: SegmentInfo, data: Data) -> Self {
        Self { info, data }
    }

    /// Its description.
    pub fn info(&self) -> &SegmentInfo {
        &self.info
    }

    /// Where its bytes are.
    pub fn data(&self) -> &Data {
        &self.data
    }

    /// The records in `range`, with as few stored bytes as the seek points allow.
    pub fn slice(&self, range: &KeyRange) -> Self {
        let range = self.info.range.intersection(range);
        let mut data = self.data.clone();
        let Some(whole) = &self.info.seekable else {
            return Self::new(SegmentInfo { range, ..self.info.clone() }, data);
        };
        let count = whole.blocks.ends().len();
        let first = whole.first_reaching(&range.start);
        let last = range.end.as_ref().map_or(count, |end| whole.blocks.count_below(end)).max(first);
        let (start, end) = (whole.position(first), whole.position(last));
        let reaches_end = whole.reaches_end && last == count;

        let (Data::File { offset, .. } | Data::Memory { offset, .. }) = &mut data;
        *offset += start.stored - whole.start.stored;
        let info = SegmentInfo {
            name: self.info.name.clone(),
            layout: self.info.layout.clone(),
            codec: self.info.codec,
            stored_len: end.stored - start.stored + if reaches_end { CHECKSUM_LEN } else { 0 },
            raw_len: end.raw - start.raw,
            records: Some(end.records - start.records),
            range,
            seekable: Some(Seekable {
                start,
                blocks: whole.blocks.slice(first..last),
                reaches_end,
            }),
        };
        Self::new(info, data)
    }

    /// The bytes as they are stored, unchecked.
    pub fn stored(&self) -> Result<Box<dyn Read + Send>> {
        let len = self.info.stored_len;
        Ok(match &self.data {
            Data::File { file, offset } => {
                let opened = File::open(file.path());
                let opened = opened.with_context(|| format!("cannot open {:?}", file.path()))?;
                Box::new(FileRange::new(opened, *offset..offset + len))
            }
            Data::Memory { bytes, offset } => {
                let mut cursor = io::Cursor::new(Shared(bytes.clone()));
                cursor.set_position(*offset);
                Box::new(cursor.take(len))
            }
        })
    }

    /// Reads the records in the range. No record is given out before its block has been checked.
    pub fn reader<'a>(&'a self, progress: Progress<'a>) -> Result<Reader<'a>> {
        let (info, stored) = (&self.info, self.stored()?);
        let mut source: Box<dyn Source> = match &info.seekable {
            Some(seekable) => Box::new(BlockSource::new(stored, info, seekable, progress)),
            None => Box::new(Checked::new(stored, info, progress).context(info.name.clone())?),
        };
        let named = move |buffer: &mut _| source.fill(buffer).with_context(|| info.name.clone());
        Ok(Reader::new(named, info.raw_len + END_MARKER.len() as u64))
    }

    /// Reads and checks all of it.
    pub fn verify(&self) -> Result<()> {
        let mut reader = self.reader(&|_| Ok(()))?;
        while reader.advance()? {}
        Ok(())
    }
}

/// Reads a segment that has no usable blocks, which may be Hadoop's, taking nothing on trust.
struct Checked<'a> {
    reader: Option<Reader<'a>>,
    info: &'a SegmentInfo,
    progress: Progress<'a>,
}

impl<'a> Checked<'a> {
    fn new(
        stored: impl Read + Send + 'a,
        info: &'a SegmentInfo,
        progress: Progress<'a>,
    ) -> Result<Self> {
        let entry = Entry { offset: 0, raw_len: info.raw_len, stored_len: info.stored_len };
        let reader = Reader::new(Stream::new(stored, entry, info.codec)?, info.raw_len);
        Ok(Self { reader: Some(reader), info, progress })
    }
}

impl Source for Checked<'_> {
    fn fill(&mut self, buffer: &mut Vec<u8>) -> Result<()> {
        let full = buffer.len() + (32 << 10);
        while let Some(reader) = self.reader.as_mut().filter(|_| buffer.len() < full) {
            if !reader.advance()? {
                self.reader = None;
                buffer.extend(END_MARKER);
                return (self.progress)(self.info.stored_len);
            }
            let is_ours = self.info.records.is_some();
            if !(is_ours || reader.is_text()) || reader.previous_key() > reader.key() {
                bail!(complaint(reader, is_ours)?);
            }
            if self.info.range.contains(reader.key()) {
                buffer.extend_from_slice(reader.frame());
            }
        }
        (self.progress)(0)
    }
}

/// What is wrong with the current record, unless the checksum shows that it is damage.
fn complaint(reader: &mut Reader, is_ours: bool) -> Result<BadData> {
    let offset = reader.offset();
    let complaint = if is_ours || reader.is_text() {
        let (previous, key) = (excerpt(reader.previous_key()), excerpt(reader.key()));
        format!("not sorted: the key {key} at byte {offset} follows {previous}")
    } else {
        format!(
            "the record at byte {offset} is not Text, and no sidecar (.meta) says what it is; \
             mr-dump --types can print it"
        )
    };
    while reader.advance()? {}
    ensure!(!is_ours, Damaged(complaint));
    Ok(BadData(complaint))
}

/// Reads part of a file without moving the file's own position.
pub(super) struct FileRange<F> {
    file: F,
    range: Range<u64>,
}

impl<F> FileRange<F> {
    pub fn new(file: F, range: Range<u64>) -> Self {
        Self { file, range }
    }
}

impl<F: Borrow<File>> Read for FileRange<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.range.end - self.range.start).min(buffer.len() as u64);
        let read = self.file.borrow().read_at(&mut buffer[..wanted as usize], self.range.start)?;
        self.range.start += read as u64;
        Ok(read)
    }
}

struct Shared(Arc<Vec<u8>>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
