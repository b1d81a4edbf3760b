//! What a running job tells whoever shows it to the user.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Entry, JobFolder};
use crate::job::{AttemptId, JobId};
use crate::worker::Activity;

/// Follows a job. Every call comes from the driver's loop, and should return at once.
pub trait Observer {
    /// The job is on record, or has been taken up again. Its log has the events so far.
    fn started(&mut self, _job: JobId, _folder: &JobFolder) {}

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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    /// The time since this driver started.
    pub elapsed: Duration,
    /// The maps. Their bytes are those of the input.
    pub maps: Stage,
    /// The reduces' copying. Its bytes are those of the map output so far.
    pub shuffle: Stage,
    /// The reduces, with the same bytes.
    pub reduces: Stage,
    /// Whether there will be no reduces.
    pub map_only: bool,
    /// Whether more maps may follow, as from a pipe.
    pub more_input: bool,
    /// The living workers.
    pub workers: usize,
    /// The attempts that failed, timed out or were lost.
    pub retries: u32,
    /// The running attempts.
    pub running: Vec<Running>,
}

/// The tasks of one kind.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Stage {
    /// The tasks known so far.
    pub tasks: u32,
    /// Those that have committed.
    pub tasks_done: u32,
    /// The bytes that they have to read.
    pub bytes: u64,
    /// Those that have been read.
    pub bytes_done: u64,
    /// Those read each second, of late.
    pub rate: u64,
}

/// An attempt under way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Running {
    /// The attempt.
    pub attempt: AttemptId,
    /// Where it runs.
    pub host: String,
    /// The job's elapsed time at its start.
    pub since: Duration,
    /// Whether it is a reduce that has all its input.
    pub has_copied: bool,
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
