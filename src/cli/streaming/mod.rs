//! `mr-streaming`

mod args;
mod log;
mod spelling;

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Error, Result, anyhow};
use clap::{CommandFactory, Parser};

pub use args::Args;

use self::args::{Conversion, FRAMEWORK, GenericFlags};
use self::log::Log;
use super::{Stdin, Stdout, exit};
use crate::format::properties::Properties;
use crate::job::Usage;
use crate::storage::Access;
use crate::streaming::{self, NotSubmitted, Request, Streaming};

/// Holds options that come before those of the command line.
const OPTIONS_VARIABLE: &str = "MRKIT_STREAMING_OPTS";
const SOURCE: &str = "streaming.StreamJob";

/// Runs the tool, which has Hadoop's exit statuses.
pub fn main() -> ExitCode {
    let status =
        |error: &Error| if error.is::<NotSubmitted>() && !error.is::<Usage>() { 5 } else { 1 };
    exit::conclude(&Streaming, Args::command().get_name(), run, status)
}

fn run() -> Result<()> {
    let mut command = Args::command();
    command.build();
    let text = |word: OsString| word.into_string().map_err(|word| anyhow!("{word:?} is not UTF-8"));
    let mut words = env::args_os().skip(1).map(text).collect::<Result<Vec<_>>>()?;
    words.drain(..usize::from(words.first().is_some_and(|word| word == "streamjob")));
    let given = spelling::options(&command, words)?;

    let mut standing = Vec::new();
    if given.first().is_none_or(|first| command.find_subcommand(first).is_none()) {
        let words = shlex::split(&text(env::var_os(OPTIONS_VARIABLE).unwrap_or_default())?);
        let words = words.context("a quote is not closed");
        standing =
            words.and_then(|it| spelling::options(&command, it)).context(OPTIONS_VARIABLE)?;
    }
    let args = parse(&[&standing, &given])?;
    match &args.conversion {
        Some(Conversion::Dumptb { generic, pattern }) => {
            streaming::dump_typed_bytes(for_conversion(generic)?, pattern, &mut Stdout)
        }
        Some(Conversion::Loadtb { generic, path }) => {
            streaming::load_typed_bytes(&for_conversion(generic)?, path, Stdin)
        }
        None => {
            let mut properties = args.properties()?;
            let own = spelling::own_properties(&command, &mut properties)?;
            run_job(&parse(&[&standing, &own, &given])?, properties)
        }
    }
}

fn parse(parts: &[&Vec<String>]) -> Result<Args> {
    let words = parts.iter().copied().flatten().map(String::as_str);
    Args::try_parse_from(["mr-streaming"].into_iter().chain(words)).map_err(|error| {
        if !error.use_stderr() {
            error.exit();
        }
        Usage(error.to_string().trim_start_matches("error: ").trim_end().to_owned()).into()
    })
}

fn for_conversion(generic: &GenericFlags) -> Result<Properties> {
    let mut properties = generic.properties(None)?;
    Access::configure(&mut properties)?;
    properties.expanded()
}

fn run_job(args: &Args, mut properties: Properties) -> Result<()> {
    Access::configure(&mut properties)?;
    let is_on_yarn = properties.word(FRAMEWORK) == Some("yarn");
    let flags = if is_on_yarn { &args.run.preferring_yarn() } else { &args.run };
    let options = args.options();
    let output = options.output.replace(char::is_control, " ");
    let request = Request::new(properties, options)?;
    request.warnings.iter().for_each(|warning| log::line("WARN", SOURCE, warning));
    let runner = flags.runner_over(request.settings()?)?;
    let submission = request.submission(args.overwrite)?;
    log::line(
        "INFO",
        "mapreduce.JobSubmitter",
        &format!("number of splits:{}", submission.plan.splits.len()),
    );

    let (has_reduces, mut log) = (submission.job.logic.reducers > 0, Log::default());
    let result = runner.run_observed(submission, &Streaming, &mut log);
    if !log.is_running {
        return result.map(drop).context(NotSubmitted);
    }
    log.end(result.is_ok(), has_reduces);
    let counters = result.inspect_err(|_| log::line("ERROR", SOURCE, "Job not successful!"))?;
    log::info(&streaming::counter_block(&counters, has_reduces));
    log::line("INFO", SOURCE, &format!("Output directory: {output}"));
    Ok(())
}
