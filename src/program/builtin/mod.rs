//! The programs whose names start with a colon.

mod aggregate;
mod cut;
mod grep;
mod join;
mod parse;
mod partition_field;
mod select;
mod summarise;
mod words;

use anyhow::Result;

pub use aggregate::StatePrinter;
pub(super) use aggregate::{Finish, Folder, Refold, has_distinct};
pub(super) use join::Join;
pub(super) use parse::{BuiltinReducer, mapper, reducer};
pub(super) use partition_field::PartitionField;
pub(super) use select::Select;
pub(super) use summarise::combiner;

use super::{Groups, MapProgram, Output, ReduceProgram};
use crate::input::RecordReader;

/// The mapper and the reducer of a job that names none.
pub struct PassThrough;

impl MapProgram for PassThrough {
    fn run(&self, input: &mut dyn RecordReader, out: &mut Output) -> Result<()> {
        out.copy(input)
    }
}

impl ReduceProgram for PassThrough {
    fn run(&self, input: &mut Groups, out: &mut Output) -> Result<()> {
        let layout = input.layout();
        while let Some(record) = input.next_stored()? {
            out.build(|bytes| layout.push_record(bytes, record))?;
        }
        Ok(())
    }

    fn is_divisible(&self) -> bool {
        true
    }

    fn only_copies(&self) -> bool {
        true
    }
}
