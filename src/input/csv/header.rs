//! Working out a file's dialect, header and width from its first rows.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::columns::settle_repeats;
use super::row::Row;
use super::separator::{guess_separator, is_padded};
use super::{Dialect, Table, without_line_end};
use crate::input::framing::Flaw;
use crate::input::preamble::Origin;
use crate::input::text::Text;
use crate::job::{CsvOptions, HeaderRow, InputFormat, excerpt};

/// How many rows that are not blank are looked at, if they are within the bytes below.
pub(super) const SAMPLE_ROWS: usize = 200;
const SAMPLE_BYTES: usize = 64 << 10;

/// The sample grows this far in search of a few whole rows.
const MAX_SAMPLE_BYTES: usize = 256 << 20;

/// Leaves `text` at the first row of data. `None` means that there is not even a header.
pub(in crate::input) fn read_header(
    text: &mut Text,
    format: &InputFormat,
    origin: Origin,
) -> Result<Option<Table>> {
    if let (HeaderRow::Line(line), Origin::Input) = (format.csv.header, origin) {
        text.skip_lines_before(line.get() as u64)?;
    }
    // A program may not print its next row until its first has been dealt with.
    let mut len = if origin == Origin::Input { SAMPLE_BYTES } else { 1 };
    loop {
        let head = text.peek(len)?;
        let at_end = head.len() < len;
        let found = match origin {
            Origin::Input => detect(head, at_end, format),
            Origin::Program => first_row(text.bytes(), at_end, format),
        };
        match found.map_err(|flaw| text.blame(flaw.offset, &flaw.message))? {
            Some((table, len)) => {
                text.consume(len);
                return Ok(Some(table));
            }
            None if at_end => {
                text.consume(text.bytes().len());
                return Ok(None);
            }
            None if len > MAX_SAMPLE_BYTES => {
                let message = "the first rows are longer than 256 MiB, or a quote in them is never \
                               closed (--no-quotes takes quotes as text)";
                return Err(text.blame(0, message));
            }
            None if origin == Origin::Input => len *= 4,
            None => len = text.bytes().len() + 1,
        }
    }
}

/// Takes a program's first row as it is.
fn first_row(
    head: &[u8],
    at_end: bool,
    format: &InputFormat,
) -> Result<Option<(Table, usize)>, Flaw> {
    let separator = format.csv_separator().unwrap_or(b',');
    let dialect = Dialect { separator, quotes: true, padded: false };
    let mut row = Row::default();
    let parsed = row.parse(head, dialect, at_end);
    let Some(len) = parsed.map_err(|message| Flaw { offset: 0, message: message.into() })? else {
        return Ok(None);
    };
    let (columns, len) = match format.csv.header {
        HeaderRow::Absent => (vec![BString::default(); row.len()], 0),
        _ => (row.fields().map(BString::from).collect(), len),
    };
    Ok(Some((Table::new(dialect, columns), len)))
}

/// The table and the offset of its data, or `None` if `head` shows too little.
fn detect(head: &[u8], at_end: bool, format: &InputFormat) -> Result<Option<(Table, usize)>, Flaw> {
    let (hint, start) = match head {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', hint, b'\r' | b'\n', ..] => (Some(*hint), 5),
        _ => (None, 0),
    };
    let quotes = !format.csv.literal_quotes;
    let separator = match format.csv_separator().or(hint) {
        Some(separator) => separator,
        None => guess_separator(head, quotes)?,
    };
    let sample = |padded| Sample::read(head, start, Dialect { separator, quotes, padded }, at_end);
    let has_padded_header = |sample: &Sample| {
        let first = sample.first_of_table(format.csv.header);
        first.is_some_and(|first| is_padded(&head[sample.rows[first].1.clone()], separator))
    };
    let padded = head.contains_str([separator, b' ']).then(|| sample(true));
    let mut sample = padded.filter(has_padded_header).unwrap_or_else(|| sample(false));
    let Some(first) = sample.first_of_table(format.csv.header) else {
        return sample.flaw.take().map_or(Ok(None), Err);
    };
    let is_cut_short = !at_end && sample.flaw.is_none() && sample.rows.len() < first + 2;
    if is_cut_short && head.len() <= SAMPLE_BYTES * 16 {
        return Ok(None);
    }
    sample.table(head, first, &format.csv).map(Some)
}

/// The commonest value, the greatest of equals, and how often it occurs.
pub(super) fn commonest(values: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default()
}

fn filled(row: &Row) -> usize {
    row.fields().filter(|field| !field.trim_ascii().is_empty()).count()
}

fn is_number(field: &[u8]) -> bool {
    let field = field.trim_ascii();
    field.iter().any(u8::is_ascii_digit) && field.iter().all(|b| b"0123456789+-.,".contains(b))
}

/// The first rows of a file that are not blank, each with its place.
struct Sample {
    dialect: Dialect,
    rows: Vec<(Row, Range<usize>)>,
    /// Why there are no more. It is for the reader to report, unless it hides the header.
    flaw: Option<Flaw>,
}

