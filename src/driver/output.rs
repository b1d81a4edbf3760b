//! The job's output as the driver sees it: stdout or a folder.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::printer::Printer;
use super::services::stays_inside;
use crate::input::Split;
use crate::job::{AttemptId, Counter, JobId, TaskKind};
use crate::storage::{
    DISCARDED, Destination, Draft, Kind, LocalDestination, Location, Receipt, SUCCESS, Status,
    TEMPORARY, Volume,
};
use crate::worker::{Product, Proof};

/// An output folder, and how it is written.
#[derive(Clone, Debug)]
pub struct OutputFolder {
    /// Where it is.
    pub location: Location,
    /// Whether an earlier job's output there is replaced.
    pub overwrite: bool,
    /// Whether `_SUCCESS` is written.
    pub mark_success: bool,
    /// Whether a task that wrote no record leaves no part.
    pub lazy: bool,
}

impl OutputFolder {
    /// A folder that must not exist, and gets every part and `_SUCCESS`.
    pub fn new(location: Location) -> Self {
        Self { location, overwrite: false, mark_success: true, lazy: false }
    }

    /// Refuses a folder that may not be written. `resume` is whether the user asked for that, and
    /// `ours` whether an unfinished job is known to have been writing here.
    pub(super) fn check(&self, splits: &[Split], resume: bool, ours: bool) -> Result<()> {
        let (location, store) = (&self.location, self.location.store()?);
        match store.status(location.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            found => {
                let kind = found.with_context(|| format!("cannot use the output {location}"))?.kind;
                ensure!(
                    kind == Kind::Folder,
                    "the output {location} already exists, and is not a folder"
                );
            }
        }
        let folder = store.canonical(location.path())?;
        let files =
            splits.chunk_by(|a, b| a.location == b.location).map(|splits| &splits[0].location);
        let volume = location.volume.canonical()?;
        for input in files.filter(|input| input.volume.canonical().is_ok_and(|it| it == volume)) {
            let inside = store.canonical(input.path()).is_ok_and(|path| path.starts_with(&folder));
            ensure!(
                !inside,
                "the output {location} holds the input {input}; choose another folder"
            );
        }

        let entries =
            store.list(location.path()).with_context(|| format!("cannot list {location}"))?;
        let entries: BTreeMap<_, _> =
            entries.into_iter().map(|(name, found)| (name, found.ok())).collect();
        let finished = entries.get(OsStr::new(SUCCESS)).copied().flatten();
        let only_drafts = entries.keys().all(|name| name == TEMPORARY || name == DISCARDED);
        let resumable = finished.is_none() && (ours || only_drafts);
        if !(self.overwrite || resume && resumable) {
            let remedy = match resumable && !entries.is_empty() {
                true => {
                    "it holds an unfinished job, which --resume continues and --overwrite replaces"
                }
                false => "choose another, or replace an earlier job's output with --overwrite",
            };
            bail!("the output {location} already exists; {remedy}");
        }
        match entries.iter().find(|(name, found)| !is_from_a_job(name, **found, finished)) {
            Some((name, _)) => bail!(
                "the output {location} holds {name:?}, which no job wrote; only an empty folder or \
                 an earlier job's output is replaced"
            ),
            None => Ok(()),
        }
    }
}

/// A side file may have any name, but it is older than its job's `_SUCCESS`.
fn is_from_a_job(name: &OsStr, found: Option<Status>, finished: Option<Status>) -> bool {
    let name = name.to_string_lossy();
    let name = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc")).unwrap_or(&name);
    let times = found.and_then(|file| file.written).zip(finished.and_then(|mark| mark.written));
    let older = times.is_some_and(|(file, mark)| file <= mark);
    is_part(name.as_ref()) || [SUCCESS, TEMPORARY, DISCARDED].contains(&name) || older
}

