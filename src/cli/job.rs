//! `mr-job`

use std::fs::{self, File};
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use clap::{Parser, Subcommand};
use serde_json::{Value, json};

use super::progress::warn;
use super::{Stdout, units};
use crate::driver::{History, JobFolder, LogReader};
use crate::job::{Escaped, Usage};
use crate::report::{self, Record, State};
use crate::worker::remove_unless_in_use;

const DETAILS: &str = "\
Every job is on record in $XDG_STATE_HOME/mrkit, or ~/.local/state/mrkit, from its start. JOB is a \
job's id, the end of one, or a --name; without it, the latest job is meant.

When a job ends, the oldest records are dropped until 500 are left, of at most 256M in all, or \
$MRKIT_HISTORY_SIZE. Records hold commands, paths, heavy keys and commands' stderr, but no value of \
--env, and none of a variable whose name suggests a secret.

Examples:
  mr-run books/ -m :words -r :sum -o counts && mr-job status
  mr-run books/ -m 'wc -w >&2' && mr-job logs
  mr-run books/ -m :words -r :sum -o counts && mr-job report -o report.html
  mr-job list --json
  mr-job clean --older-than 30d";

/// How long a job has to stop.
const PATIENCE: Duration = Duration::from_secs(30);

/// Show, stop and forget jobs, running or finished
#[derive(Parser, Debug)]
#[command(name = "mr-job", version, after_long_help = DETAILS, disable_help_subcommand = true)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,

    /// Print one JSON object a line
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand, Debug)]
enum Verb {
    /// List the latest jobs, newest first
    List {
        /// List every job, not only 20
        #[arg(short, long)]
        all: bool,
    },
    /// Say how far a job is, why it failed, and what makes it slow
    Status {
        /// The job [default: the latest]
        job: Option<String>,
        /// Also show partitions, the slowest attempts and counters
        #[arg(short, long)]
        all: bool,
    },
    /// Print what a job's commands wrote to stderr
    Logs {
        /// The job [default: the latest]
        job: Option<String>,
        /// Only of this task or attempt, such as m_000003 or r_000000_1
        #[arg(long, value_name = "ID")]
        task: Option<String>,
        /// Only of attempts that failed
        #[arg(long)]
        failed: bool,
    },
    /// Stop a job as Ctrl-C does, and wait until it has ended
    Kill {
        /// The job [default: the only one that is running]
        job: Option<String>,
    },
    /// Write one self-contained HTML page about a job
    Report {
        /// The job [default: the latest]
        job: Option<String>,
        /// Write it to FILE [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Forget finished jobs, and print their ids
    Clean {
        /// Forget these jobs, and delete the work that they kept on this machine for --resume
        /// [default: all that have kept none]
        #[arg(value_name = "JOB")]
        jobs: Vec<String>,
        /// Likewise for every job that is not running
        #[arg(short, long, conflicts_with = "jobs")]
        all: bool,
        /// Only jobs that ended longer ago than this
        #[arg(long, value_name = "TIME", value_parser = units::duration)]
        older_than: Option<Duration>,
    },
}

/// Carries the verb out.
pub fn run(Args { verb, json }: Args) -> Result<()> {
    let jobs = Jobs { folders: History::open()?.newest_first(), json };
    match verb {
        Verb::List { all } => jobs.list(if all { usize::MAX } else { 20 }),
        Verb::Status { job, all } => {
            let record = Record::read(jobs.find(job.as_deref())?)?;
            jobs.print(|| report::full_json(&record), || report::status(&record, all))
        }
        Verb::Logs { job, task, failed } => {
            jobs.logs(jobs.find(job.as_deref())?, task.as_deref(), failed)
        }
        Verb::Kill { job: Some(job) } => jobs.kill(jobs.find(Some(&job))?),
        Verb::Kill { job: None } => jobs.kill(jobs.only_running()?),
        Verb::Report { job, output } => jobs.report(jobs.find(job.as_deref())?, output.as_deref()),
        Verb::Clean { jobs: named, all, older_than } => jobs.clean(&named, all, older_than),
    }
}

struct Jobs {
    /// Newest first.
    folders: Vec<JobFolder>,
    json: bool,
}

impl Jobs {
    fn print(&self, json: impl FnOnce() -> Value, text: impl FnOnce() -> String) -> Result<()> {
        let text = if self.json { format!("{}\n", json()) } else { text() };
        Ok(Stdout.write_all(text.as_bytes())?)
    }

    /// The latest job that goes by `name`.
    fn find(&self, name: Option<&str>) -> Result<&JobFolder> {
        let logs =
            || self.folders.iter().filter_map(|it| Some((it, LogReader::open(&it.events()).ok()?)));
        let Some(name) = name else {
            return Ok(logs().next().context("no job is on record")?.0);
        };
        if let Some((folder, _)) = logs().find(|(_, log)| log.submitted.name == name) {
            return Ok(folder);
        }
        match Vec::from_iter(self.folders.iter().filter(|folder| id(folder).ends_with(name)))[..] {
            [folder] => Ok(folder),
            [] => bail!("no job {name:?} is on record; mr-job list shows those that are"),
            _ => bail!(Usage(format!("the ids of several jobs end in {name:?}; give more of one"))),
        }
    }

