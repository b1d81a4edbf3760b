//! The application behind `mr-run` and the stages: from a job's flags to its pipeline.

mod layout;
mod reducer;

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::builtin::{self, PartitionField, PassThrough};
use super::command::CommandMapper;
use super::{Application, Factory, MapProgram, Partitioner, Pipeline, RecordWriter, ReduceProgram};
use crate::input::RecordReader;
use crate::job::{
    Header, HeaderRow, InputFormat, Job, Logic, Partitioning, Program, Shape, Syntax, Usage,
};
use crate::key::Layout;

/// Runs the commands and built-ins that a job names. Rust code in these fields takes their place.
#[derive(Clone, Default)]
pub struct Standard {
    /// In place of `--format`.
    pub reader: Option<Factory<dyn RecordReader>>,
    /// In place of `-m`.
    pub mapper: Option<Arc<dyn MapProgram>>,
    /// In place of the key's hash.
    pub partitioner: Option<Factory<dyn Partitioner>>,
    /// In place of `-c`.
    pub combiner: Option<Arc<dyn ReduceProgram>>,
    /// In place of `-r`.
    pub reducer: Option<Arc<dyn ReduceProgram>>,
    /// In place of records with their terminators.
    pub writer: Option<Factory<dyn RecordWriter>>,
}

impl Application for Standard {
    fn pipeline(&self, job: &Job) -> Result<Pipeline> {
        let logic = &job.logic;
        self.check(logic)?;
        let (mapper, shape) = self.mapper(job, &job.shape)?;
        let right = job.right_shape.as_ref().map(|shape| self.mapper(job, shape)).transpose()?;
        let (right_mapper, right_shape) = right.unzip();

        let is_command = matches!(logic.mapper, Some(Program::Command(_)));
        let has_header =
            matches!(shape.syntax, Syntax::Csv(_)) && job.input.csv.header != HeaderRow::Absent;
        let rest = if is_command && has_header {
            ensure!(
                right_shape.is_none(),
                Usage("a join cannot take CSV from a mapper command; map each side first".into())
            );
            self.awaiting_columns(logic, shape)?
        } else {
            self.after_mapper(logic, shape, right_shape)?
        };
        let repeatable = !is_command && self.mapper.is_none() && self.reader.is_none();
        Ok(Pipeline { reader: self.reader.clone(), mapper, right_mapper, repeatable, ..rest })
    }
}

impl Standard {
    /// Only the combiner of `logic`, for runs that were made with `layout`.
    pub fn for_merging(&self, logic: &Logic, layout: Arc<Layout>) -> Result<Pipeline> {
        let combiner =
            self.combiner.clone().or(reducer::combiner(logic.combiner.as_ref(), &layout)?);
        Ok(Pipeline { combiner, ..Pipeline::new(layout) })
    }

    /// The combiner and the reducer of `logic`, for runs that were made with `layout`.
    pub fn for_runs(&self, logic: &Logic, layout: Arc<Layout>) -> Result<Pipeline> {
        let merging = self.for_merging(logic, layout.clone())?;
        let (reducer, output_shape) = match &self.reducer {
            Some(reducer) => (reducer.clone(), reducer::own_shape(&layout)?),
            None => reducer::named(logic.reducer.as_ref(), &layout)?,
        };
        Ok(Pipeline { reducer, output_shape, writer: self.writer.clone(), ..merging })
    }

    fn check(&self, logic: &Logic) -> Result<()> {
        let partitions = logic.partitioning != Partitioning::Hash;
        for (flag, own, named) in [
            ("-m", self.mapper.is_some(), logic.mapper.is_some()),
            ("-c", self.combiner.is_some(), logic.combiner.is_some()),
            ("-r", self.reducer.is_some(), logic.reducer.is_some()),
            ("a flag that partitions", self.partitioner.is_some(), partitions),
        ] {
            ensure!(
                !(own && named),
                Usage(format!("this program has its own code in place of {flag}"))
            );
        }
        let reduces = logic.combiner.is_some() || logic.reducer.is_some();
        let sorts = logic.key.is_some() || logic.sort_by.is_some() || partitions;
        ensure!(
            logic.reducers > 0 || !(reduces || sorts),
            Usage("-R 0 only maps, so it has no use for a key, a combiner or a reducer".into())
        );
        Ok(())
    }

    /// The mapper for records of `shape`, and the shape of what it emits.
    fn mapper(&self, job: &Job, shape: &Shape) -> Result<(Arc<dyn MapProgram>, Shape)> {
        let header = Header { columns: None, ..shape.header.clone() };
        let emitted = Shape { syntax: job.logic.map_syntax.clone(), header, ..Shape::default() };
        Ok(match (&self.mapper, &job.logic.mapper) {
            (Some(mapper), _) => (mapper.clone(), emitted),
            (None, None) => (Arc::new(PassThrough), shape.clone()),
            (None, Some(Program::Builtin(text))) => builtin::mapper(text, shape, job.logic.rules)?,
            (None, Some(Program::Command(command))) => {
                let mut prints = InputFormat::of_syntax(&emitted.syntax);
                if job.input.csv.header == HeaderRow::Absent {
                    prints.csv.header = HeaderRow::Absent;
                }
                (Arc::new(CommandMapper { command: command.clone(), prints }), emitted)
            }
        })
    }

    /// Everything but the mapper, for records of these shapes.
    fn after_mapper(&self, logic: &Logic, shape: Shape, right: Option<Shape>) -> Result<Pipeline> {
        if logic.reducers == 0 {
            let layout = Layout { shape, ..Layout::default() };
            return Ok(Pipeline { writer: self.writer.clone(), ..Pipeline::new(layout) });
        }
        let layout = Arc::new(layout::choose(logic, shape, right, self.combiner.is_some())?);
        let partitioner = match &logic.partitioning {
            Partitioning::Field(name) => Some(PartitionField::factory(name, &layout)?),
            _ => self.partitioner.clone(),
        };
        Ok(Pipeline { partitioner, ..self.for_runs(logic, layout)? })
    }

    /// A stand-in that knows no column's name. It is what runs if no mapper prints anything.
    fn awaiting_columns(&self, logic: &Logic, shape: Shape) -> Result<Pipeline> {
        let idle = Logic {
            reducer: logic.reducer.clone().filter(|reducer| matches!(reducer, Program::Command(_))),
            reducers: logic.reducers,
            partitioning: match logic.partitioning {
                Partitioning::TotalOrder => Partitioning::TotalOrder,
                _ => Partitioning::Hash,
            },
            ..Logic::default()
        };
        let pipeline = self.after_mapper(&idle, shape.clone(), None)?;
        let (application, logic) = (self.clone(), logic.clone());
        let reshape = move |printed: &Shape| {
            let header = Header { columns: printed.header.columns.clone(), ..shape.header.clone() };
            application.after_mapper(&logic, Shape { header, ..shape.clone() }, None)
        };
        Ok(Pipeline { reshape: Some(Arc::new(reshape)), ..pipeline })
    }
}
