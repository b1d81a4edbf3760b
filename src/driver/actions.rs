//! Carrying out what the scheduler decides.

use anyhow::{Result, ensure};

use super::output::Output;
use super::reduces::Spread;
use super::{Driver, Event, Running};
use crate::job::{AttemptId, TaskId, TaskKind};
use crate::schedule::{self, Action, Defeat, Ending, WorkerId};
use crate::shuffle::News;
use crate::worker::{Activity, Assignment, Keys, Order, Work};

impl Driver<'_> {
    /// Gives the scheduler an event, and does all that follows from it.
    pub(super) fn tell(&mut self, event: schedule::Event) -> Result<()> {
        self.scheduler.handle(self.started.elapsed(), event);
        while let Some(action) = self.scheduler.poll() {
            match action {
                Action::Launch { attempt, worker, twin } => self.launch(attempt, worker, twin)?,
                Action::End { attempt, worker, ending: Ending::Committed } => {
                    self.commit(attempt, worker)?;
                }
                Action::End { attempt, worker, ending } => self.discard(attempt, worker, ending)?,
                Action::Reuse(attempt) => self.reuse(attempt),
                Action::Withdraw(attempt) => self.withdraw(attempt),
                Action::PlanReduces => self.plan_reduces()?,
                Action::Dismiss(worker) => self.dismiss(worker, Some(self.silence()))?,
                Action::Shun(worker) => self.shun(worker),
                Action::Finish(Ok(())) => self.complete = true,
                Action::Finish(Err(defeat)) => return Err(self.explain(defeat)),
            }
        }
        Ok(())
    }

    fn launch(&mut self, id: AttemptId, worker: WorkerId, twin: bool) -> Result<()> {
        let TaskId { kind, number } = id.task;
        let (work, sharing) = match kind {
            TaskKind::Map => {
                let explained = |error: anyhow::Error| match self.troubles.get(&id.task) {
                    Some((trouble, _)) => error.context(trouble.headline()),
                    None => error,
                };
                let tasks = if self.maps.is_fed() { usize::MAX } else { self.maps.len() as usize };
                (self.maps.work(number).map_err(explained)?, tasks)
            }
            TaskKind::Reduce => {
                self.crew.inform(worker);
                let each = (self.reduces.len() as usize).div_ceil(self.crew.ready().max(1));
                let sharing = if self.reduces.spread == Spread::Singly { 1 } else { each };
                (Work::Reduce(self.reduces.pieces(number).to_vec()), sharing)
            }
        };
        self.crew
            .order(worker, Order::Run(Assignment { id, sharing, maps: self.maps.len(), work }));
        let host = self.crew.members.get(&worker).map(|member| member.host.clone());
        let (host, activity) = (host.unwrap_or_default(), Activity::default());
        let since = self.started.elapsed();
        self.running.insert(id, Running { attempt: id, host, since, has_copied: false, activity });
        self.journal.record(Event::Launched { attempt: id, worker, twin });
        Ok(())
    }

    fn commit(&mut self, attempt: AttemptId, worker: WorkerId) -> Result<()> {
        let TaskId { kind, number } = attempt.task;
        let (mut product, keys) = self.offered.take().expect("a commit follows its report");
        self.running.remove(&attempt);
        self.counted.merge(&product.counters)?;
        let piece = (kind == TaskKind::Reduce).then(|| self.reduces.fingerprint(number));
        let header = std::mem::take(&mut product.header);
        self.journal.record(Event::Committed { attempt, product, piece });
        if kind == TaskKind::Map {
            let may_be_lost = self.crew.is_remote() && !self.is_map_only();
            self.maps.release(number, self.scratch.as_deref().filter(|_| may_be_lost))?;
        }
        if self.feeds_reduces(attempt) {
            self.offer_to_reduces(attempt, worker, keys);
        } else if let Output::Stdout(printer) = &*self.output {
            printer.commit(attempt, header);
        }
        Ok(())
    }

    fn reuse(&mut self, attempt: AttemptId) {
        self.journal.record(Event::Reused { attempt });
        self.reused += 1;
        if let Some((holder, keys)) = self.found.remove(&attempt.task) {
            self.offer_to_reduces(attempt, holder, keys);
        }
    }

    fn offer_to_reduces(&mut self, map: AttemptId, holder: WorkerId, keys: Keys) {
        self.reduces.learn(map.task.number, keys);
        self.holders.insert(map.task.number, holder);
        self.crew.announce(News::Committed(map, holder));
    }

    fn discard(&mut self, attempt: AttemptId, worker: WorkerId, ending: Ending) -> Result<()> {
        self.crew.order(worker, Order::Discard(attempt));
        let host = self.running.remove(&attempt).map(|running| running.host).unwrap_or_default();
        if ending == Ending::TimedOut {
            self.troubles.insert(attempt.task, (self.timed_out(), host));
        }
        let trouble = self.troubles.get(&attempt.task).map(|(trouble, _)| trouble.clone());
        let trouble = trouble.filter(|_| matches!(ending, Ending::Failed | Ending::TimedOut));
        self.journal.record(Event::Ended { attempt, ending, trouble });
        if !self.output.discard(attempt) {
            // It has printed, so no other attempt may follow.
            ensure!(ending != Ending::TimedOut, self.explain(Defeat::TaskFailed(attempt)));
            ensure!(
                ending != Ending::Stale,
                "a map ran again with different output, after some of the result was printed"
            );
        }
        Ok(())
    }

    /// A map's side files stay, as it runs again only if a reduce still needs it.
    fn withdraw(&mut self, attempt: AttemptId) {
        self.journal.record(Event::Withdrawn { attempt });
        if self.feeds_reduces(attempt) {
            self.crew.announce(News::Withdrawn(attempt));
        } else {
            self.output.discard(attempt);
        }
    }

    fn shun(&mut self, worker: WorkerId) {
        self.journal.record(Event::Shunned { worker });
        let Some(member) = self.crew.members.get(&worker) else { return };
        let (host, mut troubles) = (&member.host, self.troubles.values());
        let cause = troubles.find(|(_, on)| on == host).map(|(trouble, _)| trouble.headline());
        let cause = cause.as_deref().unwrap_or("its map output is lost");
        self.shunned.push(format!("{host} kept failing, and got no more tasks: {cause}"));
    }

    fn feeds_reduces(&self, attempt: AttemptId) -> bool {
        attempt.task.kind == TaskKind::Map && !self.is_map_only()
    }
}
