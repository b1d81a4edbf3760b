//! A job's mapper, combiner and reducer, each a command or one of Hadoop's classes.

use std::io::Write;

use anyhow::{Context as _, Result};

use super::aggregate::Aggregate;
use super::command::Command;
use super::field_selection::FieldSelection;
use super::input::unpack;
use super::output::{Collector, OutputFormat, Target};
use super::pipe::Stdin;
use super::storage::Storage;
use crate::format::writable::Datum;
use crate::input::RecordReader;
use crate::job::excerpt;
use crate::program::{Groups, MapProgram, Output, ReduceProgram};

/// Small enough to stay in a core's cache until it is written.
const FEED_BYTES: usize = 128 << 10;

/// What takes records one by one.
#[derive(Clone, Debug)]
pub enum Filter {
    /// A program.
    Command(Command),
    /// IdentityMapper or IdentityReducer.
    Identity,
    /// FieldSelectionMapReduce.
    FieldSelection(FieldSelection),
}

impl Filter {
    /// The command, if it is one.
    pub fn command(&self) -> Option<&Command> {
        if let Self::Command(command) = self { Some(command) } else { None }
    }

    /// Applies a class to one record. `room` is for building the result.
    #[inline(always)]
    fn apply(&self, record: [Datum; 2], room: &mut Vec<u8>, to: &mut Collector) -> Result<()> {
        match self {
            Self::FieldSelection(it) => it.apply(record, room, |key, value| to.collect(key, value)),
            _ => to.collect(record[0], record[1]),
        }
    }
}

/// A mapper. A command's reader gives the bytes for its stdin, and a class's gives packed records.
pub struct MapStep {
    /// What it does.
    pub filter: Filter,
    /// Where its records go.
    pub target: Target,
}

impl MapProgram for MapStep {
    fn run(&self, input: &mut dyn RecordReader, out: &mut Output) -> Result<()> {
        let context = out.context();
        Collector::with(&self.target, out, |collector| {
            if let Some(command) = self.filter.command() {
                return command.run(context, |stdin| copy(input, stdin), collector);
            }
            let mut room = Vec::new();
            while let Some(batch) = input.next_batch()? {
                batch
                    .records()
                    .try_for_each(|it| self.filter.apply(unpack(it), &mut room, collector))?;
            }
            Ok(())
        })
    }
}

/// Writes all of a reader's batches.
pub fn copy(input: &mut dyn RecordReader, out: &mut dyn Write) -> Result<()> {
    while let Some(batch) = input.next_batch()? {
        out.write_all(batch.bytes)?;
    }
    Ok(())
}

/// A combiner or a reducer.
pub struct ReduceStep {
    /// What it does; `None` is `aggregate`.
    pub filter: Option<Filter>,
    /// How its input is stored.
    pub storage: Storage,
    /// Where its records go.
    pub target: Target,
}

impl ReduceProgram for ReduceStep {
    fn run(&self, input: &mut Groups, out: &mut Output) -> Result<()> {
        let context = out.context();
        Collector::with(&self.target, out, |collector| match &self.filter {
            None => self.aggregate(input, collector),
            Some(Filter::Command(command)) => {
                command.run(context, |stdin| self.feed(input, &command.stdin, stdin), collector)
            }
            Some(class) => {
                let mut room = Vec::new();
                while let Some(record) = input.next_stored()? {
                    class.apply(self.storage.load(record), &mut room, collector)?;
                }
                Ok(())
            }
        })
    }

    fn is_divisible(&self) -> bool {
        matches!(self.target, Target::Part(OutputFormat::Text(..)))
            && !matches!(self.filter, Some(Filter::Command(_)))
    }
}

impl ReduceStep {
    fn feed(&self, input: &mut Groups, form: &Stdin, stdin: &mut dyn Write) -> Result<()> {
        let mut buffer = Vec::new();
        while let Some(record) = input.next_stored()? {
            let [key, value] = self.storage.load(record);
            form.push(&mut buffer, key, value);
            if buffer.len() >= FEED_BYTES {
                stdin.write_all(&buffer)?;
                buffer.clear();
            }
        }
        Ok(stdin.write_all(&buffer)?)
    }

    fn aggregate(&self, input: &mut Groups, collector: &mut Collector) -> Result<()> {
        let (is_combiner, mut key) = (matches!(self.target, Target::Sort(..)), Vec::new());
        while let Some(mut group) = input.next_group()? {
            self.storage.key(group.stored_key()).bytes.clone_into(&mut key);
            let (mut aggregate, id) = Aggregate::start(&key)?;
            let mut emit =
                |key, value: &[u8]| collector.collect(Datum::text(key), Datum::text(value));
            let passes = is_combiner && !aggregate.can_combine();
            while let Some(value) = group.next_value()? {
                let taken = if passes { emit(&key, value) } else { aggregate.add(value) };
                taken.with_context(|| format!("aggregating {}", excerpt(&key)))?;
            }
            match (is_combiner, passes) {
                (true, true) => {}
                (true, false) => aggregate.combine(|value| emit(&key, value))?,
                (false, _) => aggregate.finish(|result| emit(id, result))?,
            }
        }
        Ok(())
    }
}
