//! Where jobs are on record. Every path in a job's folder is made here.
//!
//! ```text
//! jobs/JOB/job.xml, job.split, job.splitmetainfo   as Hadoop writes them
//! jobs/JOB/events.jsonl                            the event log
//! jobs/JOB/logs/ATTEMPT.log                        commands' stderr
//! jobs/JOB/replay.sh, replay.list                  a command that repeats a failure, and its input
//! jobs/JOB/progress.json, stop                     notes to and from mr-job, while the job runs
//! jobs/JOB/files/                                  shipped files, while the job runs
//! unfinished/JOB                                   an empty file, while there is work to resume
//! strewn/JOB                                       likewise, if a lost host may hold useless work
//! ```

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result};

use super::Progress;
use crate::job::{AttemptId, JobId, Resources};
use crate::worker::{children, has_expired, open_private};

const PROGRESS: &str = "progress.json";

/// The folders of one user's jobs.
#[derive(Clone, Debug)]
pub struct History(PathBuf);

impl History {
    /// `mrkit` in `$XDG_STATE_HOME`, by default `~/.local/state`. A user who has no home to write
    /// in, as in many containers, gets a folder in the default scratch folder.
    pub fn open() -> Result<Self> {
        let state =
            env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let state = state.or_else(|| Some(env::home_dir()?.join(".local/state")));
        let user = rustix::process::geteuid().as_raw();
        let homeless =
            Resources::default().scratch_folders()[0].join(format!("mrkit-history-{user}"));
        (state.and_then(|state| Self::at(&state.join("mrkit")).ok()))
            .map_or_else(|| Self::at(&homeless), Ok)
            .context("cannot keep a record of jobs; set XDG_STATE_HOME to a writable folder")
    }

    fn at(root: &Path) -> io::Result<Self> {
        let history = Self(std::path::absolute(root)?);
        open_private(root)?;
        rustix::fs::access(root, rustix::fs::Access::WRITE_OK)?;
        fs::create_dir_all(root.join("unfinished"))?;
        Ok(history)
    }

    /// Every job. Ids start with the time of submission.
    pub fn newest_first(&self) -> Vec<JobFolder> {
        let mut jobs = Vec::from_iter(self.listed_in("jobs"));
        jobs.sort_unstable_by(|a, b| b.path.as_os_str().cmp(a.path.as_os_str()));
        jobs
    }

    /// The jobs that are running or may have left work to resume.
    pub fn unfinished(&self) -> impl Iterator<Item = JobFolder> {
        self.listed_in("unfinished")
    }

    /// Notes that a job is over, but that some host may not know.
    pub(super) fn mark_strewn(&self, id: JobId) {
        let list = self.0.join("strewn");
        let _ = fs::create_dir_all(&list).and_then(|()| File::create(list.join(id.to_string())));
    }

    /// The ids of such jobs, until their work has expired by itself.
    pub(super) fn strewn(&self) -> impl Iterator<Item = String> {
        let stays = |mark: &PathBuf| !(has_expired(mark) && fs::remove_file(mark).is_ok());
        let marks = children(&self.0.join("strewn")).filter(stays);
        marks.filter_map(|mark| mark.file_name()?.to_str().map(String::from))
    }

    /// The folder of a job, whether or not it exists.
    pub fn job(&self, id: JobId) -> JobFolder {
        self.named(id.to_string().as_ref())
    }

    fn listed_in(&self, list: &str) -> impl Iterator<Item = JobFolder> {
        children(&self.0.join(list)).filter_map(|path| Some(self.named(path.file_name()?.as_ref())))
    }

    fn named(&self, name: &Path) -> JobFolder {
        let path = self.0.join("jobs").join(name);
        JobFolder { path, unfinished: self.0.join("unfinished").join(name) }
    }
}

/// The record of one job.
#[derive(Clone, Debug)]
pub struct JobFolder {
    path: PathBuf,
    unfinished: PathBuf,
}

impl JobFolder {
    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The event log.
    pub fn events(&self) -> PathBuf {
        self.path.join("events.jsonl")
    }

    /// The folder of the attempts' logs.
    pub fn logs(&self) -> PathBuf {
        self.path.join("logs")
    }

    /// What an attempt's commands wrote to stderr. There is no file if they wrote nothing.
    pub fn log(&self, attempt: AttemptId) -> PathBuf {
        crate::worker::log_path(&self.logs(), attempt)
    }

    /// The tree of shipped files.
    pub fn files(&self) -> PathBuf {
        self.path.join("files")
    }

    /// A command that repeats the job's failure.
    pub fn replay(&self) -> PathBuf {
        self.path.join("replay.sh")
    }

    /// The splits or map outputs that this command reads.
    pub fn replay_list(&self) -> PathBuf {
        self.path.join("replay.list")
    }

    /// The job stops if this file appears. Unlike a signal, that reaches a driver on another host,
    /// and can never hit another process.
    pub fn stop_request(&self) -> PathBuf {
        self.path.join("stop")
    }

    /// Where the job stood a moment ago, once it has run for a second.
    pub fn progress(&self) -> Option<Progress> {
        serde_json::from_slice(&fs::read(self.path.join(PROGRESS)).ok()?).ok()
    }

    /// Progress that cannot be written fails no job.
    pub(super) fn post(&self, progress: &Progress) {
        let (draft, text) = (self.path.join("progress.new"), serde_json::to_vec(progress));
        let written = fs::write(&draft, text.expect("progress is plain data"));
        let _ = written.and_then(|()| fs::rename(draft, self.path.join(PROGRESS)));
    }

    /// Removes what belongs to one run of the job, and not to the next.
    pub(super) fn take_down_notes(&self) {
        for note in [self.path.join(PROGRESS), self.stop_request(), self.replay()] {
            let _ = fs::remove_file(note);
        }
    }

    /// Makes the folder, with Hadoop's three files in it.
    pub(super) fn create(&self, xml: &str, split: &[u8], meta_info: &[u8]) -> Result<()> {
        let files =
            [("job.xml", xml.as_bytes()), ("job.split", split), ("job.splitmetainfo", meta_info)];
        self.take_down_notes();
        fs::create_dir_all(self.logs())
            .and_then(|()| {
                files.iter().try_for_each(|(name, bytes)| fs::write(self.path.join(name), bytes))
            })
            .with_context(|| format!("cannot write the job folder {:?}", self.path))
    }

    /// Lists the job as unfinished.
    pub(super) fn mark_unfinished(&self) -> Result<()> {
        File::create(&self.unfinished)
            .with_context(|| format!("cannot create {:?}", self.unfinished))?;
        Ok(())
    }

    /// Whether the job is on that list.
    pub fn is_unfinished(&self) -> bool {
        self.unfinished.exists()
    }

    /// Removes the whole record.
    pub fn remove(&self) -> Result<()> {
        self.close();
        fs::remove_dir_all(&self.path).with_context(|| format!("cannot remove {:?}", self.path))
    }

    /// Takes the job off that list, so it can no longer be resumed.
    pub fn close(&self) {
        let _ = fs::remove_file(&self.unfinished);
        let _ = fs::remove_dir_all(self.files());
    }
}
