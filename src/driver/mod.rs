//! Sees one job through: Hadoop's client, resource manager and application master in one process.
//!
//! [`run`] puts the job on record, starts workers, and then loops: what workers report becomes
//! the scheduler's events, and its actions become their orders. Whatever happens is written to the
//! event log, and what the driver knows of results is only what that log says, so a resumed job
//! starts from the same knowledge.

mod actions;
mod crew;
mod describe;
mod ending;
mod failure;
mod folder;
mod gauge;
mod journal;
mod log;
mod maps;
mod observer;
mod outline;
mod output;
mod printer;
mod reduces;
mod reports;
mod resume;
mod services;
mod settings;
mod ship;
mod strategy;
mod submit;
mod trim;

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossbeam_channel::{Receiver, never, select_biased, tick, unbounded};

pub use crew::HERE;
pub use failure::{FailedWork, Killed, TaskFailure};
pub use folder::{History, JobFolder};
pub use gauge::scratch_warning;
pub use log::{Entry, Event, LOG_VERSION, LogReader, PlannedMap, Submitted};
pub use observer::{Observer, Progress, Running, Stage};
pub use outline::Outline;
pub use output::OutputFolder;
pub use settings::Settings;
pub use ship::Shipped;
pub use trim::MAX_JOBS;

use crate::cluster::{Arrival, Backend};
use crate::input::Plan;
use crate::job::{AttemptId, Cancelled, Counters, Job, TaskId};
use crate::program::Application;
use crate::schedule::{self, Scheduler, WorkerId};
use crate::wire::Fault;
use crate::worker::{Keys, Product, Scratch, Trouble};
use crew::Crew;
use gauge::Gauge;
use journal::Journal;
use maps::Maps;
use output::Output;
use reduces::Reduces;

/// How often deadlines are checked and progress is shown.
const TICK: Duration = Duration::from_millis(200);
/// How long the first worker waits for hosts that are slow to answer.
const MUSTER: Duration = Duration::from_secs(2);

/// A job, with what it reads and where it writes.
pub struct Submission {
    /// What is computed. Its shapes are the plan's.
    pub job: Job,
    /// What there is to read.
    pub plan: Plan,
    /// `None` is stdout.
    pub output: Option<OutputFolder>,
    /// What tasks find in their working folder, besides the files that commands name.
    pub files: Vec<Shipped>,
    /// Whether each split is a task of its own, with a private working folder in which any file
    /// can be run, even on this machine: as on a Hadoop cluster.
    pub isolate: bool,
}

impl Submission {
    /// A job that prints its result and ships nothing of its own.
    pub fn new(job: Job, plan: Plan) -> Self {
        Self { job, plan, output: None, files: Vec::new(), isolate: false }
    }

    /// Refuses what can be refused without a look at the history, and starts nothing.
    pub fn check(&self, resume: bool) -> Result<()> {
        ship::Manifest::new(&self.files)?;
        match &self.output {
            Some(folder) => folder.check(&self.plan.splits, resume, resume),
            None => submit::check_printable(&self.job, &self.plan),
        }
    }
}

/// What a driver needs of the program that it is part of.
pub struct Caller<'a> {
    /// Starts the workers; `None` runs one in this process.
    pub backend: Option<Box<dyn Backend>>,
    /// Takes the result of a job that has no output folder.
    pub stdout: Box<dyn Write + Send>,
    /// Follows the job.
    pub observer: &'a mut dyn Observer,
    /// Whether the user wants the job stopped. It is asked several times a second.
    pub interrupted: &'a dyn Fn() -> bool,
}

/// Runs a job to its end, and returns its counters.
pub fn run<'a>(
    submission: Submission,
    application: &dyn Application,
    settings: &'a Settings,
    caller: Caller<'a>,
) -> Result<Counters> {
    let mut driver = submit::submit(submission, application, settings, caller)?;
    let result = driver.conduct();
    driver.end(result)
}

