//! The flags that name inputs, say how they are written, and divide them.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::num::{NonZeroU64, NonZeroUsize};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, ensure};
use bstr::{BString, ByteVec};
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use encoding_rs::Encoding;

use super::units;
use crate::input::{self, Inputs, Plan, SplitSettings, SplitSize};
use crate::job::{
    Codec, Compression, CsvOptions, Format, HeaderRow, InputFormat, RaggedRows, RecordEnd, Usage,
};
use crate::storage::Location;

/// Everything about a tool's inputs but the list of their names, which tools take in different ways.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Input")]
pub struct InputFlags {
    /// Read the names of more inputs from FILE, one a line or ended by NUL; - is standard input
    #[arg(long, value_name = "FILE")]
    inputs_from: Option<OsString>,

    /// An input on the left side of a join; may be repeated
    #[arg(long, value_name = "INPUT", requires = "right", conflicts_with = "inputs_from")]
    left: Vec<OsString>,

    /// An input on the right side of a join; may be repeated
    #[arg(long, value_name = "INPUT", requires = "left")]
    right: Vec<OsString>,

    /// How the inputs are divided.
    #[command(flatten)]
    pub splits: SplitFlags,

    /// How the inputs are written down.
    #[command(flatten)]
    pub format: FormatFlags,
}

impl InputFlags {
    /// Whether these flags name any inputs by themselves.
    pub fn names_inputs(&self) -> bool {
        self.inputs_from.is_some() || !self.left.is_empty()
    }

    /// The inputs, given those that were `named` as arguments. None at all means standard input.
    pub fn inputs(&self, named: &[OsString]) -> Result<Inputs> {
        if !self.left.is_empty() {
            let message =
                "with --left and --right, put one of them before every input (quote a glob)";
            ensure!(named.is_empty(), Usage(message.into()));
            return Ok(Inputs { left: self.left.clone(), right: self.right.clone() });
        }
        let mut inputs = Inputs::new(named);
        match &self.inputs_from {
            Some(list) => inputs.left.extend(read_names(list)?),
            None if named.is_empty() => inputs.left.push("-".into()),
            None => {}
        }
        Ok(inputs)
    }

    /// Plans the inputs, and lists on stderr the files that were skipped. `default` stands in for
    /// `--split-size`.
    pub fn plan(&self, named: &[OsString], default: SplitSize) -> Result<(InputFormat, Plan)> {
        let (format, settings) = (self.format.checked()?, self.splits.settings(default));
        let plan = input::plan(&self.inputs(named)?, &format, &settings)?;
        list_skipped(&plan)?;
        Ok((format, plan))
    }
}

pub(super) fn list_skipped(plan: &Plan) -> io::Result<()> {
    plan.skipped.iter().try_for_each(|reason| writeln!(io::stderr(), "skipped {reason}"))
}

fn read_names(list: &OsStr) -> Result<Vec<OsString>> {
    let name = format!("--inputs-from {}", Location::local(list));
    let mut text = Vec::new();
    let read = input::open_stream(list.as_ref()).and_then(|mut it| io::copy(&mut it, &mut text));
    read.context(name.clone())?;

    let mut format = InputFormat { compression: Compression::Given(None), ..Default::default() };
    if text.contains(&0) && Encoding::for_bom(&text).is_none() {
        format.record_end = RecordEnd::Separator("\0".into());
    }
    let (_, mut reader) = input::read_pipe(&text[..], &name, &format)?;
    let mut names = Vec::new();
    while let Some(batch) = reader.next_batch()? {
        let records = batch.records().map(|record| &record[..record.len() - 1]);
        let given = records.filter(|name| !name.trim_ascii().is_empty());
        names.extend(given.map(|name| OsStr::from_bytes(name).to_owned()));
    }
    ensure!(!names.is_empty(), "{name} names no inputs");
    Ok(names)
}

/// How inputs are divided into splits.
#[derive(Args, Clone, Debug, Default)]
pub struct SplitFlags {
    /// The size of a split, or auto
    ///
    /// Each file is cut on its own while more than 1.1 splits of it remain. The default is the
    /// file's block size, or 128M. In mr-run it is auto, which lowers that as far as 4M so that the
    /// whole input has 64 splits.
    #[arg(long, value_name = "SIZE", value_parser = split_size)]
    split_size: Option<SplitSize>,

    /// The least size of a split
    #[arg(long, value_name = "SIZE", value_parser = units::size, hide_short_help = true)]
    min_split_size: Option<usize>,

    /// The greatest size of a split
    #[arg(long, value_name = "SIZE", value_parser = units::size, hide_short_help = true)]
    max_split_size: Option<usize>,

    /// Make a split of every N lines, for work that is slow for each line
    #[arg(long, value_name = "N", conflicts_with_all = ["split_size", "min_split_size", "max_split_size"])]
    lines_per_split: Option<NonZeroU64>,

    /// Leave out files that are unreadable, truncated or malformed, and list them
    ///
    /// Every file is read once beforehand, so that no part of a bad one is used.
    #[arg(long)]
    skip_bad_files: bool,
}

impl SplitFlags {
    /// The settings, with `default` in place of a missing `--split-size`.
    pub fn settings(&self, default: SplitSize) -> SplitSettings {
        SplitSettings {
            size: self.split_size.unwrap_or(default),
            min: self.min_split_size.unwrap_or(0) as u64,
            max: self.max_split_size.map(|max| max as u64),
            lines: self.lines_per_split,
            skip_bad_files: self.skip_bad_files,
        }
    }
}

