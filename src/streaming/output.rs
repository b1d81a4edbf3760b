//! Where a step's records go: into the sort, or into a part file.

use anyhow::{Result, ensure};

use super::classes::{self, Known};
use super::partition::Partitioner;
use super::storage::Storage;
use crate::format::properties::Properties;
use crate::format::sequence_file::{self, Compression};
use crate::format::writable::{Datum, Writable};
use crate::job::{BadData, Codec, Partition};
use crate::key::{hash, push_short};
use crate::program::Output;

/// Small enough to stay in a core's cache until it is written.
const PART_BUFFER: usize = 128 << 10;

/// The property that `-outputformat` sets.
pub const OUTPUT_FORMAT: &str = "mapred.output.format.class";

#[derive(Clone, Copy)]
enum Class {
    Text,
    SequenceFile,
    Null,
}

const CLASSES: Known<Class> = &[
    ("mapred.TextOutputFormat", Class::Text),
    ("mapred.SequenceFileOutputFormat", Class::SequenceFile),
    ("mapred.lib.NullOutputFormat", Class::Null),
];

/// What part files hold.
#[derive(Clone, Debug)]
pub enum OutputFormat {
    /// Lines of a key, a separator and a value, and their compression.
    Text(Vec<u8>, Option<Codec>),
    /// A SequenceFile of these types.
    SequenceFile([Writable; 2], Compression),
    /// Nothing.
    Null,
}

impl OutputFormat {
    /// The format of a job whose output has `types`.
    pub fn of(properties: &Properties, types: [Writable; 2]) -> Result<Self> {
        const COMPRESS: &str = "mapreduce.output.fileoutputformat.compress";
        let codec = classes::codec(properties, COMPRESS)?;
        Ok(match classes::chosen(properties, OUTPUT_FORMAT, CLASSES)?.unwrap_or(Class::Text) {
            Class::Text => {
                Self::Text(properties.joiner("mapreduce.output.textoutputformat.separator"), codec)
            }
            Class::Null => Self::Null,
            Class::SequenceFile => {
                let name = format!("{COMPRESS}.type");
                let compression =
                    properties.parsed(&name, "NONE, RECORD or BLOCK", |unit| match unit {
                        "NONE" => Some(None),
                        "RECORD" => Some(codec.map(Compression::Record)),
                        "BLOCK" => Some(codec.map(Compression::Block)),
                        _ => None,
                    })?;
                let compression = compression.unwrap_or(codec.map(Compression::Record));
                Self::SequenceFile(types, compression.unwrap_or(Compression::None))
            }
        })
    }

    /// The compression of each part as a whole.
    pub fn codec(&self) -> Option<Codec> {
        if let Self::Text(_, codec) = self { *codec } else { None }
    }
}

/// What is done with a step's records.
#[derive(Clone, Debug)]
pub enum Target {
    /// They are sorted, in the partitions that this chooses or else all in one.
    Sort(Storage, Option<(Partitioner, u32)>),
    /// They are written.
    Part(OutputFormat),
}

/// Takes the records of one run of a step.
pub struct Collector<'a, 'o> {
    target: &'a Target,
    out: &'a mut Output<'o>,
    sequence: Option<sequence_file::Writer>,
    /// A sort key, or the part's bytes that are not yet written.
    buffer: Vec<u8>,
    buffered_records: u64,
}

impl<'a, 'o> Collector<'a, 'o> {
    /// Runs `step` with a collector that passes its records on to `out`.
    pub fn with(
        target: &'a Target,
        out: &'a mut Output<'o>,
        step: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let sequence = match *target {
            Target::Part(OutputFormat::SequenceFile([key, value], compression)) => {
                Some(sequence_file::Writer::new(key, value, compression))
            }
            _ => None,
        };
        let mut collector = Self { target, out, sequence, buffer: Vec::new(), buffered_records: 0 };
        step(&mut collector)?;
        collector.sequence.take().map(|writer| writer.finish(&mut collector.buffer)).transpose()?;
        if matches!(target, Target::Part(_)) { collector.write() } else { Ok(()) }
    }

    /// Takes a record.
    #[inline(always)]
    pub fn collect(&mut self, key: Datum, value: Datum) -> Result<()> {
        match self.target {
            Target::Sort(storage, partitioner) => {
                check_types([key.kind, value.kind], storage.types, "mapreduce.map.output")?;
                let partition =
                    partitioner.as_ref().map_or(Partition(0), |(partitioner, count)| {
                        hash::partition(partitioner.hash(key), *count)
                    });
                return self.out.keyed(partition, storage.store([key, value], &mut self.buffer));
            }
            Target::Part(OutputFormat::Null) => return Ok(()),
            Target::Part(OutputFormat::Text(joiner, _)) => {
                push_line(&mut self.buffer, key, joiner, value);
            }
            Target::Part(OutputFormat::SequenceFile(types, _)) => {
                check_types([key.kind, value.kind], *types, "mapreduce.job.output")?;
                self.sequence
                    .iter_mut()
                    .try_for_each(|it| it.push(key, value, &mut self.buffer))?;
            }
        }
        self.buffered_records += 1;
        if self.buffer.len() < PART_BUFFER { Ok(()) } else { self.write() }
    }

    fn write(&mut self) -> Result<()> {
        self.out.raw(&self.buffer, std::mem::take(&mut self.buffered_records))?;
        self.buffer.clear();
        Ok(())
    }
}

/// A NullWritable is left out with its separator, and two of them with their line.
#[inline(always)]
fn push_line(out: &mut Vec<u8>, key: Datum, joiner: &[u8], value: Datum) {
    match (key.kind, value.kind) {
        (Writable::Null, Writable::Null) => return,
        (Writable::Null, _) => value.push_printed(out),
        (_, Writable::Null) => key.push_printed(out),
        _ => {
            key.push_printed(out);
            push_short(out, joiner);
            value.push_printed(out);
        }
    }
    out.push(b'\n');
}

#[inline(always)]
fn check_types(found: [Writable; 2], declared: [Writable; 2], properties: &str) -> Result<()> {
    ensure!(
        found == declared,
        BadData(format!(
            "type mismatch: the records are {} and {}, but the job expects {} and {}; \
             set {properties}.key.class and {properties}.value.class, or name a command such as cat",
            found[0], found[1], declared[0], declared[1]
        ))
    );
    Ok(())
}
