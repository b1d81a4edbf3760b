//! Errors of writing that say which file.

use std::io::{self, Write};
use std::path::PathBuf;

/// A writer whose errors name a path.
pub struct Named<W> {
    inner: W,
    path: PathBuf,
}

impl<W: Write> Named<W> {
    /// Writes to `inner`, which users know as `path`.
    pub fn new(inner: W, path: impl Into<PathBuf>) -> Self {
        Self { inner, path: path.into() }
    }

    fn name(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write {:?}: {error}", self.path))
    }
}

impl<W: Write> Write for Named<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes).map_err(|error| self.name(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush().map_err(|error| self.name(error))
    }
}
