//! How a stream of records is written down.

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use crate::scan;

/// How a record divides into fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Syntax {
    /// Fields end at this separator, which nothing escapes.
    Delimited(BString),
    /// Fields end at this separator, unless it is in double quotes.
    Csv(u8),
    /// The record is a JSON value, and its fields are dotted paths.
    Json,
}

/// What stands before the first record.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// Leading comment lines, each with its line feed.
    pub comments: BString,
    /// The names of the fields. They are all empty if only their number is known.
    pub columns: Option<Vec<BString>>,
}

/// All that is needed to take records apart and to write them out again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// How a record divides into fields.
    pub syntax: Syntax,
    /// What follows each record.
    pub terminator: BString,
    /// What stands before the first record.
    pub header: Header,
}

impl Default for Shape {
    /// Lines of tab-separated fields.
    fn default() -> Self {
        Self {
            syntax: Syntax::Delimited("\t".into()),
            terminator: "\n".into(),
            header: Header::default(),
        }
    }
}

impl Shape {
    /// The names of the columns, if the records came with any.
    pub fn column_names(&self) -> Option<&[BString]> {
        let columns = self.header.columns.as_deref()?;
        columns.iter().any(|name| !name.is_empty()).then_some(columns)
    }

    /// The row of column names, if this is CSV and has them.
    pub fn header_row(&self) -> Vec<u8> {
        let mut row = Vec::new();
        if let (Syntax::Csv(_), Some(names)) = (&self.syntax, self.column_names()) {
            self.syntax.push_fields(&mut row, names.iter().map(|name| &name[..]));
            row.extend_from_slice(&self.terminator);
        }
        row
    }

    /// What a file of such records starts with: its comments, and then its header row.
    pub fn heading(&self) -> Vec<u8> {
        [&self.header.comments[..], &self.header_row()].concat()
    }

    /// The shape of records that are made from such records' fields, and have these columns.
    pub fn derived(&self, names: Vec<BString>) -> Self {
        let is_json = self.syntax == Syntax::Json;
        let columns = match is_json || self.column_names().is_some() {
            true => Some(names),
            false => self.header.columns.as_ref().map(|_| vec![BString::default(); names.len()]),
        };
        Self {
            syntax: if is_json { Self::default().syntax } else { self.syntax.clone() },
            terminator: self.terminator.clone(),
            header: Header { columns, comments: self.header.comments.clone() },
        }
    }
}

impl Syntax {
    /// What stands between fields. Those taken out of JSON are written with tabs.
    #[inline]
    pub fn separator(&self) -> &[u8] {
        match self {
            Self::Delimited(separator) => separator,
            Self::Csv(separator) => std::slice::from_ref(separator),
            Self::Json => b"\t",
        }
    }

    /// Appends one field: quoted if CSV needs that, and from JSON with tabs, line ends and
    /// backslashes escaped.
    #[inline(always)]
    pub fn push_field(&self, out: &mut Vec<u8>, field: &[u8]) {
        match self {
            Self::Delimited(_) => scan::append(out, field),
            _ => self.push_escaped(out, field),
        }
    }

    fn push_escaped(&self, out: &mut Vec<u8>, field: &[u8]) {
        let holds = |special: [u8; 4]| field.iter().any(|byte| special.contains(byte));
        match *self {
            Self::Csv(separator) if holds([separator, b'"', b'\n', b'\r']) => {
                out.push(b'"');
                field.replace_into("\"", "\"\"", out);
                out.push(b'"');
            }
            Self::Json if holds(*b"\t\n\r\\") => {
                for &byte in field {
                    match byte {
                        b'\t' | b'\n' | b'\r' | b'\\' => out.extend(byte.escape_ascii()),
                        _ => out.push(byte),
                    }
                }
            }
            _ => out.extend_from_slice(field),
        }
    }

    /// Appends fields with separators between them.
    #[inline]
    pub fn push_fields<'a>(&self, out: &mut Vec<u8>, fields: impl IntoIterator<Item = &'a [u8]>) {
        for (index, field) in fields.into_iter().enumerate() {
            if index > 0 {
                scan::append(out, self.separator());
            }
            self.push_field(out, field);
        }
    }
}

/// How the text of a field is understood.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldRules {
    /// Numbers have a comma where others have a point.
    pub decimal_comma: bool,
    /// What stands between the thousands of a number.
    pub thousands: Option<char>,
    /// A field that a record lacks is empty, and no error.
    pub allow_missing: bool,
}

impl FieldRules {
    /// What stands before the fraction of a number.
    #[inline]
    pub fn decimal_mark(self) -> u8 {
        if self.decimal_comma { b',' } else { b'.' }
    }

    /// Whether numbers are written as programs write them.
    #[inline]
    pub fn has_plain_numbers(self) -> bool {
        !self.decimal_comma && self.thousands.is_none()
    }
}
