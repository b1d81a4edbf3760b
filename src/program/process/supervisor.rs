//! Starts a command, watches it, and judges how it ended.

use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, ensure};
use rustix::event::PollFlags;

use super::census::{self, Activity};
use super::group::Group;
use super::stderr::Stderr;
use super::{Ending, Failure, Invocation, Launch, Outcome, pipe};
use crate::job::Cancelled;

const PROBE_INTERVAL: Duration = census::SHELF_LIFE.saturating_add(pipe::PATIENCE);

/// How long processes left behind may sit idle while they hold the command's stdout.
const IDLE_LIMIT: Duration = Duration::from_secs(2);

/// How long processes left behind may work without writing to the command's stdout.
const BUSY_LIMIT: Duration = Duration::from_secs(60);

/// The clock ticks between two probes that count as work, and not as a heartbeat.
const BUSY_TICKS: u64 = 3;

pub struct Supervisor<'a> {
    invocation: &'a Invocation,
    launch: &'a Launch,
    group: Group,
    child: Child,
    stderr: Stderr<'a>,
}

impl<'a> Supervisor<'a> {
    /// Also returns the command's stdin and stdout.
    pub fn start(
        invocation: &'a Invocation,
        launch: &'a Launch,
    ) -> Result<(Self, OwnedFd, OwnedFd)> {
        let cannot_start = || format!("cannot start the {}", invocation.role);
        let group = Group::new().with_context(cannot_start)?;
        let mut command = super::command(invocation, launch);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let program = command.get_program().to_owned();
        let mut child = group.spawn(command).map_err(|error| {
            let ending = Ending::NotStarted(format!("{}: {error}", program.display()));
            Failure::new(invocation, launch, ending, None, Vec::new())
        })?;
        let stdin = pipe::prepare(child.stdin.take().with_context(cannot_start)?)?;
        let stdout = pipe::prepare(child.stdout.take().with_context(cannot_start)?)?;
        let stderr = Stderr::new(child.stderr.take().with_context(cannot_start)?, launch);
        Ok((Self { invocation, launch, group, child, stderr }, stdin, stdout))
    }

    /// Returns once all of the command's processes are gone.
    pub(super) fn watch(mut self, stdout: &OwnedFd, outcome: &Outcome) -> Result<()> {
        let verdict = self.judge(stdout, outcome);
        if verdict.is_ok() && self.stderr.is_closed() {
            self.group.disband();
        }
        drop(self.group);
        self.child.kill()?;
        self.child.wait()?;
        verdict
    }

    fn judge(&mut self, stdout: &OwnedFd, outcome: &Outcome) -> Result<()> {
        let status = self.await_exit(outcome)?;
        self.stderr.catch_up()?;
        self.check_members()?;
        let code = status.code().map(|code| code as u8);
        if !self.launch.success_codes().any(|success| Some(success) == code) {
            let signal = || Ending::Signal(status.signal().unwrap_or_default());
            return Err(self.failure(code.map_or_else(signal, |code| self.ending(code))));
        }
        self.await_stragglers(stdout, outcome)?;
        self.check_members()
    }

    /// Meanwhile, the command's use of CPU and files counts as progress.
    fn await_exit(&mut self, outcome: &Outcome) -> Result<ExitStatus> {
        let monitor = &self.launch.monitor;
        let (mut probed, mut ticks, mut effort) = (Instant::now(), monitor.ticks(), (0, 0));
        loop {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            self.pause(outcome)?;
            self.check_members()?;
            if probed.elapsed() < PROBE_INTERVAL {
                continue;
            }
            if monitor.ticks() == ticks {
                let activity = self.activity();
                if std::mem::replace(&mut effort, (activity.cpu, activity.io)) != effort {
                    monitor.tick()?;
                }
            }
            (probed, ticks) = (Instant::now(), monitor.ticks());
        }
    }

    /// Lets processes that outlive the command finish, as in `tee >(gzip >copy.gz)`. An idle one is
    /// not waited for. It is an error if it holds stdout, since it might yet have printed records.
    fn await_stragglers(&mut self, stdout: &OwnedFd, outcome: &Outcome) -> Result<()> {
        let exited = Instant::now();
        let (mut probed, mut worked, mut printed) = (exited, exited, exited);
        let (mut cpu, mut read) = (None, outcome.bytes_printed());
        loop {
            let state = pipe::wait(stdout, PollFlags::IN, Duration::ZERO)?;
            let holds_stdout = !state.contains(PollFlags::HUP);
            if self.stderr.is_closed() && !holds_stdout {
                return Ok(());
            }
            let has_printed = std::mem::replace(&mut read, outcome.bytes_printed()) != read;
            if holds_stdout && (has_printed || state.contains(PollFlags::IN)) {
                (worked, printed) = (Instant::now(), Instant::now());
            }
            self.pause(outcome)?;
            if probed.elapsed() < PROBE_INTERVAL {
                continue;
            }
            let activity = self.activity();
            probed = Instant::now();
            let before = cpu.replace(activity.cpu);
            if activity.runnable || before.is_none_or(|cpu| cpu + BUSY_TICKS <= activity.cpu) {
                worked = probed;
                self.launch.monitor.tick()?;
            } else if !holds_stdout {
                return Ok(());
            }
            if worked.elapsed() > IDLE_LIMIT || printed.elapsed() > BUSY_LIMIT {
                return Err(self.failure(Ending::LeftBehind(activity.names)));
            }
        }
    }

    /// Lets a moment pass, reading stderr.
    fn pause(&mut self, outcome: &Outcome) -> Result<()> {
        ensure!(!self.launch.monitor.is_cancelled() && !outcome.has_failed(), Cancelled);
        self.stderr.listen()
    }

    fn activity(&self) -> Activity {
        Activity::of_group(self.group.id(), self.child.id())
    }

    fn check_members(&mut self) -> Result<()> {
        match self.stderr.failed_member() {
            Some((code, _)) => Err(self.failure(self.ending(code))),
            None => Ok(()),
        }
    }

    fn ending(&self, code: u8) -> Ending {
        Ending::from_code(code, &self.invocation.command)
    }

    fn failure(&mut self, ending: Ending) -> Error {
        let member = self.stderr.failed_member().map(|(_, member)| member);
        Failure::new(self.invocation, self.launch, ending, member, self.stderr.tail()).into()
    }
}
