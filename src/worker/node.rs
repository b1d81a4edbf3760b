//! The thread that obeys the driver.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, anyhow};
use crossbeam_channel::{Receiver, Sender, select, tick, unbounded};
use rayon::prelude::*;

use super::attempt::{Harvest, Vitals};
use super::budget::{Allowance, Budget};
use super::{Assignment, Keys, Offer, Order, Report, Scratch, Setup, Trouble};
use crate::job::{AttemptId, TaskKind};
use crate::program::Pipeline;
use crate::shuffle::{Address, Client, Directory, Shelf};
use crate::sort::Run;
use crate::storage::Draft;

const PULSE: Duration = Duration::from_millis(250);
/// How long stopped attempts are waited for. One may be stuck on a disk or a pipe for good.
const LAST_CALL: Duration = Duration::from_secs(2);

/// Starts one of an attempt's files in the job's output.
pub type Drafts = Box<dyn Fn(AttemptId, OsString) -> Result<Box<dyn Draft>> + Send + Sync>;

/// What differs between the driver's own worker and one on another host.
pub struct Surroundings {
    /// Where its spills go.
    pub scratch: Arc<Scratch>,
    /// Where its output goes.
    pub drafts: Drafts,
    /// The tree of shipped files.
    pub files: PathBuf,
    /// The job's folder of logs, if the worker can write there.
    pub logs: Option<PathBuf>,
    /// Reaches other workers, if there are any.
    pub peers: Option<Client>,
    /// Takes its reports, without waiting.
    pub report: Box<dyn Fn(Report) + Send + Sync>,
}

/// The file in `folder` of what an attempt's commands wrote to stderr.
pub fn log_path(folder: &Path, attempt: AttemptId) -> PathBuf {
    folder.join(format!("{attempt}.log"))
}

/// What one worker's attempts share.
pub struct Worker {
    pub(super) setup: Setup,
    pub(super) pipeline: Arc<Pipeline>,
    pub(super) around: Surroundings,
    pub(super) shelf: Arc<Shelf>,
    pub(super) directory: Directory,
    maps: Arc<Budget>,
    reduces: Arc<Budget>,
}

type Outcome = (AttemptId, Result<Harvest>);

/// The attempts that have a folder here.
#[derive(Default)]
struct Attempts {
    running: BTreeMap<AttemptId, Arc<Vitals>>,
    folders: BTreeMap<AttemptId, PathBuf>,
}

impl Worker {
    /// A worker with no attempts yet.
    pub fn new(setup: Setup, pipeline: Arc<Pipeline>, around: Surroundings) -> Arc<Self> {
        let whole = Allowance::of_worker(&setup.resources);
        // With peers, reduces copy while maps run, and must never hold what a map waits for.
        let (maps, reduces) = if around.peers.is_some() && setup.job.logic.reducers > 0 {
            (Budget::new(whole.half()), Budget::new(whole.half()))
        } else {
            let shared = Budget::new(whole);
            (shared.clone(), shared)
        };
        let (shelf, directory) = (Arc::new(Shelf::new(setup.worker)), Directory::default());
        Arc::new(Self { setup, pipeline, around, shelf, directory, maps, reduces })
    }

    pub(super) fn budget(&self, kind: TaskKind) -> &Arc<Budget> {
        match kind {
            TaskKind::Map => &self.maps,
            TaskKind::Reduce => &self.reduces,
        }
    }

    /// Reports that it is ready, and obeys until it is told to finish.
    pub fn run(self: &Arc<Self>, address: Option<Address>, orders: &Receiver<Order>) {
        let (scratch, mut attempts) = (&self.around.scratch, Attempts::default());
        scratch.sweep(&self.setup.obsolete);
        (self.around.report)(Report::Ready(Ok(Offer {
            slots: self.maps.whole().slots(),
            address,
            kept: self.adopt(&mut attempts),
            ..Offer::new(&self.setup.resources, scratch.folders())
        })));

        let ((done, outcomes), pulse) = (unbounded(), tick(PULSE));
        let (keep, job_is_over) = loop {
            select! {
                recv(orders) -> order => match order.unwrap_or(Order::Finish { keep: false }) {
                    Order::Run(assignment) => self.launch(assignment, &mut attempts, &done),
                    Order::Discard(id) => self.discard(id, &mut attempts),
                    Order::Announce(news) => self.directory.learn(news),
                    Order::Beat => {}
                    Order::Finish { keep } => break (keep, true),
                    Order::Leave { keep } => break (keep, false),
                },
                recv(outcomes) -> outcome => self.conclude(outcome.expect("`done` lives"), &mut attempts),
                recv(pulse) -> _ => {
                    let running = attempts.running.iter().map(|(&id, vitals)| (id, vitals.activity()));
                    (self.around.report)(Report::Heartbeat(running.collect()));
                }
            }
        };

        attempts.running.values().for_each(|vitals| vitals.monitor.cancel());
        let deadline = Instant::now() + LAST_CALL;
        while !attempts.running.is_empty()
            && let Ok(outcome) = outcomes.recv_deadline(deadline)
        {
            self.conclude(outcome, &mut attempts);
        }
        attempts.running.keys().for_each(|id| drop(fs::remove_dir_all(&attempts.folders[id])));
        if keep || self.setup.keep_scratch {
            scratch.keep();
        } else if job_is_over {
            scratch.remove();
        } else {
            attempts.folders.values().for_each(|folder| drop(fs::remove_dir_all(folder)));
        }
    }

