//! What the passing of time reveals: silent workers, stuck attempts and stragglers.

use std::time::Duration;

use super::{Action, Defeat, Ending, Pulse, Running, Scheduler, WorkerId};
use crate::job::{AttemptId, TaskId, TaskKind};

/// A straggler has taken this many times as long as its peers, and [`PATIENCE`] more.
const SLOWNESS: u32 = 2;
/// Keeps the noise in short tasks' times from starting twins.
const PATIENCE: Duration = Duration::from_secs(1);

impl Scheduler {
    pub(super) fn hear(&mut self, worker: WorkerId, pulses: &[Pulse]) {
        if !self.workers.is_alive(worker) {
            return;
        }
        self.workers[worker].heard_at = self.now;
        for pulse in pulses {
            if let Some(running) = self.running.get_mut(&pulse.attempt)
                && running.ticks != pulse.ticks
            {
                running.ticks = pulse.ticks;
                running.advanced_at = self.now;
            }
        }
    }

    pub(super) fn check_deadlines(&mut self) -> Result<(), Defeat> {
        for worker in self.silent_workers() {
            self.actions.push_back(Action::Dismiss(worker));
            self.lose_worker(worker)?;
        }
        for attempt in self.stuck_attempts() {
            self.fail(attempt, Ending::TimedOut, true)?;
        }
        self.check_input_reachable()?;
        self.workers.offer_all();
        self.dispatch();
        self.speculate();
        Ok(())
    }

    fn silent_workers(&self) -> Vec<WorkerId> {
        let deadline = self.now.saturating_sub(self.policy.host_timeout);
        (self.workers.iter())
            .filter(|(_, worker)| worker.capacity.remote && worker.heard_at < deadline)
            .map(|(id, _)| id)
            .collect()
    }

    fn stuck_attempts(&self) -> Vec<AttemptId> {
        let Some(timeout) = self.policy.task_timeout else {
            return Vec::new();
        };
        // Only a heartbeat shows that an attempt stood still; silence is the worker's fault.
        let idle = |running: &Running| {
            let heard_at = self.workers[running.worker].heard_at;
            heard_at.saturating_sub(running.advanced_at)
        };
        (self.running.iter())
            .filter(|(_, running)| idle(running) > timeout)
            .map(|(&attempt, _)| attempt)
            .collect()
    }

    /// Gives stragglers a twin, in slots that no waiting task wanted.
    fn speculate(&mut self) {
        let stragglers: Vec<_> = (self.running.iter())
            .filter(|(attempt, running)| self.is_straggler(attempt.task, running))
            .map(|(attempt, running)| (attempt.task, running.worker))
            .collect();
        for (task, slow) in stragglers {
            if let Some(worker) = self.place_twin(task, slow) {
                self.launch(task, worker);
            }
        }
    }

    fn is_straggler(&self, id: TaskId, running: &Running) -> bool {
        let (rules, tasks) = (self.policy.rules(id.kind), self.tasks(id.kind));
        let task = &tasks[id.number];
        let has_input = id.kind == TaskKind::Map || self.maps.all_done();
        let allowed = rules.speculate && rules.attempts > 1 && self.may_start(id.kind);
        let eligible = task.attempts.len() == 1 && !task.is_pinned() && !tasks.any_waiting();
        let took = self.busy_time(id.kind, running.started_at);
        let slow = |expected| took > expected * SLOWNESS + PATIENCE;
        allowed && has_input && eligible && tasks.expected_time(id.number).is_some_and(slow)
    }

    fn place_twin(&self, id: TaskId, slow: WorkerId) -> Option<WorkerId> {
        let slow_host = self.workers[slow].capacity.host;
        let failed_on = &self.tasks(id.kind)[id.number].failed_on;
        let free = self.workers.trusted().filter(|(_, worker)| {
            let host = worker.capacity.host;
            host != slow_host && !failed_on.contains(&host) && worker.has_room(id.kind)
        });
        let (worker, _) = free.min_by_key(|(_, worker)| worker.attempts.len())?;
        Some(worker)
    }
}
