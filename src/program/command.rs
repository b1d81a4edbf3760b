//! Shell commands as mappers, combiners and reducers.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Arc;

use anyhow::Result;

use super::process::{self, CommandLine, Invocation, Role};
use super::{Context, Groups, MapProgram, Output, ReduceProgram, WriteSink};
use crate::input::{self, RecordReader};
use crate::job::{HeaderRow, InputFormat, Shape};

const READ_BYTES: usize = 256 << 10;

/// A mapper that is run once for each split.
pub(super) struct CommandMapper {
    pub command: OsString,
    /// How its output is cut into records.
    pub prints: InputFormat,
}

impl MapProgram for CommandMapper {
    fn run(&self, input: &mut dyn RecordReader, out: &mut Output) -> Result<()> {
        let context = out.context();
        let feed = |stdin: &mut dyn Write| {
            stdin.write_all(&context.input_shape().header_row())?;
            while let Some(batch) = input.next_batch()? {
                stdin.write_all(batch.bytes)?;
            }
            Ok(())
        };
        run(&self.command, Role::Mapper, context, feed, |stdout| {
            emit_records(stdout, "the mapper's output", &self.prints, out)
        })
    }
}

/// A combiner or a reducer that is run once for each partition.
pub(super) struct CommandReducer {
    pub command: OsString,
    pub role: Role,
    /// Turns the stored records into the command's input.
    pub source: Arc<dyn ReduceProgram>,
    /// The shape of that input.
    pub shape: Shape,
}

impl ReduceProgram for CommandReducer {
    fn run(&self, input: &mut Groups, out: &mut Output) -> Result<()> {
        let context = out.context();
        let feed = |stdin: &mut dyn Write| {
            stdin.write_all(&self.shape.header_row())?;
            Output::with(&mut WriteSink::new(stdin), &self.shape, context, |out| {
                self.source.run(input, out)
            })
        };
        run(&self.command, self.role, context, feed, |stdout| match self.role {
            Role::Combiner => emit_records(
                stdout,
                "the combiner's output",
                &InputFormat::of_shape(&self.shape),
                out,
            ),
            _ => emit_bytes(stdout, out),
        })
    }
}

fn run(
    command: &OsString,
    role: Role,
    context: &Context,
    feed: impl FnOnce(&mut dyn Write) -> Result<()> + Send,
    drain: impl FnOnce(&mut (dyn Read + Send)) -> Result<()>,
) -> Result<()> {
    let command = CommandLine::Shell(command.clone());
    process::run(
        &Invocation { command, role, variables: context.variables() },
        &context.launch,
        feed,
        drain,
    )
}

fn emit_records(
    stdout: &mut (dyn Read + Send),
    name: &str,
    format: &InputFormat,
    out: &mut Output,
) -> Result<()> {
    let (shape, mut records) = input::read_output(stdout, name, format)?;
    if format.csv.header != HeaderRow::Absent && shape.column_names().is_some() {
        out.announce(&shape)?;
    }
    out.copy(&mut *records)
}

/// A reducer's output is the job's, whatever it is.
fn emit_bytes(stdout: &mut (dyn Read + Send), out: &mut Output) -> Result<()> {
    let (mut stdout, mut ends_line) = (BufReader::with_capacity(READ_BYTES, stdout), true);
    while let bytes @ [.., last] = stdout.fill_buf()? {
        ends_line = *last == b'\n';
        out.raw(bytes, memchr::memchr_iter(b'\n', bytes).count() as u64)?;
        let len = bytes.len();
        stdout.consume(len);
    }
    out.raw(&[], u64::from(!ends_line))
}
