//! How a job's inputs are written down.

use std::num::NonZeroUsize;

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::{Codec, Header, Shape, Syntax};

/// What the records of an input are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Format {
    /// Lines that end at LF or CRLF; a leading byte order mark is not data
    #[default]
    Lines,
    /// Lines that end at LF, with every other byte kept
    Raw,
    /// Rows of separated, possibly quoted fields under a header
    Csv,
    /// One JSON value a line; blank lines are skipped
    Jsonl,
    /// One record a file: its absolute path
    Paths,
}

/// Where one record ends and the next begins.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RecordEnd {
    /// After this many lines.
    Lines(NonZeroUsize),
    /// At one or more empty lines.
    Paragraph,
    /// At these bytes, of which there is at least one.
    Separator(BString),
}

impl RecordEnd {
    /// A record is a line.
    pub const LINE: Self = Self::Lines(NonZeroUsize::MIN);
}

/// How an input's compression is found out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    /// From the name's suffix, or failing that from the first bytes.
    #[default]
    Detect,
    /// From the name's suffix alone, as in Hadoop.
    BySuffix,
    /// It is known: this codec, or none.
    Given(Option<Codec>),
}

/// What to do with a CSV row that has more or fewer fields than the header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum RaggedRows {
    /// Fail
    #[default]
    Refuse,
    /// Fill short rows with empty fields; fail if a long row would lose a value
    Pad,
    /// Fill short rows, and cut long ones
    Fit,
    /// Leave such rows out
    Skip,
}

/// Where the names of a CSV file's columns are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum HeaderRow {
    /// In the first row that is neither blank nor a title.
    #[default]
    Detect,
    /// On this line, counted from 1.
    Line(NonZeroUsize),
    /// Nowhere.
    Absent,
}

/// The choices that a CSV file does not always settle by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CsvOptions {
    /// Where the header is.
    pub header: HeaderRow,
    /// What to do with rows of the wrong width.
    pub ragged_rows: RaggedRows,
    /// Whether a double quote is a character like any other.
    pub literal_quotes: bool,
    /// Whether a second column `x` is called `x_2` rather than refused.
    pub number_repeats: bool,
}

/// All that a reader needs to find the records in an input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputFormat {
    /// What the records are.
    pub format: Format,
    /// The field separator, if the user named one. For CSV it is one byte.
    pub separator: Option<BString>,
    /// Where records end. CSV and JSON Lines have their own rules.
    pub record_end: RecordEnd,
    /// Leading lines that start with this are comments, not records.
    pub header_prefix: Option<BString>,
    /// How compression is found out.
    pub compression: Compression,
    /// Applies to [`Format::Csv`].
    pub csv: CsvOptions,
}

impl Default for InputFormat {
    /// Lines of tab-separated fields.
    fn default() -> Self {
        Self {
            format: Format::Lines,
            separator: None,
            record_end: RecordEnd::LINE,
            header_prefix: None,
            compression: Compression::Detect,
            csv: CsvOptions::default(),
        }
    }
}

impl InputFormat {
    /// One record a line, or a row under a header, in the given syntax.
    pub fn of_syntax(syntax: &Syntax) -> Self {
        let (format, separator) = match syntax {
            Syntax::Delimited(separator) => (Format::Lines, Some(separator.clone())),
            Syntax::Csv(separator) => (Format::Csv, Some([*separator].into())),
            Syntax::Json => (Format::Jsonl, None),
        };
        Self { format, separator, ..Self::default() }
    }

    /// The format in which records of `shape` are printed.
    pub fn of_shape(shape: &Shape) -> Self {
        let mut format = Self::of_syntax(&shape.syntax);
        if shape.terminator != "\n" {
            format.record_end = RecordEnd::Separator(shape.terminator.clone());
        }
        if shape.column_names().is_none() {
            format.csv.header = HeaderRow::Absent;
        }
        format
    }

    /// Whether anything but records may stand at the top of an input.
    pub fn has_header(&self) -> bool {
        self.format == Format::Csv || self.header_prefix.is_some()
    }

    /// The CSV separator that the user named.
    pub fn csv_separator(&self) -> Option<u8> {
        self.separator.as_ref()?.first().copied()
    }

    /// What follows each record once it has been read.
    pub fn terminator(&self) -> &[u8] {
        match &self.record_end {
            RecordEnd::Lines(_) => b"\n",
            RecordEnd::Paragraph => b"\n\n",
            RecordEnd::Separator(separator) => separator,
        }
    }

    /// The shape of the records that readers deliver, given what stood before them.
    pub fn shape(&self, header: Header) -> Shape {
        let syntax = match (self.format, &self.separator) {
            (Format::Csv, _) => Syntax::Csv(self.csv_separator().unwrap_or(b',')),
            (Format::Jsonl, _) => Syntax::Json,
            (_, Some(separator)) => Syntax::Delimited(separator.clone()),
            (_, None) => Shape::default().syntax,
        };
        Shape { syntax, terminator: self.terminator().into(), header }
    }
}
