//! What follows from a failed attempt, a lost worker, or a map that reruns differently.

use super::tasks::State;
use super::{Action, Defeat, Ending, Scheduler, WorkerId};
use crate::job::{AttemptId, TaskId, TaskKind};

impl Scheduler {
    pub(super) fn fail(
        &mut self,
        attempt: AttemptId,
        ending: Ending,
        retry: bool,
    ) -> Result<(), Defeat> {
        let Some(worker) = self.running.get(&attempt).map(|running| running.worker) else {
            return Ok(());
        };
        self.end(attempt, ending);
        if !retry || !self.charge(attempt.task, worker) {
            return Err(Defeat::TaskFailed(attempt));
        }
        self.requeue(attempt.task);
        Ok(())
    }

    /// Counts a failure against a task and a worker. Returns whether the task has tries left.
    fn charge(&mut self, id: TaskId, worker: WorkerId) -> bool {
        let allowed = self.policy.rules(id.kind).attempts as usize;
        let host = self.workers[worker].capacity.host;
        let failed_on = &mut self.tasks_mut(id.kind)[id.number].failed_on;
        failed_on.push(host);
        let tries_left = failed_on.len() < allowed;
        if tries_left && self.workers.blame(worker, id) {
            self.actions.push_back(Action::Shun(worker));
        }
        tries_left
    }

    /// Lets a task wait for a slot again, unless a twin is still at it.
    fn requeue(&mut self, id: TaskId) {
        let tasks = self.tasks_mut(id.kind);
        if tasks[id.number].attempts.is_empty() {
            tasks.set_state(id.number, State::Waiting);
            self.workers.offer_all();
        }
    }

    fn withdraw(&mut self, id: TaskId) {
        let task = &mut self.tasks_mut(id.kind)[id.number];
        if let State::Done { attempt, .. } = task.state() {
            task.fetch_failures = 0;
            self.actions.push_back(Action::Withdraw(attempt));
            self.requeue(id);
        }
    }

    pub(super) fn doubt_output(&mut self, map: AttemptId, certain: bool) -> Result<(), Defeat> {
        let task = &mut self.maps[map.task.number];
        let holder = match task.state() {
            State::Done { attempt, holder: Some(holder) } if attempt == map => holder,
            _ => return Ok(()),
        };
        task.fetch_failures += 1;
        if !certain && task.fetch_failures < self.policy.max_fetch_failures {
            return Ok(());
        }
        self.workers[holder].outputs.remove(&map.task.number);
        self.withdraw(map.task);
        if self.charge(map.task, holder) { Ok(()) } else { Err(Defeat::OutputLost(map.task)) }
    }

    /// The loss is not the tasks' fault, so it costs them no tries.
    pub(super) fn lose_worker(&mut self, id: WorkerId) -> Result<(), Defeat> {
        let Some(worker) = self.workers.remove(id) else {
            return Ok(());
        };
        let mut lost = Vec::new();
        for attempt in worker.attempts {
            self.end(attempt, Ending::HostLost);
            self.requeue(attempt.task);
            lost.push(attempt.task);
        }
        for number in worker.outputs {
            let kind = TaskKind::Map;
            self.withdraw(TaskId { kind, number });
            lost.push(TaskId { kind, number });
        }
        // A lost map is not needed now only if every reduce is past copying; one that then fails
        // would need it after all, so the job ends while the cause is plain.
        match (lost.into_iter()).find(|task| self.policy.rules(task.kind).attempts == 1) {
            Some(task) => Err(Defeat::RerunForbidden(task)),
            None => self.check_input_reachable(),
        }
    }

    /// Starts every reduce over if `map` has now given other output than they may have read.
    pub(super) fn reconcile_rerun(
        &mut self,
        map: TaskId,
        digest: Option<u64>,
    ) -> Result<(), Defeat> {
        let earlier = std::mem::replace(&mut self.maps[map.number].digest, digest);
        if earlier.is_none() || earlier == digest {
            return Ok(());
        }
        for number in 0..self.reduces.len() {
            let kind = TaskKind::Reduce;
            let (id, task) = (TaskId { kind, number }, &self.reduces[number]);
            let attempts = task.attempts.clone();
            match task.state() {
                State::Waiting => continue,
                // Printing goes in order, so nothing is printed unless the first reduce is.
                State::Done { .. } if self.policy.prints && number == 0 => {
                    return Err(Defeat::PrintedStale(map));
                }
                _ if self.policy.reduces.attempts == 1 && task.launches > 0 => {
                    return Err(Defeat::RerunForbidden(id));
                }
                State::Done { .. } => self.withdraw(id),
                State::Running => {
                    for attempt in attempts {
                        self.end(attempt, Ending::Stale);
                    }
                    self.requeue(id);
                }
            }
        }
        Ok(())
    }

    pub(super) fn check_workers_remain(&self) -> Result<(), Defeat> {
        let remain = self.workers.more_expected() || self.workers.iter().next().is_some();
        if remain || self.is_complete() { Ok(()) } else { Err(Defeat::NoWorkers) }
    }

    pub(super) fn check_input_reachable(&self) -> Result<(), Defeat> {
        if self.workers.more_expected() || !self.may_start(TaskKind::Map) {
            return Ok(());
        }
        let alive = self.workers.hosts();
        match self.maps.awaited_hosts().find(|host| !alive.contains(host)) {
            Some(host) => Err(Defeat::InputUnreachable(host)),
            None => Ok(()),
        }
    }
}
