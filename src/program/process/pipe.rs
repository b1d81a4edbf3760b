//! This process's ends of a command's stdin and stdout.
//!
//! Neither blocks for long, since a process that escaped may hold the other end for ever.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::Outcome;
use crate::job::{Cancelled, Monitor};

/// How soon a waiting thread notices that another has failed.
pub const PATIENCE: Duration = Duration::from_millis(50);

/// Most programs read and write 4 KiB at a time. Waking for each piece costs more than moving it,
/// so after a small transfer we let the command get ahead.
const NAP: Duration = Duration::from_micros(400);

/// Linux gives a user 64 MiB for pipes and only tiny pipes after that, so all slots share half.
static CAPACITY: LazyLock<usize> = LazyLock::new(|| {
    let share = (16 << 20) / crate::job::default_slots().next_power_of_two();
    share.clamp(64 << 10, 1 << 20)
});

/// Makes our end of a pipe large and non-blocking.
pub fn prepare(pipe: impl Into<OwnedFd>) -> io::Result<OwnedFd> {
    let pipe = pipe.into();
    // A refusal only costs speed.
    let _ = rustix::pipe::fcntl_setpipe_size(&pipe, *CAPACITY);
    rustix::io::ioctl_fionbio(&pipe, true)?;
    Ok(pipe)
}

/// Waits until a pipe is ready or closed, or the time is up, and returns its state.
pub fn wait(pipe: impl AsFd, events: PollFlags, limit: Duration) -> io::Result<PollFlags> {
    let mut pipes = [PollFd::new(&pipe, events)];
    match poll(&mut pipes, Some(&Timespec::try_from(limit).map_err(io::Error::other)?)) {
        Ok(_) | Err(Errno::INTR) => Ok(pipes[0].revents()),
        Err(error) => Err(error.into()),
    }
}

/// What the two directions have in common.
struct Flow<'a> {
    monitor: &'a Monitor,
    outcome: &'a Outcome,
    /// Bytes moved since the last wait.
    moved: usize,
}

impl Flow<'_> {
    fn check(&self) -> io::Result<()> {
        match self.outcome.has_failed() {
            true => Err(io::Error::other(Cancelled)),
            false => Ok(()),
        }
    }

    fn tick(&self) -> io::Result<()> {
        self.outcome.record(|| self.monitor.tick());
        self.check()
    }

    /// Repeats a read or write until it moves something. Returns 0 if it never will.
    fn transfer(
        &mut self,
        pipe: &OwnedFd,
        events: PollFlags,
        mut attempt: impl FnMut() -> rustix::io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            let ended = self.outcome.has_ended();
            self.check()?;
            match attempt() {
                Ok(count) => {
                    self.moved += count;
                    self.tick()?;
                    return Ok(count);
                }
                Err(Errno::PIPE) => return Ok(0),
                Err(Errno::AGAIN) if ended => return Ok(0),
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
            let moved = std::mem::take(&mut self.moved);
            self.outcome.lull.during(self.monitor, || {
                if (1..*CAPACITY / 4).contains(&moved) {
                    thread::sleep(NAP);
                }
                wait(pipe, events, PATIENCE)
            })?;
        }
    }
}

/// A command's stdin. It swallows what the command no longer reads.
pub struct Input<'a> {
    pipe: Option<OwnedFd>,
    flow: Flow<'a>,
}

impl<'a> Input<'a> {
    pub(super) fn new(pipe: OwnedFd, monitor: &'a Monitor, outcome: &'a Outcome) -> Self {
        Self { pipe: Some(pipe), flow: Flow { monitor, outcome, moved: 0 } }
    }
}

impl Write for Input<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(pipe) = self.pipe.as_ref().filter(|_| !bytes.is_empty()) {
            match self.flow.transfer(pipe, PollFlags::OUT, || rustix::io::write(pipe, bytes))? {
                0 => self.pipe = None,
                count => return Ok(count),
            }
        }
        self.flow.check()?;
        self.flow.tick()?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A command's stdout. It ends only if the command succeeds.
pub struct Output<'a> {
    pipe: &'a OwnedFd,
    flow: Flow<'a>,
}

impl<'a> Output<'a> {
    pub(super) fn new(pipe: &'a OwnedFd, monitor: &'a Monitor, outcome: &'a Outcome) -> Self {
        Self { pipe, flow: Flow { monitor, outcome, moved: 0 } }
    }
}

impl Read for Output<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let pipe = self.pipe;
        let read = || rustix::io::read(pipe, &mut *buffer);
        let count = self.flow.transfer(pipe, PollFlags::IN, read)?;
        self.flow.outcome.printed.fetch_add(count as u64, Relaxed);
        if count == 0 && !buffer.is_empty() {
            self.flow.outcome.ended.wait();
            self.flow.check()?;
        }
        Ok(count)
    }
}
