//! What an attempt at a task is given to work with.

use std::sync::Arc;

use crate::job::{AttemptId, Job, Monitor};
use crate::program::process::Launch;
use crate::program::{Context, Pipeline};
use crate::sort::{RunFolder, Sorter};

/// Less memory than this works, but slowly, and buffers of a fixed size outweigh it.
pub const LEAST_USEFUL_MEMORY: usize = 8 << 20;

/// One try at a map or a reduce.
#[derive(Clone)]
pub struct Attempt {
    /// The job.
    pub job: Arc<Job>,
    /// Its programs.
    pub pipeline: Arc<Pipeline>,
    /// Which try at which task.
    pub id: AttemptId,
    /// Where runs are written.
    pub scratch: Arc<RunFolder>,
    /// Bytes for all of its buffers.
    pub memory: usize,
    /// Cores that it may use.
    pub threads: usize,
    /// Files that its merges may have open.
    pub open_files: usize,
    /// How its commands are started, and who watches it.
    pub launch: Launch,
}

impl Attempt {
    /// Takes its progress and its counters.
    pub fn monitor(&self) -> &Arc<Monitor> {
        &self.launch.monitor
    }

    /// A sorter that only merges, so that records can be counted from spill to reduce.
    pub fn merging(&self) -> Sorter {
        Sorter {
            layout: self.pipeline.layout.clone(),
            settings: self.job.sort.clone(),
            folder: self.scratch.clone(),
            combiner: None,
            monitor: self.monitor().clone(),
            memory: self.memory,
            open_files: self.open_files,
            threads: self.threads,
        }
    }

    /// What programs see of it, at the split or the partition of this number.
    pub fn context(&self, number: u32) -> Context {
        let (job, launch) = (self.job.clone(), self.launch.clone());
        Context { job, attempt: self.id, number, split: None, launch, sorter: self.merging() }
    }
}