struct Driver<'a> {
    job: Arc<Job>,
    settings: &'a Settings,
    interrupted: &'a dyn Fn() -> bool,
    started: Instant,
    journal: Journal<'a>,
    scheduler: Scheduler,
    backend: Option<Box<dyn Backend>>,
    arrivals: Receiver<Arrival>,
    crew: Crew,
    maps: Maps,
    reduces: Reduces,
    output: Arc<Output>,
    /// News of each task that has been printed.
    prints: Receiver<Result<()>>,
    printed: u32,
    /// For what waits on this machine, if anything may have to.
    scratch: Option<Arc<Scratch>>,
    resumable: bool,
    /// Set once the scheduler has all the results that it wants.
    complete: bool,
    /// Set if the back end has stopped the job, which is then not at fault.
    evicted: bool,
    reused: u32,
    /// Told only if the job succeeds, since otherwise its programs are the likelier cause.
    shunned: Vec<String>,
    gauge: Gauge,
    least_scratch: u64,
    /// The worker that holds the output of each map.
    holders: BTreeMap<u32, WorkerId>,
    /// The size of the entries in `job.split`.
    split_bytes: u64,
    /// The counters of every commit so far, to refuse too many early.
    counted: Counters,
    running: BTreeMap<AttemptId, Running>,
    /// What the attempt that is being committed made.
    offered: Option<(Product, Keys)>,
    /// Map output of earlier runs that workers have found intact.
    found: HashMap<TaskId, (WorkerId, Keys)>,
    /// What last went wrong for each task, and on which host.
    troubles: HashMap<TaskId, (Trouble, String)>,
    /// Why the last fetch to fail did, and on which host.
    failed_fetch: Option<(Fault, String)>,
}

impl Driver<'_> {
    /// Returns when the output is whole, or never will be.
    fn conduct(&mut self) -> Result<()> {
        let (announce, arrivals) = unbounded();
        self.arrivals = arrivals;
        let demand = self.maps.demand(&self.job, &self.settings.resources);
        self.backend.as_mut().map(|backend| backend.start(&demand, announce)).transpose()?;

        let (clock, reports, prints) = (tick(TICK), self.crew.reports(), self.prints.clone());
        while !self.is_done() {
            let piped = self
                .maps
                .piped(if self.is_map_only() { self.unprinted() } else { 0 }, self.crew.slots());
            select_biased! {
                recv(prints) -> print => self.printed += print?.map(|()| 1)?,
                recv(reports) -> first => {
                    // Only those that are there now, so that the clock gets its turn.
                    for (worker, report) in [first?].into_iter().chain(reports.try_iter().take(reports.len())) {
                        self.hear(worker, report)?;
                    }
                }
                recv(self.arrivals) -> arrival => match arrival {
                    Ok(arrival) => self.welcome(arrival)?,
                    Err(_) => self.arrivals = never(),
                },
                recv(piped) -> deal => match deal {
                    Ok(deal) => self.add_maps(deal?)?,
                    Err(_) => self.close_maps()?,
                },
                default(TICK) => {}
            }
            ensure!(!(self.interrupted)(), Cancelled);
            if clock.try_recv().is_ok() {
                self.tick()?;
            }
            self.muster()?;
            self.crew.spread_news();
            self.journal.flush();
        }
        self.commit_output()
    }

    fn is_done(&self) -> bool {
        self.complete && self.unprinted() == 0
    }

    fn unprinted(&self) -> u32 {
        let tasks = if self.is_map_only() { self.maps.len() } else { self.reduces.len() };
        if self.output.prints() { tasks - self.printed } else { 0 }
    }

    fn is_map_only(&self) -> bool {
        self.job.logic.reducers == 0
    }

    fn welcome(&mut self, arrival: Arrival) -> Result<()> {
        match arrival {
            Arrival::Worker(recruit) => self.crew.enlist(recruit),
            Arrival::Missing(host, cause) => self.journal.missing(host, format!("{cause:#}")),
            Arrival::Assembled => self.crew.assembled = true,
            Arrival::NoMore => self.crew.closing = true,
            Arrival::Notice(text) => self.journal.observer.notice(&text),
            Arrival::Stop(error) => {
                self.evicted = true;
                return Err(error);
            }
        }
        Ok(())
    }

    /// Plans the tasks once it is known how many can run, and which are done already.
    fn muster(&mut self) -> Result<()> {
        let settled = self.crew.is_settled();
        let patience =
            if self.journal.ledger.is_resumed() { self.settings.host_timeout } else { MUSTER };
        if self.maps.is_unplanned()
            && self.crew.ready_for().is_some_and(|waited| settled || waited > patience)
        {
            self.plan()?;
        }
        if settled && std::mem::take(&mut self.crew.closing) {
            self.tell(schedule::Event::NoMoreWorkers)?;
        }
        Ok(())
    }

    fn tick(&mut self) -> Result<()> {
        for worker in self.crew.silent_recruits(self.settings.host_timeout) {
            self.lose(worker, Some(self.silence()))?;
        }
        self.tell(schedule::Event::Tick)?;
        ensure!(!self.journal.folder.stop_request().exists(), Killed);
        let progress = self.measure();
        self.backend.iter_mut().for_each(|backend| backend.progress(progress.share_done()));
        Ok(())
    }
}
