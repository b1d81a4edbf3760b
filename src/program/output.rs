//! Where programs put their records.

use std::io::Write;
use std::ops::Range;

use anyhow::{Error, Result, bail};

use super::table::BATCH_KEYS;
use super::{Context, Pipeline, RecordWriter, ShortKey};
use crate::format::ifile::Record;
use crate::input::{Batch, RecordReader};
use crate::job::{Partition, Shape, Syntax};
use crate::key::push_short;
use crate::scan;

/// Records are passed on in batches that stay in a core's cache.
const BATCH_BYTES: usize = 128 << 10;

/// What takes a program's records.
pub trait Sink {
    /// Takes the names of the columns from a program that prints its own header.
    fn announce(&mut self, _shape: &Shape) -> Result<()> {
        Ok(())
    }

    /// Takes records in the shape that the sink was made for.
    fn batch(&mut self, batch: Batch) -> Result<()>;

    /// Whether pairs that have this value may come by [`tally`](Self::tally), and out of order.
    fn takes_tally(&mut self, _value: &[u8]) -> Result<bool> {
        Ok(false)
    }

    /// Takes a pair for each key, all with one value. Mappers that count emit little else, and
    /// this spares writing each pair down only to take it apart again.
    fn tally(&mut self, _keys: &[ShortKey], _value: &[u8]) -> Result<()> {
        bail!("only aggregates take a tally")
    }

    /// Takes a record that its program has already keyed and partitioned.
    fn keyed(&mut self, _partition: Partition, _record: Record) -> Result<()> {
        bail!("only records that are still to be sorted can be given a key")
    }

    /// Takes bytes that stand for this many records, in a format that only their program knows.
    fn raw(&mut self, _bytes: &[u8], _records: u64) -> Result<()> {
        bail!("records that are still to be sorted cannot be raw bytes")
    }
}

/// Gathers the records of a mapper, combiner or reducer.
pub struct Output<'a> {
    sink: &'a mut dyn Sink,
    shape: &'a Shape,
    context: &'a Context,
    /// The separator and the terminator, if each is one byte and nothing needs quoting.
    plain: Option<(u8, u8)>,
    tally: Tally,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// From which offset in `bytes` the records came from which offset in the input's batch.
    sources: Vec<(usize, usize)>,
}

/// The keys of the pairs that repeat the first pair's value, if the sink takes those.
#[derive(Default)]
struct Tally {
    is_decided: bool,
    /// With the separator, which no key may hold.
    value: Option<(Vec<u8>, u8)>,
    keys: Vec<ShortKey>,
}

impl<'a> Output<'a> {
    /// Runs `program` with an output that passes records of `shape` to `sink`.
    pub fn with(
        sink: &'a mut dyn Sink,
        shape: &'a Shape,
        context: &'a Context,
        program: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let plain = match (&shape.syntax, &shape.terminator[..]) {
            (Syntax::Delimited(separator), &[end]) if separator.len() == 1 => {
                Some((separator[0], end))
            }
            _ => None,
        };
        let mut out = Self {
            sink,
            shape,
            context,
            plain,
            tally: Tally::default(),
            bytes: vec![],
            ends: vec![],
            sources: vec![],
        };
        program(&mut out)?;
        out.pass_tally()?;
        out.flush()
    }

