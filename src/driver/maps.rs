//! Deals splits out to map tasks, and keeps each task's input for as long as it may be needed.
//!
//! If there are pipes, a thread cuts them and hands over one split at a time. The driver takes
//! the next only while it holds few, so a fast writer waits.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result, bail};
use crossbeam_channel::{Receiver, Sender, bounded, never};

use super::PlannedMap;
use crate::cluster::Demand;
use crate::input::{Pipe, Split};
use crate::job::{Job, Resources};
use crate::wire::{receive, send};
use crate::worker::{Scratch, Work};

/// Opening a split takes about as long as mapping this many bytes.
const OPENING: u64 = 32 << 10;

/// How much a task holds. The result does not depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Grain {
    /// One split, for a task that makes a file or a compressed stream of its own.
    Single,
    /// Many even tasks, for programs whose pace is unknown.
    Fine,
    /// Large tasks first, which combine well, then ever smaller ones, so that all slots finish
    /// together. Each round takes this many eighths of what is left.
    Tapering { eighths: u64, least: u64, largest: u64 },
}

impl Grain {
    fn deal(self, splits: &[Split], slots: usize) -> Vec<PlannedMap> {
        let cost = |split: &Split| split.length + OPENING;
        let total: u64 = splits.iter().map(cost).sum();
        let (mut tasks, mut left, mut target) = (Vec::new(), total, 0);
        for mut rest in splits.chunk_by(|a, b| a.hosts == b.hosts) {
            while let [first, others @ ..] = rest {
                if tasks.len() % slots == 0 {
                    target = self.target(total / slots as u64, left / slots as u64);
                }
                let mut load = cost(first);
                let fits = |split: &&Split| {
                    let fits = load + cost(split) / 2 <= target;
                    load += if fits { cost(split) } else { 0 };
                    fits
                };
                let count = 1 + others.iter().take_while(fits).count();
                tasks.push(PlannedMap {
                    splits: count as u32,
                    bytes: load - OPENING * count as u64,
                });
                (left, rest) = (left - load, &rest[count..]);
            }
        }
        tasks
    }

    /// The cost of the next round's tasks, given each slot's share of the whole and of the rest.
    fn target(self, whole: u64, left: u64) -> u64 {
        match self {
            Self::Single => 0,
            Self::Fine => (whole / 32).min(128 << 20),
            Self::Tapering { eighths, least, largest } => {
                (left * eighths / 8).clamp(least, largest)
            }
        }
    }
}

/// The splits of consecutive tasks.
pub(super) type Deal = Vec<Vec<Split>>;

enum Input {
    Held(Vec<Split>),
    /// Piped records, in a scratch file.
    Parked(PathBuf),
    /// Piped records that no retry was expected to need.
    Dropped,
}

/// A job's map tasks.
pub(super) struct Maps {
    grain: Grain,
    unplanned: Option<(Vec<Split>, Vec<Pipe>)>,
    /// The number of each task's first split, and its input.
    tasks: Vec<(u32, Input)>,
    splits: u32,
    bytes: u64,
    feed: Option<Receiver<Result<Deal>>>,
    /// The piped splits in memory, their bytes, and the bytes that they may have.
    spools: usize,
    spooled: u64,
    room: u64,
}

impl Maps {
    pub fn new(splits: Vec<Split>, pipes: Vec<Pipe>, grain: Grain, room: usize) -> Self {
        let (unplanned, tasks, room) = (Some((splits, pipes)), Vec::new(), room as u64);
        Self {
            grain,
            unplanned,
            tasks,
            splits: 0,
            bytes: 0,
            feed: None,
            spools: 0,
            spooled: 0,
            room,
        }
    }

    pub fn demand(&self, job: &Job, resources: &Resources) -> Demand {
        let (mut data, mut tasks) = (BTreeMap::new(), None);
        if let Some((splits, pipes)) = &self.unplanned {
            for split in splits {
                split
                    .hosts
                    .iter()
                    .for_each(|host| *data.entry(host.clone()).or_default() += split.length);
            }
            tasks = pipes.is_empty().then(|| splits.len().max(job.logic.reducers as usize));
        }
        Demand { job: job.id, name: job.name.clone(), tasks, data, resources: resources.clone() }
    }

    pub fn is_unplanned(&self) -> bool {
        self.unplanned.is_some()
    }

    /// Deals the input out for `slots`, or as an `earlier` run did. If some of it is piped, all
    /// tasks come through [`piped`](Self::piped) instead.
    pub fn plan(&mut self, slots: usize, earlier: &[PlannedMap]) -> Option<Deal> {
        let ((splits, pipes), grain) = (self.unplanned.take()?, self.grain);
        if pipes.is_empty() {
            let planned = if earlier.is_empty() { &grain.deal(&splits, slots) } else { earlier };
            return Some(cut(splits, planned));
        }
        let (deliver, feed) = bounded(0);
        self.feed = Some(feed);
        thread::spawn(move || {
            let deal = |splits: Vec<Split>| {
                let planned = grain.deal(&splits, slots);
                cut(splits, &planned)
            };
            read_pipes(splits, pipes, deal, &deliver).or_else(|error| deliver.send(Err(error))).ok()
        });
        None
    }

