//! What stands before the first record of an input.

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::Split;
use super::csv::{self, Table};
use super::framing::{self, Framing};
use super::text::Text;
use crate::job::{Format, Header, InputFormat, MAX_RECORD_BYTES, Shape, excerpt};
use crate::key::{MAX_FIELDS, stored_fields};

/// The most bytes of leading comments. They travel with the job to every task.
const MAX_COMMENT_BYTES: usize = 64 << 20;

/// Who wrote a text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// Anyone, so it is cleaned up.
    Input,
    /// A command or an earlier stage, so it is taken as it is.
    Program,
}

/// The top of one input.
pub(super) struct Preamble {
    pub(super) header: Header,
    /// How the rows of a CSV file are written, unless it has none at all.
    pub(super) table: Option<Table>,
    /// The offset of the first record in the decompressed file.
    pub(super) end: u64,
    origin: Origin,
}

impl Preamble {
    /// Reads the top of the file that `split` is a part of.
    pub(super) fn of_file(split: &Split, format: &InputFormat) -> Result<Self> {
        Self::read(&mut Text::open(&split.whole(), format)?, format, Origin::Input)
    }

    /// Leaves `text` at its first record.
    pub(super) fn read(text: &mut Text, format: &InputFormat, origin: Origin) -> Result<Self> {
        let mut header = Header::default();
        if let Some(prefix) = &format.header_prefix {
            let exact = origin == Origin::Program || format.format == Format::Raw;
            header.comments = read_comments(text, prefix, exact)?;
        }
        let table = match format.format {
            Format::Csv => csv::read_header(text, format, origin)?,
            _ => None,
        };
        header.columns = table.as_ref().map(|table| table.columns.clone());
        Ok(Self { header, table, end: text.source().position(), origin })
    }

    /// Describes a title that could have been the header. Later files need no such notice, since
    /// their names must match these.
    pub(super) fn doubtful_title(&self, text: &Text, format: &InputFormat) -> Option<String> {
        self.table.as_ref().filter(|table| table.has_close_title)?;
        Some(format!(
            "the title of {}: the header is {} (--header-line N names another)",
            text.source().name(),
            excerpt(format.shape(self.header.clone()).header_row().trim_ascii_end())
        ))
    }

    /// How to turn this input's records into those of `shape`, or why that cannot be done.
    pub(super) fn framing(
        &self,
        format: &InputFormat,
        shape: &Shape,
    ) -> Result<Box<dyn Framing>, String> {
        match &self.table {
            Some(table) => Ok(Box::new(csv::Rows::new(table, format, shape, self.origin)?)),
            None => Ok(framing::plain(format, self.origin == Origin::Program)),
        }
    }
}

/// As many empty names as the first record of `text` that is not empty has fields.
pub(super) fn unnamed_columns(
    text: &mut Text,
    format: &InputFormat,
) -> Result<Option<Vec<BString>>> {
    let mut start = 0;
    let record = loop {
        let held = &text.bytes()[start..];
        match held.split_once_str(format.terminator()) {
            Some((record @ (b"" | b"\r"), _)) => start += record.len() + format.terminator().len(),
            Some((record, _)) => break record,
            None if text.has_ended() || text.bytes().len() > MAX_RECORD_BYTES => break held,
            None => text.fill()?,
        }
    };
    let width = stored_fields(record, &format.shape(Header::default()).syntax).count();
    Ok((!record.is_empty()).then(|| vec![BString::default(); width.min(MAX_FIELDS)]))
}

fn read_comments(text: &mut Text, prefix: &[u8], exact: bool) -> Result<BString> {
    let mut comments = BString::default();
    while text.peek(prefix.len())? == prefix {
        let line = loop {
            let line = text.bytes().lines_with_terminator().next().unwrap_or_default();
            if comments.len() + line.len() > MAX_COMMENT_BYTES {
                let limit = MAX_COMMENT_BYTES >> 20;
                let message = format!("more than {limit} MiB of lines start with --header-prefix");
                return Err(text.blame(0, &message));
            }
            if line.ends_with(b"\n") || text.has_ended() {
                break line;
            }
            text.fill()?;
        };
        let content = line.strip_suffix(b"\r\n").filter(|_| !exact).or(line.strip_suffix(b"\n"));
        comments.extend_from_slice(content.unwrap_or(line));
        comments.push(b'\n');
        text.consume(line.len());
    }
    Ok(comments)
}
