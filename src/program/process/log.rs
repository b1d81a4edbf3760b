//! Where commands' stderr goes.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

/// The most of an attempt's stderr that its log file keeps: half from the start, half from the end.
pub const MAX_LOG_BYTES: usize = 1 << 20;

const HALF: usize = MAX_LOG_BYTES / 2;

/// Takes the stderr of an attempt's commands. A log that cannot be written fails no task.
#[derive(Debug)]
pub struct Log(Option<Mutex<BoundedFile>>);

impl Log {
    /// Passes everything on to this process's stderr.
    pub fn stderr() -> Self {
        Self(None)
    }

    /// Keeps [`MAX_LOG_BYTES`] in a file, which is made when the first byte arrives and is
    /// complete once the log is dropped.
    pub fn file(path: PathBuf) -> Self {
        Self(Some(Mutex::new(BoundedFile { path, total: 0, end: Vec::new() })))
    }

    /// Adds text.
    pub fn write(&self, text: &[u8]) {
        let _ = match &self.0 {
            None => io::stderr().write_all(text),
            Some(file) => file.lock().unwrap_or_else(PoisonError::into_inner).write(text),
        };
    }
}

#[derive(Debug)]
struct BoundedFile {
    path: PathBuf,
    total: usize,
    /// The latest of what came after the first half.
    end: Vec<u8>,
}

impl BoundedFile {
    fn write(&mut self, text: &[u8]) -> io::Result<()> {
        let (start, rest) = text.split_at(HALF.saturating_sub(self.total).min(text.len()));
        self.total += text.len();
        keep_last(&mut self.end, rest, HALF);
        self.append(start)
    }

    fn append(&self, text: &[u8]) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        File::options().create(true).append(true).open(&self.path)?.write_all(text)
    }
}

impl Drop for BoundedFile {
    fn drop(&mut self) {
        if let left_out @ 1.. = self.total.saturating_sub(MAX_LOG_BYTES) {
            let _ = self.append(format!("\n[{left_out} bytes left out]\n").as_bytes());
        }
        let _ = self.append(&self.end[self.end.len().saturating_sub(HALF)..]);
    }
}

/// Appends text, and forgets older text than the last `wanted` bytes now and then.
pub(super) fn keep_last(kept: &mut Vec<u8>, text: &[u8], wanted: usize) {
    kept.extend_from_slice(text);
    if kept.len() > 2 * wanted {
        kept.drain(..kept.len() - wanted);
    }
}