    /// The task that this is the output of.
    pub fn context(&self) -> &'a Context {
        self.context
    }

    /// The shape that records must have.
    pub fn shape(&self) -> &'a Shape {
        self.shape
    }

    /// Emits a record, given without a terminator.
    #[inline]
    pub fn record(&mut self, record: impl AsRef<[u8]>) -> Result<()> {
        self.build(|bytes| bytes.extend_from_slice(record.as_ref()))
    }

    /// Emits a key, the field separator and a value.
    #[inline(always)]
    pub fn pair(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Result<()> {
        let (key, value) = (key.as_ref(), value.as_ref());
        if let Some((tallied, separator)) = &self.tally.value
            && tallied == value
            && let Some(short) = ShortKey::new(key)
            && scan::Lanes::<1>::load(key).matches(*separator) == 0
        {
            self.tally.keys.push(short);
            return if self.tally.keys.len() < BATCH_KEYS { Ok(()) } else { self.pass_tally() };
        }
        if !self.tally.is_decided {
            self.decide_tally(value)?;
        }
        let Some((separator, terminator)) =
            self.plain.filter(|_| key.len() <= 16 && value.len() <= 14)
        else {
            return self.any_pair(key, value);
        };
        // Pieces of a fixed size are copied without a call or a branch, and then cut to length.
        let mut rest = [separator; 16];
        rest[1..][..value.len()].copy_from_slice(value);
        rest[1 + value.len()] = terminator;
        let start = self.bytes.len();
        self.bytes.extend_from_slice([scan::padded(key); 2].as_flattened());
        self.bytes[start + key.len()..][..16].copy_from_slice(&rest);
        let end = start + key.len() + value.len() + 2;
        self.bytes.truncate(end);
        self.end_record(end)
    }

    #[cold]
    fn decide_tally(&mut self, value: &[u8]) -> Result<()> {
        self.tally.is_decided = true;
        if let Some((separator, _)) = self.plain.filter(|(separator, _)| !value.contains(separator))
        {
            self.tally.value = self.sink.takes_tally(value)?.then(|| (value.to_vec(), separator));
        }
        Ok(())
    }

    #[inline(never)]
    fn pass_tally(&mut self) -> Result<()> {
        if let Some((value, _)) = self.tally.value.as_ref().filter(|_| !self.tally.keys.is_empty())
        {
            self.sink.tally(&self.tally.keys, value)?;
            self.tally.keys.clear();
        }
        Ok(())
    }

    fn any_pair(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let syntax = &self.shape.syntax;
        self.build(|bytes| {
            syntax.push_field(bytes, key);
            push_short(bytes, syntax.separator());
            bytes.extend_from_slice(value);
        })
    }

    /// Emits the record that `append` adds to the end of a buffer.
    #[inline(always)]
    pub fn build(&mut self, append: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        append(&mut self.bytes);
        push_short(&mut self.bytes, &self.shape.terminator);
        self.end_record(self.bytes.len())
    }

    #[inline(always)]
    fn end_record(&mut self, end: usize) -> Result<()> {
        self.ends.push(end);
        if end < BATCH_BYTES { Ok(()) } else { self.pass_on() }
    }

    /// Emits many records without copying them.
    pub fn batch(&mut self, batch: Batch) -> Result<()> {
        self.flush()?;
        self.sink.batch(batch)
    }

    /// Emits all of a reader's records. One that is refused is named as the reader names it.
    pub fn copy(&mut self, reader: &mut dyn RecordReader) -> Result<()> {
        BadRecord::read_all(reader, |batch| self.batch(batch))
    }

    /// Emits a record under a sort key and a partition of the program's own making.
    #[inline]
    pub fn keyed(&mut self, partition: Partition, record: Record) -> Result<()> {
        self.flush()?;
        self.sink.keyed(partition, record)
    }

    /// Writes bytes straight to the part file, and counts them as this many records.
    pub fn raw(&mut self, bytes: &[u8], records: u64) -> Result<()> {
        self.flush()?;
        self.sink.raw(bytes, records)
    }

    /// Adds to one of the job's counters.
    pub fn count(&self, group: &str, name: &str, amount: i64) -> Result<()> {
        self.context.monitor().count_named(group, name, amount)
    }

    pub(super) fn announce(&mut self, shape: &Shape) -> Result<()> {
        self.sink.announce(shape)
    }

    /// Says that the next records come from the input record at this offset of its batch.
    #[inline]
    pub(super) fn mark_source(&mut self, offset: usize) {
        self.sources.push((self.bytes.len(), offset));
    }

    /// Passes on what came from the input's batch, while its records can still be named.
    pub(super) fn end_source(&mut self) -> Result<()> {
        self.flush()?;
        self.sources.clear();
        Ok(())
    }

    #[inline]
    pub(super) fn flush(&mut self) -> Result<()> {
        if self.ends.is_empty() { Ok(()) } else { self.pass_on() }
    }

    fn pass_on(&mut self) -> Result<()> {
        let taken = self.sink.batch(Batch { bytes: &self.bytes, ends: Some(&self.ends) });
        taken.map_err(|error| match error.downcast::<BadRecord>() {
            Ok(bad) => match self.sources.iter().rfind(|&&(from, _)| from <= bad.offset) {
                Some(&(_, offset)) => BadRecord { offset, ..bad }.into(),
                None => bad.cause,
            },
            Err(other) => other,
        })?;
        self.bytes.clear();
        self.bytes.shrink_to(8 * BATCH_BYTES);
        self.ends.clear();
        let current = self.sources.pop();
        self.sources.clear();
        self.sources.extend(current.map(|(_, offset)| (0, offset)));
        Ok(())
    }
}

