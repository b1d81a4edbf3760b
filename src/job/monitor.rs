//! The link between running work and whoever watches it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Cancelled, Counter, Counters};

/// What an attempt is busy with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// Reading splits and running the mapper.
    #[default]
    Map,
    /// Merging runs until one pass can finish them.
    Merge,
    /// Copying map outputs.
    Copy,
    /// Running the reducer.
    Reduce,
}

/// Carries progress and counters out of an attempt, and cancellation into it.
#[derive(Debug, Default)]
pub struct Monitor {
    cancelled: AtomicBool,
    ticks: AtomicU64,
    consumed: AtomicU64,
    awaited_micros: AtomicU64,
    report: Mutex<Report>,
}

#[derive(Debug, Default)]
struct Report {
    phase: Phase,
    status: String,
    counters: Counters,
}

impl Monitor {
    /// Makes every later [`tick`](Self::tick) fail.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Shows a sign of life, or fails with [`Cancelled`]. Call it once a batch.
    pub fn tick(&self) -> Result<()> {
        self.ticks.fetch_add(1, Relaxed);
        ensure!(!self.is_cancelled(), Cancelled);
        Ok(())
    }

    /// A [`tick`](Self::tick) that also counts bytes of the attempt's input as done.
    pub fn consume(&self, bytes: u64) -> Result<()> {
        self.consumed.fetch_add(bytes, Relaxed);
        self.tick()
    }

    /// A number that grows while the attempt is alive.
    pub fn ticks(&self) -> u64 {
        self.ticks.load(Relaxed)
    }

    /// Stored bytes done so far: of the splits for a map, of the segments for a reduce.
    pub fn consumed(&self) -> u64 {
        self.consumed.load(Relaxed)
    }

    /// Counts time in which there was nothing to do but wait for a user's command.
    pub fn await_command(&self, time: Duration) {
        self.awaited_micros.fetch_add(time.as_micros() as u64, Relaxed);
    }

    /// All such time so far, in milliseconds.
    pub fn awaited_ms(&self) -> u64 {
        self.awaited_micros.load(Relaxed) / 1000
    }

    /// The value so far of one of the engine's counters.
    pub fn counted(&self, counter: Counter) -> u64 {
        self.report().counters.get(counter)
    }

    /// Adds to one of the engine's counters.
    pub fn count(&self, counter: Counter, amount: u64) {
        self.report().counters.add(counter, amount);
    }

    /// Adds to a counter by name.
    pub fn count_named(&self, group: &str, name: &str, amount: i64) -> Result<()> {
        self.report().counters.add_named(group, name, amount)
    }

    /// The counters so far.
    pub fn counters(&self) -> Counters {
        self.report().counters.clone()
    }

    /// Starts a phase.
    pub fn enter(&self, phase: Phase) {
        self.report().phase = phase;
    }

    /// The current phase.
    pub fn phase(&self) -> Phase {
        self.report().phase
    }

    /// Replaces the program's own account of what it is doing.
    pub fn set_status(&self, status: String) {
        self.report().status = status;
    }

    /// The program's own account of what it is doing.
    pub fn status(&self) -> String {
        self.report().status.clone()
    }

    fn report(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
