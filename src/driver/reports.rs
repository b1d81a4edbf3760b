//! What the driver makes of its workers' reports and of new tasks: the scheduler's events.

use std::fs;
use std::time::Instant;

use anyhow::{Result, bail};

use super::maps::Deal;
use super::reduces::Spread;
use super::{Driver, Event, JobFolder};
use crate::input::Split;
use crate::job::{AttemptId, TaskId, TaskKind};
use crate::schedule::{self, Capacity, Kept, Placement, Pulse, TaskSpec, WorkerId};
use crate::storage::Volume;
use crate::worker::{Offer, Report};

impl Driver<'_> {
    pub(super) fn hear(&mut self, worker: WorkerId, report: Option<Report>) -> Result<()> {
        let Some(member) = self.crew.members.get_mut(&worker) else { return Ok(()) };
        let Some(report) = report else { return self.lose(worker, None) };
        member.heard_at = Instant::now();
        let host = member.host.clone();
        let event = match report {
            Report::Beat => schedule::Event::Heartbeat(worker, Vec::new()),
            Report::Ready(Ok(offer)) => self.join(worker, host, offer),
            Report::Ready(Err(fault)) => return self.lose(worker, Some(fault.message)),
            Report::Heartbeat(activities) => {
                let mut pulses = Vec::new();
                for (attempt, activity) in activities {
                    pulses.push(Pulse { attempt, ticks: activity.ticks });
                    self.running.entry(attempt).and_modify(|running| running.activity = activity);
                }
                schedule::Event::Heartbeat(worker, pulses)
            }
            Report::Copied(attempt, loads) => {
                self.running.entry(attempt).and_modify(|running| running.has_copied = true);
                self.journal.record(Event::Copied { attempt, loads });
                schedule::Event::Copied(attempt)
            }
            Report::FetchFailed { map, certain, fault } => {
                // The others are mostly the first sign of a lost host, which gets its own notice.
                if certain {
                    self.troubles.insert(map.task, (fault.clone().into(), host.clone()));
                }
                self.failed_fetch = Some((fault, host));
                schedule::Event::FetchFailed { map, certain }
            }
            Report::Log(attempt, text) => {
                keep_log(&self.journal.folder, attempt, &text);
                return Ok(());
            }
            Report::Succeeded(attempt, ..) | Report::Failed(attempt, _)
                if !self.scheduler.is_running(attempt) =>
            {
                self.output.discard(attempt);
                return Ok(());
            }
            Report::Succeeded(attempt, product, keys) => {
                let digest = product.digest;
                self.offered = Some((product, keys));
                schedule::Event::Succeeded { attempt, digest }
            }
            Report::Failed(attempt, trouble) => {
                let retry = self.output.discard(attempt) && !trouble.fault.is_final();
                self.troubles.insert(attempt.task, (trouble, host));
                schedule::Event::Failed { attempt, retry }
            }
        };
        self.tell(event)
    }

    fn join(&mut self, worker: WorkerId, host: String, mut offer: Offer) -> schedule::Event {
        for (attempt, keys) in offer.kept.drain(..) {
            self.found.entry(attempt.task).or_insert((worker, keys));
        }
        let (slots, memory, remote) = (offer.slots, offer.memory, self.crew.is_remote());
        let reduces = if self.reduces.spread == Spread::Singly { 1 } else { slots };
        let capacity = Capacity { host: self.crew.host_id(&host), maps: slots, reduces, remote };
        let scratch = offer.scratch.clone();
        self.crew.mark_ready(worker, offer);
        self.journal.record(Event::Joined { worker, host, slots, memory, scratch });
        schedule::Event::Joined(worker, capacity)
    }

    /// Gives a worker up, for this `cause` or else for the one that its connection tells.
    pub(super) fn lose(&mut self, worker: WorkerId, cause: Option<String>) -> Result<()> {
        self.dismiss(worker, cause)?;
        self.tell(schedule::Event::Lost(worker))
    }

    pub(super) fn dismiss(&mut self, worker: WorkerId, cause: Option<String>) -> Result<()> {
        let Some((member, last_words)) = self.crew.dismiss(worker) else { return Ok(()) };
        let (host, cause) = (member.host, cause.unwrap_or(last_words));
        let Some(backend) = &mut self.backend else { bail!("the worker failed: {cause}") };
        if member.offer.is_none() {
            backend.unfit(&host);
            self.journal.missing(host, cause);
        } else if !self.complete {
            backend.lost(&host);
            self.journal.observer.notice(&format!("lost {host}: {cause}"));
            self.journal.record(Event::Lost { worker, cause });
        }
        Ok(())
    }

    pub(super) fn silence(&self) -> String {
        format!("no answer in {}", humantime::format_duration(self.settings.host_timeout))
    }

    /// Reduces come first if they can, since no map is needed if all of them are done already.
    pub(super) fn plan(&mut self) -> Result<()> {
        if !self.is_map_only() && !self.reduces.needs_keys(self.crew.ready()) {
            self.plan_reduces()?;
        }
        match self.maps.plan(self.crew.slots(), &self.journal.ledger.maps) {
            Some(deal) => self.add_maps(deal).and_then(|()| self.close_maps()),
            None => Ok(()),
        }
    }

    pub(super) fn close_maps(&mut self) -> Result<()> {
        self.maps.close();
        self.tell(schedule::Event::NoMoreTasks(TaskKind::Map))
    }

    pub(super) fn add_maps(&mut self, deal: Deal) -> Result<()> {
        let (mut specs, mut maps) = (Vec::new(), Vec::new());
        for splits in deal {
            let task = TaskId { kind: TaskKind::Map, number: self.maps.len() };
            let placement = self.placement(&splits[0]);
            let planned = self.maps.add(splits);
            let earlier = self.journal.ledger.results.get(&task);
            let holder = self.found.get(&task).map(|&(holder, _)| holder);
            let kept = earlier.filter(|_| holder.is_some() || self.is_map_only());
            specs.push(TaskSpec {
                size: planned.bytes,
                placement,
                digest: earlier.and_then(|won| won.product.digest),
                kept: kept.map(|won| Kept { attempt: won.attempt.number, holder }),
            });
            maps.push(planned);
        }
        if self.journal.ledger.maps.len() < self.maps.len() as usize {
            self.journal.record(Event::MapsPlanned { maps });
        }
        self.tell(schedule::Event::Tasks(TaskKind::Map, specs))
    }

    fn placement(&mut self, split: &Split) -> Placement {
        match (&self.backend, &split.location.volume) {
            (Some(backend), Volume::Host(host)) if backend.serves(host) => {
                Placement::On(self.crew.host_id(host))
            }
            (Some(_), _) if !split.hosts.is_empty() => {
                Placement::Near(split.hosts.iter().map(|host| self.crew.host_id(host)).collect())
            }
            _ => Placement::Anywhere,
        }
    }

    pub(super) fn plan_reduces(&mut self) -> Result<()> {
        let tasks = if self.crew.ready() > 1 { self.crew.slots() } else { 1 };
        let parts = self.reduces.plan(tasks);
        self.journal.record(Event::ReducesPlanned { parts });
        let spec = |number| {
            let earlier =
                self.journal.ledger.results.get(&TaskId { kind: TaskKind::Reduce, number });
            let same = earlier.filter(|won| won.piece == Some(self.reduces.fingerprint(number)));
            let kept = same.map(|won| Kept { attempt: won.attempt.number, holder: None });
            TaskSpec { kept, ..TaskSpec::default() }
        };
        let specs = (0..self.reduces.len()).map(spec).collect();
        self.tell(schedule::Event::Tasks(TaskKind::Reduce, specs))?;
        self.tell(schedule::Event::NoMoreTasks(TaskKind::Reduce))
    }
}

/// A log that cannot be written fails no task.
pub(super) fn keep_log(folder: &JobFolder, attempt: AttemptId, text: &[u8]) {
    let _ = fs::write(folder.log(attempt), text);
}
