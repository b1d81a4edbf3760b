//! Decides which attempt runs where, and what follows from each failure.
//!
//! The [`Scheduler`] does no I/O and reads no clock. Give it each [`Event`] with the time through
//! [`handle`](Scheduler::handle), and an [`Event::Tick`] about once a second; then carry out, in
//! order, whatever [`poll`](Scheduler::poll) returns. It promises that
//!
//! - a task has at most one committed attempt at any time, whatever lost workers report later;
//! - the reduces that stand at the end all rest on the same output of every map;
//! - the job ends, with one [`Action::Finish`], unless input or workers are still awaited.

mod dispatch;
mod message;
mod policy;
mod recover;
mod tasks;
mod watch;
mod workers;

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

pub use message::{
    Action, Capacity, Defeat, Ending, Event, HostId, Kept, Placement, Pulse, TaskSpec, WorkerId,
};
pub use policy::{Policy, Rules};

use crate::job::{AttemptId, TaskId, TaskKind};
use tasks::{State, Tasks};
use workers::Workers;

/// The state of one job.
#[derive(Debug)]
pub struct Scheduler {
    policy: Policy,
    now: Duration,
    maps: Tasks,
    reduces: Tasks,
    workers: Workers,
    running: BTreeMap<AttemptId, Running>,
    /// How many of the running attempts still need map output.
    copying: usize,
    /// When a map last committed. No reduce can be blamed for the time before.
    last_map_at: Duration,
    asked_for_reduces: bool,
    finished: bool,
    actions: VecDeque<Action>,
}

#[derive(Debug)]
struct Running {
    worker: WorkerId,
    started_at: Duration,
    advanced_at: Duration,
    ticks: u64,
    copying: bool,
}

impl Scheduler {
    /// A job with no tasks and no workers yet, at time zero.
    pub fn new(policy: Policy) -> Self {
        let mut reduces = Tasks::default();
        reduces.closed = policy.map_only;
        Self {
            policy,
            now: Duration::ZERO,
            maps: Tasks::default(),
            reduces,
            workers: Workers::default(),
            running: BTreeMap::new(),
            copying: 0,
            last_map_at: Duration::ZERO,
            asked_for_reduces: false,
            finished: false,
            actions: VecDeque::new(),
        }
    }

    /// Takes in what happened at `now`, the time since the job began.
    pub fn handle(&mut self, now: Duration, event: Event) {
        if self.finished {
            return;
        }
        self.now = now;
        let could_start = self.may_start_all();
        match self.apply(event).and_then(|()| self.check_workers_remain()) {
            Err(defeat) => self.finish(Err(defeat)),
            Ok(()) if self.is_complete() => self.finish(Ok(())),
            Ok(()) => {
                if could_start != self.may_start_all() {
                    self.workers.offer_all();
                }
                self.ask_for_reduces();
                self.dispatch();
            }
        }
    }

