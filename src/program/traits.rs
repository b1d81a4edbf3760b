//! What a job's programs implement.

use std::io::Write;

use anyhow::Result;

use super::output::BadRecord;
use super::{Context, Group, Groups, Output};
use crate::input::{Batch, RecordReader};
use crate::job::Partition;

/// Turns each input record into any number of records. Every split gets a fresh clone.
pub trait Mapper: Clone + Send + Sync + 'static {
    /// Runs before the split's first record.
    fn set_up(&mut self, _out: &mut Output) -> Result<()> {
        Ok(())
    }

    /// Takes one record, without its terminator.
    fn map(&mut self, record: &[u8], out: &mut Output) -> Result<()>;

    /// Takes many records. Override it only to work on them all at once.
    fn map_batch(&mut self, batch: Batch, out: &mut Output) -> Result<()> {
        map_each(self, batch, out)
    }

    /// Runs after the split's last record.
    fn clean_up(&mut self, _out: &mut Output) -> Result<()> {
        Ok(())
    }
}

/// What [`Mapper::map_batch`] does unless it is overridden.
#[inline]
pub(super) fn map_each(mapper: &mut impl Mapper, batch: Batch, out: &mut Output) -> Result<()> {
    let terminator = out.context().input_shape().terminator.len();
    BadRecord::for_each(batch, terminator, |offset, record| {
        out.mark_source(offset);
        mapper.map(record, out)
    })
}

/// Turns each group into any number of records. Every partition gets a fresh clone.
pub trait Reducer: Clone + Send + Sync + 'static {
    /// Whether nothing carries over from one group to the next. If so, a partition is divided into
    /// ranges of keys, each with a clone of its own, and all cores work on it.
    const KEY_BY_KEY: bool = false;

    /// Runs before the first group, even if there is none.
    fn set_up(&mut self, _out: &mut Output) -> Result<()> {
        Ok(())
    }

    /// Takes one group. Records that it leaves unread are skipped.
    fn reduce(&mut self, group: &mut Group, out: &mut Output) -> Result<()>;

    /// Runs after the last group.
    fn clean_up(&mut self, _out: &mut Output) -> Result<()> {
        Ok(())
    }
}

/// Chooses the partition of each of the mapper's records.
pub trait Partitioner {
    /// A partition below `partitions`, for a record without its terminator.
    fn partition(&mut self, record: &[u8], partitions: u32) -> Result<Partition>;
}

/// Writes a part file in a format of its own.
pub trait RecordWriter: Send {
    /// Takes one record, without its terminator.
    fn write(&mut self, record: &[u8], part: &mut dyn Write) -> Result<()>;

    /// Runs after the last record, even if there is none.
    fn finish(&mut self, _part: &mut dyn Write) -> Result<()> {
        Ok(())
    }
}

/// A mapper that reads its split by itself, as a command does. Every [`Mapper`] is one.
pub trait MapProgram: Send + Sync {
    /// Maps one split.
    fn run(&self, input: &mut dyn RecordReader, out: &mut Output) -> Result<()>;
}

/// A reducer that reads its groups by itself, as a command does. Every [`Reducer`] is one.
pub trait ReduceProgram: Send + Sync {
    /// Reduces one partition, or if [divisible](Self::is_divisible) one range of it.
    fn run(&self, input: &mut Groups, out: &mut Output) -> Result<()>;

    /// See [`Reducer::KEY_BY_KEY`].
    fn is_divisible(&self) -> bool {
        false
    }

    /// Whether it only copies its records, so that merging is all the work there is.
    fn only_copies(&self) -> bool {
        false
    }
}

impl<M: Mapper> MapProgram for M {
    fn run(&self, input: &mut dyn RecordReader, out: &mut Output) -> Result<()> {
        let mut mapper = self.clone();
        mapper.set_up(out)?;
        out.flush()?;
        BadRecord::read_all(input, |batch| {
            mapper.map_batch(batch, out)?;
            out.end_source()
        })?;
        mapper.clean_up(out)
    }
}

impl<R: Reducer> ReduceProgram for R {
    fn run(&self, input: &mut Groups, out: &mut Output) -> Result<()> {
        let mut reducer = self.clone();
        reducer.set_up(out)?;
        while let Some(mut group) = input.next_group()? {
            reducer.reduce(&mut group, out)?;
        }
        reducer.clean_up(out)
    }

    fn is_divisible(&self) -> bool {
        R::KEY_BY_KEY
    }
}

/// Makes something anew for each task or split.
pub type Factory<T> = std::sync::Arc<dyn Fn(&Context) -> Result<Box<T>> + Send + Sync>;
