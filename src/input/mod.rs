//! From the names of inputs to batches of records.

mod batch;

pub use batch::{Batch, RecordReader};
