//! Submission: whatever can be refused is refused, the job is put on record, and a driver is made.

use std::env;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use crossbeam_channel::never;

use super::crew::Crew;
use super::journal::{Journal, Ledger};
use super::log::LogWriter;
use super::maps::Maps;
use super::output::Output;
use super::printer::Printer;
use super::resume::{self, Earlier};
use super::services::Services;
use super::ship::{Manifest, named_files};
use super::strategy::Strategy;
use super::{
    Caller, Driver, Event, History, LOG_VERSION, Observer, Outline, OutputFolder, Settings,
    Shipped, Submission, Submitted, describe,
};
use crate::format::job_split;
use crate::input::{self, Plan};
use crate::job::{Job, Usage, default_memory};
use crate::program::{Application, Pipeline};
use crate::schedule::{Scheduler, WorkerId};
use crate::storage::Access;
use crate::wire::Secret;
use crate::worker::{Enlistment, Scratch, Setup, Surroundings};

/// Each resumed run numbers its attempts from the next multiple of this, as Hadoop does.
const ATTEMPTS_A_RUN: u32 = 1000;

pub(super) fn submit<'a>(
    submission: Submission,
    application: &dyn Application,
    settings: &'a Settings,
    Caller { backend, stdout, observer, interrupted }: Caller<'a>,
) -> Result<Driver<'a>> {
    let started = Instant::now();
    let pipeline = Arc::new(application.pipeline(&submission.job)?);
    let mut case = Case::open(submission, pipeline, settings, backend.is_some())?;
    let scratch = case.open_scratch()?;
    let (output, prints) = match (case.folder.clone(), &scratch) {
        (Some(folder), _) => {
            let destination = folder.location.destination(case.job.id)?;
            destination.prepare()?;
            (Output::Folder(folder, destination), never())
        }
        (None, scratch) => {
            let scratch = scratch.clone().expect("a job that prints has scratch");
            let (printer, prints) = Printer::start(stdout, scratch);
            (Output::Stdout(printer), prints)
        }
    };
    let output = Arc::new(output);
    let recorded = case.record(&output, observer).and_then(|journal| {
        let crew = case.crew(&journal, &output, scratch.clone())?;
        Ok((journal, crew))
    });
    let (journal, crew) = recorded.inspect_err(|_| {
        scratch.iter().for_each(|scratch| scratch.keep());
        if let Some(destination) = output.destination().filter(|_| !case.resumes) {
            let _ = destination.abort();
        }
    })?;

    let strategy = case.strategy(&output);
    let (grain, room) = (strategy.grain(), case.room_for_pipes());
    Ok(Driver {
        scheduler: Scheduler::new(strategy.policy(settings, journal.ledger.first_attempt)),
        reduces: strategy.reduces(),
        resumable: case.is_resumable(),
        split_bytes: case.split_bytes,
        maps: Maps::new(case.plan.splits, case.plan.pipes, grain, room),
        job: case.job,
        settings,
        interrupted,
        started,
        journal,
        backend,
        arrivals: never(),
        crew,
        output,
        prints,
        printed: 0,
        scratch,
        complete: false,
        evicted: false,
        reused: 0,
        shunned: Vec::new(),
        gauge: Default::default(),
        least_scratch: case.submitted.outline.least_scratch,
        holders: Default::default(),
        counted: Default::default(),
        running: Default::default(),
        offered: None,
        found: Default::default(),
        troubles: Default::default(),
        failed_fetch: None,
    })
}

/// A job that has passed its checks.
struct Case<'a> {
    job: Arc<Job>,
    pipeline: Arc<Pipeline>,
    plan: Plan,
    folder: Option<OutputFolder>,
    settings: &'a Settings,
    remote: bool,
    isolate: bool,
    manifest: Option<Manifest>,
    history: History,
    submitted: Submitted,
    earlier: Earlier,
    resumes: bool,
    split_bytes: u64,
}

