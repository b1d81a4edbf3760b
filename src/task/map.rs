//! The map task: splits in, and out either sorted runs or, without reducers, a part.

use std::hash::BuildHasher;
use std::io::Write;

use anyhow::{Context as _, Result, ensure};

use super::Attempt;
use super::part::Part;
use crate::format::ifile::Record;
use crate::input::{self, Batch, RecordReader, Side, Split};
use crate::job::{BadData, Counter, Monitor, Partition, Phase, Shape, excerpt};
use crate::program::{Context, Output, ShortKey, Sink, SpillSink, WriteSink};
use crate::sort::{KeySample, Origin, Run, Sorter};

/// Something to map.
pub struct MapInput {
    /// What it is.
    pub split: Split,
    /// Its records, if they are not to be read from where the split says.
    pub reader: Option<Box<dyn RecordReader>>,
}

impl From<Split> for MapInput {
    fn from(split: Split) -> Self {
        Self { split, reader: None }
    }
}

/// The split that an error arose in. Find it with [`anyhow::Error::downcast_ref`].
#[derive(Debug, thiserror::Error)]
#[error("mapping {split}")]
pub struct Mapping {
    /// Its number among the job's splits.
    pub number: u32,
    split: Split,
}

/// What a map leaves. The runs are removed when dropped, unless they are kept.
pub struct MapOutput {
    /// In the order of the input.
    pub runs: Vec<Run>,
    /// Set under a total order of several partitions.
    pub sample: Option<KeySample>,
    /// A checksum of the mapper's records, unless it is known to repeat them.
    pub digest: Option<u64>,
}

/// Maps consecutive splits, of which the first is the job's split `first`, into at most `max_runs`
/// runs.
pub fn run_map(
    attempt: &Attempt,
    first: u32,
    inputs: Vec<MapInput>,
    max_runs: usize,
) -> Result<MapOutput> {
    let splits = Some(first..first + inputs.len() as u32);
    let origin = Origin { splits, attempt: Some(attempt.id), ..Origin::default() };
    let mut task = MapTask::new(attempt, first, origin);
    inputs.into_iter().try_for_each(|input| task.map(input))?;
    task.finish(max_runs)
}

/// A map that is given its splits one by one.
pub struct MapTask<'a> {
    context: Context,
    sink: Sorting<'a>,
}

impl<'a> MapTask<'a> {
    /// A map that starts at the job's split `first`, and whose runs say that they come from `origin`.
    pub fn new(attempt: &'a Attempt, first: u32, origin: Origin) -> Self {
        let digest = (!attempt.pipeline.repeatable).then(Digest::default);
        let sink = Sorting {
            attempt,
            first,
            origin,
            split: (first, Side::Left),
            columns: None,
            open: None,
            digest,
        };
        Self { context: attempt.context(first), sink }
    }

    /// Maps the next split.
    pub fn map(&mut self, input: MapInput) -> Result<()> {
        self.sink.start_split(self.context.number, input.split.side)?;
        map_split(self.sink.attempt, &mut self.context, input, &mut self.sink)?;
        self.context.number += 1;
        Ok(())
    }

    /// Spills what is left, and merges until there are at most `max_runs` runs.
    pub fn finish(self, max_runs: usize) -> Result<MapOutput> {
        let (mut sink, monitor) = (self.sink, self.context.monitor());
        let (sorter, spills) = sink.open.take().map_or_else(|| sink.spill_sink(), Ok)?;
        let (mut runs, sample) = spills.finish()?;
        if runs.len() > max_runs {
            monitor.enter(Phase::Merge);
            runs = sorter.narrow(runs, max_runs)?;
        }
        monitor.count(Counter::MapOutputMaterializedBytes, runs.iter().map(Run::stored_len).sum());
        Ok(MapOutput { runs, sample, digest: sink.digest.map(Digest::finish) })
    }
}

/// Maps consecutive splits straight to `out`, under the result's heading if that is wanted.
/// Returns the header row that the mapper printed, which is empty if it printed none.
pub fn run_map_only(
    attempt: &Attempt,
    first: u32,
    inputs: Vec<MapInput>,
    with_heading: bool,
    out: &mut (dyn Write + Send),
) -> Result<Vec<u8>> {
    print_mapped(attempt, first, inputs.into_iter().map(Ok), with_heading, out)
}

