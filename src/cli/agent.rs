//! Any mrkit program can be the far end of its own connection to another host.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use crossbeam_channel::{Receiver, bounded};

use super::interrupt;
use crate::cluster::{AGENT_FLAG, greet};
use crate::program::Application;
use crate::wire::{Channel, Link, Side};
use crate::worker;

/// How long a worker that is told to end has to stop its tasks.
const GRACE: Duration = Duration::from_secs(5);

/// If this process was started as an agent, serves its driver with `application` and returns the
/// exit status. Call it before looking at the arguments.
pub fn serve_if_asked(application: &dyn Application) -> Option<ExitCode> {
    std::env::args_os().nth(1).filter(|first| first == AGENT_FLAG)?;
    let Err(error) = serve(application) else { return Some(ExitCode::SUCCESS) };
    let _ = writeln!(io::stderr(), "{error:#}");
    Some(ExitCode::FAILURE)
}

fn serve(application: &dyn Application) -> Result<()> {
    let (stop, stopped) = bounded(1);
    interrupt::on_interrupt(GRACE, move || stop.send(()).unwrap_or_default())?;
    let (link, incoming) = match &Vec::from_iter(std::env::args_os().skip(2))[..] {
        #[cfg(feature = "yarn")]
        [driver, container] => crate::cluster::yarn::dial(driver, container)?,
        [] => link_over_stdio()?,
        _ => bail!("an agent takes no such arguments"),
    };
    worker::serve(&link, incoming, application, &stopped)
}

/// Takes the two streams for itself, so that nothing an application prints or reads is in the way.
fn link_over_stdio() -> Result<(Link, Receiver<Channel>)> {
    let reader = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut writer = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    greet(&mut writer)?;
    Ok(Link::new(reader, writer, Side::Agent))
}