impl<'a> Case<'a> {
    fn open(
        Submission { mut job, plan, output: mut folder, mut files, isolate }: Submission,
        pipeline: Arc<Pipeline>,
        settings: &'a Settings,
        remote: bool,
    ) -> Result<Self> {
        let piped = "piped input cannot be resumed, since it cannot be read again";
        ensure!(plan.pipes.is_empty() || !settings.resume, Usage(piped.into()));
        match &mut folder {
            Some(OutputFolder { location, .. }) => {
                let whole =
                    location.absolute().context(Usage("-o needs a folder's name".into()))?;
                *location = whole.with_path(whole.path().components().as_path());
            }
            None => check_printable(&job, &plan)?,
        }
        let named = named_files(&job);
        let is_private = remote || isolate || !files.is_empty();
        let relative = named.iter().filter(|path| path.is_relative());
        files.extend(relative.map(|path| Shipped { source: path.clone(), name: path.clone() }));
        let mut manifest = is_private.then(|| Manifest::new(&files)).transpose()?;
        manifest.iter_mut().filter(|_| isolate).for_each(Manifest::make_executable);
        let shipment = manifest.as_ref().map(Manifest::shipment);
        let submitted = Submitted {
            version: LOG_VERSION,
            job: job.id,
            name: job.name.clone(),
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            folder: env::current_dir().unwrap_or_default().display().to_string(),
            output: folder.as_ref().map(|folder| folder.location.to_string()),
            outline: Outline::new(&job, &plan, &pipeline),
            identity: resume::identity(&job, &plan.splits, shipment, &named)?,
        };
        let history = History::open()?;
        let earlier = Earlier::find(&history, &submitted, settings.resume);
        if let Some(folder) = &folder {
            // First, as the check would log in to a host that cannot take the output.
            folder.location.destination(job.id)?;
            folder.check(&plan.splits, settings.resume, earlier.exists())?;
        }
        job.id = earlier.resumed.as_ref().map_or(job.id, |&(id, _)| id);
        let (job, resumes, split_bytes) = (Arc::new(job), earlier.resumed.is_some(), 0);
        Ok(Self {
            job,
            pipeline,
            plan,
            folder,
            settings,
            remote,
            isolate,
            manifest,
            history,
            submitted,
            earlier,
            resumes,
            split_bytes,
        })
    }

    fn is_resumable(&self) -> bool {
        self.plan.pipes.is_empty()
    }

    fn obsolete(&self) -> Vec<String> {
        let replaced = self.earlier.obsolete.iter().map(|(id, _)| id.to_string());
        replaced.chain(self.history.strewn()).collect()
    }

    /// The driver shares its own worker's scratch. Beside other workers it needs some only for
    /// streams, and `-T` may name folders that only the hosts have.
    fn open_scratch(&self) -> Result<Option<Arc<Scratch>>> {
        let (mut resources, id) = (self.settings.resources.clone(), self.job.id);
        if !self.remote {
            return Ok(Some(Scratch::open(&resources.scratch_folders(), &id.to_string())?.into()));
        }
        if self.folder.is_some() && self.plan.pipes.is_empty() {
            return Ok(None);
        }
        resources.scratch.retain(|root| Path::new(root).is_dir());
        let scratch = Scratch::open(&resources.scratch_folders(), &format!("{id}-driver"))?;
        scratch.sweep(&self.obsolete());
        Ok(Some(scratch.into()))
    }

