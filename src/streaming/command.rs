//! Running a Streaming command: with no shell, and with Hadoop's variables.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use anyhow::{Context as _, Result, ensure};
use regex::{Captures, Regex};
use rustix::fs::{Access, access};

use super::output::Collector;
use super::paths::uri;
use super::pipe::{Stdin, Stdout};
use super::words;
use crate::format::properties::Properties;
use crate::job::{BadData, Counter, Usage};
use crate::program::Context;
use crate::program::process::{self, CommandLine, Invocation, Role};
use crate::storage::Location;

const MAX_COUNTERS: &str = "mapreduce.job.counters.max";

/// A mapper, combiner or reducer that is a program.
#[derive(Clone, Debug)]
pub struct Command {
    words: Vec<String>,
    role: Role,
    /// What it reads.
    pub stdin: Stdin,
    /// What it prints.
    pub stdout: Stdout,
    /// Those of its kind of task, which may refer to the worker's as `$NAME`.
    task_variables: Vec<(String, String)>,
    max_counters: usize,
}

impl Command {
    /// The command line `text` in a role.
    pub fn new(
        properties: &Properties,
        text: &str,
        role: Role,
        stdin: Stdin,
        stdout: Stdout,
    ) -> Result<Self> {
        let words = words::split(text);
        ensure!(!words.is_empty(), Usage(format!("the {role} is an empty command")));
        let task_variables =
            task_variables(properties, if role == Role::Reducer { "reduce" } else { "map" });
        let max_counters = properties.number(MAX_COUNTERS, 1..)?.unwrap_or(120);
        Ok(Self { words, role, stdin, stdout, task_variables, max_counters })
    }

    /// Runs it once. `feed` writes its input.
    pub fn run(
        &self,
        context: &Context,
        feed: impl FnOnce(&mut dyn Write) -> Result<()> + Send,
        collector: &mut Collector,
    ) -> Result<()> {
        let scratch = context.sorter.folder.path();
        let temporary = tempfile::tempdir_in(std::path::absolute(scratch)?)
            .with_context(|| format!("cannot make a folder in {scratch:?}"))?;
        let invocation = Invocation {
            command: CommandLine::Argv(self.argv(context.launch.folder.as_deref())),
            role: self.role,
            variables: self.variables(context, temporary.path()),
        };
        process::run(&invocation, &context.launch, feed, |stdout| {
            let name = format!("the {}'s output", self.role);
            self.stdout.read(stdout, &name, |key, value| collector.collect(key, value))
        })?;
        let counters = context.monitor().counters();
        let own = counters.iter().filter(|(group, ..)| !Counter::GROUPS.contains(group)).count();
        ensure!(
            own <= self.max_counters,
            BadData(format!(
                "the {} set {own} counters, but {MAX_COUNTERS} is {}",
                self.role, self.max_counters
            ))
        );
        Ok(())
    }

    fn argv(&self, working_folder: Option<&Path>) -> Vec<OsString> {
        let mut argv: Vec<OsString> = self.words.iter().map(Into::into).collect();
        let shipped = working_folder.map(|folder| folder.join(&argv[0])).filter(|it| it.is_file());
        if let Some(program) = shipped.or_else(|| on_path(&self.words[0])) {
            let needs_shell = is_bare_script(&program);
            argv[0] = program.into();
            argv.splice(..0, needs_shell.then(|| "/bin/sh".into()));
        }
        argv
    }

    /// The job's properties and `-cmdenv` are the launch's, and win over all of these.
    fn variables(&self, context: &Context, temporary: &Path) -> Vec<(OsString, OsString)> {
        let of_task = self.task_variables.iter().map(|(name, it)| (name.into(), expand(it).into()));
        let of_attempt = context.launch.variables.iter().cloned().chain(context.variables());
        let as_uris = of_attempt.map(|(name, value)| {
            let is_path = ["_output_dir", "_input_file"]
                .iter()
                .any(|end| name.to_string_lossy().ends_with(end));
            (name, if is_path { uri(&Location::parse(&value)) } else { value })
        });
        let all = of_task.chain([("TMPDIR".into(), temporary.into())]).chain(as_uris);
        let given = &context.launch.settings.env;
        all.filter(|(name, _)| given.iter().all(|(other, _)| other != name)).collect()
    }
}

/// The program that a shell would run for `name`.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH").filter(|_| !name.contains('/'))?;
    let is_program = |path: &PathBuf| {
        fs::metadata(path).is_ok_and(|it| it.is_file()) && access(path, Access::EXEC_OK).is_ok()
    };
    let found = env::split_paths(&folders).map(|folder| folder.join(name)).find(is_program)?;
    std::path::absolute(found).ok()
}

/// Whether the kernel would not know how to run a file, which Java then gives to `sh`.
fn is_bare_script(program: &Path) -> bool {
    let mut head = Vec::new();
    File::open(program).and_then(|file| file.take(4).read_to_end(&mut head)).is_ok()
        && !head.starts_with(b"#!")
        && head != b"\x7fELF"
}

/// The variables that `mapreduce.map.env` lists, and those set as `mapreduce.map.env.NAME`.
fn task_variables(properties: &Properties, side: &str) -> Vec<(String, String)> {
    let name = format!("mapreduce.{side}.env");
    let list = properties.word(&name).or(properties.word("mapred.child.env")).unwrap_or_default();
    let listed = list.split(',').filter_map(|item| item.trim().split_once('='));
    let single = properties.all().iter().filter_map(|(property, value)| {
        Some((property.strip_prefix(&name)?.strip_prefix('.')?, value.as_str()))
    });
    listed.chain(single).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn expand(value: &str) -> String {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$([A-Za-z_][A-Za-z0-9_]*)").expect("the pattern is valid"));
    let referent = |found: &Captures| match &found[1] {
        "PWD" => ".".to_owned(),
        name => env::var(name).unwrap_or_default(),
    };
    REFERENCE.replace_all(value, referent).into_owned()
}