    /// Gives the next tasks if there is room for them, and is disconnected after the last.
    pub fn piped(&self, unprinted: u32, slots: usize) -> Receiver<Result<Deal>> {
        // Taking one split lets the thread start to fill another.
        let needed = self.spooled + 2 * self.spooled.checked_div(self.spools as u64).unwrap_or(0);
        let has_room = self.spools <= slots && needed <= self.room;
        let wanted = has_room && unprinted as usize <= 4 * slots;
        self.feed.clone().filter(|_| wanted).unwrap_or_else(never)
    }

    pub fn close(&mut self) {
        self.feed = None;
    }

    /// Whether more tasks may come from pipes.
    pub fn is_fed(&self) -> bool {
        self.feed.is_some()
    }

    pub fn add(&mut self, splits: Vec<Split>) -> PlannedMap {
        let bytes = splits.iter().map(|split| split.length).sum();
        let planned = PlannedMap { splits: splits.len() as u32, bytes };
        if splits[0].spool.is_some() {
            (self.spools, self.spooled) = (self.spools + 1, self.spooled + bytes);
        }
        self.tasks.push((self.splits, Input::Held(splits)));
        (self.splits, self.bytes) = (self.splits + planned.splits, self.bytes + bytes);
        planned
    }

    pub fn len(&self) -> u32 {
        self.tasks.len() as u32
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The number of a task's first split, and its splits unless they were piped.
    pub fn splits(&self, task: u32) -> (u32, &[Split]) {
        match &self.tasks[task as usize] {
            (first, Input::Held(splits)) if splits[0].spool.is_none() => (*first, splits),
            (first, _) => (*first, &[]),
        }
    }

    pub fn work(&self, task: u32) -> Result<Work> {
        let (first, input) = &self.tasks[task as usize];
        let splits = match input {
            Input::Held(splits) => splits.clone(),
            Input::Parked(path) => File::open(path)
                .and_then(|file| receive(&mut BufReader::new(file)))
                .with_context(|| format!("cannot read piped input back from {path:?}"))?,
            Input::Dropped => {
                bail!("a map's output was lost, and its piped input cannot be read again")
            }
        };
        Ok(Work::Map { first: *first, splits })
    }

    /// Frees the memory of a committed task's piped records, which go to `scratch` if it is given.
    pub fn release(&mut self, task: u32, scratch: Option<&Scratch>) -> Result<()> {
        let input = &mut self.tasks[task as usize].1;
        let Input::Held(splits) = &*input else { return Ok(()) };
        let [Split { spool: Some(_), length, .. }] = splits[..] else { return Ok(()) };
        let park = |scratch: &Scratch| {
            let path = scratch.place(&format!("piped{task}"));
            let written = File::create(&path).and_then(|mut file| send(&mut file, splits));
            written.with_context(|| format!("cannot keep piped input in {path:?}; see -T"))?;
            anyhow::Ok(Input::Parked(path))
        };
        *input = scratch.map_or(Ok(Input::Dropped), park)?;
        (self.spools, self.spooled) = (self.spools - 1, self.spooled - length);
        Ok(())
    }
}

fn cut(splits: Vec<Split>, planned: &[PlannedMap]) -> Deal {
    let mut splits = splits.into_iter();
    planned.iter().map(|task| splits.by_ref().take(task.splits as usize).collect()).collect()
}

/// Delivers the tasks of files and pipes in the order of the input.
fn read_pipes(
    splits: Vec<Split>,
    pipes: Vec<Pipe>,
    deal: impl Fn(Vec<Split>) -> Deal,
    deliver: &Sender<Result<Deal>>,
) -> Result<()> {
    let deliver = |tasks| deliver.send(Ok(tasks)).ok().context("the job is over");
    let (mut splits, mut dealt) = (splits.into_iter(), 0);
    for pipe in pipes {
        deliver(deal(splits.by_ref().take(pipe.position - dealt).collect()))?;
        dealt = pipe.position;
        pipe.splits()?.try_for_each(|split| deliver(vec![vec![split?]]))?;
    }
    deliver(deal(splits.collect()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::Side;
    use crate::storage::{Location, Stamp};

    fn counts(grain: Grain, splits: usize, size: u64) -> Vec<u32> {
        let split = Split::of_file(Location::local("f"), Stamp { size, modified: 0 }, Side::Left);
        grain.deal(&vec![split; splits], 2).iter().map(|task| task.splits).collect()
    }

    #[test]
    fn tasks_taper_or_stay_even() {
        let tapering = Grain::Tapering { eighths: 6, least: 1 << 20, largest: 1 << 30 };
        assert_eq!(counts(tapering, 64, 16 << 20), [24, 24, 6, 6, 2, 2]);
        assert_eq!(counts(tapering, 5, 100), [5]);
        assert_eq!(counts(Grain::Fine, 64, 16 << 20), [1; 64]);
        assert_eq!(counts(Grain::Fine, 6400, 100), [100; 64]);
        assert_eq!(counts(Grain::Single, 6400, 0), [1; 6400]);
    }
}
