//! The programs whose names start with a colon.

mod aggregate;
mod cut;
mod grep;
mod join;
mod parse;
mod partition_field;
mod select;
mod words;

use std::sync::Arc;

use anyhow::Result;

pub use aggregate::StatePrinter;
pub(super) use aggregate::{Finish, Folder, Refold, has_distinct};
pub(super) use join::Join;
pub(super) use parse::{BuiltinReducer, mapper, reducer};
pub(super) use partition_field::PartitionField;
pub(super) use select::Select;

use super::{Groups, MapProgram, Output, ReduceProgram, combine};
use crate::input::RecordReader;
use crate::job::Monitor;
use crate::key::{Layout, Summary};
use crate::sort::{Combine, Merger, RunWriter};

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

/// The combiner that a layout names, if it names one.
pub fn combiner(layout: &Arc<Layout>, monitor: &Arc<Monitor>) -> Option<Arc<dyn Combine>> {
    let (layout, monitor) = (layout.clone(), monitor.clone());
    Some(Arc::new(Summarise { summary: layout.summary.clone()?, layout, monitor }))
}

struct Summarise {
    summary: Summary,
    layout: Arc<Layout>,
    monitor: Arc<Monitor>,
}

impl Combine for Summarise {
    fn combine<'a>(
        &self,
        open: &dyn Fn() -> Result<Merger<'a>>,
        out: &mut RunWriter,
    ) -> Result<()> {
        let before = out.records();
        let read = match Select::of(&self.summary) {
            Some(select) => select.combine(Groups::new(open()?, &self.layout)?, out)?,
            None => aggregate::combine(open()?, &self.layout, out)?,
        };
        combine::count(&self.monitor, read, out.records() - before);
        Ok(())
    }
}
