//! Runs that a user names together, which must be parts of one job.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::{KeyRange, KeySample, Run, Segment};
use crate::job::{BadData, Partition, Partitioning, Usage};
use crate::key::Layout;

/// Runs that can be merged, in the order of their input.
pub struct RunSet {
    runs: Vec<Run>,
    /// Under a total order, the range of each partition.
    ranges: Vec<KeyRange>,
}

impl RunSet {
    /// Checks that `runs` were made alike and share no records. They keep their order, except that
    /// the spills of one command are put in theirs.
    pub fn new(mut runs: Vec<Run>) -> Result<Self> {
        let Some(first) = runs.first().cloned() else {
            bail!("no paths were given; did the stage before this one fail?");
        };
        for run in &runs {
            let partitions_differ = run.origin().partition != first.origin().partition;
            let difference = first.layout().difference(run.layout());
            if let Some(what) = difference.or(partitions_differ.then_some("partitions (-p)")) {
                bail!(BadData(format!(
                    "{:?} and {:?} were made with different {what}",
                    first.path(),
                    run.path()
                )));
            }
        }
        refuse_overlap(&runs)?;
        restore_spill_order(&mut runs);

        let (layout, mut ranges) = (first.layout(), Vec::new());
        if layout.partitioning == Partitioning::TotalOrder && first.origin().partition.is_none() {
            let mut sample = KeySample::new(layout.reducers);
            runs.iter().for_each(|run| sample.merge(run.sample()));
            ranges = sample.ranges();
        }
        Ok(Self { runs, ranges })
    }

    /// The runs, of which there is at least one.
    pub fn into_runs(self) -> Vec<Run> {
        self.runs
    }

    /// The layout that they share.
    pub fn layout(&self) -> &Arc<Layout> {
        self.runs[0].layout()
    }

    /// The job's partitions that the runs hold.
    pub fn partitions(&self) -> Range<u32> {
        self.runs[0].origin().partition.map_or(0..self.layout().reducers, |only| only.0..only.0 + 1)
    }

    /// Each run's records of one partition.
    pub fn segments(&self, partition: Partition) -> Result<Vec<Segment>> {
        let Range { start, end } = self.partitions();
        ensure!(
            (start..end).contains(&partition.0),
            Usage(format!(
                "there is no partition {partition}: {:?} holds {start} to {}",
                self.runs[0].path(),
                end - 1
            ))
        );
        let segment = |run: &Run| match self.ranges.get(partition.index()) {
            Some(range) => run.segment(Partition(0)).slice(range),
            None => run.segment(Partition(partition.0 - start)),
        };
        Ok(self.runs.iter().map(segment).collect())
    }
}

fn refuse_overlap(runs: &[Run]) -> Result<()> {
    let mut paths = HashSet::new();
    for run in runs {
        let path = run.path().canonicalize().unwrap_or_else(|_| run.path().to_owned());
        ensure!(paths.insert(path), BadData(format!("{:?} is given twice", run.path())));
    }
    let mut spills: Vec<_> = runs
        .iter()
        .flat_map(|run| run.origin().spills.iter().map(move |spills| (spills, run)))
        .collect();
    spills.sort_by_key(|(spills, _)| (spills.writer, spills.numbers.start));
    for [(earlier, a), (later, b)] in spills.array_windows() {
        ensure!(
            earlier.writer != later.writer || earlier.numbers.end <= later.numbers.start,
            BadData(format!(
                "{:?} and {:?} hold the same records, which would count twice",
                a.path(),
                b.path()
            ))
        );
    }
    Ok(())
}

/// A glob puts `spill10.out` before `spill2.out`.
fn restore_spill_order(runs: &mut [Run]) {
    let mut by_writer = HashMap::<_, (Vec<_>, Vec<_>)>::new();
    for (place, run) in runs.iter().enumerate() {
        if let Some(spills) = run.origin().spills.first() {
            let (places, own) = by_writer.entry(spills.writer).or_default();
            places.push(place);
            own.push((spills.numbers.start, run.clone()));
        }
    }
    for (places, mut own) in by_writer.into_values() {
        own.sort_by_key(|&(number, _)| number);
        places.into_iter().zip(own).for_each(|(place, (_, run))| runs[place] = run);
    }
}
