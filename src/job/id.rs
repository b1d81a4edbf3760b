//! Names of jobs, tasks, attempts and partitions, spelt as Hadoop spells them.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// A job, such as `job_1798914091000_0042`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId {
    /// Milliseconds since 1970 at submission.
    pub submitted: u64,
    /// The submitting process, which tells simultaneous jobs apart.
    pub process: u32,
}

impl JobId {
    /// The id of a job submitted by this process, now.
    pub fn generate() -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        Self { submitted: now.unwrap_or_default().as_millis() as u64, process: std::process::id() }
    }

    fn stem(self) -> String {
        format!("{}_{:04}", self.submitted, self.process)
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job_{}", self.stem())
    }
}

/// The side of the shuffle that a task is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TaskKind {
    /// Reads splits.
    Map,
    /// Reads one partition of every map's output.
    Reduce,
}

/// A task within its job, such as `m_000003`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId {
    /// Map or reduce.
    pub kind: TaskKind,
    /// Counted from 0 within the kind.
    pub number: u32,
}

impl TaskId {
    /// The full name, such as `task_1798914091000_0042_m_000003`.
    pub fn in_job(self, job: JobId) -> String {
        format!("task_{}_{self}", job.stem())
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            TaskKind::Map => 'm',
            TaskKind::Reduce => 'r',
        };
        write!(f, "{kind}_{:06}", self.number)
    }
}

/// One try at a task, such as `m_000003_0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId {
    /// The task being tried.
    pub task: TaskId,
    /// Counted from 0 within the task.
    pub number: u32,
}

impl AttemptId {
    /// The full name, such as `attempt_1798914091000_0042_m_000003_0`.
    pub fn in_job(self, job: JobId) -> String {
        format!("attempt_{}_{self}", job.stem())
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.task, self.number)
    }
}

/// A partition of the map output, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Partition(pub u32);

impl Partition {
    /// The position in a list of all partitions.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
