//! A job as commands of the stages: all of it for `--dry-run`, and one task for a replay.
//!
//! A flag means the same in every tool that has it, so each stage gets those of the job's flags
//! that it knows.

mod dry_run;
mod replay;

use std::ffi::{OsStr, OsString};
use std::path::{self, Path};

use bstr::ByteSlice;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, CommandFactory};

pub(super) use dry_run::plan_in_comments;

use super::{SplitFlags, map, spill, split};
use crate::driver::{Shipped, Submission};
use crate::job::{Program, Secrets, sounds_secret};
use crate::program::Pipeline;

/// Flags that name inputs, which a stage that is given splits refuses.
const NAMING: [&str; 3] = ["inputs-from", "left", "right"];

/// What is needed to spell a job in stages.
#[derive(Clone, Debug)]
pub(super) struct Script {
    /// `None` if the job is not `mr-run`'s, and has code that no stage has.
    inputs: Option<Vec<OsString>>,
    flags: Vec<Flag>,
    /// The shipped files that tasks know by another name than the user does.
    renamed: Vec<Shipped>,
    has_pipes: bool,
    secrets: Secrets,
    /// Whether no value of `--env` is spelt out. Those that sound secret never are.
    hides_variables: bool,
}

#[derive(Clone, Debug)]
struct Flag {
    name: String,
    value: Option<OsString>,
}

impl Flag {
    fn new(name: &str, value: impl Into<OsString>) -> Self {
        Self { name: name.to_owned(), value: Some(value.into()) }
    }
}

impl Script {
    /// For a job of any program. Only its commands can be replayed.
    pub fn of_commands(submission: &Submission) -> Self {
        let commands = &submission.job.commands;
        let variables = commands
            .env
            .iter()
            .map(|(name, value)| Flag::new("env", [&**name, value].join(OsStr::new("="))));
        let codes = commands.ok_exit.iter().map(|code| Flag::new("ok-exit", code.to_string()));
        let is_renamed =
            |file: &&Shipped| file.name != file.source && file.name.iter().count() == 1;
        Self {
            inputs: None,
            flags: variables.chain(codes).collect(),
            renamed: submission.files.iter().filter(is_renamed).cloned().collect(),
            has_pipes: !submission.plan.pipes.is_empty(),
            secrets: Secrets::of(commands),
            hides_variables: false,
        }
    }

    /// For a job of `mr-run`, which is `command` and was `given` these arguments.
    pub fn of_arguments(
        command: &Command,
        given: &ArgMatches,
        submission: &Submission,
        pipeline: &Pipeline,
    ) -> Self {
        let (mut inputs, mut flags) = (Vec::new(), Vec::new());
        for argument in command.get_arguments() {
            let id = argument.get_id().as_str();
            if given.value_source(id) != Some(ValueSource::CommandLine) {
                continue;
            }
            let values = given.get_raw(id).into_iter().flatten();
            match argument.get_long() {
                None => inputs.extend(values.map(OsStr::to_owned)),
                // Scripts place the output themselves.
                Some("output" | "overwrite") => {}
                Some(name @ "cuts") => {
                    flags.extend(values.map(|path| Flag::new(name, absolute(path))))
                }
                Some(name) if argument.get_action().takes_values() => {
                    flags.extend(values.map(|value| Flag::new(name, value)));
                }
                Some(name) => flags.push(Flag { name: name.to_owned(), value: None }),
            }
        }
        let mut script = Self { inputs: Some(inputs), flags, ..Self::of_commands(submission) };
        // The stages do not assume what mr-run does.
        if let Some(Program::Builtin(reducer)) = &submission.job.logic.reducer
            && pipeline.layout.summary.is_some()
        {
            script.assume("combiner", reducer);
        }
        if !script.has("lines-per-split") {
            script.assume("split-size", "auto");
        }
        script
    }

    fn has(&self, name: &str) -> bool {
        self.flags.iter().any(|flag| flag.name == name)
    }

    fn assume(&mut self, name: &str, value: impl Into<OsString>) {
        if !self.has(name) {
            self.flags.push(Flag::new(name, value));
        }
    }

