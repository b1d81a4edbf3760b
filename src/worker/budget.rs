//! One worker's memory, cores and open files, and how attempts share them.

use std::sync::{Arc, Condvar, Mutex, PoisonError};

use crate::job::{Resources, default_memory, default_slots, open_file_limit};
use crate::wire::lock;

/// Fewer slots are used than would leave an attempt less than this.
const LEAST_MEMORY: usize = 8 << 20;
const LEAST_OPEN_FILES: usize = 24;
/// Open files that are the process's own: its standard streams, the log, locks.
const OWN_FILES: usize = 16;
/// Those of an attempt that are not runs: its input and output, and its commands' pipes.
const ATTEMPT_FILES: usize = 12;

/// An amount of each thing that attempts compete for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allowance {
    /// Bytes for buffers.
    pub memory: usize,
    /// Cores.
    pub threads: usize,
    /// Files.
    pub open_files: usize,
}

impl Allowance {
    /// All that a worker has.
    pub fn of_worker(resources: &Resources) -> Self {
        Self {
            memory: resources.memory.unwrap_or_else(default_memory),
            threads: resources.slots.unwrap_or_else(default_slots),
            open_files: open_file_limit().saturating_sub(OWN_FILES),
        }
    }

    /// Half of the memory and files. Cores need no dividing, as the kernel shares them.
    pub fn half(self) -> Self {
        Self { memory: self.memory / 2, open_files: self.open_files / 2, ..self }
    }

    /// The most attempts that can usefully run at once.
    pub fn slots(self) -> usize {
        self.threads.min(self.memory / LEAST_MEMORY).min(self.open_files / LEAST_OPEN_FILES).max(1)
    }

    /// What each of `attempts` gets, with `open_files` counting only those for runs.
    pub fn share(self, attempts: usize) -> Self {
        let attempts = attempts.clamp(1, self.slots());
        Self {
            memory: self.memory / attempts,
            threads: self.threads.div_ceil(attempts),
            open_files: (self.open_files / attempts).saturating_sub(ATTEMPT_FILES).max(2),
        }
    }
}

/// Grants shares of an allowance. An attempt that was stopped keeps its share until its thread
/// has let go of the buffers, so its successor may have to wait.
#[derive(Debug)]
pub struct Budget {
    whole: Allowance,
    free_memory: Mutex<usize>,
    returned: Condvar,
}

/// A share of a [`Budget`], returned when dropped.
#[derive(Debug)]
pub struct Grant {
    /// What may be used.
    pub allowance: Allowance,
    budget: Arc<Budget>,
}

impl Budget {
    /// A budget with nothing granted.
    pub fn new(whole: Allowance) -> Arc<Self> {
        Arc::new(Self { whole, free_memory: Mutex::new(whole.memory), returned: Condvar::new() })
    }

    /// All that there is to share.
    pub fn whole(&self) -> Allowance {
        self.whole
    }

    /// Waits for the share of one among `attempts`.
    pub fn grant(self: &Arc<Self>, attempts: usize) -> Grant {
        let allowance = self.whole.share(attempts);
        let waited =
            self.returned.wait_while(lock(&self.free_memory), |free| *free < allowance.memory);
        *waited.unwrap_or_else(PoisonError::into_inner) -= allowance.memory;
        Grant { allowance, budget: self.clone() }
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        *lock(&self.budget.free_memory) += self.allowance.memory;
        self.budget.returned.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scarcest_thing_limits_the_slots() {
        let ample = Allowance { memory: 1 << 30, threads: 16, open_files: 1000 };
        assert_eq!(ample.slots(), 16);
        assert_eq!(Allowance { memory: 16 << 20, ..ample }.slots(), 2);
        assert_eq!(Allowance { open_files: 10, ..ample }.slots(), 1);
        assert_eq!(ample.share(2), Allowance { memory: 1 << 29, threads: 8, open_files: 488 });
    }
}
