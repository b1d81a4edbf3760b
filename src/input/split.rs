//! The unit of a map's work.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Spool;
use crate::storage::{Location, Stamp};

/// Which input of a join something belongs to. Without a join, everything is on the left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Side {
    /// `--left`, or a plain input.
    #[default]
    Left,
    /// `--right`.
    Right,
}

/// A range of one file, or a stretch of a pipe.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// The file, by its absolute path. Standard input is `-`.
    pub location: Location,
    /// The offset of the range.
    pub start: u64,
    /// The stored bytes in the range.
    pub length: u64,
    /// The version of the file that was planned for.
    pub stamp: Stamp,
    /// The hosts that have the range on their own disks.
    pub hosts: Vec<String>,
    /// The side of a join.
    pub side: Side,
    /// The records themselves, if they came from a pipe.
    pub spool: Option<Arc<Spool>>,
}

impl Split {
    /// All of a file.
    pub fn of_file(location: Location, stamp: Stamp, side: Side) -> Self {
        Self { location, start: 0, length: stamp.size, stamp, hosts: Vec::new(), side, spool: None }
    }

    /// The offset after the range.
    pub fn end(&self) -> u64 {
        self.start + self.length
    }

    /// Another range of the same file, with no hosts.
    pub fn part(&self, range: Range<u64>) -> Self {
        Self { start: range.start, length: range.end - range.start, ..self.whole() }
    }

    pub(super) fn whole(&self) -> Self {
        Self::of_file(self.location.clone(), self.stamp, self.side)
    }

    pub(super) fn is_whole(&self) -> bool {
        self.start == 0 && self.length == self.stamp.size
    }
}

impl fmt::Display for Split {
    /// As Hadoop names a split: `path:start+length`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}+{}", self.location, self.start, self.length)
    }
}
