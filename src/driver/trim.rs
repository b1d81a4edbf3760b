//! Keeps the history within its limits.

use std::cmp::Reverse;
use std::fs;
use std::path::Path;

use super::{History, JobFolder, LogReader};
use crate::worker::{children, has_expired};

/// The most finished jobs that are on record.
pub const MAX_JOBS: usize = 500;

impl History {
    /// Forgets the oldest jobs, until there are [`MAX_JOBS`] of at most `limit` bytes in all.
    /// Those that can be resumed, and the `latest`, lose only their logs.
    pub(super) fn trim(&self, latest: &JobFolder, limit: u64) {
        // Measuring every job would slow small ones, so room is set aside for them instead.
        let set_aside = limit / 16;
        let is_small = size_of(latest.path()) <= set_aside / MAX_JOBS as u64;
        let mut room = limit - set_aside;
        for (age, job) in self.newest_first().iter().enumerate() {
            let mut size = if is_small { 0 } else { size_of(job.path()) };
            if size > room || age >= MAX_JOBS {
                size = shrink(job, size, room, job.path() == latest.path());
            }
            room = room.saturating_sub(size);
        }
    }
}

/// Returns the bytes that are left.
fn shrink(job: &JobFolder, mut size: u64, room: u64, is_latest: bool) -> u64 {
    let is_over = match LogReader::open(&job.events()) {
        Ok(log) => is_latest || !log.is_running(),
        // It may be about to start.
        Err(_) => has_expired(job.path()),
    };
    if !is_over {
        return size;
    }
    if !is_latest && !job.is_unfinished() && job.remove().is_ok() {
        return 0;
    }
    // The last logs are those of a failure.
    let mut logs = Vec::from_iter(children(&job.logs()));
    logs.sort_by_cached_key(|log| Reverse(log.metadata().and_then(|it| it.modified()).ok()));
    while let Some(log) = logs.pop_if(|_| size > room) {
        size = size.saturating_sub(size_of(&log));
        let _ = fs::remove_file(log);
    }
    size
}

fn size_of(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => children(path).map(|child| size_of(&child)).sum(),
        found => found.map_or(0, |found| found.len()),
    }
}
