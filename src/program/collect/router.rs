//! Sending each record to its partition of the sort buffer.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::Keyer;
use crate::format::ifile::Record;
use crate::input::Side;
use crate::job::{BadData, Partition, Partitioning, Usage, excerpt};
use crate::key::{Layout, Sheet, Slot, hash};
use crate::program::Partitioner;
use crate::program::output::BadRecord;
use crate::sort::{Collector, KeySample};

/// Counts and samples the mapper's records, and partitions what is made of them.
pub struct Router {
    layout: Arc<Layout>,
    collector: Collector,
    by_key: ByKey,
    by_record: Option<Box<dyn Partitioner>>,
    sample: Option<KeySample>,
    split: u32,
    records_before_split: u64,
    /// The mapper's records.
    pub records: u64,
    /// Their serialised bytes, which callers add.
    pub bytes: u64,
    /// The records that reached the sort buffer.
    pub collected: u64,
}

enum ByKey {
    Single,
    Hash,
    /// The first group of each partition but the first.
    Cuts(Vec<Vec<u8>>),
}

impl Router {
    /// If `single`, all records are known to belong to one partition.
    pub fn new(
        layout: Arc<Layout>,
        collector: Collector,
        by_record: Option<Box<dyn Partitioner>>,
        single: bool,
    ) -> Result<Self> {
        let by_key = match &layout.partitioning {
            _ if single || layout.stored_partitions() == 1 => ByKey::Single,
            Partitioning::Cuts(records) => ByKey::Cuts(encode_cuts(records, &layout)?),
            _ => ByKey::Hash,
        };
        let sampled =
            !single && layout.partitioning == Partitioning::TotalOrder && layout.reducers > 1;
        let sample = sampled.then(|| KeySample::new(layout.reducers));
        let (records_before_split, records, bytes, collected) = Default::default();
        Ok(Self {
            layout,
            collector,
            by_key,
            by_record,
            sample,
            split: 0,
            records_before_split,
            records,
            bytes,
            collected,
        })
    }

    pub fn start_split(&mut self, number: u32) {
        (self.split, self.records_before_split) = (number, self.records);
    }

    /// Takes note of one of the mapper's records. Returns its partition if its key does not decide.
    #[inline(always)]
    pub fn note(&mut self, text: &[u8], key: &[u8]) -> Result<Option<Partition>> {
        self.records += 1;
        if let Some(sample) = &mut self.sample {
            sample.offer(self.split, self.records - self.records_before_split, || {
                self.layout.group_of(key)
            });
        }
        let Some(partitioner) = &mut self.by_record else {
            return Ok(None);
        };
        let partition = partitioner.partition(text, self.layout.reducers)?;
        self.checked(partition).map(Some)
    }

    /// Whether records need only be counted, since neither a sample nor a partitioner looks at them.
    pub fn only_counts(&self) -> bool {
        self.sample.is_none() && self.by_record.is_none()
    }

    /// As [`note`](Self::note), for the records of a sheet. Returns all partitions or none.
    pub fn note_all(&mut self, sheet: Sheet, keys: &[&[u8]]) -> Result<Vec<Partition>> {
        let mut partitions = Vec::new();
        if self.only_counts() {
            self.records += keys.len() as u64;
            return Ok(partitions);
        }
        for (fields, key) in sheet.rows().zip(keys) {
            let noted = self.note(fields.get(Slot::WHOLE), key);
            partitions.extend(noted.map_err(|cause| BadRecord::wrap(fields.offset(), cause))?);
        }
        Ok(partitions)
    }

    /// Counts records that are dropped. The sample's numbering leaves them out.
    pub fn pass_over(&mut self, records: u64) {
        self.records += records;
        self.records_before_split += records;
    }

    /// Collects a record, in the partition of its key unless one is given.
    #[inline(always)]
    pub fn put(&mut self, partition: Option<Partition>, record: Record) -> Result<()> {
        let partition = partition.unwrap_or_else(|| match &self.by_key {
            ByKey::Single => Partition(0),
            ByKey::Hash => hash::partition(self.layout.hash(record.key), self.layout.reducers),
            ByKey::Cuts(cuts) => {
                Partition(cuts.partition_point(|cut| cut[..] <= *record.key) as u32)
            }
        });
        self.collected += 1;
        self.collector.collect(partition, record)
    }

    /// Counts and collects a record whose program chose its key and partition.
    pub fn put_keyed(&mut self, partition: Partition, record: Record) -> Result<()> {
        self.records += 1;
        self.bytes += record.serialised_len() as u64;
        let partition = match self.by_key {
            ByKey::Single => Partition(0),
            _ => self.checked(partition)?,
        };
        self.put(Some(partition), record)
    }

    pub fn finish(self) -> (Collector, Option<KeySample>) {
        (self.collector, self.sample)
    }

    fn checked(&self, partition: Partition) -> Result<Partition> {
        let count = self.layout.reducers;
        ensure!(
            partition.0 < count,
            BadData(format!(
                "there is no partition {partition}: with -R {count} the last is {}",
                count - 1
            ))
        );
        Ok(partition)
    }
}

fn encode_cuts(records: &[bstr::BString], layout: &Layout) -> Result<Vec<Vec<u8>>> {
    let mut keyer = Keyer::new(layout, Side::Left)?;
    let mut cuts: Vec<Vec<u8>> = Vec::new();
    for record in records {
        let cut = layout.group_of(keyer.key(record).context("--cuts")?.key);
        ensure!(
            cuts.last().is_none_or(|last| last[..] <= *cut),
            Usage(format!(
                "--cuts must ascend, but {} is below the line before it",
                excerpt(record)
            ))
        );
        cuts.push(cut.to_vec());
    }
    Ok(cuts)
}
