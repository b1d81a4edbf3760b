//! The stretch of text that a split owns.
//!
//! Each end of a split moves forward to the next place where a record is seen to end. Both
//! neighbours of a cut find the same place, so every record is read once. For lines this is
//! Hadoop's rule: a line that starts exactly on a cut belongs to the split before it.

use std::io::Read;

use anyhow::{Result, anyhow, bail};
use bstr::ByteSlice;
use encoding_rs::{Encoding, UTF_8};

use super::encoding::{HEAD_BYTES, Transcoder, foreign_kind};
use super::{Source, Split};
use crate::job::{BadData, Compression, Format, InputFormat, MAX_RECORD_BYTES, RecordEnd};

/// No more than this is read again only to number a line in a message.
const MAX_RECOUNTED_BYTES: u64 = 8 << 30;

/// A window on whole records in UTF-8 or any other encoding that extends ASCII.
pub(super) struct Text<'a> {
    source: Source<'a>,
    record_end: RecordEnd,
    /// How many of the source's bytes are the split's.
    visible: usize,
    ended: bool,
    transcoded: bool,
    /// The line feeds consumed, unless the source is mapped: then they are counted when asked for.
    lines: u64,
    origin: Option<(Split, Compression)>,
}

impl Text<'static> {
    pub(super) fn open(split: &Split, format: &InputFormat) -> Result<Self> {
        let mut text = Self::exact(Source::open(split, format.compression)?);
        text.record_end = format.record_end.clone();
        if !split.is_whole() || text.source.is_mapped() {
            text.origin = Some((split.clone(), format.compression));
        }
        if split.start == 0 {
            return text.decoded(format);
        }
        match text.find_record_end(0, true)? {
            Some(start) => {
                text.reveal()?;
                text.consume(start);
            }
            None => text.ended = true,
        }
        Ok(text)
    }
}

impl<'a> Text<'a> {
    pub(super) fn pipe(
        reader: impl Read + Send + 'a,
        name: &str,
        format: &InputFormat,
    ) -> Result<Self> {
        Self::exact(Source::pipe(reader, name, format.compression)?).decoded(format)
    }

    /// Every byte of a source that has no limit.
    pub(super) fn exact(source: Source<'a>) -> Self {
        Self {
            source,
            record_end: RecordEnd::LINE,
            visible: 0,
            ended: false,
            transcoded: false,
            lines: 0,
            origin: None,
        }
    }

    /// Acts on the byte order mark, if there is one.
    fn decoded(mut self, format: &InputFormat) -> Result<Self> {
        if format.format == Format::Raw {
            return Ok(self);
        }
        let head = self.source.peek(HEAD_BYTES)?;
        let mark = Encoding::for_bom(head);
        if let Some(kind) = foreign_kind(head, format.terminator().contains(&0)) {
            let name = self.source.name();
            bail!(BadData(format!("{name}: this is {kind} (--format raw takes it as it is)")));
        }
        if let Some((encoding, len)) = mark {
            self.reveal()?;
            self.consume(len);
            if encoding != UTF_8 {
                self.source = self.source.filtered(|encoded| Transcoder::new(encoded, encoding));
                (self.visible, self.transcoded, self.origin) = (0, true, None);
            }
        }
        Ok(self)
    }

