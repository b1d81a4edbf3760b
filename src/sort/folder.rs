//! The names of a run's files, and who removes them.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use anyhow::{Context, Result};

use crate::format::index;

/// A folder in which runs are made. Other processes may make theirs in it too.
#[derive(Debug)]
pub struct RunFolder {
    path: PathBuf,
    next: AtomicU32,
}

impl RunFolder {
    /// Uses a folder that exists.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), next: AtomicU32::new(0) }
    }

    /// The folder's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Creates `STEMn.out`, with a number that no file has.
    pub fn create(&self, stem: &str) -> Result<(File, RunFile)> {
        loop {
            let path = self.path.join(format!("{stem}{}.out", self.next.fetch_add(1, Relaxed)));
            match File::create_new(&path) {
                Ok(file) => return Ok((file, RunFile { path, kept: AtomicBool::new(false) })),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(error).context(format!("cannot create {path:?}")),
            }
        }
    }
}

/// The data file of a run. Unless it is kept, dropping it removes it with its index and sidecar.
#[derive(Debug)]
pub struct RunFile {
    path: PathBuf,
    kept: AtomicBool,
}

impl RunFile {
    /// A file that is someone else's to remove.
    pub fn existing(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), kept: AtomicBool::new(true) }
    }

    /// The data file's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The sidecar's path.
    pub fn sidecar_path(&self) -> PathBuf {
        self.path.with_added_extension("meta")
    }

    /// The paths of the data, the sidecar and the index, which is the order they are written in.
    pub fn paths(&self) -> [PathBuf; 3] {
        [self.path.clone(), self.sidecar_path(), index::path(&self.path)]
    }

    /// Says whether the files outlive this value.
    pub fn set_kept(&self, kept: bool) {
        self.kept.store(kept, Relaxed);
    }
}

impl Drop for RunFile {
    fn drop(&mut self) {
        if !*self.kept.get_mut() {
            // The data file goes last, since it is what reserves the name.
            for path in self.paths().iter().rev() {
                let _ = fs::remove_file(path);
            }
        }
    }
}
