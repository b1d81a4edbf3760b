//! A job's story: its hosts, attempts, partitions and failures.

mod events;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use crate::cluster::Outcome;
use crate::driver::{PlannedMap, Progress, Submitted};
use crate::job::{AttemptId, Counters, TaskKind};
use crate::schedule::{Ending, WorkerId};
use crate::worker::{HeavyKey, Load, Trouble};

/// A job's story so far. Times are milliseconds of its running, without the pauses before resumes.
#[derive(Debug)]
pub struct Record {
    /// What it was submitted as.
    pub submitted: Submitted,
    /// Where it stands.
    pub state: State,
    /// How long it has run.
    pub elapsed: u64,
    /// In the order of their first mention.
    pub hosts: Vec<Host>,
    /// In the order of their starts.
    pub attempts: Vec<Attempt>,
    /// Its map tasks.
    pub maps: Vec<PlannedMap>,
    /// Those of its finished tasks.
    pub counters: Counters,
    /// The bytes that it has left for `--resume`.
    pub kept: u64,
    /// A command that repeats its failure.
    pub replay: Option<String>,
    /// What its driver last measured, while it runs.
    pub progress: Option<Progress>,
    /// When it would have started, had it never paused.
    origin: u64,
    /// The host and the slots of each living worker.
    workers: HashMap<WorkerId, (usize, usize)>,
    /// Where the running attempts are among `attempts`.
    open: HashMap<AttemptId, usize>,
    /// The parts of each reduce task, and their inputs once those are known.
    reduces: Vec<(Vec<u32>, Vec<Load>)>,
    /// The records that each finished map has left.
    spilled: HashMap<u32, u64>,
}

/// Where a job stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// Its driver is at work.
    Running,
    /// Its driver ended it.
    Ended(Outcome),
    /// Its driver is gone without a word.
    Died,
}

/// A host that was asked to work.
#[derive(Debug, Default)]
pub struct Host {
    /// Its name.
    pub name: String,
    /// The attempts of each kind that it runs at once.
    pub slots: usize,
    /// Its budget.
    pub memory: usize,
    /// The job's folders there.
    pub scratch: Vec<String>,
    /// Why it last dropped out, if it ever did.
    pub trouble: Option<String>,
}

/// One try at a task.
#[derive(Debug)]
pub struct Attempt {
    /// Its id.
    pub id: AttemptId,
    /// Its place in [`Record::hosts`].
    pub host: usize,
    /// When it started.
    pub start: u64,
    /// When it had all its input, if it is a reduce that got so far.
    pub copied: Option<u64>,
    /// When it ended, or the present.
    pub end: u64,
    /// How it ended; `None` while it runs.
    pub ending: Option<Ending>,
    /// Why it failed.
    pub trouble: Option<Box<Trouble>>,
    /// The bytes of its input.
    pub bytes: u64,
    /// How long it only waited for users' commands.
    pub awaited: u64,
}

/// A partition whose reducing has begun.
#[derive(Debug, Default)]
pub struct Part {
    /// Its number.
    pub number: u32,
    /// Its bytes before compression.
    pub bytes: u64,
    /// Its records.
    pub records: u64,
    /// Its largest groups, largest first.
    pub heavy: Vec<HeavyKey>,
    /// The longest that an attempt has taken to reduce it.
    pub time: u64,
}

/// Attempts that failed alike.
#[derive(Debug)]
pub struct Failure<'a> {
    /// The trouble of the last.
    pub trouble: &'a Trouble,
    /// All of them.
    pub attempts: Vec<&'a Attempt>,
}

impl Record {
    /// The attempts of one kind.
    pub fn attempts_of(&self, kind: TaskKind) -> impl Iterator<Item = &Attempt> + Clone {
        self.attempts.iter().filter(move |attempt| attempt.id.task.kind == kind)
    }

    /// The number of reduce tasks.
    pub fn reduce_tasks(&self) -> usize {
        self.reduces.len()
    }

    /// The slots of all hosts.
    pub fn slots(&self) -> usize {
        self.hosts.iter().map(|host| host.slots).sum()
    }

