//! Standard output, for data.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use super::interrupt;
use crate::job::Cancelled;

static READER_LEFT: AtomicBool = AtomicBool::new(false);

/// Standard output without a buffer. If its reader leaves, as `head` does, writes fail, and the
/// error that follows ends the tool quietly.
#[derive(Clone, Copy, Debug)]
pub struct Stdout;

impl Stdout {
    /// Whether a write has failed because nobody reads any more.
    pub fn reader_left() -> bool {
        READER_LEFT.load(Relaxed)
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let stdout = rustix::stdio::stdout();
        // Ctrl-C also ends the program that feeds this one, whose input then looks complete.
        while interrupt::received().is_none() {
            let error = match rustix::io::write(stdout, bytes) {
                Ok(count) => return Ok(count),
                Err(Errno::INTR) => continue,
                // Whoever shares the pipe may have made it non-blocking.
                Err(Errno::AGAIN) => {
                    poll(&mut [PollFd::new(&stdout, PollFlags::OUT)], None)?;
                    continue;
                }
                Err(error) => io::Error::from(error),
            };
            READER_LEFT.fetch_or(error.kind() == io::ErrorKind::BrokenPipe, Relaxed);
            return Err(io::Error::new(error.kind(), format!("cannot write to stdout: {error}")));
        }
        Err(io::Error::other(Cancelled))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
