//! Finds an unfinished run of a job, and decides how much of it still holds.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::Serialize;

use super::journal::{Ledger, Won};
use super::{History, JobFolder, LogReader, Submitted};
use crate::input::Split;
use crate::job::{Job, JobId, Logic, TaskKind};
use crate::storage::{Destination, Stamp};
use crate::worker::{Shipment, content_hash, has_expired};

/// A named file of more bytes is known by its size and time, as inputs are.
const LARGEST_HASHED: u64 = 1 << 20;
const INPUT: &str = "the input";

/// A hash of each thing that a job's result depends on, under its name in messages.
pub(super) fn identity(
    job: &Job,
    splits: &[Split],
    shipment: Option<&Shipment>,
    named: &[PathBuf],
) -> Result<BTreeMap<String, String>> {
    let Job { input, shape, right_shape, logic, commands, output_codec, properties, .. } = job;
    let keys = Logic { mapper: None, combiner: None, reducer: None, ..logic.clone() };
    let formats = (input, shape, right_shape, output_codec);
    let settings = (formats, keys, &commands.ok_exit, &commands.reporter_prefix, properties);
    let ranges = splits.iter().map(|it| (&it.location, it.start, it.length, it.stamp, it.side));
    let program = fs::metadata("/proc/self/exe").ok().as_ref().map(Stamp::from);
    let mut identity = BTreeMap::from([
        (INPUT.to_owned(), hash(&Vec::from_iter(ranges))?),
        ("the mapper".to_owned(), hash(&logic.mapper)?),
        ("the combiner".to_owned(), hash(&logic.combiner)?),
        ("the reducer".to_owned(), hash(&logic.reducer)?),
        ("the settings".to_owned(), hash(&settings)?),
        ("--env".to_owned(), hash(&commands.env)?),
        ("this program".to_owned(), hash(&program)?),
    ]);
    for path in named {
        let describe = || match Stamp::from(&fs::metadata(path)?) {
            stamp if stamp.size > LARGEST_HASHED => hash(&stamp),
            // One that cannot be read here may be readable where the command runs, or not be used.
            stamp => File::open(path).and_then(content_hash).or_else(|_| hash(&stamp)),
        };
        identity
            .insert(format!("the file {path:?}"), describe().with_context(|| format!("{path:?}"))?);
    }
    for file in shipment.iter().flat_map(|shipment| &shipment.files) {
        if !named.iter().any(|path| path.strip_prefix(".").unwrap_or(path) == file.path) {
            identity.insert(format!("the file {:?}", file.path), file.hash.clone());
        }
    }
    Ok(identity)
}

fn hash(value: &impl Serialize) -> Result<String> {
    Ok(content_hash(&postcard::to_stdvec(value)?[..])?)
}

/// The unfinished jobs that a new one takes up or replaces.
#[derive(Default)]
pub(super) struct Earlier {
    /// The one that is resumed, and what its log says.
    pub resumed: Option<(JobId, Ledger)>,
    /// Those whose work is of no more use.
    pub obsolete: Vec<(JobId, JobFolder)>,
    /// Why nothing is resumed although the user asked for it.
    pub refusal: Option<String>,
}

impl Earlier {
    /// A job follows those that had its output folder; if it prints, those that printed something
    /// made from the same input or with the same programs, in the same working folder.
    pub fn find(history: &History, new: &Submitted, resume: bool) -> Self {
        let mut logs = Vec::new();
        for folder in history.unfinished() {
            match LogReader::open(&folder.events()) {
                Ok(log) if log.is_running() => {}
                Ok(log) if !has_expired(&folder.events()) => logs.push((log, folder)),
                _ => folder.close(),
            }
        }
        let same = |old: &Submitted, what: &str| old.identity.get(what) == new.identity.get(what);
        logs.retain(|(LogReader { submitted: old, .. }, _)| match &new.output {
            // A batch system may start the very same job on another host.
            Some(_) => {
                let moved = resume && old.identity == new.identity;
                old.output == new.output && (old.host == new.host || moved)
            }
            None => {
                let alike = same(old, INPUT)
                    || resume && same(old, "the mapper") && same(old, "the reducer");
                (&old.host, &old.folder, &old.output) == (&new.host, &new.folder, &None) && alike
            }
        });
        logs.sort_by_key(|(log, _)| (log.submitted.identity == new.identity, log.submitted.job));

        let mut earlier = Self::default();
        if let Some((log, _)) =
            logs.pop_if(|(log, _)| resume && log.submitted.identity == new.identity)
        {
            let (id, mut ledger) = (log.submitted.job, Ledger::default());
            log.for_each(|entry| ledger.apply(&entry.event));
            earlier.resumed = Some((id, ledger));
        } else if resume {
            earlier.refusal = Some(match logs.last() {
                Some((log, _)) => changes(&log.submitted, new),
                None => "there is no unfinished run of this job".to_owned(),
            });
        }
        earlier.obsolete =
            logs.into_iter().map(|(log, folder)| (log.submitted.job, folder)).collect();
        earlier
    }

    pub fn exists(&self) -> bool {
        self.resumed.is_some() || !self.obsolete.is_empty()
    }
}

fn changes(old: &Submitted, new: &Submitted) -> String {
    let mut names: Vec<_> =
        old.identity.keys().chain(new.identity.keys()).map(String::as_str).collect();
    names.retain(|&name| old.identity.get(name) != new.identity.get(name));
    names.sort_unstable();
    names.dedup();
    format!("{} changed since {}", names.join(" and "), old.job)
}

/// Forgets the results whose files in the output are gone or damaged. Without a `destination` they
/// were printed, and must be printed again.
pub(super) fn check_drafts(ledger: &mut Ledger, destination: Option<&dyn Destination>) {
    let holds = |won: &Won| {
        won.product.receipts().all(|draft| destination.is_some_and(|folder| folder.holds(draft)))
    };
    let lost = ledger.results.par_iter().filter(|(_, won)| !holds(won)).map(|(&task, _)| task);
    for task in lost.collect::<Vec<_>>() {
        ledger.results.remove(&task);
        // Nothing would tell whether the map still gives what they read.
        if task.kind == TaskKind::Map {
            ledger.forget_reduces();
        }
    }
}
