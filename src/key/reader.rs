//! Finding the wanted fields of a record.

use std::ops::Range;

use anyhow::{Result, bail};
use bstr::{BString, ByteSlice};

use super::Field;
use super::json::JsonPaths;
use super::scan::{self, Window};
use crate::job::{BadData, FieldRules, Shape, Syntax, excerpt};

/// A handle on a wanted field, from [`FieldReader::want`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(usize);

impl Slot {
    const WHOLE: Self = Self(usize::MAX);
}

/// Takes records of one shape apart, only as far as the wanted fields need.
#[derive(Clone)]
pub struct FieldReader {
    shape: Shape,
    rules: FieldRules,
    paths: JsonPaths,
    /// Where each field is: by position, or for JSON in the order of `paths`.
    spans: Vec<Range<usize>>,
    /// The fields of a record in which they had to be unquoted.
    unquoted: Vec<u8>,
}

/// The wanted fields of one record.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    record: &'a [u8],
    text: &'a [u8],
    spans: &'a [Range<usize>],
}

impl<'a> Fields<'a> {
    /// The text of a field, without any quoting.
    #[inline(always)]
    pub fn get(&self, slot: Slot) -> &'a [u8] {
        match self.spans.get(slot.0) {
            Some(span) => &self.text[span.clone()],
            None => self.record,
        }
    }
}

impl FieldReader {
    /// A reader that wants no fields yet.
    pub fn new(shape: &Shape, rules: FieldRules) -> Self {
        Self {
            shape: shape.clone(),
            rules,
            paths: JsonPaths::default(),
            spans: Vec::new(),
            unquoted: Vec::new(),
        }
    }

    /// Adds a field to those that [`read`](Self::read) finds.
    pub fn want(&mut self, field: &Field) -> Result<Slot> {
        let index = match field {
            Field::Whole => return Ok(Slot::WHOLE),
            Field::At(position) => *position,
            Field::Path(path) => self.paths.add(path)?,
        };
        self.spans.resize(self.spans.len().max(index + 1), 0..0);
        Ok(Slot(index))
    }

    /// Finds the wanted fields. One that is missing is an error, unless the record is blank or
    /// the rules make it empty.
    #[inline(always)]
    pub fn read<'a>(&'a mut self, record: &'a [u8]) -> Result<Fields<'a>> {
        let found = match &self.shape.syntax {
            Syntax::Delimited(separator) if separator.len() == 1 => {
                split::<false>(record, separator[0], &mut self.spans)
            }
            Syntax::Csv(separator) => split::<true>(record, *separator, &mut self.spans),
            _ => false,
        };
        if !found {
            return self.read_slowly(record);
        }
        Ok(Fields { record, text: record, spans: &self.spans })
    }

    fn read_slowly<'a>(&'a mut self, record: &'a [u8]) -> Result<Fields<'a>> {
        self.unquoted.clear();
        self.spans.fill(0..0);
        let missing = match &self.shape.syntax {
            _ if record.is_empty() || self.spans.is_empty() => None,
            Syntax::Json => self.paths.extract(record, &mut self.unquoted, &mut self.spans)?,
            syntax => {
                let mut found = 0;
                for (span, stored) in self.spans.iter_mut().zip(stored_fields(record, syntax)) {
                    let start = self.unquoted.len();
                    push_unquoted(&mut self.unquoted, stored, syntax);
                    *span = start..self.unquoted.len();
                    found += 1;
                }
                (found < self.spans.len()).then(|| Field::At(self.spans.len() - 1))
            }
        };
        if let Some(field) = missing.filter(|_| !self.rules.allow_missing) {
            bail!(missing_field(record, field.name(&self.shape), &self.shape.syntax));
        }
        Ok(Fields { record, text: &self.unquoted, spans: &self.spans })
    }
}

/// Fills `spans` with the leading fields, unless there are too few or `QUOTES` are among them.
#[inline(always)]
fn split<const QUOTES: bool>(record: &[u8], separator: u8, spans: &mut [Range<usize>]) -> bool {
    let (mut found, mut start, mut base) = (0, 0, 0);
    while found < spans.len() {
        let window = Window::load(&record[base..]);
        let mut ends = window.matches(separator);
        let quotes = if QUOTES { window.matches(b'"') } else { 0 };
        let first_quote = quotes.trailing_zeros() as usize;
        let is_last = record.len() - base < Window::LEN;
        ends |= u64::from(is_last) << ((record.len() - base) % Window::LEN);
        while ends != 0 {
            let end = ends.trailing_zeros() as usize;
            ends &= ends - 1;
            spans[found] = start..base + end;
            start = base + end + 1;
            found += 1;
            if found == spans.len() {
                return end < first_quote;
            }
        }
        if is_last || quotes != 0 {
            return false;
        }
        base += Window::LEN;
    }
    true
}

/// Every field of a delimited or CSV record, as it is written there.
pub fn stored_fields<'a>(record: &'a [u8], syntax: &'a Syntax) -> impl Iterator<Item = &'a [u8]> {
    let separator = syntax.separator();
    let mut rest = Some(record);
    std::iter::from_fn(move || {
        let text = rest?;
        let quoted = match syntax {
            Syntax::Csv(_) if text.starts_with(b"\"") => quoted_len(text),
            _ => 0,
        };
        let end = find(&text[quoted..], separator).map(|end| quoted + end);
        rest = end.map(|end| &text[end + separator.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

/// Where `separator` first occurs in `text`.
#[inline(always)]
pub fn find(text: &[u8], separator: &[u8]) -> Option<usize> {
    match separator {
        [byte] => scan::positions(text, *byte).next(),
        _ => text.find(separator),
    }
}

/// The length of the quoted stretch that starts `text`, both quotes included.
fn quoted_len(text: &[u8]) -> usize {
    let mut closing = scan::positions(text, b'"').skip(1).step_by(2);
    let end = closing.find(|&at| text.get(at + 1) != Some(&b'"'));
    end.map_or(text.len(), |end| end + 1)
}

/// Appends the text of one of [`stored_fields`].
pub fn push_unquoted(out: &mut Vec<u8>, stored: &[u8], syntax: &Syntax) {
    match (syntax, stored) {
        (Syntax::Csv(_), [b'"', inner @ .., b'"']) => {
            let mut start = 0;
            for doubled in scan::positions(inner, b'"').step_by(2) {
                out.extend_from_slice(&inner[start..=doubled]);
                start = inner.len().min(doubled + 2);
            }
            out.extend_from_slice(&inner[start..]);
        }
        _ => out.extend_from_slice(stored),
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
