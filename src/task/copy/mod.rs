//! A reducer's copy step: fetching its segments in parallel, and merging them as they arrive.
//!
//! Fetcher threads take [`SegmentSource`]s in any order and store their bytes through the
//! [`Intake`]: in memory while there is room, else on disk, so a transfer never waits. Each hands
//! its copies to the caller's thread, which owns them from then on and merges neighbours.

mod intake;
mod shelf;
mod stored_run;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};

pub use intake::{Intake, Stored};
pub use stored_run::StoredRun;

use crate::job::{Counter, Phase};
use crate::sort::{Segment, Sorter};
use shelf::Shelf;

/// How soon an idle fetcher notices cancellation.
const PATIENCE: Duration = Duration::from_millis(50);

/// Where one map's share of a partition can be had.
pub trait SegmentSource: Send {
    /// Its place in input order. The places of one copy step are 0, 1, 2 and so on.
    fn place(&self) -> usize;

    /// Gets its segments, one or more, in order. It may try again by dropping what it has stored.
    /// `None` says that another source will be sent for this place; an error ends the step.
    fn fetch(self, intake: &Intake) -> Result<Option<Vec<Stored>>>;
}

/// A segment at hand, and the places whose records it has.
#[derive(Debug)]
pub struct Copied {
    /// The records.
    pub segment: Segment,
    /// Several places if it was merged. A place with several segments may also be its neighbours'.
    pub places: Range<usize>,
}

type Delivery = Result<(usize, Vec<Stored>)>;

/// Copies from `sources` until that channel is closed, and returns the segments in input order.
///
/// Some may be in memory, up to [`memory_share`](crate::job::CopySettings::memory_share) of the
/// sorter's. There may be more than one merge can read: see [`Sorter::narrow`].
pub fn copy(sorter: &Sorter, sources: &Receiver<impl SegmentSource>) -> Result<Vec<Copied>> {
    sorter.monitor.enter(Phase::Copy);
    // A fetcher has a file or a connection open at each end.
    let fetchers = sorter.settings.copy.fetchers.min(sorter.open_files / 4).max(1);
    let intake = Intake::new(sorter);
    let merger = Sorter {
        memory: sorter.memory.saturating_sub(intake.capacity()),
        open_files: sorter.open_files.saturating_sub(2 * fetchers + 1),
        ..sorter.clone()
    };
    thread::scope(|scope| {
        let (deliver, deliveries) = unbounded();
        for deliver in std::iter::repeat_n(deliver, fetchers) {
            let intake = &intake;
            scope.spawn(move || {
                if let Err(error) = fetch_all(sources, intake, &deliver) {
                    let _ = deliver.send(Err(error));
                }
            });
        }
        let copied = shelve_all(&deliveries, Shelf::new(merger, &intake));
        intake.close();
        copied
    })
}

fn fetch_all(
    sources: &Receiver<impl SegmentSource>,
    intake: &Intake,
    deliver: &Sender<Delivery>,
) -> Result<()> {
    loop {
        // Waiting for maps counts as progress: they have timeouts of their own.
        intake.tick()?;
        let source = match sources.recv_timeout(PATIENCE) {
            Ok(source) => source,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        let place = source.place();
        if let Some(stored) = source.fetch(intake)? {
            let bytes = stored.iter().map(|stored| stored.segment.info().stored_len).sum();
            intake.monitor().count(Counter::ReduceShuffleBytes, bytes);
            intake.monitor().count(Counter::ShuffledMaps, 1);
            let _ = deliver.send(Ok((place, stored)));
        }
    }
}

fn shelve_all(deliveries: &Receiver<Delivery>, mut shelf: Shelf) -> Result<Vec<Copied>> {
    while let Ok(first) = deliveries.recv() {
        for delivery in [first].into_iter().chain(deliveries.try_iter()) {
            let (place, stored) = delivery?;
            shelf.insert(place, stored)?;
        }
        shelf.tidy()?;
    }
    shelf.finish()
}
