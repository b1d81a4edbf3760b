//! What `mr-map` and `mr-spill` read.

use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result};

use crate::cli::{InputFlags, Stdin};
use crate::input::{self, Plan, Side, Split, SplitSize};
use crate::job::{InputFormat, Job, Program, Shape};
use crate::storage::{Location, Stamp};
use crate::task::MapInput;

/// Splits, pipes or an earlier stage's records.
pub struct Source {
    format: InputFormat,
    content: Content,
}

enum Content {
    Planned(Plan),
    Printed(Shape, MapInput),
}

impl Source {
    /// Inputs that are still to be divided.
    pub fn of_inputs(flags: &InputFlags, named: &[OsString]) -> Result<Self> {
        let (format, plan) = flags.plan(named, SplitSize::Block)?;
        Ok(Self { format, content: Content::Planned(plan) })
    }

    /// The splits in a file, or for `-` on standard input.
    pub fn of_split_file(flags: &InputFlags, path: &OsStr) -> Result<Self> {
        let format = flags.format.checked()?;
        let name = if path == "-" { "standard input".to_owned() } else { format!("{path:?}") };
        let lines = input::open_stream(path.as_ref()).context(name.clone())?;
        let plan = input::read_splits(lines, &name, &format)?;
        Ok(Self { format, content: Content::Planned(plan) })
    }

    /// The records that a program prints to standard input.
    pub fn of_records(flags: &InputFlags) -> Result<Self> {
        let format = flags.format.checked()?;
        input::widen_pipe(std::io::stdin());
        let (shape, reader) = input::read_output(Stdin, "standard input", &format)?;
        let split = Split::of_file(Location::local("-"), Stamp::default(), Side::Left);
        Ok(Self {
            format,
            content: Content::Printed(shape, MapInput { split, reader: Some(reader) }),
        })
    }

    /// How the records are written down.
    pub fn format(&self) -> &InputFormat {
        &self.format
    }

    /// `job`, with this for its input.
    pub fn describe(&self, job: Job) -> Job {
        let (shape, right_shape) = match &self.content {
            Content::Planned(plan) => (plan.shape.clone(), plan.right_shape.clone()),
            Content::Printed(shape, _) => (shape.clone(), None),
        };
        Job { input: self.format.clone(), shape, right_shape, ..job }
    }

    /// The splits, if all of them are ranges of files, which can be read in any order.
    pub fn file_splits(&self) -> Option<&[Split]> {
        match &self.content {
            Content::Planned(plan) if plan.pipes.is_empty() => Some(&plan.splits),
            _ => None,
        }
    }

    /// Everything, in order.
    pub fn into_inputs(self, job: &Job) -> Box<dyn Iterator<Item = Result<MapInput>>> {
        let is_command = matches!(job.logic.mapper, Some(Program::Command(_)));
        match self.content {
            Content::Printed(_, input) => Box::new([Ok(input)].into_iter()),
            // Only a command can tell where splits end, so for others a lone pipe is not held.
            Content::Planned(mut plan) if plan.splits.is_empty() && !is_command => {
                Box::new(std::mem::take(&mut plan.pipes).into_iter().map(|pipe| {
                    let split = Split::of_file(pipe.location.clone(), Stamp::default(), pipe.side);
                    Ok(MapInput { split, reader: Some(pipe.open()?) })
                }))
            }
            Content::Planned(plan) => Box::new(plan.into_splits().map(|split| Ok(split?.into()))),
        }
    }
}
