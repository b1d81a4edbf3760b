//! The flags that say how other hosts are reached.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;

use super::units;
use crate::cluster::{Host, Install, Ssh, SshSettings};
use crate::driver::Settings;
use crate::job::Usage;

/// How other hosts are reached.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Cluster", about = None, long_about = None)]
pub struct SshFlags {
    /// The command that logs in to a host, such as 'ssh -F config' [default: $MRKIT_SSH, else ssh]
    #[arg(long, value_name = "COMMAND")]
    ssh: Option<OsString>,

    /// Run this installed copy of the program on other hosts, rather than copy it there
    #[arg(long, value_name = "PATH", hide_short_help = true)]
    remote_bin: Option<OsString>,

    /// Give up a host that is silent for this long [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = host_timeout, hide_short_help = true)]
    host_timeout: Option<Duration>,
}

/// Workers send a sign of life at least twice a second.
fn host_timeout(text: &str) -> Result<Duration, String> {
    let long_enough = |time: &Duration| *time >= Duration::from_secs(1);
    Some(units::duration(text)?).filter(long_enough).ok_or_else(|| "expected 1s or more".into())
}

impl SshFlags {
    /// Makes `host:path` readable in this process. It logs in only when such a path is used.
    pub fn install(&self) -> Result<Arc<Ssh>> {
        self.install_for(Vec::new())
    }

    pub(super) fn install_for(&self, hosts: Vec<Host>) -> Result<Arc<Ssh>> {
        let from_variable = || std::env::var_os("MRKIT_SSH").filter(|text| !text.is_empty());
        let text = self.ssh.clone().or_else(from_variable).unwrap_or_else(|| "ssh".into());
        let words = shlex::bytes::split(text.as_bytes()).filter(|words| !words.is_empty());
        let words = words.with_context(|| Usage(format!("--ssh {text:?} is not a command")))?;
        Ok(Ssh::install(SshSettings {
            command: words.into_iter().map(OsString::from_vec).collect(),
            program: self.remote_bin.clone(),
            patience: self.host_timeout(),
            hosts,
        }))
    }

    pub(super) fn installed_copy(&self) -> Install {
        Install { program: self.remote_bin.clone(), cache: None }
    }

    pub(super) fn host_timeout(&self) -> Duration {
        self.host_timeout.unwrap_or(Settings::default().host_timeout)
    }
}
