//! The living workers, their load and their record.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::{Index, IndexMut};
use std::time::Duration;

use super::{Capacity, HostId, WorkerId};
use crate::job::{AttemptId, TaskId, TaskKind};

/// A worker is shunned when this many different tasks have failed on it in a row.
const STRIKES: usize = 3;

#[derive(Debug)]
pub struct Worker {
    pub capacity: Capacity,
    pub heard_at: Duration,
    pub attempts: BTreeSet<AttemptId>,
    /// The maps whose committed output it holds.
    pub outputs: BTreeSet<u32>,
    strikes: BTreeSet<TaskId>,
    shunned: bool,
    offered: bool,
}

impl Worker {
    pub fn load(&self, kind: TaskKind) -> usize {
        let attempts = self.attempts.iter();
        attempts.filter(|attempt| attempt.task.kind == kind).count()
    }

    pub fn has_room(&self, kind: TaskKind) -> bool {
        self.load(kind)
            < match kind {
                TaskKind::Map => self.capacity.maps,
                TaskKind::Reduce => self.capacity.reduces,
            }
    }

    pub fn is_shunned(&self) -> bool {
        self.shunned
    }
}

#[derive(Debug, Default)]
pub struct Workers {
    alive: BTreeMap<WorkerId, Worker>,
    /// Those that may be able to take a task. Asking only these keeps an event's cost from
    /// growing with the cluster.
    offers: VecDeque<WorkerId>,
    closed: bool,
}

impl Workers {
    pub fn join(&mut self, id: WorkerId, capacity: Capacity, now: Duration) {
        let worker = Worker {
            capacity,
            heard_at: now,
            attempts: BTreeSet::new(),
            outputs: BTreeSet::new(),
            strikes: BTreeSet::new(),
            shunned: false,
            offered: false,
        };
        self.alive.insert(id, worker);
        self.offer(id);
    }

    pub fn remove(&mut self, id: WorkerId) -> Option<Worker> {
        let worker = self.alive.remove(&id)?;
        // Bad workers are better than none.
        if self.trusted().next().is_none() {
            for other in self.alive.values_mut() {
                other.shunned = false;
            }
        }
        self.offer_all();
        Some(worker)
    }

    pub fn expect_no_more(&mut self) {
        self.closed = true;
        self.offer_all();
    }

    pub fn more_expected(&self) -> bool {
        !self.closed
    }

    pub fn is_alive(&self, id: WorkerId) -> bool {
        self.alive.contains_key(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (WorkerId, &Worker)> {
        self.alive.iter().map(|(&id, worker)| (id, worker))
    }

    pub fn trusted(&self) -> impl Iterator<Item = (WorkerId, &Worker)> {
        self.iter().filter(|(_, worker)| !worker.shunned)
    }

    pub fn hosts(&self) -> BTreeSet<HostId> {
        self.iter().map(|(_, each)| each.capacity.host).collect()
    }

    pub fn release(&mut self, id: WorkerId, attempt: AttemptId) {
        if let Some(worker) = self.alive.get_mut(&id) {
            worker.attempts.remove(&attempt);
            self.offer(id);
        }
    }

    pub fn praise(&mut self, id: WorkerId) {
        self[id].strikes.clear();
    }

    /// Notes a failure, and returns whether it gets the worker shunned.
    pub fn blame(&mut self, id: WorkerId, task: TaskId) -> bool {
        let replaceable = self.trusted().any(|(other, _)| other != id);
        let worker = &mut self[id];
        worker.strikes.insert(task);
        let shun = replaceable && !worker.shunned && worker.strikes.len() >= STRIKES;
        worker.shunned |= shun;
        shun
    }

    pub fn offer(&mut self, id: WorkerId) {
        if !std::mem::replace(&mut self[id].offered, true) {
            self.offers.push_back(id);
        }
    }

    pub fn offer_all(&mut self) {
        for (&id, worker) in &mut self.alive {
            if !std::mem::replace(&mut worker.offered, true) {
                self.offers.push_back(id);
            }
        }
    }

    pub fn next_offer(&mut self) -> Option<WorkerId> {
        while let Some(id) = self.offers.pop_front() {
            if let Some(worker) = self.alive.get_mut(&id) {
                worker.offered = false;
                return Some(id);
            }
        }
        None
    }
}

impl Index<WorkerId> for Workers {
    type Output = Worker;

    fn index(&self, id: WorkerId) -> &Worker {
        &self.alive[&id]
    }
}

impl IndexMut<WorkerId> for Workers {
    fn index_mut(&mut self, id: WorkerId) -> &mut Worker {
        self.alive.get_mut(&id).expect("a living worker")
    }
}
