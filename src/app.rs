//! A job written in Rust, as a program with all of `mr-run`'s flags.

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use clap::CommandFactory;

use crate::cli::{self, run};
use crate::input::RecordReader;
use crate::job::BadData;
use crate::program::{Context, Mapper, Partitioner, RecordWriter, Reducer, Standard};

/// The parts of a job that are written in Rust. Flags choose the others, as in `mr-run`.
///
/// The program copies itself to other hosts, where [`main`](Self::main) serves tasks. So build the
/// same `App` on every start, and leave all work to its parts.
#[derive(Clone, Default)]
#[must_use = "nothing runs until `main` is called"]
pub struct App {
    parts: Standard,
    flags: Vec<OsString>,
}

impl App {
    /// A job that sorts its input and changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the place of `-m`.
    pub fn mapper(mut self, mapper: impl Mapper) -> Self {
        self.parts.mapper = Some(Arc::new(mapper));
        self
    }

    /// Takes the place of `-c`. It may run any number of times, and must not change keys.
    pub fn combiner(mut self, combiner: impl Reducer) -> Self {
        self.parts.combiner = Some(Arc::new(combiner));
        self
    }

    /// Takes the place of `-r`.
    pub fn reducer(mut self, reducer: impl Reducer) -> Self {
        self.parts.reducer = Some(Arc::new(reducer));
        self
    }

    /// Takes the place of the key's hash. Each map makes a partitioner.
    pub fn partitioner<P: Partitioner + 'static>(mut self, make: impl Make<P>) -> Self {
        self.parts.partitioner = Some(Arc::new(move |context| Ok(Box::new(make(context)?))));
        self
    }

    /// Takes the place of `--format`. A reader is made for each [split](Context::split), which
    /// may start and end at any byte of its file. Pipes are refused.
    pub fn reader<R: RecordReader + 'static>(mut self, make: impl Make<R>) -> Self {
        self.parts.reader = Some(Arc::new(move |context| {
            let split = context.split.as_ref().context("a reader needs a split")?;
            ensure!(
                split.spool.is_none(),
                BadData("this program reads files, but not pipes".into())
            );
            Ok(Box::new(make(context).with_context(|| format!("opening {split}"))?))
        }));
        self.flags(["--format", "raw", "--input-codec", "none"])
    }

    /// Writes the result in a format of its own. A writer is made for each part.
    pub fn writer<W: RecordWriter + 'static>(mut self, make: impl Make<W>) -> Self {
        self.parts.writer = Some(Arc::new(move |context| Ok(Box::new(make(context)?))));
        self
    }

    /// Sets flags of `mr-run`, such as `["-k", "2"]`. The command line overrides them.
    pub fn flags(mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.flags.extend(flags.into_iter().map(Into::into));
        self
    }

    /// Runs the job as the command line says, and returns the status to exit with.
    pub fn main(self) -> ExitCode {
        let mut arguments = Vec::from_iter(std::env::args_os());
        let after_name = arguments.len().min(1);
        arguments.splice(after_name..after_name, self.flags);
        let command = run::Args::command()
            .name(&*cli::program_name().leak())
            .after_long_help("The flags are those of mr-run(1).")
            .args_override_self(true);
        cli::main_as(command, arguments, &self.parts, |args: run::Args| args.run(&self.parts))
    }
}

/// A function that makes a part of a job for the task that is going to use it.
pub trait Make<T>: Fn(&Context) -> Result<T> + Send + Sync + 'static {}

impl<T, F: Fn(&Context) -> Result<T> + Send + Sync + 'static> Make<T> for F {}
