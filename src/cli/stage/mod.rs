//! What the stages share. Each runs one attempt of one task, with no scheduler around it.

mod source;
mod target;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{IsTerminal, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use tempfile::TempDir;

pub use source::Source;
pub use target::Target;

use super::{CommandFlags, ResourceFlags, Stdin, Stdout, interrupt};
use crate::job::{
    self, AttemptId, InputFormat, Job, JobId, Logic, Shape, SortSettings, TaskId, TaskKind, Usage,
};
use crate::program::Pipeline;
use crate::program::process::Launch;
use crate::sort::{Run, RunFolder, RunSet};
use crate::task::Attempt;
use crate::worker::SIDE_FILE_VARIABLES;

/// Many stages may run at once, so each takes no more than this unless it is told to.
const DEFAULT_MEMORY: usize = 256 << 20;

/// The files that a stage has open besides those that it merges.
const OTHER_FILES: usize = 24;

/// A stage's job, whose input is lines.
pub fn job(logic: Logic, sort: SortSettings, commands: &CommandFlags) -> Job {
    Job {
        id: JobId::generate(),
        name: "stage".to_owned(),
        input: InputFormat::default(),
        shape: Shape::default(),
        right_shape: None,
        logic,
        sort,
        commands: commands.settings(),
        output_codec: None,
        properties: BTreeMap::new(),
    }
}

/// The attempt that a stage makes. It writes its runs in `folder`, and an interrupt cancels it.
pub fn attempt(
    job: Job,
    pipeline: Pipeline,
    kind: TaskKind,
    resources: &ResourceFlags,
    folder: &Path,
) -> Result<Attempt> {
    let resources = resources.resources();
    // Unset, it would send a command's side files to the root folder.
    let variables = SIDE_FILE_VARIABLES.map(|name| (name.into(), ".".into())).into();
    Ok(Attempt {
        launch: Launch { variables, ..Launch::new(job.commands.clone(), interrupt::monitor()?) },
        job: Arc::new(job),
        pipeline: Arc::new(pipeline),
        id: AttemptId { task: TaskId { kind, number: 0 }, number: 0 },
        scratch: Arc::new(RunFolder::new(folder)),
        memory: resources.memory.unwrap_or_else(|| job::default_memory().min(DEFAULT_MEMORY)),
        threads: resources.slots.unwrap_or_else(job::default_slots),
        open_files: job::open_file_limit().saturating_sub(OTHER_FILES).max(2),
    })
}

/// A private folder within the first scratch folder. Dropping it removes it.
pub fn scratch(resources: &ResourceFlags) -> Result<TempDir> {
    let parent = resources.resources().scratch_folders().swap_remove(0);
    let folder = tempfile::Builder::new().prefix("mrkit-").tempdir_in(&parent);
    folder.with_context(|| format!("cannot use {parent:?} for scratch; -T names another folder"))
}

/// The paths that were given as arguments, or else those on standard input: at least one.
pub fn paths(arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    if !arguments.is_empty() && arguments != ["-"] {
        return Ok(arguments);
    }
    ensure!(
        !std::io::stdin().is_terminal(),
        Usage("give paths, as arguments or on standard input".into())
    );
    let mut text = Vec::new();
    // Far more than any list of paths, yet records that were piped in by mistake end soon.
    Stdin
        .take(256 << 20)
        .read_to_end(&mut text)
        .context("cannot read paths from standard input")?;
    let lines = text.split_str("\n").filter(|line| !line.is_empty());
    let paths = Vec::from_iter(lines.map(|line| OsStr::from_bytes(line).to_owned()));
    ensure!(!paths.is_empty(), "no paths were given; did the stage before this one fail?");
    Ok(paths)
}

/// Opens the runs that [`paths`] names.
pub fn open_runs(arguments: Vec<OsString>) -> Result<RunSet> {
    RunSet::new(
        paths(arguments)?.iter().map(|path| Run::open(path.as_ref())).collect::<Result<_>>()?,
    )
}

/// Refuses a path that the next stage would read as two.
pub fn require_printable(path: &Path) -> Result<()> {
    let holds_line_feed = path.as_os_str().as_bytes().contains(&b'\n');
    ensure!(
        !holds_line_feed,
        Usage(format!("{path:?} holds a line feed, but stages pass paths as lines"))
    );
    Ok(())
}

/// Prints paths for the next stage. Call it only once all work has succeeded.
pub fn print_paths<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    let lines = paths.into_iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\n"]);
    Ok(Stdout.write_all(&bstr::concat(lines))?)
}

/// Leaves runs on disk, and prints their paths.
pub fn hand_over(runs: &[Run]) -> Result<()> {
    let printed = print_paths(runs.iter().map(Run::path));
    // A reader that leaves early is no failure.
    if printed.is_ok() || Stdout::reader_left() {
        runs.iter().for_each(Run::keep);
    }
    printed
}
