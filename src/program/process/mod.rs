//! Runs a user's command as a filter, and decides whether it succeeded.
//!
//! Three threads share the work. One writes the command's input, the caller's reads its output,
//! and a supervisor reads its stderr and waits for it. The first error on any of them ends all three.

mod advice;
mod census;
mod failure;
mod group;
mod log;
mod lull;
mod pipe;
mod stderr;
mod supervisor;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::fmt;
use std::io::{self, BufWriter, Read, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;

use anyhow::{Error, Result, anyhow};
use serde::{Deserialize, Serialize};

pub use failure::{Ending, Failure, Member};
pub use log::{Log, MAX_LOG_BYTES};

use crate::job::{CommandSettings, Monitor};
use lull::Lull;
use pipe::{Input, Output};
use supervisor::Supervisor;

const INPUT_BUFFER: usize = 128 << 10;

/// What to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CommandLine {
    /// Text for bash. Every member of every pipeline in it must succeed.
    Shell(OsString),
    /// A program and its arguments, with no shell between.
    Argv(Vec<OsString>),
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell(text) => text.display().fmt(f),
            Self::Argv(words) => {
                let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
                let quoter = shlex::Quoter::new().allow_nul(true);
                f.write_str(&quoter.join(words.iter().map(|word| &**word)).or(Err(fmt::Error))?)
            }
        }
    }
}

/// The part that a command plays in its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// Runs once for each split.
    Mapper,
    /// Runs on sorted map output, any number of times.
    Combiner,
    /// Runs once for each partition.
    Reducer,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mapper => "mapper",
            Self::Combiner => "combiner",
            Self::Reducer => "reducer",
        })
    }
}

/// One run of a command.
#[derive(Clone, Debug)]
pub struct Invocation {
    /// What to run.
    pub command: CommandLine,
    /// What it is called in messages.
    pub role: Role,
    /// Variables of this run alone, such as the split's file. They override all others.
    pub variables: Vec<(OsString, OsString)>,
}

/// What all the commands of one attempt have in common.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The working folder; `None` is this process's.
    pub folder: Option<PathBuf>,
    /// The user's settings. Their variables override the attempt's.
    pub settings: CommandSettings,
    /// Variables of the attempt, such as its id.
    pub variables: Vec<(OsString, OsString)>,
    /// Gets progress, counters and status, and can cancel the command.
    pub monitor: Arc<Monitor>,
    /// Gets the rest of stderr.
    pub log: Arc<Log>,
}

impl Launch {
    /// Runs commands in this process's folder, and passes their stderr on to its own.
    pub fn new(settings: CommandSettings, monitor: Arc<Monitor>) -> Self {
        Self {
            folder: None,
            settings,
            variables: Vec::new(),
            monitor,
            log: Arc::new(Log::stderr()),
        }
    }

    fn success_codes(&self) -> impl Iterator<Item = u8> {
        [0].into_iter().chain(self.settings.ok_exit.iter().copied())
    }
}

/// Runs a command to its end. `feed` writes its input, on another thread, through a buffer;
/// `drain` reads its output.
///
/// If the command stops reading, the rest of what `feed` writes is dropped, so that the input is
/// still checked to its end. `drain` sees the end of the output only once the command has succeeded.
/// A command that fails gives a [`Failure`]. None of its processes outlives the call.
pub fn run(
    invocation: &Invocation,
    launch: &Launch,
    feed: impl FnOnce(&mut dyn Write) -> Result<()> + Send,
    drain: impl FnOnce(&mut (dyn Read + Send)) -> Result<()>,
) -> Result<()> {
    launch.monitor.tick()?;
    let (supervisor, stdin, stdout) = Supervisor::start(invocation, launch)?;
    let outcome = Outcome::default();
    thread::scope(|scope| {
        scope.spawn(|| {
            outcome.record(|| supervisor.watch(&stdout, &outcome));
            outcome.ended.get_or_init(|| ());
        });
        scope.spawn(|| {
            let input = Input::new(stdin, &launch.monitor, &outcome);
            let mut input = BufWriter::with_capacity(INPUT_BUFFER, input);
            outcome.record(|| feed(&mut input).and_then(|()| Ok(input.flush()?)));
            outcome.lull.begin();
            if outcome.has_failed() {
                // The command must not mistake a part of its input for the whole.
                outcome.ended.wait();
            }
        });
        let mut output = Output::new(&stdout, &launch.monitor, &outcome);
        outcome.record(|| {
            drain(&mut output)?;
            io::copy(&mut output, &mut io::sink())?;
            Ok(())
        });
    });
    outcome.error.into_inner().map_or(Ok(()), Err)
}

/// What the three threads know of each other.
#[derive(Default)]
struct Outcome {
    /// The first error; later ones follow from it.
    error: OnceLock<Error>,
    /// Set once the command's processes are gone.
    ended: OnceLock<()>,
    /// Bytes of output read so far.
    printed: AtomicU64,
    lull: Lull,
}

impl Outcome {
    fn record(&self, work: impl FnOnce() -> Result<()>) {
        // A panic must end the command too, or the other threads would wait for ever.
        let result = panic::catch_unwind(AssertUnwindSafe(work));
        if let Err(error) = result.unwrap_or_else(|_| Err(anyhow!("a thread panicked"))) {
            self.error.get_or_init(|| error);
        }
    }

    fn has_failed(&self) -> bool {
        self.error.get().is_some()
    }

    fn bytes_printed(&self) -> u64 {
        self.printed.load(Relaxed)
    }

    fn has_ended(&self) -> bool {
        self.ended.get().is_some()
    }
}

/// The process to start, without its pipes.
fn command(invocation: &Invocation, launch: &Launch) -> Command {
    let mut command = match &invocation.command {
        CommandLine::Shell(text) => {
            // On the user's first line, so that bash's line numbers are the user's.
            let mut script = OsString::from(r#"eval "$MRKIT_CHECKS"; "#);
            script.push(text);
            let mut bash = Command::new("bash");
            // Under sshd, even `bash -c` reads ~/.bashrc, which may print.
            bash.args(["--norc", "-c"]).arg(script).arg("bash");
            bash.args(launch.success_codes().map(|code| code.to_string()));
            bash.env("MRKIT_CHECKS", include_str!("checks.bash"));
            bash
        }
        CommandLine::Argv(words) => {
            let mut program = Command::new(words.first().cloned().unwrap_or_default());
            program.args(words.iter().skip(1));
            program
        }
    };
    let variables = [&launch.variables, &launch.settings.env, &invocation.variables];
    command.envs(variables.into_iter().flatten().map(|(name, value)| (name, value)));
    if let Some(folder) = &launch.folder {
        command.current_dir(folder);
    }
    command
}
