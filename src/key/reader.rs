//! Finding the wanted fields of records.

use std::ops::Range;

use anyhow::{Error, Result, bail};
use bstr::{BString, ByteSlice};

use super::json::JsonPaths;
use super::split::{Found, leading_fields};
use super::{Field, find, push_unquoted, stored_fields};
use crate::job::{BadData, FieldRules, Shape, Syntax, excerpt};

/// Added to the span of a field whose text had to be copied, which puts it past any record.
const COPIED: usize = isize::MAX as usize;

/// A sheet holds about this many spans, so that it stays in the first-level cache.
const SHEET_SPANS: usize = 1024;

/// A handle on a wanted field, from [`FieldReader::want`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(usize);

impl Slot {
    /// The whole record, which needs no asking for.
    pub const WHOLE: Self = Self(0);
}

/// The wanted fields of one record.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    text: &'a [u8],
    copies: &'a [u8],
    spans: &'a [Range<usize>],
}

impl<'a> Fields<'a> {
    /// The text of a field, without any quoting.
    #[inline(always)]
    pub fn get(&self, slot: Slot) -> &'a [u8] {
        let Range { start, end } = self.spans[slot.0];
        self.text.get(start..end).unwrap_or_else(|| &self.copies[start - COPIED..end - COPIED])
    }

    /// Where the record starts in the text that it was read from.
    pub fn offset(&self) -> usize {
        self.spans[Slot::WHOLE.0].start
    }
}

/// The wanted fields of some hundreds of records. Short loops over one column after another run
/// much faster than one long loop over the records.
#[derive(Clone, Copy)]
pub struct Sheet<'a> {
    /// Has the spans of all rows.
    all: Fields<'a>,
    width: usize,
}

impl<'a> Sheet<'a> {
    /// The records, in order.
    #[inline(always)]
    pub fn rows(self) -> impl ExactSizeIterator<Item = Fields<'a>> {
        self.all.spans.chunks_exact(self.width).map(move |spans| Fields { spans, ..self.all })
    }

    /// One field of each record.
    #[inline(always)]
    pub fn column(self, slot: Slot) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.rows().map(move |fields| fields.get(slot))
    }
}

/// Takes records of one shape apart, only as far as the wanted fields need.
#[derive(Clone)]
pub struct FieldReader {
    finder: Finder,
    /// A row for each record: where it is, and then its fields by position or in the order of paths.
    spans: Vec<Range<usize>>,
    width: usize,
}

impl FieldReader {
    /// A reader that wants no fields yet.
    pub fn new(shape: &Shape, rules: FieldRules) -> Self {
        let (paths, wanted, copies) = Default::default();
        let finder = Finder { shape: shape.clone(), rules, paths, wanted, copies };
        Self { finder, spans: vec![0..0; SHEET_SPANS], width: 1 }
    }

    /// Adds a field to those that are found.
    pub fn want(&mut self, field: &Field) -> Result<Slot> {
        let index = match field {
            Field::Whole => return Ok(Slot::WHOLE),
            Field::At(position) => *position,
            Field::Path(path) => self.finder.paths.add(path)?,
        };
        if let Err(place) = self.finder.wanted.binary_search(&index) {
            self.finder.wanted.insert(place, index);
        }
        self.width = self.width.max(index + 2);
        self.spans.resize(SHEET_SPANS.max(self.width), 0..0);
        Ok(Slot(index + 1))
    }

    /// Finds the wanted fields. One that is missing is an error, unless the record is blank or
    /// the rules make it empty.
    #[inline(always)]
    pub fn read<'a>(&'a mut self, record: &'a [u8]) -> Result<Fields<'a>> {
        let spans = &mut self.spans[..self.width];
        self.finder.copies.clear();
        spans[Slot::WHOLE.0] = 0..record.len();
        match self.finder.method() {
            Method::Delimited(separator) => {
                self.finder.find::<false, 4>(separator, record, spans)?
            }
            Method::Csv(separator) => self.finder.find::<true, 4>(separator, record, spans)?,
            Method::General => self.finder.find_slowly(record, spans)?,
        }
        Ok(Fields { text: record, copies: &self.finder.copies, spans })
    }

    /// As [`read`](Self::read), for as many of the next `records` in `text` as fill a sheet. With
    /// an error comes the offset of its record.
    #[inline(always)]
    pub fn read_sheet<'a>(
        &'a mut self,
        text: &'a [u8],
        records: &mut impl Iterator<Item = Range<usize>>,
    ) -> Result<Sheet<'a>, (usize, Error)> {
        let (finder, width) = (&mut self.finder, self.width);
        let placed = self
            .spans
            .chunks_exact_mut(width)
            .zip(records)
            .map(|(row, record)| row[Slot::WHOLE.0] = record);
        let count = placed.count();
        let spans = &mut self.spans[..count * width];
        let extent = spans.rchunks(width).next().map_or(0, |last| last[0].end - spans[0].start);
        finder.copies.clear();
        match finder.method() {
            Method::Delimited(separator) if extent < 14 * count => {
                each_row(spans, width, |row| finder.find::<false, 1>(separator, text, row))
            }
            Method::Delimited(separator) => {
                each_row(spans, width, |row| finder.find::<false, 4>(separator, text, row))
            }
            Method::Csv(separator) => {
                each_row(spans, width, |row| finder.find::<true, 4>(separator, text, row))
            }
            Method::General => each_row(spans, width, |row| finder.find_slowly(text, row)),
        }?;
        Ok(Sheet { all: Fields { text, copies: &finder.copies, spans }, width })
    }
}

