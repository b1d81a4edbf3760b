//! How a reduce comes by its segments: in place if they are here, and otherwise from their holders.
//!
//! A dispatcher thread sends the copy step one [`Fetch`] for each map as it commits. A fetch that
//! fails tells the driver and hands its map back, to be sent again once the map has output.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender, bounded, select, unbounded};

use super::{Piece, Report, Worker};
use crate::format::Damaged;
use crate::job::{Counter, Monitor};
use crate::shuffle::{Client, Holding, Refusal, Request};
use crate::sort::{Segment, Sorter};
use crate::task::copy::{self, Intake, SegmentSource, Stored};

/// The pause after a failed fetch, in which the driver may learn that the holder is lost.
const PAUSE: Duration = Duration::from_millis(500);

/// What one reduce wants of every map.
pub(super) struct Wanted<'a> {
    pub worker: &'a Worker,
    pub maps: u32,
    pub piece: &'a Piece,
}

impl Wanted<'_> {
    /// The segments, in the order of the input.
    pub fn gather(&self, sorter: &Sorter) -> Result<Vec<Segment>> {
        let Some(client) = &self.worker.around.peers else {
            return self.in_place(&sorter.monitor);
        };
        thread::scope(|scope| {
            // The dispatcher stops when `_copying` is dropped, however the step ends.
            let ((send, fetches), (_copying, stopped)) = (unbounded(), bounded(0));
            scope.spawn(move || self.dispatch(client, &sorter.monitor, send, &stopped));
            Ok(copy::copy(sorter, &fetches)?.into_iter().map(|copied| copied.segment).collect())
        })
    }

    /// After a reduce has met damage: reports the maps here that have it, so that they run again.
    pub fn report_damage(&self) {
        let holdings = (0..self.maps).filter_map(|map| self.worker.directory.find(map));
        for holding in holdings.filter(|holding| self.is_here(holding)) {
            let segments = self.worker.shelf.segments(&self.request(&holding));
            if let Err(error) = segments.and_then(|all| all.iter().try_for_each(Segment::verify)) {
                self.report(&holding, true, &error);
            }
        }
    }

    /// A lone worker starts its reduces only when it has every map's output.
    fn in_place(&self, monitor: &Monitor) -> Result<Vec<Segment>> {
        let mut segments = Vec::new();
        for map in 0..self.maps {
            let holding = self.worker.directory.find(map).context("a map is being run again")?;
            let found = self.worker.shelf.segments(&self.request(&holding));
            segments.extend(found.inspect_err(|error| self.report(&holding, true, error))?);
        }
        monitor.count(Counter::ShuffledMaps, self.maps.into());
        let bytes = segments.iter().map(|segment| segment.info().stored_len).sum();
        monitor.count(Counter::ReduceShuffleBytes, bytes);
        Ok(segments)
    }

    fn dispatch<'a>(
        &'a self,
        client: &'a Client,
        monitor: &'a Arc<Monitor>,
        fetches: Sender<Fetch<'a>>,
        stopped: &Receiver<()>,
    ) {
        let (committed, (outcome, outcomes)) = (self.worker.directory.follow(), unbounded());
        let (mut sent, mut missing) = (vec![false; self.maps as usize], self.maps);
        while missing > 0 {
            let map = select! {
                recv(committed) -> map => map.expect("the directory outlives its attempts"),
                recv(outcomes) -> outcome => match outcome.expect("`outcome` lives") {
                    Outcome::Copied => {
                        missing -= 1;
                        continue;
                    }
                    Outcome::HandedBack(map) => {
                        sent[map as usize] = false;
                        map
                    }
                },
                recv(stopped) -> _ => return,
            };
            if let Some(holding) = self.worker.directory.find(map).filter(|_| !sent[map as usize]) {
                sent[map as usize] = true;
                let outcome = outcome.clone();
                let _ = fetches.send(Fetch { wanted: self, client, monitor, holding, outcome });
            }
        }
    }

    fn is_here(&self, holding: &Holding) -> bool {
        holding.holder.id == self.worker.setup.worker
    }

    fn request(&self, Holding { map, holder }: &Holding) -> Request {
        let (partition, range) = (self.piece.partition, self.piece.range.clone());
        Request { holder: holder.id, map: *map, partition, range }
    }

    fn report(&self, holding: &Holding, certain: bool, error: &anyhow::Error) {
        let report = Report::FetchFailed { map: holding.map, certain, fault: error.into() };
        (self.worker.around.report)(report);
    }
}

enum Outcome {
    Copied,
    HandedBack(u32),
}

/// One try at copying one map's segments.
struct Fetch<'a> {
    wanted: &'a Wanted<'a>,
    client: &'a Client,
    monitor: &'a Arc<Monitor>,
    holding: Holding,
    outcome: Sender<Outcome>,
}

impl SegmentSource for Fetch<'_> {
    fn place(&self) -> usize {
        self.holding.map.task.number as usize
    }

    fn fetch(self, intake: &Intake) -> Result<Option<Vec<Stored>>> {
        let stored = if self.is_current() { self.try_copy(intake)? } else { None };
        let map = self.holding.map.task.number;
        let outcome = if stored.is_some() { Outcome::Copied } else { Outcome::HandedBack(map) };
        let _ = self.outcome.send(outcome);
        Ok(stored)
    }
}

impl Fetch<'_> {
    fn is_current(&self) -> bool {
        let now = self.wanted.worker.directory.find(self.holding.map.task.number);
        now.is_some_and(|now| now.map == self.holding.map)
    }

    /// `None` is the holder's fault, and an error is this host's.
    fn try_copy(&self, intake: &Intake) -> Result<Option<Vec<Stored>>> {
        let request = self.wanted.request(&self.holding);
        if self.wanted.is_here(&self.holding) {
            return match self.wanted.worker.shelf.segments(&request) {
                Ok(segments) => Ok(Some(segments.into_iter().map(Stored::in_place).collect())),
                Err(error) => self.blame_holder(true, &error, intake),
            };
        }
        let mut delivery = match self.client.fetch(&self.holding.holder, &request, self.monitor) {
            Ok(delivery) => delivery,
            Err(error) => return self.blame_holder(error.is::<Refusal>(), &error, intake),
        };
        let infos = std::mem::take(&mut delivery.infos).into_iter();
        match infos.map(|info| intake.receive(info, &mut delivery)).collect() {
            Ok(stored) => Ok(Some(stored)),
            Err(error) if delivery.broke_off() => self.blame_holder(false, &error, intake),
            Err(error) if error.is::<Damaged>() => self.blame_holder(true, &error, intake),
            Err(error) => Err(error),
        }
    }

    fn blame_holder<T>(
        &self,
        certain: bool,
        error: &anyhow::Error,
        intake: &Intake,
    ) -> Result<Option<T>> {
        intake.tick()?;
        self.wanted.report(&self.holding, certain, error);
        let failed_at = Instant::now();
        while self.is_current() && failed_at.elapsed() < PAUSE {
            intake.tick()?;
            thread::sleep(PAUSE / 25);
        }
        Ok(None)
    }
}
