//! What the scheduler is told, and what it asks for.

use serde::{Deserialize, Serialize};

use crate::job::{AttemptId, TaskId, TaskKind};

/// One worker process. An id is never used again, even for the same host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WorkerId(pub u32);

/// A machine, which may run several workers and may hold input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostId(pub u32);

/// What a worker offers.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// Where it runs.
    pub host: HostId,
    /// The maps that it runs at once.
    pub maps: usize,
    /// The reduces that it runs at once. They have slots of their own, so that those waiting for
    /// a map can never keep that map from running.
    pub reduces: usize,
    /// Whether silence means that it is lost. The driver's own worker cannot be.
    pub remote: bool,
}

/// Where a task should run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Placement {
    /// No host is better than another.
    #[default]
    Anywhere,
    /// These hosts hold its input, but any can read it.
    Near(Vec<HostId>),
    /// Only this host can read its input.
    On(HostId),
}

/// A new task.
#[derive(Clone, Debug, Default)]
pub struct TaskSpec {
    /// Its amount of work, in any unit that the tasks of its kind share.
    pub size: u64,
    /// Where it should run.
    pub placement: Placement,
    /// The digest of this map's output in an interrupted run, on which kept reduces rest.
    pub digest: Option<u64>,
    /// Its result from an interrupted run.
    pub kept: Option<Kept>,
}

/// A result that an interrupted run left and that has been verified.
#[derive(Clone, Copy, Debug)]
pub struct Kept {
    /// The number of the attempt that made it.
    pub attempt: u32,
    /// The worker that has it, unless it is a part of the job's output.
    pub holder: Option<WorkerId>,
}

/// An attempt's sign of life.
#[derive(Clone, Copy, Debug)]
pub struct Pulse {
    /// The attempt.
    pub attempt: AttemptId,
    /// A number that changes as long as it makes progress.
    pub ticks: u64,
}

/// Something that happened.
#[derive(Clone, Debug)]
pub enum Event {
    /// Tasks to number after those that are known.
    Tasks(TaskKind, Vec<TaskSpec>),
    /// All tasks of this kind are known.
    NoMoreTasks(TaskKind),
    /// A worker is ready for tasks.
    Joined(WorkerId, Capacity),
    /// Every worker that will ever join has joined.
    NoMoreWorkers,
    /// The connection to a worker broke.
    Lost(WorkerId),
    /// A worker is alive, with these attempts.
    Heartbeat(WorkerId, Vec<Pulse>),
    /// A reduce has all its input.
    Copied(AttemptId),
    /// An attempt has written all its output.
    Succeeded {
        /// The attempt.
        attempt: AttemptId,
        /// Tells a map's output from that of a different rerun; `None` if there can be none.
        digest: Option<u64>,
    },
    /// An attempt failed.
    Failed {
        /// The attempt.
        attempt: AttemptId,
        /// Whether another might do better.
        retry: bool,
    },
    /// A reduce could not get a map's output.
    FetchFailed {
        /// The attempt that made the output.
        map: AttemptId,
        /// The output is gone or damaged, so there is no use in asking again.
        certain: bool,
    },
    /// Time passed.
    Tick,
}

/// Something for the driver to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Start an attempt.
    Launch {
        /// The attempt.
        attempt: AttemptId,
        /// Where.
        worker: WorkerId,
        /// Whether another attempt at its task is running.
        twin: bool,
    },
    /// An attempt is over. Unless it is committed, stop it and discard what it wrote.
    End {
        /// The attempt.
        attempt: AttemptId,
        /// Where it ran.
        worker: WorkerId,
        /// How it ended.
        ending: Ending,
    },
    /// A [`Kept`] result counts as committed.
    Reuse(AttemptId),
    /// A committed attempt no longer counts. Discard what it wrote.
    Withdraw(AttemptId),
    /// All maps are done and no reduces are known: send them.
    PlanReduces,
    /// A worker has been silent for too long: hang up on it.
    Dismiss(WorkerId),
    /// A worker keeps failing and gets no more tasks, though it still serves its map output.
    Shun(WorkerId),
    /// The job is over. Nothing follows.
    Finish(Result<(), Defeat>),
}

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Its output is the task's.
    Committed,
    /// It reported an error.
    Failed,
    /// It made no progress for too long.
    TimedOut,
    /// Its twin committed first.
    Outrun,
    /// Its worker was lost.
    HostLost,
    /// A map that it may have read ran again with different output.
    Stale,
    /// The job ended.
    Abandoned,
}

/// Why a job failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defeat {
    /// This attempt failed or timed out, and its task may not be tried again.
    TaskFailed(AttemptId),
    /// This map's output could not be fetched, and the map may not be tried again.
    OutputLost(TaskId),
    /// This task was lost with its worker, and may not run twice.
    RerunForbidden(TaskId),
    /// This map ran again with different output after results from the first were printed.
    PrintedStale(TaskId),
    /// Input that is still needed is on this host alone, which has no worker.
    InputUnreachable(HostId),
    /// No worker is left and none is expected.
    NoWorkers,
}
