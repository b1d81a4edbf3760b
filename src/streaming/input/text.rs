//! The lines of a split, by the rules of Hadoop's LineRecordReader.
//!
//! A split gives up everything through its first terminator to the split before it, and so reads
//! on through the first terminator that starts at or after its own end.

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::reader::{Gathered, Records};
use crate::format::properties::Properties;
use crate::format::writable::{Datum, Writable};
use crate::input::{Source, Split};
use crate::job::{BadData, Compression};
use crate::streaming::{lines, window};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const MAX_LENGTH: &str = "mapreduce.input.linerecordreader.line.maxlength";

/// What a line is.
#[derive(Clone, Debug)]
pub struct LineRules {
    /// What ends it, in place of LF, CRLF and CR.
    pub delimiter: Option<Vec<u8>>,
    /// A length that it must stay below.
    pub limit: Option<usize>,
}

impl LineRules {
    pub fn of(properties: &Properties) -> Result<Self> {
        let delimiter = properties.get("textinputformat.record.delimiter");
        let limit = properties.number(MAX_LENGTH, 1..)?;
        Ok(Self {
            delimiter: delimiter.filter(|it| !it.is_empty()).map(Vec::from),
            limit: limit.filter(|&limit| limit < i32::MAX as usize),
        })
    }

    /// The offset after the first terminator in `text` that starts at or after `from`.
    fn end_from(&self, text: &[u8], from: usize) -> Option<usize> {
        match &self.delimiter {
            Some(it) => text.find_iter(it).find(|&at| at >= from).map(|at| at + it.len()),
            None => lines::first_end(text.get(from..)?).map(|end| from + end),
        }
    }

    /// The offset after the last terminator in `text`.
    fn last_end(&self, text: &[u8]) -> Option<usize> {
        match &self.delimiter {
            // From the front, since a delimiter may overlap itself.
            Some(it) => text.find_iter(it).last().map(|at| at + it.len()),
            None => lines::last_end(text),
        }
    }
}

/// Steps through a split, many lines at a time.
pub struct Lines {
    source: Source<'static>,
    rules: LineRules,
    start: u64,
    /// The current lines are these of the source's bytes.
    current: std::ops::Range<usize>,
}

impl Lines {
    pub fn open(split: &Split, rules: &LineRules) -> Result<Self> {
        let mut source = Source::open(split, Compression::BySuffix)?;
        if split.start > 0 {
            let skipped = window::measure(&mut source, |held, _| Ok(rules.end_from(held, 0)))?;
            source.consume(skipped);
        }
        Ok(Self { source, rules: rules.clone(), start: split.start, current: 0..0 })
    }

    /// Passes over a first line of one byte. If that is all of a file's first split, as it is for
    /// NLineInputFormat, the second split starts at 0 too.
    pub fn skip_lone_terminator(&mut self) -> Result<()> {
        if lines::first_end(self.source.peek(2)?) == Some(1) {
            self.source.consume(1);
        }
        Ok(())
    }

    /// Moves to the next lines, of which there is at least one. Returns false at the end.
    pub fn advance(&mut self) -> Result<bool> {
        self.source.consume(std::mem::take(&mut self.current).end);
        let rules = &self.rules;
        let mut len = window::measure(&mut self.source, |held, _| Ok(rules.last_end(held)))?;
        let (text, position) = (&self.source.bytes()[..len], self.source.position());
        if let Some(limit) = self.source.limit() {
            let terminator = rules.delimiter.as_ref().map_or(1, Vec::len) as u64;
            let own = limit.saturating_sub(position);
            if position >= limit + terminator {
                len = 0;
            } else if own < len as u64 {
                len = rules.end_from(text, own as usize).unwrap_or(len);
            }
        }
        let is_marked = self.start + position == 0 && text[..len].starts_with(BYTE_ORDER_MARK);
        self.current = if is_marked { BYTE_ORDER_MARK.len() } else { 0 }..len;
        if self.current.is_empty() {
            self.source.verify()?;
        }
        Ok(!self.current.is_empty())
    }

    /// The current lines, if each ends in LF and needs no further look.
    pub fn as_plain_text(&self) -> Option<&[u8]> {
        let text = &self.source.bytes()[self.current.clone()];
        let is_usual = self.rules.delimiter.is_none() && self.rules.limit.is_none();
        (is_usual && text.ends_with(b"\n") && text.find_byte(b'\r').is_none()).then_some(text)
    }

    /// Gives `found` the offset and the bytes of each of the current lines.
    #[inline(always)]
    pub fn for_each(&self, mut found: impl FnMut(u64, &[u8])) -> Result<()> {
        let text = &self.source.bytes()[self.current.clone()];
        let first = self.start + self.source.position();
        let mut each = |at: usize, line: &[u8]| {
            // A byte order mark counts as part of its line.
            let offset = first + if at == 0 { 0 } else { (self.current.start + at) as u64 };
            ensure!(
                self.rules.limit.is_none_or(|limit| line.len() + 1 < limit),
                BadData(format!(
                    "{}: the line at byte {offset} reaches {MAX_LENGTH}",
                    self.source.name()
                ))
            );
            found(offset, line);
            Ok(())
        };
        let Some(delimiter) = &self.rules.delimiter else {
            return lines::for_each(text, each);
        };
        let mut start = 0;
        for end in text.find_iter(delimiter) {
            each(start, &text[start..end])?;
            start = end + delimiter.len();
        }
        if start < text.len() { each(start, &text[start..]) } else { Ok(()) }
    }

    pub fn consumed(&self) -> u64 {
        self.source.consumed()
    }
}

/// Lines as keys and values.
pub struct LineRecords {
    pub lines: Lines,
    /// What a line is cut at; without it, a line is a value and its offset the key.
    pub separator: Option<Vec<u8>>,
}

impl Records for LineRecords {
    fn read(&mut self, out: &mut Gathered) -> Result<bool> {
        let has_more = self.lines.advance()?;
        self.lines.for_each(|offset, line| match &self.separator {
            Some(separator) => {
                let (key, value) = lines::cut(line, separator, 1).unwrap_or((line, b""));
                out.push(Datum::text(key), Datum::text(value));
            }
            None => out.push(Datum::new(Writable::Long, &offset.to_be_bytes()), Datum::text(line)),
        })?;
        Ok(has_more)
    }

    fn consumed(&self) -> u64 {
        self.lines.consumed()
    }
}
