//! Inputs that can be read only once, cut into splits as they arrive.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::preamble::{Origin, Preamble};
use super::reader::{Records, wants_line_feeds};
use super::text::Text;
use super::{Batch, RecordReader, Side, Split, SplitSettings, Spool};
use crate::job::{InputFormat, RecordEnd, Shape};
use crate::storage::{Location, Stamp};

/// How standard input is named among the inputs.
pub(super) const STDIN: &str = "-";

/// The most that Linux lets a process without privileges ask for.
const PIPE_BUFFER_BYTES: usize = 1 << 20;

/// Standard input, a FIFO or a device.
pub struct Pipe {
    /// Its path. Standard input is `-`.
    pub location: Location,
    /// The side of a join.
    pub side: Side,
    /// How many of the plan's splits come before it in the order of the input.
    pub position: usize,
    format: InputFormat,
    settings: SplitSettings,
    pub(super) shape: Shape,
    /// Opening a FIFO waits for its writer, so it is put off unless the header is needed.
    opened: Option<(Text<'static>, Preamble)>,
}

impl Pipe {
    pub(super) fn new(
        location: Location,
        side: Side,
        position: usize,
        format: &InputFormat,
        settings: &SplitSettings,
    ) -> Self {
        let (format, settings, shape) = (format.clone(), settings.clone(), Shape::default());
        Self { location, side, position, format, settings, shape, opened: None }
    }

    /// Reads its records directly, for work that is never tried again.
    pub fn open(mut self) -> Result<Box<dyn RecordReader>> {
        let (text, preamble) = self.start()?;
        let refuses_bare_cr = wants_line_feeds(&self.format);
        Ok(Box::new(Records::new(text, &preamble, &self.format, &self.shape, refuses_bare_cr)?))
    }

    /// Cuts it into splits that hold their records. There is at least one, and the cuts do not
    /// depend on timing.
    pub fn splits(self) -> Result<PipeSplits> {
        let lines_per_record = match self.format.record_end {
            RecordEnd::Lines(count) => count.get() as u64,
            _ => 1,
        };
        Ok(PipeSplits {
            next: Split::of_file(self.location.clone(), Stamp::default(), self.side),
            records_per_split: self.settings.lines.map(|n| n.get().div_ceil(lines_per_record)),
            settings: self.settings.clone(),
            reader: Some(self.open()?),
            rest: Default::default(),
            records: 0,
        })
    }

    /// The text after the preamble, and the preamble.
    pub(super) fn top(&mut self) -> Result<&mut (Text<'static>, Preamble)> {
        let opened = self.start()?;
        Ok(self.opened.insert(opened))
    }

    fn start(&mut self) -> Result<(Text<'static>, Preamble)> {
        if let Some(opened) = self.opened.take() {
            return Ok(opened);
        }
        let name = name_of(&self.location);
        let stream = open_stream(self.location.path()).context(name.clone())?;
        let mut text = Text::pipe(stream, &name, &self.format)?;
        let preamble = Preamble::read(&mut text, &self.format, Origin::Input)?;
        Ok((text, preamble))
    }
}

pub(super) fn name_of(location: &Location) -> String {
    if location.path() == STDIN { "standard input".to_owned() } else { location.to_string() }
}

/// Opens a local path, or standard input for `-`.
pub fn open_stream(path: &Path) -> io::Result<impl Read + Send + use<>> {
    let file = match path {
        path if path == STDIN => io::stdin().as_fd().try_clone_to_owned()?.into(),
        path => File::open(path)?,
    };
    widen_pipe(&file);
    Ok(file)
}

/// Lets a pipe hold more, so that its two ends wake each other less often.
pub fn widen_pipe(pipe: impl AsFd) {
    // Only speed is lost if this is no pipe, or the user's pipes are at their limit.
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BUFFER_BYTES);
}

/// The splits of a [`Pipe`]. Each call waits until one is full or the pipe ends.
pub struct PipeSplits {
    /// `None` once the pipe has ended or failed.
    reader: Option<Box<dyn RecordReader>>,
    settings: SplitSettings,
    records_per_split: Option<u64>,
    next: Split,
    rest: Rest,
    records: u64,
}

/// The records of a batch that were too many for the split before.
#[derive(Default)]
struct Rest {
    bytes: Vec<u8>,
    /// Where the records start and end, last first.
    bounds: Vec<usize>,
}

/// A split that is being filled.
struct Filling {
    spool: Spool,
    bytes: u64,
    records: u64,
    max_bytes: u64,
    max_records: u64,
}

impl Filling {
    fn is_full(&self) -> bool {
        self.bytes >= self.max_bytes || self.records >= self.max_records
    }

    /// Takes all of `batch`, or none if it may be too much.
    fn take_all(&mut self, batch: Batch) -> bool {
        let bytes = self.bytes + batch.bytes.len() as u64;
        let records = self.records + batch.count() as u64;
        let fits = bytes <= self.max_bytes && records <= self.max_records;
        if fits {
            self.spool.push(batch);
            (self.bytes, self.records) = (bytes, records);
        }
        fits
    }

    fn take_some(&mut self, rest: &mut Rest) {
        let (Some(&first), mut ends) = (rest.bounds.last(), Vec::new()) else { return };
        while let [.., end, start] = rest.bounds[..]
            && !self.is_full()
        {
            rest.bounds.pop();
            ends.push(end - first);
            self.bytes += (end - start) as u64;
            self.records += 1;
        }
        if let Some(&len) = ends.last() {
            self.spool.push(Batch { bytes: &rest.bytes[first..][..len], ends: Some(&ends) });
        }
    }
}

impl PipeSplits {
    fn fill(&mut self, mut reader: Box<dyn RecordReader>) -> Result<Filling> {
        let (max_bytes, max_records) = match self.records_per_split {
            Some(records) => (u64::MAX, records),
            None => (self.settings.size_in_pipe(self.next.start), u64::MAX),
        };
        let mut split =
            Filling { spool: Spool::default(), bytes: 0, records: 0, max_bytes, max_records };
        split.take_some(&mut self.rest);
        while !split.is_full() {
            let Some(batch) = reader.next_batch()? else { return Ok(split) };
            if !split.take_all(batch) {
                let ends = batch.records().scan(0, |end, record| {
                    *end += record.len();
                    Some(*end)
                });
                let bounds = std::iter::once(0).chain(ends).collect();
                self.rest = Rest { bytes: batch.bytes.to_vec(), bounds };
                self.rest.bounds.reverse();
                split.take_some(&mut self.rest);
            }
        }
        self.reader = Some(reader);
        Ok(split)
    }
}

impl Iterator for PipeSplits {
    type Item = Result<Split>;

    fn next(&mut self) -> Option<Self::Item> {
        let reader = self.reader.take()?;
        let Filling { mut spool, bytes, records, .. } = match self.fill(reader) {
            Ok(split) if split.records == 0 && self.records > 0 => return None,
            Ok(split) => split,
            Err(error) => return Some(Err(error)),
        };
        spool.earlier = self.records;
        let split = Split { length: bytes, spool: Some(Arc::new(spool)), ..self.next.clone() };
        self.next.start += bytes;
        self.records += records;
        Some(Ok(split))
    }
}