/// An error on its way to the reader that can say where its record is.
#[derive(Debug, thiserror::Error)]
#[error("{cause:#}")]
pub(super) struct BadRecord {
    /// Where the record starts in its batch.
    offset: usize,
    cause: Error,
}

impl BadRecord {
    /// Gives `each` the offset of every record, and the record without its terminator.
    #[inline(always)]
    pub fn for_each<'b>(
        batch: Batch<'b>,
        terminator: usize,
        each: impl FnMut(usize, &'b [u8]) -> Result<()>,
    ) -> Result<()> {
        Self::for_each_at(batch.bytes, batch.spans(terminator), each)
    }

    /// The same, for some of the records in a batch's `text`.
    #[inline(always)]
    pub fn for_each_at<'b>(
        text: &'b [u8],
        spans: impl Iterator<Item = Range<usize>>,
        mut each: impl FnMut(usize, &'b [u8]) -> Result<()>,
    ) -> Result<()> {
        for span in spans {
            if let Err(cause) = each(span.start, &text[span.clone()]) {
                return Err(Self::wrap(span.start, cause));
            }
        }
        Ok(())
    }

    /// Gives `each` every batch, and names the record that it fails on.
    pub fn read_all(
        reader: &mut dyn RecordReader,
        mut each: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        while let Some(batch) = reader.next_batch()? {
            if let Err(error) = each(batch) {
                let Self { offset, cause } = error.downcast()?;
                let starts = batch
                    .records()
                    .map(|record| record.as_ptr().addr() - batch.bytes.as_ptr().addr());
                let index = starts.take_while(|&start| start < offset).count();
                return Err(cause.context(reader.locate(index)));
            }
        }
        Ok(())
    }

    /// Failures of the disk or of a command, and cancellation, are no record's fault.
    #[cold]
    pub fn wrap(offset: usize, cause: Error) -> Error {
        let unrelated = cause.is::<Self>()
            || cause.is::<std::io::Error>()
            || cause.is::<crate::job::Cancelled>()
            || cause.is::<super::combine::CombinerFailed>();
        if unrelated { cause } else { Self { offset, cause }.into() }
    }
}

/// Writes records out: to a part file, a pipe or a command.
pub struct WriteSink<'a> {
    out: &'a mut dyn Write,
    /// With the length of a record's terminator.
    writer: Option<(Box<dyn RecordWriter>, usize)>,
    records: u64,
}

impl<'a> WriteSink<'a> {
    /// Writes records as they are.
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { out, writer: None, records: 0 }
    }

    /// Writes a job's result, through the pipeline's writer if it has one.
    pub fn for_result(
        out: &'a mut dyn Write,
        pipeline: &Pipeline,
        context: &Context,
    ) -> Result<Self> {
        let writer = pipeline.writer.as_ref().map(|make| make(context)).transpose()?;
        Ok(Self {
            writer: writer.map(|writer| (writer, pipeline.output_shape.terminator.len())),
            ..Self::new(out)
        })
    }

    /// Returns the number of records.
    pub fn finish(self) -> Result<u64> {
        if let Some((mut writer, _)) = self.writer {
            writer.finish(self.out)?;
        }
        Ok(self.records)
    }
}

impl Sink for WriteSink<'_> {
    fn batch(&mut self, batch: Batch) -> Result<()> {
        let Some((writer, terminator)) = &mut self.writer else {
            return self.raw(batch.bytes, batch.count() as u64);
        };
        let mut written = Vec::with_capacity(batch.bytes.len());
        BadRecord::for_each(batch, *terminator, |_, record| writer.write(record, &mut written))?;
        self.raw(&written, batch.count() as u64)
    }

    fn raw(&mut self, bytes: &[u8], records: u64) -> Result<()> {
        self.records += records;
        Ok(self.out.write_all(bytes)?)
    }
}
