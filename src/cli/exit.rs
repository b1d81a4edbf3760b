//! How a tool starts and ends.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Error, Result};
use clap::{Command, Parser};
use signal_hook::consts::SIGXFSZ;

use super::{Stdout, agent, interrupt};
use crate::job::Usage;
use crate::program::{Application, Standard};

/// Parses the arguments, runs the tool, and turns its result into a message and an exit status.
pub fn main<A: Parser>(tool: impl FnOnce(A) -> Result<()>) -> ExitCode {
    main_with(&Standard::default(), tool)
}

/// As [`main`], for a tool whose copies on other hosts run the tasks of `application`.
pub fn main_with<A: Parser>(
    application: &dyn Application,
    tool: impl FnOnce(A) -> Result<()>,
) -> ExitCode {
    main_as(A::command(), std::env::args_os().collect(), application, tool)
}

/// As [`main_with`], for a tool that adjusts its `command` or its `arguments`.
pub fn main_as<A: Parser>(
    command: Command,
    arguments: Vec<OsString>,
    application: &dyn Application,
    tool: impl FnOnce(A) -> Result<()>,
) -> ExitCode {
    let name = command.get_name().to_owned();
    let parse_and_run = || {
        let args = A::from_arg_matches_mut(&mut command.get_matches_from(arguments));
        tool(args.unwrap_or_else(|error| error.exit()))
    };
    conclude(application, &name, parse_and_run, |error| if error.is::<Usage>() { 2 } else { 1 })
}

/// Runs a tool that reads its own arguments, and has its own `status` for each error.
pub(super) fn conclude(
    application: &dyn Application,
    name: &str,
    tool: impl FnOnce() -> Result<()>,
    status: fn(&Error) -> u8,
) -> ExitCode {
    // Caught, the signal for passing `ulimit -f` becomes a failed write, which names its file.
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
    if let Some(status) = agent::serve_if_asked(application) {
        return status;
    }
    let result = tool();
    interrupt::die_if_received();
    let Some(error) = result.err().filter(|_| !Stdout::reader_left()) else {
        return ExitCode::SUCCESS;
    };
    // With stderr gone, the exit status is all that is left to say it with.
    let _ = writeln!(io::stderr(), "{name}: {error:#}");
    ExitCode::from(status(&error))
}

/// The name that this process was started by.
pub fn program_name() -> String {
    let started_as = std::env::args_os().next().unwrap_or_default();
    Path::new(&started_as).file_name().unwrap_or_default().display().to_string()
}