/// Whether `name` is like `part-00000`, or Hadoop's `part-r-00000`, with any suffix.
fn is_part(name: &OsStr) -> bool {
    let number = name.to_str().and_then(|name| name.strip_prefix("part-"));
    let number = number.map(|rest| rest.trim_start_matches(['m', 'r', '-']));
    number.and_then(|rest| rest.get(..5)).is_some_and(|digits| digits.parse::<u32>().is_ok())
}

/// Where the attempts' output goes.
pub(super) enum Output {
    Stdout(Arc<Printer>),
    Folder(OutputFolder, Arc<dyn Destination>),
}

impl Output {
    /// Starts a file. An `eager` one may be printed before its attempt commits.
    pub fn create(
        &self,
        attempt: AttemptId,
        name: OsString,
        eager: bool,
    ) -> Result<Box<dyn Draft>> {
        match self {
            Self::Stdout(printer) => Ok(printer.create(attempt, name, eager)),
            Self::Folder(_, destination) => destination.create(attempt, name),
        }
    }

    /// Drops what an attempt wrote. Returns `false` if some of it has been printed.
    pub fn discard(&self, attempt: AttemptId) -> bool {
        match self {
            Self::Stdout(printer) => printer.discard(attempt),
            Self::Folder(_, destination) => {
                destination.discard(attempt);
                true
            }
        }
    }

    pub fn prints(&self) -> bool {
        matches!(self, Self::Stdout(_))
    }

    /// Whether several tasks can write one part.
    pub fn joins_pieces(&self) -> bool {
        match self {
            Self::Stdout(_) => true,
            Self::Folder(folder, destination) => destination.joins_drafts() && !folder.lazy,
        }
    }

    pub fn destination(&self) -> Option<&dyn Destination> {
        match self {
            Self::Stdout(_) => None,
            Self::Folder(_, destination) => Some(&**destination),
        }
    }

    pub fn location(&self) -> Option<&Location> {
        match self {
            Self::Stdout(_) => None,
            Self::Folder(folder, _) => Some(&folder.location),
        }
    }

    /// Writes a file that only a worker that shares the folder can read.
    pub fn write_proof(&self, job: JobId) -> Result<Option<Proof>> {
        let Some(folder) = self.location().filter(|location| location.volume == Volume::Local)
        else {
            return Ok(None);
        };
        let text = format!("{:016x}", RandomState::new().hash_one(job));
        let path = LocalDestination::new(folder.path(), job).drafts().join(format!("proof-{text}"));
        fs::write(&path, &text).with_context(|| format!("cannot write {path:?}"))?;
        Ok(Some(Proof { path: path.into(), text }))
    }

    /// Makes the winners' files, given in task order, the folder's.
    pub fn commit<'a>(
        &self,
        winners: impl Iterator<Item = (AttemptId, &'a Product)>,
    ) -> Result<()> {
        let Self::Folder(folder, destination) = self else { return Ok(()) };
        let mut files = BTreeMap::<&OsString, Vec<Receipt>>::new();
        for (attempt, product) in winners {
            let records = product.counters.get(match attempt.task.kind {
                TaskKind::Map => Counter::MapOutputRecords,
                TaskKind::Reduce => Counter::ReduceOutputRecords,
            });
            let parts = product.parts.iter().filter(|_| !folder.lazy || records > 0);
            parts.for_each(|part| files.entry(&part.name).or_default().push(part.clone()));
            for file in &product.side_files {
                let name = &file.name;
                let reserved = is_part(name)
                    || [SUCCESS, TEMPORARY].iter().any(|own| Path::new(name).starts_with(own));
                ensure!(
                    !reserved,
                    "{attempt} wrote the side file {name:?}, a name that the job needs"
                );
                if let Some(other) = files.insert(name, vec![file.clone()]) {
                    bail!("both {} and {attempt} wrote the side file {name:?}", other[0].attempt);
                }
            }
        }
        ensure!(files.keys().all(|name| stays_inside(name)), "a task wrote outside the output");
        destination.commit(&files.into_values().collect::<Vec<_>>(), folder.mark_success)
    }
}
