//! From a job's properties to the programs that its tasks run.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::classes::{self, Known};
use super::command::Command;
use super::field_selection::FieldSelection;
use super::input::{Delivery, InputFormat};
use super::output::{OutputFormat, Target};
use super::partition::Partitioner;
use super::pipe::{Framing, Stdin, Stdout};
use super::step::{Filter, MapStep, ReduceStep};
use super::storage::Storage;
use crate::format::properties::Properties;
use crate::format::writable::Writable;
use crate::job::{Job, MAX_PARTITIONS, Usage};
use crate::key::Layout;
use crate::program::process::Role;
use crate::program::{Application, Context, Pipeline};

/// What a class does as a mapper, a combiner or a reducer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Pipe,
    Identity,
    FieldSelection,
    Aggregate,
}

const MAPPERS: Known<Class> = &[
    ("streaming.PipeMapper", Class::Pipe),
    ("mapred.lib.IdentityMapper", Class::Identity),
    ("mapred.lib.FieldSelectionMapReduce", Class::FieldSelection),
];
const COMBINERS: Known<Class> = &[
    ("streaming.PipeCombiner", Class::Pipe),
    ("mapred.lib.IdentityReducer", Class::Identity),
    ("mapred.lib.FieldSelectionMapReduce", Class::FieldSelection),
    ("mapred.lib.aggregate.ValueAggregatorCombiner", Class::Aggregate),
];
const REDUCERS: Known<Class> = &[
    ("streaming.PipeReducer", Class::Pipe),
    ("mapred.lib.IdentityReducer", Class::Identity),
    ("mapred.lib.FieldSelectionMapReduce", Class::FieldSelection),
    ("mapred.lib.aggregate.ValueAggregatorReducer", Class::Aggregate),
];

/// The property that names the class in a role.
pub fn class_property(role: Role) -> String {
    format!("mapred.{role}.class")
}

/// The property that holds the command in a role, encoded as in a web form.
fn command_property(role: Role) -> &'static str {
    match role {
        Role::Mapper => "stream.map.streamprocessor",
        Role::Combiner => "stream.combine.streamprocessor",
        Role::Reducer => "stream.reduce.streamprocessor",
    }
}

fn known(role: Role) -> Known<Class> {
    match role {
        Role::Mapper => MAPPERS,
        Role::Combiner => COMBINERS,
        Role::Reducer => REDUCERS,
    }
}

/// Puts a command in a role, under the properties that Hadoop uses.
pub fn set_command(properties: &mut Properties, role: Role, command: &str) {
    properties.set(&class_property(role), format!("org.apache.hadoop.{}", known(role)[0].0));
    let encoded: String = form_urlencoded::byte_serialize(command.as_bytes()).collect();
    properties.set(command_property(role), encoded);
}

/// The command in a role, unless a class or nothing has it.
pub fn command(properties: &Properties, role: Role) -> Option<String> {
    let class = classes::find(properties.word(&class_property(role))?, known(role));
    let encoded = properties.get(command_property(role)).unwrap_or_default();
    let decoded = form_urlencoded::parse(encoded.as_bytes()).map(|(text, _)| text).collect();
    (class == Some(Class::Pipe)).then_some(decoded)
}

/// The number of reducers.
pub fn reducers(properties: &Properties) -> Result<u32> {
    Ok(properties.number("mapreduce.job.reduces", 0..=MAX_PARTITIONS)?.unwrap_or(1))
}

/// Runs jobs that Hadoop Streaming's properties describe.
#[derive(Clone, Copy, Debug)]
pub struct Streaming;

impl Application for Streaming {
    fn pipeline(&self, job: &Job) -> Result<Pipeline> {
        Ok(Translation::of(&job.properties.clone().into())?.pipeline)
    }
}

/// What a job's properties come to.
pub struct Translation {
    /// What tasks run.
    pub pipeline: Pipeline,
    /// How the input is split and read.
    pub input: InputFormat,
    /// What the parts hold.
    pub output: OutputFormat,
}