/// As [`run_map_only`], for splits that are cut as they arrive.
pub fn print_mapped(
    attempt: &Attempt,
    first: u32,
    inputs: impl Iterator<Item = Result<MapInput>>,
    with_heading: bool,
    out: &mut (dyn Write + Send),
) -> Result<Vec<u8>> {
    let mut context = attempt.context(first);
    let mut part = Part::new(attempt, out);
    if with_heading {
        part.write_heading(&attempt.pipeline)?;
    }
    let records = WriteSink::for_result(&mut part, &attempt.pipeline, &context)?;
    let mut sink = Printing { records, with_heading, columns: None };
    for (number, input) in (first..).zip(inputs) {
        context.number = number;
        map_split(attempt, &mut context, input?, &mut sink)?;
    }
    attempt.monitor().count(Counter::MapOutputRecords, sink.records.finish()?);
    let header = sink.columns.map(|shape| shape.header_row()).unwrap_or_default();
    part.finish().map(|()| header)
}

fn map_split(
    attempt: &Attempt,
    context: &mut Context,
    input: MapInput,
    sink: &mut dyn Sink,
) -> Result<()> {
    let (pipeline, number, split) = (&attempt.pipeline, context.number, input.split);
    context.split = Some(split.clone());
    let reader = match (input.reader, &pipeline.reader) {
        (Some(reader), _) => reader,
        (None, Some(open)) => open(context)?,
        (None, None) => input::open(&split, &attempt.job.input, context.input_shape())?,
    };
    let mut reader = Counted { reader, monitor: attempt.monitor(), records: 0, consumed: 0 };
    let (mapper, shape) = match (split.side, &pipeline.right_mapper) {
        (Side::Right, Some(mapper)) => (mapper, pipeline.layout.right_shape()),
        _ => (&pipeline.mapper, &pipeline.layout.shape),
    };
    let mapped = Output::with(sink, shape, context, |out| mapper.run(&mut reader, out));
    // Only a built-in's errors name their input by themselves.
    if pipeline.repeatable { mapped } else { mapped.with_context(|| Mapping { number, split }) }?;
    attempt.monitor().count(Counter::MapInputRecords, reader.records);
    attempt.monitor().count(Counter::BytesRead, reader.reader.consumed());
    Ok(())
}

/// Reports a reader's progress and counts its records.
struct Counted<'a> {
    reader: Box<dyn RecordReader>,
    monitor: &'a Monitor,
    records: u64,
    consumed: u64,
}

impl RecordReader for Counted<'_> {
    fn next_batch(&mut self) -> Result<Option<Batch<'_>>> {
        let before = std::mem::replace(&mut self.consumed, self.reader.consumed());
        self.monitor.consume(self.consumed.saturating_sub(before))?;
        let batch = self.reader.next_batch()?;
        self.records += batch.map_or(0, |batch| batch.count() as u64);
        Ok(batch)
    }

    fn consumed(&self) -> u64 {
        self.reader.consumed()
    }

    fn locate(&self, record_in_batch: usize) -> String {
        self.reader.locate(record_in_batch)
    }
}

/// Sorts the mapper's records. It starts at the first of them, when their shape is known.
struct Sorting<'a> {
    attempt: &'a Attempt,
    first: u32,
    origin: Origin,
    split: (u32, Side),
    columns: Option<Shape>,
    open: Option<(Sorter, SpillSink)>,
    digest: Option<Digest>,
}

impl Sorting<'_> {
    fn start_split(&mut self, number: u32, side: Side) -> Result<()> {
        self.split = (number, side);
        self.open.as_mut().map_or(Ok(()), |(_, spills)| spills.start_split(number, side))
    }

    fn spill_sink(&self) -> Result<(Sorter, SpillSink)> {
        let (pipeline, context) = (&self.attempt.pipeline, self.attempt.context(self.first));
        let pipeline =
            pipeline.for_shape(self.columns.as_ref().unwrap_or(&pipeline.layout.shape))?;
        let sorter = pipeline.combining_sorter(&context);
        let partitioner = pipeline.partitioner.as_ref().map(|make| make(&context)).transpose()?;
        let mut spills = SpillSink::new(&sorter, self.origin.clone(), partitioner)?;
        spills.start_split(self.split.0, self.split.1)?;
        Ok((sorter, spills))
    }

    #[inline]
    fn spills(&mut self) -> Result<&mut SpillSink> {
        match self.open {
            Some((_, ref mut spills)) => Ok(spills),
            None => Ok(&mut self.open.insert(self.spill_sink()?).1),
        }
    }
}

