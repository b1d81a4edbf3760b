//! The choices that follow from a job's programs, its output and where it runs. None of them
//! changes the result.

use super::Settings;
use super::maps::Grain;
use super::output::Output;
use super::reduces::{Reduces, Spread};
use crate::job::{Job, TaskKind};
use crate::program::Pipeline;
use crate::schedule::{Policy, Rules};

/// What the choices rest on.
#[derive(Clone, Copy)]
pub(super) struct Strategy<'a> {
    pub job: &'a Job,
    pub pipeline: &'a Pipeline,
    pub output: &'a Output,
    /// Whether the workers are on other hosts.
    pub remote: bool,
    /// Whether no two splits may share a working folder.
    pub isolate: bool,
}

impl Strategy<'_> {
    /// Whether the result may be printed before its attempt commits.
    pub fn is_eager(self) -> bool {
        self.is_pure(if self.job.logic.reducers == 0 { TaskKind::Map } else { TaskKind::Reduce })
    }

    pub fn grain(self) -> Grain {
        let (is_builtin, summarises) =
            (self.pipeline.repeatable, self.pipeline.layout.summary.is_some());
        // A mapper in Rust may be slow even on a little input.
        let least = if is_builtin { 1 << 20 } else { 0 };
        match self.job.logic.reducers {
            _ if self.isolate => Grain::Single,
            0 if !self.output.prints() || self.job.output_codec.is_some() => Grain::Single,
            0 => Grain::Fine,
            _ if !(is_builtin || summarises && self.job.logic.mapper.is_none()) => Grain::Fine,
            // Hosts differ in speed, and may be lost with their work.
            _ if self.remote => Grain::Tapering { eighths: 4, least, largest: 256 << 20 },
            _ => {
                Grain::Tapering { eighths: if summarises { 7 } else { 6 }, least, largest: 1 << 30 }
            }
        }
    }

    pub fn reduces(self) -> Reduces {
        // Compressed streams would end where the pieces do.
        let joinable = self.output.joins_pieces() && self.job.output_codec.is_none();
        // Joining the pieces of a file costs as much as merging its records.
        let pays = self.output.prints() || !self.pipeline.reducer.only_copies();
        let spread = match (self.pipeline.is_divisible(), self.remote) {
            (true, true) if joinable && pays => Spread::Pieces,
            (true, false) if self.output.prints() => Spread::Singly,
            _ => Spread::Parts,
        };
        Reduces::new(&self.job.logic, spread, self.output.prints())
    }

    pub fn policy(self, settings: &Settings, first_attempt: u32) -> Policy {
        let rules = |kind, attempts, speculate: Option<bool>| Rules {
            attempts,
            speculate: speculate.unwrap_or(self.is_pure(kind)),
        };
        Policy {
            maps: rules(TaskKind::Map, settings.map_attempts, settings.speculate_maps),
            reduces: rules(TaskKind::Reduce, settings.reduce_attempts, settings.speculate_reduces),
            map_only: self.job.logic.reducers == 0,
            prints: self.output.prints(),
            task_timeout: settings.task_timeout,
            host_timeout: settings.host_timeout,
            // A lone worker has nothing to copy, so its reduces would only take memory from maps.
            slow_start: if self.remote { settings.slow_start } else { 1.0 },
            max_fetch_failures: settings.max_fetch_failures,
            first_attempt,
        }
    }

    /// Whether tasks of this kind run only code that gives the same result and has no other effect.
    fn is_pure(self, kind: TaskKind) -> bool {
        match kind {
            TaskKind::Map => self.pipeline.repeatable && self.pipeline.combiner.is_none(),
            TaskKind::Reduce => self.pipeline.reducer.is_divisible(),
        }
    }
}
