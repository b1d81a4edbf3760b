//! How a tool starts and ends.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::job::Usage;

/// Parses the arguments, runs the tool, and turns its result into a message and an exit status.
pub fn main<A: Parser>(tool: impl FnOnce(A) -> Result<()>) -> ExitCode {
    let Err(error) = tool(A::parse()) else {
        return ExitCode::SUCCESS;
    };
    // With stderr gone, the exit status is all that is left to say it with.
    let _ = writeln!(io::stderr(), "{}: {error:#}", A::command().get_name());
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}
