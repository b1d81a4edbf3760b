//! How a job is run. None of it changes the result.

use std::time::Duration;

use crate::job::Resources;
use crate::shuffle::Timeouts;

/// How a job is run. The defaults are Hadoop's, but for the time that hosts may be silent.
#[derive(Clone, Debug)]
pub struct Settings {
    /// What each worker may use.
    pub resources: Resources,
    /// The tries that a map gets. With 1 it never runs twice.
    pub map_attempts: u32,
    /// The tries that a reduce gets.
    pub reduce_attempts: u32,
    /// Whether slow maps get twins; `None` is only if they run no code of the user's.
    pub speculate_maps: Option<bool>,
    /// Likewise for reduces.
    pub speculate_reduces: Option<bool>,
    /// How long an attempt may go without progress.
    pub task_timeout: Option<Duration>,
    /// How long a host may be silent.
    pub host_timeout: Duration,
    /// The share of the maps that must be done before reduces start to copy.
    pub slow_start: f64,
    /// How many failed fetches make a map run again.
    pub max_fetch_failures: u32,
    /// How long a fetch waits.
    pub shuffle: Timeouts,
    /// Whether map output stays on disk when the job is over.
    pub keep_scratch: bool,
    /// Whether an unfinished run of the same job is taken up.
    pub resume: bool,
    /// The most bytes that the records of all jobs may take.
    pub history_size: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            resources: Resources::default(),
            map_attempts: 4,
            reduce_attempts: 4,
            speculate_maps: None,
            speculate_reduces: None,
            task_timeout: Some(Duration::from_secs(600)),
            host_timeout: Duration::from_secs(30),
            slow_start: 0.05,
            max_fetch_failures: 10,
            shuffle: Timeouts::default(),
            keep_scratch: false,
            resume: false,
            history_size: 256 << 20,
        }
    }
}
