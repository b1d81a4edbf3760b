//! The flags that say where and how a job is run.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, value_parser};

use super::manager_flags::ManagerFlags;
use super::{ResourceFlags, Runner, SshFlags, hosts, units};
use crate::cluster::Backend;
use crate::driver::Settings;
use crate::job::Usage;
use crate::shuffle::Timeouts;

const FAILURES: &str = "Failures";
const CLUSTER: &str = "Cluster";

/// Where and how a job is run. None of it changes the result.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct RunFlags {
    #[command(flatten)]
    resources: ResourceFlags,

    /// Keep the split file, spills and indexes for mr-dump and the stages, and say where
    #[arg(long, help_heading = "Resources")]
    keep_scratch: bool,

    /// Write the job's counters to FILE, as group TAB name TAB value
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    counters: Option<PathBuf>,

    /// Reuse the finished tasks of a run that was stopped or failed
    ///
    /// They are reused only if their checksums hold, and if the inputs, the settings, the commands,
    /// --env and every shipped or named file are unchanged. Work is kept for 7 days.
    #[arg(long, help_heading = FAILURES)]
    resume: bool,

    /// The tries that each task gets; with 1, none ever runs twice [default: 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100), help_heading = FAILURES)]
    attempts: Option<u32>,

    /// Fail an attempt that uses no CPU and moves no data for this long; 0 is never [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = units::duration, help_heading = FAILURES)]
    timeout: Option<Duration>,

    /// Give a slow command a twin on another host, as built-ins get unasked
    #[arg(long, help_heading = FAILURES)]
    speculate: bool,

    /// Run tasks on the hosts in FILE, over ssh
    ///
    /// Each line is [user@]host, and then any of slots=N, memory=SIZE, scratch=DIR and cache=DIR,
    /// quoted as in a shell. A # starts a comment. Nothing need be installed on the hosts.
    #[arg(long, value_name = "FILE", help_heading = CLUSTER)]
    hosts: Option<PathBuf>,

    #[command(flatten)]
    manager: ManagerFlags,
    #[command(flatten)]
    ssh: SshFlags,
    #[command(flatten)]
    shuffle: ShuffleFlags,
}

/// Hadoop's controls on the shuffle.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = CLUSTER, about = None, long_about = None)]
struct ShuffleFlags {
    /// The share of the maps that are done when reduces start to copy [default: 0.05]
    #[arg(long, value_name = "SHARE", value_parser = share, hide_short_help = true)]
    slow_start: Option<f64>,

    /// The map outputs that a reduce copies at once [default: 5]
    #[arg(long, value_name = "N", hide_short_help = true)]
    parallel_copies: Option<NonZeroUsize>,

    /// How long a fetch waits for a connection before it goes through ssh instead [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = units::period, hide_short_help = true)]
    connect_timeout: Option<Duration>,

    /// How long a fetch waits for more bytes [default: 3m]
    #[arg(long, value_name = "TIME", value_parser = units::period, hide_short_help = true)]
    read_timeout: Option<Duration>,

    /// The failed fetches after which a map runs again [default: 10]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), hide_short_help = true)]
    max_fetch_failures: Option<u32>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("expected a number from 0 to 1, such as 0.05")
}

impl RunFlags {
    /// Makes ready to run a job. Call it before planning, as it also makes `host:path` readable.
    pub fn runner(&self) -> Result<Runner> {
        self.runner_over(Settings::default())
    }

    /// As [`runner`](Self::runner), with `defaults` for whatever no flag sets.
    pub fn runner_over(&self, defaults: Settings) -> Result<Runner> {
        let hosts = self.hosts.as_deref().map(hosts::read).transpose()?.unwrap_or_default();
        let ssh = self.ssh.install_for(hosts.clone())?;
        ssh.warm(hosts.iter().map(|host| host.login.clone()));
        let backend = match hosts.is_empty() {
            true => self.manager.backend(self.ssh.installed_copy())?,
            false => Some(Box::new(ssh.backend()) as Box<dyn Backend>),
        };
        Ok(Runner {
            settings: self.settings(defaults)?,
            backend,
            ssh,
            hosts,
            counters: self.counters.clone(),
            parallel_copies: self.shuffle.parallel_copies,
        })
    }

    /// These flags, with `--yarn` unless they name another place.
    pub(super) fn preferring_yarn(&self) -> Self {
        let mut flags = self.clone();
        flags.manager.yarn |= self.hosts.is_none() && !self.manager.slurm;
        flags
    }

    fn settings(&self, defaults: Settings) -> Result<Settings> {
        let (shuffle, speculate) = (&self.shuffle, self.speculate.then_some(true));
        Ok(Settings {
            resources: self.resources.resources().or(&defaults.resources),
            map_attempts: self.attempts.unwrap_or(defaults.map_attempts),
            reduce_attempts: self.attempts.unwrap_or(defaults.reduce_attempts),
            speculate_maps: speculate.or(defaults.speculate_maps),
            speculate_reduces: speculate.or(defaults.speculate_reduces),
            task_timeout: self.timeout.or(defaults.task_timeout).filter(|time| !time.is_zero()),
            host_timeout: self.ssh.host_timeout(),
            slow_start: shuffle.slow_start.unwrap_or(defaults.slow_start),
            max_fetch_failures: shuffle.max_fetch_failures.unwrap_or(defaults.max_fetch_failures),
            shuffle: Timeouts {
                connect: shuffle.connect_timeout.unwrap_or(defaults.shuffle.connect),
                read: shuffle.read_timeout.unwrap_or(defaults.shuffle.read),
            },
            keep_scratch: self.keep_scratch || defaults.keep_scratch,
            resume: self.resume || defaults.resume,
            history_size: history_size()?.unwrap_or(defaults.history_size),
        })
    }
}

fn history_size() -> Result<Option<u64>, Usage> {
    let text = std::env::var("MRKIT_HISTORY_SIZE").ok().filter(|text| !text.is_empty());
    let size = text.map(|text| units::size(&text).map(|size| size as u64)).transpose();
    size.map_err(|why| Usage(format!("$MRKIT_HISTORY_SIZE: {why}")))
}
