//! CSV as people save it, turned into the job's one dialect and column order.
//!
//! In that dialect a row ends in a line feed, every row has the same width, and a field is quoted
//! only if it must be. [`scan`] passes over rows that are like that already, or nearly so;
//! [`row`] takes any other apart.

mod columns;
mod header;
mod quotes;
mod row;
mod scan;
mod separator;

use bstr::BString;

use self::columns::match_columns;
use self::row::Row;
use self::scan::Scanner;
use super::framing::{Flaw, Framed, Framing};
use super::preamble::Origin;
use crate::job::{InputFormat, RaggedRows, Shape, excerpt};

pub(super) use header::read_header;

/// After a try that took no row, the scanner leaves this many to be taken apart.
const SCANNER_REST: usize = 8;

/// How one file writes its fields.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    separator: u8,
    /// Whether a double quote at the start of a field opens it.
    quotes: bool,
    /// Whether spaces at the start of a field are not part of it.
    padded: bool,
}

/// What the top of a file says about its rows.
#[derive(Clone, Debug)]
pub(super) struct Table {
    pub(super) dialect: Dialect,
    /// Empty names if there is no header.
    pub(super) columns: Vec<BString>,
    /// The fields of a row as it is stored, with any unused ones at its end.
    stored_width: usize,
    /// False if rows end at CR alone.
    pub(super) has_line_feeds: bool,
    /// The header row as it is stored, if a row that repeats it is a header too, as after `cat`.
    repeatable_header: Option<BString>,
    /// Set if a title stands right above the header, where it could be a header itself.
    pub(super) has_close_title: bool,
}

impl Table {
    fn new(dialect: Dialect, columns: Vec<BString>) -> Self {
        Self {
            dialect,
            stored_width: columns.len(),
            columns,
            has_line_feeds: true,
            repeatable_header: None,
            has_close_title: false,
        }
    }

    fn is_header(&self, stored: &[u8]) -> bool {
        self.repeatable_header.as_ref().is_some_and(|header| {
            let row = stored.strip_prefix("\u{feff}".as_bytes()).unwrap_or(stored);
            without_line_end(row) == header
        })
    }
}

fn without_line_end(row: &[u8]) -> &[u8] {
    let row = row.strip_suffix(b"\n").unwrap_or(row);
    row.strip_suffix(b"\r").unwrap_or(row)
}

/// The framing of one file's rows.
pub(super) struct Rows {
    table: Table,
    /// The separator that rows are to have.
    separator: u8,
    ragged_rows: RaggedRows,
    keeps_blank_rows: bool,
    /// For each of the job's columns, where this file has it.
    order: Vec<Option<usize>>,
    /// `None` if every row has to be taken apart.
    scanner: Option<Scanner>,
}

impl Rows {
    /// Fails if the file's columns are not those of `shape`.
    pub(super) fn new(
        table: &Table,
        format: &InputFormat,
        shape: &Shape,
        origin: Origin,
    ) -> Result<Self, String> {
        let ragged_rows = format.csv.ragged_rows;
        let wanted = shape.header.columns.as_deref().unwrap_or(&table.columns);
        let order = match_columns(wanted, &table.columns, ragged_rows)?;
        let in_order = order.iter().copied().eq((0..table.stored_width).map(Some));
        let separator = shape.syntax.separator()[0];
        let scanner = (in_order && !table.dialect.padded).then(|| Scanner::new(table, separator));
        let (table, keeps_blank_rows) = (table.clone(), origin == Origin::Program);
        Ok(Self { table, separator, ragged_rows, keeps_blank_rows, order, scanner })
    }

    /// Whether a row is passed on.
    fn admit(&self, row: &Row, stored: &[u8]) -> Result<bool, String> {
        let (found, width) = (row.len(), self.table.columns.len());
        if row.is_blank() && !(self.keeps_blank_rows && found == width) {
            return Ok(false);
        }
        if self.table.is_header(stored) {
            return Ok(false);
        }
        let loses_values = row.fields().skip(width).any(|field| !field.is_empty());
        if found == width || (found == self.table.stored_width && !loses_values) {
            return Ok(true);
        }
        let advice = match self.ragged_rows {
            RaggedRows::Skip => return Ok(false),
            RaggedRows::Fit => return Ok(true),
            RaggedRows::Pad if !loses_values => return Ok(true),
            _ if found < width => "--ragged-rows pad fills short rows, and skip leaves them out",
            _ => {
                "a separator inside a value, as in 1,234, needs quotes; --ragged-rows fit cuts \
                 long rows, and skip leaves them out"
            }
        };
        Err(format!(
            "the row {} has {found} field{}, but the table has {width} ({advice}; if the header \
             or the separator was mistaken, --header-line and -t name them)",
            excerpt(stored.trim_ascii_end()),
            if found == 1 { "" } else { "s" },
        ))
    }
}

impl Framing for Rows {
    fn frame(&self, text: &[u8], at_end: bool, out: &mut Framed) -> Result<usize, Flaw> {
        let (mut taken, mut multiline) = (0, false);
        let (mut row, mut resting) = (Row::default(), 0);
        loop {
            if resting > 0 {
                resting -= 1;
            } else if let Some(scanner) = &self.scanner {
                let run = scanner.take(text, taken, out);
                resting = if run.len == 0 { SCANNER_REST } else { 0 };
                taken += run.len;
                multiline |= run.multiline;
            }
            let flaw = |message| Flaw { offset: taken, message };
            let parsed = row.parse(&text[taken..], self.table.dialect, at_end);
            let Some(len) = parsed.map_err(|message| flaw(message.into()))? else { break };
            if !out.copied {
                out.push(&text[..taken]);
            }
            if self.admit(&row, &text[taken..][..len]).map_err(flaw)? {
                multiline |= row.write(&self.order, self.separator, &mut out.bytes);
            }
            taken += len;
        }
        if multiline {
            scan::row_ends(if out.copied { &out.bytes } else { &text[..taken] }, &mut out.ends);
        }
        Ok(taken)
    }
}
