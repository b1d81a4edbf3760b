//! Finds an unfinished run of a job, and decides how much of it still holds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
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
const MAPPER: &str = "the mapper";
const SETTINGS: &str = "the settings";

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
        (MAPPER.to_owned(), hash(&logic.mapper)?),
        ("the combiner".to_owned(), hash(&logic.combiner)?),
        ("the reducer".to_owned(), hash(&logic.reducer)?),
        (SETTINGS.to_owned(), hash(&settings)?),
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
    pub fn find(history: &History, new: &Submitted, resume: bool) -> Self {
        let mut logs = Vec::new();
        for folder in history.unfinished() {
            match LogReader::open(&folder.events()) {
                Ok(log) if log.is_running() => {}
                Ok(log) if !has_expired(&folder.events()) => logs.push((log, folder)),
                _ => folder.close(),
            }
        }
        logs.retain(|(log, _)| has_same_output(&log.submitted, new));
        logs.sort_by_key(|(log, _)| {
            (Reverse(changes(&log.submitted, new).len()), log.submitted.job)
        });

        let mut earlier = Self::default();
        match logs.last().map(|(log, _)| (log.submitted.job, changes(&log.submitted, new))) {
            _ if !resume => {}
            None => earlier.refusal = Some("there is no unfinished run of this job".to_owned()),
            Some((id, changes)) if changes.is_empty() => {
                let (events, mut ledger) =
                    (logs.pop().into_iter().flat_map(|(log, _)| log), Ledger::default());
                events.for_each(|entry| ledger.apply(&entry.event));
                earlier.resumed = Some((id, ledger));
            }
            Some((id, changes)) => {
                earlier.refusal = Some(format!("{} changed since {id}", changes.join(" and ")));
            }
        }
        logs.retain(|(log, _)| is_replaced(&log.submitted, new));
        earlier.obsolete =
            logs.into_iter().map(|(log, folder)| (log.submitted.job, folder)).collect();
        earlier
    }

    pub fn exists(&self) -> bool {
        self.resumed.is_some() || !self.obsolete.is_empty()
    }
}

/// Jobs that print are told apart by their working folders.
fn has_same_output(old: &Submitted, new: &Submitted) -> bool {
    old.output == new.output && (new.output.is_some() || old.folder == new.folder)
}

/// A job that prints replaces only one with the same maps, so a quick look at the input does not
/// cost a stopped job its work. A job of another machine may still be running there.
fn is_replaced(old: &Submitted, new: &Submitted) -> bool {
    let other_maps =
        changes(old, new).iter().any(|name| [INPUT, MAPPER, SETTINGS].contains(&&**name));
    old.host == new.host && (new.output.is_some() || !other_maps)
}

/// The names of what differs.
fn changes(old: &Submitted, new: &Submitted) -> Vec<String> {
    let names: BTreeSet<_> = old.identity.keys().chain(new.identity.keys()).collect();
    names
        .into_iter()
        .filter(|&name| old.identity.get(name) != new.identity.get(name))
        .cloned()
        .collect()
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