    /// A command of the stage `A`, with its `own` arguments and the flags that it knows, `except` some.
    fn stage<A: CommandFactory>(&self, own: &str, except: &[&str]) -> String {
        let command = A::command();
        let known = |name: &str| command.get_arguments().find(|it| it.get_long() == Some(name));
        let mut words = Vec::new();
        if !self.renamed.is_empty()
            && ["mapper", "reducer"].into_iter().any(|it| known(it).is_some())
        {
            words.push(r#"env -C "$task""#.to_owned());
        }
        words.push(command.get_name().to_owned());
        for Flag { name, value } in self.flags.iter().filter(|flag| !except.contains(&&*flag.name))
        {
            let Some(argument) = known(name) else { continue };
            words.push(match (value, argument.get_short()) {
                (None, _) => format!("--{name}"),
                (Some(value), _) if name == "env" => format!("--env {}", self.assignment(value)),
                (Some(value), _) if starts_with_dash(value) => format!("--{name}={}", quote(value)),
                (Some(value), Some(short)) => format!("-{short} {}", quote(value)),
                (Some(value), None) => format!("--{name} {}", quote(value)),
            });
        }
        words.extend(Some(own.to_owned()).filter(|own| !own.is_empty()));
        words.join(" ")
    }

    /// As [`stage`](Self::stage), for one that is given splits.
    fn stage_of_splits<A: CommandFactory>(&self, own: &str) -> String {
        let dividing = SplitFlags::augment_args(Command::default());
        let dividing = dividing.get_arguments().filter_map(|argument| argument.get_long());
        self.stage::<A>(own, &Vec::from_iter(dividing.chain(NAMING)))
    }

    fn split(&self) -> String {
        self.stage::<split::Args>(&self.input_words(), &[])
    }

    /// Commands that print all that the mapper emits.
    fn map_all(&self) -> Vec<String> {
        match self.has_pipes {
            true => vec![self.stage::<map::Args>(&self.input_flag(), &[])],
            false => vec![self.split(), self.stage_of_splits::<map::Args>("")],
        }
    }

    /// Commands that spill all of it to `folder`, and print the paths.
    fn spill_all(&self, folder: &str) -> Vec<String> {
        match self.has_pipes {
            true => {
                vec![self.stage::<spill::Args>(&format!("-d {folder} {}", self.input_flag()), &[])]
            }
            false => {
                vec![
                    self.split(),
                    self.stage_of_splits::<spill::Args>(&format!("--splits - -d {folder}")),
                ]
            }
        }
    }

    fn input_words(&self) -> String {
        let word = |input: &OsString| match starts_with_dash(input) && input != "-" {
            true => quote(Path::new(".").join(input)),
            false => quote(input),
        };
        Vec::from_iter(self.inputs.iter().flatten().map(word)).join(" ")
    }

    fn input_flag(&self) -> String {
        match self.input_words() {
            words if !words.is_empty() => format!("--input {words}"),
            _ if NAMING.iter().any(|name| self.has(name)) => String::new(),
            _ => "--input -".to_owned(),
        }
    }

    /// Commands that make `$task` like this folder, with the shipped files in it, if there is a need.
    fn furnish(&self, make_folder: &str) -> Vec<String> {
        let links = self.renamed.iter().map(|Shipped { source, name }| {
            format!(r#"ln -sfn {} "$task"/{}"#, quote(absolute(source)), quote(name))
        });
        let start = [format!("task=$({make_folder})"), r#"ln -s "$PWD"/* "$task""#.to_owned()];
        if self.renamed.is_empty() { Vec::new() } else { start.into_iter().chain(links).collect() }
    }

    /// `NAME=VALUE`, or `NAME="$NAME"` if the value is not to be shown.
    fn assignment(&self, text: &OsStr) -> String {
        let name = text.as_encoded_bytes().split_str("=").next().unwrap_or_default();
        if !(self.hides_variables || sounds_secret(name)) {
            return quote(text);
        }
        let name = name.to_str_lossy();
        match name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_') {
            true => format!(r#"{name}="${name}""#),
            false => format!(r#"{0}="$(printenv -- {0})""#, quote(&*name)),
        }
    }
}

fn starts_with_dash(text: &OsStr) -> bool {
    text.as_encoded_bytes().starts_with(b"-")
}

fn absolute(path: impl AsRef<Path>) -> OsString {
    path::absolute(&path).unwrap_or_else(|_| path.as_ref().into()).into()
}

/// One word for bash, on one line, with nothing in it that a terminal would obey.
fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref();
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"+,-./:=@_".contains(&byte);
    match word.to_str().filter(|text| !text.contains(char::is_control)) {
        Some(text) if !text.is_empty() && text.bytes().all(is_plain) => text.to_owned(),
        Some(text) => format!("'{}'", text.replace('\'', r"'\''")),
        None => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}
