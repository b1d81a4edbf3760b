//! The tasks of one kind, and the queues in which they wait.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};
use std::time::Duration;

use super::{HostId, Placement, TaskSpec, WorkerId};
use crate::job::AttemptId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// In the queues.
    Waiting,
    /// At least one attempt is running.
    Running,
    /// Committed. The output is lost with its holder, if it has one.
    Done { attempt: AttemptId, holder: Option<WorkerId> },
}

#[derive(Debug)]
pub struct Task {
    pub size: u64,
    pub placement: Placement,
    /// The running attempts.
    pub attempts: Vec<AttemptId>,
    pub launches: u32,
    /// A host for each failure.
    pub failed_on: Vec<HostId>,
    /// Against the committed output.
    pub fetch_failures: u32,
    /// Of the output that reduces have been given.
    pub digest: Option<u64>,
    state: State,
}

impl Task {
    pub fn state(&self) -> State {
        self.state
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self.placement, Placement::On(_))
    }
}

#[derive(Debug, Default)]
pub struct Tasks {
    /// No more will be added.
    pub closed: bool,
    all: Vec<Task>,
    waiting: usize,
    done: usize,
    /// Waiting tasks that any host may take.
    unpinned: BTreeSet<u32>,
    /// Waiting tasks by the hosts that hold their input.
    by_host: BTreeMap<HostId, BTreeSet<u32>>,
    pace: Pace,
}

/// Totals over the attempts that have committed.
#[derive(Debug, Default)]
struct Pace {
    attempts: u32,
    size: u64,
    time: Duration,
}

impl Tasks {
    /// Queues a task and returns its number.
    pub fn add(&mut self, spec: TaskSpec) -> u32 {
        let number = self.all.len() as u32;
        self.all.push(Task {
            size: spec.size.max(1),
            placement: spec.placement,
            attempts: Vec::new(),
            launches: 0,
            failed_on: Vec::new(),
            fetch_failures: 0,
            digest: spec.digest,
            state: State::Running,
        });
        self.set_state(number, State::Waiting);
        number
    }

    pub fn set_state(&mut self, number: u32, state: State) {
        match std::mem::replace(&mut self[number].state, state) {
            State::Waiting => {
                self.waiting -= 1;
                self.edit_queues(number, |queue| queue.remove(&number));
            }
            State::Running => {}
            State::Done { .. } => self.done -= 1,
        }
        match state {
            State::Waiting => {
                self.waiting += 1;
                self.edit_queues(number, |queue| queue.insert(number));
            }
            State::Running => {}
            State::Done { .. } => self.done += 1,
        }
    }

    fn edit_queues(&mut self, number: u32, edit: impl Fn(&mut BTreeSet<u32>) -> bool) {
        let task = &self.all[number as usize];
        let hosts = match &task.placement {
            Placement::Anywhere => &[],
            Placement::Near(hosts) => hosts.as_slice(),
            Placement::On(host) => std::slice::from_ref(host),
        };
        for &host in hosts {
            edit(self.by_host.entry(host).or_default());
        }
        if !task.is_pinned() {
            edit(&mut self.unpinned);
        }
    }

    /// The waiting tasks that `host` can run: first those whose input it holds, lowest first.
    pub fn candidates(&self, host: HostId) -> impl Iterator<Item = u32> {
        let near = self.by_host.get(&host).into_iter().flatten();
        near.chain(&self.unpinned).copied()
    }

    /// The hosts for which some task is waiting that can run nowhere else.
    pub fn awaited_hosts(&self) -> impl Iterator<Item = HostId> {
        (self.by_host.iter())
            .filter(|(_, queue)| queue.iter().any(|&number| self[number].is_pinned()))
            .map(|(&host, _)| host)
    }

    pub fn len(&self) -> u32 {
        self.all.len() as u32
    }

    pub fn any_waiting(&self) -> bool {
        self.waiting > 0
    }

    pub fn all_done(&self) -> bool {
        self.share_done(1.0)
    }

    /// Whether all tasks are known and at least this share of them is done.
    pub fn share_done(&self, share: f64) -> bool {
        self.closed && self.done as f64 >= share * self.all.len() as f64
    }

    pub fn record_pace(&mut self, number: u32, took: Duration) {
        self.pace.attempts += 1;
        self.pace.size += self[number].size;
        self.pace.time += took;
    }

    /// How long an attempt should take, once any has finished. A small task is allowed the time
    /// of an average one, since start-up does not shrink with the input.
    pub fn expected_time(&self, number: u32) -> Option<Duration> {
        let mean = self.pace.time.checked_div(self.pace.attempts)?;
        let share = self[number].size as f64 / self.pace.size as f64;
        Some(mean.max(self.pace.time.mul_f64(share)))
    }
}

impl Index<u32> for Tasks {
    type Output = Task;

    fn index(&self, number: u32) -> &Task {
        &self.all[number as usize]
    }
}

impl IndexMut<u32> for Tasks {
    fn index_mut(&mut self, number: u32) -> &mut Task {
        &mut self.all[number as usize]
    }
}
