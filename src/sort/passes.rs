//! Merging runs into fewer runs, in as many passes as memory and open files demand.

use std::cmp::Reverse;

use anyhow::{Result, ensure};

use super::{KeySample, Merger, Origin, Run, RunWriter, Segment, SegmentInfo, Sorter};
use crate::format::Damaged;
use crate::job::Partition;

/// A whole run, or one segment.
pub trait Mergeable: Sized {
    /// The bytes that merging it reads.
    fn stored_len(&self) -> u64;

    /// About the most memory that reading it takes.
    fn reading_memory(&self) -> usize;

    /// Merges `items` in one pass.
    fn merge(sorter: &Sorter, items: &[Self]) -> Result<Self>;
}

impl Mergeable for Run {
    fn stored_len(&self) -> u64 {
        self.stored_len()
    }

    fn reading_memory(&self) -> usize {
        self.segments().map(|segment| segment.reading_memory()).max().unwrap_or(0)
    }

    fn merge(sorter: &Sorter, runs: &[Self]) -> Result<Self> {
        sorter.merge_runs(runs, "merged")
    }
}

impl Mergeable for Segment {
    fn stored_len(&self) -> u64 {
        self.info().stored_len
    }

    fn reading_memory(&self) -> usize {
        self.info().reading_memory()
    }

    fn merge(sorter: &Sorter, segments: &[Self]) -> Result<Self> {
        let origin = Origin { partition: Some(Partition(0)), ..Origin::default() };
        Ok(sorter.merge_segments(segments, origin)?.segment(Partition(0)))
    }
}

impl Sorter {
    /// Merges runs of one layout, in one pass, into a run called `STEMn.out`.
    pub fn merge_runs(&self, runs: &[Run], stem: &str) -> Result<Run> {
        let mut writer = RunWriter::create(self, stem)?;
        let partitions = runs.first().map_or(0, |run| run.entries().len() as u32);
        for partition in (0..partitions).map(Partition) {
            let segments: Vec<_> = runs.iter().map(|run| run.segment(partition)).collect();
            self.write_merged(&segments, &mut writer)?;
        }
        let mut sample = KeySample::new(self.layout.reducers);
        runs.iter().for_each(|run| sample.merge(run.sample()));
        writer.finish(Origin::merged(runs.iter().map(Run::origin)), Some(sample))
    }

    /// Merges segments, in one pass, into a run of one segment. `origin` names its partition.
    pub fn merge_segments(&self, segments: &[Segment], origin: Origin) -> Result<Run> {
        // Segments without records may be from a mapper that never named its columns.
        let is_named = |info: &&SegmentInfo| {
            info.records != Some(0) || info.layout.shape.column_names().is_some()
        };
        let layouts = segments.iter().map(Segment::info).filter(is_named);
        let layout = layouts.map(|info| &info.layout).next().unwrap_or(&self.layout).clone();
        let mut writer = RunWriter::create(&Self { layout, ..self.clone() }, "segment")?;
        self.write_merged(segments, &mut writer)?;
        writer.finish(origin, None)
    }

    /// The most of `items` that can be merged at once: at least two.
    pub fn width(&self, items: &[impl Mergeable]) -> usize {
        let mut needs: Vec<_> = items.iter().map(Mergeable::reading_memory).collect();
        needs.sort_unstable_by_key(|&need| Reverse(need));
        // The budget may be exceeded by what the largest record needs.
        let totals = needs.iter().skip(1).scan(0, |total, need| {
            *total += need;
            Some(*total)
        });
        let by_memory = 1 + totals.take_while(|&total| total <= self.memory).count();
        by_memory.min(self.open_files).min(self.settings.merge_factor.unwrap_or(usize::MAX)).max(2)
    }

    /// Merges neighbours, the smallest first, until at most `most` are left and one pass can read
    /// them all.
    pub fn narrow<T: Mergeable>(&self, mut items: Vec<T>, most: usize) -> Result<Vec<T>> {
        loop {
            let width = self.width(&items);
            let excess = items.len().saturating_sub(width.min(most).max(1));
            if excess == 0 {
                return Ok(items);
            }
            // As in Hadoop, the first pass is the short one, so that all later ones are full.
            let count = (excess - 1) % (width - 1) + 2;
            let size =
                |&start: &usize| items[start..][..count].iter().map(T::stored_len).sum::<u64>();
            let start = (0..=items.len() - count).min_by_key(size).unwrap_or(0);
            let merged = T::merge(self, &items[start..start + count])?;
            items.splice(start..start + count, [merged]);
        }
    }

    fn write_merged(&self, segments: &[Segment], writer: &mut RunWriter) -> Result<()> {
        let progress = |_| self.monitor.tick();
        let open = || Merger::open(segments, &progress);
        match &self.combiner {
            Some(combiner) if segments.len() >= self.settings.combine_min_spills => {
                combiner.combine(&open, writer)?;
            }
            _ => {
                let mut merger = open()?;
                while let Some(reader) = merger.current() {
                    writer.frame(reader.frame())?;
                    merger.advance()?;
                }
                Segment::reconcile(segments, merger.passed())?;
            }
        }
        writer.end_segment()
    }
}

impl Segment {
    /// Fails unless `read` is the number of records in `segments`, where that number is known.
    pub fn reconcile(segments: &[Self], read: u64) -> Result<()> {
        let whole = |segment: &Self| {
            segment.info().records.filter(|_| segment.info().range == Default::default())
        };
        let written = segments.iter().map(whole).sum::<Option<u64>>().unwrap_or(read);
        ensure!(
            written == read,
            Damaged(format!("{written} records were spilled, but {read} read"))
        );
        Ok(())
    }
}
