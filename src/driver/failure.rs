//! Says why the scheduler gave up.

use std::fmt;
use std::path::Path;

use anyhow::{Error, anyhow};

use super::{Driver, JobFolder};
use crate::input::Split;
use crate::job::{AttemptId, Escaped, TaskId, TaskKind};
use crate::schedule::Defeat;
use crate::storage::{Location, Volume};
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
    /// The other tasks that failed alike.
    pub others: usize,
    /// The job's record.
    pub folder: JobFolder,
    /// A command that repeats the failure, for the caller to fill in.
    pub replay: Option<String>,
    /// What else there is to say of the job's end.
    pub notes: Vec<String>,
}

/// What a failed task was to do.
#[derive(Debug)]
pub enum FailedWork {
    /// Map splits.
    Map {
        /// The number of the first among the job's.
        first: u32,
        /// Only the one that a user's mapper failed on, or else all; none if they were piped.
        splits: Vec<Split>,
    },
    /// Make some or all of a part.
    Reduce {
        /// The number of the part.
        part: u32,
        /// The runs of all maps, in order, if they outlast the job.
        runs: Option<Vec<Location>>,
    },
}

/// `mr-job kill` stopped the job.
#[derive(Debug, thiserror::Error)]
#[error("stopped by mr-job kill")]
pub struct Killed;

impl fmt::Display for TaskFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  task: {}", self.trouble.cause(), self.attempt.task)?;
        self.host.iter().try_for_each(|host| write!(f, " on {}", Escaped(host)))?;
        if self.tries > 1 {
            write!(f, ", tried {} times", self.tries)?;
        }
        if self.others > 0 {
            write!(f, "; {} more failed alike", self.others)?;
        }
        match &self.work {
            FailedWork::Map { splits, .. } if splits.len() == 1 => {
                write!(f, "\n  input: {}", Escaped(&splits[0].to_string()))?;
            }
            FailedWork::Map { .. } => {}
            FailedWork::Reduce { part, .. } => write!(f, "\n  input: partition {part}")?,
        }
        let log = Some(self.folder.log(self.attempt)).filter(|log| log.exists());
        log.iter().try_for_each(|log| write!(f, "\n  log: {}", log.display()))?;
        self.replay.iter().try_for_each(|line| write!(f, "\n  replay: {line}"))?;
        self.notes.iter().try_for_each(|note| write!(f, "\n  note: {}", Escaped(note)))
    }
}

impl Driver<'_> {
    pub(super) fn explain(&self, defeat: Defeat) -> Error {
        match defeat {
            Defeat::TaskFailed(attempt) => self.task_failure(attempt),
            Defeat::OutputLost(map) => {
                let (fault, host) = self.failed_fetch.as_ref().expect("the cause of this defeat");
                anyhow!("the output of {map} cannot be read on {host}: {fault}")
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
            TaskKind::Map => self.failed_map(attempt.task.number, trouble.split),
            TaskKind::Reduce => FailedWork::Reduce {
                part: self.reduces.pieces(attempt.task.number)[0].part,
                runs: self.map_output().filter(|_| self.resumable && !trouble.fault.is_final()),
            },
        };
        let headline = trouble.headline();
        let alike = self.troubles.values().filter(|(other, _)| other.headline() == headline);
        Error::new(TaskFailure {
            attempt,
            host: Some(host).filter(|_| self.crew.is_remote()),
            tries: attempt.number - self.journal.ledger.first_attempt + 1,
            work,
            trouble,
            others: alike.count() - 1,
            folder: self.journal.folder.clone(),
            replay: None,
            notes: Vec::new(),
        })
    }

    fn failed_map(&self, task: u32, split: Option<u32>) -> FailedWork {
        let (first, splits) = self.maps.splits(task);
        match (first..).zip(splits).find(|&(number, _)| Some(number) == split) {
            Some((first, split)) => FailedWork::Map { first, splits: vec![split.clone()] },
            None => FailedWork::Map { first, splits: splits.to_vec() },
        }
    }

    /// The runs of all maps, if each has some on a living host.
    fn map_output(&self) -> Option<Vec<Location>> {
        let mut runs = Vec::new();
        for number in 0..self.maps.len() {
            let won = self.journal.ledger.results.get(&TaskId { kind: TaskKind::Map, number })?;
            let host = self.crew.members.get(self.holders.get(&number)?)?.host.clone();
            let volume = if self.crew.is_remote() { Volume::Host(host) } else { Volume::Local };
            for name in &won.product.runs {
                let mut run = Location::local(Path::new(&won.product.folder).join(name));
                run.volume = volume.clone();
                runs.push(run);
            }
        }
        Some(runs)
    }

    pub(super) fn timed_out(&self) -> Trouble {
        let limit = humantime::format_duration(self.settings.task_timeout.unwrap_or_default());
        let message = format!("a task made no progress for {limit}; --timeout allows more");
        Fault { kind: FaultKind::Stalled, message }.into()
    }
}
