//! Measures a running job: how far it is, how fast it goes, and whether its scratch will last.

use std::collections::VecDeque;
use std::time::Duration;

use bytesize::ByteSize;

use super::{Driver, Progress, Running, Stage};
use crate::job::{Counter, TaskKind};
use crate::worker::Offer;

/// Rates are those of this much of the latest time.
const WINDOW: Duration = Duration::from_secs(10);
/// How often progress is left in the job's folder.
const POSTING: Duration = Duration::from_secs(1);
/// Less than this in a memory file system is worth no warning.
const HARMLESS_IN_MEMORY: usize = 256 << 20;

/// What is remembered between measurements.
#[derive(Default)]
pub(super) struct Gauge {
    /// The bytes that each stage had done, at recent times.
    samples: VecDeque<(Duration, [u64; 3])>,
    posted: Duration,
    has_warned: bool,
}

impl Gauge {
    fn add_rates(&mut self, progress: &mut Progress) {
        let (now, stages) =
            (progress.elapsed, [&mut progress.maps, &mut progress.shuffle, &mut progress.reduces]);
        self.samples.push_back((now, stages.each_ref().map(|stage| stage.bytes_done)));
        self.samples.retain(|&(time, _)| now - time <= WINDOW);
        for (index, stage) in stages.into_iter().enumerate() {
            // The time before a stage started does not count against it.
            let idle = self.samples.iter().rfind(|(_, done)| done[index] == 0);
            let (then, done) = idle.unwrap_or(&self.samples[0]);
            let bytes = stage.bytes_done.saturating_sub(done[index]);
            stage.rate = bytes * 1000 / ((now - *then).as_millis() as u64).max(1);
        }
    }
}

impl Driver<'_> {
    /// Tells the observer and the job's folder where the job stands.
    pub(super) fn measure(&mut self) -> Progress {
        let mut progress = self.progress();
        self.gauge.add_rates(&mut progress);
        self.journal.observer.progress(&progress);
        if progress.elapsed >= self.gauge.posted + POSTING {
            self.gauge.posted = progress.elapsed;
            self.journal.folder.post(&progress);
        }
        if let Some(warning) = self.scratch_warning() {
            self.gauge.has_warned = true;
            self.journal.observer.notice(&warning);
        }
        progress
    }

    fn progress(&self) -> Progress {
        let ledger = &self.journal.ledger;
        let mut maps =
            Stage { tasks: self.maps.len(), bytes: self.maps.bytes(), ..Stage::default() };
        let mut reduces = Stage { tasks: self.reduces.len(), ..Stage::default() };
        for won in ledger.standing() {
            match won.attempt.task.kind {
                TaskKind::Map => {
                    maps.tasks_done += 1;
                    maps.bytes_done += ledger.maps[won.attempt.task.number as usize].bytes;
                    reduces.bytes += won.product.stored;
                }
                TaskKind::Reduce => {
                    reduces.tasks_done += 1;
                    reduces.bytes_done += won.product.counters.get(Counter::ReduceShuffleBytes);
                }
            }
        }
        let mut shuffle = reduces;
        for Running { attempt, activity, has_copied, .. } in self.running.values() {
            let stage = if attempt.task.kind == TaskKind::Map { &mut maps } else { &mut reduces };
            stage.bytes_done += activity.consumed;
            shuffle.bytes_done += activity.copied;
            shuffle.tasks_done += u32::from(*has_copied);
        }
        // Twins read the same bytes, and so do ranges at their ends.
        for stage in [&mut maps, &mut shuffle, &mut reduces] {
            stage.bytes_done = stage.bytes_done.min(stage.bytes);
            stage.tasks_done = stage.tasks_done.min(stage.tasks);
        }
        Progress {
            elapsed: self.started.elapsed(),
            maps,
            shuffle,
            reduces,
            map_only: self.is_map_only(),
            more_input: self.maps.is_fed() || self.maps.is_unplanned(),
            workers: self.crew.ready(),
            retries: ledger.retries,
            running: self.running.values().cloned().collect(),
        }
    }

    /// What a resumed job has kept is not free, so nothing can be told of it.
    fn scratch_warning(&self) -> Option<String> {
        if self.gauge.has_warned || self.maps.is_unplanned() || self.journal.ledger.is_resumed() {
            return None;
        }
        let per_slot = self.expected_map_output() / self.crew.slots() as u64;
        self.crew.members.values().find_map(|member| {
            let offer = member.offer.as_ref()?;
            let warning = scratch_warning(offer, per_slot * offer.slots as u64)?;
            Some(match self.crew.is_remote() {
                true => format!("warning: on {}, {warning}", member.host),
                false => format!("warning: {warning}"),
            })
        })
    }

    /// Once a hundredth of the input is mapped, the rest is taken to be like it.
    fn expected_map_output(&self) -> u64 {
        let (ledger, total) = (&self.journal.ledger, self.maps.bytes());
        let maps = ledger.standing().filter(|won| won.attempt.task.kind == TaskKind::Map);
        let (read, stored) = maps.fold((0, 0), |(read, stored), won| {
            (
                read + ledger.maps[won.attempt.task.number as usize].bytes,
                stored + won.product.stored,
            )
        });
        match read > total / 100 {
            true => (stored as f64 / read as f64 * total as f64) as u64,
            false => self.least_scratch.max(stored),
        }
    }
}

/// What is wrong with putting `needed` bytes in a worker's scratch, if anything is.
pub fn scratch_warning(offer: &Offer, needed: u64) -> Option<String> {
    let folders = offer.scratch_roots();
    let (size, free) = (ByteSize(needed), ByteSize(offer.room.free));
    if needed > offer.room.free / 10 * 9 {
        return Some(format!(
            "scratch looks set to run out: the map output needs about {size}, and {folders} has \
             {free} free; add a folder with -T, or compress with --spill-codec lz4"
        ));
    }
    (offer.room.in_memory && needed > offer.memory.min(HARMLESS_IN_MEMORY) as u64).then(|| {
        format!(
            "the scratch folder {folders} is in memory, so about {size} of map output adds to \
             -S; name a folder on a disk with -T"
        )
    })
}
