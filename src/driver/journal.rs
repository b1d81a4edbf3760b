//! The event log of a running job, and what its events add up to.

use std::collections::BTreeMap;

use super::log::LogWriter;
use super::{Event, History, JobFolder, Observer, PlannedMap};
use crate::job::{AttemptId, Counter, Counters, TaskId, TaskKind};
use crate::schedule::Ending;
use crate::worker::Product;

/// Takes each event to the log, the ledger and the observer.
pub(super) struct Journal<'a> {
    pub history: History,
    pub folder: JobFolder,
    pub log: LogWriter,
    pub ledger: Ledger,
    pub observer: &'a mut dyn Observer,
}

impl Journal<'_> {
    pub fn record(&mut self, event: Event) {
        self.ledger.apply(&event);
        self.observer.event(&self.log.append(event));
    }

    pub fn missing(&mut self, host: String, cause: String) {
        self.observer.notice(&format!("left out {host}: {cause}"));
        self.record(Event::Missing { host, cause });
    }

    /// A log that falls behind costs only work that could have been resumed.
    pub fn flush(&mut self) {
        let _ = self.log.flush();
    }
}

/// The latest result of a task.
#[derive(Debug)]
pub(super) struct Won {
    pub attempt: AttemptId,
    pub product: Product,
    pub piece: Option<String>,
    /// Whether the scheduler counts on it. A map's counters and side files outlive that.
    pub standing: bool,
}

/// What a job's events add up to.
#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub maps: Vec<PlannedMap>,
    pub results: BTreeMap<TaskId, Won>,
    pub first_attempt: u32,
    pub retries: u32,
    /// Whether reduces may have read different attempts of a map.
    pub reran_a_map: bool,
    attempts: Counters,
}

impl Ledger {
    pub fn apply(&mut self, event: &Event) {
        let mut count = |attempt: &AttemptId, [of_maps, of_reduces]: [Counter; 2]| {
            let is_map = attempt.task.kind == TaskKind::Map;
            self.attempts.add(if is_map { of_maps } else { of_reduces }, 1);
        };
        match event {
            Event::Resumed { first_attempt, .. } => {
                (self.first_attempt, self.retries) = (*first_attempt, 0);
                self.results.values_mut().for_each(|won| won.standing = false);
            }
            Event::MapsPlanned { maps } => self.maps.extend(maps),
            Event::Launched { attempt, .. } => {
                count(attempt, [Counter::LaunchedMaps, Counter::LaunchedReduces]);
            }
            Event::Ended { attempt, ending, .. } => {
                let failed = matches!(ending, Ending::Failed | Ending::TimedOut);
                self.retries += u32::from(failed || *ending == Ending::HostLost);
                match failed {
                    true => count(attempt, [Counter::FailedMaps, Counter::FailedReduces]),
                    false => count(attempt, [Counter::KilledMaps, Counter::KilledReduces]),
                }
            }
            Event::Committed { attempt, product, piece } => {
                let (attempt, product, piece) = (*attempt, product.clone(), piece.clone());
                self.commit(Won { attempt, product, piece, standing: true });
            }
            Event::Reused { attempt } | Event::Withdrawn { attempt } => {
                if let Some(won) = self.results.get_mut(&attempt.task) {
                    won.standing = matches!(event, Event::Reused { .. });
                }
            }
            _ => {}
        }
    }

    fn commit(&mut self, won: Won) {
        let (task, digest) = (won.attempt.task, won.product.digest);
        let earlier = self.results.insert(task, won).filter(|_| task.kind == TaskKind::Map);
        self.reran_a_map |= earlier.is_some();
        if earlier.is_some_and(|earlier| earlier.product.digest != digest) {
            self.forget_reduces();
        }
    }

    pub fn forget_reduces(&mut self) {
        self.results.retain(|task, _| task.kind == TaskKind::Map);
    }

    pub fn is_resumed(&self) -> bool {
        self.first_attempt > 0
    }

    pub fn standing(&self) -> impl Iterator<Item = &Won> {
        self.results.values().filter(|won| won.standing)
    }

    /// The results that make up the job's, in task order. A map that was lost after every reduce
    /// had copied it is among them.
    pub fn winners(&self) -> impl Iterator<Item = &Won> {
        self.results.values().filter(|won| won.standing || won.attempt.task.kind == TaskKind::Map)
    }

    pub fn counters(&self) -> anyhow::Result<Counters> {
        let mut counters = self.attempts.clone();
        self.winners().try_for_each(|won| counters.merge(&won.product.counters))?;
        Ok(counters)
    }
}
