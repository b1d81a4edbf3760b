//! Opening splits and streams as records.

use std::io::Read;

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::framing::{Framed, Framing};
use super::preamble::{Origin, Preamble};
use super::spool::{Spool, SpoolReader};
use super::text::{Text, too_long};
use super::{BATCH_BYTES, Batch, RecordReader, Source, Split};
use crate::job::{BadData, Compression, Format, InputFormat, MAX_RECORD_BYTES, Shape};

/// Reads a planned split as records of `shape`, which is the plan's for the split's side.
pub fn open(split: &Split, format: &InputFormat, shape: &Shape) -> Result<Box<dyn RecordReader>> {
    if let Some(spool) = &split.spool {
        return Ok(Box::new(SpoolReader::new(split, spool.clone())));
    }
    if format.format == Format::Paths {
        let path = split.location.to_os_string().into_encoded_bytes();
        let record = [&path, format.terminator()].concat();
        ensure!(
            !path.contains_str(format.terminator()),
            BadData(format!(
                "{}: the path holds the end of a record; use --record-separator nul",
                split.location
            ))
        );
        let mut spool = Spool::default();
        spool.push(Batch { bytes: &record, ends: Some(&[record.len()]) });
        return Ok(Box::new(SpoolReader::new(split, spool.into())));
    }
    let mut text = Text::open(split, format)?;
    let preamble = if split.is_whole() || !format.has_header() {
        Preamble::read(&mut text, format, Origin::Input)?
    } else {
        let preamble = Preamble::of_file(split, format)?;
        if split.start == 0 {
            text.skip_to(preamble.end)?;
        }
        preamble
    };
    let refuses_bare_cr = split.start == 0 && wants_line_feeds(format);
    Ok(Box::new(Records::new(text, &preamble, format, shape, refuses_bare_cr)?))
}

/// Reads an input that can be read only once, just as [`open`] reads a file. `name` is for messages.
pub fn read_pipe<'a>(
    reader: impl Read + Send + 'a,
    name: &str,
    format: &InputFormat,
) -> Result<(Shape, Box<dyn RecordReader + 'a>)> {
    let mut text = Text::pipe(reader, name, format)?;
    let preamble = Preamble::read(&mut text, format, Origin::Input)?;
    let shape = format.shape(preamble.header.clone());
    let records = Records::new(text, &preamble, format, &shape, wants_line_feeds(format))?;
    Ok((shape, Box::new(records)))
}

/// Reads what a command or an earlier stage prints.
///
/// Nothing is decompressed or guessed, and a CR or byte order mark is data. CSV has the format's
/// separator, and its header is its first row.
pub fn read_output<'a>(
    reader: impl Read + Send + 'a,
    name: &str,
    format: &InputFormat,
) -> Result<(Shape, Box<dyn RecordReader + 'a>)> {
    let mut text = Text::exact(Source::pipe(reader, name, Compression::Given(None))?);
    let preamble = Preamble::read(&mut text, format, Origin::Program)?;
    let shape = format.shape(preamble.header.clone());
    let records = Records::new(text, &preamble, format, &shape, false)?;
    Ok((shape, Box::new(records)))
}

pub(super) fn wants_line_feeds(format: &InputFormat) -> bool {
    matches!(format.format, Format::Lines | Format::Jsonl) && format.terminator() == b"\n"
}

/// The records of a text.
pub(super) struct Records<'a> {
    text: Text<'a>,
    framing: Box<dyn Framing>,
    framed: Framed,
    /// The bytes behind the latest batch, which are consumed when the next is asked for.
    taken: usize,
    /// Set until a line feed has been seen.
    refuses_bare_cr: bool,
}

impl<'a> Records<'a> {
    /// `text` stands at a record.
    pub(super) fn new(
        text: Text<'a>,
        preamble: &Preamble,
        format: &InputFormat,
        shape: &Shape,
        refuses_bare_cr: bool,
    ) -> Result<Self> {
        let framing = (preamble.framing(format, shape))
            .map_err(|problem| BadData(format!("{}: {problem}", text.source().name())))?;
        Ok(Self { text, framing, framed: Framed::default(), taken: 0, refuses_bare_cr })
    }

    /// Frames the next stretch of text, which may hold no record. Returns false at the end.
    fn advance(&mut self) -> Result<bool> {
        const MAX_VIEW: usize = MAX_RECORD_BYTES + b"\r\n".len();

        self.text.consume(std::mem::take(&mut self.taken));
        let mut view = BATCH_BYTES;
        loop {
            let held = self.text.bytes();
            let at_end = self.text.has_ended() && held.len() <= view;
            if at_end && held.is_empty() {
                return self.text.source().verify().map(|()| false);
            }
            self.framed.clear();
            let framed =
                self.framing.frame(&held[..held.len().min(view)], at_end, &mut self.framed);
            self.taken = framed.map_err(|flaw| self.text.blame(flaw.offset, &flaw.message))?;
            if self.taken > 0 {
                return Ok(true);
            } else if held.len() <= view {
                self.text.fill()?;
                view = self.text.bytes().len().clamp(view, MAX_VIEW);
            } else if view < MAX_VIEW {
                view = MAX_VIEW.min(view + view / 2);
            } else {
                return Err(self.text.blame(0, &too_long()));
            }
        }
    }

    /// A file with old Macintosh line ends would be one record.
    fn check_line_ends(&self) -> Result<()> {
        let text = &self.text.bytes()[..self.taken];
        if text.find_byte(b'\n').is_none() && text.find_iter("\r").nth(1).is_some() {
            let message = "lines end at CR alone; convert them with tr '\\r' '\\n', or take them as \
                           one record with --format raw";
            return Err(self.text.blame(0, message));
        }
        Ok(())
    }
}

impl RecordReader for Records<'_> {
    fn next_batch(&mut self) -> Result<Option<Batch<'_>>> {
        while self.advance()? {
            if std::mem::take(&mut self.refuses_bare_cr) {
                self.check_line_ends()?;
            }
            if !self.framed.copied || !self.framed.bytes.is_empty() {
                return Ok(Some(self.framed.batch(&self.text.bytes()[..self.taken])));
            }
        }
        Ok(None)
    }

    fn consumed(&self) -> u64 {
        self.text.source().consumed()
    }

    /// The record starts where the longest prefix that holds only earlier records is left off.
    fn locate(&self, record_in_batch: usize) -> String {
        let mut framed = Framed::default();
        let (mut low, mut high, mut start) = (0, self.taken, 0);
        while low < high {
            let prefix = &self.text.bytes()[..(low + high).div_ceil(2)];
            framed.clear();
            match self.framing.frame(prefix, false, &mut framed) {
                Ok(taken) if framed.batch(&prefix[..taken]).count() <= record_in_batch => {
                    (low, start) = (prefix.len(), taken);
                }
                _ => high = prefix.len() - 1,
            }
        }
        self.text.locate(start)
    }
}
