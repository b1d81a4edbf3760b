//! The account of a command that failed.

use std::fmt;

use serde::{Deserialize, Serialize};
use signal_hook::low_level::signal_name;

use super::{CommandLine, Invocation, Launch, Role, advice};
use crate::job::{Escaped, Secrets};

/// A user's command failed. Find it with [`anyhow::Error::downcast_ref`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub struct Failure {
    /// The part that the command played.
    pub role: Role,
    /// The command.
    pub command: CommandLine,
    /// What went wrong.
    pub ending: Ending,
    /// Which member of a pipeline it went wrong in.
    pub member: Option<Member>,
    /// The last lines of stderr, as written. Escape them before showing them.
    pub stderr: Vec<String>,
    /// The likely cause and its remedy.
    pub advice: Option<String>,
}

/// How a command failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// The system refused to run it, for this reason.
    NotStarted(String),
    /// It exited with a status that does not mean success.
    Exit(u8),
    /// This signal killed it.
    Signal(i32),
    /// It exited, but these programs of its own did not.
    LeftBehind(Vec<String>),
}

/// A place in a pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// Counted from 1.
    pub position: usize,
    /// The length of the pipeline.
    pub of: usize,
}

impl Ending {
    /// A shell reports a death by signal as 128 plus the signal.
    pub(super) fn from_code(code: u8, command: &CommandLine) -> Self {
        let signal = i32::from(code) - 128;
        match command {
            CommandLine::Shell(_) if signal_name(signal).is_some() => Self::Signal(signal),
            _ => Self::Exit(code),
        }
    }
}

impl Failure {
    pub(super) fn new(
        invocation: &Invocation,
        launch: &Launch,
        ending: Ending,
        member: Option<Member>,
        stderr: Vec<String>,
    ) -> Self {
        let (role, command) = (invocation.role, invocation.command.clone());
        let member = member.filter(|member| member.of > 1);
        let failure = Self { role, command, ending, member, stderr, advice: None };
        let (advice, secrets) = (advice::on(&failure, launch), Secrets::of(&launch.settings));
        let command = match failure.command {
            CommandLine::Shell(text) => CommandLine::Shell(secrets.conceal_word(text)),
            CommandLine::Argv(words) => CommandLine::Argv(
                words.into_iter().map(|word| secrets.conceal_word(word)).collect(),
            ),
        };
        Self { advice, command, ..failure }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} `{}` {}", self.role, Escaped(&self.command.to_string()), self.ending)?;
        if let Some(Member { position, of }) = self.member {
            write!(f, " in member {position} of a pipeline of {of}")?;
        }
        for line in &self.stderr {
            write!(f, "\n  stderr: {}", Escaped(line))?;
        }
        self.advice.iter().try_for_each(|advice| write!(f, "\n  hint: {}", Escaped(advice)))
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotStarted(reason) => write!(f, "could not be started: {}", Escaped(reason)),
            Self::Exit(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => {
                let name = signal_name(*signal).unwrap_or("a signal");
                write!(f, "was killed by {name} (status {})", 128 + signal)
            }
            Self::LeftBehind(names) if names.is_empty() => {
                f.write_str("exited but left a process running")
            }
            Self::LeftBehind(names) => {
                write!(f, "exited but left {} running", Escaped(&names.join(", ")))
            }
        }
    }
}