    /// Makes the job's folder, or takes up the one that it has.
    fn record<'o>(
        &mut self,
        output: &Output,
        observer: &'o mut dyn Observer,
    ) -> Result<Journal<'o>> {
        let folder = self.history.job(self.job.id);
        let splits: Vec<_> = self.plan.splits.iter().map(describe::file_split).collect();
        let split_files = job_split::encode(&splits);
        self.split_bytes = (split_files.split.len() - job_split::SPLIT_MAGIC.len()) as u64;
        let xml =
            describe::job_xml(&self.job, &self.submitted.outline, output.location(), self.settings);
        folder.create(&xml, &split_files.split, &split_files.meta_info)?;

        let (log, ledger) = (LogWriter::open(&folder.events())?, Ledger::default());
        let mut journal = Journal { history: self.history.clone(), folder, log, ledger, observer };
        if let Some((_, ledger)) = self.earlier.resumed.take() {
            let first_attempt = ledger.first_attempt + ATTEMPTS_A_RUN;
            journal.ledger = ledger;
            journal.record(Event::Resumed { process: std::process::id(), first_attempt });
            journal.log.sync().context("cannot write the event log")?;
            resume::check_drafts(&mut journal.ledger, output.destination());
        } else {
            journal.record(Event::Submitted(self.submitted.clone().into()));
            journal.log.flush().context("cannot write the event log")?;
        }
        journal.observer.started(self.job.id, &journal.folder);
        if let Some(refusal) = &self.earlier.refusal {
            journal.observer.notice(&format!("starting afresh: {refusal}"));
        }
        self.earlier.obsolete.iter().for_each(|(_, folder)| folder.close());
        journal.folder.mark_unfinished()?;
        self.manifest.iter().try_for_each(|manifest| manifest.snapshot(&journal.folder.files()))?;
        Ok(journal)
    }

    fn crew(
        &self,
        journal: &Journal,
        output: &Arc<Output>,
        scratch: Option<Arc<Scratch>>,
    ) -> Result<Crew> {
        let (mut setup, files) = (self.setup(&journal.ledger), journal.folder.files());
        if self.settings.keep_scratch {
            let beside =
                scratch.as_ref().filter(|_| !self.remote).map(|it| it.folders()[0].as_path());
            self.write_split_file(beside.unwrap_or(journal.folder.path()).join("splits"))?;
        }
        let Some(scratch) = scratch.filter(|_| !self.remote) else {
            let shipped = setup.shipment.iter().flat_map(|shipment| &shipment.files);
            let services = Services {
                output: output.clone(),
                shipped: shipped.map(|file| files.join(&file.path)).collect(),
                inputs: self.plan.splits.iter().map(|split| split.location.clone()).collect(),
                links: Mutex::default(),
            };
            return Ok(Crew::remote(self.enlistment(setup, output)?, services));
        };
        if !self.plan.pipes.is_empty() {
            setup.resources.memory = Some(self.memory() - self.room_for_pipes());
        }
        let eager = self.strategy(output).is_eager();
        let (output, logs) = (output.clone(), Some(journal.folder.logs()));
        let drafts = Box::new(move |attempt, name| output.create(attempt, name, eager));
        Ok(Crew::local(setup, self.pipeline.clone(), |report| Surroundings {
            scratch,
            drafts,
            files,
            logs,
            peers: None,
            report,
        }))
    }

    fn write_split_file(&self, path: PathBuf) -> Result<()> {
        let write = || {
            let mut file = BufWriter::new(File::create(&path)?);
            input::write_splits(&mut file, &self.plan.splits, &self.job.input)?;
            anyhow::Ok(file.flush()?)
        };
        write().with_context(|| format!("cannot write {path:?}"))
    }

    fn setup(&self, ledger: &Ledger) -> Setup {
        let with_runs = ledger.results.values().filter(|won| !won.product.runs.is_empty());
        Setup {
            job: self.job.clone(),
            worker: WorkerId(0),
            resources: self.settings.resources.clone(),
            output: self.folder.as_ref().map(|folder| folder.location.clone()),
            shipment: self.manifest.as_ref().map(|manifest| manifest.shipment().clone()),
            keep_scratch: self.settings.keep_scratch,
            first_attempt: ledger.first_attempt,
            kept: with_runs.map(|won| (won.attempt, won.product.runs.clone())).collect(),
            obsolete: self.obsolete(),
        }
    }

    fn enlistment(&self, setup: Setup, output: &Output) -> Result<Enlistment> {
        Ok(Enlistment {
            setup,
            host_names: Vec::new(),
            address: None,
            secret: Secret::generate()?,
            access: Access::in_use(),
            timeouts: self.settings.shuffle,
            patience: self.settings.host_timeout,
            resumable: self.is_resumable(),
            driver_folder: env::current_dir().unwrap_or_default().into(),
            proof: output.write_proof(self.job.id)?,
        })
    }

    fn memory(&self) -> usize {
        self.settings.resources.memory.unwrap_or_else(default_memory)
    }

    /// The bytes of piped input that may wait in memory.
    fn room_for_pipes(&self) -> usize {
        if self.plan.pipes.is_empty() { 0 } else { self.memory() / 2 }
    }

    fn strategy<'s>(&'s self, output: &'s Output) -> Strategy<'s> {
        Strategy {
            job: &self.job,
            pipeline: &self.pipeline,
            output,
            remote: self.remote,
            isolate: self.isolate,
        }
    }
}

pub(super) fn check_printable(job: &Job, plan: &Plan) -> Result<()> {
    let one_part = match job.logic.reducers {
        0 => plan.pipes.is_empty() && plan.splits.len() == 1,
        parts => parts == 1,
    };
    let why = "several deflate streams cannot be printed as one; use -o, or --output-codec gzip";
    ensure!(
        one_part || job.output_codec.is_none_or(|codec| codec.concatenates()),
        Usage(why.into())
    );
    Ok(())
}
