//! Builds a record from a job's events.

use std::collections::HashMap;
use std::fs;

use anyhow::Result;

use super::{Attempt, Host, Record, State};
use crate::driver::{Entry, Event, JobFolder, LogReader, Progress, Submitted};
use crate::job::{AttemptId, Counters, TaskKind};
use crate::report::words::age;
use crate::schedule::{Ending, WorkerId};
use crate::worker::{Load, Product};

impl Record {
    fn new(submitted: Submitted) -> Self {
        Self {
            origin: submitted.job.submitted,
            submitted,
            state: State::Running,
            elapsed: 0,
            hosts: Vec::new(),
            attempts: Vec::new(),
            maps: Vec::new(),
            counters: Counters::default(),
            kept: 0,
            replay: None,
            progress: None,
            workers: HashMap::new(),
            open: HashMap::new(),
            reduces: Vec::new(),
            spilled: HashMap::new(),
        }
    }

    /// Reads a job's folder.
    pub fn read(folder: &JobFolder) -> Result<Self> {
        let log = LogReader::open(&folder.events())?;
        // Asked first, so that a job that ends meanwhile is not taken to have died.
        let (is_running, mut record) = (log.is_running(), Self::new(log.submitted.clone()));
        log.for_each(|entry| record.apply(&entry));
        match record.state {
            State::Running if is_running => record.observe(folder.progress()),
            State::Running => record.close(State::Died),
            _ => record.replay = fs::read_to_string(folder.replay()).ok(),
        }
        record.kept *= u64::from(folder.is_unfinished());
        Ok(record)
    }

    /// Brings a running job up to the present.
    pub fn observe(&mut self, progress: Option<Progress>) {
        self.elapsed = age(self.origin).max(self.elapsed);
        self.open.values().for_each(|&place| self.attempts[place].end = self.elapsed);
        for running in progress.iter().flat_map(|progress| &progress.running) {
            if let Some(&place) = self.open.get(&running.attempt) {
                self.attempts[place].awaited = running.activity.awaited_ms;
            }
        }
        self.progress = progress;
    }

    /// Adds an event.
    pub fn apply(&mut self, Entry { time, event }: &Entry) {
        if let Event::Resumed { .. } = event {
            self.close(State::Running);
            (self.origin, self.kept) = (time.saturating_sub(self.elapsed), 0);
        }
        self.elapsed = time.saturating_sub(self.origin).max(self.elapsed);
        match event {
            Event::MapsPlanned { maps } => self.maps.extend(maps),
            Event::ReducesPlanned { parts } => {
                if !self.reduces.iter().map(|(parts, _)| parts).eq(parts) {
                    self.reduces = parts.iter().map(|parts| (parts.clone(), Vec::new())).collect();
                }
            }
            Event::Joined { worker, host, slots, memory, scratch } => {
                let place = self.place_of(host);
                self.workers.insert(*worker, (place, *slots));
                let host = &mut self.hosts[place];
                host.slots = self.workers.values().filter(|it| it.0 == place).map(|it| it.1).sum();
                (host.memory, host.scratch) = (*memory, scratch.clone());
            }
            Event::Missing { host, cause } => {
                let place = self.place_of(host);
                self.hosts[place].trouble = Some(format!("not reached: {cause}"));
            }
            Event::Lost { worker, cause } => self.drop_out(*worker, format!("lost: {cause}")),
            Event::Shunned { worker } => self.drop_out(*worker, "kept failing".into()),
            Event::Launched { attempt, worker, .. } => self.launch(*attempt, *worker),
            Event::Copied { attempt, loads } => self.load(*attempt, loads),
            Event::Committed { attempt, product, .. } => self.commit(*attempt, product),
            Event::Ended { attempt, ending, trouble } => {
                if let Some(attempt) = self.end(*attempt, *ending) {
                    attempt.trouble = trouble.clone().map(Box::new);
                }
            }
            Event::Finished { outcome, counters, kept } => {
                (self.counters, self.kept) = (counters.clone(), *kept);
                self.close(State::Ended(outcome.clone()));
            }
            Event::Submitted(_)
            | Event::Resumed { .. }
            | Event::Reused { .. }
            | Event::Withdrawn { .. } => {}
        }
    }

    fn place_of(&mut self, name: &str) -> usize {
        self.hosts.iter().position(|host| host.name == name).unwrap_or_else(|| {
            self.hosts.push(Host { name: name.to_owned(), ..Host::default() });
            self.hosts.len() - 1
        })
    }

    fn drop_out(&mut self, worker: WorkerId, why: String) {
        if let Some((host, _)) = self.workers.remove(&worker) {
            self.hosts[host].trouble = Some(why);
        }
    }

    fn launch(&mut self, id: AttemptId, worker: WorkerId) {
        let Some(&(host, _)) = self.workers.get(&worker) else { return };
        let map = self.maps.get(id.task.number as usize).filter(|_| id.task.kind == TaskKind::Map);
        self.open.insert(id, self.attempts.len());
        self.attempts.push(Attempt {
            id,
            host,
            start: self.elapsed,
            copied: None,
            end: self.elapsed,
            ending: None,
            trouble: None,
            bytes: map.map_or(0, |map| map.bytes),
            awaited: 0,
        });
    }

    fn load(&mut self, id: AttemptId, loads: &[Load]) {
        if let (Some(&place), Some((_, known))) =
            (self.open.get(&id), self.reduces.get_mut(id.task.number as usize))
        {
            let attempt = &mut self.attempts[place];
            (attempt.copied, attempt.bytes) =
                (Some(self.elapsed), loads.iter().map(|load| load.bytes).sum());
            *known = loads.to_vec();
        }
    }

    fn commit(&mut self, id: AttemptId, product: &Product) {
        if let Some(attempt) = self.end(id, Ending::Committed) {
            attempt.awaited = product.awaited_ms;
        }
        let is_map = id.task.kind == TaskKind::Map;
        let is_rerun = is_map && self.spilled.insert(id.task.number, product.records).is_some();
        if !is_rerun {
            // The driver fails a job that has too many.
            let _ = self.counters.merge(&product.counters);
        }
    }

    fn end(&mut self, id: AttemptId, ending: Ending) -> Option<&mut Attempt> {
        let attempt = &mut self.attempts[self.open.remove(&id)?];
        (attempt.end, attempt.ending) = (self.elapsed, Some(ending));
        Some(attempt)
    }

    fn close(&mut self, state: State) {
        for id in Vec::from_iter(self.open.keys().copied()) {
            self.end(id, Ending::Abandoned);
        }
        self.workers.clear();
        (self.state, self.progress) = (state, None);
    }
}
