//! Finds each sensor's highest reading in binary files, and writes each part as a JSON object.
//!
//! A record is 8 bytes: the sensor as a `u32` and the reading as an `i32`, both little-endian.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::process::ExitCode;

use anyhow::{Context as _, ensure};
use mrkit::{
    App, Batch, Context, Group, Mapper, Output, Partition, Partitioner, RecordReader, RecordWriter,
    Reducer, Result, Split,
};

const RECORD_BYTES: u64 = 8;
const BATCH_RECORDS: u64 = 4096;

/// What a sensor sends in place of a reading.
const MISSING: i32 = i32::MIN;

/// Gives the records that start in a split as lines of `sensor TAB reading`.
struct Readings {
    split: Split,
    stored: Box<dyn Read + Send>,
    /// The offsets in the file of the latest batch and of the next.
    offsets: (u64, u64),
    lines: Vec<u8>,
}

impl Readings {
    fn open(context: &Context) -> Result<Self> {
        let split = context.split.clone().context("a reader needs a split")?;
        ensure!(split.stamp.size.is_multiple_of(RECORD_BYTES), "the last record is cut short");
        let [start, end] = [split.start, split.end()].map(|at| at.next_multiple_of(RECORD_BYTES));
        let stored = split.read(start..end)?;
        Ok(Self { split, stored, offsets: (start, start), lines: Vec::new() })
    }
}

impl RecordReader for Readings {
    fn next_batch(&mut self) -> Result<Option<Batch<'_>>> {
        let mut bytes = Vec::new();
        (&mut self.stored).take(BATCH_RECORDS * RECORD_BYTES).read_to_end(&mut bytes)?;
        self.offsets = (self.offsets.1, self.offsets.1 + bytes.len() as u64);
        self.lines.clear();
        for &[sensor, reading] in bytes.as_chunks().0.as_chunks().0 {
            let (sensor, reading) = (u32::from_le_bytes(sensor), i32::from_le_bytes(reading));
            writeln!(self.lines, "{sensor}\t{reading}")?;
        }
        Ok((!bytes.is_empty()).then_some(Batch { bytes: &self.lines, ends: None }))
    }

    fn consumed(&self) -> u64 {
        (self.offsets.1 - self.split.start).min(self.split.length)
    }

    fn locate(&self, record_in_batch: usize) -> String {
        let offset = self.offsets.0 + record_in_batch as u64 * RECORD_BYTES;
        format!("{}, byte {offset}", self.split.location)
    }
}

fn parse(record: &[u8]) -> Result<(u32, i32)> {
    let (sensor, reading) = str::from_utf8(record)?.split_once('\t').context("no reading")?;
    Ok((sensor.parse()?, reading.parse()?))
}

/// Emits only a split's highest readings, once it has seen them all.
#[derive(Clone, Default)]
struct HighestInSplit {
    highest: BTreeMap<u32, i32>,
    missing: i64,
}

impl Mapper for HighestInSplit {
    fn set_up(&mut self, out: &mut Output) -> Result<()> {
        out.count("Readings", "Splits", 1)
    }

    fn map(&mut self, record: &[u8], _out: &mut Output) -> Result<()> {
        let (sensor, reading) = parse(record)?;
        ensure!(sensor != 0, "there is no sensor 0");
        if reading == MISSING {
            self.missing += 1;
        } else {
            let highest = self.highest.entry(sensor).or_insert(reading);
            *highest = reading.max(*highest);
        }
        Ok(())
    }

    fn clean_up(&mut self, out: &mut Output) -> Result<()> {
        for (sensor, reading) in &self.highest {
            out.pair(sensor.to_string(), reading.to_string())?;
        }
        out.count("Readings", "Missing", self.missing)
    }
}

/// Deals sensors out in turn.
struct BySensor;

impl Partitioner for BySensor {
    fn partition(&mut self, record: &[u8], partitions: u32) -> Result<Partition> {
        Ok(Partition(parse(record)?.0 % partitions))
    }
}

#[derive(Clone, Default)]
struct Highest {
    sensors: i64,
}

impl Reducer for Highest {
    fn reduce(&mut self, group: &mut Group, out: &mut Output) -> Result<()> {
        let mut highest = MISSING;
        while let Some(record) = group.next_record()? {
            highest = highest.max(parse(record)?.1);
        }
        self.sensors += 1;
        out.pair(group.key(), highest.to_string())
    }

    fn clean_up(&mut self, out: &mut Output) -> Result<()> {
        out.count("Readings", "Sensors", self.sensors)
    }
}

#[derive(Default)]
struct JsonObject {
    is_open: bool,
}

impl RecordWriter for JsonObject {
    fn write(&mut self, record: &[u8], part: &mut dyn Write) -> Result<()> {
        let (sensor, reading) = parse(record)?;
        let before = if std::mem::replace(&mut self.is_open, true) { ", " } else { "{" };
        Ok(write!(part, "{before}\"{sensor}\": {reading}")?)
    }

    fn finish(&mut self, part: &mut dyn Write) -> Result<()> {
        Ok(part.write_all(if self.is_open { b"}\n" } else { b"{}\n" })?)
    }
}

fn main() -> ExitCode {
    App::new()
        .reader(Readings::open)
        .mapper(HighestInSplit::default())
        .partitioner(|_: &Context| Ok(BySensor))
        .reducer(Highest::default())
        .writer(|_: &Context| Ok(JsonObject::default()))
        .flags(["-k", "1:n"])
        .main()
}
