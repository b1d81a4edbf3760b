//! The flags that say how users' commands are run.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;
use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::job::CommandSettings;

/// The flags that say how users' commands are run.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Commands", about = None, long_about = None)]
pub struct CommandFlags {
    /// Set a variable for mappers, combiners and reducers
    #[arg(long, value_name = "NAME=VALUE")]
    #[arg(value_parser = OsStringValueParser::new().try_map(assignment))]
    env: Vec<(OsString, OsString)>,

    /// Exit codes besides 0 that mean success, such as 1 for grep
    ///
    /// A command runs under bash. Every member of every pipeline in it must exit 0 or with one of
    /// these codes, unless it is last in its pipeline and `if`, `while`, `&&`, `||` or `!` tests it.
    /// A member whose reader stops early may also die of SIGPIPE.
    #[arg(long, value_name = "CODES", value_delimiter = ',')]
    ok_exit: Vec<u8>,
}

impl CommandFlags {
    /// The settings that the flags describe.
    pub fn settings(&self) -> CommandSettings {
        let (env, ok_exit) = (self.env.clone(), self.ok_exit.clone());
        CommandSettings { env, ok_exit, ..CommandSettings::default() }
    }
}

fn assignment(text: OsString) -> Result<(OsString, OsString), &'static str> {
    match text.as_bytes().split_once_str("=") {
        Some((name, value)) if !name.is_empty() => {
            Ok((OsStr::from_bytes(name).to_owned(), OsStr::from_bytes(value).to_owned()))
        }
        _ => Err("expected NAME=VALUE"),
    }
}