impl Sink for Sorting<'_> {
    fn announce(&mut self, shape: &Shape) -> Result<()> {
        note_columns(&mut self.columns, shape).map(drop)
    }

    fn batch(&mut self, batch: Batch) -> Result<()> {
        self.digest.iter_mut().for_each(|digest| digest.update(batch.bytes));
        self.spills()?.batch(batch)
    }

    fn takes_tally(&mut self, value: &[u8]) -> Result<bool> {
        self.spills()?.takes_tally(value)
    }

    fn tally(&mut self, keys: &[ShortKey], value: &[u8]) -> Result<()> {
        self.digest.iter_mut().for_each(|digest| digest.tally(keys));
        self.spills()?.tally(keys, value)
    }

    fn keyed(&mut self, partition: Partition, record: Record) -> Result<()> {
        if let Some(digest) = &mut self.digest {
            let framing = u64::from(partition.0) << 32 | record.key.len() as u64;
            [&framing.to_le_bytes(), record.key, record.value()]
                .into_iter()
                .for_each(|bytes| digest.update(bytes));
        }
        self.spills()?.keyed(partition, record)
    }
}

/// Writes the mapper's records, under the first header that it prints.
struct Printing<'a> {
    records: WriteSink<'a>,
    with_heading: bool,
    columns: Option<Shape>,
}

impl Sink for Printing<'_> {
    fn announce(&mut self, shape: &Shape) -> Result<()> {
        if note_columns(&mut self.columns, shape)? && self.with_heading {
            self.records.raw(&shape.header_row(), 0)?;
        }
        Ok(())
    }

    fn batch(&mut self, batch: Batch) -> Result<()> {
        self.records.batch(batch)
    }

    fn raw(&mut self, bytes: &[u8], records: u64) -> Result<()> {
        self.records.raw(bytes, records)
    }
}

/// Checks a mapper's header against that of its earlier runs, and returns whether it is the first.
fn note_columns(known: &mut Option<Shape>, shape: &Shape) -> Result<bool> {
    let Some(known) = known else {
        *known = Some(shape.clone());
        return Ok(true);
    };
    ensure!(
        known == shape,
        BadData(format!(
            "the mapper's CSV starts with {} here, but with {} for an earlier split; \
             if it prints no header, add --no-header",
            excerpt(&shape.header_row()),
            excerpt(&known.header_row())
        ))
    );
    Ok(false)
}

/// A checksum that does not depend on how its bytes are cut into pieces.
#[derive(Default)]
struct Digest {
    checksum: crc32fast::Hasher,
    /// Short pieces are gathered, since only long ones are summed with vector instructions.
    gathered: Vec<u8>,
    len: u64,
    /// A sum, since tallied keys come in no order among the other records.
    tallied: u64,
}

impl Digest {
    const GATHERED: usize = 8 << 10;

    #[inline]
    fn update(&mut self, bytes: &[u8]) {
        self.len += bytes.len() as u64;
        if self.gathered.len() + bytes.len() <= Self::GATHERED {
            return self.gathered.extend_from_slice(bytes);
        }
        self.checksum.update(&self.gathered);
        self.checksum.update(bytes);
        self.gathered.clear();
    }

    fn tally(&mut self, keys: &[ShortKey]) {
        let hasher = foldhash::fast::FixedState::default();
        self.tallied = keys
            .iter()
            .fold(self.tallied, |sum, key| sum.wrapping_add(hasher.hash_one(key.bits())));
    }

    fn finish(mut self) -> u64 {
        self.checksum.update(&self.gathered);
        (self.len << 32 | u64::from(self.checksum.finalize())) ^ self.tallied
    }
}
