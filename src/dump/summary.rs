//! How large a file's partitions are, and which keys make them so.

use std::cmp::Reverse;
use std::io;

use bstr::ByteSlice;
use serde_json::{Value, json};

use super::meaning::Meaning;
use super::printer::{Printer, Style, object, text};
use super::source::Source;
use crate::format::sequence_file::{Compression, Header};
use crate::job::Codec;
use crate::sort::Run;

const HEAVY_KEYS: usize = 10;
/// A heavy key is remembered by this much of its start.
const KEY_BYTES: usize = 200;

/// Totals of the records seen so far. A group is a run of equal keys.
#[derive(Default)]
pub struct Summary {
    facts: Vec<(&'static str, Value)>,
    partitions: Vec<Totals>,
    current: Group,
    /// The largest groups, largest first.
    heaviest: Vec<Group>,
}

#[derive(Default)]
struct Totals {
    partition: u32,
    records: u64,
    groups: u64,
    bytes: u64,
    stored_bytes: u64,
}

#[derive(Default)]
struct Group {
    key: Vec<u8>,
    partition: u32,
    records: u64,
    bytes: u64,
}

impl Summary {
    pub fn new(source: &Source, meaning: &Meaning) -> Self {
        let facts = [("file", source.location.to_string()), ("contents", meaning.to_string())];
        Self { facts: facts.map(|(name, text)| (name, text.into())).into(), ..Self::default() }
    }

    pub fn describe_run(&mut self, codec: Option<Codec>, run: Option<&Run>) {
        self.facts.push(("codec", codec.map_or("none", Codec::name).into()));
        if let Some(attempt) = run.and_then(|run| run.origin().attempt) {
            self.facts.push(("attempt", attempt.to_string().into()));
        }
    }

    pub fn describe_sequence_file(&mut self, header: &Header) {
        let (unit, codec) = match header.compression {
            Compression::None => ("none", "none"),
            Compression::Record(codec) => ("record", codec.name()),
            Compression::Block(codec) => ("block", codec.name()),
        };
        let notes = header.metadata.iter().map(|(name, value)| format!("{name}={value}"));
        self.facts.extend([
            ("key class", header.key_class.as_str().into()),
            ("value class", header.value_class.as_str().into()),
            ("compression", unit.into()),
            ("codec", codec.into()),
            ("metadata", notes.collect()),
        ]);
    }

    pub fn begin_partition(&mut self, partition: u32, stored_bytes: u64) {
        self.end_group();
        self.current.partition = partition;
        self.partitions.push(Totals { partition, stored_bytes, ..Totals::default() });
    }

    /// Counts a record of the latest partition, whose key and value take `bytes`.
    pub fn add(&mut self, key: &[u8], bytes: usize) {
        if key != self.current.key {
            self.end_group();
            key.clone_into(&mut self.current.key);
        }
        self.current.records += 1;
        self.current.bytes += bytes as u64;
    }

    fn end_group(&mut self) {
        let Group { partition, records, bytes, .. } = self.current;
        let Some(totals) = self.partitions.last_mut().filter(|_| records > 0) else { return };
        totals.groups += 1;
        totals.records += records;
        totals.bytes += bytes;
        if self.heaviest.get(HEAVY_KEYS - 1).is_none_or(|lightest| records > lightest.records) {
            let key = self.current.key.iter().copied().take(KEY_BYTES).collect();
            self.heaviest.push(Group { key, partition, records, bytes });
            self.heaviest.sort_by_key(|group| Reverse(group.records));
            self.heaviest.truncate(HEAVY_KEYS);
        }
        (self.current.records, self.current.bytes) = (0, 0);
    }

    pub fn print(mut self, printer: &mut Printer) -> io::Result<()> {
        self.end_group();
        let total = |of: fn(&Totals) -> u64| self.partitions.iter().map(of).sum::<u64>();
        let (records, bytes) = (total(|it| it.records), total(|it| it.bytes));
        let ratio = |part: u64, whole: u64| (1e3 * part as f64 / whole.max(1) as f64).round() / 1e3;
        let largest = self.partitions.iter().map(|it| it.bytes).max().unwrap_or(0);
        self.facts.extend([
            ("records", records.into()),
            ("groups", total(|it| it.groups).into()),
            ("record bytes", bytes.into()),
            ("stored bytes", total(|it| it.stored_bytes).into()),
            ("skew", ratio(largest * self.partitions.len() as u64, bytes).into()),
        ]);
        let partitions = self.partitions.iter().map(|it| {
            let counts = [it.partition.into(), it.records, it.groups, it.bytes, it.stored_bytes];
            counts.map(Value::from).into_iter().chain([ratio(it.bytes, bytes).into()]).collect()
        });
        let is_json = printer.style == Style::Json;
        let keys = self.heaviest.iter().map(|it| {
            let key = if is_json { text(&it.key) } else { it.key.to_str_lossy().into() };
            let share = ratio(it.records, records);
            vec![json!(it.partition), json!(it.records), json!(it.bytes), json!(share), key]
        });
        let tables: [(_, &[&str], Vec<Vec<Value>>); 2] = [
            (
                "partitions",
                &["partition", "records", "groups", "record bytes", "stored bytes", "share"],
                partitions.collect(),
            ),
            (
                "heavy keys",
                &["partition", "records", "record bytes", "share", "key"],
                keys.collect(),
            ),
        ];
        if is_json {
            for (name, columns, rows) in tables {
                self.facts.push((name, rows.iter().map(|row| object(columns, row)).collect()));
            }
            let (names, values): (Vec<_>, Vec<_>) = self.facts.into_iter().unzip();
            return printer.row(&names, &values);
        }
        for (name, value) in self.facts {
            printer.row(&[], &[name.into(), value])?;
        }
        for (_, columns, rows) in tables {
            printer.buffer.extend(format!("\n{}\n", columns.join("\t")).bytes());
            rows.iter().try_for_each(|row| printer.row(columns, row))?;
        }
        Ok(())
    }
}