    fn only_running(&self) -> Result<&JobFolder> {
        match &Vec::from_iter(self.folders.iter().filter(|folder| is_running(folder)))[..] {
            [folder] => Ok(folder),
            [] => bail!("no job is running"),
            all => {
                let ids = Vec::from_iter(all.iter().map(|folder| id(folder))).join(", ");
                bail!(Usage(format!("several jobs are running, so name one: {ids}")))
            }
        }
    }

    fn list(&self, most: usize) -> Result<()> {
        let readable = self.folders.iter().filter_map(|folder| Record::read(folder).ok());
        let records = Vec::from_iter(readable.take(most));
        let text = match self.json {
            true => {
                records.iter().map(|record| format!("{}\n", report::brief_json(record))).collect()
            }
            false => report::job_list(&records).to_string(),
        };
        Ok(Stdout.write_all(text.as_bytes())?)
    }

    fn logs(&self, folder: &JobFolder, task: Option<&str>, only_failed: bool) -> Result<()> {
        let record = Record::read(folder)?;
        let mut attempts = Vec::from_iter(&record.attempts);
        if let Some(task) = task {
            attempts.retain(|it| it.id.to_string() == task || it.id.task.to_string() == task);
            ensure!(
                !attempts.is_empty(),
                "{} has no task {task:?}; ids are like m_000003",
                id(folder)
            );
        }
        attempts.retain(|attempt| attempt.has_failed() || !only_failed);
        attempts.sort_by_key(|attempt| attempt.id);
        let mut found = false;
        for attempt in attempts {
            let Ok(log) = fs::read(folder.log(attempt.id)) else { continue };
            let (id, host) = (attempt.id.to_string(), &record.hosts[attempt.host].name);
            let (log, result) = (log.to_str_lossy(), attempt.result());
            let heading = format!("==> {id} on {host}: {result} <==");
            let lines = [&*heading].into_iter().chain(log.lines());
            self.print(
                || json!({ "attempt": id, "host": host, "result": result, "stderr": log }),
                || lines.map(|line| format!("{}\n", Escaped(line))).collect(),
            )?;
            found = true;
        }
        if !found {
            warn(&format!("no stderr of {} is on record", id(folder)));
        }
        Ok(())
    }

    fn kill(&self, folder: &JobFolder) -> Result<()> {
        let (job, request, asked) = (id(folder), folder.stop_request(), Instant::now());
        ensure!(is_running(folder), "{job} is not running");
        File::create(&request).with_context(|| format!("cannot create {request:?}"))?;
        while is_running(folder) {
            let stuck = "has not stopped yet; if it is suspended, it will once it goes on";
            ensure!(asked.elapsed() < PATIENCE, "{job} {stuck}");
            thread::sleep(Duration::from_millis(20));
        }
        let record = Record::read(folder)?;
        self.print(|| report::brief_json(&record), || format!("{job} {}\n", record.state.name()))
    }

    fn report(&self, folder: &JobFolder, output: Option<&Path>) -> Result<()> {
        let record = Record::read(folder)?;
        let text = match self.json {
            true => format!("{}\n", report::full_json(&record)),
            false => report::page(&record).to_string(),
        };
        let Some(path) = output else {
            let unwanted = Usage("name a file for the page, as in -o report.html".into());
            ensure!(self.json || !std::io::stdout().is_terminal(), unwanted);
            return Ok(Stdout.write_all(text.as_bytes())?);
        };
        fs::write(path, text).with_context(|| format!("cannot write {path:?}"))
    }

    fn clean(&self, named: &[String], all: bool, older_than: Option<Duration>) -> Result<()> {
        let mut doomed: Vec<_> =
            named.iter().map(|name| self.find(Some(name))).collect::<Result<_>>()?;
        if let Some(running) = doomed.iter().find(|folder| is_running(folder)) {
            bail!("{} is running; mr-job kill stops it", id(running));
        }
        if named.is_empty() {
            // A log that cannot be read yet may be that of a job that is starting.
            let is_over = |folder: &&JobFolder| {
                LogReader::open(&folder.events()).is_ok_and(|it| !it.is_running())
            };
            doomed.extend(
                self.folders.iter().filter(is_over).filter(|it| all || !it.is_unfinished()),
            );
        }
        let age =
            |folder: &JobFolder| folder.events().metadata().ok()?.modified().ok()?.elapsed().ok();
        for folder in doomed.into_iter().filter(|folder| age(folder) >= older_than) {
            if let Ok(record) = Record::read(folder) {
                remove_scratch(&record);
            }
            folder.remove()?;
            self.print(|| json!({ "job": id(folder) }), || format!("{}\n", id(folder)))?;
        }
        Ok(())
    }
}

/// Only the job's own folders on this machine; those on other hosts expire.
fn remove_scratch(record: &Record) {
    let own = format!("mrkit-{}", record.submitted.job);
    let folders = record.hosts.iter().flat_map(|host| &host.scratch).map(Path::new);
    if record.kept > 0 || record.state == State::Died {
        folders.filter(|folder| folder.ends_with(&own)).for_each(remove_unless_in_use);
    }
}

fn id(folder: &JobFolder) -> String {
    folder.path().file_name().unwrap_or_default().display().to_string()
}

fn is_running(folder: &JobFolder) -> bool {
    LogReader::open(&folder.events()).is_ok_and(|log| log.is_running())
}
