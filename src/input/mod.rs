//! From the names of inputs to batches of records.
//!
//! [`plan`] finds the files and cuts them into [`Split`]s. [`open`] reads one, through three layers:
//! a [`Source`] of decompressed bytes, the stretch of text that the split owns, and a framing that
//! finds and cleans the records in it. Text that is clean already is handed on without a copy.

mod ahead;
mod batch;
mod bgzf;
mod csv;
mod cuts;
mod encoding;
mod framing;
mod list;
mod mapping;
mod members;
mod pipe;
mod plan;
mod preamble;
mod reader;
mod settings;
mod source;
mod split;
mod split_file;
mod spool;
#[cfg(test)]
mod tests;
mod text;
mod window;

pub use batch::{Batch, RecordReader};
pub use list::{Input, Inputs, list};
pub use pipe::{Pipe, PipeSplits, open_stream, widen_pipe};
pub use plan::{MAX_SPLITS, Plan, plan, plan_listed};
pub use reader::{open, read_output, read_pipe};
pub use settings::{SplitSettings, SplitSize, even_cuts};
pub use source::Source;
pub use split::{Side, Split};
pub use split_file::{read_splits, write_splits};
pub use spool::Spool;

/// The usual size of a batch: with what is made of it, it stays in a core's second-level cache.
const BATCH_BYTES: usize = 128 << 10;
