//! From the mapper's records to sorted runs.

mod admission;
mod keyer;
mod router;

use std::ops::Range;

use anyhow::{Result, bail};

pub(super) use keyer::Keyer;
pub(super) use router::Router;

use super::builtin::Folder;
use super::output::BadRecord;
use super::{Partitioner, ShortKey, Sink};
use crate::format::ifile::Record;
use crate::input::{Batch, Side};
use crate::job::{Counter, Partition};
use crate::key::Summary;
use crate::sort::{Collector, KeySample, Origin, Run, Sorter};
use admission::Admission;

/// Keys, partitions and spills records, after whatever built-in combining can be done unsorted.
pub struct SpillSink {
    sorter: Sorter,
    router: Router,
    stage: Stage,
}

enum Stage {
    Records { keyer: Box<Keyer>, admission: Option<Box<Admission>> },
    Aggregates(Box<Folder>),
}

impl SpillSink {
    /// A sink for records of the sorter's layout. `partitioner` replaces the layout's own choice.
    pub fn new(
        sorter: &Sorter,
        origin: Origin,
        partitioner: Option<Box<dyn Partitioner>>,
    ) -> Result<Self> {
        let layout = &sorter.layout;
        // What works ahead of the sort buffer has the rest of the budget.
        let buffer = sorter
            .settings
            .buffer
            .min(sorter.memory / if layout.summary.is_some() { 2 } else { 1 });
        let (ahead, memory) = (sorter.memory - buffer, buffer);
        let stage = match layout.summary {
            Some(Summary::Aggregates(_)) => Stage::Aggregates(Folder::new(layout, ahead)?.into()),
            _ => Stage::Records {
                keyer: Keyer::new(layout, Side::Left)?.into(),
                admission: Admission::new(layout, ahead)?
                    .filter(|_| partitioner.is_none())
                    .map(Box::new),
            },
        };
        let single = origin.partition.is_some();
        let collector = Collector::new(Sorter { memory, ..sorter.clone() }, origin)?;
        let router = Router::new(layout.clone(), collector, partitioner, single)?;
        Ok(Self { sorter: sorter.clone(), router, stage })
    }

    /// Says that later records come from the job's split of this number.
    pub fn start_split(&mut self, number: u32, side: Side) -> Result<()> {
        self.router.start_split(number);
        if let Stage::Records { keyer, .. } = &mut self.stage
            && keyer.side() != side
        {
            **keyer = Keyer::new(&self.sorter.layout, side)?;
        }
        Ok(())
    }

    /// Counts the map's output and spills what is left of it.
    pub fn finish(self) -> Result<(Vec<Run>, Option<KeySample>)> {
        let monitor = self.sorter.monitor.clone();
        monitor.count(Counter::MapOutputRecords, self.router.records);
        monitor.count(Counter::MapOutputBytes, self.router.bytes);
        let (collector, sample) = self.into_collector()?;
        Ok((collector.finish(sample.clone())?, sample))
    }

    /// Hands every record to the sort buffer.
    pub(in crate::program) fn into_collector(mut self) -> Result<(Collector, Option<KeySample>)> {
        if let Stage::Aggregates(folder) = &mut self.stage {
            folder.drain(&mut self.router)?;
        }
        if self.sorter.combiner.is_some() {
            // The sort buffer's combiner counts the records that reach it.
            let absorbed = self.router.records.saturating_sub(self.router.collected);
            self.sorter.monitor.count(Counter::CombineInputRecords, absorbed);
        }
        Ok(self.router.finish())
    }
}

impl Sink for SpillSink {
    fn batch(&mut self, batch: Batch) -> Result<()> {
        let router = &mut self.router;
        match &mut self.stage {
            Stage::Aggregates(folder) => folder.batch(batch, router),
            Stage::Records { keyer, admission: None } => {
                collect_all(batch.bytes, batch.spans(keyer.terminator_len()), keyer, router)
            }
            Stage::Records { keyer, admission: Some(admission) } => {
                let spans = Vec::from_iter(batch.spans(keyer.terminator_len()));
                spans.chunks(Admission::BATCH).try_for_each(|spans| {
                    match admission.rests(spans.len()) {
                        true => collect_all(batch.bytes, spans.iter().cloned(), keyer, router),
                        false => collect_admitted(batch.bytes, spans, keyer, admission, router),
                    }
                })
            }
        }
    }

    fn takes_tally(&mut self, value: &[u8]) -> Result<bool> {
        Ok(self.router.only_counts()
            && matches!(&self.stage, Stage::Aggregates(folder) if folder.takes_tally(value)))
    }

    fn tally(&mut self, keys: &[ShortKey], value: &[u8]) -> Result<()> {
        let Stage::Aggregates(folder) = &mut self.stage else {
            bail!("only aggregates take a tally")
        };
        folder.tally(keys, value, &mut self.router)
    }

    fn keyed(&mut self, partition: Partition, record: Record) -> Result<()> {
        self.router.put_keyed(partition, record)
    }
}

#[inline(never)]
fn collect_all(
    text: &[u8],
    spans: impl Iterator<Item = Range<usize>>,
    keyer: &mut Keyer,
    router: &mut Router,
) -> Result<()> {
    BadRecord::for_each_at(
        text,
        spans,
        #[inline(always)]
        |_, text| {
            let record = keyer.key(text)?;
            router.bytes += record.serialised_len() as u64;
            let partition = router.note(text, record.key)?;
            router.put(partition, record)
        },
    )
}

/// The few records that are admitted are keyed twice, which costs less than keeping every key.
fn collect_admitted(
    text: &[u8],
    spans: &[Range<usize>],
    keyer: &mut Keyer,
    admission: &mut Admission,
    router: &mut Router,
) -> Result<()> {
    BadRecord::for_each_at(
        text,
        spans.iter().cloned(),
        #[inline(always)]
        |_, text| {
            let record = keyer.key(text)?;
            router.bytes += record.serialised_len() as u64;
            admission.offer(record.key);
            router.note(text, record.key).map(drop)
        },
    )?;
    let mut admitted = admission.decide()?.into_iter();
    admitted.try_for_each(|number| router.put(None, keyer.key(&text[spans[number].clone()])?))
}