    pub(super) fn source(&self) -> &Source<'a> {
        &self.source
    }

    /// Whether the file is UTF-16, so that offsets in it are not offsets in the text.
    pub(super) fn is_transcoded(&self) -> bool {
        self.transcoded
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.source.bytes()[..self.visible]
    }

    /// Whether [`bytes`](Self::bytes) is all that is left.
    pub(super) fn has_ended(&self) -> bool {
        self.ended
    }

    /// Adds to [`bytes`](Self::bytes), or finds that the text has ended.
    pub(super) fn fill(&mut self) -> Result<()> {
        if !self.ended {
            self.ended = self.visible == self.source.bytes().len() && !self.source.fill()?;
            self.reveal()?;
        }
        Ok(())
    }

    /// The first `len` bytes, or all if there are fewer.
    pub(super) fn peek(&mut self, len: usize) -> Result<&[u8]> {
        while self.visible < len && !self.ended {
            self.fill()?;
        }
        Ok(&self.bytes()[..len.min(self.visible)])
    }

    pub(super) fn consume(&mut self, count: usize) {
        if !self.source.is_mapped() {
            self.lines += count_lines(&self.bytes()[..count]);
        }
        self.source.consume(count);
        self.visible -= count;
    }

    /// Consumes up to the source's `position`, or to the end.
    pub(super) fn skip_to(&mut self, position: u64) -> Result<()> {
        while self.source.position() < position && !self.peek(1)?.is_empty() {
            self.consume((position - self.source.position()).min(self.visible as u64) as usize);
        }
        Ok(())
    }

    /// Consumes up to the start of a line, counted from 1, or to the end.
    pub(super) fn skip_lines_before(&mut self, line: u64) -> Result<()> {
        let mut current = self.line(0).unwrap_or(1);
        while current < line && !self.peek(2)?.is_empty() {
            let len = match self.bytes() {
                [b'\r', b'\n', ..] => 2,
                bytes => bytes.find_byteset(b"\r\n").unwrap_or(bytes.len()).max(1),
            };
            current += u64::from(matches!(self.bytes()[0], b'\r' | b'\n'));
            self.consume(len);
        }
        Ok(())
    }

    /// Shows as much of the source as is the split's.
    fn reveal(&mut self) -> Result<()> {
        self.visible = self.source.bytes().len();
        let own = self.source.limit().map(|limit| (limit - self.source.position()) as usize);
        if let Some(own) = own.filter(|&own| own < self.visible) {
            let end = self.find_record_end(own, false)?;
            (self.visible, self.ended) = (end.unwrap_or(self.source.bytes().len()), true);
        }
        Ok(())
    }

    /// The first end of a record that can be told from the source's bytes after `from`. With
    /// `within_split`, the search stops once the next split is sure to find the same one.
    fn find_record_end(&mut self, from: usize, within_split: bool) -> Result<Option<usize>> {
        let context = match &self.record_end {
            RecordEnd::Separator(separator) => 2 * separator.len(),
            _ => 3,
        };
        loop {
            let bytes = &self.source.bytes()[from..];
            if let Some(end) = first_record_end(bytes, &self.record_end) {
                return Ok(Some(from + end));
            }
            let searched = bytes.len().saturating_sub(context);
            if within_split && self.source.limit().is_some_and(|limit| searched as u64 >= limit) {
                return Ok(None);
            }
            if searched > MAX_RECORD_BYTES {
                let name = self.source.name();
                bail!(BadData(format!("{name}: {}", too_long())));
            }
            if !self.source.fill()? {
                return Ok(None);
            }
        }
    }

    /// Names the place `offset` bytes into [`bytes`](Self::bytes).
    pub(super) fn locate(&self, offset: usize) -> String {
        let name = self.source.name();
        if let Err(change) = self.source.verify() {
            return change.to_string();
        }
        match (self.line(offset), &self.origin) {
            (Some(line), _) => format!("{name}, line {line}"),
            (None, origin) => {
                let start = origin.as_ref().map_or(0, |(split, _)| split.start);
                let offset = self.source.position() + offset as u64;
                format!("{name}, {offset} bytes into the split at {start}")
            }
        }
    }

    /// The number of the line `offset` bytes into [`bytes`](Self::bytes).
    fn line(&self, offset: usize) -> Option<u64> {
        let line = self.lines + count_lines(&self.source.bytes()[..offset]) + 1;
        let Some((split, compression)) = &self.origin else { return Some(line) };
        let uncounted = if self.source.is_mapped() { self.source.position() } else { 0 };
        Some(line + recount(&split.part(0..split.start + uncounted), *compression)?)
    }

    /// The error for something wrong `offset` bytes into [`bytes`](Self::bytes).
    pub(super) fn blame(&self, offset: usize, message: &str) -> anyhow::Error {
        match self.source.verify() {
            Ok(()) => anyhow!(BadData(format!("{}: {message}", self.locate(offset)))),
            Err(change) => change,
        }
    }
}

pub(super) fn too_long() -> String {
    format!(
        "a record is longer than the limit of {} GiB (in CSV, look for an unclosed quote; \
         --record-separator names another end for records, and --format paths hands over whole files)",
        MAX_RECORD_BYTES >> 30
    )
}

pub(super) fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// The line feeds in a split's own bytes, if they can be counted in reasonable time.
fn recount(split: &Split, compression: Compression) -> Option<u64> {
    if split.length == 0 || split.length > MAX_RECOUNTED_BYTES {
        return (split.length == 0).then_some(0);
    }
    let mut source = Source::open(split, compression).ok()?;
    let mut lines = 0;
    while source.limit() != Some(source.position())
        && (!source.bytes().is_empty() || source.fill().ok()?)
    {
        let left = source.limit().map_or(u64::MAX, |limit| limit - source.position());
        let own = left.min(source.bytes().len() as u64) as usize;
        lines += count_lines(&source.bytes()[..own]);
        source.consume(own);
    }
    Some(lines)
}

/// The first place in `text` where a record ends, whatever came before `text`.
fn first_record_end(text: &[u8], record_end: &RecordEnd) -> Option<usize> {
    let mut line_ends = memchr::memchr_iter(b'\n', text).map(|at| at + 1);
    match record_end {
        RecordEnd::Lines(_) => line_ends.next(),
        RecordEnd::Paragraph => line_ends.find_map(|end| match text[end..] {
            [b'\n', ..] => Some(end + 1),
            [b'\r', b'\n', ..] => Some(end + 2),
            _ => None,
        }),
        // In `---` only the first `--` separates, so an occurrence counts if no other overlaps it
        // from the left.
        RecordEnd::Separator(separator) => {
            let mut clear_from = separator.len() - 1;
            let mut from = 0;
            loop {
                let at = from + text[from..].find(separator)?;
                if at >= clear_from {
                    return Some(at + separator.len());
                }
                (from, clear_from) = (at + 1, at + separator.len());
            }
        }
    }
}
