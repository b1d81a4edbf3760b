//! Shows what is in the files that mrkit and Hadoop's MapReduce leave, however damaged.

mod boundaries;
mod guess;
mod listing;
mod map_output;
mod meaning;
mod printer;
mod records;
mod source;
mod summary;

use std::ffi::OsStr;
use std::io::{BufRead, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use printer::Style;

use self::map_output::MapOutput;
use self::meaning::Meaning;
use self::printer::Printer;
use self::records::Records;
use self::source::Source;
use crate::format::writable::Writable;
use crate::format::{Damaged, job_split, sequence_file, sidecar};
use crate::job::{Codec, Usage};

/// What is wanted of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// Its records or entries, readably.
    Records,
    /// Its records as they are serialised.
    Hex,
    /// Where its segments are.
    Index,
    /// Its sizes and its skew.
    Summary,
    /// Only whether it is whole.
    Check,
}

/// What to show, and how.
#[derive(Clone, Debug)]
pub struct Request {
    /// What is wanted of each file.
    pub view: View,
    /// How it is written.
    pub style: Style,
    /// The types of keys and values, in place of what the file says or suggests.
    pub types: Option<[Writable; 2]>,
    /// The partitions to show; none is all.
    pub partitions: Vec<u32>,
    /// The keys to show, as they print; none is all.
    pub keys: Vec<Vec<u8>>,
    /// The most bytes that a record, a block or a list may take.
    pub memory: usize,
}

/// Something to tell the user beside the data.
pub enum Remark<'a> {
    /// An assumption that was made.
    Note(&'a str),
    /// Damage, which was then passed over.
    Damage(&'a anyhow::Error),
}

/// Shows files one after another.
pub struct Dump<'a> {
    request: &'a Request,
    printer: Printer<'a>,
    remark: &'a mut dyn FnMut(Remark),
}

impl<'a> Dump<'a> {
    /// Data goes to `out`, and all else to `remark`.
    pub fn new(
        request: &'a Request,
        out: &'a mut dyn Write,
        remark: &'a mut dyn FnMut(Remark),
    ) -> Self {
        Self { request, printer: Printer::new(request.style, out), remark }
    }

    /// Shows a file, the files of a folder or a glob, or for `-` the standard input.
    pub fn show(&mut self, name: &OsStr) -> Result<()> {
        for file in source::files(name)? {
            let source = Source::open(&file, self.request.memory).context(file.location.clone())?;
            match self.show_file(&source) {
                Err(damage) if damage.is::<Damaged>() => self.damaged(&source, damage)?,
                shown => {
                    self.printer.flush()?;
                    shown.context(file.location)?;
                }
            }
        }
        Ok(())
    }

    fn show_file(&mut self, source: &Source) -> Result<()> {
        let mut start = source.read_from(0)?;
        let head = start.fill_buf()?;
        let name = source.location.path();
        let is_run = name.extension().is_some_and(|it| it == "out") || source.has_index();
        let list = match head {
            _ if is_run => return MapOutput::open(source, self)?.show(self),
            _ if name.extension().is_some_and(|it| it == "index") => listing::index,
            _ if head.starts_with(sidecar::MAGIC) => listing::sidecar,
            _ if head.starts_with(job_split::SPLIT_MAGIC) => listing::splits,
            _ if head.starts_with(job_split::META_MAGIC) => listing::split_meta_info,
            _ if name.extension().is_some_and(|it| it == "xml") => listing::properties,
            _ if sequence_file::is_start(head) => return self.show_sequence_file(source),
            _ if is_text(name, head) => return self.show_text(source, head),
            _ => return MapOutput::open(source, self)?.show(self),
        };
        let Request { view, keys, .. } = self.request;
        ensure!(
            !matches!(view, View::Hex | View::Summary) && keys.is_empty(),
            Usage("this file holds no records; leave out --hex, --summary and --only".into())
        );
        list(source, self)
    }

    fn show_sequence_file(&mut self, source: &Source) -> Result<()> {
        let mut reader = sequence_file::Reader::open(source.read_from(0)?, self.request.memory)?;
        let header = reader.header().clone();
        let declared = [&header.key_class, &header.value_class].map(|it| Writable::from_class(it));
        let meaning = Meaning::Types(self.request.types.map_or(declared, |types| types.map(Some)));
        let mut records = Records::new(self.request, source, meaning)?;
        records.summary.describe_sequence_file(&header);
        records.summary.begin_partition(0, source.len);
        while let Some(stored) = reader.next_record()? {
            let shown = records.show(&mut self.printer, 0, stored);
            shown.with_context(|| format!("at offset {}", reader.offset()))?;
        }
        records.finish(&mut self.printer)
    }

    /// Part files and split files are lines, cut here at their first tab.
    fn show_text(&mut self, source: &Source, head: &[u8]) -> Result<()> {
        let stored = source.read_from(0)?;
        let text = match Codec::from_suffix(source.location.path(), head) {
            Some(codec) => codec.decoder_within(stored, source.memory)?,
            None => Box::new(stored),
        };
        let mut records = Records::new(self.request, source, Meaning::Lines)?;
        records.summary.begin_partition(0, source.len);
        source.for_each_line(text, |line| {
            let key = memchr::memchr(b'\t', line).unwrap_or(line.len());
            records.show(&mut self.printer, 0, line.split_at(key))
        })?;
        records.finish(&mut self.printer)
    }

    fn damaged(&mut self, source: &Source, error: anyhow::Error) -> Result<()> {
        self.printer.flush()?;
        (self.remark)(Remark::Damage(&error.context(source.location.to_string())));
        Ok(())
    }
}

/// A map output starts with lengths or a codec's header, which text does not resemble for long.
fn is_text(name: &Path, head: &[u8]) -> bool {
    let is_part = name.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"part-"));
    let is_binary = |&byte: &u8| byte < b'\t' || byte == 0xff;
    let is_log = name.extension().is_some_and(|it| it == "log");
    is_part || is_log || Codec::from_suffix(name, head).is_some() || !head.iter().any(is_binary)
}
