//! Matching waiting tasks to free slots.

use super::tasks::{State, Task};
use super::{Action, Running, Scheduler, WorkerId};
use crate::job::{AttemptId, TaskId, TaskKind};

const KINDS: [TaskKind; 2] = [TaskKind::Map, TaskKind::Reduce];

impl Scheduler {
    /// Deals tasks out one at a time, so that few tasks spread over many hosts.
    pub(super) fn dispatch(&mut self) {
        while let Some(worker) = self.workers.next_offer() {
            if let Some(task) = KINDS.into_iter().find_map(|kind| self.choose(kind, worker)) {
                self.launch(task, worker);
                self.workers.offer(worker);
            }
        }
    }

    pub(super) fn may_start_all(&self) -> [bool; 2] {
        KINDS.map(|kind| self.may_start(kind))
    }

    pub(super) fn may_start(&self, kind: TaskKind) -> bool {
        match kind {
            // A lost map runs again only for a reduce that has yet to copy it.
            TaskKind::Map => {
                self.policy.map_only
                    || !self.reduces.closed
                    || self.reduces.any_waiting()
                    || self.copying > 0
            }
            TaskKind::Reduce => self.maps.share_done(self.policy.slow_start),
        }
    }

    fn choose(&self, kind: TaskKind, id: WorkerId) -> Option<TaskId> {
        let (tasks, worker) = (self.tasks(kind), &self.workers[id]);
        if !tasks.any_waiting() || !self.may_start(kind) || !worker.has_room(kind) {
            return None;
        }
        let host = worker.capacity.host;
        let mut candidates = tasks.candidates(host);
        let number = if worker.is_shunned() {
            candidates.next().filter(|&first| tasks[first].is_pinned())
        } else {
            candidates.find(|&number| {
                let task = &tasks[number];
                !task.failed_on.contains(&host) || !self.has_untried_host(task)
            })
        }?;
        Some(TaskId { kind, number })
    }

    fn has_untried_host(&self, task: &Task) -> bool {
        // A broken host that answers first must not use up the attempts before the rest arrive.
        let may_arrive = self.workers.more_expected() && self.now < self.policy.host_timeout;
        let mut hosts = self.workers.trusted().map(|(_, each)| each.capacity.host);
        !task.is_pinned() && (may_arrive || hosts.any(|host| !task.failed_on.contains(&host)))
    }

    pub(super) fn launch(&mut self, id: TaskId, worker: WorkerId) {
        let first_attempt = self.policy.first_attempt;
        let tasks = self.tasks_mut(id.kind);
        tasks.set_state(id.number, State::Running);
        let task = &mut tasks[id.number];
        let attempt = AttemptId { task: id, number: first_attempt + task.launches };
        let twin = !task.attempts.is_empty();
        task.launches += 1;
        task.attempts.push(attempt);

        let copying = id.kind == TaskKind::Reduce;
        self.copying += usize::from(copying);
        let running =
            Running { worker, started_at: self.now, advanced_at: self.now, ticks: 0, copying };
        self.running.insert(attempt, running);
        self.workers[worker].attempts.insert(attempt);
        self.actions.push_back(Action::Launch { attempt, worker, twin });
    }
}