    fn launch(
        self: &Arc<Self>,
        assignment: Assignment,
        attempts: &mut Attempts,
        done: &Sender<Outcome>,
    ) {
        let (id, vitals) = (assignment.id, Arc::new(Vitals::default()));
        let folder = self.around.scratch.place(&id.to_string());
        attempts.running.insert(id, vitals.clone());
        attempts.folders.insert(id, folder.clone());
        let (worker, finished) = (self.clone(), done.clone());
        let spawned = thread::Builder::new().spawn(move || {
            let attempt = AssertUnwindSafe(|| worker.attempt(assignment, &folder, &vitals));
            let result =
                panic::catch_unwind(attempt).unwrap_or_else(|_| Err(anyhow!("it panicked")));
            if !result.as_ref().is_ok_and(|harvest| !harvest.runs.is_empty()) {
                let _ = fs::remove_dir_all(folder);
            }
            finished.send((id, result)).ok()
        });
        if let Err(error) = spawned {
            let _ = done.send((id, Err(anyhow!(error).context("cannot start a thread"))));
        }
    }

    fn conclude(&self, (id, result): Outcome, attempts: &mut Attempts) {
        if attempts.running.remove(&id).is_none_or(|vitals| vitals.monitor.is_cancelled()) {
            return self.discard(id, attempts);
        }
        (self.around.report)(match result {
            Ok(Harvest { product, keys, runs }) => {
                self.shelf.put(id, runs);
                Report::Succeeded(id, product, keys)
            }
            Err(error) => Report::Failed(id, Trouble::from(error)),
        });
    }

    fn discard(&self, id: AttemptId, attempts: &mut Attempts) {
        if let Some(vitals) = attempts.running.get(&id) {
            return vitals.monitor.cancel();
        }
        self.shelf.remove(id);
        attempts.folders.remove(&id).map(fs::remove_dir_all);
    }

    /// Shelves what earlier runs left intact, and deletes the rest of what they left.
    fn adopt(&self, attempts: &mut Attempts) -> Vec<(AttemptId, Keys)> {
        let Setup { first_attempt, kept, .. } = &self.setup;
        if *first_attempt == 0 {
            return Vec::new();
        }
        let mut left: BTreeSet<_> = self.around.scratch.entries().collect();
        let verified = |folder: &Path, names: &[String]| {
            let open =
                |name| Run::open(&folder.join(name)).and_then(|run| run.verify().map(|()| run));
            names.par_iter().map(open).collect::<Result<Vec<_>>>().ok()
        };
        let intact: Vec<_> = (kept.par_iter())
            .filter_map(|(id, names)| {
                let places =
                    self.around.scratch.folders().iter().map(|top| top.join(id.to_string()));
                let folder = places.into_iter().find(|folder| left.contains(folder))?;
                Some((*id, verified(&folder, names)?, folder))
            })
            .collect();
        let mut adopted = Vec::new();
        for (id, runs, folder) in intact {
            left.remove(&folder);
            adopted.push((id, self.keys_of(&runs)));
            self.shelf.put(id, runs);
            attempts.folders.insert(id, folder);
        }
        // Every name here ends with an attempt's number. Higher ones are other workers'.
        for path in left {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            let number = stem.rsplit('_').next().and_then(|number| number.parse::<u32>().ok());
            if number.is_some_and(|number| number < *first_attempt) {
                let _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
            }
        }
        adopted
    }
}