impl Sample {
    fn read(head: &[u8], mut offset: usize, dialect: Dialect, at_end: bool) -> Self {
        let mut sample = Self { dialect, rows: Vec::new(), flaw: None };
        let mut row = Row::default();
        while sample.rows.len() < SAMPLE_ROWS {
            match row.parse(&head[offset..], dialect, at_end) {
                Ok(Some(len)) => {
                    if !row.is_blank() {
                        sample.rows.push((row.clone(), offset..offset + len));
                    }
                    offset += len;
                }
                Ok(None) => break,
                Err(message) => {
                    sample.flaw = Some(Flaw { offset, message: message.into() });
                    break;
                }
            }
        }
        sample
    }

    /// The first row that is not part of a title.
    fn first_of_table(&self, header: HeaderRow) -> Option<usize> {
        self.rows.first()?;
        let (width, _) = commonest(self.rows.iter().map(|(row, _)| row.len()));
        if header != HeaderRow::Detect || width == 1 {
            return Some(0);
        }
        let is_title = |row: &Row| {
            let first = row.get(0).unwrap_or_default();
            let is_one_cell = filled(row) == 1 && (!first.is_empty() || row.len() > 2);
            is_one_cell || (first.starts_with(b"#") && row.len() != width)
        };
        let rows = || self.rows.iter().map(|(row, _)| row);
        let after_titles = rows().position(|row| !is_title(row)).unwrap_or(0);

        // Anything much narrower than the table is a title too, if a blank row sets it off.
        let narrow =
            rows().take_while(|row| is_title(row) || row.len() < width || 2 * filled(row) <= width);
        let after_block = narrow.count();
        let is_set_off = (1..self.rows.len()).contains(&after_block)
            && self.rows[after_block - 1].1.end < self.rows[after_block].1.start;
        Some(if is_set_off { after_block } else { after_titles })
    }

    /// Refuses to take the row `first` for the header if it may well be data.
    fn check_header(&self, head: &[u8], first: usize) -> Result<(), String> {
        let ((row, place), below) = (&self.rows[first], &self.rows[first + 1..]);
        let is_year = |field: &[u8]| matches!(field.trim_ascii(), [b'1' | b'2', b'0' | b'9', _, _]);
        let is_data = |field: &[u8]| is_number(field) && !is_year(field);
        let heads_numbers = |(at, name)| {
            is_data(name) && below.iter().any(|(row, _)| row.get(at).is_some_and(is_number))
        };
        let numbers = row.fields().filter(|field| is_number(field)).count();
        // Below a title only a row of names is believed, or the title may be a header itself.
        let problem = if first > 0 && (numbers == filled(row) || row.fields().any(is_data)) {
            "does not look like a header, and the rows above it are too narrow to be one \
             (--header-line N says where it is, and -t names the separator)"
        } else if row.fields().enumerate().any(heads_numbers) {
            "looks like data, not like a header (--no-header takes it as data, and \
             --header-line 1 as the header)"
        } else {
            return Ok(());
        };
        Err(format!("{} {problem}", excerpt(head[place.clone()].trim_ascii_end())))
    }

    /// The table whose header, or first row, is the row `first`, and the offset of its data.
    fn table(
        &self,
        head: &[u8],
        first: usize,
        options: &CsvOptions,
    ) -> Result<(Table, usize), Flaw> {
        let (row, place) = &self.rows[first];
        let flaw = |message| Flaw { offset: place.start, message };
        let data = || self.rows[first + 1..].iter().map(|(row, _)| row);
        let mut table = Table {
            has_line_feeds: !head[..place.end].ends_with(b"\r"),
            has_close_title: first > 0 && self.rows[first - 1].1.end == place.start,
            ..Table::new(self.dialect, vec![BString::default(); row.len()])
        };
        if options.header == HeaderRow::Absent {
            return Ok((table, place.start));
        }
        if options.header == HeaderRow::Detect {
            self.check_header(head, first).map_err(flaw)?;
        }
        table.columns = row.fields().map(|name| name.trim_ascii().into()).collect();

        // Spreadsheets save the unused columns to the right of a table too.
        let is_unused = |at| data().all(|row| row.get(at).is_none_or(<[u8]>::is_empty));
        while let [_, .., last] = &table.columns[..]
            && last.is_empty()
            && is_unused(table.columns.len() - 1)
        {
            table.columns.pop();
        }
        if data().next().is_some()
            && data().all(|it| it.len() == row.len() + 1)
            && is_unused(row.len())
        {
            table.stored_width += 1;
        }
        if options.header == HeaderRow::Detect && filled(row) > 1 {
            table.repeatable_header = Some(without_line_end(&head[place.clone()]).into());
        }
        settle_repeats(&mut table.columns, options.number_repeats).map_err(flaw)?;
        Ok((table, place.end))
    }
}
