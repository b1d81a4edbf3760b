//! Mappers, combiners and reducers: the traits, users' commands, and the built-ins.

mod builtin;
mod collect;
mod combine;
mod command;
mod context;
mod groups;
mod output;
mod pipeline;
pub mod process;
mod standard;
mod table;
mod traits;
mod trial;

pub use builtin::{PassThrough, StatePrinter};
pub use collect::SpillSink;
pub use context::Context;
pub use groups::{Group, Groups};
pub use output::{Output, Sink, WriteSink};
pub use pipeline::{Application, Pipeline, Reshape};
pub use standard::Standard;
pub use table::ShortKey;
pub use traits::{Factory, MapProgram, Mapper, Partitioner, RecordWriter, ReduceProgram, Reducer};
