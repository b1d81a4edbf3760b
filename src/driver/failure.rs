//! Says why the scheduler gave up.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Error, anyhow};

use super::Driver;
use crate::input::Split;
use crate::job::{AttemptId, TaskKind};
use crate::schedule::Defeat;
use crate::wire::{Fault, FaultKind};
use crate::worker::Trouble;

/// A task's failure ended the job. Find it with [`anyhow::Error::downcast_ref`].
#[derive(Debug, thiserror::Error)]
pub struct TaskFailure {
    /// Its last attempt.
    pub attempt: AttemptId,
    /// Where that ran, unless in this process.
    pub host: Option<String>,
    /// The attempts that this run of the job made.
    pub tries: u32,
    /// What it was to do.
    pub work: FailedWork,
    /// What went wrong.
    pub trouble: Trouble,
    /// What its commands wrote to stderr, if anything.
    pub log: Option<PathBuf>,
}

/// What a failed task was to do.
#[derive(Debug)]
pub enum FailedWork {
    /// Map these splits.
    Map(Vec<Split>),
    /// Make some or all of the part with this number.
    Reduce(u32),
}

impl fmt::Display for TaskFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.host.iter().try_for_each(|host| write!(f, "on {host}: "))?;
        self.trouble.fault.fmt(f)?;
        if self.tries > 1 {
            write!(f, "\n  task: {}, tried {} times", self.attempt.task, self.tries)?;
        }
        self.log.iter().try_for_each(|log| write!(f, "\n  log: {}", log.display()))
    }
}

impl Driver<'_> {
    pub(super) fn explain(&self, defeat: Defeat) -> Error {
        match defeat {
            Defeat::TaskFailed(attempt) => self.task_failure(attempt),
            Defeat::OutputLost(map) => {
                let (trouble, host) = &self.troubles[&map];
                anyhow!("the output of {map} cannot be read on {host}: {}", trouble.fault)
            }
            Defeat::RerunForbidden(task) => {
                anyhow!("{task} would have to run again, which --attempts 1 forbids")
            }
            Defeat::PrintedStale(map) => anyhow!(
                "{map} ran again with different output, after some of the result was printed; \
                 with -o, the job would have recovered"
            ),
            Defeat::InputUnreachable(host) => {
                anyhow!("the host {} holds input, and has no worker", self.crew.host_name(host))
            }
            Defeat::NoWorkers => anyhow!("no host is left to run the job"),
        }
    }

    fn task_failure(&self, attempt: AttemptId) -> Error {
        let (trouble, host) = self.troubles[&attempt.task].clone();
        if trouble.fault.kind == FaultKind::Usage {
            return trouble.fault.into_error();
        }
        let work = match attempt.task.kind {
            TaskKind::Map => FailedWork::Map(self.maps.splits(attempt.task.number).to_vec()),
            TaskKind::Reduce => FailedWork::Reduce(self.reduces.piece(attempt.task.number).part),
        };
        Error::new(TaskFailure {
            attempt,
            host: Some(host).filter(|_| self.crew.is_remote()),
            tries: attempt.number - self.journal.ledger.first_attempt + 1,
            work,
            trouble,
            log: Some(self.journal.folder.log(attempt)).filter(|log| log.exists()),
        })
    }

    pub(super) fn timed_out(&self) -> Trouble {
        let limit = humantime::format_duration(self.settings.task_timeout.unwrap_or_default());
        let message = format!("a task made no progress for {limit}; --timeout allows more");
        Trouble { fault: Fault { kind: FaultKind::Other, message }, command: None }
    }
}