fn split_size(text: &str) -> Result<SplitSize, String> {
    match text {
        "auto" => Ok(SplitSize::Auto),
        _ => units::size(text).map(|bytes| SplitSize::Bytes(bytes as u64)),
    }
}

/// How records are written down.
#[derive(Args, Clone, Debug, Default)]
pub struct FormatFlags {
    /// What the records are
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// What separates fields; \t and \xHH are understood [default: tab; for CSV, found in each file]
    #[arg(short = 't', long, value_name = "TEXT", value_parser = escaped())]
    separator: Option<BString>,

    /// What ends a record: nul, paragraph (blank lines), or any text, with escapes as in -t
    #[arg(long, value_name = "TEXT", value_parser = escaped(), allow_hyphen_values = true)]
    record_separator: Option<BString>,

    /// Take N lines as one record; FASTQ has 4
    #[arg(long, value_name = "N", conflicts_with = "record_separator")]
    lines_per_record: Option<NonZeroUsize>,

    /// Lines at the top of a file that start with TEXT are kept once, at the top of the output
    #[arg(long, value_name = "TEXT", value_parser = escaped(), allow_hyphen_values = true)]
    header_prefix: Option<BString>,

    /// The inputs' compression: auto, none, gzip, zstd, bzip2, xz, lz4, deflate, snappy or hadoop-lz4
    ///
    /// By default a file's suffix tells, or else its first bytes.
    #[arg(long, value_name = "CODEC", value_parser = compression, hide_short_help = true)]
    input_codec: Option<Compression>,

    /// CSV: the first row is data, and fields have only numbers
    #[arg(long)]
    no_header: bool,

    /// CSV: the header is on line N [default: the first row below any title]
    #[arg(long, value_name = "N", conflicts_with = "no_header", hide_short_help = true)]
    header_line: Option<NonZeroUsize>,

    /// CSV: what to do with rows and files that have more or fewer columns than the first header
    #[arg(long, value_enum, value_name = "RULE", default_value_t, hide_short_help = true)]
    ragged_rows: RaggedRows,

    /// CSV: a double quote is a character like any other
    #[arg(long, hide_short_help = true)]
    no_quotes: bool,

    /// CSV: call a second column x by the name x_2, rather than fail
    #[arg(long, hide_short_help = true)]
    number_repeats: bool,
}

impl FormatFlags {
    /// The format, unless the flags contradict each other.
    pub fn checked(&self) -> Result<InputFormat> {
        let require =
            |holds: bool, message: &str| if holds { Ok(()) } else { Err(Usage(message.into())) };
        let record_end = match self.record_separator.as_ref().map(|text| text.as_slice()) {
            None => self.lines_per_record.map_or(RecordEnd::LINE, RecordEnd::Lines),
            Some(b"nul" | b"NUL") => RecordEnd::Separator("\0".into()),
            Some(b"paragraph" | b"paragraphs") => RecordEnd::Paragraph,
            Some(text) => RecordEnd::Separator(text.into()),
        };
        let header = match self.header_line {
            Some(line) => HeaderRow::Line(line),
            None if self.no_header => HeaderRow::Absent,
            None => HeaderRow::Detect,
        };
        let (literal_quotes, number_repeats) = (self.no_quotes, self.number_repeats);
        let csv =
            CsvOptions { header, ragged_rows: self.ragged_rows, literal_quotes, number_repeats };
        let separator =
            self.separator.clone().map(|text| if text == "tab" { "\t".into() } else { text });

        let is_csv = self.format == Format::Csv;
        require(
            is_csv || csv == CsvOptions::default(),
            "--no-header, --header-line, --ragged-rows, --no-quotes and --number-repeats need --format csv",
        )?;
        require(
            record_end == RecordEnd::LINE || !matches!(self.format, Format::Csv | Format::Jsonl),
            "csv and jsonl take neither --record-separator nor --lines-per-record",
        )?;
        require(
            separator
                .as_ref()
                .is_none_or(|it| !is_csv || matches!(it[..], [b] if !b"\"\r\n".contains(&b))),
            "the separator of CSV is one byte, and neither a quote nor a line end",
        )?;
        require(
            separator.is_none() || self.format != Format::Jsonl,
            "jsonl has paths for fields, so it takes no -t",
        )?;
        require(
            self.format != Format::Paths
                || (self.header_prefix.is_none() && self.lines_per_record.is_none()),
            "--format paths does not look into files, so it takes neither --header-prefix nor --lines-per-record",
        )?;
        Ok(InputFormat {
            format: self.format,
            separator,
            record_end,
            header_prefix: self.header_prefix.clone(),
            compression: self.input_codec.unwrap_or_default(),
            csv,
        })
    }
}

/// Reads bytes in which `\t`, `\n`, `\r`, `\0`, `\xHH` and `\\` are escapes.
fn escaped() -> impl TypedValueParser<Value = BString> {
    OsStringValueParser::new().try_map(|text| match text.to_str() {
        Some("") => Err("it must not be empty"),
        Some(text) => Ok(Vec::unescape_bytes(text).into()),
        None => Ok(text.as_bytes().into()),
    })
}

fn compression(text: &str) -> Result<Compression, String> {
    match text {
        "auto" => Ok(Compression::Detect),
        "none" => Ok(Compression::Given(None)),
        _ => Codec::from_str(text, true).map(|codec| Compression::Given(Some(codec))),
    }
}
