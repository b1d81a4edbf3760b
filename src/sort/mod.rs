//! Sorting more records than fit in memory, stably.
//!
//! A [`Collector`] buffers records and spills them as sorted [`Run`]s. A run has one [`Segment`] a
//! partition, and a [`Merger`] reads segments back as one sorted stream. Keys compare byte by
//! byte; equal keys keep the order of their segments, so only neighbours are ever merged.

mod blocks;
mod buffer;
mod collector;
mod folder;
mod lane;
mod merger;
mod passes;
mod range;
mod run;
mod sample;
mod segment;
mod set;
mod transfer;
mod writer;

#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::Result;

pub use buffer::Pages;
pub use collector::Collector;
pub use folder::{RunFile, RunFolder};
pub use lane::Current;
pub use merger::{Merger, Progress};
pub use passes::Mergeable;
pub use range::{KeyRange, plan_ranges};
pub use run::{Origin, Run, Spills};
pub use sample::KeySample;
pub use segment::{Data, Segment, SegmentInfo};
pub use set::RunSet;
pub use writer::RunWriter;

use crate::job::{Monitor, SortSettings};
use crate::key::Layout;

/// Makes sorted records fewer without changing what they reduce to.
pub trait Combine: Send + Sync {
    /// Writes, in order, what stands for one partition's records. Each call of `open` reads
    /// those from the start.
    fn combine<'a>(&self, open: &dyn Fn() -> Result<Merger<'a>>, out: &mut RunWriter)
    -> Result<()>;

    /// Whether to run it on the next `records` of a spill.
    fn is_wanted(&self, _records: usize) -> bool {
        true
    }
}

/// What one task needs to write and merge runs.
#[derive(Clone)]
pub struct Sorter {
    /// What the records mean.
    pub layout: Arc<Layout>,
    /// The job's settings.
    pub settings: SortSettings,
    /// Where runs are written.
    pub folder: Arc<RunFolder>,
    /// Applied to each spill, and to merges of enough runs.
    pub combiner: Option<Arc<dyn Combine>>,
    /// Told of progress, and asked about cancellation.
    pub monitor: Arc<Monitor>,
    /// Bytes for the sort buffer, or for the buffers of one merge.
    pub memory: usize,
    /// Files that one merge may have open.
    pub open_files: usize,
    /// Cores that sorting may use.
    pub threads: usize,
}
