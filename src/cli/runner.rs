//! Runs a job from a command line.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use super::progress::{Display, Style};
use super::script::Script;
use super::{Stdout, interrupt};
use crate::cluster::{Backend, Host, Ssh};
use crate::driver::{self, Caller, Observer, Settings, Submission, TaskFailure};
use crate::job::Counters;
use crate::program::Application;
use crate::worker::Offer;

/// How long an interrupted job has to stop its workers and put its work by.
const GRACE: Duration = Duration::from_secs(20);

/// Runs one job as [`RunFlags`](super::RunFlags) say, with this process's stdout, stderr and signals.
pub struct Runner {
    pub(super) settings: Settings,
    pub(super) backend: Option<Box<dyn Backend>>,
    pub(super) ssh: Arc<Ssh>,
    /// Those of `--hosts`.
    pub(super) hosts: Vec<Host>,
    pub(super) counters: Option<PathBuf>,
    pub(super) parallel_copies: Option<NonZeroUsize>,
}

impl Runner {
    /// Runs the job, and shows nothing but through `observer`.
    pub fn run_observed(
        self,
        submission: Submission,
        application: &dyn Application,
        observer: &mut dyn Observer,
    ) -> Result<Counters> {
        let script = Script::of_commands(&submission);
        self.conduct(submission, application, script, observer, Box::new(Stdout))
    }

    /// Runs the job that `script` spells, and shows it in `style`.
    pub(super) fn run(
        self,
        submission: Submission,
        application: &dyn Application,
        script: Script,
        style: Style,
    ) -> Result<Counters> {
        let mut display = Display::new(style);
        let stdout = display.stdout();
        self.conduct(submission, application, script, &mut display, stdout)
    }

    /// What each host has to offer. A resource manager is not asked, so it gives none.
    pub(super) fn survey(&self) -> Vec<(String, Result<Offer>)> {
        let resources = &self.settings.resources;
        if self.backend.is_none() {
            return vec![(driver::HERE.to_owned(), Ok(Offer::survey(resources)))];
        }
        let offers =
            self.hosts.iter().map(|host| (host.login.clone(), self.ssh.survey(host, resources)));
        let offers = offers.collect();
        self.ssh.close();
        offers
    }

    fn conduct(
        self,
        mut submission: Submission,
        application: &dyn Application,
        script: Script,
        observer: &mut dyn Observer,
        stdout: Box<dyn Write + Send>,
    ) -> Result<Counters> {
        let fetchers = &mut submission.job.sort.copy.fetchers;
        *fetchers = self.parallel_copies.map_or(*fetchers, usize::from);
        let blame =
            || format!("cannot write --counters {:?}", self.counters.clone().unwrap_or_default());
        // Now, so that a wrong path does not cost the whole job.
        let file = self.counters.as_ref().map(File::create).transpose().with_context(blame)?;

        interrupt::on_interrupt(GRACE, || ())?;
        let (job, interrupted) = (submission.job.clone(), &|| interrupt::received().is_some());
        let caller = Caller { backend: self.backend, stdout, observer, interrupted };
        let mut result = driver::run(submission, application, &self.settings, caller);
        if let Some(failure) = result.as_mut().err().and_then(|it| it.downcast_mut::<TaskFailure>())
        {
            script.add_replay(failure, &job, !self.hosts.is_empty());
        }
        let counters = result?;
        file.map(|file| write_counters(file, &counters)).transpose().with_context(blame)?;
        Ok(counters)
    }
}

fn write_counters(file: File, counters: &Counters) -> std::io::Result<()> {
    let mut file = BufWriter::new(file);
    let field = |text: &str| text.replace(char::is_control, " ");
    for (group, name, value) in counters.iter() {
        writeln!(file, "{}\t{}\t{value}", field(group), field(name))?;
    }
    file.flush()
}
