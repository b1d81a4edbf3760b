//! The map side's ring buffer.
//!
//! The caller's thread fills a [`Load`] from a pool of blocks. At the spill threshold the load
//! passes, by ownership, to a thread that sorts and writes it, while the caller fills the rest of
//! the budget. The spilling thread hands the blocks back when it is joined.

use std::hash::{BuildHasher, RandomState};
use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use anyhow::Result;

use super::buffer::{ENTRY_BYTES, Load, MAX_BLOCK, Pages};
use super::{KeySample, Merger, Origin, Run, RunWriter, Sorter, Spills};
use crate::format::ifile::Record;
use crate::job::Partition;

/// A record's place has 32 bits. Hadoop's limit is the same.
const MAX_BUDGET: usize = 2047 << 20;

/// Takes records in any order, and spills them as sorted runs.
pub struct Collector {
    sorter: Sorter,
    partitions: u32,
    origin: Origin,
    writer_id: u64,

    budget: usize,
    threshold: usize,
    block_bytes: usize,
    load: Load,
    /// Bytes that may be added before anything needs to be looked at again.
    allowance: usize,
    pool: Vec<Pages<u8>>,

    spilling: Option<Spilling>,
    runs: Vec<Run>,
}

struct Spilling {
    bytes: usize,
    thread: JoinHandle<Result<(Run, Load)>>,
}

impl Collector {
    /// A collector whose runs say that they come from `origin`. If that names a partition, they
    /// have one segment.
    pub fn new(sorter: Sorter, origin: Origin) -> Result<Self> {
        let budget = sorter.settings.buffer.min(sorter.memory).min(MAX_BUDGET);
        let threshold = (budget as f64 * sorter.settings.spill_percent) as usize;
        let partitions =
            if origin.partition.is_some() { 1 } else { sorter.layout.stored_partitions() };
        Ok(Self {
            load: empty_load(&sorter, threshold, partitions)?,
            sorter,
            partitions,
            origin,
            writer_id: RandomState::new().hash_one(()),
            budget,
            threshold,
            block_bytes: (budget / 16).next_power_of_two().clamp(256, MAX_BLOCK),
            allowance: 0,
            pool: Vec::new(),
            spilling: None,
            runs: Vec::new(),
        })
    }

    /// Adds a record.
    #[inline(always)]
    pub fn collect(&mut self, partition: Partition, record: Record) -> Result<()> {
        let most = record.max_frame_len();
        if most + ENTRY_BYTES > self.allowance {
            self.make_room(most)?;
        }
        let len = self.load.push(partition, record);
        self.allowance = self.allowance.saturating_sub(len + ENTRY_BYTES);
        Ok(())
    }

    /// Spills what is left. There is always at least one run, and the last holds `sample`.
    pub fn finish(mut self, sample: Option<KeySample>) -> Result<Vec<Run>> {
        self.await_spill()?;
        self.pool.clear();
        let origin = self.next_origin();
        let run = spill(&self.sorter, &mut self.load, origin, sample)?;
        self.runs.push(run);
        Ok(std::mem::take(&mut self.runs))
    }

    /// Reads the records of a single partition back in order, without spilling what is left.
    pub fn read_back(mut self, mut read: impl FnMut(Merger) -> Result<()>) -> Result<()> {
        self.await_spill()?;
        let runs = self.sorter.narrow(std::mem::take(&mut self.runs), usize::MAX)?;
        let segments: Vec<_> = runs.iter().map(|run| run.segment(Partition(0))).collect();
        let progress = |_| self.sorter.monitor.tick();
        self.load.sort(false, |sorted| {
            let spilled = segments.iter().map(|segment| segment.reader(&progress));
            read(Merger::new(spilled.chain([Ok(sorted.reader())]).collect::<Result<_>>()?)?)
        })
    }

    /// Makes sure that the load can take a frame of `most` bytes, by spilling and waiting if need
    /// be. One larger than the whole budget ends up in a load of its own.
    #[cold]
    fn make_room(&mut self, most: usize) -> Result<()> {
        let needed = most + ENTRY_BYTES;
        if self.load.bytes() + needed > self.threshold && !self.load.is_empty() {
            self.start_spill()?;
        }
        if self.load.bytes() + needed > self.share() {
            self.await_spill()?;
        }
        if self.load.free() < most {
            let pooled = if most <= self.block_bytes { self.pool.pop() } else { None };
            self.load.add_block(pooled.map_or_else(|| Pages::new(most.max(self.block_bytes)), Ok)?);
        }
        // Idle blocks count too: smaller records need more of the budget for their entries.
        let bytes = self.load.bytes();
        self.pool.truncate(self.share().saturating_sub(bytes) / self.block_bytes);
        self.allowance =
            self.load.free().min(self.share().min(self.threshold).saturating_sub(bytes));
        Ok(())
    }

    /// The part of the budget that the spilling thread does not hold.
    fn share(&self) -> usize {
        self.budget.saturating_sub(self.spilling.as_ref().map_or(0, |spilling| spilling.bytes))
    }

    fn start_spill(&mut self) -> Result<()> {
        self.await_spill()?;
        let next = empty_load(&self.sorter, self.threshold, self.partitions)?;
        let mut load = std::mem::replace(&mut self.load, next);
        let (bytes, sorter, origin) = (load.bytes(), self.sorter.clone(), self.next_origin());
        let work = move || Ok((spill(&sorter, &mut load, origin, None)?, load));
        let thread = thread::Builder::new().name("spill".into()).spawn(work)?;
        self.spilling = Some(Spilling { bytes, thread });
        Ok(())
    }

    fn await_spill(&mut self) -> Result<()> {
        if let Some(Spilling { thread, .. }) = self.spilling.take() {
            let (run, load) = thread.join().unwrap_or_else(|panic| resume_unwind(panic))?;
            self.runs.push(run);
            let blocks = load.into_blocks().into_iter();
            self.pool.extend(blocks.filter(|block| block.len() == self.block_bytes));
        }
        Ok(())
    }

    fn next_origin(&self) -> Origin {
        let number = self.runs.len() as u32;
        let spills = Spills { writer: self.writer_id, numbers: number..number + 1 };
        Origin { spills: vec![spills], ..self.origin.clone() }
    }
}

impl Drop for Collector {
    /// Leaves no thread writing to a folder that the caller is about to remove.
    fn drop(&mut self) {
        let _ = self.spilling.take().map(|spilling| spilling.thread.join());
    }
}

fn empty_load(sorter: &Sorter, threshold: usize, partitions: u32) -> Result<Load> {
    Load::new(threshold / ENTRY_BYTES + 1, partitions, sorter.layout.key_mark())
}

fn spill(
    sorter: &Sorter,
    load: &mut Load,
    origin: Origin,
    sample: Option<KeySample>,
) -> Result<Run> {
    let mut writer = RunWriter::create(sorter, "spill")?;
    load.sort(sorter.threads > 1, |sorted| {
        match &sorter.combiner {
            Some(combiner) if !sorted.is_empty() && combiner.is_wanted(sorted.len()) => {
                combiner.combine(&|| Merger::new(vec![sorted.reader()]), &mut writer)?;
            }
            _ => sorted.write(&mut writer)?,
        }
        writer.end_segment()
    })?;
    writer.finish(origin, sample)
}
