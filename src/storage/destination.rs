//! Where a job's output goes, and how it becomes visible.
//!
//! Attempts write [`Draft`]s, which no reader of the output sees. The driver picks the winners
//! and commits them all at the end of the job.

use std::ffi::OsString;
use std::io::Write;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::job::AttemptId;

/// The folder, inside an output, of what is not committed yet.
pub const TEMPORARY: &str = "_temporary";

/// Where that folder is moved to while it is being removed.
pub const DISCARDED: &str = "_discarded";
/// The empty file that says an output is whole.
pub const SUCCESS: &str = "_SUCCESS";

/// A finished draft.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// The attempt that wrote it.
    pub attempt: AttemptId,
    /// Its path within the output: a part's name, or a side file's, which may have folders.
    pub name: OsString,
    /// Its length in bytes.
    pub size: u64,
    /// What else the destination needs to check and to commit it.
    pub token: String,
}

/// A file being written. One that is dropped unfinished is never committed.
pub trait Draft: Write + Send {
    /// Makes the bytes durable.
    fn finish(self: Box<Self>) -> Result<Receipt>;
}

/// The output folder of one job. Workers call only [`create`](Self::create).
///
/// The driver has already decided that whatever is in the folder may be replaced.
pub trait Destination: Send + Sync {
    /// Makes ready for drafts. Those of an interrupted run of the same job stay.
    fn prepare(&self) -> Result<()>;

    /// Starts a draft.
    fn create(&self, attempt: AttemptId, name: OsString) -> Result<Box<dyn Draft>>;

    /// Whether a draft of an interrupted run is still as its receipt says.
    fn holds(&self, receipt: &Receipt) -> bool;

    /// Frees the drafts of an attempt that lost. Whatever it misses goes with the job's end.
    fn discard(&self, attempt: AttemptId);

    /// Whether [`commit`](Self::commit) takes several drafts for one file.
    fn joins_drafts(&self) -> bool;

    /// Replaces what is in the folder by `files`, each made of its drafts in order, and drops all
    /// other drafts. An earlier [`SUCCESS`] goes first, and with `mark` a new one comes last.
    fn commit(&self, files: &[Vec<Receipt>], mark: bool) -> Result<()>;

    /// Drops all drafts, and the folder too if it then holds nothing.
    fn abort(&self) -> Result<()>;
}