    /// The next thing to do.
    pub fn poll(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// Whether `attempt` was launched and has not ended, so that its result still counts.
    pub fn is_running(&self, attempt: AttemptId) -> bool {
        self.running.contains_key(&attempt)
    }

    fn apply(&mut self, event: Event) -> Result<(), Defeat> {
        match event {
            Event::Tasks(kind, specs) => self.add_tasks(kind, specs),
            Event::NoMoreTasks(kind) => self.tasks_mut(kind).closed = true,
            Event::Joined(worker, capacity) => self.workers.join(worker, capacity, self.now),
            Event::NoMoreWorkers => self.workers.expect_no_more(),
            Event::Lost(worker) => self.lose_worker(worker)?,
            Event::Heartbeat(worker, pulses) => self.hear(worker, &pulses),
            Event::Copied(attempt) => self.stop_copying(attempt),
            Event::Succeeded { attempt, digest } => self.commit(attempt, digest)?,
            Event::Failed { attempt, retry } => self.fail(attempt, Ending::Failed, retry)?,
            Event::FetchFailed { map, certain } => self.doubt_output(map, certain)?,
            Event::Tick => self.check_deadlines()?,
        }
        Ok(())
    }

    fn add_tasks(&mut self, kind: TaskKind, specs: Vec<TaskSpec>) {
        for mut spec in specs {
            let kept = spec.kept.take();
            let number = self.tasks_mut(kind).add(spec);
            // A holder may have been lost since it vouched for what it kept.
            let reachable = |kept: &Kept| kept.holder.is_none_or(|id| self.workers.is_alive(id));
            if let Some(Kept { attempt, holder }) = kept.filter(reachable) {
                let task = TaskId { kind, number };
                let attempt = AttemptId { task, number: attempt };
                self.mark_done(attempt, holder);
                self.actions.push_back(Action::Reuse(attempt));
            }
        }
        self.workers.offer_all();
    }

    fn commit(&mut self, attempt: AttemptId, digest: Option<u64>) -> Result<(), Defeat> {
        let Some(&Running { worker, started_at, .. }) = self.running.get(&attempt) else {
            return Ok(());
        };
        let TaskId { kind, number } = attempt.task;
        let feeds_reduces = kind == TaskKind::Map && !self.policy.map_only;
        if feeds_reduces {
            self.reconcile_rerun(attempt.task, digest)?;
            self.last_map_at = self.now;
        }
        let took = self.busy_time(kind, started_at);
        self.tasks_mut(kind).record_pace(number, took);
        self.workers.praise(worker);
        self.end(attempt, Ending::Committed);
        for twin in self.tasks(kind)[number].attempts.clone() {
            self.end(twin, Ending::Outrun);
        }
        self.mark_done(attempt, feeds_reduces.then_some(worker));
        Ok(())
    }

    fn mark_done(&mut self, attempt: AttemptId, holder: Option<WorkerId>) {
        let TaskId { kind, number } = attempt.task;
        self.tasks_mut(kind).set_state(number, State::Done { attempt, holder });
        if let Some(holder) = holder {
            self.workers[holder].outputs.insert(number);
        }
    }

    /// Stops counting on a running attempt. The caller decides what becomes of its task.
    fn end(&mut self, attempt: AttemptId, ending: Ending) {
        self.stop_copying(attempt);
        let Some(Running { worker, .. }) = self.running.remove(&attempt) else {
            return;
        };
        let task = &mut self.tasks_mut(attempt.task.kind)[attempt.task.number];
        task.attempts.retain(|&other| other != attempt);
        self.workers.release(worker, attempt);
        self.actions.push_back(Action::End { attempt, worker, ending });
    }

    fn stop_copying(&mut self, attempt: AttemptId) {
        if let Some(running) = self.running.get_mut(&attempt) {
            self.copying -= usize::from(std::mem::take(&mut running.copying));
        }
    }

    fn ask_for_reduces(&mut self) {
        if self.maps.all_done() && !self.reduces.closed && !self.asked_for_reduces {
            self.asked_for_reduces = true;
            self.actions.push_back(Action::PlanReduces);
        }
    }

    fn is_complete(&self) -> bool {
        if self.policy.map_only {
            self.maps.all_done()
        } else {
            self.maps.closed && self.reduces.all_done()
        }
    }

    fn finish(&mut self, result: Result<(), Defeat>) {
        for attempt in self.running.keys().copied().collect::<Vec<_>>() {
            self.end(attempt, Ending::Abandoned);
        }
        self.finished = true;
        self.actions.push_back(Action::Finish(result));
    }

    /// The time for which an attempt has had all its input.
    fn busy_time(&self, kind: TaskKind, started_at: Duration) -> Duration {
        self.now.saturating_sub(match kind {
            TaskKind::Map => started_at,
            TaskKind::Reduce => started_at.max(self.last_map_at),
        })
    }

    fn tasks(&self, kind: TaskKind) -> &Tasks {
        match kind {
            TaskKind::Map => &self.maps,
            TaskKind::Reduce => &self.reduces,
        }
    }

    fn tasks_mut(&mut self, kind: TaskKind) -> &mut Tasks {
        match kind {
            TaskKind::Map => &mut self.maps,
            TaskKind::Reduce => &mut self.reduces,
        }
    }
}