impl Translation {
    /// Fails on whatever has no meaning, or none here.
    pub fn of(properties: &Properties) -> Result<Self> {
        let (input, reducers) = (InputFormat::of(properties)?, reducers(properties)?);
        let mapper = mapper(properties, &input)?;
        let (map_types, output_types) = types(properties, reducers)?;
        let output = OutputFormat::of(properties, output_types)?;
        let (mut pipeline, target) = match reducers {
            0 => (Pipeline::new(Layout::default()), Target::Part(output.clone())),
            _ => {
                let storage = Storage::of(properties, map_types)?;
                let partitioner =
                    Some((Partitioner::of(properties)?, reducers)).filter(|it| it.1 > 1);
                let pipeline = reduce_side(properties, &mapper, &storage, &output)?;
                (pipeline, Target::Sort(storage, partitioner))
            }
        };
        let delivery =
            mapper.command().map_or(Delivery::Packed, |it| Delivery::Stdin(it.stdin.clone()));
        let format = input.clone();
        pipeline.reader = Some(Arc::new(move |context: &Context| {
            let Some(split) = &context.split else { bail!("a map has no split to read") };
            format.open(split, delivery.clone())
        }));
        pipeline.repeatable = false;
        pipeline.mapper = Arc::new(MapStep { filter: mapper, target });
        Ok(Self { pipeline, input, output })
    }
}

fn class(properties: &Properties, role: Role) -> Result<Option<Class>> {
    classes::chosen(properties, &class_property(role), known(role))
}

fn mapper(properties: &Properties, input: &InputFormat) -> Result<Filter> {
    Ok(match class(properties, Role::Mapper)? {
        Some(Class::Pipe) => {
            let mut stdin = Stdin::of(properties, "map")?;
            if properties.flag("stream.map.input.ignoreKey")?.unwrap_or(input.is_text()) {
                stdin.joiner = None;
            }
            piped(properties, Role::Mapper, stdin, Stdout::of(properties, "map")?)?
        }
        Some(Class::FieldSelection) => {
            let mut selection = FieldSelection::of(properties, "map")?;
            selection.ignores_key = input.is_text();
            Filter::FieldSelection(selection)
        }
        _ => Filter::Identity,
    })
}

fn piped(properties: &Properties, role: Role, stdin: Stdin, stdout: Stdout) -> Result<Filter> {
    let text = command(properties, role).unwrap_or_default();
    Command::new(properties, &text, role, stdin, stdout).map(Filter::Command)
}

/// A pipeline with the layout, the combiner and the reducer.
fn reduce_side(
    properties: &Properties,
    mapper: &Filter,
    storage: &Storage,
    output: &OutputFormat,
) -> Result<Pipeline> {
    let step = |role, class, target| {
        let filter = match class {
            Class::Identity => Some(Filter::Identity),
            Class::FieldSelection => {
                Some(Filter::FieldSelection(FieldSelection::of(properties, "reduce")?))
            }
            Class::Aggregate => {
                let is_text = storage.types == [Writable::Text; 2];
                ensure!(is_text, Usage("aggregate needs a mapper that emits text".into()));
                None
            }
            Class::Pipe => {
                let (stdin, mut stdout) =
                    (Stdin::of(properties, "reduce")?, Stdout::of(properties, "reduce")?);
                if role == Role::Combiner {
                    stdout.keep_keys(&stdin, mapper.command().map(|it| &it.stdout));
                }
                Some(piped(properties, role, stdin, stdout)?)
            }
        };
        Ok(Arc::new(ReduceStep { filter, storage: storage.clone(), target }))
    };
    let mut pipeline = Pipeline::new(storage.layout(reducers(properties)?)?);
    if let Some(class) = class(properties, Role::Combiner)? {
        pipeline.combiner = Some(step(Role::Combiner, class, Target::Sort(storage.clone(), None))?);
    }
    let reducer = class(properties, Role::Reducer)?.unwrap_or(Class::Identity);
    pipeline.reducer = step(Role::Reducer, reducer, Target::Part(output.clone()))?;
    Ok(pipeline)
}

/// The types of the map output and of the job's. A command's framing decides, or else the
/// properties, and where those are silent the map output's types are the job's.
fn types(properties: &Properties, reducers: u32) -> Result<([Writable; 2], [Writable; 2])> {
    let framed = |role, name| -> Result<_> {
        let by_default = command(properties, role).map(|_| Framing::Text);
        Ok(Framing::of(properties, name)?.or(by_default).map(Framing::types))
    };
    let declared = |stem: &str, [key, value]: [Writable; 2]| -> Result<_> {
        let named = |part| classes::writable(properties, &format!("{stem}.{part}.class"));
        Ok([named("key")?.unwrap_or(key), named("value")?.unwrap_or(value)])
    };
    let map = framed(Role::Mapper, "stream.map.output")?;
    let reduce = framed(Role::Reducer, "stream.reduce.output")?;
    let output = match if reducers == 0 { map.or(reduce) } else { reduce } {
        Some(types) => types,
        None => declared("mapreduce.job.output", [Writable::Long, Writable::Text])?,
    };
    Ok((map.map_or_else(|| declared("mapreduce.map.output", output), Ok)?, output))
}
