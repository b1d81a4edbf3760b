//! What a running job tells whoever shows it to the user.

use std::time::Duration;

use super::Entry;
use crate::job::AttemptId;
use crate::worker::Activity;

/// Follows a job. Every call comes from the driver's loop, and should return at once.
pub trait Observer {
    /// Something was written to the event log.
    fn event(&mut self, _entry: &Entry) {}

    /// Where the job stands. It comes a few times a second, and not at all in a very short job.
    fn progress(&mut self, _progress: &Progress) {}

    /// Something that the user should read even if the job succeeds, such as a lost host.
    fn notice(&mut self, _text: &str) {}
}

/// Shows nothing.
impl Observer for () {}

/// Where a job stands.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// The time since this driver started.
    pub elapsed: Duration,
    /// The maps. Their bytes are those of the input.
    pub maps: Stage,
    /// The reduces. Their bytes are those of the map output so far.
    pub reduces: Stage,
    /// The living workers.
    pub workers: usize,
    /// The attempts that failed, timed out or were lost.
    pub retries: u32,
    /// The running attempts.
    pub running: Vec<Running>,
}

/// The tasks of one kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stage {
    /// The tasks known so far.
    pub tasks: u32,
    /// Those that have committed.
    pub tasks_done: u32,
    /// The bytes that they have to read.
    pub bytes: u64,
    /// Those that have been read.
    pub bytes_done: u64,
}

/// An attempt under way.
#[derive(Clone, Debug)]
pub struct Running {
    /// The attempt.
    pub attempt: AttemptId,
    /// Where it runs.
    pub host: String,
    /// What it last said of itself.
    pub activity: Activity,
}

impl Progress {
    /// The share of the whole job that is done, with maps and reduces counting alike.
    pub fn share_done(&self) -> f32 {
        let share = |stage: Stage| stage.bytes_done as f32 / stage.bytes.max(1) as f32;
        let maps = share(self.maps);
        if self.reduces.tasks == 0 { maps } else { maps * (1.0 + share(self.reduces)) / 2.0 }
    }
}