/// A loop of its own for each way of finding fields, so that it keeps its values in registers.
#[inline(never)]
fn each_row(
    spans: &mut [Range<usize>],
    width: usize,
    mut find: impl FnMut(&mut [Range<usize>]) -> Result<()>,
) -> Result<(), (usize, Error)> {
    for row in spans.chunks_exact_mut(width) {
        find(row).map_err(|error| (row[Slot::WHOLE.0].start, error))?;
    }
    Ok(())
}

#[derive(Clone)]
struct Finder {
    shape: Shape,
    rules: FieldRules,
    paths: JsonPaths,
    /// Positions, or the indexes of paths.
    wanted: Vec<usize>,
    /// The fields that had to be unquoted or unescaped.
    copies: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Method {
    Delimited(u8),
    Csv(u8),
    General,
}

impl Finder {
    #[inline(always)]
    fn method(&self) -> Method {
        match self.shape.syntax {
            Syntax::Delimited(ref separator) if separator.len() == 1 => {
                Method::Delimited(separator[0])
            }
            Syntax::Csv(separator) => Method::Csv(separator),
            _ => Method::General,
        }
    }

    /// Completes a row that says where its record is.
    #[inline(always)]
    fn find<const QUOTES: bool, const LANES: usize>(
        &mut self,
        separator: u8,
        text: &[u8],
        row: &mut [Range<usize>],
    ) -> Result<()> {
        let [record, spans @ ..] = row else { return Ok(()) };
        match leading_fields::<QUOTES, LANES>(text, record.clone(), separator, spans) {
            Found::Plain => {}
            Found::Quoted => self.unquote(text, spans),
            Found::Irregular => self.find_slowly(text, row)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn find_slowly(&mut self, text: &[u8], row: &mut [Range<usize>]) -> Result<()> {
        let [record, spans @ ..] = row else { return Ok(()) };
        let (mut start, record) = (record.start, &text[record.clone()]);
        spans.fill(0..0);
        let missing = match &self.shape.syntax {
            _ if record.is_empty() || spans.is_empty() => None,
            Syntax::Json => {
                let missing = self.paths.extract(record, &mut self.copies, spans)?;
                spans.iter_mut().for_each(|span| *span = COPIED + span.start..COPIED + span.end);
                missing
            }
            syntax => {
                let placed =
                    spans.iter_mut().zip(stored_fields(record, syntax)).map(|(span, stored)| {
                        *span = start..start + stored.len();
                        start = span.end + syntax.separator().len();
                    });
                let missing = (placed.count() < spans.len()).then(|| Field::At(spans.len() - 1));
                if let Syntax::Csv(_) = syntax {
                    self.unquote(text, spans);
                }
                missing
            }
        };
        if let Some(field) = missing.filter(|_| !self.rules.allow_missing) {
            bail!(missing_field(record, field.name(&self.shape), &self.shape.syntax));
        }
        Ok(())
    }

    #[inline(never)]
    fn unquote(&mut self, text: &[u8], spans: &mut [Range<usize>]) {
        for &position in &self.wanted {
            let span = &mut spans[position];
            let stored @ [b'"', inner @ .., b'"'] = &text[span.clone()] else { continue };
            if find(inner, b"\"").is_none() {
                *span = span.start + 1..span.end - 1;
            } else {
                let start = self.copies.len();
                push_unquoted(&mut self.copies, stored, &self.shape.syntax);
                *span = COPIED + start..COPIED + self.copies.len();
            }
        }
    }
}

#[cold]
fn missing_field(record: &[u8], name: BString, syntax: &Syntax) -> BadData {
    let hint = match syntax {
        Syntax::Delimited(_) if record.starts_with(b"{") => {
            "for JSON add --format jsonl; otherwise "
        }
        Syntax::Delimited(separator) if !record.contains_str(separator) => {
            match record.find_byteset(b",;") {
                Some(_) => "for CSV add --format csv; otherwise ",
                None => "-t names another separator; ",
            }
        }
        _ => "",
    };
    let (record, name) = (excerpt(record), excerpt(&name));
    BadData(format!("{record} has no field {name} ({hint}--allow-missing takes it as empty)"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn csv_fields_agree_with_the_csv_crate() {
        let mut rng = fastrand::Rng::with_seed(4);
        let shape = Shape { syntax: Syntax::Csv(b','), ..Shape::default() };
        for _ in 0..3000 {
            let alphabet = if rng.bool() { &b"abc"[..] } else { b"aaaaaaaaaaaaaaaa,\"\n" };
            let mut field =
                |_| (0..rng.usize(..40)).map(|_| *rng.choice(alphabet).unwrap()).collect();
            let row: Vec<Vec<u8>> = (0..5).map(&mut field).collect();
            let mut writer = csv::Writer::from_writer(Vec::new());
            writer.write_record(&row).unwrap();
            let line = writer.into_inner().unwrap();

            let mut reader = FieldReader::new(&shape, FieldRules::default());
            let position = rng.usize(..6);
            let slot = reader.want(&Field::At(position)).unwrap();
            let found = reader.read(&line[..line.len() - 1]).ok().map(|fields| fields.get(slot));
            assert_eq!(found, row.get(position).map(Vec::as_slice));
        }
    }
}
