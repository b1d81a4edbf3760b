//! A job's programs, ready to run.

use std::sync::Arc;

use anyhow::{Context as _, Result};

use super::builtin::{self, PassThrough};
use super::combine::ProgramCombiner;
use super::{Context, Factory, MapProgram, Partitioner, RecordWriter, ReduceProgram};
use crate::input::RecordReader;
use crate::job::{Job, Shape};
use crate::key::Layout;
use crate::sort::Sorter;

/// The code of a kind of job. Its driver and its workers are one binary, so each can make the
/// same [`Pipeline`] from the same [`Job`].
pub trait Application: Send + Sync {
    /// The programs of `job`, or a [`Usage`](crate::job::Usage) error if it makes no sense.
    fn pipeline(&self, job: &Job) -> Result<Pipeline>;
}

/// Makes the pipeline for the shape that a mapper's records turned out to have.
pub type Reshape = Arc<dyn Fn(&Shape) -> Result<Pipeline> + Send + Sync>;

/// What tasks run.
#[derive(Clone)]
pub struct Pipeline {
    /// Reads the context's split, in place of the reader for the job's format.
    pub reader: Option<Factory<dyn RecordReader>>,
    /// Emits records of the layout's shape.
    pub mapper: Arc<dyn MapProgram>,
    /// The mapper for a join's right side, if that needs one of its own.
    pub right_mapper: Option<Arc<dyn MapProgram>>,
    /// Whether the mapper is known to emit the same records each time that it runs.
    pub repeatable: bool,
    /// How the mapper's records are keyed and stored.
    pub layout: Arc<Layout>,
    /// Replaces partitioning by key.
    pub partitioner: Option<Factory<dyn Partitioner>>,
    /// A combiner other than the built-in that the layout may name.
    pub combiner: Option<Arc<dyn ReduceProgram>>,
    /// Emits records of `output_shape`.
    pub reducer: Arc<dyn ReduceProgram>,
    /// Writes the result, in place of records with their terminators.
    pub writer: Option<Factory<dyn RecordWriter>>,
    /// The shape of the result. Its heading starts each part.
    pub output_shape: Shape,
    /// Set if the mapper prints the names of its columns. Until those are known, nothing here but
    /// the mapper can be run.
    pub reshape: Option<Reshape>,
}

impl Pipeline {
    /// A pipeline that sorts records of `layout` and changes nothing.
    pub fn new(layout: impl Into<Arc<Layout>>) -> Self {
        let layout = layout.into();
        Self {
            reader: None,
            mapper: Arc::new(PassThrough),
            right_mapper: None,
            repeatable: true,
            output_shape: layout.shape.clone(),
            layout,
            partitioner: None,
            combiner: None,
            reducer: Arc::new(PassThrough),
            writer: None,
            reshape: None,
        }
    }

    /// Whether ranges of one partition can be reduced apart and their results laid end to end.
    pub fn is_divisible(&self) -> bool {
        self.reducer.is_divisible() && self.writer.is_none()
    }

    /// The pipeline for the mapper's records, now that they are known to have `shape`.
    pub fn for_shape(&self, shape: &Shape) -> Result<Self> {
        match &self.reshape {
            Some(reshape) if shape.column_names().is_some() => {
                reshape(shape).context("in the header that the mapper printed")
            }
            _ => Ok(self.clone()),
        }
    }

    /// The context's sorter, for this layout and with this combiner.
    pub fn combining_sorter(&self, context: &Context) -> Sorter {
        let sorter = Sorter { layout: self.layout.clone(), ..context.sorter.clone() };
        let Some(program) = self.combiner.clone() else {
            return Sorter { combiner: builtin::combiner(&self.layout, &sorter.monitor), ..sorter };
        };
        let for_output = Sorter { memory: sorter.memory / 4, ..sorter.clone() };
        let memory = sorter.memory - for_output.memory;
        let context = Context { sorter: for_output, ..context.clone() };
        Sorter { combiner: Some(Arc::new(ProgramCombiner { program, context })), memory, ..sorter }
    }
}
