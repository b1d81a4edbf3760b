//! Working out a file's separator, header and width from its first rows.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::row::Row;
use super::{Dialect, Table, without_line_end};
use crate::input::framing::Flaw;
use crate::input::preamble::Origin;
use crate::input::text::Text;
use crate::job::{CsvOptions, HeaderRow, InputFormat, excerpt};

/// The separators that are recognised. The last one never wins a tie.
const SEPARATORS: [u8; 4] = *b",;\t|";

/// How many rows that are not blank are looked at, if they are within the bytes below.
const SAMPLE_ROWS: usize = 200;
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

/// Picks the separator that gives the most rows of one width.
fn guess_separator(head: &[u8], quotes: bool) -> Result<u8, Flaw> {
    // Building a reader takes longer than reading a small file.
    let occurs = |separator: &u8| head.find_byte(*separator).is_some();
    if !SEPARATORS[1..].iter().any(occurs) {
        return Ok(b',');
    }
    let score = |&separator: &u8| {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).quoting(quotes).has_headers(false).flexible(true);
        let rows = builder.from_reader(head).into_byte_records().map_while(Result::ok);
        let rows = rows.filter(|row| !row.as_slice().trim_ascii().is_empty() || row.len() > 1);
        let widths: Vec<usize> = rows.take(SAMPLE_ROWS).map(|row| row.len()).collect();
        let (_, agreeing) = commonest(widths.iter().copied().filter(|&width| width > 1));
        // A few separators in a single column are text.
        if 2 * widths.iter().filter(|&&width| width == 1).count() > widths.len() + 4 {
            0
        } else {
            agreeing
        }
    };
    let scores = SEPARATORS.each_ref().map(|it| if occurs(it) { score(it) } else { 0 });
    let best = scores.into_iter().max().unwrap_or(0);
    let mut winners = SEPARATORS.into_iter().zip(scores).filter(|&(_, score)| score == best);
    match (winners.next(), winners.next()) {
        (Some((one, _)), Some((other, _))) if best > 0 && other != b'|' => {
            let (one, other) = (excerpt(&[one]), excerpt(&[other]));
            let message = format!("fields may be separated by {one} or by {other}; -t says which");
            Err(Flaw { offset: 0, message })
        }
        (first, _) => Ok(first.map_or(b',', |(separator, _)| separator)),
    }
}

/// The commonest value, the greatest of equals, and how often it occurs.
fn commonest(values: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default()
}

/// Whether a space follows every separator of the row.
fn is_padded(row: &[u8], separator: u8) -> bool {
    let unquoted = row.split_str("\"").step_by(2);
    let mut pieces = unquoted.flat_map(|text| text.split(move |&byte| byte == separator).skip(1));
    separator != b' '
        && pieces.next().is_some_and(|piece| piece.starts_with(b" "))
        && pieces.all(|piece| piece.starts_with(b" "))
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
        // Below a title only a row of names is believed, or the title may be a header itself.
        let numbers = row.fields().filter(|field| is_number(field)).count();
        let is_year = |field: &[u8]| matches!(field.trim_ascii(), [b'1' | b'2', b'0' | b'9', _, _]);
        let is_data = |field: &[u8]| is_number(field) && !is_year(field);
        if first > 0 && (numbers == filled(row) || row.fields().any(is_data)) {
            return Err(flaw(format!(
                "{} does not look like a header, and the rows above it are too narrow to be one \
                 (--header-line N says where it is, and -t names the separator)",
                excerpt(head[place.clone()].trim_ascii_end())
            )));
        }
        let heads_numbers =
            |(at, name)| is_data(name) && data().any(|row| row.get(at).is_some_and(is_number));
        if options.header == HeaderRow::Detect && row.fields().enumerate().any(heads_numbers) {
            return Err(flaw(format!(
                "{} looks like data, not like a header (--no-header takes it as data, and \
                 --header-line 1 as the header)",
                excerpt(head[place.clone()].trim_ascii_end())
            )));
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

fn settle_repeats(names: &mut [BString], numbers_them: bool) -> Result<(), String> {
    let mut taken: HashSet<BString> = names.iter().cloned().collect();
    let mut seen = std::collections::HashMap::<BString, usize>::new();
    for name in names.iter_mut().filter(|name| !name.is_empty()) {
        let count = seen.entry(name.clone()).or_default();
        *count += 1;
        if *count > 1 && !numbers_them {
            return Err(format!(
                "the header has the column {} twice (--number-repeats adds _2 to the second; \
                 --no-header takes this row as data)",
                excerpt(name)
            ));
        }
        while *count > 1 {
            let numbered = BString::from([name, format!("_{count}").as_bytes()].concat());
            if taken.insert(numbered.clone()) {
                *name = numbered;
                break;
            }
            *count += 1;
        }
    }
    Ok(())
}