    /// The partitions whose reducing has begun, largest first.
    pub fn parts(&self) -> Vec<Part> {
        let mut parts = BTreeMap::new();
        for (&number, load) in
            self.reduces.iter().flat_map(|(parts, loads)| parts.iter().zip(loads))
        {
            let part = parts.entry(number).or_insert_with(|| Part { number, ..Part::default() });
            part.bytes += load.bytes;
            part.records += load.records;
            part.heavy.extend_from_slice(&load.heavy);
            part.heavy.sort_by_key(|key| Reverse(key.bytes));
        }
        for attempt in self.attempts_of(TaskKind::Reduce) {
            let reduce = self.reduces.get(attempt.id.task.number as usize);
            // A task of several parts does not tell their times apart.
            if let Some([number]) = reduce.map(|(numbers, _)| &numbers[..])
                && let Some(part) = parts.get_mut(number)
            {
                part.time = part.time.max(attempt.work_time());
            }
        }
        let mut parts = Vec::from_iter(parts.into_values());
        parts.sort_by_key(|part| Reverse(part.bytes));
        parts
    }

    /// The bytes of all partitions. Those not yet begun are taken to have records like the others'.
    pub fn partitioned_bytes(&self) -> u64 {
        let loads = || self.reduces.iter().flat_map(|(_, loads)| loads);
        let bytes: u64 = loads().map(|load| load.bytes).sum();
        let records: u64 = loads().map(|load| load.records).sum();
        let unseen = self.spilled.values().sum::<u64>().saturating_sub(records);
        bytes + (bytes as f64 * unseen as f64 / records.max(1) as f64) as u64
    }

    /// Each way in which attempts have failed, the commonest first.
    pub fn failures(&self) -> Vec<Failure<'_>> {
        let mut failures = BTreeMap::new();
        for attempt in &self.attempts {
            let Some(trouble) = attempt.trouble.as_deref() else { continue };
            let failure = failures
                .entry(trouble.headline())
                .or_insert(Failure { trouble, attempts: Vec::new() });
            failure.trouble = trouble;
            failure.attempts.push(attempt);
        }
        let mut failures = Vec::from_iter(failures.into_values());
        failures.sort_by_key(|failure| Reverse(failure.attempts.len()));
        failures
    }
}

impl State {
    /// Its name.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Ended(Outcome::Succeeded) => "succeeded",
            Self::Ended(Outcome::Failed(_)) => "failed",
            Self::Ended(Outcome::Interrupted) => "stopped",
            Self::Died => "died",
        }
    }

    /// Why the job did not succeed, unless that was the user's wish.
    pub fn error(&self) -> Option<&str> {
        match self {
            Self::Ended(Outcome::Failed(message)) => Some(message),
            Self::Died => Some(
                "the driver ended without a word: its machine went down, or it was killed\n  \
                 hint: if that was for memory, lower -S; --resume takes up its finished tasks",
            ),
            _ => None,
        }
    }
}

impl Host {
    /// Orders hosts by name, with `node2` before `node10`.
    pub fn rank(&self) -> (usize, &str) {
        (self.name.len(), &self.name)
    }
}

impl Attempt {
    /// How long it has run, but for copying, most of which is waiting for maps.
    pub fn work_time(&self) -> u64 {
        match self.id.task.kind {
            TaskKind::Map => self.end - self.start,
            TaskKind::Reduce => self.copied.map_or(0, |copied| self.end - copied),
        }
    }

    /// Whether its output became the task's.
    pub fn has_succeeded(&self) -> bool {
        self.ending == Some(Ending::Committed)
    }

    /// Whether it ended by a fault of its own or of its host.
    pub fn has_failed(&self) -> bool {
        matches!(self.ending, Some(Ending::Failed | Ending::TimedOut | Ending::HostLost))
    }

    /// How it ended, in a word or two.
    pub fn result(&self) -> &'static str {
        match self.ending {
            None => "running",
            Some(Ending::Committed) => "succeeded",
            Some(Ending::Failed) => "failed",
            Some(Ending::TimedOut) => "timed out",
            Some(Ending::Outrun) => "outrun",
            Some(Ending::HostLost) => "host lost",
            Some(Ending::Stale) => "stale",
            Some(Ending::Abandoned) => "stopped",
        }
    }
}
