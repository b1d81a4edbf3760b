//! The settings that the scheduler follows.

use std::time::Duration;

use crate::job::TaskKind;

/// How a job is scheduled.
#[derive(Clone, Debug)]
pub struct Policy {
    /// For map tasks.
    pub maps: Rules,
    /// For reduce tasks.
    pub reduces: Rules,
    /// The maps' output is the job's, so it outlives their workers.
    pub map_only: bool,
    /// Reduces are printed in order as they commit, and cannot be taken back.
    pub prints: bool,
    /// How long an attempt may go without progress.
    pub task_timeout: Option<Duration>,
    /// How long a remote worker may go without a heartbeat.
    pub host_timeout: Duration,
    /// The share of the maps that must be done before reduces start to copy.
    pub slow_start: f64,
    /// How many failed fetches make a map's output count as lost.
    pub max_fetch_failures: u32,
    /// The number of each task's first attempt, which a resumed job raises.
    pub first_attempt: u32,
}

/// How the tasks of one kind are tried.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// The failures that end the job. With 1, a task never runs twice for any reason.
    pub attempts: u32,
    /// Whether a straggler gets a twin.
    pub speculate: bool,
}

impl Policy {
    pub(super) fn rules(&self, kind: TaskKind) -> Rules {
        match kind {
            TaskKind::Map => self.maps,
            TaskKind::Reduce => self.reduces,
        }
    }
}
