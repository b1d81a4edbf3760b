//! Ctrl-C and its kin. The work is cancelled and unwinds, which removes its files; the tool then
//! dies of the signal, so that a shell loop around it stops too.

use std::fs;
use std::io::{self, Read};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::job::{Cancelled, Monitor};

/// How long a stage has to clean up.
const STAGE_GRACE: Duration = Duration::from_secs(2);

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// A monitor that an interrupt cancels.
pub fn monitor() -> Result<Arc<Monitor>> {
    let monitor = Arc::new(Monitor::default());
    let cancelled = Arc::clone(&monitor);
    on_interrupt(STAGE_GRACE, move || cancelled.cancel())?;
    Ok(monitor)
}

/// Calls `cancel` on an interrupt. The process dies `grace` later if it has not ended by then.
pub fn on_interrupt(grace: Duration, cancel: impl FnOnce() + Send + 'static) -> Result<()> {
    let hangup = (!is_ignored(SIGHUP)).then_some(SIGHUP);
    let interrupts = [SIGINT, SIGTERM].into_iter().chain(hangup);
    for signal in interrupts.clone() {
        signal_hook::flag::register_usize(signal, Arc::clone(&RECEIVED), signal as usize)?;
    }
    let mut signals = Signals::new(interrupts)?;
    thread::Builder::new().spawn(move || {
        signals.forever().next();
        cancel();
        thread::sleep(grace);
        die_if_received();
    })?;
    Ok(())
}

/// The signal that has interrupted this process.
pub fn received() -> Option<i32> {
    Some(RECEIVED.load(SeqCst) as i32).filter(|&signal| signal != 0)
}

pub(super) fn die_if_received() {
    if let Some(signal) = received() {
        let _ = emulate_default_handler(signal);
    }
}

/// Whether the process was started with a signal ignored, as by `nohup`.
fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

/// Standard input without a buffer. A read fails after an interrupt, even one that was waiting.
#[derive(Clone, Copy, Debug)]
pub struct Stdin;

impl Read for Stdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
        let stdin = rustix::stdio::stdin();
        loop {
            let ready = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&PATIENCE));
            if received().is_some() {
                return Err(io::Error::other(Cancelled));
            }
            if ready.is_ok_and(|count| count == 0) || ready == Err(Errno::INTR) {
                continue;
            }
            match rustix::io::read(stdin, &mut *buffer) {
                Err(Errno::AGAIN | Errno::INTR) => {}
                result => return Ok(result?),
            }
        }
    }
}
